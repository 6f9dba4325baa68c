package manifest

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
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

// ReadList decodes a manifest list of any format version. The totals are the summary of its
// snapshot, which is the only way to notice a list that has lost its last blocks.
func ReadList(data []byte, totals iceberg.Properties) ([]Manifest, error) {
	var list []Manifest
	r := avro.NewReader(bytes.NewReader(data), int64(len(data)))
	defer r.Close()
	identify(r, listIDs)
	for r.Next() {
		m := Manifest{Spec: Unset, Files: [3]int64{Unset, Unset, Unset}, Rows: [3]int64{Unset, Unset, Unset}}
		r.Record(r.Schema, func(id int, s *avro.Schema) { m.decodeField(&r.Decoder, id, s) })
		if m.Path == "" || m.Spec == Unset {
			r.Fail("a manifest lacks its path or its partition spec")
		}
		list = append(list, m)
	}
	if err := r.Err(); err != nil {
		return nil, err
	}

	// Writers do get totals wrong, so too few files count as damage only if the list also looks cut.
	if r.MayBeCut() {
		counted := Totals(list)
		for _, key := range []string{totalDataFiles, totalDeleteFiles} {
			if n, known := counted[key]; known && n < totals.GetInt64(key, 0) {
				return nil, fmt.Errorf("it seems cut short: it has %d files where its snapshot has %s = %s",
					n, key, totals[key])
			}
		}
	}
	return list, nil
}

// These are keys of a snapshot's summary.
const (
	totalDataFiles   = "total-data-files"
	totalDeleteFiles = "total-delete-files"
	totalRecords     = "total-records"
)

// Totals returns the totals that a snapshot's summary should have, going by its manifest list.
// It returns nil if a manifest has no counts.
func Totals(list []Manifest) map[string]int64 {
	totals := map[string]int64{totalDataFiles: 0, totalDeleteFiles: 0, totalRecords: 0}
	for _, m := range list {
		if !m.Counted() {
			return nil
		}
		files := m.Files[Added] + m.Files[Existing]
		if m.Deletes {
			totals[totalDeleteFiles] += files
		} else {
			totals[totalDataFiles] += files
			totals[totalRecords] += m.Rows[Added] + m.Rows[Existing]
		}
	}
	return totals
}

func (m *Manifest) decodeField(d *avro.Decoder, id int, s *avro.Schema) {
	switch id {
	case manifestPathID:
		m.Path = d.String(s)
	case manifestLengthID:
		m.Length = d.Long(s)
	case manifestSpecID:
		m.Spec = int(d.Long(s))
	case manifestContentID:
		m.Deletes = d.Long(s) != 0
	case manifestSequenceID:
		m.Sequence = d.Long(s)
	case minSequenceID:
		m.MinSequence = d.Long(s)
	case manifestSnapshotID:
		m.SnapshotID = d.Long(s)
	case addedFilesID:
		m.Files[Added] = d.Long(s)
	case existingFilesID:
		m.Files[Existing] = d.Long(s)
	case deletedFilesID:
		m.Files[Deleted] = d.Long(s)
	case addedRowsID:
		m.Rows[Added] = d.Long(s)
	case existingRowsID:
		m.Rows[Existing] = d.Long(s)
	case deletedRowsID:
		m.Rows[Deleted] = d.Long(s)
	case summariesID:
		m.Partitions = []Summary{}
		d.Array(s, func(s *avro.Schema) { m.Partitions = append(m.Partitions, decodeSummary(d, s)) })
	case manifestKeyID:
		m.KeyMetadata = bytes.Clone(d.Bytes(s))
	case manifestFirstRowID:
		m.FirstRowID = new(d.Long(s))
	default:
		d.Skip(s)
	}
}

func decodeSummary(d *avro.Decoder, s *avro.Schema) Summary {
	summary := Summary{HasNull: true} // The field is required, but its absence proves nothing.
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case hasNullID:
			summary.HasNull = d.Bool(s)
		case hasNaNID:
			summary.HasNaN = new(d.Bool(s))
		case summaryLowerID:
			summary.Lower = bytes.Clone(d.Bytes(s))
		case summaryUpperID:
			summary.Upper = bytes.Clone(d.Bytes(s))
		default:
			d.Skip(s)
		}
	})
	return summary
}
