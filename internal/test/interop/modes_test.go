//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// Both engines run the same statements on a table that names no mode.
func TestCopyOnWriteLikeSpark(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			tb := nameTable(t, version)
			tb.spark(fmt.Sprintf("CREATE TABLE $t (id bigint, p bigint, s string) PARTITIONED BY (p) TBLPROPERTIES ('format-version'='%d')", version))
			tb.fill("id, id div 5, 'old'", 2, 10)
			tb.spark("ALTER TABLE $t ADD PARTITION FIELD bucket(2, id)")
			statements := []string{"DELETE FROM $t WHERE id = 1", "UPDATE $t SET s = 'new' WHERE id = 7", "DELETE FROM $t WHERE p = 2"}
			history := func() [][]string {
				return tb.spark(`SELECT operation, summary['deleted-data-files'], summary['deleted-records'], summary['added-records'],
					summary['total-records'], summary['total-delete-files'] FROM $t.snapshots ORDER BY committed_at`).Rows
			}
			restore := tb.checkpoint()
			tb.spark(statements...)
			j := tb.judge()
			theirs := history()
			restore()
			tb.sinter(statements...)
			j.sameRowsAfter("Sinter's changes")
			require.Equal(t, theirs, history())

			// Java's changelog refuses a table that has delete files.
			changes := tb.values("SELECT concat(id, ' ', s) FROM $t.changes GROUP BY id, s HAVING sum(if(_change_type = 'INSERT', 1, -1)) = 1")
			require.Equal(t, tb.values("SELECT concat(id, ' ', s) FROM $t"), changes)
		})
	}
}

// Spark's work on a data file that we copy or drop must fail, or it would bring rows back.
func TestSparkRacesTheRemovalOfADataFile(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.spark("INSERT INTO $t SELECT id FROM range(0, 10, 1, 1)", "INSERT INTO $t SELECT id FROM range(10, 20, 1, 1)")
	tb.spark("ALTER TABLE $t UNSET TBLPROPERTIES ('write.delete.mode')")
	restore := tb.checkpoint()
	for sql, left := range map[string]int{"DELETE FROM $t WHERE id = 3": 19, "DELETE FROM $t WHERE id < 10": 10} {
		for op, args := range map[string]peers.Args{"stage_rewrite": {}, "stage_delete": {"where": "id = 5"}} {
			restore()
			tb.call(op, args, nil)
			tb.sinter(sql)
			require.ErrorContains(t, tb.commitStaged(), "ValidationException", "%s against %s", op, sql)
			require.Equal(t, left, tb.count("$t"))
		}
	}
}

func TestDroppedFilesTakeTheirDeletesAlong(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)")
		tb.insert("id, if(id < 10, 'a', 'b')", 0, 20)
		tb.spark("DELETE FROM $t WHERE id % 10 = 1")
		tb.deleteKeys("SELECT 2L AS id", 0, "a")
		before := tb.liveFiles()
		require.EqualValues(t, 8, tb.sinter("DELETE FROM $t WHERE p = 'a'").Affected)
		require.Equal(t, "delete", tb.lastOperation())
		require.Equal(t, 9, tb.count("$t"))
		require.Equal(t, []string{"b"}, slices.Compact(tb.values("SELECT partition.p FROM $t.files")))
		require.Equal(t, without(before, tb.liveFiles()),
			tb.values("SELECT data_file.file_path FROM $t.entries JOIN $t.refs USING (snapshot_id) WHERE status = 2 AND data_file.file_path NOT IN (SELECT file_path FROM $t.files)"))
	})
}
