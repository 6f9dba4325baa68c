package sqlengine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func (c *client) columns(query string) []string {
	c.t.Helper()
	rows, err := c.conn.QueryContext(c.t.Context(), query)
	require.NoError(c.t, err, query)
	defer func() { require.NoError(c.t, rows.Close()) }()
	names, err := rows.Columns()
	require.NoError(c.t, err)
	require.NoError(c.t, rows.Err())
	return names
}

func TestAnyWordMayFollowADot(t *testing.T) {
	c := start(t).connect()
	for _, word := range strings.Fields("event Next position order from select end table async where left _binary current_date") {
		for _, step := range [][]string{
			{"CREATE TABLE db.W (`W` int, id int)"},
			{"INSERT INTO db.W VALUES (1, 1), (2, 2)"},
			{"INSERT INTO lake.db.W SELECT x.W + 2, 3 FROM db.W x WHERE x.W = 1"},
			{"UPDATE db.W x SET x.W = x.W + 10 WHERE x.W = 2"},
			{"DELETE FROM db.W WHERE W.W = 1"},
			{"SELECT db.W.W, CASE WHEN W.W > 5 THEN W.W END FROM db.W ORDER BY W.W", "3|NULL", "12|12"},
			{"SELECT COUNT(*) FROM db.W.snapshots", "4"},
			{"ALTER TABLE db.W COMPACT"},
			{"CREATE OR REPLACE TEMPORARY VIEW v AS SELECT MAX(x.W) AS n FROM db.W x"},
			{"SELECT n FROM v", "12"},
			{"TRUNCATE db.W"},
		} {
			c.expect(strings.NewReplacer("WHERE", "WHERE", "WHEN", "WHEN", "VIEW", "VIEW", "W", word).Replace(step[0]),
				append([]string(nil), step[1:]...)...)
		}
		require.Len(t, c.rows("DESCRIBE db."+word), 2)
		require.Len(t, c.rows("SHOW COLUMNS FROM db."+word), 2)
		require.Equal(t, []string{word, "x." + word + "+1", "MAX(x.`" + word + "`)", "1.5"},
			c.columns("SELECT x."+word+", x."+word+"+1, MAX(x.`"+word+"`), 1.5 FROM db."+word+" x GROUP BY x."+word))
		c.exec("DROP TABLE db." + word)
	}
}

func TestDoubleQuotedNames(t *testing.T) {
	_, c := fragmented(t)
	c.exec(`USE "lake"."db"`)
	c.expect(`SELECT COUNT(*) FROM "lake"."db"."t$snapshots"`, "3")
	c.expect(`SELECT COUNT(*) FROM "t" WHERE "p" <> 'a'`, "6")
	c.expect(`SELECT MAX(x."id") FROM t x WHERE "p" = 'a'`, "2")
	c.expect(`SELECT "p", TRIM("a" FROM "ab"), 1., "q" FROM t LIMIT 1`, "p|b|1|q")
	c.exec(`ALTER TABLE "db"."t" SET TBLPROPERTIES ('k' = 'v')`)
	c.exec(`CALL "lake"."system"."rewrite_manifests"('db.t')`)
	c.exec(`CALL rewrite_manifests('"db"."t"')`)

	c.fails(`DELETE FROM "db"."t" WHERE p = "a"`, 1054)
	c.fails(`DELETE FROM "db"."t" WHERE p = 'a' || '1'`, 1210, "||")
	c.fails(`DELETE FROM "db"."t" WHERE p <> 'a\b'`, 1210, "backslash")
	require.Equal(t, 6, c.exec(`DELETE FROM "db"."t" WHERE "p" <> 'a'`))
}

func TestQueriesInParentheses(t *testing.T) {
	_, c := fragmented(t)
	for query, want := range map[string]string{
		"(SELECT id FROM t WHERE id < 2)":                                          "0 1",
		"(((SELECT id FROM t WHERE id < 2)))":                                      "0 1",
		"(SELECT id FROM t) ORDER BY id DESC LIMIT 2":                              "21 22",
		"(SELECT id FROM t ORDER BY id LIMIT 3) ORDER BY id DESC LIMIT 2":          "1 2",
		"(WITH a AS (SELECT 5 AS id) SELECT * FROM a)":                             "5",
		"WITH a (id) AS (SELECT 5), b AS (SELECT id + 1 AS id FROM a)(TABLE b)":    "6",
		"WITH a AS (SELECT 5 AS id) (WITH b AS (SELECT * FROM a) SELECT * FROM b)": "5",
		"(SELECT 1 AS id UNION ALL SELECT 1)":                                      "1 1",
		"((SELECT 1 AS id) UNION (SELECT 2))":                                      "1 2",
		"((SELECT 1 AS id)) UNION ALL ((SELECT 2) UNION ((SELECT 2)))":             "1 2",
		"((SELECT id FROM t ORDER BY id LIMIT 1) UNION SELECT 7) LIMIT 5":          "0 7",
	} {
		for _, as := range []string{"AS ", ""} {
			c.exec("CREATE OR REPLACE TABLE made " + as + query)
			c.expect("SELECT id FROM made ORDER BY id", strings.Fields(want)...)
		}
		require.ElementsMatch(t, strings.Fields(want), c.rows(query), query)
	}
	c.fails("CREATE TABLE other AS (SELECT 1", 1064)
	c.fails("CREATE TABLE other AS ()", 1064)
}

func TestFileAndPosition(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, ts timestamp)")
	c.exec("INSERT INTO t (id) VALUES (10), (11), (12)")
	c.exec("ALTER TABLE t CREATE TAG first")
	first := c.text("SELECT file_path FROM db.t.files")
	c.exec("INSERT INTO t (id) VALUES (20), (21)")
	require.Equal(t, 1, c.exec("DELETE FROM t WHERE _file = ? AND _pos = 1", first))

	for _, batches := range []string{"ON", "OFF"} {
		c.exec("SET column_batches = " + batches)
		c.expect("SELECT id, _pos FROM t WHERE id > 0 ORDER BY id", "10|0", "12|2", "20|0", "21|1")
		c.expect("SELECT * FROM t WHERE _POS > 0 ORDER BY _pos DESC", "12|NULL", "21|NULL")
		c.expect("SELECT _file, COUNT(*), MAX(_pos) FROM t GROUP BY _file HAVING MIN(id) = 10", first+"|2|2")
		c.expect("SELECT COUNT(DISTINCT _file), SUM(_pos) FROM t", "2|3")
	}
	c.expect("SELECT x.*, x._pos FROM t x JOIN db.t.files f ON x._file = f.file_path AND f.record_count = 3 ORDER BY id",
		"10|NULL|0", "12|NULL|2")
	c.expect("SELECT _pos FROM t VERSION AS OF 'first' ORDER BY _pos", "0", "1", "2")
	c.expect("SELECT MAX(_pos) FROM db.t.tag_first", "2")
	c.expect("WITH a AS (SELECT *, _pos FROM t) SELECT * FROM (SELECT * FROM a) b WHERE _pos = 2", "12|NULL|2")
	c.expect("SELECT -_pos AS _pos FROM t ORDER BY _pos LIMIT 1", "-2")
	c.expect("SELECT _pos FROM t UNION SELECT 7 ORDER BY _pos", "0", "1", "2", "7")
	c.expect("SELECT id FROM t a WHERE _pos = (SELECT MAX(_pos) FROM t WHERE _file = a._file) ORDER BY id", "12", "21")
	c.expect("SELECT a.id, b.id FROM t a JOIN t b USING (_pos) WHERE a.id < b.id", "10|20")
	c.expect("SELECT ROW_NUMBER() OVER w FROM t WINDOW w AS (PARTITION BY _file ORDER BY _pos) ORDER BY id", "1", "2", "1", "2")
	require.Equal(t, []string{"id", "ts", "_file", "_pos + 1"}, c.columns("SELECT *, _file, _pos + 1 FROM t"))
	require.Len(t, c.rows("DESCRIBE t"), 2)
	c.expect("SELECT COUNT(*) FROM information_schema.columns WHERE table_name = 't' AND (SELECT MAX(_pos) FROM t) > 0", "2")
	c.fails("SELECT _pos FROM (SELECT * FROM t) x", 1054)
	c.fails("SELECT _pos FROM db.t.snapshots", 1054)
	c.fails("UPDATE t SET _pos = 1", 1054)
	c.fails("SELECT a._pos FROM t a NATURAL JOIN t b", 1235)

	c.exec("BEGIN")
	c.exec("INSERT INTO t (id) VALUES (30), (31)")
	require.Equal(t, 3, c.exec("UPDATE t SET id = id + 100 + _pos WHERE _pos > 0"))
	c.expect("SELECT id, _pos FROM t WHERE id < 100 ORDER BY id", "10|0", "20|0", "30|0")
	c.expect("SELECT COUNT(DISTINCT _file), COUNT(DISTINCT _file, _pos) FROM t", "4|6")
	c.exec("COMMIT")

	c.exec("CREATE TABLE made AS SELECT *, _pos AS pos FROM t VERSION AS OF 'first' WHERE id = 12")
	c.expect("SELECT * FROM made WHERE _pos = 0 AND _file LIKE '%made%'", "12|NULL|2")
	require.Contains(t, c.text("DESCRIBE made"), "timestamptz")
}
