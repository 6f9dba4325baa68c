package sqlengine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	filesByContent = "SELECT content, record_count FROM t$files ORDER BY 1, 2"
	lastOperation  = "SELECT operation FROM t$snapshots JOIN t$refs USING (snapshot_id) WHERE name = 'main'"
	unsetModes     = "ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('write.delete.mode', 'write.update.mode')"
)

func TestNewTablesStateMergeOnRead(t *testing.T) {
	c := start(t).connect()
	for i, test := range []struct{ definition, deleteMode, updateMode string }{
		{"(id int)", "merge-on-read", "merge-on-read"},
		{"AS SELECT 1 AS id", "merge-on-read", "merge-on-read"},
		{"(id int) TBLPROPERTIES ('write.delete.mode' = 'copy-on-write')", "copy-on-write", "merge-on-read"},
		{"LIKE t2", "copy-on-write", "merge-on-read"},
		{"(id int) TBLPROPERTIES ('format-version' = '1')", "", ""},
	} {
		c.exec(fmt.Sprintf("CREATE TABLE t%d %s", i, test.definition))
		for key, want := range map[string]string{"write.delete.mode": test.deleteMode, "write.update.mode": test.updateMode} {
			shown := c.text(fmt.Sprintf("SHOW TBLPROPERTIES t%d ('%s')", i, key))
			require.Equal(t, want, strings.TrimPrefix(shown, key+"|"), test.definition)
		}
	}
}

func TestCopyOnWriteIsTheDefault(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			s := start(t)
			c := s.connect()
			c.exec(fmt.Sprintf(`CREATE TABLE t (id int, s string)
				TBLPROPERTIES ('format-version' = '%d', 'write.parquet.compression-codec' = 'uncompressed')`, version))
			c.exec(unsetModes)
			// So many repeats give the column a dictionary, which must lose the value too.
			c.exec(`INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
				SELECT i, CASE i WHEN 7 THEN 'secret one' WHEN 8 THEN 'secret two' ELSE 'plain' END FROM n`)

			require.Equal(t, 1, c.exec("DELETE FROM t WHERE id = 7"))
			c.expect(filesByContent, "0|99")
			c.expect(lastOperation, "overwrite")
			require.Equal(t, 1, c.exec("UPDATE t SET s = 'new' WHERE id = 8"))
			c.expect(filesByContent, "0|1", "0|98")
			c.expect("SELECT s, COUNT(*) FROM t GROUP BY s ORDER BY s", "new|1", "plain|98")
			if version == 3 {
				rows := s.lineage()
				require.Equal(t, [2]any{int64(7), int64(3)}, rows[int32(8)])
				require.Equal(t, [2]any{int64(8), int64(1)}, rows[int32(9)])
			}

			c.exec("CALL expire_snapshots('t', TIMESTAMP '2099-01-01 00:00:00', 1)")
			for _, path := range s.parquetFiles() {
				data, err := os.ReadFile(path)
				require.NoError(t, err)
				require.NotContains(t, string(data), "secret")
			}
		})
	}
}

func TestEachStatementHasItsOwnMode(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (id int) TBLPROPERTIES ('write.update.mode' = 'COPY-ON-WRITE')")
	c.exec("INSERT INTO t VALUES (1), (2), (3), (4)")
	c.exec("DELETE FROM t WHERE id = 1")
	c.expect(filesByContent, "0|4", "1|1")
	c.exec("UPDATE t SET id = 20 WHERE id = 2")
	c.expect(filesByContent, "0|1", "0|2")

	c.exec("ALTER TABLE t SET TBLPROPERTIES ('write.update.mode' = 'merge-on-read', 'write.delete.mode' = 'copy-on-write')")
	c.exec("UPDATE t SET id = 30 WHERE id = 3")
	c.expect(filesByContent, "0|1", "0|1", "0|2", "1|1")
	c.exec("DELETE FROM t WHERE id + 0 = 4")
	c.expect(filesByContent, "0|1", "0|1")
	c.expect("SELECT id FROM t ORDER BY id", "20", "30")
}

func TestCopyOnWriteOnABranch(t *testing.T) {
	_, c, _ := ledger(t, 2)
	c.exec(unsetModes)
	c.exec("ALTER TABLE t CREATE BRANCH audit")
	require.Equal(t, 2, c.exec("DELETE FROM db.t.branch_audit WHERE id > 1"))
	require.Equal(t, 1, c.exec("UPDATE db.t.branch_audit SET n = 0"))
	c.expect(balances, "1|10", "2|20", "3|30")
	c.exec("CALL fast_forward('t', 'main', 'audit')")
	c.expect(balances, "1|0")
	c.expect(filesByContent, "0|1")
}

func TestCopyOnWriteInATransaction(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		s, a, b := ledger(t, version)
		a.exec(unsetModes)
		a.exec("BEGIN")
		a.exec("INSERT INTO t VALUES (4, 40)")
		require.Equal(t, 2, a.exec("DELETE FROM t WHERE id >= 3"))
		require.Equal(t, 0, a.exec("DELETE FROM t WHERE id >= 3"))
		require.Equal(t, 1, a.exec("UPDATE t SET n = 11 WHERE id = 1"))
		a.exec("SAVEPOINT two_rows")
		require.Equal(t, 2, a.exec("DELETE FROM t"))
		a.exec("ROLLBACK TO two_rows")
		require.Positive(t, b.exec("OPTIMIZE TABLE t"))
		a.exec("COMMIT")
		b.expect(balances, "1|11", "2|20")
		b.expect(filesByContent, "0|1", "0|1")
		if version == 3 {
			require.Equal(t, int64(0), s.lineage()[int32(1)][0])
			require.Equal(t, [2]any{int64(1), int64(1)}, s.lineage()[int32(2)])
		}

		b.exec("OPTIMIZE TABLE t")
		a.exec("BEGIN")
		a.exec("DELETE FROM t WHERE id = 1")
		b.exec("UPDATE t SET n = 12 WHERE id = 1")
		files := s.parquetFiles()
		a.fails("COMMIT", 1213, "rolled back")
		require.Equal(t, files, s.parquetFiles())
		b.expect(balances, "1|12", "2|20")
	})
}

// The data files are taken away first, so a DELETE that succeeds has not read them.
func TestDeleteDropsFilesUnread(t *testing.T) {
	for _, mode := range []string{"merge-on-read", "copy-on-write"} {
		t.Run(mode, func(t *testing.T) {
			eachVersion(t, func(t *testing.T, version int) {
				c := start(t).connect()
				c.exec(fmt.Sprintf(`CREATE TABLE t (id int, at timestamp_ntz, region string, price decimal(5, 2), note string)
					PARTITIONED BY (day(at), region) TBLPROPERTIES ('format-version' = '%d', 'write.metadata.metrics.column.at' = 'none')`, version))
				c.exec(`INSERT INTO t VALUES (1, '2020-01-01 10:00:00', 'east', 1, NULL), (2, '2020-01-01 11:00:00', 'east', 2, NULL),
					(3, '2020-01-01 12:00:00', 'east', 3, NULL)`)
				c.exec("DELETE FROM t WHERE id = 2")
				require.NoError(t, os.Remove(c.text("SELECT file_path FROM t$data_files")))
				c.exec("INSERT INTO t VALUES (9, '2999-01-01', 'west', 9, 'kept')")
				c.exec("ALTER TABLE t SET TBLPROPERTIES ('write.delete.mode' = '" + mode + "')")
				start := c.text("SELECT snapshot_id FROM t$refs")

				for _, condition := range []string{
					"at < '2020-01-02'", "at >= DATE '2020-01-01' AND at < DATE '2020-01-02'", "at < NOW() - INTERVAL 30 DAY",
					"region = 'east'", "region <> 'west'", "region IN ('east', 'north')", "region NOT IN ('west', 'north')",
					"id BETWEEN -1 AND 3", "NOT (id > 3 OR region = 'west')", "price < 3.5", "note IS NULL", "id <= 3 OR note LIKE '%x'",
					"id < 5 ORDER BY price",
				} {
					require.Equal(t, 2, c.exec("DELETE FROM t WHERE "+condition), condition)
					c.expect(filesByContent, "0|1")
					c.expect(lastOperation, "delete")
					c.exec("CALL rollback_to_snapshot('t', " + start + ")")
				}
				require.Equal(t, 3, c.exec("DELETE x FROM t AS x WHERE x.id < ? OR x.id + 0 = 9", 4))
				c.expect(filesByContent)
				c.exec("CALL rollback_to_snapshot('t', " + start + ")")
				require.Equal(t, 3, c.exec("DELETE FROM t"))
				c.expect(filesByContent)
			})
		})
	}
}

// The file that an UPDATE has emptied still holds the old values, so a DELETE drops it too.
func TestDeleteDropsAFileWithoutLiveRows(t *testing.T) {
	for _, meanwhile := range []string{"SELECT 1", "OPTIMIZE TABLE t"} {
		_, a, b := ledger(t, 2)
		a.exec("UPDATE t SET n = 31 WHERE id = 3")
		a.exec("BEGIN")
		require.Equal(t, 1, a.exec("DELETE FROM t WHERE id = 3"))
		b.exec(meanwhile)
		a.exec("COMMIT")
		b.expect(balances, "1|10", "2|20")
		b.expect("SELECT COUNT(*) FROM t$data_files", "1")
	}
}

func TestDeleteKeepsFilesOfWhichItTakesAPart(t *testing.T) {
	_, c, _ := ledger(t, 2)
	c.exec("CREATE TABLE other AS SELECT 2 AS id")
	for _, sql := range []string{
		"DELETE FROM t WHERE id < 9 ORDER BY id DESC LIMIT 1",
		"DELETE FROM t LIMIT 1",
		"DELETE FROM t WHERE id < 9 AND id IN (SELECT id FROM other)",
		"DELETE FROM t WHERE id < 9 AND EXISTS (SELECT 1 FROM other WHERE other.id = t.id)",
		"DELETE t FROM t JOIN other USING (id) WHERE t.id < 9",
		"DELETE FROM t WHERE id = 3 OR id = (SELECT MAX(id) FROM t) AND n = 20",
	} {
		c.exec("BEGIN")
		require.Equal(t, 1, c.exec(sql), sql)
		c.expect("SELECT COUNT(*) FROM t", "2")
		c.exec("ROLLBACK")
	}
}

func TestTimeInAList(t *testing.T) {
	c := start(t).connect()
	c.exec("CREATE TABLE t (tm time)")
	c.exec("INSERT INTO t VALUES ('12:30:00.5'), ('12:30:00'), ('13:00:00')")
	c.expect("SELECT COUNT(*) FROM t WHERE tm IN ('12:30:00.5', '12:30:00')", "2")
	require.Equal(t, 1, c.exec("DELETE FROM t WHERE tm NOT IN ('12:30:00.5', '12:30:00')"))
}

// Whatever metadata seems to prove, a DELETE takes just the rows that a SELECT finds.
func TestDeleteAgreesWithSelect(t *testing.T) {
	for seed := range *batchSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := start(t)
			m := queryMaker{rand.New(rand.NewPCG(uint64(seed), 19))}
			c := s.connect()
			fillRandomTable(s, c, m)
			// Metadata proves the most about a file of one row.
			for id := 1001; id <= 1012; id++ {
				values := []string{strconv.Itoa(id), "NULL"}
				for _, column := range randomColumns {
					values = append(values, oneOf(m, column.values...))
				}
				c.exec("INSERT INTO t VALUES (" + strings.Join(values, ", ") + ", NULL)")
			}
			all := len(c.rows("SELECT id FROM t"))
			for range 150 {
				zone := "SET time_zone = '" + oneOf(m, "+00:00", "+05:30", "America/New_York") + "'"
				c.exec(zone)
				condition := oneOf(m, m.condition(0), m.condition(0), m.condition(2))
				// Nothing can be proven or ruled out for this condition.
				matching, err := c.try("SELECT id FROM t WHERE IF(" + condition + ", 1, 0) = 1")
				if err != nil {
					continue
				}
				c.exec("BEGIN")
				require.Equal(t, len(matching), c.exec("DELETE FROM t WHERE "+condition), "%s; %s", zone, condition)
				require.Len(t, c.rows("SELECT id FROM t"), all-len(matching), "%s; %s", zone, condition)
				c.exec("ROLLBACK")
			}
		})
	}
}
