package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

type file = *snapshot.File

func files(wanted func(manifest.Manifest) bool) func(Source, reach) Table {
	return func(src Source, r reach) Table {
		return newTable(append(src.fileColumns(), readableMetrics(src.Metadata.CurrentSchema())), src.files(r, wanted, snapshot.Read))
	}
}

func entries(src Source, r reach) Table {
	number := func(n int64) any {
		if n == manifest.Unset {
			return nil
		}
		return n
	}
	return newTable([]column[file]{
		{"status", intType, func(f file) any { return int32(f.Entry.Status) }},
		{"snapshot_id", longType, func(f file) any { return f.Entry.SnapshotID }},
		{"sequence_number", longType, func(f file) any { return number(f.Entry.Sequence) }},
		{"file_sequence_number", longType, func(f file) any { return number(f.Entry.FileSequence) }},
		structOf("data_file", src.fileColumns()),
		readableMetrics(src.Metadata.CurrentSchema()),
	}, src.files(r, anyManifest, snapshot.ReadAll))
}

func (src Source) fileColumns() []column[file] {
	return slices.Concat([]column[file]{
		{"content", intType, func(f file) any { return int32(f.Entry.Content) }},
		{"file_path", stringType, func(f file) any { return f.Path }},
		{"file_format", stringType, func(f file) any { return strings.ToUpper(f.Entry.Format) }},
		{"spec_id", intType, func(f file) any { return int32(f.Partition.Spec.ID) }},
	}, partitionColumn(src.specs, func(f file) partition.Tuple { return f.Partition }), []column[file]{
		{"record_count", longType, func(f file) any { return f.Rows }},
		{"file_size_in_bytes", longType, func(f file) any { return f.Entry.Size }},
		{"column_sizes", mapOf(intType, longType), func(f file) any { return byField(f.Metrics().ColumnSizes) }},
		{"value_counts", mapOf(intType, longType), func(f file) any { return byField(f.Metrics().ValueCounts) }},
		{"null_value_counts", mapOf(intType, longType), func(f file) any { return byField(f.Metrics().NullCounts) }},
		{"nan_value_counts", mapOf(intType, longType), func(f file) any { return byField(f.Metrics().NaNCounts) }},
		{"lower_bounds", mapOf(intType, binaryType), func(f file) any { return byField(f.Metrics().Lower) }},
		{"upper_bounds", mapOf(intType, binaryType), func(f file) any { return byField(f.Metrics().Upper) }},
		// Key metadata unlocks an encrypted file, so it is never shown.
		{"key_metadata", binaryType, func(file) any { return nil }},
		{"split_offsets", listOf(longType), func(f file) any { return list[int64](f.Entry.SplitOffsets) }},
		{"equality_ids", listOf(intType), func(f file) any { return list[int32](f.Entry.EqualityIDs) }},
		{"sort_order_id", intType, func(f file) any { return intOrNull(f.Entry.SortOrderID) }},
		{"first_row_id", longType, func(f file) any { return orNull(f.Entry.FirstRowID) }},
		{"referenced_data_file", stringType, func(f file) any { return orNull(f.Entry.ReferencedDataFile) }},
		{"content_offset", longType, func(f file) any { return orNull(f.Entry.ContentOffset) }},
		{"content_size_in_bytes", longType, func(f file) any { return orNull(f.Entry.ContentSize) }},
	})
}

func byField[V any](m map[int]V) any {
	if m == nil {
		return nil
	}
	pairs := [][2]any{}
	for _, id := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, [2]any{int32(id), m[id]})
	}
	return pairs
}

func list[To int32 | int64, From int | int64](numbers []From) any {
	if numbers == nil {
		return nil
	}
	values := make([]any, len(numbers))
	for i, n := range numbers {
		values[i] = To(n)
	}
	return values
}

// readableMetrics has a struct for each primitive column, in order of name.
func readableMetrics(schema *iceberg.Schema) column[file] {
	byName := map[string]column[file]{}
	for _, id := range schema.FieldIDs() {
		name, _ := schema.FindColumnName(id)
		typ, _ := schema.FindTypeByID(id)
		if _, primitive := typ.(iceberg.PrimitiveType); !primitive {
			continue
		}
		count := func(m map[int]int64) any {
			if n, ok := m[id]; ok {
				return n
			}
			return nil
		}
		byName[name] = structOf(name, []column[file]{
			{"column_size", longType, func(f file) any { return count(f.Metrics().ColumnSizes) }},
			{"value_count", longType, func(f file) any { return count(f.Metrics().ValueCounts) }},
			{"null_value_count", longType, func(f file) any { return count(f.Metrics().NullCounts) }},
			{"nan_value_count", longType, func(f file) any { return count(f.Metrics().NaNCounts) }},
			{"lower_bound", typ, func(f file) any { return primitive.Decode(typ, f.Metrics().Lower[id]) }},
			{"upper_bound", typ, func(f file) any { return primitive.Decode(typ, f.Metrics().Upper[id]) }},
		})
	}
	var columns []column[file]
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		columns = append(columns, byName[name])
	}
	return structOf("readable_metrics", columns)
}
