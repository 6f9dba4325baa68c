package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A column pairs a field's schema with its encoding, so that the two cannot drift.
type column[T any] struct {
	since, until int // the format versions that have it
	schema       string
	encode       func(T)
}

const newest = 3

// layout returns the fields of a format version, and a function that encodes them.
func layout[T any](version int, columns []column[T]) (fields []string, encode func(T)) {
	columns = slices.DeleteFunc(columns, func(c column[T]) bool { return version < c.since || version > c.until })
	for _, c := range columns {
		fields = append(fields, c.schema)
	}
	return fields, func(v T) {
		for _, c := range columns {
			c.encode(v)
		}
	}
}

// A Writer builds one manifest.
type Writer struct {
	out      avro.Writer
	fields   []partitionField
	ranges   []valueRange
	encode   func(*Entry)
	values   []any // of the entry being encoded
	manifest Manifest
}

// NewWriter starts a manifest of data files, or of delete files, for a snapshot.
func NewWriter(version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool, snapshot int64) (*Writer, error) {
	w := &Writer{
		ranges:   make([]valueRange, len(spec.Fields)),
		manifest: Manifest{Spec: spec.ID, Deletes: deletes, SnapshotID: snapshot, Sequence: Unset, MinSequence: Unset},
	}
	specFields := []iceberg.PartitionField{}
	for _, f := range spec.Fields {
		field, err := newPartitionField(f)
		if err != nil {
			return nil, err
		}
		w.fields = append(w.fields, field)
		specFields = append(specFields, f.PartitionField)
	}
	schemaJSON, err := json.Marshal(iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, withoutDefaults(schema.Fields())...))
	if err != nil {
		return nil, fmt.Errorf("encode the schema: %w", err)
	}
	specJSON, err := json.Marshal(specFields)
	if err != nil {
		return nil, fmt.Errorf("encode the partition spec: %w", err)
	}
	fields, encode := layout(version, w.entryColumns(version))
	w.encode = encode
	w.out.Start(record("manifest_entry", fields...), map[string]string{
		"schema": string(schemaJSON), "schema-id": strconv.Itoa(schema.ID),
		"partition-spec": string(specJSON), "partition-spec-id": strconv.Itoa(spec.ID),
		"format-version": strconv.Itoa(version), "content": map[bool]string{false: "data", true: "deletes"}[deletes],
	})
	return w, nil
}

// withoutDefaults clears defaults, which iceberg-go does not always write in a
// form that Java can parse, and which no reader takes from a manifest.
func withoutDefaults(fields []iceberg.NestedField) []iceberg.NestedField {
	fields = slices.Clone(fields)
	for i, f := range fields {
		fields[i].InitialDefault = nil
		fields[i].WriteDefault = nil
		switch t := f.Type.(type) {
		case *iceberg.StructType:
			fields[i].Type = &iceberg.StructType{FieldList: withoutDefaults(t.FieldList)}
		case *iceberg.ListType:
			list := *t
			list.Element, fields[i].Type = withoutDefaults(t.Fields())[0].Type, &list
		case *iceberg.MapType:
			m := *t
			parts := withoutDefaults(t.Fields())
			m.KeyType, m.ValueType, fields[i].Type = parts[0].Type, parts[1].Type, &m
		}
	}
	return fields
}

func (w *Writer) entryColumns(version int) []column[*Entry] {
	out := &w.out.Encoder
	fields, encodeFile := layout(version, w.fileColumns())
	return []column[*Entry]{
		{1, newest, required("status", statusID, intType), func(e *Entry) { out.Long(int64(e.Status)) }},
		{1, 1, required("snapshot_id", snapshotID, longType), func(e *Entry) { out.Long(e.SnapshotID) }},
		{2, newest, optional("snapshot_id", snapshotID, longType), func(e *Entry) { orUnset(out, e.SnapshotID) }},
		{2, newest, optional("sequence_number", sequenceID, longType), func(e *Entry) { orUnset(out, e.Sequence) }},
		{2, newest, optional("file_sequence_number", fileSequenceID, longType), func(e *Entry) { orUnset(out, e.FileSequence) }},
		{1, newest, required("data_file", dataFileID, record("r2", fields...)), encodeFile},
	}
}

func (w *Writer) fileColumns() []column[*Entry] {
	out := &w.out.Encoder
	var partitionFields []string
	for _, f := range w.fields {
		partitionFields = append(partitionFields, optional(avroName(f.Name), f.FieldID, f.avro))
	}
	// Version 1 requires this long-unused field. Java writes the same number.
	const blockSize = 64 << 20
	var m Metrics
	return []column[*Entry]{
		{2, newest, required("content", contentID, intType), func(e *Entry) { out.Long(int64(e.Content)) }},
		{1, newest, required("file_path", pathID, stringType), func(e *Entry) { out.String(e.Path) }},
		{1, newest, required("file_format", formatID, stringType), func(e *Entry) { out.String(e.Format) }},
		{1, newest, required("partition", partitionID, record("r102", partitionFields...)), func(*Entry) { w.encodePartition() }},
		{1, newest, required("record_count", rowsID, longType), func(e *Entry) { out.Long(e.Rows) }},
		{1, newest, required("file_size_in_bytes", sizeID, longType), func(e *Entry) { out.Long(e.Size) }},
		{1, 1, required("block_size_in_bytes", blockSizeID, longType), func(*Entry) { out.Long(blockSize) }},
		{1, newest, optional("column_sizes", columnSizesID, byField(117, longType)), func(e *Entry) {
			m = e.Metrics()
			encodeMap(out, m.ColumnSizes, out.Long)
		}},
		{1, newest, optional("value_counts", valueCountsID, byField(119, longType)), func(*Entry) { encodeMap(out, m.ValueCounts, out.Long) }},
		{1, newest, optional("null_value_counts", nullCountsID, byField(121, longType)), func(*Entry) { encodeMap(out, m.NullCounts, out.Long) }},
		{1, newest, optional("nan_value_counts", nanCountsID, byField(138, longType)), func(*Entry) { encodeMap(out, m.NaNCounts, out.Long) }},
		{1, newest, optional("lower_bounds", lowerID, byField(126, bytesType)), func(*Entry) { encodeMap(out, m.Lower, out.Bytes) }},
		{1, newest, optional("upper_bounds", upperID, byField(129, bytesType)), func(*Entry) { encodeMap(out, m.Upper, out.Bytes) }},
		{1, newest, optional("key_metadata", keyMetadataID, bytesType), func(e *Entry) { orNil(out, e.KeyMetadata) }},
		{1, newest, optional("split_offsets", splitOffsetsID, listOf(133, longType)), func(e *Entry) { encodeList(out, e.SplitOffsets) }},
		{2, newest, optional("equality_ids", equalityIDsID, listOf(136, intType)), func(e *Entry) { encodeList(out, e.EqualityIDs) }},
		{1, newest, optional("sort_order_id", sortOrderID, intType), func(e *Entry) { avro.Optional(out, e.SortOrderID, out.Long) }},
		{3, newest, optional("first_row_id", firstRowID, longType), func(e *Entry) { avro.Optional(out, e.FirstRowID, out.Long) }},
		{2, newest, optional("referenced_data_file", referencedID, stringType), func(e *Entry) { avro.Optional(out, e.ReferencedDataFile, out.String) }},
		{3, newest, optional("content_offset", contentOffsetID, longType), func(e *Entry) { avro.Optional(out, e.ContentOffset, out.Long) }},
		{3, newest, optional("content_size_in_bytes", contentSizeID, longType), func(e *Entry) { avro.Optional(out, e.ContentSize, out.Long) }},
	}
}

func orUnset(out *avro.Encoder, n int64) {
	if out.Present(n != Unset) {
		out.Long(n)
	}
}

func orNil(out *avro.Encoder, b []byte) {
	if out.Present(b != nil) {
		out.Bytes(b)
	}
}

func encodeList[N int | int64](out *avro.Encoder, numbers []N) {
	if out.Present(numbers != nil) {
		avro.Array(out, numbers, func(n N) { out.Long(int64(n)) })
	}
}

func encodeMap[V any](out *avro.Encoder, m map[int]V, value func(V)) {
	if out.Present(m != nil) {
		avro.Array(out, slices.Sorted(maps.Keys(m)), func(id int) {
			out.Long(int64(id))
			value(m[id])
		})
	}
}

// Add appends an entry as it is.
func (w *Writer) Add(e *Entry) error {
	if err := w.takePartition(e.Partition); err != nil {
		return fmt.Errorf("the partition of %s: %w", e.Path, err)
	}
	w.encode(e)
	w.out.EndRecord()
	m := &w.manifest
	m.Files[e.Status]++
	m.Rows[e.Status] += e.Rows
	if e.Status != Deleted && e.Sequence != Unset && (m.MinSequence == Unset || e.Sequence < m.MinSequence) {
		m.MinSequence = e.Sequence
	}
	return nil
}

// Size estimates the size of the manifest so far.
func (w *Writer) Size() int64 { return w.out.Size() }

// Finish returns the file, and its entry for the manifest list.
func (w *Writer) Finish(location string) ([]byte, Manifest, error) {
	data := w.out.Finish()
	m := w.manifest
	m.Path = location
	m.Length = int64(len(data))
	m.Partitions = []Summary{}
	for _, r := range w.ranges {
		summary, err := r.summary()
		if err != nil {
			return nil, Manifest{}, err
		}
		m.Partitions = append(m.Partitions, summary)
	}
	return data, m, nil
}
