package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A file is one entry of a manifest.
type file = *snapshot.File

// files returns the table that has a row for each live file in the wanted manifests.
func files(wanted func(manifest.Manifest) bool) func(source, scope) metadataTable {
	return func(src source, sc scope) metadataTable {
		columns := append(src.fileColumns(), readableMetrics(src.metadata.CurrentSchema()))
		return newTable(columns, cloned(src.walkFiles(sc, wanted, snapshot.Scan)))
	}
}

// entries has a row for each entry of a manifest, even one that records a file's removal.
func entries(src source, sc scope) metadataTable {
	columns := []column[file]{
		{"status", intType, func(f file) any { return int32(f.Entry.Status) }},
		{"snapshot_id", longType, func(f file) any { return f.Entry.SnapshotID }},
		{"sequence_number", longType, func(f file) any { return nullIfUnset(f.Entry.Sequence) }},
		{"file_sequence_number", longType, func(f file) any { return nullIfUnset(f.Entry.FileSequence) }},
		structOf("data_file", src.fileColumns()),
		readableMetrics(src.metadata.CurrentSchema()),
	}
	return newTable(columns, cloned(src.walkFiles(sc, anyManifest, snapshot.ScanAll)))
}

// cloned makes a walk's files outlast it. The bounds in a row point into its file.
func cloned(files walk[file]) walk[file] {
	return func(ctx context.Context, yield func(file) error) error {
		return files(ctx, func(f file) error { return yield(f.Clone()) })
	}
}

func nullIfUnset(n int64) any {
	if n == manifest.Unset {
		return nil
	}
	return n
}

func (src source) fileColumns() []column[file] {
	first := []column[file]{
		{"content", intType, func(f file) any { return int32(f.Entry.Content) }},
		{"file_path", stringType, func(f file) any { return f.Path }},
		{"file_format", stringType, func(f file) any { return strings.ToUpper(f.Entry.Format) }},
		{"spec_id", intType, func(f file) any { return int32(f.Partition.Spec.ID) }},
	}
	partitionStruct := partitionColumn(src.specs, func(f file) partition.Tuple { return f.Partition })
	rest := []column[file]{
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
	}
	return slices.Concat(first, partitionStruct, rest)
}

// byField turns metrics by field id into a map as a row holds it.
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

// list turns numbers into a list as a row holds it.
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

// readableMetrics returns a struct that has the metrics of each primitive column, in order of name.
func readableMetrics(schema *iceberg.Schema) column[file] {
	byName := map[string]column[file]{}
	for _, id := range schema.FieldIDs() {
		name, _ := schema.FindColumnName(id)
		typ, _ := schema.FindTypeByID(id)
		if _, ok := typ.(iceberg.PrimitiveType); ok {
			byName[name] = structOf(name, columnMetrics(id, typ))
		}
	}

	var columns []column[file]
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		columns = append(columns, byName[name])
	}
	return structOf("readable_metrics", columns)
}

// columnMetrics returns a file's metrics of one column, with the bounds decoded as values of its type.
func columnMetrics(id int, typ iceberg.Type) []column[file] {
	count := func(c manifest.Count) any {
		if c.Known {
			return c.N
		}
		return nil
	}
	return []column[file]{
		{"column_size", longType, func(f file) any { return count(f.Column(id).Size) }},
		{"value_count", longType, func(f file) any { return count(f.Column(id).Values) }},
		{"null_value_count", longType, func(f file) any { return count(f.Column(id).Nulls) }},
		{"nan_value_count", longType, func(f file) any { return count(f.Column(id).NaNs) }},
		{"lower_bound", typ, func(f file) any { return readableBound(typ, f.Column(id).Lower) }},
		{"upper_bound", typ, func(f file) any { return readableBound(typ, f.Column(id).Upper) }},
	}
}

// readableBound returns a bound as a value of its column's type. That of shapes is a corner of their box.
func readableBound(typ iceberg.Type, bound []byte) any {
	if shape.KindOf(typ) == shape.None {
		return primitive.Decode(typ, bound)
	}
	if corner := shape.Corner(bound); corner != nil {
		return corner
	}
	return nil
}
