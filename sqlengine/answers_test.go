package sqlengine_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each of these go-mysql-server gets wrong by itself, and in a DELETE would remove the wrong rows.

func TestRandomValuesDifferFromRowToRow(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t AS WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 200) SELECT n FROM d")
	onBothEngines(c, func() {
		c.expect("SELECT COUNT(*) BETWEEN 1 AND 199 FROM t WHERE RAND() < 0.5", "1")
		c.expect("SELECT COUNT(*) BETWEEN 1 AND 199 FROM t WHERE LEFT(UUID(), 1) < '8'", "1")
		c.expect("SELECT COUNT(DISTINCT UUID()), COUNT(DISTINCT RAND()) FROM t", "200|200")
	})
}

func TestArithmeticIsExactOrFails(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, i bigint, d decimal(38,0), n decimal(9,2))")
	c.exec("INSERT INTO t VALUES (1, 9223372036854775807, 99999999999999999999999999999999999999, 9999999.99), (2, 1, 0, NULL), (3, -2, 1, 0.25)")
	onBothEngines(c, func() {
		for _, query := range []string{"SELECT i + 1 FROM t", "SELECT SUM(i * 2) FROM t", "SELECT id FROM t WHERE -2 - i < 0", "SELECT (SELECT MAX(i + 1) FROM t)", "UPDATE t SET i = i + 1"} {
			c.fails(query, 1264, "range of BIGINT")
		}
		c.expect("SELECT i - 1, id * 2000000000 FROM t", "9223372036854775806|2000000000", "0|4000000000", "-3|6000000000")
		c.expect("SELECT id FROM t WHERE d IN (0, 1, 2)", "2", "3")
		c.expect("SELECT id FROM t WHERE d NOT IN (0, 1)", "1")
		c.expect("SELECT COALESCE(n, 0.125) FROM t", "9999999.990", "0.125", "0.250")
		c.expect("SELECT SUM(COALESCE(n, 0.0)), SUM(COALESCE(n, 0)), SUM(COALESCE(i, 0.5)), SUM(0) * -1 FROM t", "10000000.24|10000000.24|9223372036854775806.0|0")
		c.expect("SELECT SUM(IFNULL(n, 0.125)) = 10000000.365, SUM(IF(id = 2, 0.125, n)) = 10000000.365, SUM(CASE WHEN id = 2 THEN 0.125 ELSE n END) = 10000000.365 FROM t", "1|1|1")
	})
}

func TestDistinctRowsStayApart(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (a string, b string)")
	c.exec(`INSERT INTO t VALUES (NULL, ''), ('<nil>', ''), ('x\0', 'y'), ('x', '\0y'), (NULL, '')`)
	onBothEngines(c, func() {
		c.expect("SELECT COUNT(*) FROM (SELECT DISTINCT a, b FROM t) d", "4")
		c.expect("SELECT COUNT(*) FROM (SELECT 1 FROM t GROUP BY BINARY a, BINARY b) d", "4")
	})
	for operation, rows := range map[string]string{
		"UNION": "4", "UNION ALL": "6", "INTERSECT": "1", "INTERSECT ALL": "1", "EXCEPT": "3", "EXCEPT ALL": "4",
	} {
		c.expect("SELECT COUNT(*) FROM (SELECT a, b FROM t "+operation+" SELECT a, b FROM t WHERE a = '<nil>') d", rows)
	}
	c.expect("SELECT COUNT(*) FROM (SELECT a FROM t EXCEPT ALL SELECT NULL) d WHERE a IS NULL", "1")
	c.expect("SELECT a FROM t EXCEPT SELECT NULL ORDER BY a LIMIT 1 OFFSET 1", "x")
}

func TestRecursionKeepsDistinctRows(t *testing.T) {
	c := start(t).connect()
	c.expect(`WITH RECURSIVE r (a) AS (SELECT CAST('x' AS CHAR(9)) UNION SELECT CASE WHEN a = 'x' THEN '<nil>' WHEN a IS NULL THEN 'x' END FROM r)
		SELECT a FROM r ORDER BY a`, "NULL", "<nil>", "x")
}

func TestSubstringTakesAnyLength(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (s string, n bigint)")
	c.exec("INSERT INTO t VALUES ('abc', 9223372036854775807)")
	c.expect("SELECT SUBSTRING(s, 2, n), SUBSTRING(s FROM 3 FOR n), MID(s, -2, 18446744073709551615), SUBSTR(s, 2, 1), SUBSTR(s, 2, NULL) FROM t", "bc|c|bc|b|NULL")
	c.expect("SELECT SUBSTRING('abc', 2, 9223372036854775807), COUNT(*) FROM t WHERE SUBSTRING(s, 3, n) = 'c' GROUP BY SUBSTRING(s, 2, n)", "bc|1")
}

func TestLocateCountsCharacters(t *testing.T) {
	start(t).connect().expect("SELECT LOCATE('b', 'éb'), LOCATE('é', 'ÉaÉ', 2), POSITION('b' IN 'éb'), LOCATE('a', '', 2), LOCATE('', 'ab', 3), LOCATE('a', 'a', NULL)",
		"2|3|2|0|3|NULL")
}

// SQLite is the judge of random joins and subqueries.
func TestSubqueriesAgreeWithSQLite(t *testing.T) {
	c := start(t).connect()
	judge, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer judge.Close()
	judge.SetMaxOpenConns(1)
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i, table := range []string{"p", "q", "r"} {
		var rows []string
		for id := range 4 + 3*i {
			rows = append(rows, fmt.Sprintf("(%d, %s, %d)", id, pick("NULL", "0", "1", "2", "3"), random.IntN(4)))
		}
		for _, statement := range []string{"CREATE TABLE " + table + " (id int, a int, b int)", "INSERT INTO " + table + " VALUES " + strings.Join(rows, ",")} {
			c.exec(statement)
			_, err := judge.Exec(statement)
			require.NoError(t, err)
		}
	}
	column := func(alias string) string { return alias + "." + pick("id", "a", "b") }
	compare := func(a, b string) string { return a + pick(" = ", " = ", " <> ", " < ", " >= ") + b }
	condition := func(outer string) string {
		from := " FROM " + pick("p", "q", "r") + " s" + pick("", "", " WHERE "+compare(column("s"), "1"), " WHERE "+compare(column("s"), column(outer)))
		aggregate := pick("MIN", "MAX", "COUNT") + "(" + column("s") + ")"
		return pick(
			column(outer)+pick(" IN", " NOT IN")+" (SELECT "+pick(column("s"), column("s"), column("s")+" + 1", "DISTINCT "+column("s"), aggregate)+from+")",
			column(outer)+pick(" IN", " NOT IN")+" (SELECT "+pick("s.b", aggregate)+from+" GROUP BY s.b)",
			pick("", "NOT ")+"EXISTS (SELECT 1"+from+")",
			compare(column(outer), "(SELECT "+aggregate+from+")"),
			compare(column(outer), "2"),
		)
	}
	for range 600 {
		from := "q x"
		second := "x"
		if random.IntN(2) == 0 {
			from = from + pick(" JOIN ", " LEFT JOIN ") + pick("p", "r") + " y ON " + compare(column("x"), column("y"))
			second = "y"
		}
		query := fmt.Sprintf("SELECT x.id * 100 + COALESCE(%s.id, 99) FROM %s WHERE %s %s %s", second, from, condition("x"), pick("AND", "AND", "OR"), condition(second))
		var want string
		require.NoError(t, judge.QueryRow("WITH w (n) AS ("+query+") SELECT COALESCE(GROUP_CONCAT(n, ' '), '') FROM w").Scan(&want))
		got, err := c.try(query)
		if assert.NoError(t, err, query) {
			assert.ElementsMatch(t, strings.Fields(want), got, query)
		}
	}
}
