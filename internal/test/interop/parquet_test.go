//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// Small pages, row groups and dictionaries give small files every shape that
// big ones have, the fall from dictionary to plain pages among them.
var smallPages = []string{
	"write.parquet.page-row-limit=100", "write.parquet.row-group-size-bytes=20000", "write.parquet.dict-size-bytes=2000",
}

func TestCodecsAndPageVersions(t *testing.T) {
	t.Parallel()
	definitions, expressions := everyType()
	for _, pages := range []string{"v1", "v2"} {
		for _, codec := range []string{"zstd", "snappy", "gzip", "uncompressed"} {
			t.Run(pages+" "+codec, func(t *testing.T) {
				t.Parallel()
				tb := createTable(t, 2, definitions, append([]string{
					"write.parquet.page-version=" + pages, "write.parquet.compression-codec=" + codec}, smallPages...)...)
				tb.fill(expressions, 2, 500)
				tb.spark("DELETE FROM $t WHERE id % 7 = 0 AND id < 300")
				// Spark's vectorized reader lacks some of the encodings that its writer uses in v2 pages.
				tb.spark("ALTER TABLE $t SET TBLPROPERTIES ('read.parquet.vectorization.enabled'='" + fmt.Sprint(pages == "v1") + "')")
				tb.judge("id = 999").full()
			})
		}
	}
}

// Row groups of three sizes lead to the three fast paths, in one output. On v3
// some inputs store their lineage, and the others inherit it.
func TestLargeRowGroups(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, k string, noise string, d double, list array<bigint>)")
		const columns = "id, string(id % 10), md5(string(id)), if(id % 1000 = 0, double('NaN'), id / 7), array(id)"
		tb.fill(columns, 2, 150_000)
		tb.insert(columns, 300_000, 330_000)
		tb.insert(columns, 330_000, 330_100)
		tb.spark("UPDATE $t SET k = 'changed' WHERE id BETWEEN 330000 AND 330010")
		j := tb.judgeBy(func() []string { return tb.digests("true", "id = 299999", "isnan(d)", "k = 'changed'") })
		require.Regexp(t, "spliced|copied", j.full().Message)
		metricsBoundLikeSparks(tb, "id", "k", "noise", "d")

		tb.insert(columns, 400_000, 400_100)
		tb.judgeBy(j.read).full()
	})
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	definitions, expressions := everyType()
	columns := []string{"id", "text", "st.a", "st.b.c", "st.b.d"}
	for _, c := range oddValues {
		columns = append(columns, c.column)
	}
	for name, properties := range map[string][]string{
		"default": nil,
		"modes": {
			"write.metadata.metrics.default=truncate(2)", "write.metadata.metrics.column.text=full",
			"write.metadata.metrics.column.i=counts", "write.metadata.metrics.column.st.a=none",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb := createTable(t, 2, definitions, properties...)
			tb.fill(expressions, 3, 100)
			tb.sinter(full)
			metricsBoundLikeSparks(tb, columns...)
		})
	}
}

// metricsBoundLikeSparks has Spark write the rows of a table's one file again. Both
// files must have the same counts, and our bounds must enclose Spark's.
func metricsBoundLikeSparks(tb *table, columns ...string) {
	t := tb.t
	t.Helper()
	twin := nameTable(t, 2)
	var properties []string
	for _, row := range tb.spark("SHOW TBLPROPERTIES $t").Rows {
		if strings.HasPrefix(row[0], "write.") {
			properties = append(properties, row[0]+"="+row[1])
		}
	}
	twin.spark("CREATE TABLE $t TBLPROPERTIES " + propertyList(properties) + " AS SELECT /*+ COALESCE(1) */ * FROM " + tb.name)

	var checks []string
	for _, column := range columns {
		checks = append(checks, strings.NewReplacer("$a", "a.readable_metrics.`"+column+"`", "$b", "b.readable_metrics.`"+column+"`").
			Replace(`if($a.value_count <=> $b.value_count AND $a.null_value_count <=> $b.null_value_count
				AND $a.nan_value_count <=> $b.nan_value_count
				AND ($a.lower_bound <=> $b.lower_bound OR $a.lower_bound < $b.lower_bound)
				AND ($a.upper_bound <=> $b.upper_bound OR $a.upper_bound > $b.upper_bound),
				'ok', to_json(named_struct('ours', $a, 'spark', $b)))`))
	}
	result := tb.spark("SELECT " + strings.Join(checks, ", ") + " FROM $t.files a, " + twin.name + ".files b")
	require.Len(t, result.Rows, 1)
	for i, column := range columns {
		require.Equal(t, "ok", result.Rows[0][i], "metrics of %s", column)
	}
}

// Spark splits a file at its split offsets, and wrong ones lose or repeat rows.
func TestSplitOffsets(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint, noise string)",
		"write.parquet.row-group-size-bytes=50000", "read.split.target-size=30000", "read.split.open-file-cost=0")
	tb.fill("id, md5(string(id))", 10, 2000)
	tb.judgeBy(func() []string { return tb.digests("true") }).rewrite(binpack)
	// Java hides the offsets unless it also reads the size to check them against.
	require.Equal(t, 1, tb.count("$t.files WHERE size(split_offsets) > 1 AND file_size_in_bytes > 0"))
}

func TestOtherFormatsAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"ORC", "Avro"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			tb := createTable(t, 2, "(id bigint)", "write.format.default="+format)
			tb.fill("id", 2, 10)
			tb.spark("DELETE FROM $t WHERE id = 1")
			tb.unchangedBy("a rewrite of "+format, func() {
				for _, sql := range []string{major, full, binpack} {
					require.Regexp(t, "(?i)"+format, strings.ReplaceAll(tb.sinter(sql).Message, tb.name, ""), sql)
					require.Regexp(t, "(?i)"+format, tb.sinter("EXPLAIN "+sql).Column("reason"), sql)
				}
			})

			tb.spark("ALTER TABLE $t SET TBLPROPERTIES ('write.format.default'='parquet')")
			foreign := tb.liveFiles()
			tb.insert("id", 20, 30)
			tb.insert("id", 30, 40)
			after := tb.judge().rewrite(full).after
			if format == "Avro" {
				require.Len(t, after, 1, "a table of Parquet needs no property")
				return
			}
			require.Len(t, after, 3)
			require.Subset(t, tb.liveFiles(), foreign)
		})
	}
}

func TestFilesFromPyArrow(t *testing.T) {
	t.Parallel()
	definitions, expressions := everyType()
	source := createTable(t, 2, definitions)
	source.insert(expressions, 0, 600)
	rows := func(low int) string {
		return fmt.Sprintf("SELECT * FROM %s WHERE id >= %d AND id < %d", source.name, low, low+100)
	}

	tb := createTable(t, 2, definitions)
	tb.call("pyiceberg_append", peers.Args{"query": rows(0)}, nil)
	tb.call("pyiceberg_append", peers.Args{"query": rows(100)}, nil)
	for i, options := range []peers.Args{
		{},
		{"data_page_version": "2.0", "compression": "gzip", "row_group_size": 30},
		{"use_dictionary": false, "compression": "none", "write_page_index": true, "write_page_checksum": true},
		{"dictionary_pagesize_limit": 100, "data_page_size": 100, "write_batch_size": 10, "compression": "zstd"},
	} {
		options["store_decimal_as_integer"] = true // PyIceberg's add_files takes no other.
		tb.call("pyiceberg_add_file", peers.Args{"query": rows(200 + i*100), "options": options}, nil)
	}

	// The source judges, so that the test does not rest on how Spark reads pyarrow's files.
	want := source.rows()
	answer := tb.sinter(full)
	require.NotContains(t, answer.Message, "fallback")
	require.Len(t, tb.dataFiles(), 1)
	require.Equal(t, want, tb.rows())
	require.Equal(t, want, tb.rowsByPyIceberg())
}
