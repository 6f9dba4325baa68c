package manifest

import (
	"github.com/sinter/sinter/storage/internal/avro"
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

// entryLayout returns the record of a manifest in a format version.
func (c *Encoder) entryLayout(version int) *layout[*Entry] {
	out := &c.out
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
	file := c.fileLayout(version)
	l.add(required("data_file", dataFileID, file.schema("r2")), file.encode)
	return l
}

// fileLayout returns the part of an entry that describes its file. The spec calls it data_file,
// even for a delete file.
func (c *Encoder) fileLayout(version int) *layout[*Entry] {
	var partitionFields []string
	for _, f := range c.fields {
		partitionFields = append(partitionFields, optional(avroName(f.Name), f.FieldID, f.avroType))
	}
	partitionType := record("r102", partitionFields...)

	out := &c.out
	l := new(layout[*Entry])
	if version >= 2 {
		l.add(required("content", contentID, intType), func(e *Entry) { out.Long(int64(e.Content)) })
	}
	l.add(required("file_path", pathID, stringType), func(e *Entry) { out.String(e.Path) })
	l.add(required("file_format", formatID, stringType), func(e *Entry) { out.String(e.Format) })
	l.add(required("partition", partitionID, partitionType), func(*Entry) { out.Fixed(c.encodedPartition.Encoded()) })
	l.add(required("record_count", rowsID, longType), func(e *Entry) { out.Long(e.Rows) })
	l.add(required("file_size_in_bytes", sizeID, longType), func(e *Entry) { out.Long(e.Size) })
	if version == 1 {
		// Version 1 requires this field, which nothing uses. Java writes the same number.
		const blockSize = 64 << 20
		l.add(required("block_size_in_bytes", blockSizeID, longType), func(*Entry) { out.Long(blockSize) })
	}
	addStats(l, out)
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

// addStats adds the six fields of column statistics, which an entry holds already encoded.
func addStats(l *layout[*Entry], out *avro.Encoder) {
	for _, f := range statsFields {
		l.fields = append(l.fields, optional(f.name, f.id, mapOf(f.keyID, f.valueType)))
	}
	l.encoders = append(l.encoders, func(e *Entry) { out.Fixed(e.Stats.orNulls()) })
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

// listLayout returns the record of a manifest list in a format version.
func listLayout(version int, out *avro.Encoder) *layout[Manifest] {
	l := new(layout[Manifest])
	l.add(required("manifest_path", manifestPathID, stringType), func(m Manifest) { out.String(m.Path) })
	l.add(required("manifest_length", manifestLengthID, longType), func(m Manifest) { out.Long(m.Length) })
	l.add(required("partition_spec_id", manifestSpecID, intType), func(m Manifest) { out.Long(int64(m.Spec)) })
	if version >= 2 {
		l.add(required("content", manifestContentID, intType), func(m Manifest) {
			if m.Deletes {
				out.Long(1)
			} else {
				out.Long(0)
			}
		})
		l.add(required("sequence_number", manifestSequenceID, longType), func(m Manifest) { out.Long(m.Sequence) })
		l.add(required("min_sequence_number", minSequenceID, longType), func(m Manifest) { out.Long(m.MinSequence) })
	}
	l.add(required("added_snapshot_id", manifestSnapshotID, longType), func(m Manifest) { out.Long(m.SnapshotID) })

	// The counts are optional in version 1, and required later.
	addCount := func(name string, id int, typ string, count func(Manifest) int64) {
		if version == 1 {
			l.add(optional(name, id, typ), func(m Manifest) { encodeOrUnset(out, count(m)) })
		} else {
			l.add(required(name, id, typ), func(m Manifest) { out.Long(count(m)) })
		}
	}
	addCount("added_files_count", addedFilesID, intType, func(m Manifest) int64 { return m.Files[Added] })
	addCount("existing_files_count", existingFilesID, intType, func(m Manifest) int64 { return m.Files[Existing] })
	addCount("deleted_files_count", deletedFilesID, intType, func(m Manifest) int64 { return m.Files[Deleted] })
	addCount("added_rows_count", addedRowsID, longType, func(m Manifest) int64 { return m.Rows[Added] })
	addCount("existing_rows_count", existingRowsID, longType, func(m Manifest) int64 { return m.Rows[Existing] })
	addCount("deleted_rows_count", deletedRowsID, longType, func(m Manifest) int64 { return m.Rows[Deleted] })

	summary := summaryLayout(out)
	l.add(optional("partitions", summariesID, listOf(508, summary.schema("r508"))), func(m Manifest) {
		if out.Present(m.Partitions != nil) {
			avro.Array(out, m.Partitions, summary.encode)
		}
	})
	l.add(optional("key_metadata", manifestKeyID, bytesType), func(m Manifest) { encodeOrNil(out, m.KeyMetadata) })
	if version >= 3 {
		l.add(optional("first_row_id", manifestFirstRowID, longType), func(m Manifest) {
			avro.Optional(out, m.FirstRowID, out.Long)
		})
	}
	return l
}

func summaryLayout(out *avro.Encoder) *layout[Summary] {
	l := new(layout[Summary])
	l.add(required("contains_null", hasNullID, boolType), func(s Summary) { out.Bool(s.HasNull) })
	l.add(optional("contains_nan", hasNaNID, boolType), func(s Summary) { avro.Optional(out, s.HasNaN, out.Bool) })
	l.add(optional("lower_bound", summaryLowerID, bytesType), func(s Summary) { encodeOrNil(out, s.Lower) })
	l.add(optional("upper_bound", summaryUpperID, bytesType), func(s Summary) { encodeOrNil(out, s.Upper) })
	return l
}
