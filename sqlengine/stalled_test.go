package sqlengine_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// stalledRows is the size of the table of startStalling. As text, it is far more than sockets hold.
const stalledRows = 10_000

// startStalling starts a server with a table t, in which n counts from 0 and s has about 2,000 bytes.
func startStalling(t *testing.T, memory int64) (*server, *client) {
	s := startLimited(t, "", memory)
	c := s.connect()
	c.exec("CREATE TABLE t (n bigint, s string)")
	for half := range 2 {
		c.exec(`INSERT INTO t WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 99)
			SELECT n, CONCAT(n, SPACE(2000)) FROM (SELECT a.n * 100 + b.n n FROM d a, d b) x
			WHERE n DIV 5000 = ? ORDER BY n`, half)
	}
	return s, c
}

// A stalled is a result that nobody reads.
type stalled struct{ rows *sql.Rows }

// stall runs a query whose first column is a number and whose second is text, and reads none of its rows.
func (c *client) stall(query string) stalled {
	rows, err := c.conn.QueryContext(c.t.Context(), query)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = rows.Close() }) // The server may have hung up.
	require.NoError(c.t, rows.Err())
	return stalled{rows}
}

// resume reads the rest of a stalled result, and returns its numbers.
func resume(t *testing.T, result stalled) (numbers []int, _ error) {
	rows := result.rows
	for rows.Next() {
		var n int
		var s string
		require.NoError(t, rows.Scan(&n, &s))
		require.Equal(t, fmt.Sprintf("%d%2000s", n, ""), s)
		numbers = append(numbers, n)
	}
	return numbers, rows.Err()
}

func series(from, step, count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = from + i*step
	}
	return numbers
}

func (c *client) awaitNoStalled() {
	require.Eventually(c.t, func() bool {
		running, err := c.try("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT n, s%'")
		return err == nil && running[0] == "0"
	}, 30*time.Second, 20*time.Millisecond)
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	s, c := startStalling(t, 64<<20)
	c.expect("SELECT @@net_write_timeout", "60")

	own := s.connect("tls=skip-verify")
	own.exec("SET net_write_timeout = 1")
	c.exec("SET GLOBAL net_write_timeout = 1")
	inherited := s.connect()
	c.exec("SET GLOBAL net_write_timeout = DEFAULT")
	inherited.expect("SELECT GET_LOCK('held', 0)", "1")

	results := []stalled{own.stall("SELECT n, s FROM t"), inherited.stall("SELECT n, s FROM t ORDER BY n")}
	c.awaitNoStalled()
	c.expect("SELECT GET_LOCK('held', 30)", "1")
	for _, rows := range results {
		numbers, err := resume(t, rows)
		require.Error(t, err)
		require.Less(t, len(numbers), stalledRows)
	}
}

func TestStalledScansMakeWayAndGoOn(t *testing.T) {
	s, c := startStalling(t, 32<<20) // That is enough for one of these scans at a time.
	all := s.connect().stall("SELECT n, s FROM t")
	even := s.connect().stall("SELECT n, s FROM t WHERE n % 2 = 0")
	c.expect("SELECT SUM(LENGTH(TRIM(s))) FROM t", "38890")

	for rows, want := range map[stalled][]int{all: series(0, 1, stalledRows), even: series(0, 2, stalledRows/2)} {
		numbers, err := resume(t, rows)
		require.NoError(t, err)
		require.Equal(t, want, numbers)
	}

	// The outer scan of a query makes way for its inner ones.
	c.expect("SELECT (SELECT MAX(LENGTH(u.s)) FROM t u WHERE u.n < t.n * 100) FROM t WHERE LENGTH(s) = 2001 LIMIT 3",
		"NULL", "2002", "2003")
}

func TestAStalledSortFailsNobody(t *testing.T) {
	const query = "SELECT n, s FROM t ORDER BY n DESC"
	s, c := startStalling(t, 64<<20) // That is enough for one of these sorts at a time.
	results := []stalled{s.connect().stall(query), s.connect("tls=skip-verify").stall(query)}
	require.Len(t, c.rows(query), stalledRows)

	for _, rows := range results {
		numbers, err := resume(t, rows)
		require.NoError(t, err)
		require.Equal(t, series(stalledRows-1, -1, stalledRows), numbers)
	}
}
