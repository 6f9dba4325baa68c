package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// withoutIDs takes the ids that match a pattern from a file's schema, whose length stays.
func withoutIDs(file []byte, pattern string) []byte {
	return regexp.MustCompile(`-id("(?::(?:`+pattern+`)\}))`).ReplaceAll(file, []byte(`-no$1`))
}

func TestFieldsWithoutIDsAreReadAsByJava(t *testing.T) {
	list, file := sample(t, newestVersion)
	wantList, err := ReadList(list, nil)
	require.NoError(t, err)
	want, err := readAll(file, wantList[0])
	require.NoError(t, err)

	gotList, err := ReadList(withoutIDs(list, `\d+`), nil)
	require.NoError(t, err)
	require.Equal(t, wantList, gotList)

	const keysAndValues = `11[789]|12[012679]|13[089]`
	for _, pattern := range []string{`\d+`, keysAndValues} {
		stripped := withoutIDs(file, pattern)
		require.NotEqual(t, file, stripped)
		got, err := readAll(stripped, wantList[0])
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	got, err := readAll(withoutIDs(file, fmt.Sprint(splitOffsetsID)), wantList[0])
	require.NoError(t, err)
	require.Nil(t, got[0].SplitOffsets, "beside fields with ids, a name does not count")
}

// oneEntry returns a reader at the only entry of a manifest. Its format is an enum, its partition is one
// timestamp in milliseconds, and it uses one record type twice. id returns the attribute for a field's id.
func oneEntry(t *testing.T, id func(int) string) *Reader {
	field := func(name string, n int, typ string) string {
		return fmt.Sprintf(`{"name":%q,"type":%s%s}`, name, typ, id(n))
	}
	pair := record("pair", field("key", 119, intType), field("value", 120, longType))
	at := field("status", 1000, `{"type":"long","logicalType":"timestamp-millis"}`)
	file := record("file",
		field("file_path", pathID, stringType),
		field("file_format", formatID, `{"type":"enum","name":"f","symbols":["AVRO","PARQUET"]}`),
		field("partition", partitionID, record("p", at)),
		field("record_count", rowsID, intType),
		field("file_size_in_bytes", sizeID, intType),
		field("value_counts", valueCountsID, `{"type":"array","items":`+pair+`}`),
		field("null_value_counts", nullCountsID, `{"type":"array","items":"pair"}`))

	var w avro.Writer
	w.Start(record("entry", field("status", statusID, intType), field("data_file", dataFileID, file)), nil)
	w.Long(int64(Added))
	w.String("f")
	for _, n := range []int64{1, 7, 5, 9, 0, 1, 1, 2, 0} {
		w.Long(n)
	}
	w.EndRecord()
	data := w.Finish()

	r := NewReader(bytes.NewReader(data), int64(len(data)), Manifest{})
	t.Cleanup(r.Close)
	require.True(t, r.Next())
	return r
}

func TestUnusualTypesAreReadAsByJava(t *testing.T) {
	spec := &partition.Spec{Fields: []partition.Field{{
		Type:           iceberg.PrimitiveTypes.Timestamp,
		PartitionField: iceberg.PartitionField{FieldID: 1000, Name: "status", Transform: iceberg.IdentityTransform{}},
	}}}
	for _, format := range []string{`,"field-id":%d`, `,"field-id":"%d"`, `,"other-id":%d`} {
		r := oneEntry(t, func(id int) string { return fmt.Sprintf(format, id) })
		require.Equal(t, Parquet, r.Entry.Format)
		require.Equal(t, map[int]int64{1: 2}, r.Entry.Stats.Metrics().NullCounts)
		part, err := r.Partition(spec)
		require.NoError(t, err)
		require.Equal(t, []any{iceberg.Timestamp(7000)}, part.Values)
	}

	// Java would take a value under another id for NULL, and other engines would not.
	r := oneEntry(t, func(id int) string { return fmt.Sprintf(`,"field-id":%d`, min(id, 999)) })
	_, err := r.Partition(spec)
	require.ErrorContains(t, err, "partition field status has no value")
}
