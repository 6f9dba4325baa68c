package sqlengine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

func TestTagsAndBranches(t *testing.T) {
	_, c := fragmented(t)
	first := c.text("SELECT snapshot_id FROM t$history WHERE parent_id IS NULL")
	last := c.text("SELECT snapshot_id FROM db.t.refs")
	c.exec("ALTER TABLE t CREATE BRANCH b AS OF VERSION ? RETAIN 1 DAYS WITH SNAPSHOT RETENTION 2 SNAPSHOTS 1 MINUTES", first)
	c.exec("ALTER TABLE t CREATE OR REPLACE TAG v")
	c.exec("ALTER TABLE t CREATE TAG IF NOT EXISTS b")
	c.expect("SELECT * FROM db.t.refs WHERE name <> 'main'", "b|BRANCH|"+first+"|86400000|2|60000", "v|TAG|"+last+"|NULL|NULL|NULL")
	c.exec("ALTER TABLE t REPLACE BRANCH b WITH SNAPSHOT RETENTION 1 HOURS")
	c.expect("SELECT * FROM db.t.refs WHERE name = 'b'", "b|BRANCH|"+last+"|86400000|2|3600000")

	c.fails("ALTER TABLE t CREATE TAG b", 1210, "already exists")
	c.fails("ALTER TABLE t CREATE OR REPLACE TAG b", 1210, "is a branch")
	c.fails("ALTER TABLE t DROP BRANCH IF EXISTS v", 1210, "is a tag")
	c.fails("ALTER TABLE t REPLACE BRANCH mian", 1210, "did you mean main")
	c.fails("ALTER TABLE t CREATE TAG w AS OF VERSION -1", 1210, "no snapshot -1")
	c.fails("ALTER TABLE t CREATE TAG w RETAIN 0 DAYS", 1210)
	c.fails("ALTER TABLE t CREATE TAG w RETAIN 1 SECONDS", 1064, "MINUTES")
	c.fails("ALTER TABLE t DROP BRANCH main", 1290)
	c.fails("ALTER TABLE t DROP PARTITION p", 1235)

	c.exec("ALTER TABLE t DROP BRANCH b")
	c.exec("ALTER TABLE t DROP TAG v")
	c.exec("ALTER TABLE t DROP TAG IF EXISTS v")
	c.fails("ALTER TABLE t DROP TAG v", 1210)
	c.exec("ALTER TABLE t REPLACE BRANCH main AS OF VERSION " + first)
	c.expect("SELECT name, (SELECT COUNT(*) FROM t) FROM t$refs", "main|3")
	c.expect("SELECT is_current_ancestor FROM db.t.history", "1", "0", "0", "1")
}

func TestBranchOfAnEmptyTable(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int)")
	c.fails("ALTER TABLE t CREATE TAG v", 1210, "main has no snapshot")
	c.exec("ALTER TABLE t CREATE BRANCH b RETAIN 1 MINUTES")
	c.expect("SELECT name, max_reference_age_in_ms, operation FROM t$refs JOIN t$snapshots USING (snapshot_id)", "b|60000|append")
	c.expect("SELECT * FROM t$history")
	c.fails("ALTER TABLE t REPLACE BRANCH b", 1210, "main has no snapshot")
}

func TestManifestsTable(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, d date, p string) PARTITIONED BY (month(d), p)")
	c.exec("INSERT INTO t VALUES (1, '2024-01-31', NULL), (2, '2024-03-01', NULL), (3, '2024-01-01', NULL)")
	c.exec("DELETE FROM t WHERE id = 1")
	c.expect(`SELECT content, added_data_files_count, added_delete_files_count, partition_summaries->>'$[0].upper_bound',
		partition_summaries->>'$[1].contains_null', partition_summaries->>'$[1].lower_bound' FROM db.t.manifests ORDER BY content`,
		"0|2|0|2024-03|true|null", "1|0|1|2024-01|true|null")
}

func TestTrinoAndAthenaSpellings(t *testing.T) {
	_, c := fragmented(t)
	require.Len(t, c.rows("EXPLAIN ALTER TABLE t EXECUTE optimize WHERE p = ?", "a"), 1)
	require.Len(t, c.rows("EXPLAIN OPTIMIZE t REWRITE DATA USING BIN_PACK"), 3)
	require.Equal(t, 3, c.exec("ALTER TABLE t EXECUTE optimize_manifests"))
	require.Zero(t, c.exec("ALTER TABLE t EXECUTE optimize(file_size_threshold => '0.01kB')"))
	require.Contains(t, c.text("SHOW WARNINGS"), "file_size_threshold")
	require.Equal(t, 3, c.exec("ALTER TABLE lake.db.t EXECUTE OPTIMIZE(file_size_threshold => ?) WHERE p = ?", "128MB", "a"))
	require.Equal(t, 3, c.exec("OPTIMIZE db.t REWRITE DATA USING BIN_PACK WHERE p = 'b'"))

	// The threshold, and not the table's own age limit, decides.
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('history.expire.max-snapshot-age-ms' = 1)")
	c.exec("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '168h', retain_last => 2, clean_expired_metadata => true)")
	c.exec("ALTER TABLE t EXECUTE expire_snapshots")
	c.exec("ALTER TABLE t EXECUTE remove_orphan_files()")
	c.expect("SELECT COUNT(*), (SELECT COUNT(*) FROM t) FROM t$snapshots", "6|9")

	c.fails("ALTER TABLE t EXECUTE expire_snapshots(retention_threshold => '6.9d')", 1290, "older_than")
	c.fails("ALTER TABLE t EXECUTE remove_orphan_files(retention_threshold => '2d')", 1290, "'7d'")
	c.fails("ALTER TABLE t EXECUTE remove_orphan_files(retention_threshold => '1 week')", 1210, "units")
	c.fails("ALTER TABLE t EXECUTE remove_orphan_files WHERE p = 'a'", 1235, "WHERE")
	c.fails("ALTER TABLE t EXECUTE optimise", 1305, "did you mean optimize?")
	c.fails("ALTER TABLE t EXECUTE optimize(file_size_treshold => '1MB')", 1210, "did you mean file_size_threshold?")
	c.fails("ALTER TABLE t COMPACT 'mayor'", 1210, "did you mean major?")
}

func TestWriteOrder(t *testing.T) {
	s, c := fragmented(t)
	sortFields := func() int {
		table, err := s.catalog.Table(t.Context(), storage.Name{Namespace: "db", Table: "t"})
		require.NoError(t, err)
		return table.Metadata().SortOrder().Len()
	}
	c.exec("ALTER TABLE t WRITE ORDERED BY (p, id DESC NULLS LAST)")
	require.Equal(t, 2, sortFields())
	c.fails("ALTER TABLE t WRITE ORDERED BY", 1064)
	c.exec("ALTER TABLE t WRITE UNORDERED")
	require.Zero(t, sortFields())
}

func TestHelp(t *testing.T) {
	c := start(t).connect()
	require.Regexp(t, `(?s)^fast_forward\|Moves.*to string, required.*updated_ref bigint\n\|CALL fast_forward\(table => 'db.t', branch => \?`, c.text("HELP 'Fast_Forward'"))
	require.Contains(t, c.text("HELP contents"), "expire_snapshots")
	c.fails("HELP 'rewrite_datafiles'", 1305, "did you mean rewrite_data_files?")
}
