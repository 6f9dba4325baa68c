package sqlengine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine"
	"github.com/sinter/sinter/storage"
)

// fragment creates a table with that many files.
func (c *client) fragment(table string, files int) {
	c.exec("CREATE TABLE " + table + " (id int)")
	for i := range files {
		c.exec("INSERT INTO "+table+" VALUES (?)", i)
	}
}

func (c *client) await(query, want string) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); c.text(query) != want; time.Sleep(5 * time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "%s gives %s", query, c.text(query))
	}
}

func (c *client) submit(query string) int64 {
	c.t.Helper()
	result, err := c.conn.ExecContext(c.t.Context(), query)
	require.NoError(c.t, err)
	id, err := result.LastInsertId()
	require.NoError(c.t, err)
	return id
}

func TestStatementsAreJobs(t *testing.T) {
	c := start(t).connect()
	c.fragment("t", 3)
	c.fragment("u", 1)
	for _, statement := range []string{
		"EXPLAIN ALTER TABLE t COMPACT ASYNC", "CALL check_table('t')", "OPTIMIZE TABLE t", "ALTER TABLE t COMPACT 'Minor'",
		"ALTER TABLE u EXECUTE optimize_manifests", "CALL expire_snapshots('u')",
	} {
		c.rows(statement)
	}
	c.expect("SELECT table_name, kind, state, user, files_before, files_after FROM sinter.jobs WHERE table_name = 'db.t' ORDER BY id",
		"db.t|full|succeeded|root|3|1", "db.t|minor|succeeded|root|0|0")
	require.Len(t, c.rows("SHOW COMPACTIONS"), 4)
	require.Regexp(t, `^4\|db.u\|expire_snapshots\|.*\n3\|db.u\|rewrite_manifests\|.*$`, c.text("SHOW COMPACTIONS lake.db.u"))
	c.exec("DROP TABLE u")
	require.Len(t, c.rows("SHOW COMPACTIONS u"), 2)
	c.fails("SHOW COMPACTIONS nope", 1146, "nope")
}

func TestAsyncAndAbort(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.fragment("t", 3)
	c.fails("ALTER TABLE t COMPACT WHERE nope = 1 ASYNC", 1054, "nope")
	ids := make([]int64, 4)
	for i := range ids {
		ids[i] = c.submit("ALTER TABLE t COMPACT 'full' WHERE id >= 0 ASYNC")
	}
	require.Equal(t, []int64{1, 2, 3, 4}, ids)
	require.Regexp(t, `Warning\|.*No service is running`, c.text("SHOW WARNINGS"))
	require.Regexp(t, `Note\|.*job 4`, c.text("SHOW WARNINGS"))
	c.expect("SELECT LAST_INSERT_ID()", "4")

	c.fails("ABORT COMPACTIONS 1, @unset", 1210, "NULL", "nothing was aborted")
	c.exec("SET @second = 2")
	c.exec("ABORT COMPACTIONS ? @second", 1)
	c.fails("ABORT COMPACTIONS 98, LAST_INSERT_ID(), 99", 1210, "98", "99", "Job 4 was aborted")
	const states = "SELECT GROUP_CONCAT(state ORDER BY id) FROM sinter.jobs"
	c.expect(states, "aborted,aborted,queued,aborted")

	s.startCompactor()
	c.await(states, "aborted,aborted,succeeded,aborted")
	c.expect("SELECT COUNT(*) FROM t$files", "1")
}

func TestWhereJobsRun(t *testing.T) {
	s := start(t)
	s.startCompactor()
	c := s.connect()
	other := s.connect()
	c.await("SELECT role FROM sinter.workers", "compactor")
	c.fragment("t", 1)
	executor := func(c *client) string {
		c.exec("ALTER TABLE t COMPACT")
		return c.text("SELECT @@compaction_service, executor LIKE 'compactor%' FROM sinter.jobs ORDER BY id DESC LIMIT 1")
	}
	for _, step := range []struct{ set, own, others string }{
		{"@x = 1", "1|1", "1|1"},
		{"compaction_service = OFF", "0|0", "1|1"},
		{"SESSION compaction_service = DEFAULT", "1|1", "1|1"},
		{"GLOBAL holodesk.compaction.trigger.enabled = false", "0|0", "0|0"},
		{"@@session.compaction_service := 1", "1|1", "0|0"},
		{"GLOBAL compaction_service = DEFAULT, LOCAL Compaction_Service = 'off'", "0|0", "1|1"},
	} {
		c.exec("SET " + step.set)
		require.Equal(t, []string{step.own, step.others}, []string{executor(c), executor(other)}, step.set)
	}
	c.expect("SHOW VARIABLES LIKE 'compaction_service'", "compaction_service|OFF")
	c.expect("SHOW GLOBAL VARIABLES LIKE 'compaction_service'", "compaction_service|ON")
	c.expect("SELECT @@global.compaction_service, @@holodesk.compaction.trigger.enabled", "1|0")
	require.Equal(t, "0|0", executor(s.connect("compaction_service=OFF", "autocommit=1")), "as a driver sets it")
}

func TestSystemDatabase(t *testing.T) {
	c := start(t).connect()
	c.fragment("t", 2)
	c.fragment("u", 4)
	c.exec("OPTIMIZE TABLE t")
	views := []string{"jobs", "partition_health", "policies", "table_health", "workers"}
	c.expect("SHOW TABLES FROM sinter", views...)
	c.expect("SELECT table_name FROM information_schema.tables WHERE table_schema = 'sinter' ORDER BY 1", views...)
	c.expect("SELECT data_type FROM information_schema.columns WHERE table_schema = 'sinter' AND column_name = 'duration_ms'", "bigint")
	require.Len(t, c.rows("DESCRIBE sinter.jobs"), len(service.JobColumns()))
	c.expect(`SELECT h.table_name, h.small_files, COUNT(j.id) FROM lake.sinter.table_health h LEFT JOIN sinter.jobs j USING (table_name)
		GROUP BY 1, 2 ORDER BY 1`, "db.t|1|1", "db.u|4|0")
	c.exec(c.text("SELECT recommendation FROM sinter.table_health WHERE table_name = 'db.u'"))
	c.expect("SELECT SUM(data_files) FROM sinter.partition_health", "2")

	const started = "SELECT started_at FROM sinter.jobs WHERE id = 1"
	shifted := c.text("SELECT (" + started + ") + INTERVAL 9 HOUR")
	c.exec("SET time_zone = '+09:00'")
	require.Equal(t, shifted[:len(time.DateTime)], c.text(started)[:len(time.DateTime)])
	require.Contains(t, c.text("SHOW COMPACTIONS t"), c.text(started))

	c.exec("USE sinter")
	c.expect("SELECT COUNT(*) FROM jobs", "2")
	c.fails("SELECT * FROM nope", 1146, "nope")
	for _, statement := range []string{
		"INSERT INTO jobs (id) VALUES (1)", "UPDATE jobs SET id = 1", "DELETE FROM jobs", "DROP TABLE IF EXISTS jobs", "OPTIMIZE TABLE jobs",
		"CREATE TABLE t (id int)", "CREATE DATABASE sinter", "DROP DATABASE sinter CASCADE", "ALTER DATABASE sinter SET PROPERTIES ('a' = 'b')",
	} {
		c.fails(statement, 1290, "read-only")
	}
}

func TestViewIsComputedOnce(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.fragment("t", 1)
	c.exec("OPTIMIZE TABLE t")
	other := s.connect()
	other.expect("SELECT GET_LOCK('gate', 0)", "1")
	// The subquery reads the view again only after the second job.
	done := c.background(`SELECT IF(GET_LOCK('reached', 0) AND GET_LOCK('gate', 60), (SELECT COUNT(*) FROM sinter.jobs b WHERE b.id >= a.id), 0)
		INTO @seen FROM sinter.jobs a`)
	other.awaitLock("reached")
	other.exec("OPTIMIZE TABLE t")
	other.expect("SELECT RELEASE_LOCK('gate')", "1")
	require.NoError(t, <-done)
	c.expect("SELECT @seen, (SELECT COUNT(*) FROM sinter.jobs)", "1|2")
}

func TestNamespaceNamedSinter(t *testing.T) {
	s := start(t)
	require.NoError(t, s.catalog.CreateNamespace(t.Context(), "sinter"))
	c := s.connect()
	c.fragment("sinter.mine", 2)
	c.fails("CREATE TABLE sinter.jobs (id int)", 1290, "read-only view")
	table, err := s.catalog.Table(t.Context(), storage.Name{Namespace: "sinter", Table: "mine"})
	require.NoError(t, err)
	require.NoError(t, s.catalog.CreateTable(t.Context(), storage.Name{Namespace: "sinter", Table: "jobs"}, storage.Definition{Schema: table.Schema()}))

	c.expect("SHOW DATABASES", "db", "information_schema", "sinter")
	c.expect("SHOW TABLES FROM sinter", "$jobs", "jobs", "mine", "partition_health", "policies", "table_health", "workers")
	c.exec("INSERT INTO sinter.jobs VALUES (7)")
	c.exec("OPTIMIZE TABLE sinter.mine")
	c.expect("SELECT * FROM sinter.jobs", "7")
	c.expect("SELECT table_name FROM sinter.`$jobs`", "sinter.mine")
	c.expect("SELECT COUNT(*) FROM sinter.mine.files", "1")
	c.fails("DELETE FROM sinter.policies", 1290, "read-only view")
}

// A discard is an Output that keeps nothing.
type discard struct{}

func (discard) Columns([]sqlengine.Column) error { return nil }
func (discard) Row([][]byte) error               { return nil }
func (discard) Done(sqlengine.Summary) error     { return nil }

func TestWithoutService(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.fragment("t", 2)
	engine, err := sqlengine.New(sqlengine.Config{Catalog: s.catalog, Procedures: procedures.Builtin()})
	require.NoError(t, err)
	session, err := engine.Connect(procedures.AsRoot(t.Context()), "localhost")
	require.NoError(t, err)
	defer session.Close()
	require.NoError(t, session.Run(t.Context(), "USE db; OPTIMIZE TABLE t; CALL rewrite_manifests('t'); SHOW VARIABLES", discard{}))
	c.expect("SELECT (SELECT COUNT(*) FROM t$files), (SELECT COUNT(*) FROM sinter.jobs)", "1|0")
	for _, statement := range []string{
		"ALTER TABLE t COMPACT ASYNC", "SHOW COMPACTIONS", "ABORT COMPACTIONS 1", "SET compaction_service = OFF",
		"SELECT @@compaction_service", "ALTER DATABASE db SET PROPERTIES ('a' = 'b')", "SELECT * FROM sinter.jobs",
	} {
		require.ErrorContains(t, session.Run(t.Context(), statement, discard{}), "needs the compact service", statement)
	}
}
