package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/state"
)

// fragments is a script that creates a table of that many files.
func fragments(table string, files int) string {
	return "CREATE TABLE " + table + " (id int);" + inserts(table, files)
}

func inserts(table string, files int) string {
	return strings.Repeat("INSERT INTO "+table+" VALUES (1);", files)
}

func TestCompactorRunsQueuedJobs(t *testing.T) {
	sinter := sinter(t)
	require.Zero(t, sinter("CREATE DATABASE db;"+fragments("db.t", 2), "sql").status)
	for _, c := range [][2]string{{"tsv", "job_id\n1\n"}, {"json", `{"job_id": 2}` + "\n"}, {"table", "|      3 |\n"}} {
		out := sinter("ALTER TABLE db.t COMPACT ASYNC", "sql", "--format", c[0])
		require.Contains(t, out.stdout, c[1])
		require.Contains(t, out.stderr, "sinter compactor")
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log strings.Builder
	status := make(chan int, 1)
	go func() { status <- run(ctx, []string{"compactor", "--parallel-jobs", "5"}, nil, &log, &log) }()
	// The catalog too is named sinter.
	const query = `SELECT COUNT(*) AS jobs, SUM(files_before) AS files, MAX(slots) AS slots FROM sinter.sinter.jobs, sinter.workers
		WHERE state = 'succeeded' AND executor LIKE 'compactor%' AND role = 'compactor'`
	require.Eventually(t, func() bool {
		return sinter(query, "sql", "--format", "tsv").stdout == "jobs\tfiles\tslots\n3\t2\t5\n"
	}, time.Minute, 20*time.Millisecond)
	stop()
	require.Zero(t, <-status, &log)
	require.Equal(t, "id\n", sinter("SELECT id FROM sinter.workers WHERE role = 'compactor'", "sql", "--format", "tsv").stdout)
	require.Equal(t, "id\n1\n1\n", sinter("SELECT * FROM sinter.db.t", "sql", "--format", "tsv").stdout)
}

func TestStateDirectory(t *testing.T) {
	sinter := sinter(t)
	warehouse := os.Getenv("SINTER_WAREHOUSE")
	for _, prefix := range []string{"", "file:", "file://"} {
		require.Zero(t, sinter("SET GLOBAL compaction_parallel_jobs = @@compaction_parallel_jobs + 1", "sql", "--warehouse", prefix+warehouse).status)
	}
	const query = "SELECT @@compaction_parallel_jobs AS n"
	require.Equal(t, "n\n5\n", sinter(query, "sql", "--format=tsv", "--state", filepath.Join(warehouse, ".sinter")).stdout)

	t.Setenv("SINTER_STATE", filepath.Join(warehouse, "db", "t", "state"))
	require.Equal(t, "n\n2\n", sinter(query, "sql", "--format=tsv").stdout)
	out := sinter("CREATE DATABASE db;"+fragments("db.t", 1)+"CALL remove_orphan_files('db.t')", "sql")
	require.Contains(t, out.stderr, "ERROR 1290", "the state is no orphan")
}

func TestSecretsStayOut(t *testing.T) {
	sinter := sinter(t)
	// It hangs up on every client.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	addr := listener.Addr().String()
	for variable, values := range map[string][]string{
		"SINTER_STATE": {
			"postgres://u:s3cret@" + addr + "/db", "postgres://" + addr + "/db?password=s3cret", "postgres://u:%s3cret@" + addr,
			"mysql://u:s3cret@" + addr, "postgres:/u:s3cret@" + addr, "u:s3cret@" + addr, "host=127.0.0.1 password=s3cret",
		},
		"SINTER_SPARK_CONNECT": {"http://" + addr + "/;token=s3cret", "sc://" + addr + "/;token=s3cret;nope", "sc://" + addr + "x/;token=s3cret"},
	} {
		for _, value := range values {
			t.Setenv(variable, value)
			out := sinter("SELECT 1", "sql")
			help := sinter("", "compactor", "--help")
			require.Equal(t, 1, out.status, value)
			require.NotContains(t, fmt.Sprint(out, help), "s3cret")
		}
		t.Setenv(variable, "")
	}
}

func TestPoliciesExample(t *testing.T) {
	out := sinter(t)("", "sql", "--format", "tsv", "../../examples/policies.sql")
	require.Zero(t, out.status, out.stderr)
	for _, row := range []string{
		"web.clicks\tcompaction.target_size_mb\t256\tdatabase", "web.clicks\tsnapshot_expiration\tON\tdatabase",
		"web.payments\tsnapshot_expiration\tOFF\ttable", "web.payments\torphan_removal\tON\tdatabase",
		"web.clicks\tsinter.compaction.full.file-count\t20\ttable", "web.payments\tsinter.compaction.full.file-count\t8\tdatabase",
	} {
		require.Contains(t, out.stdout, row)
	}
}

func TestMostSmallFilesExample(t *testing.T) {
	sinter := sinter(t)
	require.Zero(t, sinter("CREATE DATABASE db", "sql").status)
	db, err := state.Open(t.Context(), filepath.Join(os.Getenv("SINTER_WAREHOUSE"), ".sinter"))
	require.NoError(t, err)
	defer db.Close()
	const day, slow, compact = 24 * time.Hour, 5*time.Minute + time.Second, "ALTER TABLE $t COMPACT;"
	for _, c := range []struct {
		table, statements string
		files             int
		ago, took         time.Duration
	}{
		{"third", compact, 12, time.Hour, slow},
		{"first", compact + compact, 14, 7*day - time.Hour, 2 * slow},
		{"second", "CALL rewrite_data_files('$t');", 13, day, slow},
		{"fourth", compact, 11, day, slow},
		{"few", compact, 10, day, slow},
		{"quick", compact, 15, day, 5 * time.Minute},
		{"long_ago", compact, 15, 7*day + time.Hour, slow},
		{"expired", "CALL expire_snapshots('$t');", 15, day, slow},
		{"never", "", 15, 0, 0},
	} {
		script := fragments("$t", 0) + c.statements + inserts("$t", c.files)
		out := sinter(strings.ReplaceAll(script, "$t", "db."+c.table), "sql")
		require.Zero(t, out.status, out.stderr)
		started := time.Now().Add(-c.ago)
		_, err := db.ExecContext(t.Context(), `UPDATE sinter_jobs SET started_at = $1, ended_at = $2 WHERE table_name = $3`,
			started.UnixMilli(), started.Add(c.took).UnixMilli(), c.table)
		require.NoError(t, err)
	}
	answer := func() string {
		return sinter("", "sql", "--format", "tsv", "../../examples/most-small-files.sql").stdout
	}
	const recommendation = "\tALTER TABLE .* COMPACT.*\n"
	require.Regexp(t, "^table_name.*\ndb.first\t14\t602000"+recommendation+"db.second\t13\t301000"+recommendation+"db.third\t12\t301000"+recommendation+"$", answer())
	require.Zero(t, sinter("OPTIMIZE TABLE db.first; OPTIMIZE TABLE db.second", "sql").status)
	require.Regexp(t, "^table_name.*\ndb.third\t12\t.*\ndb.fourth\t11\t.*\n$", answer())
}
