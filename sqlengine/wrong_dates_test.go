package sqlengine_test

import "testing"

// A script whose variable is unset has such an interval, and MySQL's functions would take it for none at all.
func TestWrongIntervalExpiresNothing(t *testing.T) {
	_, c := fragmented(t)
	for _, expr := range []string{
		"NOW() - INTERVAL '' DAY",
		"NOW() - INTERVAL '${days}' DAY",
		"NOW() - INTERVAL 'days' * 24 HOUR",
		"NOW() - INTERVAL 0.4 DAY",
		"NOW() - INTERVAL '' DAY_HOUR",
		"DATE_SUB(SYSDATE(), INTERVAL '' DAY)",
		"STR_TO_DATE('soon', '%Y-%m-%d')",
	} {
		c.fails("CALL expire_snapshots('t', older_than => "+expr+")", 1210, "older_than")
	}
	c.expect(countSnapshots, "3")
}

func TestWrongDateFailsAWrite(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int, d date, s string)")
	c.exec("INSERT INTO t VALUES (1, '2020-01-01', '2024-01-31'), (2, '2020-01-02', 'soon'), (3, NULL, NULL)")
	onBothEngines(c, func() {
		for statement, cause := range map[string]string{
			"INSERT INTO t (d) VALUES (STR_TO_DATE('31/02/2024', '%d/%m/%Y'))": "31/02/2024",
			"INSERT INTO t (d) VALUES ('9999-12-31' + INTERVAL 1 DAY)":         "overflow",
			"INSERT INTO t (d) SELECT CAST(s AS DATE) FROM t":                  "soon",
			"CREATE TABLE u AS SELECT DATE(s) AS d FROM t":                     "soon",
			"UPDATE t SET d = DATE(s)":                                         "soon",
			"DELETE FROM t WHERE NOT YEAR(s) <=> 2024":                         "soon",
			"DELETE FROM t WHERE d < NOW() - INTERVAL '' DAY":                  "''",
		} {
			c.fails(statement, 1366, cause)
		}
		c.exec("DELETE FROM t WHERE s <> 'soon' AND YEAR(s) = 1999")
		c.expect("SELECT d, DATE(s) FROM t ORDER BY id", "2020-01-01|2024-01-31", "2020-01-02|NULL", "NULL|NULL")
	})

	c.exec("UPDATE t SET d = DATE(s) WHERE id <> 2")
	c.expect("SELECT d FROM t ORDER BY id", "2024-01-31", "2020-01-02", "NULL")
	c.exec("SET sql_mode = ''")
	c.exec("UPDATE t SET d = DATE(s)")
	c.expect("SELECT d FROM t ORDER BY id", "2024-01-31", "NULL", "NULL")
}
