//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// TestJudge is what `make judge` runs: one pass over each kind of maintenance, with
// Spark as the judge. The other tests of this package go deeper into each.
func TestJudge(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		t.Run("tiers", func(t *testing.T) {
			tableWithDeletes(t, version).judge("p = 'a'", "id > 25").everyRewrite()
		})
		t.Run("sort", func(t *testing.T) { judgeSort(tableWithDeletes(t, version)) })
		t.Run("race with a delete", func(t *testing.T) { judgeRace(tableWithDeletes(t, version)) })
		t.Run("expiry and orphans", func(t *testing.T) { judgeCleanup(tableWithHistory(t, version)) })
	})
}

// tableWithDeletes has two partitions of three data files, with position and equality deletes.
func tableWithDeletes(t *testing.T, version int) *table {
	tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)", sharedDeletes)
	tb.fill("id, if(id % 2 = 0, 'a', 'b')", 3, 20)
	tb.spark("DELETE FROM $t WHERE id % 7 = 0")
	tb.deleteKeys("SELECT explode(array(2L, 22L)) AS id", 0, "a")
	return tb
}

func judgeSort(tb *table) {
	tb.judge("id > 25").rewrite(call("rewrite_data_files", "strategy => 'sort'", "sort_order => 'id DESC'", options("rewrite-all", "true")))
	sorted := tb.spark("SELECT id FROM $t ORDER BY p, id DESC").Column("id")
	stored := tb.spark("SELECT id FROM $t ORDER BY p, _pos").Column("id")
	require.Equal(tb.t, sorted, stored)
}

func judgeRace(tb *table) {
	plan := tb.plan("full")
	tb.spark("DELETE FROM $t WHERE id = 5")
	j := tb.judge()
	_, err := plan.Run(tb.t.Context())
	require.NoError(tb.t, err)
	require.Len(tb.t, tb.dataFiles(), 2, "the compaction did not commit")
	j.sameRowsAfter("a compaction that raced a delete")
}

func judgeCleanup(tb *table) {
	j := tb.judgeBy(func() []string {
		rows := tb.rows()
		for _, ref := range []string{"tag_first", "branch_side"} {
			rows = append(rows, tb.values("SELECT "+asJSON("*")+" FROM $t."+ref)...)
		}
		return rows
	})
	before := tb.dataOnDisk()
	tb.sinter(expireAll)
	require.Equal(tb.t, 3, tb.count("$t.snapshots"), "one snapshot stays for each ref")
	require.NotEmpty(tb.t, without(before, tb.dataOnDisk()), "the expiry deleted no file")
	j.sameRowsAfter("an expiry")

	needed := tb.dataOnDisk()
	tb.plant("data/stray.parquet")
	tb.age()
	tb.sinter(removeOrphans)
	require.Equal(tb.t, needed, tb.dataOnDisk())
	j.sameRowsAfter("orphan removal")
}
