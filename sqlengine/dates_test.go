package sqlengine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The values here are those of MySQL 9.6. internal/test/interop/answers compares many more with the server itself.

func TestDateFunctions(t *testing.T) {
	c := start(t).connect()
	c.exec("SET time_zone = '+00:00'")
	for exprs, want := range map[string]string{
		"WEEK('2027-01-01', 3), WEEK('2025-12-31', 3), WEEK('2027-01-01'), YEARWEEK('2027-01-01')":   "53|1|0|202652",
		"DATE_FORMAT('2021-01-03', '%U %u %V %v %X %x %D %j')":                                       "01 00 01 53 2021 2020 3rd 003",
		"STR_TO_DATE(CONCAT(YEARWEEK('2026-03-18'), ' Sunday'), '%X%V %W')":                          "2026-03-15",
		"STR_TO_DATE('1:02 pm', '%l:%i %p'), STR_TO_DATE('2024-02-30', '%Y-%m-%d')":                  "13:02:00|NULL",
		"MAKEDATE(2024, 366), MAKETIME(-1, 2, 3.5), SEC_TO_TIME(3020400)":                            "2024-12-31|-01:02:03.5|838:59:59",
		"TO_DAYS('0001-01-01'), FROM_DAYS(3652424), LAST_DAY('2100-02-00')":                          "366|9999-12-31|2100-02-28",
		"'2024-01-31' + INTERVAL 1 MONTH, DATE '2024-01-31' - INTERVAL '1 1.5' DAY_MINUTE":           "2024-02-29|2024-01-29 22:55:00",
		"'9999-12-31' + INTERVAL 1 DAY, ADDTIME('2024-01-01', '1 0:0:0.5')":                          "NULL|2024-01-02 00:00:00.500000",
		"TIMESTAMPDIFF(SQL_TSI_MONTH, '2024-01-31', '2024-02-29'), TIMEDIFF('1:00', '2:30')":         "0|-01:30:00",
		"EXTRACT(DAY_SECOND FROM '2024-03-05 10:11:12'), PERIOD_ADD(2412, 1)":                        "5101112|202501",
		"DATE('24/3/5'), DATE(20240305), DATE('2024-03'), CAST('2024-12-31 23:59:59.5' AS DATETIME)": "2024-03-05|2024-03-05|NULL|2025-01-01 00:00:00",
		"CONCAT(DATE '2024-1-5', '!'), DATE '2024-01-05' + 0, COALESCE(DATE('2024-01-05'), 'x')":     "2024-01-05!|20240105|2024-01-05",
		"FROM_UNIXTIME(1.5), UNIX_TIMESTAMP('1969-01-01'), UNIX_TIMESTAMP('1970-01-02')":             "1970-01-01 00:00:01.5|0|86400",
		"CONVERT_TZ('2024-03-31 02:30:00', 'Europe/Berlin', 'UTC')":                                  "2024-03-31 01:00:00",
		"CONVERT_TZ('2024-10-27 02:30:00', 'Europe/Berlin', 'UTC')":                                  "2024-10-27 00:30:00",
	} {
		assert.Equal(t, want, c.text("SELECT "+exprs), exprs)
	}

	c.fails("SELECT DATE '2024-02-30'", 1366, "not a valid DATE")
	c.fails("SELECT NOW() + INTERVAL 1 FORTNIGHT", 1210, "no unit of time")
	c.expect("SELECT YEAR('soon')", "NULL")
	assert.Contains(t, c.text("SHOW WARNINGS"), "Incorrect datetime value")
	c.exec("SET lc_time_names = 'de_DE'")
	c.fails("SELECT MONTHNAME(NOW())", 1235, "English")
}

func TestDateColumns(t *testing.T) {
	c := start(t).connect()
	c.exec("SET time_zone = '+00:00'")
	c.exec("CREATE TABLE t (id int, d date, ts timestamp)")
	c.exec("INSERT INTO t VALUES (1, '2024-10-27', '2024-10-27 00:30:00'), (2, '2024-12-30', '2024-10-27 01:30:00')")
	c.exec("SET time_zone = 'Europe/Berlin'")
	onBothEngines(c, func() {
		c.expect("SELECT TIME_FORMAT(ts, '%T'), UNIX_TIMESTAMP(ts) DIV 60 FROM t", "02:30:00|28833150", "02:30:00|28833210")
		c.expect("SELECT YEARWEEK(d, 3) AS w, COUNT(*) FROM t GROUP BY w", "202443|1", "202501|1")
		c.expect("SELECT id FROM t WHERE d > '24/11/1' AND d IN (20241230, '2024-1-1') AND d LIKE '%-30'", "2")
		c.expect("SELECT MAX(DATE_FORMAT(d, '%m')), MAX(DATE_FORMAT(d, '%M')) FROM t", "12|October")
		c.fails("DELETE FROM t WHERE d < 'soon'", 1366, "soon")
	})

	c.expect("SELECT id FROM t WHERE d IN (SELECT DATE_FORMAT(ts, '%Y-%m-%d') FROM t) AND ts NOT IN (SELECT DATE(ts) FROM t)", "1")
	c.expect(`WITH RECURSIVE days (d) AS (SELECT MIN(d) FROM t UNION ALL SELECT d + INTERVAL 1 DAY FROM days WHERE d < '2024-10-28')
		SELECT * FROM days`, "2024-10-27", "2024-10-28")

	// The name of a column is its expression as it was written.
	c.exec("CREATE TEMPORARY VIEW v AS SELECT DATE '2024-01-01' + INTERVAL '1-1' YEAR_MONTH")
	c.expect("SELECT `DATE '2024-01-01' + INTERVAL '1-1' YEAR_MONTH` FROM v", "2025-02-01")
}

func TestDatesInAggregatesOfSubqueries(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, d date)")
	c.exec("INSERT INTO t VALUES (1, '2024-01-31'), (2, '2024-02-01'), (4, '2024-01-01'), (8, NULL)")
	onBothEngines(c, func() {
		c.expect("WITH s AS (SELECT SUM(CASE WHEN d < '2024-02-01' THEN id END) AS n FROM t) SELECT n FROM s", "5")
		c.expect("SELECT (SELECT COUNT(DISTINCT IF(d IN ('2024-1-31', 20240201), id, NULL)) FROM t)", "2")
		c.expect(`SELECT * FROM (SELECT d BETWEEN '2024-01-02' AND '2024-02-01' AS k, SUM(d > '2024-01-31') AS n
			FROM t GROUP BY 1 HAVING MAX(d > '2020-01-01') = 1) s ORDER BY k`, "0|0", "1|1")
		c.fails("SELECT (SELECT SUM(d < 'soon') FROM t)", 1366, "soon")
	})
}

func TestDatesAsParameters(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t AS SELECT DATE '2027-01-01' AS d")
	query := "SELECT WEEK(d, ?), DATE_FORMAT(d + INTERVAL ? DAY, ?), STR_TO_DATE(?, ?), TIME(?), LAG(d, ?, ?) OVER () FROM t WHERE d > ?"
	got := c.text(query, 3, 2, "%e.", "5.3.24", "%e.%c.%y", "1:02", 1, "none", "26-1-1")
	assert.Equal(t, "53|3.|2024-03-05|01:02:00|none", got)
}

func TestDatesAreStored(t *testing.T) {
	c := start(t).connect()
	c.exec("SET time_zone = 'Europe/Berlin'")
	c.exec("CREATE TABLE t (id int, s string, ts timestamp)")
	c.exec("INSERT INTO t VALUES (1, LAST_DAY('2024-02-01'), '2024-10-27 02:30:00'), (2, NULL, '2024-03-31 02:30:00')")
	c.exec("INSERT INTO t SELECT 3, DATE(ts), TIMESTAMP '2024-10-27 01:30:00 UTC' FROM t WHERE id = 1")
	c.exec("UPDATE t SET s = DATE(ts) WHERE id = 2")

	// A time that the clocks repeat or skip has the offset from before their change.
	c.exec("SET time_zone = 'UTC'")
	c.expect("SELECT s, CAST(ts AS DATETIME) FROM t ORDER BY id",
		"2024-02-29|2024-10-27 00:30:00", "2024-03-31|2024-03-31 01:30:00", "2024-10-27|2024-10-27 01:30:00")
}
