package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/avro"
)

// WriteList encodes the manifest list of a snapshot. New manifests get its
// sequence number. On version 3, data manifests without row ids get them from
// its FirstRowID on, and WriteList sets its AddedRows to the number handed out.
func WriteList(version int, s *table.Snapshot, manifests []Manifest) ([]byte, error) {
	metadata := map[string]string{
		"format-version": strconv.Itoa(version), "snapshot-id": strconv.FormatInt(s.SnapshotID, 10), "parent-snapshot-id": "null",
	}
	if s.ParentSnapshotID != nil {
		metadata["parent-snapshot-id"] = strconv.FormatInt(*s.ParentSnapshotID, 10)
	}
	if version >= 2 {
		metadata["sequence-number"] = strconv.FormatInt(s.SequenceNumber, 10)
	}
	if version >= 3 {
		metadata["first-row-id"] = strconv.FormatInt(*s.FirstRowID, 10)
		s.AddedRows = new(int64)
	}
	var out avro.Writer
	fields, encode := layout(version, listColumns(&out.Encoder))
	out.Start(record("manifest_file", fields...), metadata)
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
		encode(m)
		out.EndRecord()
	}
	return out.Finish(), nil
}

func listColumns(out *avro.Encoder) []column[Manifest] {
	// Counts are optional in version 1 and required later.
	count := func(name string, id int, typ string, of func(Manifest) int64) []column[Manifest] {
		return []column[Manifest]{
			{1, 1, optional(name, id, typ), func(m Manifest) { orUnset(out, of(m)) }},
			{2, newest, required(name, id, typ), func(m Manifest) { out.Long(of(m)) }},
		}
	}
	summary := record("r508", required("contains_null", hasNullID, boolType), optional("contains_nan", hasNaNID, boolType),
		optional("lower_bound", summaryLowerID, bytesType), optional("upper_bound", summaryUpperID, bytesType))
	return slices.Concat(
		[]column[Manifest]{
			{1, newest, required("manifest_path", manifestPathID, stringType), func(m Manifest) { out.String(m.Path) }},
			{1, newest, required("manifest_length", manifestLengthID, longType), func(m Manifest) { out.Long(m.Length) }},
			{1, newest, required("partition_spec_id", manifestSpecID, intType), func(m Manifest) { out.Long(int64(m.Spec)) }},
			{2, newest, required("content", manifestContentID, intType), func(m Manifest) { out.Long(map[bool]int64{true: 1}[m.Deletes]) }},
			{2, newest, required("sequence_number", manifestSequenceID, longType), func(m Manifest) { out.Long(m.Sequence) }},
			{2, newest, required("min_sequence_number", minSequenceID, longType), func(m Manifest) { out.Long(m.MinSequence) }},
			{1, newest, required("added_snapshot_id", manifestSnapshotID, longType), func(m Manifest) { out.Long(m.SnapshotID) }},
		},
		count("added_files_count", addedFilesID, intType, func(m Manifest) int64 { return m.Files[Added] }),
		count("existing_files_count", existingFilesID, intType, func(m Manifest) int64 { return m.Files[Existing] }),
		count("deleted_files_count", deletedFilesID, intType, func(m Manifest) int64 { return m.Files[Deleted] }),
		count("added_rows_count", addedRowsID, longType, func(m Manifest) int64 { return m.Rows[Added] }),
		count("existing_rows_count", existingRowsID, longType, func(m Manifest) int64 { return m.Rows[Existing] }),
		count("deleted_rows_count", deletedRowsID, longType, func(m Manifest) int64 { return m.Rows[Deleted] }),
		[]column[Manifest]{
			{1, newest, optional("partitions", summariesID, listOf(508, summary)), func(m Manifest) { encodeSummaries(out, m.Partitions) }},
			{1, newest, optional("key_metadata", manifestKeyID, bytesType), func(m Manifest) { orNil(out, m.KeyMetadata) }},
			{3, newest, optional("first_row_id", manifestFirstRowID, longType), func(m Manifest) { avro.Optional(out, m.FirstRowID, out.Long) }},
		},
	)
}

func encodeSummaries(out *avro.Encoder, summaries []Summary) {
	if out.Present(summaries != nil) {
		avro.Array(out, summaries, func(s Summary) {
			out.Bool(s.HasNull)
			avro.Optional(out, s.HasNaN, out.Bool)
			orNil(out, s.Lower)
			orNil(out, s.Upper)
		})
	}
}
