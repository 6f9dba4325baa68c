package sqlengine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	countFiles     = "SELECT COUNT(*) FROM db.t.files"
	countSnapshots = "SELECT COUNT(*) FROM db.t.snapshots"
)

// dataDir returns the directory of t's data files.
func (c *client) dataDir() string {
	manifest := c.text("SELECT path FROM db.t.manifests LIMIT 1")
	return filepath.Join(localPath(manifest), "..", "..", "data")
}

func localPath(location string) string { return filepath.Clean(strings.TrimPrefix(location, "file:")) }

func setAge(t *testing.T, path string, age time.Duration) {
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

// plantOrphans makes a file of each age, in hours, and returns a function that lists the ages of those that are left.
func plantOrphans(t *testing.T, dir string, ages ...int) func() []int {
	path := func(age int) string { return filepath.Join(dir, fmt.Sprint("orphan", age)) }
	for _, age := range ages {
		require.NoError(t, os.WriteFile(path(age), nil, 0o600))
		setAge(t, path(age), time.Duration(age)*time.Hour)
	}
	return func() (left []int) {
		for _, age := range ages {
			if _, err := os.Stat(path(age)); err == nil {
				left = append(left, age)
			}
		}
		return left
	}
}

func TestTimesInArguments(t *testing.T) {
	_, c := fragmented(t)
	plantOrphans(t, c.dataDir(), 0)
	c.exec("SET time_zone = '+09:00'")
	c.exec("SET @days = 2, @day = DATE '2020-03-31', @at = TIMESTAMP '2020-03-31 10:00:00'")
	for expr, want := range map[string]string{
		"date_sub(TIMESTAMP '2020-03-31 10:00:00', @days)":               "2020-03-29 00:00:00",
		"add_months(@day, -1) - 1":                                       "2020-02-28 00:00:00",
		"@at - INTERVAL '1 day 2 hours'":                                 "2020-03-30 08:00:00",
		"(SELECT @at FROM t LIMIT 1) - INTERVAL (SELECT 7) DAYS":         "2020-03-24 10:00:00",
		"date_trunc('month', '2020-03-31 20:00:00Z')":                    "2020-04-01 00:00:00",
		"GREATEST(@at, TIMESTAMP '2019-01-01 00:00:00')":                 "2020-03-31 10:00:00",
		"STR_TO_DATE('31.3.2020', '%d.%m.%Y') - INTERVAL '1 2' DAY_HOUR": "2020-03-29 22:00:00",
	} {
		plan := c.text("EXPLAIN CALL remove_orphan_files('t', older_than => " + expr + ")")
		require.Contains(t, plan, want+" +09:00", expr)
	}
	require.Contains(t, c.text("EXPLAIN CALL remove_orphan_files('t', date_sub(?, ?))", "2020-03-31", 1), "2020-03-30 00:00:00")
	require.Contains(t, c.text("EXPLAIN VACUUM TABLE t REMOVE ORPHAN FILES older_than '2020-03-31 10:00:00'"), "10:00:00 +00:00")
	require.Contains(t, c.text("EXPLAIN VACUUM TABLE t REMOVE ORPHAN FILES older_than = @at"), "01:00:00 +00:00")
	require.Contains(t, c.text("EXPLAIN VACUUM TABLE t REMOVE ORPHAN FILES older_than = @day"), "03-30 15:00:00 +00:00")

	c.fails("CALL expire_snapshots('t', timestamp(20200331))", 1210, "Spark", "MySQL")
	c.fails("CALL expire_snapshots('t', DATE('2020-13-01'))", 1210, "not a date")
	c.fails("CALL expire_snapshots('t', date_trunc('fortnight', now()))", 1210, "fortnight")
	c.fails("CALL remove_orphan_files('t', current_timestamp() - INTERVAL 2 HOURS)", 1290, "24 hours")
	c.expect(countSnapshots, "3")
}

func TestEachEngineHasItsOwnDays(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (ts timestamp) PARTITIONED BY (hour(ts))")
	c.exec("INSERT INTO t VALUES ('2024-03-09 14:30'), ('2024-03-09 15:30'), ('2024-03-10 15:30')")
	c.exec("SET time_zone = 'Asia/Tokyo'")
	for statement, want := range map[string]string{
		`CALL rewrite_data_files('t', where => "date(ts) = '2024-03-10'")`:                               "2024-03-09-15",
		`CALL rewrite_data_files('t', where => concat('date(ts) = "', date_sub('2024-03-11', 1), '"'))`:  "2024-03-09-15",
		`ALTER TABLE t COMPACT WHERE date(ts) = '2024-03-10'`:                                            "2024-03-09-15",
		`ALTER TABLE t EXECUTE optimize WHERE CAST("ts" AS DATE) = DATE '2024-03-10'`:                    "2024-03-10-15",
		`OPTIMIZE t REWRITE DATA USING BIN_PACK WHERE date(ts) > date_add('day', -1, DATE '2024-03-10')`: "2024-03-10-15",
		`OPTIMIZE TABLE t FOR PARTITIONS ts >= '2024-03-10 00:00:00'`:                                    "2024-03-10-15",
	} {
		plan := c.text("EXPLAIN " + statement)
		require.Equal(t, 1, strings.Count(plan, "ts_hour="), "%s: %s", statement, plan)
		require.Contains(t, plan, "ts_hour="+want, statement)
	}
}

func TestOptimizeByHiddenColumns(t *testing.T) {
	_, c := fragmented(t)
	before := c.rows("SELECT * FROM t ORDER BY id")
	for _, file := range c.rows("SELECT _file FROM t WHERE id IN (0, 20, 21, 22)") {
		setAge(t, localPath(file), 72*time.Hour)
	}
	const optimize = "ALTER TABLE t EXECUTE optimize WHERE "
	require.Equal(t, 2, c.exec(optimize+`"$file_modified_time" > date_add('day', -1, current_timestamp) AND p <> 'b'`))
	require.Equal(t, 2, c.exec(optimize+`"$path" <> ? AND "$partition" = 'p=b'`, c.text("SELECT _file FROM t WHERE id = 10")))
	require.Equal(t, 3, c.exec(optimize+`"$partition" = 'p=it%27s'`))
	c.fails(optimize+`"$partition" = 'p=a' OR id = 1`, 1210, "only by AND")
	c.expect(countFiles, "5")
	c.expect("SELECT * FROM t ORDER BY id", before...)
}

func TestTrinosOtherProcedures(t *testing.T) {
	s, c := fragmented(t)
	ids := c.rows("SELECT snapshot_id FROM db.t.snapshots ORDER BY committed_at")
	c.exec("EXPLAIN ALTER TABLE t EXECUTE rollback_to_snapshot(" + ids[0] + ")")
	c.expect(countFiles, "9")
	c.exec("ALTER TABLE t EXECUTE rollback_to_snapshot(" + ids[0] + ")")
	c.expect(countFiles, "3")
	c.exec("CALL lake.system.rollback_to_snapshot('db', 't', " + ids[1] + ")")
	c.expect(countFiles, "6")
	require.Empty(t, c.rows("EXPLAIN ALTER TABLE t EXECUTE drop_extended_stats"))

	dir := filepath.Dir(c.dataDir())
	const unregister = "CALL system.unregister_table(schema_name => 'db', table_name => 't')"
	require.True(t, s.as("ann", "ALTER, DELETE ON db.t").isDenied(unregister))
	c.exec("EXPLAIN " + unregister)
	c.exec(unregister)
	c.fails(countFiles, 1146)
	c.fails(fmt.Sprintf("CALL register_table('db', 't', '%s/data', metadata_location => '%[1]s/metadata')", dir), 1210, "belongs to")
	c.exec("CALL register_table(schema_name => 'db', table_name => 't', table_location => ?)", dir)
	c.expect(countFiles, "6")

	outside := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(outside, "x=1"), 0o700))
	content, err := os.ReadFile(s.parquetFiles()[0])
	require.NoError(t, err)
	for _, name := range []string{"top.parquet", "x=1/nested.parquet"} {
		require.NoError(t, os.WriteFile(filepath.Join(outside, name), content, 0o600))
	}
	c.exec("CREATE TABLE flat (id int, p string)")
	add := "ALTER TABLE flat EXECUTE add_files(location => '" + outside + "', format => 'PARQUET'"
	c.fails(add+")", 1210, "recursive_directory")
	c.fails(strings.Replace(add, "PARQUET", "ORC", 1)+")", 1235, "ORC")
	require.Len(t, c.rows("EXPLAIN "+add+", recursive_directory => 'false')"), 1)
	c.exec(add + ", recursive_directory => 'true')")
	c.expect("SELECT COUNT(*) FROM flat", "2")
	c.fails("ALTER TABLE flat EXECUTE add_files_from_table(schema_name => 'a', table_name => 'b')", 1235, "add_files")
}

func TestAthenasVacuum(t *testing.T) {
	s, c := fragmented(t)
	orphans := plantOrphans(t, c.dataDir(), 2, 30, 4*24, 6*24)
	c.exec("VACUUM t")
	c.expect(countSnapshots, "3")
	require.Equal(t, []int{2, 30, 4 * 24}, orphans())

	c.exec("ALTER TABLE t SET TBLPROPERTIES ('vacuum_max_snapshot_age_seconds' = '0', " +
		"'vacuum_min_snapshots_to_keep' = '2', 'vacuum_max_metadata_files_to_keep' = '2')")
	require.True(t, s.as("ann", "ALTER ON db.t").isDenied("VACUUM db.t"))
	plan := c.text(`EXPLAIN VACUUM "db"."t"`)
	for _, want := range []string{"|expire|", "vacuum_max_metadata_files_to_keep", "orphan30|0|move to trash", "orphan2|0|skip"} {
		require.Contains(t, plan, want)
	}
	c.expect(countSnapshots, "3")

	s.startCompactor()
	c.await("SELECT role FROM sinter.workers WHERE role = 'compactor'", "compactor")
	s.as("bob", "ALTER, DELETE ON db.t").exec("VACUUM db.t")
	c.expect(countSnapshots, "2")
	require.Equal(t, []int{2}, orphans())
	metadata, err := filepath.Glob(filepath.Join(c.dataDir(), "..", "metadata", "*.metadata.json"))
	require.NoError(t, err)
	require.Len(t, metadata, 3)
	c.expect("SELECT COUNT(*) FROM t", "9")
}

func TestVacuumObeysPoliciesAndTheGuard(t *testing.T) {
	_, c := fragmented(t)
	orphans := plantOrphans(t, c.dataDir(), 6*24)
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('vacuum_max_snapshot_age_seconds' = '0')")
	c.exec("CALL enable_snapshot_expiration('db.t', older_than_days => 30)")
	c.exec("CALL enable_orphan_removal('db.t', older_than_days => 30)")
	c.exec("ALTER TABLE t COMPACT")
	for _, statement := range []string{"VACUUM t", "VACUUM TABLE t EXPIRE SNAPSHOTS", "VACUUM TABLE t REMOVE ORPHAN FILES"} {
		c.exec("ALTER TABLE t SET TBLPROPERTIES ('gc.enabled' = 'false')")
		c.fails(statement, 1290, "gc.enabled")
		c.exec("ALTER TABLE t UNSET TBLPROPERTIES ('gc.enabled')")
		c.exec(statement)
	}
	c.expect(countSnapshots, "4")
	require.Len(t, orphans(), 1)
}

func TestDremiosVacuum(t *testing.T) {
	s, c := fragmented(t)
	const expire = "VACUUM TABLE lake.db.t EXPIRE SNAPSHOTS"
	const future = " older_than = '2100-01-01 00:00:00.000'"
	require.True(t, s.as("ann", "ALTER ON db.t").isDenied(expire))
	c.exec(expire)
	c.exec(expire + " retain_last=1")
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '3600000')")
	c.exec(expire + future)
	require.Contains(t, c.text("SHOW WARNINGS"), "keeps more than older_than")
	c.expect(countSnapshots, "3")
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = '1', 'history.expire.min-snapshots-to-keep' = '2')")
	c.exec(expire + future + " RETAIN_LAST 1")
	c.expect(countSnapshots, "2")

	const remove = "VACUUM TABLE t REMOVE ORPHAN FILES"
	inData := plantOrphans(t, c.dataDir(), 2*24, 4*24)
	onTop := plantOrphans(t, filepath.Dir(c.dataDir()), 4*24)
	c.exec(remove+future+" LOCATION ?", c.dataDir())
	require.Equal(t, []int{2 * 24}, inData())
	require.Len(t, onTop(), 1)
	c.exec(remove)
	require.Empty(t, onTop())

	c.fails(remove+" location '"+t.TempDir()+"'", 1210, "within the table's")
	c.fails(remove+" retain_last 1", 1064, "older_than or location")
	c.fails(expire+" retain_last 1 retain_last 2", 1210, "twice")
	c.fails(expire+" older_than", 1064)
	c.fails("VACUUM TABLE t", 1064, "EXPIRE SNAPSHOTS")
	c.fails("VACUUM CATALOG lake", 1235)
}

func TestDremiosOptimize(t *testing.T) {
	s, c := fragmented(t)
	const countManifests = "SELECT COUNT(*) FROM db.t.manifests"
	require.True(t, s.as("ann", "SELECT ON db.t").isDenied("OPTIMIZE TABLE db.t REWRITE DATA"))
	require.Zero(t, c.exec("OPTIMIZE TABLE t REWRITE DATA USING BIN_PACK"))
	require.Zero(t, c.exec("OPTIMIZE TABLE t REWRITE DATA (MIN_INPUT_FILES = 2, MIN_FILE_SIZE_MB = 0)"))
	require.Len(t, c.rows("EXPLAIN OPTIMIZE TABLE t (MIN_INPUT_FILES = 2)"), 4)
	c.expect(countManifests, "3")

	require.Equal(t, 3, c.exec(`OPTIMIZE TABLE "db"."t" REWRITE DATA USING BIN_PACK FOR PARTITIONS "p" IN ('a') `+
		"(TARGET_FILE_SIZE_MB=1, MIN_FILE_SIZE_MB=1, MAX_FILE_SIZE_MB=1, MIN_INPUT_FILES=3)"))
	c.expect(countSnapshots, "4")
	c.exec("INSERT INTO t VALUES (30, 'c')")
	require.NotEqual(t, "1", c.text(countManifests))
	c.exec("OPTIMIZE TABLE t REWRITE MANIFESTS")
	c.expect(countManifests, "1")
	require.Equal(t, 3, c.exec("OPTIMIZE TABLE t REWRITE DATA (MIN_INPUT_FILES=2) FOR PARTITIONS p LIKE 'b%' REWRITE MANIFESTS"))
	c.expect(countManifests, "1")
	require.Equal(t, 3, c.exec("OPTIMIZE TABLE t"))

	c.fails("OPTIMIZE TABLE t (TARGET_FILE_SIZE_MB = 1, MIN_FILE_SIZE_MB = 2)", 1210, "MIN_FILE_SIZE_MB")
	c.fails("OPTIMIZE TABLE t (manifests = 1)", 1064, "MIN_INPUT_FILES")
	c.fails("OPTIMIZE TABLE t REWRITE MANIFESTS FOR PARTITIONS p = 'a'", 1210, "REWRITE MANIFESTS")
	c.fails("OPTIMIZE TABLE t REWRITE DATA USING SORT", 1064)
}
