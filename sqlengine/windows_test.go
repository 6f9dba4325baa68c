package sqlengine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWindows(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (region string, n int)")
	c.exec("INSERT INTO t VALUES ('west', 5), ('east', 1), (NULL, 2), ('east', 2), ('north', NULL)")

	// The groups are NULL, east, north and west, whose sums are 2, 3, NULL and 5.
	for expr, want := range map[string]string{
		"SUM(COUNT(*)) OVER ()":                                                        "5 5 5 5",
		"SUM(SUM(n)) OVER (ORDER BY region)":                                           "2 5 5 10",
		"SUM(COUNT(*)) OVER (ORDER BY COUNT(*) DESC)":                                  "5 2 5 5",
		"COUNT(*) OVER (ORDER BY SUM(n) DESC RANGE 2 PRECEDING)":                       "2 2 1 1",
		"MAX(SUM(n)) OVER (ORDER BY region ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING)":  "3 5 5 NULL",
		"MIN(SUM(n)) OVER (ORDER BY region ROWS BETWEEN CURRENT ROW AND 9 FOLLOWING)":  "2 3 5 5",
		"100 * SUM(n) / SUM(SUM(n)) OVER ()":                                           "20.0000 30.0000 NULL 50.0000",
		"RANK() OVER (ORDER BY COUNT(*))":                                              "1 4 1 1",
		"CUME_DIST() OVER (ORDER BY COUNT(*))":                                         "0.75 1 0.75 0.75",
		"NTILE(3) OVER (ORDER BY region)":                                              "1 1 2 3",
		"LAG(SUM(n), 1, 0.5) OVER (ORDER BY region)":                                   "0.5 2.0 3.0 NULL",
		"NTH_VALUE(region, 2) OVER (ORDER BY region)":                                  "NULL east east east",
		"LAST_VALUE(COUNT(*)) OVER (PARTITION BY region IS NULL ORDER BY region DESC)": "1 2 1 1",
	} {
		got := c.rows("SELECT " + expr + " FROM t GROUP BY region ORDER BY region")
		assert.Equal(t, want, strings.Join(got, " "), expr)
	}

	c.expect(`SELECT region, SUM(n) AS n, RANK() OVER w AS place FROM t GROUP BY 1 HAVING SUM(n) > 2
		WINDOW w AS (ORDER BY SUM(n) DESC) ORDER BY place`, "west|5|1", "east|3|2")
	c.fails("SELECT COUNT(DISTINCT n) OVER () FROM t", 1235, "DISTINCT")
	c.fails("SELECT SUM(n) OVER (ORDER BY region RANGE 1 PRECEDING) FROM t", 1210, "RANGE")
}
