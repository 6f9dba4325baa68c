package sqlengine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The query reads its second table only after it has got a lock, which the test holds.
func TestExpiryWaitsForARunningQuery(t *testing.T) {
	for _, source := range []string{"t", "t VERSION AS OF 'old'", "t$all_files"} {
		s := start(t)
		admin := s.connect()
		reader := s.connect()
		cleaner := s.connect()
		admin.exec("CREATE TABLE t (id int)")
		admin.exec("INSERT INTO t VALUES (1)")
		admin.exec("ALTER TABLE t CREATE TAG old")
		admin.exec("INSERT INTO t VALUES (2)")
		admin.rows("SELECT GET_LOCK('go on', 0)")
		query := reader.background("SELECT GET_LOCK('begun', 0) + GET_LOCK('go on', 600) UNION ALL SELECT 1 FROM " + source)
		admin.awaitLock("begun")

		admin.exec("ALTER TABLE t DROP TAG old")
		admin.exec("ALTER TABLE t COMPACT")
		expiry := cleaner.background("CALL expire_snapshots('t', NOW() + INTERVAL 1 HOUR)")
		require.Eventually(t, func() bool {
			return len(expiry) > 0 || strings.Contains(admin.text("SHOW PROCESSLIST"), "wait for queries")
		}, time.Minute, time.Millisecond)
		require.Len(t, s.parquetFiles(), 3, source)

		admin.rows("SELECT RELEASE_LOCK('go on')")
		require.NoError(t, <-query, source)
		require.NoError(t, <-expiry)
		require.Len(t, s.parquetFiles(), 1, source)
	}
}

func TestExpiryDoesNotWaitForItsOwnArguments(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int)")
	c.exec("INSERT INTO t VALUES (1)")
	c.exec("INSERT INTO t VALUES (2)")
	c.rows("CALL expire_snapshots('t', (SELECT NOW() + INTERVAL count(*) HOUR FROM t$all_files))")
	require.NotContains(t, c.text("SHOW WARNINGS"), "after waiting")
	c.expect("SELECT count(*) FROM t$snapshots", "1")
}
