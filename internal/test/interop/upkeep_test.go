//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// goesOnWriting has Spark write to a table (id bigint, p int) that has the ids 3 and 4, and maintain it.
func (tb *table) goesOnWriting() {
	tb.t.Helper()
	want := append(without(tb.values("SELECT id FROM $t"), []string{"3", "4"}), "-4", "1000")
	tb.spark("INSERT INTO $t VALUES (1000, 0)", "DELETE FROM $t WHERE id = 3", "UPDATE $t SET id = -id WHERE id = 4",
		call("rewrite_manifests"), expireAll)
	require.ElementsMatch(tb.t, want, tb.values("SELECT id FROM $t"))
	if tb.version >= 3 {
		require.Equal(tb.t, len(want), tb.count("(SELECT DISTINCT _row_id FROM $t WHERE _row_id IS NOT NULL)"))
	}
}

// An entry that moves to a merged manifest must spell out what it used to inherit.
func TestSparkFollowsMergedManifests(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p int) PARTITIONED BY (p)")
		tb.fill("id, id % 2", 3, 6)
		tb.spark("DELETE FROM $t WHERE id = 0", "DELETE FROM $t WHERE id = 7")
		tb.deleteKeys("SELECT explode(array(2L, 20L)) AS id", 0, 0)
		tb.insert("id, id % 2", 20, 21)
		tb.spark(set("commit.manifest.min-count-to-merge=3"))
		j := tb.judgeBy(func() []string { return tb.values("SELECT " + asJSON(tb.columns()) + " FROM $t WHERE id < 100") })
		for i := range 5 {
			tb.sinter(fmt.Sprintf("INSERT INTO $t VALUES (%d, 0), (%d, 1)", 100+i, 200+i))
		}
		require.LessOrEqual(t, tb.count("$t.manifests WHERE content = 0"), 3, "Sinter merged no manifests")
		j.sameRowsAfter("merging manifests")
		require.Equal(t, 10, tb.count("$t WHERE id >= 100"))
		tb.goesOnWriting()
	})
}

func TestSparkFollowsMaintain(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p int) PARTITIONED BY (p)", sharedDeletes, "history.expire.max-snapshot-age-ms=1")
		tb.fill("id, id % 2", 4, 6)
		tb.spark("DELETE FROM $t WHERE id IN (0, 7, 13)")
		tb.deleteKeys("SELECT 2L AS id", 0, 0)
		j := tb.judge("p = 1")
		tb.unchangedBy("EXPLAIN", func() { tb.sinter("EXPLAIN " + call("maintain")) })
		tb.sinter(call("maintain"))
		j.sameRowsAfter("maintain")
		require.Len(t, tb.liveFiles(), 2)
		require.Less(t, tb.count("$t.snapshots"), 6, "nothing expired")
		tb.goesOnWriting()
	})
}

// Java refuses a double's default that is written 0, and statistics whose fields have other names.
func TestSparkLoadsDefaultsAndStatistics(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint)")
	tb.fill("id", 2, 5)
	tb.call("add_column", peers.Args{"name": "score", "default": 0.0}, nil)
	tb.spark(call("compute_table_stats"))
	j := tb.judge()
	statistics := tb.state().Statistics
	require.Len(t, statistics, 1)
	j.full()
	require.Subset(t, tb.state().Statistics, statistics)
	tb.spark("INSERT INTO $t VALUES (10, 1.5)", call("compute_table_stats"))
	require.Equal(t, 10, tb.count("$t WHERE score = 0"))
}
