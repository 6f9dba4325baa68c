package sqlengine_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

// onBothEngines runs checks with column batches and without.
func onBothEngines(c *client, check func()) {
	for _, setting := range []string{"OFF", "ON"} {
		c.exec("SET column_batches = " + setting)
		check()
	}
}

func TestSumsAreExact(t *testing.T) {
	c := start(t).connect()
	c.exec("USE db")
	c.exec("CREATE TABLE t (id INT, n BIGINT, d DECIMAL(38,2), small DECIMAL(15,2))")
	c.exec(`INSERT INTO t VALUES (1, 9223372036854775807, 99999999999999999999999999999999.99, 0.10),
		(2, 9223372036854775807, 0.02, 0.20), (3, 9007199254740993, NULL, 0.20), (4, NULL, NULL, NULL)`)
	onBothEngines(c, func() {
		c.expect("SELECT SUM(n), AVG(n), SUM(d), AVG(small), SUM(small * (1 - small)) FROM t",
			"18455751272964292607|6151917090988097535.6667|100000000000000000000000000000000.01|0.166667|0.4100")
		c.expect("SELECT SUM(-n), AVG(-id), SUM(n) + 1 FROM t HAVING SUM(id) = 10", "-18455751272964292607|-2.5000|18455751272964292608")
		c.expect("SELECT SUM(DISTINCT n), AVG(DISTINCT small) FROM t", "9232379236109516800|0.150000")
		c.expect("SELECT id > 1, SUM(DISTINCT n) FROM t GROUP BY 1", "0|9223372036854775807", "1|9232379236109516800")
		c.expect("SELECT SUM(n), AVG(n), MIN(n), COUNT(n) FROM t WHERE id > 3", "NULL|NULL|NULL|0")
		c.expect("SELECT SUM(n) OVER (ORDER BY id), AVG(small) OVER (ORDER BY id ROWS CURRENT ROW), SUM(n) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t",
			"9223372036854775807|0.100000|9223372036854775807", "18446744073709551614|0.200000|18446744073709551614",
			"18455751272964292607|0.200000|9232379236109516800", "18455751272964292607|NULL|9007199254740993")
	})
	rows, err := c.conn.QueryContext(t.Context(), "SELECT SUM(id), AVG(small), SUM(1e0) FROM t")
	require.NoError(t, err)
	defer func() { require.NoError(t, rows.Close()) }()
	columns, err := rows.ColumnTypes()
	require.NoError(t, err)
	for i, want := range []string{"DECIMAL", "DECIMAL", "DOUBLE"} {
		require.Equal(t, want, columns[i].DatabaseTypeName())
	}
	require.NoError(t, rows.Err())
}

func TestOddFloats(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE db.t (id INT, g DOUBLE, f FLOAT)")
	s.appendRows("t", []storage.Row{{int32(1), 5.0, float32(0.1)}, {int32(2), math.NaN(), nil}, {int32(3), 1e40, float32(1e38)}, {int32(4), 1.0, nil}})
	onBothEngines(c, func() {
		c.expect("SELECT MIN(g), MAX(g) FROM db.t", "1|NaN")
		c.expect("SELECT id FROM db.t WHERE g > 5.5 AND id <> 2", "3")
		c.expect("SELECT id FROM db.t WHERE f = 0.1 OR f > 1.5", "1", "3")
	})
}

func TestExplainNamesTheEngine(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE db.t (id INT, s STRING)")
	plan := func(query string) string { return c.text("EXPLAIN " + query) }
	require.Contains(t, plan("SELECT s, SUM(id) FROM db.t x WHERE id > 1 GROUP BY s ORDER BY 2"), "GroupBy (on column batches)")
	require.Contains(t, plan("SELECT (SELECT MAX(id) FROM db.t)"), "GroupBy (on column batches)")
	mixed := plan("SELECT GROUP_CONCAT(s) FROM db.t WHERE s LIKE '%a'")
	require.Contains(t, mixed, "Filter (on column batches)")
	require.NotContains(t, mixed, "GroupBy (on")
	require.NotContains(t, plan("SELECT id FROM db.t WHERE SHA1(s) > 'a'"), "batches")
	require.NotContains(t, plan("SELECT (SELECT COUNT(*) FROM db.t b WHERE b.id < a.id) FROM db.t a"), "batches")
	c.exec("SET column_batches = OFF")
	require.NotContains(t, plan("SELECT COUNT(*) FROM db.t"), "batches")
}

func TestCountFromMetadata(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("CREATE TABLE db.t (id INT)")
	c.exec("INSERT INTO db.t VALUES (1), (2), (NULL)")
	c.exec("BEGIN")
	c.exec("DELETE FROM db.t WHERE id = 1")
	c.expect("SELECT COUNT(*) FROM db.t", "2")
	c.exec("ROLLBACK")
	for _, path := range s.parquetFiles() {
		require.NoError(t, os.Remove(path))
	}
	c.expect("SELECT COUNT(*), COUNT(1) FROM db.t", "3|3")
	_, err := c.try("SELECT COUNT(id) FROM db.t")
	require.Error(t, err)
}

// damage changes a bit of some text in the only file.
func (s *server) damage(text string) {
	files := s.parquetFiles()
	require.Len(s.t, files, 1)
	data, err := os.ReadFile(files[0])
	require.NoError(s.t, err)
	at := strings.Index(string(data), text)
	require.Positive(s.t, at)
	data[at] ^= 1
	require.NoError(s.t, os.WriteFile(files[0], data, 0o600))
}

// A page fails its CRC check, so a query that succeeds has not read it.
func TestScansSkipWhatTheyDoNotNeed(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("USE db")
	c.exec(`CREATE TABLE t (id INT, d DECIMAL(9,2), w DECIMAL(30,2), g DOUBLE, dt DATE, ts TIMESTAMP_NTZ, s STRING) TBLPROPERTIES (
		'format-version'='3', 'write.parquet.compression-codec'='uncompressed', 'write.parquet.row-group-size-bytes'='20000')`)
	c.exec(`INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 59)
		SELECT i, i, i, i, DATE '2000-01-01' + INTERVAL i DAY, DATE '2000-01-01' + INTERVAL i SECOND, CONCAT(LPAD(i, 4, '0'), REPEAT('x', 20), '<', i, '>')
		FROM (SELECT a.i * 60 + b.i AS i FROM n a, n b ORDER BY 1) AS numbers`)
	s.damage("<5>")
	c.exec("ALTER TABLE t ALTER COLUMN id TYPE BIGINT")
	c.exec("DELETE FROM t WHERE id = 3598 OR id IN (SELECT id FROM t WHERE d = 7)")
	onBothEngines(c, func() {
		_, err := c.try("SELECT MAX(s) FROM t")
		require.ErrorContains(t, err, "CRC")
		for _, condition := range []string{"id > 3596", "d >= 3596.001", "w > 3596", "g > 3596.5", "dt > '2009-11-05'", "ts > '2000-01-01 00:59:56'", "s >= '3597'"} {
			c.expect("SELECT id, RIGHT(s, 6) FROM t WHERE "+condition, "3597|<3597>", "3599|<3599>")
		}
		c.expect("SELECT id FROM t WHERE id IN (SELECT d FROM t WHERE g < 2) AND id <> (SELECT MIN(w) FROM t)", "1")
		c.expect("SELECT id FROM t WHERE id < 2 AND id <> (SELECT id FROM t WHERE g < 0)")
		c.expect("SELECT id FROM t WHERE id = 1 UNION SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.id = 2 AND u.d = t.d)", "1", "2")
	})
	c.exec("UPDATE t SET g = -1 WHERE id = 3599")
	c.expect("SELECT id, g FROM t WHERE id > 3596", "3597|3597", "3599|-1")

	table, err := s.catalog.Table(t.Context(), storage.Name{Namespace: "db", Table: "t"})
	require.NoError(t, err)
	var lineage []string
	for r, err := range table.Scan(t.Context(), []int{1, iceberg.RowIDFieldID}, iceberg.GreaterThan(iceberg.Reference("id"), int64(3596))) {
		require.NoError(t, err)
		lineage = append(lineage, fmt.Sprint(r.Row[0], r.Row[1], r.ID.Place().Pos))
	}
	require.Less(t, len(lineage), 1800)
	require.Equal(t, []string{"3597 3597 3597", "3599 3599 0"}, lineage[len(lineage)-2:])
}

func TestJoinsUseRowCounts(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.exec("USE db")
	c.exec("CREATE TABLE big (id INT)")
	c.exec("CREATE TABLE small (id INT)")
	c.exec("INSERT INTO big WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n")
	c.exec("INSERT INTO small VALUES (1), (2), (3), (4), (5), (6), (7), (8)")
	for _, from := range []string{"big JOIN small USING (id)", "small JOIN big USING (id)"} {
		require.Regexp(t, `(?s)HashJoin.*big.*HashLookup.*small`, c.text("EXPLAIN SELECT * FROM "+from))
	}
	c.expect("SELECT COUNT(*) FROM big LEFT JOIN small ON big.id < small.id AND small.id > 6", "506")
	c.expect("SELECT SUM((SELECT COUNT(*) FROM small WHERE small.id <= big.id)) FROM big", "3972")
}

func TestCountDistinctOfText(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (a string, b string, bin binary)")
	c.exec("INSERT INTO t VALUES ('x,y', 'z', X'ff'), ('x', 'y,z', X'fe'), ('X', 'y,z', X'fe'), (NULL, 'z', NULL), ('x', 'y,z', X'ff')")
	c.expect("SELECT COUNT(DISTINCT a, b) FROM t", "3")
	c.expect("SELECT (SELECT COUNT(DISTINCT a, b) FROM t), n FROM (SELECT COUNT(DISTINCT a, b) AS n FROM t) AS d", "3|3")
	c.expect("SELECT b, COUNT(DISTINCT a) FROM t GROUP BY b HAVING COUNT(DISTINCT a) > 1 ORDER BY COUNT(DISTINCT a)", "y,z|2")
	c.expect("SELECT COUNT(DISTINCT bin), COUNT(DISTINCT a COLLATE utf8mb4_0900_ai_ci), COUNT(DISTINCT REPEAT(a, 70000)) FROM t", "2|2|3")
}
