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

// A layout describes an Avro record that is written from a T. Each field's schema is added
// together with the function that encodes it, so that the two cannot drift apart.
type layout[T any] struct {
	fields   []string // their schemas, in JSON
	encoders []func(T)
}

func (l *layout[T]) add(field string, encode func(T)) {
	l.fields = append(l.fields, field)
	l.encoders = append(l.encoders, encode)
}

// schema returns the schema of the record, under a name.
func (l *layout[T]) schema(name string) string { return record(name, l.fields...) }

func (l *layout[T]) encode(v T) {
	for _, encode := range l.encoders {
		encode(v)
	}
}

// A Writer builds one manifest in memory.
type Writer struct {
	out      avro.Writer
	layout   *layout[*Entry]
	fields   []partitionField
	ranges   []valueRange // of each of the fields, over the entries so far
	values   []any        // the partition of the entry being encoded
	manifest Manifest
}

// NewWriter starts a manifest of data files, or of delete files, for the snapshot with the given id.
func NewWriter(
	version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool, snapshot int64,
) (*Writer, error) {
	w := &Writer{
		ranges:   make([]valueRange, len(spec.Fields)),
		manifest: Manifest{Spec: spec.ID, Deletes: deletes, SnapshotID: snapshot, Sequence: Unset, MinSequence: Unset},
	}
	for _, f := range spec.Fields {
		field, err := newPartitionField(f)
		if err != nil {
			return nil, err
		}
		w.fields = append(w.fields, field)
	}

	metadata, err := manifestMetadata(version, schema, spec, deletes)
	if err != nil {
		return nil, err
	}
	w.layout = w.entryLayout(version)
	w.out.Start(w.layout.schema("manifest_entry"), metadata)
	return w, nil
}

// manifestMetadata returns the entries for the header of a manifest.
func manifestMetadata(
	version int, schema *iceberg.Schema, spec *partition.Spec, deletes bool,
) (map[string]string, error) {
	columns := withoutDefaults(schema.Fields())
	schemaJSON, err := json.Marshal(iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, columns...))
	if err != nil {
		return nil, fmt.Errorf("encode the schema: %w", err)
	}

	specFields := []iceberg.PartitionField{} // It must not be nil, which would be written as null.
	for _, f := range spec.Fields {
		specFields = append(specFields, f.PartitionField)
	}
	specJSON, err := json.Marshal(specFields)
	if err != nil {
		return nil, fmt.Errorf("encode the partition spec: %w", err)
	}

	content := "data"
	if deletes {
		content = "deletes"
	}
	return map[string]string{
		"schema":            string(schemaJSON),
		"schema-id":         strconv.Itoa(schema.ID),
		"partition-spec":    string(specJSON),
		"partition-spec-id": strconv.Itoa(spec.ID),
		"format-version":    strconv.Itoa(version),
		"content":           content,
	}, nil
}

// withoutDefaults returns a copy of fields without default values, at any depth. iceberg-go does
// not always write them in a form that Java can parse, and no reader takes them from a manifest.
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
			list.Element = withoutDefaults(t.Fields())[0].Type
			fields[i].Type = &list
		case *iceberg.MapType:
			keyAndValue := withoutDefaults(t.Fields())
			m := *t
			m.KeyType = keyAndValue[0].Type
			m.ValueType = keyAndValue[1].Type
			fields[i].Type = &m
		}
	}
	return fields
}

// entryLayout returns the record of a manifest in a format version.
func (w *Writer) entryLayout(version int) *layout[*Entry] {
	out := &w.out.Encoder
	l := new(layout[*Entry])
	l.add(required("status", statusID, intType), func(e *Entry) { out.Long(int64(e.Status)) })
	if version == 1 {
		l.add(required("snapshot_id", snapshotID, longType), func(e *Entry) { out.Long(e.SnapshotID) })
	} else {
		l.add(optional("snapshot_id", snapshotID, longType), func(e *Entry) { encodeOrUnset(out, e.SnapshotID) })
		l.add(optional("sequence_number", sequenceID, longType), func(e *Entry) { encodeOrUnset(out, e.Sequence) })
		l.add(optional("file_sequence_number", fileSequenceID, longType), func(e *Entry) {
			encodeOrUnset(out, e.FileSequence)
		})
	}
	file := w.fileLayout(version)
	l.add(required("data_file", dataFileID, file.schema("r2")), file.encode)
	return l
}

// fileLayout returns the part of an entry that describes its file. The spec calls it data_file,
// even for a delete file.
func (w *Writer) fileLayout(version int) *layout[*Entry] {
	var partitionFields []string
	for _, f := range w.fields {
		partitionFields = append(partitionFields, optional(avroName(f.Name), f.FieldID, f.avroType))
	}
	partitionType := record("r102", partitionFields...)

	out := &w.out.Encoder
	l := new(layout[*Entry])
	if version >= 2 {
		l.add(required("content", contentID, intType), func(e *Entry) { out.Long(int64(e.Content)) })
	}
	l.add(required("file_path", pathID, stringType), func(e *Entry) { out.String(e.Path) })
	l.add(required("file_format", formatID, stringType), func(e *Entry) { out.String(e.Format) })
	l.add(required("partition", partitionID, partitionType), func(*Entry) { w.encodePartition() })
	l.add(required("record_count", rowsID, longType), func(e *Entry) { out.Long(e.Rows) })
	l.add(required("file_size_in_bytes", sizeID, longType), func(e *Entry) { out.Long(e.Size) })
	if version == 1 {
		// Version 1 requires this field, which nothing uses. Java writes the same number.
		const blockSize = 64 << 20
		l.add(required("block_size_in_bytes", blockSizeID, longType), func(*Entry) { out.Long(blockSize) })
	}
	addMetrics(l, out)
	l.add(optional("key_metadata", keyMetadataID, bytesType), func(e *Entry) { encodeOrNil(out, e.KeyMetadata) })
	l.add(optional("split_offsets", splitOffsetsID, listOf(133, longType)), func(e *Entry) {
		encodeList(out, e.SplitOffsets)
	})
	if version >= 2 {
		l.add(optional("equality_ids", equalityIDsID, listOf(136, intType)), func(e *Entry) {
			encodeList(out, e.EqualityIDs)
		})
	}
	l.add(optional("sort_order_id", sortOrderID, intType), func(e *Entry) {
		avro.Optional(out, e.SortOrderID, out.Long)
	})
	if version >= 3 {
		l.add(optional("first_row_id", firstRowID, longType), func(e *Entry) {
			avro.Optional(out, e.FirstRowID, out.Long)
		})
	}
	if version >= 2 {
		l.add(optional("referenced_data_file", referencedID, stringType), func(e *Entry) {
			avro.Optional(out, e.ReferencedDataFile, out.String)
		})
	}
	if version >= 3 {
		l.add(optional("content_offset", contentOffsetID, longType), func(e *Entry) {
			avro.Optional(out, e.ContentOffset, out.Long)
		})
		l.add(optional("content_size_in_bytes", contentSizeID, longType), func(e *Entry) {
			avro.Optional(out, e.ContentSize, out.Long)
		})
	}
	return l
}

// addMetrics adds the six fields of column statistics.
func addMetrics(l *layout[*Entry], out *avro.Encoder) {
	var m Metrics // The first field decodes these for the other five.
	l.add(optional("column_sizes", columnSizesID, mapOf(117, longType)), func(e *Entry) {
		m = e.Metrics()
		encodeMap(out, m.ColumnSizes, out.Long)
	})
	l.add(optional("value_counts", valueCountsID, mapOf(119, longType)), func(*Entry) {
		encodeMap(out, m.ValueCounts, out.Long)
	})
	l.add(optional("null_value_counts", nullCountsID, mapOf(121, longType)), func(*Entry) {
		encodeMap(out, m.NullCounts, out.Long)
	})
	l.add(optional("nan_value_counts", nanCountsID, mapOf(138, longType)), func(*Entry) {
		encodeMap(out, m.NaNCounts, out.Long)
	})
	l.add(optional("lower_bounds", lowerID, mapOf(126, bytesType)), func(*Entry) { encodeMap(out, m.Lower, out.Bytes) })
	l.add(optional("upper_bounds", upperID, mapOf(129, bytesType)), func(*Entry) { encodeMap(out, m.Upper, out.Bytes) })
}

// encodeOrUnset encodes an optional long, which is null if n is Unset.
func encodeOrUnset(out *avro.Encoder, n int64) {
	if out.Present(n != Unset) {
		out.Long(n)
	}
}

// encodeOrNil encodes optional bytes. A slice that is empty but not nil is not null.
func encodeOrNil(out *avro.Encoder, b []byte) {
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

// Add appends an entry. It fills nothing in: a number that is Unset is written as null, to be inherited.
func (w *Writer) Add(e *Entry) error {
	if err := w.setPartition(e.Partition); err != nil {
		return fmt.Errorf("the partition of %s: %w", e.Path, err)
	}
	w.layout.encode(e)
	w.out.EndRecord()

	m := &w.manifest
	m.Files[e.Status]++
	m.Rows[e.Status] += e.Rows
	if e.Status == Deleted || e.Sequence == Unset {
		return nil
	}
	if m.MinSequence == Unset || e.Sequence < m.MinSequence {
		m.MinSequence = e.Sequence
	}
	return nil
}

// Size estimates the size of the manifest so far.
func (w *Writer) Size() int64 { return w.out.Size() }

// Finish returns the bytes of the manifest, and its record for the manifest list.
// The caller is to store the bytes at location.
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
