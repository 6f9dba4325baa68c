package main

import (
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func TestQuickstart(t *testing.T) {
	out := sinter(t)("", "sql", "--format", "tsv", "../../examples/quickstart.sql")
	require.Zero(t, out.status, out.stderr)
	require.NotContains(t, out.stderr, "warning")
	before, after, found := strings.Cut(out.stdout, "5. The result")
	require.True(t, found)
	require.Contains(t, before, "9\t116.75\n")
	require.Contains(t, after, "9\t116.75\n")
	require.Regexp(t, `east\t5\t1\t\d+\nwest\t6\t1\t\d+\n`, before)
	require.Regexp(t, `east\t1\t0\t\d+\nwest\t1\t0\t\d+\n$`, after)
}

// The README's statements are typed into the demo, as it says.
func TestReadmeSQL(t *testing.T) {
	addr, _ := serve(t, "--demo")
	db, err := sql.Open("mysql", "root@tcp("+addr+")/")
	require.NoError(t, err)
	defer db.Close()
	value := func(query string) (v string) {
		require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&v))
		return v
	}
	const rows = "SELECT CONCAT(COUNT(*), ' ', SUM(CRC32(visitor))) FROM (SELECT visitor FROM web.clicks UNION ALL SELECT visitor FROM web.visitors) v"
	before := value(rows)
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(read(t, "../../README.md"), -1) {
		for statement := range strings.Lines(block[1]) {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err, statement)
		}
	}
	require.Equal(t, before, value(rows))
	require.Equal(t, "4", value("SELECT COUNT(*) FROM web.clicks.files"))
	require.Equal(t, "0", value("SELECT COUNT(*) FROM web.visitors.delete_files"))
}

// Most examples need a real client, and so are run by the interop tests.
func TestEveryExampleHasATest(t *testing.T) {
	walk := func(dir string, visit func(path string)) {
		require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && !strings.Contains(path, "__pycache__") {
				visit(path)
			}
			return err
		}))
	}
	var tests strings.Builder
	for _, dir := range []string{".", "../../internal/test/interop"} {
		walk(dir, func(path string) {
			if strings.HasSuffix(path, "_test.go") {
				tests.WriteString(read(t, path))
			}
		})
	}
	walk("../../examples", func(path string) {
		require.True(t, strings.Contains(tests.String(), filepath.Base(path)+`"`), "no test names %s", path)
	})
}

func TestPackagedConfig(t *testing.T) {
	config, err := filepath.Abs("../../packaging/sinter.yaml")
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	_, stop := serve(t, "--config", config)
	require.Contains(t, stop(), `"msg":"stopped"`)
	require.FileExists(t, "warehouse/catalog.db")
}

// A variable that names no flag would be ignored.
func TestDockerfileSetsRealFlags(t *testing.T) {
	set := regexp.MustCompile(`SINTER_(\w+)=`).FindAllStringSubmatch(read(t, "../../Dockerfile"), -1)
	require.NotEmpty(t, set)
	for _, variable := range set {
		require.NotNil(t, serveCommand().Flag(strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))), variable[0])
	}
}
