package kernel

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// wideFile returns a file of a few rows with many columns, whose chunks are mostly dictionary.
func wideFile(t *testing.T) (fields []iceberg.NestedField, rows [][]any, file []byte) {
	for id := 1; id <= 100; id++ {
		fields = append(fields, field(id, fmt.Sprint("c", id), types.String))
	}
	for i := range 30 {
		rows = append(rows, slices.Repeat([]any{fmt.Sprintf("value %02d", i)}, len(fields)))
	}
	file, _ = write(t, fields, nil, rows)
	return fields, rows, file
}

func TestLittleMemoryDoesNotShrinkTheRowGroupsOfAWideSort(t *testing.T) {
	const files = 24
	fields, rows, file := wideFile(t)
	var d disk
	job := d.job(t, fields, nil, slices.Repeat([]Source{d.source(file, len(rows))}, files)...)
	job.Budget = budget.New(2<<20, 2)
	order := Order{Fields: []sorting.Field{{ID: 1}}, Growth: 1, Placed: func([]uint64) error { return nil }}
	outputs, _, err := Sort(t.Context(), job, order)
	require.NoError(t, err)

	var want [][]any
	for _, row := range rows {
		want = append(want, slices.Repeat([][]any{row}, files)...)
	}
	checkFile(t, d.outputs[0].Bytes(), outputs[0], fields, want)
	require.Len(t, outputs[0].SplitOffsets, 1)
}

func TestLittleMemoryDoesNotShrinkTheRowGroupsOfAWideTable(t *testing.T) {
	const files = 24
	fields, rows, file := wideFile(t)
	var d disk
	rewrite := func(memory int64, props iceberg.Properties) Output {
		job := d.job(t, fields, props, slices.Repeat([]Source{d.source(file, len(rows))}, files)...)
		job.Budget = budget.New(memory, 2)
		outputs, _ := d.rewrite(t, job, slices.Repeat(rows, files))
		require.Len(t, outputs, 1)
		return outputs[0]
	}
	severalGroups := parquetProps("row-group-size-bytes", fmt.Sprint(files*len(file)/6))
	for _, props := range []iceberg.Properties{nil, severalGroups} {
		ample := rewrite(1<<30, props)
		tight := rewrite(4<<20, props)
		require.Len(t, tight.SplitOffsets, len(ample.SplitOffsets))
		require.InEpsilon(t, ample.Size, tight.Size, 0.05)
	}
}

func TestHugeValuesAreWrittenAndRewritten(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "s", types.String)}
	huge := strings.Repeat("zéro ", 2<<20)
	rows := [][]any{{"a"}, {"a"}, {huge}, {nil}, {"b"}}
	for _, props := range []iceberg.Properties{
		parquetProps("compression-codec", "zstd", "page-version", "v1"),
		parquetProps("compression-codec", "zstd", "page-version", "v2"),
		parquetProps("compression-codec", "snappy", "page-version", "v2"),
	} {
		file, _ := write(t, fields, parquetProps("compression-codec", "lz4_raw"), rows)
		var d disk
		src := d.source(file, len(rows))
		d.rewrite(t, d.job(t, fields, props, src, src), slices.Repeat(rows, 2))
	}
}
