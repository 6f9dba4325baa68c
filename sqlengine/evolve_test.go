package sqlengine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/sqltext"
)

func TestAlterColumns(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec(`CREATE TABLE t (id int NOT NULL, type float, n decimal(5, 2), gone string, st struct<a: int, b: string>, l array<struct<x: int>>, m map<string, int>)
		TBLPROPERTIES ('write.metadata.metrics.column.n' = 'full', 'write.metadata.metrics.column.gone' = 'none')`)
	c.exec(`INSERT INTO t VALUES (1, 0.5, 1.25, 'secret', '{"a": 1, "b": "b"}', '[{"x": 1}]', '{"k": 1}')`)
	before := len(s.filesBelow("db"))
	c.exec(`ALTER TABLE t MODIFY id bigint NOT NULL COMMENT 'key', CHANGE type f double AFTER n, DROP gone, ADD gone string FIRST,
		ALTER COLUMN n TYPE decimal(9, 2), RENAME COLUMN N TO amount, ADD COLUMNS (st.c date AFTER a, l.y int), DROP COLUMN st.b,
		RENAME COLUMN l.element.x TO z, ALTER m.value TYPE long, CHANGE COLUMN st.a TYPE long COMMENT 'inner', COMMENT = 'mine'`)
	require.Len(t, s.filesBelow("db"), before+1)
	require.Equal(t, "gone string, id long!, amount decimal(9,2), f double, st struct, l list, m map", s.columnTypes("t"))
	const row = `NULL|1|1.25|0.5|{"a": 1, "c": null}|[{"y": null, "z": 1}]|{"k": 1}`
	c.expect("SELECT * FROM t", row)
	create := c.creation("t")
	for _, part := range []string{"COMMENT 'key'", "struct<`a`: long COMMENT 'inner', `c`: date>", "map<string, long>", "COMMENT='mine'", "column.amount' = 'full'"} {
		require.Contains(t, create, part)
	}
	require.NotContains(t, create, "column.gone")

	c.fails("ALTER TABLE t ADD extra int, MODIFY id int", 1210, "only widens")
	c.fails("ALTER TABLE t ALTER amount TYPE decimal(10, 3)", 1210, "only widens")
	c.fails("ALTER TABLE t ALTER f SET NOT NULL", 1210, "NOT NULL")
	c.fails("ALTER TABLE t ADD extra int NOT NULL", 1210, "DEFAULT")
	c.fails("ALTER TABLE t ADD extra int DEFAULT 1", 1235, "format-version")
	c.fails("ALTER TABLE t ADD ID int", 1210, "already")
	c.fails("ALTER TABLE t RENAME COLUMN f TO Amount", 1210, "already")
	c.fails("ALTER TABLE t ADD f.x int", 1210, "not a struct")
	c.fails("ALTER TABLE t DROP COLUMNS st.a, st.c", 1210, "only column")
	c.fails("ALTER TABLE t DROP l.element", 1210)
	c.fails("ALTER TABLE t ALTER m.key TYPE string", 1210, "keys")
	c.fails("ALTER TABLE t DROP nope", 1054, "amount")
	c.fails("ALTER TABLE t ALTER f AFTER nope", 1054)
	c.exec("ALTER TABLE t DROP COLUMN IF EXISTS nope, ADD COLUMN IF NOT EXISTS f int")
	require.Len(t, s.filesBelow("db"), before+1)

	c.exec("ALTER TABLE t COMPACT 'full'")
	c.expect("SELECT * FROM t", row)
	c.exec("ALTER TABLE t SET TBLPROPERTIES ('format-version' = 3)")
	c.exec("ALTER TABLE t ADD COLUMNS d double NOT NULL DEFAULT 2, day date DEFAULT '2024-01-02', ALTER id DROP NOT NULL")
	c.exec("ALTER TABLE t ALTER d SET DEFAULT 3, ALTER day DROP DEFAULT")
	c.exec("INSERT INTO t (id) VALUES (NULL)")
	c.exec("ALTER TABLE t COMPACT 'full'")
	c.expect("SELECT id, d, day FROM t ORDER BY d", "1|2|2024-01-02", "NULL|3|NULL")
}

func TestAlterPartitionFields(t *testing.T) {
	for version, want := range map[string]string{
		"1": "void(`kind`) AS `kind`, void(`at`) AS `at_day`, bucket(4, `id`) AS `id_bucket_4`, hour(`at`) AS `h`",
		"2": "bucket(4, `id`) AS `id_bucket_4`, hour(`at`) AS `h`",
	} {
		c := start(t).connect()
		c.exec("CREATE TABLE t (id int NOT NULL, kind string, at timestamp, v int) PARTITIONED BY (kind, day(at)) TBLPROPERTIES ('format-version' = " + version + ")")
		c.exec("INSERT INTO t VALUES (1, 'a', '2024-01-01', 0)")
		c.fails("ALTER TABLE t DROP kind", 1290, "DROP PARTITION FIELD")
		c.fails("ALTER TABLE t ADD at_day int", 1210, "partition field")
		c.fails("ALTER TABLE t ADD PARTITION FIELD days(at)", 1210, "already")
		c.fails("ALTER TABLE t ADD PARTITION FIELD hour(id)", 1210, "type int")
		c.fails("ALTER TABLE t DROP PARTITION FIELD month(at)", 1210, "kind, at_day")
		c.exec("ALTER TABLE t ADD PARTITION FIELD bucket(4, id)")
		c.exec("ALTER TABLE t DROP PARTITION FIELD kind")
		c.exec("ALTER TABLE t REPLACE PARTITION FIELD at_day WITH hours(at) AS h")
		require.Contains(t, c.creation("t"), "PARTITIONED BY ("+want+")")
		c.exec("CREATE TABLE u LIKE t")
		c.exec("INSERT INTO t VALUES (2, 'b', '2024-01-02', 0)")
		c.exec("ALTER TABLE t ADD PARTITION FIELD kind")
		c.exec("INSERT INTO t VALUES (3, 'a', '2024-01-02', 0)")
		c.rows("CALL rewrite_data_files('t', options => map('rewrite-all', 'true'))")
		c.expect("SELECT id FROM t WHERE kind = 'a' ORDER BY id", "1", "3")

		c.exec("ALTER TABLE t WRITE ORDERED BY v")
		c.fails("ALTER TABLE t DROP v", 1290, "sorted")
		c.fails("ALTER TABLE t SET IDENTIFIER FIELDS v", 1210, "NOT NULL")
		c.exec("ALTER TABLE t SET IDENTIFIER FIELDS id")
		c.fails("ALTER TABLE t ALTER id DROP NOT NULL", 1210, "identifier")
		c.fails("ALTER TABLE t DROP IDENTIFIER FIELDS v", 1210)
		require.Contains(t, c.creation("t"), "PRIMARY KEY (`id`)")
		c.exec("ALTER TABLE t DROP IDENTIFIER FIELDS id")
		require.NotContains(t, c.creation("t"), "PRIMARY KEY")
	}
}

func TestAlterKeepsImportedValuesInTheirColumns(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (a int, b int) TBLPROPERTIES ('schema.name-mapping.default' = " +
		`'[{"field-id": 1, "names": ["a"]}, {"field-id": 2, "names": ["b"]}]')`)
	c.exec("ALTER TABLE t RENAME COLUMN a TO c, DROP b, ADD a int, ADD b int, ADD st struct<x: int>")
	require.JSONEq(t, `[{"field-id": 1, "names": ["a", "c"]}, {"field-id": 2, "names": ["b"]}, {"field-id": 3, "names": []}, {"field-id": 4, "names": []},
		{"field-id": 5, "names": ["st"], "fields": [{"field-id": 6, "names": ["x"]}]}]`, s.loadTable("t").Metadata().Properties()["schema.name-mapping.default"])
}

func TestTruncate(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		s := start(t)
		c := s.connect()
		c.exec("CREATE TABLE t TBLPROPERTIES ('format-version' = " + version + ") AS SELECT 1 id UNION SELECT 2")
		c.exec("DELETE FROM t WHERE id = 1")
		c.exec("ALTER TABLE t CREATE TAG full")
		stale := s.loadTable("t")
		c.exec("INSERT INTO t VALUES (3)")
		require.NoError(t, stale.Truncate(t.Context()))
		c.exec("TRUNCATE TABLE t")
		c.expect("SELECT * FROM t")
		c.expect("SELECT COUNT(*) FROM db.t.files", "0")
		c.expect("SELECT COUNT(*) FROM db.t.snapshots", "4")
		c.expect("SELECT status, COUNT(*) FROM db.t.entries GROUP BY status", "2|3")
		c.expect("SELECT * FROM t VERSION AS OF 'full'", "2")
		c.exec("INSERT INTO t VALUES (4)")
		c.exec("TRUNCATE t")
		c.expect("SELECT * FROM t")
	}
}

func TestRename(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE DATABASE other")
	c.exec("CREATE TABLE a AS SELECT 1 id")
	c.exec("CREATE TABLE b AS SELECT 2 id")
	c.rows("CALL enable_snapshot_expiration('db.a')")
	c.rows("CALL enable_compaction('db')")
	c.rows("CALL disable_compaction('db.b')")
	policies := func(table string) string {
		return c.text("SELECT setting, value, source, status FROM sinter.policies WHERE table_name = ?", table)
	}
	ofA := policies("db.a")
	ofB := policies("db.b")
	require.NotEqual(t, ofA, ofB)

	c.fails("RENAME TABLE a TO c, b TO c", 1050)
	c.fails("RENAME TABLE a TO c, nope TO d", 1146)
	c.fails("ALTER TABLE a RENAME TO nope.a", 1049)
	c.fails("ALTER TABLE a RENAME TO `../a`", 1210)
	c.expect("SHOW TABLES", "a", "b")
	c.exec("RENAME TABLE a TO tmp, b TO a, tmp TO b")
	c.expect("SELECT a.id, b.id FROM a, b", "2|1")
	require.Equal(t, []string{ofB, ofA}, []string{policies("db.a"), policies("db.b")})

	c.warns("ALTER TABLE b RENAME TO other.b", "inherits")
	c.exec("ALTER TABLE a RENAME old")
	c.exec("CREATE TABLE a AS SELECT 3 id")
	c.exec("DROP TABLE a PURGE")
	c.expect("SELECT old.id, b.id FROM old, other.b", "2|1")
	c.rows("CALL remove_orphan_files('other.b')")
}

func TestDropAndPurge(t *testing.T) {
	s := start(t)
	c := s.connect()
	for _, name := range []string{"a", "b", "kept"} {
		c.exec("CREATE TABLE " + name + " AS SELECT 1 id UNION SELECT 2")
		c.exec("DELETE FROM " + name + " WHERE id = 1")
		c.exec("ALTER TABLE " + name + " COMPACT 'full'")
	}
	stranger := filepath.Join(s.warehouse, "db", "a", "data", "notes.txt")
	require.NoError(t, os.WriteFile(stranger, nil, 0o600))
	c.fails("DROP TABLE a, nope PURGE", 1146)
	c.exec("ALTER TABLE a SET TBLPROPERTIES ('gc.enabled' = false)")
	c.fails("DROP TABLE a PURGE", 1290, "gc.enabled")
	c.exec("ALTER TABLE a UNSET TBLPROPERTIES ('gc.enabled')")
	stale := s.loadTable("a")
	c.exec("INSERT INTO a VALUES (3)")
	_, err := stale.Purge(t.Context())
	require.ErrorContains(t, err, "changed meanwhile")
	c.expect("SELECT id FROM a ORDER BY id", "2", "3")
	c.exec("DROP TABLE IF EXISTS a, nope, b PURGE")
	c.expect("SHOW TABLES", "kept")
	require.Equal(t, []string{stranger}, s.filesBelow("db/a"))
	require.NoDirExists(t, filepath.Join(s.warehouse, "db", "b"))

	c.exec("CREATE TABLE lender AS SELECT 1 id")
	c.exec("CREATE TABLE borrower LIKE lender")
	// add_files refuses the folder of a table that it knows. Spark's does not.
	metadata := s.loadTable("lender").Version()
	c.exec("DROP TABLE lender")
	c.rows("CALL add_files('borrower', " + sqltext.String("`parquet`.`"+filepath.Join(s.warehouse, "db", "lender", "data")+"`") + ")")
	c.rows("CALL register_table('lender', ?)", metadata)
	c.fails("DROP TABLE lender PURGE", 1290, "db.borrower also uses")
	c.fails("DROP TABLE borrower PURGE", 1290, "outside its directories")
	c.expect("SELECT * FROM lender, borrower", "1|1")

	files := s.filesBelow("db/kept")
	for _, file := range files {
		if strings.HasSuffix(file, ".avro") {
			require.NoError(t, os.Remove(file))
		}
	}
	c.fails("DROP TABLE lender, kept PURGE", 1290)
	c.fails("DROP TABLE kept PURGE", 1105, "manifest list")
	c.exec("DROP TABLE kept, lender")
	c.expect("SELECT * FROM borrower", "1")
}
