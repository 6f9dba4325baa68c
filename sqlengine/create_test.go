package sqlengine_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/storage"
)

func (s *server) loadTable(name string) *storage.Table {
	table, err := s.catalog.Table(s.t.Context(), storage.Name{Namespace: "db", Table: name})
	require.NoError(s.t, err)
	return table
}

// columnTypes returns "name type" for each column, with "!" after a required one.
func (s *server) columnTypes(name string) string {
	var columns []string
	for _, f := range s.loadTable(name).Schema().Fields() {
		kind := f.Type.Type()
		if f.Required {
			kind += "!"
		}
		columns = append(columns, f.Name+" "+strings.ReplaceAll(kind, " ", ""))
	}
	return strings.Join(columns, ", ")
}

func (s *server) filesBelow(dir string) (names []string) {
	require.NoError(s.t, filepath.WalkDir(s.warehouse, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(path, filepath.Join(s.warehouse, dir)+"/") {
			names = append(names, path)
		}
		return err
	}))
	return names
}

func (c *client) warns(query string, mentions ...string) {
	c.t.Helper()
	c.exec(query)
	warnings := c.text("SHOW WARNINGS")
	for _, mention := range mentions {
		require.Contains(c.t, warnings, mention, query)
	}
}

func (c *client) creation(table string) string {
	_, create, _ := strings.Cut(c.text("SHOW CREATE TABLE "+table), "|")
	return create
}

func TestCreateAsADumpWritesIt(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.warns(`CREATE TABLE t (
		id int(11) unsigned NOT NULL AUTO_INCREMENT, big bigint(20) unsigned DEFAULT NULL, m mediumint, flag tinyint(1) NOT NULL DEFAULT '1',
		name varchar(20) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT 'it''s', e enum('a','b'), y year(4), j json, b bit(1) DEFAULT b'0',
		bits bit(8), at datetime(6), f float(7,2) DEFAULT 0, d double precision DEFAULT -1.5e3, code char(2) UNIQUE, o int REFERENCES u (id),
		PRIMARY KEY (id) USING BTREE, KEY date (at), UNIQUE KEY n (name(10), m DESC), FULLTEXT INDEX (name),
		CONSTRAINT fk FOREIGN KEY (o) REFERENCES db.u (id) ON DELETE SET NULL ON UPDATE CASCADE, CONSTRAINT c CHECK ((m > 0))
	) ENGINE=InnoDB AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci ROW_FORMAT=DYNAMIC COMMENT='mine'`,
		"AUTO_INCREMENT is ignored", "unsigned", "latin1", "enum", "json", "bit(8)", "not rounded", "PRIMARY KEY is not enforced",
		"UNIQUE is not enforced", "no index", "FOREIGN KEY", "CHECK", "ENGINE=InnoDB", "utf8mb4_0900_ai_ci", "format-version 3")
	require.Equal(t, "id long!, big decimal(20,0), m int, flag boolean!, name string, e string, y int, j string, b boolean, "+
		"bits long, at timestamp, f float, d double, code string, o int", s.columnTypes("t"))
	c.exec("/*!40000 ALTER TABLE t DISABLE KEYS */")
	c.exec("INSERT INTO t (id, big) VALUES (4294967295, 18446744073709551615)")
	c.expect("SELECT id, big, flag, name, b, f, d FROM t", "4294967295|18446744073709551615|1|it's|0|0|-1500")
	c.fails("INSERT INTO t (m) VALUES (1)", 1048, "id")

	c.warns("CREATE UNIQUE INDEX i ON t (m)", "not enforced")
	c.warns("ALTER TABLE t ADD INDEX (m), DROP KEY date, DROP FOREIGN KEY fk", "no index", "no date to drop", "no fk to drop")
	c.warns("DROP INDEX i ON t", "no i to drop")
	c.fails("CREATE INDEX i ON nope (m)", 1146)
	c.warns("CREATE TABLE floats (f float PRIMARY KEY)", "not recorded")
	c.fails("CREATE TABLE u (a int, PRIMARY KEY (b))", 1054)
	c.fails("CREATE TABLE u (a int DEFAULT 1) TBLPROPERTIES ('format-version' = 2)", 1210, "v3")
	c.fails("CREATE TABLE u (a int DEFAULT 'x')", 1366, "DEFAULT")
	c.fails("CREATE TABLE u (a timestamp DEFAULT CURRENT_TIMESTAMP)", 1235, "constant")
	c.fails("CREATE TABLE u (a int, b int AS (a + 1))", 1235, "generated")
	c.fails("CREATE TABLE u (a array<struct<b: int>>) PARTITIONED BY (a.element.b)", 1210, "inside an array")
	c.fails("CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET @a = 1", 1235)
}

func TestShowCreateTableRunsAgain(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id long NOT NULL COMMENT 'it''s\\n\\\\', `a``b.c` boolean DEFAULT TRUE, i int DEFAULT -1, f float DEFAULT 0.1, " + `
		d double DEFAULT 2, n decimal(38, 10) DEFAULT 1.5, day date DEFAULT '2024-02-29', tm time DEFAULT '01:02:03.5', at timestamp DEFAULT '2024-01-01 10:00:00+02:00',
		local timestamp_ntz DEFAULT '2024-01-01', ns timestamp_ns, zns timestamptz_ns, s string DEFAULT '', u uuid DEFAULT 'f79c3e09-677c-4bbd-a479-3f349cb785e7',
		b binary DEFAULT x'00ff', fx fixed(3), m map<string, array<decimal(9, 2) NOT NULL> NOT NULL>,
		st struct<x: int NOT NULL COMMENT 'a */ b', y: timestamp_ntz, z: timestamp, l: array<struct<q: fixed(2), r: double DEFAULT 1>>> NOT NULL COMMENT 'outer',
		PRIMARY KEY (id))
		PARTITIONED BY (i, bucket(4, id), truncate(2, s), year(day), month(local), day(at), void(d), st.x AS x) COMMENT 'two\nlines'
		TBLPROPERTIES ('owner' = 'me', 's3.secret-access-key' = 'hush', 'write.data.path' = ` + sqltext.String(t.TempDir()) + ")")
	c.exec("ALTER TABLE t ADD PARTITION FIELD hour(at), ADD PARTITION FIELD bucket(8, u)")
	c.exec("ALTER TABLE t WRITE ORDERED BY id DESC, bucket(2, s) NULLS LAST, st.x DESC NULLS FIRST, day")
	create := c.creation("db.t")
	require.NotContains(t, create, "hush")
	lines := strings.Split(create, "\n")
	require.Len(t, lines, 21)
	require.Subset(t, lines, []string{"CREATE TABLE `t` (", "  `id` bigint NOT NULL COMMENT 'it''s\\n\\\\',", "  `fx` binary(3) DEFAULT NULL,", "  PRIMARY KEY (`id`)"})

	c.exec("RENAME TABLE t TO original")
	c.exec("SET time_zone = 'Asia/Tokyo'")
	c.exec(create)
	c.exec("CREATE TABLE u LIKE original")
	require.Equal(t, create, c.creation("t"))
	original := s.loadTable("original").Metadata()
	want := original.Properties()
	for _, name := range []string{"t", "u"} {
		m := s.loadTable(name).Metadata()
		require.True(t, original.CurrentSchema().Equals(m.CurrentSchema()), "%s\n%s", original.CurrentSchema(), m.CurrentSchema())
		require.Equal(t, original.PartitionSpec().String(), m.PartitionSpec().String())
		require.True(t, original.SortOrder().Equals(m.SortOrder()))
		require.Equal(t, original.Version(), m.Version())
		require.NotEqual(t, original.Location(), m.Location())
		require.Subset(t, want, m.Properties())
		require.Len(t, m.Properties(), len(want)-2)
	}
	c.exec(`INSERT INTO t (id, st) VALUES (1, '{"x": 1}')`)
	c.expect("SELECT i, f, d, n, day, tm, at, local, s, HEX(b) FROM t",
		"-1|0.1|2|1.5000000000|2024-02-29|01:02:03.500000|2024-01-01 17:00:00.000000|2024-01-01 00:00:00.000000||00FF")
	c.fails("SHOW CREATE TABLE nope", 1146)
	require.Contains(t, c.creation("sinter.policies"), "`setting`")
}

func TestCreateTableAs(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE t (id long NOT NULL, at timestamp, u uuid, st struct<a: int>, n decimal(9, 2), ok boolean)")
	c.exec(`INSERT INTO t VALUES (9007199254740993, '2024-11-03 05:30:00Z', UUID(), '{"a": 1}', 9999999.99, TRUE), (2, '2024-11-03 06:30:00Z', NULL, NULL, 1, FALSE)`)
	c.exec("SET time_zone = 'America/New_York'") // Both rows show 01:30.
	require.Equal(t, 2, c.exec("CREATE TABLE twin USING iceberg PARTITIONED BY (day(at)) AS SELECT * FROM t WHERE id > ?", 0))
	require.Equal(t, "id long, at timestamptz, u uuid, st struct, n decimal(9,2), ok boolean", s.columnTypes("twin"))
	c.exec("SET time_zone = 'UTC'")
	c.expect("SELECT * FROM twin ORDER BY id", c.rows("SELECT * FROM t ORDER BY id")...)
	require.Len(t, s.filesBelow("db/twin/metadata"), 3)

	for query, want := range map[string]string{
		"SELECT x.at AS u, y.u AS at, x.st, y.st AS st2 FROM t x LEFT JOIN t y ON x.id = y.id + 1":               "u timestamptz, at uuid, st struct, st2 struct",
		"WITH w (v, z) AS (SELECT u, at FROM t) SELECT z, v FROM (SELECT * FROM w) d ORDER BY z":                 "z timestamptz, v uuid",
		"SELECT DISTINCT u, MAX(at) m, COUNT(*) c FROM t GROUP BY u HAVING c > 0 LIMIT 5":                        "u uuid, m timestamptz, c long",
		"SELECT at, u FROM t UNION ALL SELECT at, 'text' FROM t":                                                 "at timestamptz, u string",
		"SELECT CONCAT(u, '') u, DATE(at) d, id + 1 i, CAST(1.5 AS DECIMAL(3, 2)) n, 1e0 f, ok, id > 2 b FROM t": "u string, d date, i long, n decimal(3,2), f double, ok boolean, b boolean",
		"SELECT committed_at FROM db.t.snapshots":                                                                "committed_at timestamptz",
		"SELECT n * n a, n + n b, n / 8 c, -n d, n * 1.005 e, id * 1.5 f, IF(ok, n, 0.125) g FROM t":             "",
		"SELECT SUM(n) s, AVG(n) a, SUM(id) i FROM t":                                                            "",
	} {
		c.exec("CREATE TABLE made " + query)
		if want != "" {
			require.Equal(t, want, s.columnTypes("made"), query)
		}
		require.Equal(t, numerals(c.rows(query)), numerals(c.rows("SELECT * FROM made")), query)
		c.exec("DROP TABLE made")
	}

	c.exec("CREATE TABLE mixed (extra int, n double, PRIMARY KEY (id)) AS SELECT id, n FROM t WHERE FALSE")
	require.Equal(t, "extra int, id long!, n double", s.columnTypes("mixed"))
	require.Zero(t, c.exec("CREATE TABLE IF NOT EXISTS mixed AS SELECT id FROM t"))
	c.fails("CREATE TABLE mixed AS SELECT 1", 1050)
	c.fails("CREATE TABLE bad AS SELECT id, ID FROM t", 1210, "AS")
	c.fails("CREATE TABLE bad AS SELECT n * 0.00000000000000000001 a FROM t", 1264, "CAST")
	c.fails("CREATE TABLE bad AS SELECT NULL a", 1235, "CAST")
	c.fails("CREATE TABLE bad AS DELETE FROM t", 1235)
}

// numerals sorts rows, and drops the zeros that end a fraction.
func numerals(rows []string) (trimmed []string) {
	for _, row := range rows {
		values := strings.Split(row, "|")
		for i, v := range values {
			if strings.Contains(v, ".") {
				values[i] = strings.TrimSuffix(strings.TrimRight(v, "0"), ".")
			}
		}
		trimmed = append(trimmed, strings.Join(values, "|"))
	}
	slices.Sort(trimmed)
	return trimmed
}

func TestUnfinishedCreateLeavesNothing(t *testing.T) {
	s := start(t)
	victim := s.connect()
	admin := s.connect()
	victim.exec("CREATE TABLE t (id int)")
	victim.exec("INSERT INTO t VALUES (1), (2), (3)")
	files := s.filesBelow("db")
	victim.fails("CREATE TABLE u (id int NOT NULL) AS SELECT NULLIF(id, 3) id FROM t", 1048)
	for lock, create := range map[string]string{"a": "CREATE TABLE u", "b": "REPLACE TABLE t"} {
		id := victim.text("SELECT CONNECTION_ID()")
		done := victim.background(create + " AS SELECT id FROM t WHERE IF(id = 3, GET_LOCK(CONCAT('" + lock + "', id), 0) + SLEEP(1000 * id), 1)")
		admin.awaitLock(lock + "3")
		admin.expect("SHOW TABLES", "t")
		admin.exec("KILL QUERY " + id)
		requireCode(t, <-done, 1317)
	}
	admin.expect("SHOW TABLES", "t")
	require.Equal(t, files, s.filesBelow("db"))
}

func TestCreateThatLosesARace(t *testing.T) {
	for create, race := range map[string]struct {
		statement string
		code      int
	}{"CREATE TABLE u": {"CREATE TABLE u (a int)", 1050}, "REPLACE TABLE t": {"DELETE FROM t", 1213}} {
		s := start(t)
		slow := s.connect()
		fast := s.connect()
		fast.exec("CREATE TABLE t AS SELECT 1 id")
		fast.expect("SELECT GET_LOCK('gate', 0)", "1")
		done := slow.background(create + " AS SELECT id * GET_LOCK('entered', 0) * GET_LOCK('gate', 1000) id FROM t")
		fast.awaitLock("entered")
		fast.exec(race.statement)
		files := s.filesBelow("db")
		fast.expect("SELECT RELEASE_LOCK('gate')", "1")
		requireCode(t, <-done, race.code)
		require.Equal(t, files, s.filesBelow("db"))
	}
}

func TestReplaceTableKeepsHistory(t *testing.T) {
	for _, version := range []string{"1", "2", "3"} {
		s := start(t)
		c := s.connect()
		c.fails("REPLACE TABLE t (id int)", 1146)
		c.exec("CREATE OR REPLACE TABLE t PARTITIONED BY (id) TBLPROPERTIES ('format-version' = " + version + ") AS SELECT 1 id, 'a' v")
		first := c.text("SELECT snapshot_id FROM db.t.snapshots")
		c.exec("CREATE OR REPLACE TABLE t PARTITIONED BY (v) WRITE ORDERED BY (v) AS SELECT id + 0 = 1 AS b, id, 7 v FROM t")
		c.expect("SELECT * FROM t", "1|1|7")
		c.expect("SELECT * FROM t VERSION AS OF "+first, "1|a")
		c.exec("REPLACE TABLE t (id int, v int)")
		c.expect("SELECT * FROM t")
		c.exec("INSERT INTO t VALUES (2, 3)")
		c.expect("SELECT COUNT(*) FROM db.t.snapshots", "3")
		c.expect("SHOW TBLPROPERTIES t ('format-version')", "format-version|"+version)
	}
}

func TestLocations(t *testing.T) {
	s := start(t)
	c := s.connect()
	dir := t.TempDir()
	home := t.TempDir()
	c.exec("CREATE TABLE t LOCATION " + sqltext.String(dir) + " AS SELECT 1 id")
	require.Equal(t, dir, s.loadTable("t").Metadata().Location())
	c.fails("CREATE TABLE u (a int) LOCATION "+sqltext.String(dir+"/sub"), 1290, "db.t")
	c.fails("CREATE TABLE u (a int) LOCATION "+sqltext.String(s.warehouse), 1290, "catalog")
	c.fails("CREATE TABLE u (a int) LOCATION 'here'", 1210, "absolute")
	c.fails("DROP TABLE t PURGE", 1290, "outside the warehouse")
	c.exec("DROP TABLE t")
	c.fails("CREATE TABLE u (a int) LOCATION "+sqltext.String(dir), 1290, "holds files")

	c.fails("CREATE DATABASE d LOCATION 'here'", 1210, "absolute")
	c.fails("CREATE DATABASE d WITH PROPERTIES ('sinter.nope' = 1)", 1210)
	c.warns("CREATE DATABASE /*!32312 IF NOT EXISTS*/ d /*!40100 DEFAULT CHARACTER SET latin1 */ /*!80016 DEFAULT ENCRYPTION='N' */ "+
		"COMMENT 'mine' LOCATION "+sqltext.String(home)+" WITH DBPROPERTIES (owner = 'me')", "latin1")
	c.expect("SHOW DBPROPERTIES d", "comment|mine", "location|"+home, "owner|me")
	c.exec("CREATE TABLE d.t (a int)")
	require.DirExists(t, filepath.Join(home, "t", "metadata"))
}
