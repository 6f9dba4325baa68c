package sqlengine_test

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage"
)

const balances = "SELECT id, n FROM t ORDER BY id"

// ledger starts a server whose table t has three rows in two files, and connects twice.
func ledger(t *testing.T, version int) (s *server, a, b *client) {
	s = start(t)
	a = s.connect()
	b = s.connect()
	a.exec(fmt.Sprintf("CREATE TABLE t (id int, n int) TBLPROPERTIES ('format-version' = '%d')", version))
	a.exec("INSERT INTO t VALUES (1, 10), (2, 20)")
	a.exec("INSERT INTO t VALUES (3, 30)")
	return s, a, b
}

func eachVersion(t *testing.T, test func(t *testing.T, version int)) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) { test(t, version) })
	}
}

// lineage returns the row id and the last sequence number of each row of t, by its id.
func (s *server) lineage() map[any][2]any {
	table, err := s.catalog.Table(s.t.Context(), storage.Name{Namespace: "db", Table: "t"})
	require.NoError(s.t, err)
	rows := map[any][2]any{}
	for record, err := range table.Scan(s.t.Context(), []int{1, iceberg.RowID().ID, iceberg.LastUpdatedSequenceNumber().ID}, nil) {
		require.NoError(s.t, err)
		rows[record.Row[0]] = [2]any(record.Row[1:])
	}
	return rows
}

func TestTransactionIsOneCommit(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		s, a, b := ledger(t, version)
		a.exec("BEGIN")
		a.exec("INSERT INTO t VALUES (4, 40), (5, 50)")
		a.exec("INSERT INTO t SELECT MAX(id) + 1, 60 FROM t")
		require.Equal(t, 2, a.exec("UPDATE t SET n = n + 1 WHERE id IN (2, 4)"))
		require.Equal(t, 2, a.exec("UPDATE t SET n = n + 1 WHERE id IN (2, 4)"))
		require.Equal(t, 2, a.exec("DELETE FROM t WHERE id IN (3, 5)"))
		a.fails("UPDATE t SET n = IF(id = 4, 1e12, 0)", 1264)
		want := []string{"1|10", "2|22", "4|42", "6|60"}
		a.expect(balances, want...)
		a.expect("SELECT COUNT(*) FROM t", "4")
		a.expect("SELECT COUNT(*), SUM(n) FROM t WHERE id > 1", "3|124")
		b.expect(balances, "1|10", "2|20", "3|30")
		a.exec("COMMIT")
		b.expect(balances, want...)
		b.expect("SELECT COUNT(*) FROM t$snapshots", "3")
		b.expect("SELECT record_count FROM t$files WHERE content = 0 ORDER BY 1", "2", "3") // The file of row 3 was dropped.
		require.Len(t, s.parquetFiles(), map[int]int{2: 4, 3: 3}[version])
		if version == 3 {
			rows := s.lineage()
			require.Equal(t, [2]any{int64(0), int64(1)}, rows[int32(1)])
			require.Equal(t, [2]any{int64(1), int64(3)}, rows[int32(2)])
			require.GreaterOrEqual(t, rows[int32(4)][0], int64(3))
			require.NotEqual(t, rows[int32(4)][0], rows[int32(6)][0])
		}
	})
}

func TestUnfinishedTransactionsLeaveNoFile(t *testing.T) {
	s, _, b := ledger(t, 2)
	files := s.parquetFiles()
	for _, end := range []func(*client){
		func(c *client) { c.exec("ROLLBACK") },
		func(c *client) { b.exec("KILL " + c.text("SELECT CONNECTION_ID()")) },
		func(c *client) {
			require.NoError(t, c.conn.Raw(func(conn any) error { return conn.(interface{ Close() error }).Close() }))
		},
		func(c *client) {
			c.exec("DELETE FROM t WHERE id > 100")
			b.expect("SELECT COUNT(*) FROM t", "3")
			s.stop()
		},
	} {
		c := s.connect("autocommit=0")
		c.exec("INSERT INTO t VALUES (4, 40)")
		c.exec("UPDATE t SET n = 0")
		require.Greater(t, len(s.parquetFiles()), len(files))
		end(c)
		require.Eventually(t, func() bool { return slices.Equal(files, s.parquetFiles()) }, time.Minute, time.Millisecond)
	}
}

func TestKilledStatementIsUndoneAlone(t *testing.T) {
	_, a, b := ledger(t, 2)
	id := a.text("SELECT CONNECTION_ID()")
	a.exec("BEGIN")
	a.exec("DELETE FROM t WHERE id = 1")
	done := a.background("UPDATE t SET n = IF(id = 3, GET_LOCK('midway', 0) + SLEEP(60), 0)")
	b.awaitLock("midway")
	b.exec("KILL QUERY " + id)
	requireCode(t, <-done, 1317)
	a.exec("COMMIT")
	b.expect(balances, "2|20", "3|30")
}

func TestTransactionConflicts(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		s, a, b := ledger(t, version)
		const change, compact = "UPDATE t SET n = n + 1 WHERE id = 1", "OPTIMIZE TABLE t"
		n := 10
		for _, meanwhile := range [][]string{
			{change}, {change, compact}, {compact, change}, {compact, change, compact},
			{"UPDATE t SET n = n + 1 WHERE id = 2"}, {compact}, {compact, "INSERT INTO t VALUES (9, 0)", compact},
		} {
			b.exec("INSERT INTO t VALUES (8, 0)")
			a.exec("BEGIN")
			a.exec("UPDATE t SET n = n + 100 WHERE id = 1")
			for _, statement := range meanwhile {
				require.Positive(t, b.exec(statement), statement)
			}
			files := len(s.parquetFiles())
			if slices.Contains(meanwhile, change) {
				a.fails("COMMIT", 1213, "rolled back")
				require.Len(t, s.parquetFiles(), files-1)
				n++
			} else {
				a.exec("COMMIT")
				n += 100
			}
			a.expect("SELECT n FROM t WHERE id = 1", fmt.Sprint(n))
		}
		if version == 3 {
			require.Equal(t, int64(0), s.lineage()[int32(1)][0])
		}

		// One of several equal rows is as good as another.
		a.exec("BEGIN")
		a.exec("DELETE FROM t WHERE id = 8 LIMIT 2")
		require.Positive(t, b.exec(compact))
		a.exec("COMMIT")
		a.expect("SELECT COUNT(*) FROM t WHERE id = 8", "5")
	})
}

func TestIsolation(t *testing.T) {
	s, a, b := ledger(t, 2)
	const sum = "SELECT SUM(n) FROM t"
	a.exec("SET autocommit = 0")
	a.expect(sum, "60")
	b.exec("UPDATE t SET n = 11 WHERE id = 1")
	a.expect(sum, "60")
	a.fails("SET TRANSACTION READ ONLY", 1568)
	a.exec("UPDATE t SET n = 12 WHERE id = 1") // It builds on the 10 that it read.
	a.fails("COMMIT", 1213)
	a.expect(sum, "61")

	b.exec("OPTIMIZE TABLE t")
	b.rows("CALL expire_snapshots('t', older_than => NOW() + INTERVAL 1 DAY)")
	a.fails(sum, 1213, "expired")
	a.expect(sum, "61")
	a.exec("ROLLBACK")

	a.exec("SET SESSION tx_isolation = 'READ-COMMITTED'")
	a.expect("SELECT @@transaction_isolation", "READ-COMMITTED")
	a.exec("UPDATE t SET n = 0 WHERE id = 2")
	b.exec("INSERT INTO t VALUES (4, 100)")
	b.exec("OPTIMIZE TABLE t")
	a.expect(sum, "141")
	b.exec("DELETE FROM t WHERE id = 2")
	a.fails(sum, 1213, "rolled back")
	a.fails("SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", 1235)
	a.expect("SELECT @@transaction_isolation", "READ-COMMITTED")

	c := s.connect()
	tx, err := c.conn.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: true})
	require.NoError(t, err)
	c.expect(sum, "141")
	b.exec("DELETE FROM t WHERE id = 4")
	c.expect(sum, "41")
	c.fails("DELETE FROM t", 1792)
	c.fails("DROP TABLE t", 1792)
	require.NoError(t, tx.Commit())
	c.expect("SELECT @@transaction_isolation", "REPEATABLE-READ")
	c.exec("DELETE FROM t")
}

func TestSelectForUpdate(t *testing.T) {
	_, a, b := ledger(t, 2)
	for _, read := range []string{"SELECT MAX(id) FROM t FOR UPDATE", "SELECT (SELECT MAX(id) FROM t LOCK IN SHARE MODE)"} {
		a.exec("BEGIN")
		a.exec("INSERT INTO t VALUES (? + 1, 0)", a.text(read))
		b.exec("INSERT INTO t SELECT MAX(id) + 1, 0 FROM t")
		a.fails("COMMIT", 1213, "read for update")
	}
	a.exec("BEGIN")
	a.exec("INSERT INTO t VALUES (? + 1, 0)", a.text("SELECT MAX(id) FROM t FOR UPDATE"))
	require.Positive(t, b.exec("OPTIMIZE TABLE t"))
	a.exec("COMMIT")
	a.expect("SELECT id FROM t WHERE id > 3 ORDER BY 1", "4", "5", "6")
	a.fails("SELECT * FROM t FOR UPDATE SKIP LOCKED", 1235)
}

func TestTransactionBoundaries(t *testing.T) {
	s, a, b := ledger(t, 2)
	a.exec("CREATE TABLE u (id int)")
	a.exec("BEGIN")
	a.exec("DELETE FROM u") // It finds no row, so u is not the transaction's table.
	a.exec("SAVEPOINT empty")
	a.exec("INSERT INTO t VALUES (4, 40)")
	a.fails("INSERT INTO u VALUES (1)", 1235, "db.t", "db.u", "COMMIT")
	a.fails("CALL rewrite_manifests('t')", 1568, "COMMIT")
	a.exec("SAVEPOINT four")
	a.exec("UPDATE t SET n = 0")
	a.exec("ROLLBACK TO SAVEPOINT four")
	a.expect("SELECT SUM(n) FROM t", "100")
	a.exec("ROLLBACK TO empty")
	a.fails("RELEASE SAVEPOINT four", 1305)
	require.Len(t, s.parquetFiles(), 2)
	a.rows("CALL rewrite_data_files('t', options => map('rewrite-all', 'true'))")
	a.expect("SELECT COUNT(*) FROM t$files", "1")
	a.exec("INSERT INTO u VALUES (1)")
	a.exec("ROLLBACK AND CHAIN")
	a.exec("INSERT INTO u VALUES (1)")
	a.exec("ROLLBACK")

	for i, commits := range []string{"CREATE TABLE v (id int)", "OPTIMIZE TABLE u", "BEGIN", "SET autocommit = 1"} {
		a.exec("SET autocommit = 0")
		a.exec("INSERT INTO u VALUES (1)")
		b.expect("SELECT COUNT(*) FROM u", fmt.Sprint(i))
		a.exec(commits)
		a.exec("ROLLBACK")
		b.expect("SELECT COUNT(*) FROM u", fmt.Sprint(i+1))
	}
	for _, keyed := range []string{"INSERT IGNORE INTO u VALUES (1)", "REPLACE INTO u VALUES (1)", "INSERT INTO u VALUES (1) ON DUPLICATE KEY UPDATE id = 2"} {
		a.fails(keyed, 1235)
	}

	before := s.parquetFiles()
	a.exec("BEGIN")
	a.exec("INSERT INTO t VALUES (4, 40)")
	for _, path := range s.parquetFiles() {
		if !slices.Contains(before, path) {
			require.NoError(t, os.Remove(path)) // As orphan removal does to a transaction that is days old.
		}
	}
	a.fails("COMMIT", 1213, "was removed")
	a.expect("SELECT SUM(n) FROM t", "60")
}

func TestTransactionOnABranch(t *testing.T) {
	_, a, b := ledger(t, 3)
	a.exec("ALTER TABLE t CREATE BRANCH audit")
	const sum = "SELECT SUM(n) FROM db.t.branch_audit"
	a.exec("BEGIN")
	a.exec("INSERT INTO db.t.branch_audit VALUES (4, 40)")
	a.exec("UPDATE db.t.branch_audit SET n = n + 1")
	a.expect(sum, "104")
	a.expect("SELECT SUM(n) FROM t VERSION AS OF 'audit'", "104")
	a.expect("SELECT SUM(n) FROM t", "60")
	a.fails("DELETE FROM t", 1235, "branches")
	b.exec("DELETE FROM t")
	b.expect(sum, "60")
	a.exec("COMMIT")
	b.expect(sum, "104")
	b.expect("SELECT COUNT(*) FROM t", "0")
}

func TestRowsOfAReplacedTableStayOut(t *testing.T) {
	for _, isolation := range []string{"REPEATABLE READ", "READ COMMITTED"} {
		for _, c := range []struct {
			meanwhile string
			conflicts bool
		}{
			{"REPLACE TABLE t (name string)", true},
			{"REPLACE TABLE t (id int, n int, name string NOT NULL)", true},
			{"REPLACE TABLE t (id int, n int NOT NULL)", true},
			{"REPLACE TABLE t (id int, n int)", false},
			{"ALTER TABLE t DROP COLUMN n", false},
			{"ALTER TABLE t ADD COLUMN name string NOT NULL DEFAULT 'none'", false},
		} {
			_, a, b := ledger(t, 3)
			a.exec("SET TRANSACTION ISOLATION LEVEL " + isolation)
			a.exec("BEGIN")
			a.exec("INSERT INTO t VALUES (4, NULL)")
			b.exec(c.meanwhile)
			before := len(b.rows("SELECT * FROM t"))
			if c.conflicts {
				a.fails("COMMIT", 1213, "columns")
			} else {
				a.exec("COMMIT")
				before++
			}
			require.Len(t, b.rows("SELECT * FROM t"), before, c.meanwhile)
		}
	}

	_, a, b := ledger(t, 2)
	b.exec("SELECT GET_LOCK('go', 0)")
	done := a.background("INSERT INTO t SELECT GET_LOCK('running', 0), GET_LOCK('go', 60)")
	b.awaitLock("running")
	b.exec("REPLACE TABLE t (name string NOT NULL)")
	b.exec("SELECT RELEASE_LOCK('go')")
	requireCode(t, <-done, 1213, "columns")
	b.expect("SELECT * FROM t")
}

func TestAStatementSeesOneVersionUnderAllNames(t *testing.T) {
	_, a, b := ledger(t, 2)
	b.exec("SELECT GET_LOCK('go', 0)")
	a.exec("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
	a.exec("BEGIN")
	done := a.background("DELETE FROM t WHERE id IN (SELECT MAX(id) FROM t VERSION AS OF IF(GET_LOCK('running', 0) + GET_LOCK('go', 60), 'main', ''))")
	b.awaitLock("running")
	b.exec("INSERT INTO t VALUES (4, 40)")
	b.exec("SELECT RELEASE_LOCK('go')")
	require.NoError(t, <-done)
	a.exec("COMMIT")
	a.expect("SELECT id FROM t ORDER BY id", "1", "2", "4")
}
