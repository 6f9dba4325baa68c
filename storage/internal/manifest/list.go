package manifest

import (
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/avro"
)

// WriteList encodes the manifest list of the snapshot s. New manifests get its sequence number.
// On version 3, manifests of data files that have no row ids get them from s.FirstRowID on,
// and WriteList sets s.AddedRows to the number of ids that it handed out.
func WriteList(version int, s *table.Snapshot, manifests []Manifest) ([]byte, error) {
	var out avro.Writer
	layout := listLayout(version, &out.Encoder)
	out.Start(layout.schema("manifest_file"), listMetadata(version, s))

	if version >= 3 {
		s.AddedRows = new(int64)
	}
	for _, m := range manifests {
		if version >= 2 && !m.Counted() {
			return nil, fmt.Errorf("manifest %s has no counts, which format version %d requires", m.Path, version)
		}
		if m.Sequence == Unset {
			m.Sequence = s.SequenceNumber
		}
		if m.MinSequence == Unset {
			m.MinSequence = s.SequenceNumber
		}
		if version >= 3 && !m.Deletes && m.FirstRowID == nil {
			m.FirstRowID = new(*s.FirstRowID + *s.AddedRows)
			*s.AddedRows += m.Rows[Added] + m.Rows[Existing]
		}
		layout.encode(m)
		out.EndRecord()
	}
	return out.Finish(), nil
}

// listMetadata returns the entries for the header of a manifest list.
func listMetadata(version int, s *table.Snapshot) map[string]string {
	metadata := map[string]string{
		"format-version":     strconv.Itoa(version),
		"snapshot-id":        strconv.FormatInt(s.SnapshotID, 10),
		"parent-snapshot-id": "null",
	}
	if s.ParentSnapshotID != nil {
		metadata["parent-snapshot-id"] = strconv.FormatInt(*s.ParentSnapshotID, 10)
	}
	if version >= 2 {
		metadata["sequence-number"] = strconv.FormatInt(s.SequenceNumber, 10)
	}
	if version >= 3 {
		metadata["first-row-id"] = strconv.FormatInt(*s.FirstRowID, 10)
	}
	return metadata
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
