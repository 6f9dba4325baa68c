//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSparkReadsSortedTables(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, price decimal(20, 2), at timestamp, s struct<x: double, tags: array<string>>, m map<string, int>)")
		tb.fill(`id, if(id % 11 = 0, NULL, (hash(id) % 100000) / 100), timestamp_seconds(hash(id, 1) % 1000000),
			if(id % 7 = 0, NULL, named_struct('x', if(id % 13 = 0, double('NaN'), sin(id)), 'tags', array_repeat(string(id), int(id % 3)))),
			if(id % 5 = 0, NULL, map('k', int(id)))`, 2, 300)
		tb.spark("DELETE FROM $t WHERE id % 17 = 0")
		j := tb.judge("price < 0")
		sort := func(args string) {
			j.rewrite("CALL system.rewrite_data_files(table => '$t', " + args + ", options => map('rewrite-all', 'true'))")
		}
		sort("sort_order => 'zorder(price, s.x)'")
		sort("sort_order => 'hilbert(at, price, id)'")

		tb.sinter("ALTER TABLE $t WRITE ORDERED BY days(at) DESC, s.x NULLS LAST, id")
		sort("strategy => 'sort'")
		require.Equal(t, []string{"1"}, tb.values("SELECT sort_order_id FROM $t.data_files"))
		ids := func(order string) []string { return tb.spark("SELECT id FROM $t ORDER BY " + order).Column("id") }
		require.Equal(t, ids("floor(unix_seconds(at) / 86400) DESC, s.x NULLS LAST, id"), ids("_pos"))
	})
}

// Spark's z-order weighs a column by its bytes, which here makes it a plain sort by
// the number. No order that also serves the URL can match that on the number, so
// the test compares the column that fares worse.
func TestZOrderPrunesBothColumns(t *testing.T) {
	t.Parallel()
	const files = 64
	tb := createTable(t, 2, "(url string, n bigint, noise string)")
	tb.insert("concat('https://', substr(md5(string(id)), 1, 6), '.example.com/'), pmod(hash(id), 100000), sha2(string(id), 256)", 0, 64000)
	size := tb.dataFiles()[0].Bytes
	restore := tb.checkpoint()
	call := func(curve string, target, most int) string {
		return fmt.Sprintf(`CALL system.rewrite_data_files(table => '$t', sort_order => '%s(url, n)',
			options => map('rewrite-all', 'true', 'target-file-size-bytes', '%d', 'max-file-size-bytes', '%d'))`, curve, target, most)
	}
	// worst returns the mean number of files whose bounds admit one of nine values
	// of a column, for the column with more.
	worst := func(what string) float64 {
		counts := tb.spark(`SELECT count(*) / 9,
			count_if(concat('https://', lower(hex(id * 1677721))) BETWEEN m.url.lower_bound AND m.url.upper_bound) / 9,
			count_if(id * 10000 + 1 BETWEEN m.n.lower_bound AND m.n.upper_bound) / 9
			FROM (SELECT readable_metrics AS m FROM $t.data_files), range(1, 10)`).Rows[0]
		var wrote, url, n float64
		_, err := fmt.Sscan(strings.Join(counts, " "), &wrote, &url, &n)
		require.NoError(t, err)
		t.Logf("%s: %.0f files, of which a URL opens %.1f and a number %.1f", what, wrote, url, n)
		assert.InDelta(t, files, wrote, 3)
		return max(url, n)
	}
	// A high maximum keeps Spark to one file for each of its 64 ranges.
	tb.spark(call("zorder", size/files, size))
	sparks := worst("Spark's zorder")
	for _, curve := range []string{"zorder", "hilbert"} {
		// Sinter ends files by their real size, so it may take a few targets to get 64.
		for target, wrote, tries := size/files, 0, 0; wrote != files && tries < 5; target, tries = target*wrote/files, tries+1 {
			restore()
			wrote = sum(t, tb.sinter(call(curve, target, 2*target)).Column("added_data_files_count"))
		}
		assert.LessOrEqual(t, worst("Sinter's "+curve), sparks/3)
	}
}
