package main

import (
	"bufio"
	"context"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

type outcome struct {
	status         int
	stdout, stderr string
}

// sinter returns a function that runs command lines on one new warehouse.
func sinter(t *testing.T) func(stdin string, args ...string) outcome {
	t.Setenv("SINTER_WAREHOUSE", t.TempDir())
	t.Setenv(passwordVariable, "")
	return func(stdin string, args ...string) outcome {
		var stdout, stderr strings.Builder
		status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
		return outcome{status, stdout.String(), stderr.String()}
	}
}

func TestFormats(t *testing.T) {
	sinter := sinter(t)
	const query = `SELECT 1.50 AS n, 'a\tb\\' AS Text, '' AS blank, NULL AS nil, x'00ff' AS bytes, ARRAY(1) AS doc`
	for format, want := range map[string]string{
		"tsv":  "n\tText\tblank\tnil\tbytes\tdoc\n1.50\ta\\tb\\\\\t\tNULL\t\\0\xff\t[1]\n",
		"json": `{"n": 1.50, "Text": "a\tb\\", "blank": "", "nil": null, "bytes": "00ff", "doc": [1]}` + "\n",
	} {
		require.Equal(t, outcome{stdout: want}, sinter("", "sql", "--format", format, "-e", query))
	}
	require.Equal(t, outcome{stdout: `+-----+------+--------+
| Num | word | bytes  |
+-----+------+--------+
|   1 | NULL | 0x00ff |
+-----+------+--------+
`}, sinter("SELECT 1 AS Num, NULL AS word, x'00ff' AS bytes", "sql"))
	require.Contains(t, sinter("SELECT REPEAT('x', 120) AS a, 1 AS b", "sql").stdout, "\n| b | 1 ")
}

func TestScripts(t *testing.T) {
	sinter := sinter(t)
	first := filepath.Join(t.TempDir(), "first.sql")
	second := filepath.Join(t.TempDir(), "second.sql")
	require.NoError(t, os.WriteFile(first, []byte("\uFEFF-- setup\r\nCREATE DATABASE db;\r\nUSE db;\r\nCREATE TABLE t (s varchar(3))"), 0o600))
	require.NoError(t, os.WriteFile(second, []byte("INSERT INTO t VALUES ('a;');\nSELECT * FROM t;\n\n/* next */\nSELECT\nnope;\nDROP TABLE t;"), 0o600))

	out := sinter("", "sql", "--format=tsv", first, second)
	require.Equal(t, 1, out.status)
	require.Equal(t, "s\na;\n", out.stdout)
	require.Contains(t, out.stderr, "warning: column \"s\"")
	require.Contains(t, out.stderr, "second.sql: ERROR 1054 (42S22) at line 5: ")

	out = sinter("", "sql", "-e", "ALTER TABLE db.t COMPACT")
	require.Zero(t, out.status, out.stderr)
	require.Empty(t, out.stdout)
	require.Equal(t, 1, strings.Count(out.stderr, "\n"), "it says once why it did nothing: %s", out.stderr)
}

func TestBadCommandLines(t *testing.T) {
	sinter := sinter(t)
	for want, args := range map[string][]string{
		"table, tsv and json":            {"sql", "--format", "xml"},
		"not both":                       {"sql", "-e", "SELECT 1", "a.sql"},
		"missing.sql":                    {"sql", "missing.sql"},
		"such as 512MiB":                 {"sql", "--memory-limit", "512"},
		"--threads is 0":                 {"sql", "--threads", "0", "-e", "SELECT 1"},
		"sinter sql --help":              {"sql", "--nope"},
		"unknown flag: --check-interval": {"sql", "--check-interval", "1s"},
		"unknown flag: --listen":         {"compactor", "--listen", "127.0.0.1:0"},
		"unknown flag: --state":          {"version", "--state", "x"},
		"above 0":                        {"compactor", "--check-interval", "0"},
		"from 1 to 256":                  {"compactor", "--parallel-jobs", "0"},
		"SINTER_ROOT_PASSWORD":           {"serve", "--listen", "192.0.2.1:0"},
	} {
		out := sinter("", args...)
		require.Equal(t, 1, out.status, args)
		require.Contains(t, out.stderr, want)
	}
}

func TestBadServerFlags(t *testing.T) {
	sinter := sinter(t)
	for want, args := range map[string][]string{
		"give both":         {"--tls-cert", "main.go"},
		"PEM":               {"--tls-cert", "main.go", "--tls-key", "main.go"},
		"--max-connections": {"--max-connections", "0"},
		"--login-timeout":   {"--login-timeout", "0"},
	} {
		out := sinter("", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
		require.Equal(t, 1, out.status, args)
		require.Contains(t, out.stderr, want)
	}
}

func TestEnvironment(t *testing.T) {
	sinter := sinter(t)
	t.Setenv("SINTER_CATALOG_NAME", "lake")
	require.Zero(t, sinter("CREATE DATABASE lake.db", "sql").status)
	t.Setenv("SINTER_MEMORY_LIMIT", "lots")
	require.Contains(t, sinter("", "sql").stderr, "SINTER_MEMORY_LIMIT")
	require.Zero(t, sinter("", "--memory-limit", "1GB", "sql").status, "the flag wins, also before the command")
	t.Setenv("SINTER_CHECK_INTERVAL", "soon")
	require.Contains(t, sinter("", "compactor", "--memory-limit", "1GB").stderr, "SINTER_CHECK_INTERVAL")
	out := sinter("", "version")
	require.Zero(t, out.status)
	require.Contains(t, out.stdout, "sinter ")
}

// serve starts a server on free ports. Stop returns its log.
func serve(t *testing.T, flags ...string) (addr string, stop func() string) {
	return launch(t, "listening", append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)...)
}

// launch runs a command until it logs a message, and returns the address or URL in that.
func launch(t *testing.T, message string, args ...string) (addr string, stop func() string) {
	ctx, cancel := context.WithCancel(t.Context())
	logs, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, args, nil, io.Discard, stderr)
		stderr.CloseWithError(nil)
	}()
	reader := bufio.NewReader(logs)
	rest := make(chan []byte, 1)
	var log string
	for addr == "" {
		line, err := reader.ReadString('\n')
		log += line
		require.NoError(t, err, log)
		if strings.Contains(line, message) {
			addr = regexp.MustCompile(`(https?://)?127\.0\.0\.1:\d+`).FindString(line)
		}
	}
	go func() {
		text, _ := io.ReadAll(reader)
		rest <- text
	}()
	stop = sync.OnceValue(func() string {
		cancel()
		log := log + string(<-rest)
		require.Zero(t, <-status, log)
		return log
	})
	t.Cleanup(func() { stop() })
	return addr, stop
}

func TestCompletion(t *testing.T) {
	sinter := sinter(t)
	require.Equal(t, "debug\ninfo\nwarn\nerror\n:4\n", sinter("", "__complete", "compactor", "--log-level", "").stdout)
	for name := range completions {
		require.True(t, serveCommand().Flag(name) != nil || sqlCommand().Flag(name) != nil, name)
	}
}

func TestServe(t *testing.T) {
	t.Setenv(passwordVariable, "s3cret")
	addr, stop := serve(t, "--warehouse", t.TempDir())
	db, err := sql.Open("mysql", "root:s3cret@tcp("+addr+")/?multiStatements=true")
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), "CREATE DATABASE db; CREATE TABLE db.t (id int); ALTER TABLE db.t COMPACT 'minor'")
	require.NoError(t, err)
	require.NoError(t, db.Close())

	log := stop()
	require.Contains(t, log, `msg="maintenance done" operation="compact minor" table=db.t`)
	require.NotContains(t, log, "s3cret")
}
