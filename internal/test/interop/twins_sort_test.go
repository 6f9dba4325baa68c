//go:build interop

package interop

import "testing"

func TestTwinsSort(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p int, s string, d double, st struct<n: int>, price decimal(9, 2)) PARTITIONED BY (p)")
		tb.fill(`id, int(id % 4 = 0), element_at(array('b', 'é', '', NULL, 'B'), int(id % 5) + 1),
			element_at(array(double('NaN'), -1D, 0D, NULL, double('-Infinity'), 1e300, 2D), int(id % 7) + 1),
			named_struct('n', nullif(id * 7 % 11, 3)), id * 13 % 17 - 8`, 5, 8)
		by := func(order string) string { return rewriteData("strategy => 'sort'", "sort_order => '"+order+"'") }
		const inOrder = "SELECT id FROM $t ORDER BY p, _pos" // Each partition ends up as one file.
		ordered := []string{"ALTER TABLE $t WRITE ORDERED BY s DESC, id"}
		cases := []twinCase{
			{name: "columns", sql: by("s ASC NULLS LAST, d DESC NULLS FIRST, id"), probe: inOrder},
			{name: "z-order", sql: by("zorder(id, s)")},
			{name: "table's order", setup: ordered, sql: rewriteData("strategy => 'sort'"), probe: inOrder},
		}
		if version == 3 {
			cases = append(cases, twinCase{name: "vectors", setup: []string{"DELETE FROM $t WHERE id % 9 = 0"}, sql: by("id DESC"), probe: inOrder})
		} else {
			cases = append(cases, []twinCase{
				{name: "order implies sort", sql: rewriteData("sort_order => 'd, id DESC'"), probe: inOrder},
				{name: "nested field", sql: by("st.n DESC, price, id"), probe: inOrder},
				{name: "transforms", sql: by("bucket(4, id), truncate(10, id) DESC, id"), probe: inOrder},
				{name: "same as the table's", setup: ordered, sql: by("s DESC, id"), probe: inOrder},
				{name: "other than the table's", setup: ordered, sql: by("id DESC"), probe: inOrder},
				{name: "binpack of an ordered table", setup: ordered, sql: rewriteData(),
					probe: "SELECT id FROM $t WHERE p = 1 ORDER BY _pos"},
				{name: "where", sql: rewriteData("sort_order => 'id DESC'", "where => 'p = 1 AND id < 24'", options("min-input-files=2"))},
				{name: "sort options", sql: rewriteData("sort_order => 'id DESC'", options("compression-factor=1.5", "shuffle-partitions-per-file=1")), probe: inOrder},
				{name: "z-order options", sql: rewriteData("sort_order => 'zorder(p, s, d)'", options("var-length-contribution=4", "max-output-size=64"))},
				{name: "z-order of a decimal", sql: by("zorder(id, price)"), probe: "SELECT count(DISTINCT id), count(*) FROM $t",
					differs: differ("Curves", facets{"outcome": {"refused", "done"}, "probe": {"", "40 40"}})},
				{name: "hilbert", sql: by("hilbert(id, d)")},
				{name: "no order", sql: rewriteData("strategy => 'sort'"), refused: "sort_order"},
				{name: "binpack with an order", sql: rewriteData("strategy => 'binpack'", "sort_order => 'id'"), refused: "binpack"},
				{name: "unknown column", sql: by("nope"), refused: "nope"},
				{name: "z-order of an unknown column", sql: by("zorder(id, nope)"), refused: "nope"},
				{name: "z-order and a column", sql: by("zorder(id, s), d"), refused: "zorder"},
				{name: "z-order of the partition", sql: by("zorder(p)"), refused: "partition"},
				{name: "sort option for binpack", sql: rewriteData(options("compression-factor=2")), refused: "compression-factor"},
			}...)
		}
		twins(t, tb, cases)
	})
}

// Here Sinter rewrites files that Spark leaves alone.
func TestTwinsPicking(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.fill("id * 7 % 40", 4, 10)
	allMerged := func(heading string, more facets) []difference {
		return append(differ(heading, more), difference{heading, facets{
			"removed data":               {"", "data 0/@1, data 0/@2, data 0/@3, data 0/@4"},
			"rewritten_data_files_count": {"0", "4"},
			"rewritten_bytes_count":      {"0", tb.values("SELECT sum(file_size_in_bytes) FROM $t.files")[0]},
			"added_data_files_count":     {"0", "1"},
		}})
	}
	twins(t, tb, []twinCase{
		{name: "overlapping files", sql: rewriteData("sort_order => 'id'", options("min-file-size-bytes=1", "min-input-files=2")),
			differs: allMerged("Overlapping files", facets{
				"added data": {"", "data 0/@4 of 40"},
				"commits":    {"", "replace on s4"},
				"history":    {"s1, s2, s3, s4", "s1, s2, s3, s4, new"},
				"refs":       {"main branch at s4", "main branch at new"},
			})},
		{name: "equality deletes", prepare: func(tb *table) { tb.deleteKeys("SELECT id FROM range(20)", 0) }, sql: rewriteData(),
			differs: allMerged("Equality deletes", facets{
				"added data":                 {"", "data 0/@5 of 20"},
				"removed delete files":       {"", "equality 0/@5"},
				"removed_delete_files_count": {"0", "1"},
				"commits":                    {"", "replace on s5"},
				"history":                    {"s1, s2, s3, s4, s5", "s1, s2, s3, s4, s5, new"},
				"refs":                       {"main branch at s5", "main branch at new"},
			})},
	})
}
