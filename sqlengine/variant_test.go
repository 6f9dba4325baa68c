package sqlengine_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVariantsAreJSON(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, v variant)")
	c.exec(`INSERT INTO t VALUES (1, '{"a": {"b": [1, 2.50, "x"]}, "big": 9007199254740993}'), (2, 'null'), (3, NULL),
		(4, '"text"'), (5, 1.5), (6, JSON_OBJECT('a', 7)), (7, '0.12345678901234567890123'), (8, '{"a": 7}')`)

	c.expect("SELECT v FROM t ORDER BY id", `{"a": {"b": [1, 2.5, "x"]}, "big": 9007199254740993}`, "null", "NULL",
		`"text"`, "1.5", `{"a": 7}`, "0.12345678901234567890123", `{"a": 7}`)
	c.expect("SELECT id FROM t WHERE v IS NULL", "3")
	c.expect("SELECT count(v) FROM t", "7")
	c.expect("SELECT count(*) FROM (SELECT DISTINCT v FROM t) d", "7")
	c.expect("SELECT count(*) FROM t GROUP BY v HAVING count(*) > 1", "2")
	c.expect("SELECT v->>'$.a.b[2]' FROM t WHERE v->'$.a.b[1]' > 2", "x")
	c.expect("SELECT id FROM t WHERE JSON_EXTRACT(v, '$.a') = 7 ORDER BY id", "6", "8")
	c.expect("SELECT id FROM t WHERE JSON_CONTAINS(v, '1', '$.a.b') AND JSON_OVERLAPS(v->'$.a.b', '[1, 5]')", "1")
	c.expect("SELECT JSON_TYPE(v) FROM t WHERE id IN (1, 2, 4) ORDER BY id", "OBJECT", "NULL", "STRING")
	c.expect("SELECT CAST(v AS CHAR) FROM t WHERE id = 6", `{"a": 7}`)
	c.expect("SELECT x FROM t, JSON_TABLE(t.v, '$.a.b[*]' COLUMNS (x text PATH '$')) j WHERE id = 1", "1", "2.5", "x")

	created := c.text("SHOW CREATE TABLE t")
	require.Contains(t, created, "variant")
	require.Contains(t, created, "'format-version'")

	c.fails("INSERT INTO t VALUES (9, 'text')", 1366, "not valid JSON", "JSON_QUOTE")
	c.fails("INSERT INTO t VALUES (9, NOW())", 1366, "no dates")
	c.fails("INSERT INTO t VALUES (9, '1e999')", 1264, "out of range")
	for _, refused := range []string{
		"CREATE TABLE u (v variant) TBLPROPERTIES ('format-version' = '2')",
		"CREATE TABLE u (v variant DEFAULT '1')",
		"CREATE TABLE u (v variant) PARTITIONED BY (v)",
		"CREATE TABLE u (v variant) PARTITIONED BY (bucket(4, v))",
		"ALTER TABLE t WRITE ORDERED BY v",
		"CALL system.rewrite_data_files(table => 't', strategy => 'sort', sort_order => 'v')",
	} {
		_, err := c.try(refused)
		require.ErrorContains(t, err, "variant", refused)
		t.Log(err)
	}
}

func TestEditingAVariantKeepsItsDecimals(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (v variant, s struct<v: variant, n: decimal(5, 2)>)")
	c.exec(`INSERT INTO t VALUES ('{"wide": 0.12345678901234567890123, "old": 1}', '{"v": [1, "x"], "n": 1.5}')`)
	c.exec(`UPDATE t SET v = JSON_REMOVE(JSON_SET(v, '$.new', 2), '$.old'), s = JSON_SET(JSON_SET(s, '$.v[0]', 2), '$.v[1]', 3)`)
	c.expect("SELECT v FROM t", `{"new": 2, "wide": 0.12345678901234567890123}`)
	c.expect("SELECT s FROM t", `{"n": 1.50, "v": [2, 3]}`)
	c.fails(`SELECT JSON_MERGE_PATCH(v, '{}') FROM t`, 1235, "decimal")

	c.exec("CREATE TABLE u (s struct<v: variant>)")
	c.fails("INSERT INTO u SELECT s FROM t", 1366, "same type")
}
