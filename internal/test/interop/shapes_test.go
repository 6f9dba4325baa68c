//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const sortByKey = "CALL system.rewrite_data_files(table => '$t', sort_order => 'k', " +
	"options => map('rewrite-all', 'true'))"

// The memory has room for a few of the files at a time. So the output has one row group only if
// that was built in parts, which were spilled and joined.
func TestWideRowGroupsInLittleMemory(t *testing.T) {
	t.Parallel()
	small, err := peers.StartSinter(t.Context(), "../../../bin/sinter", warehouse,
		"--memory-limit", "16MiB", "--state", t.TempDir())
	require.NoError(t, err)
	defer func() { require.NoError(t, small.Close()) }()

	definitions := []string{"id bigint", "k string", "noise string", "d double", "list array<bigint>"}
	expressions := []string{
		"id", "string(id % 10)", "md5(string(id))", "if(id = 7, double('NaN'), id / 7)",
		"array_repeat(id, int(id % 3))",
	}
	for i := range 250 {
		definitions = append(definitions, fmt.Sprintf("c%d string", i))
		expressions = append(expressions, "text")
	}
	tb := createTable(t, 3, "("+strings.Join(definitions, ", ")+")",
		"write.parquet.page-row-limit=500", "write.parquet.bloom-filter-enabled.column.noise=true")
	tb.spark("INSERT INTO $t SELECT "+strings.Join(expressions, ", ")+
		" FROM (SELECT id, if(id % 9 = 0, NULL, concat('value ', id div 100)) AS text FROM range(0, 4800, 1, 24))",
		"DELETE FROM $t WHERE id IN (3, 2500)")
	require.Len(t, tb.dataFiles(), 24)

	j := tb.judgeBy(func() []string {
		return tb.digestsOf("*, _row_id, _last_updated_sequence_number", []string{
			"true", "id = 4799", "noise = md5('2400')", "isnan(d)", "c249 = 'value 47'", "c0 IS NULL",
		})
	})
	restore := tb.checkpoint()
	for _, sql := range []string{full, sortByKey} {
		restore()
		_, err := small.Query(t.Context(), tb.expand(sql))
		require.NoError(t, err)
		j.sameRowsAfter(sql)
		// Java hides the offsets unless it also reads the size to check them against.
		groups := tb.values("SELECT size(split_offsets) FROM $t.data_files WHERE file_size_in_bytes > 0")
		require.Equal(t, []string{"1"}, groups, sql)
	}
}

// A value of 8 MiB or more is compressed in a way of its own. The change of codec keeps its page from being copied.
func TestHugeValues(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, k string, text string)",
		"write.parquet.compression-codec=gzip", "write.parquet.bloom-filter-enabled.column.text=true")
	const columns = `id, string(id % 3),
		CASE WHEN id IN (200, 300) THEN repeat(concat('zéro ', id), 1 << 20) WHEN id % 9 > 0 THEN string(id % 2) END`
	tb.insert(columns, 0, 200)
	tb.insert(columns, 200, 201) // One huge value has its page to itself,
	tb.insert(columns, 201, 400) // and the other shares one with small values.

	j := tb.judgeBy(func() []string {
		return tb.digestsOf("*", []string{"true", "text = '1'", "text > 'zéro 300zéro 300zéro 300'", "text IS NULL"})
	})
	restore := tb.checkpoint()
	for _, c := range []struct{ sql, codec, pages string }{
		{full, "zstd", "v1"},
		{full, "snappy", "v2"},
		{sortByKey, "zstd", "v2"},
	} {
		restore()
		tb.sinter(set("write.parquet.compression-codec="+c.codec, "write.parquet.page-version="+c.pages))
		require.NotRegexp(t, "spliced|copied", j.rewrite(c.sql).Message)
	}
}
