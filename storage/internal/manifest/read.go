package manifest

import (
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/avro"
)

// ReadList decodes a manifest list of any format version. totals is the summary
// of its snapshot, by which a list that has lost its last blocks is told.
func ReadList(data []byte, totals iceberg.Properties) (list []Manifest, _ error) {
	mayBeCut, err := avro.Read(data, func(d *avro.Decoder, s *avro.Schema) {
		m := Manifest{Spec: Unset, Files: [3]int64{Unset, Unset, Unset}, Rows: [3]int64{Unset, Unset, Unset}}
		d.Record(s, func(id int, s *avro.Schema) { m.decode(d, id, s) })
		if m.Path == "" || m.Spec == Unset {
			d.Fail("a manifest lacks its path or its partition spec")
		}
		list = append(list, m)
	})
	// Writers do get totals wrong, so a shortfall alone proves nothing.
	if counted := Totals(list); err == nil && mayBeCut {
		for _, key := range []string{totalDataFiles, totalDeleteFiles} {
			if n, known := counted[key]; known && n < totals.GetInt64(key, 0) {
				return nil, fmt.Errorf("it seems cut short: it has %d files where its snapshot has %s = %s", n, key, totals[key])
			}
		}
	}
	return list, err
}

const (
	totalDataFiles   = "total-data-files"
	totalDeleteFiles = "total-delete-files"
	totalRecords     = "total-records"
)

// Totals returns what a snapshot's summary should say by its manifest list, or
// nil if a manifest has no counts.
func Totals(list []Manifest) map[string]int64 {
	totals := map[string]int64{totalDataFiles: 0, totalDeleteFiles: 0, totalRecords: 0}
	for _, m := range list {
		if !m.Counted() {
			return nil
		}
		if files := m.Files[Added] + m.Files[Existing]; m.Deletes {
			totals[totalDeleteFiles] += files
		} else {
			totals[totalDataFiles] += files
			totals[totalRecords] += m.Rows[Added] + m.Rows[Existing]
		}
	}
	return totals
}

func (m *Manifest) decode(d *avro.Decoder, id int, s *avro.Schema) {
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
		m.KeyMetadata = d.Bytes(s)
	case manifestFirstRowID:
		m.FirstRowID = new(d.Long(s))
	default:
		d.Skip(s)
	}
}

func decodeSummary(d *avro.Decoder, s *avro.Schema) (summary Summary) {
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case hasNullID:
			summary.HasNull = d.Bool(s)
		case hasNaNID:
			summary.HasNaN = new(d.Bool(s))
		case summaryLowerID:
			summary.Lower = d.Bytes(s)
		case summaryUpperID:
			summary.Upper = d.Bytes(s)
		default:
			d.Skip(s)
		}
	})
	return summary
}

// Read decodes the live entries of a manifest, with what they inherit from m.
// Partition values are as Avro holds them: see avro.Decoder.Primitive.
func Read(data []byte, m Manifest) ([]*Entry, error) { return read(data, m, false) }

// ReadAll is Read with the deleted entries too, whose sequence numbers may be Unset.
func ReadAll(data []byte, m Manifest) ([]*Entry, error) { return read(data, m, true) }

func read(data []byte, m Manifest, withDeleted bool) (_ []*Entry, err error) {
	var live, all []*Entry
	if len(m.KeyMetadata) > 0 {
		return nil, errors.New("it is encrypted")
	}
	_, err = avro.Read(data, func(d *avro.Decoder, s *avro.Schema) {
		e := decodeEntry(d, s)
		if e.Status != Deleted {
			live = append(live, e)
		} else {
			_ = e.inherit(m) // Nothing relies on a deleted entry, so it may be incomplete.
		}
		if withDeleted {
			all = append(all, e)
		}
	})
	if err != nil {
		return nil, err
	}
	// Without a count of live files, only the length shows that blocks are missing.
	if (!m.Counted() || m.CountedEmpty()) && int64(len(data)) < m.Length {
		return nil, fmt.Errorf("it has %d bytes where the manifest list records %d", len(data), m.Length)
	}
	if want := max(m.Files[Added], 0) + max(m.Files[Existing], 0); int64(len(live)) < want {
		return nil, fmt.Errorf("it has %d live files where the manifest list counts %d", len(live), want)
	}
	nextRowID := m.FirstRowID
	for _, e := range live {
		if err := e.inherit(m); err != nil {
			return nil, err
		}
		if nextRowID != nil && e.Content == Data && e.FirstRowID == nil {
			e.FirstRowID = nextRowID
			nextRowID = new(*nextRowID + e.Rows)
		}
	}
	if withDeleted {
		return all, nil
	}
	return live, nil
}

func (e *Entry) inherit(m Manifest) error {
	if e.SnapshotID == Unset {
		e.SnapshotID = m.SnapshotID
	}
	// In version 1 every sequence number is 0.
	inherits := e.Status == Added || m.Sequence == 0
	if e.Sequence == Unset && inherits {
		e.Sequence = m.Sequence
	}
	if e.FileSequence == Unset && inherits {
		e.FileSequence = m.Sequence
	}
	switch {
	case e.Sequence < 0:
		return fmt.Errorf("%s has no sequence number", e.Path)
	case (e.Content != Data) != m.Deletes:
		return fmt.Errorf("%s is in the wrong kind of manifest", e.Path)
	}
	return nil
}

// An encoded is a field that is decoded only if someone asks.
type encoded struct {
	id     int
	schema *avro.Schema
	data   []byte
}

func decodeEntry(d *avro.Decoder, s *avro.Schema) *Entry {
	e := &Entry{Status: Unset, SnapshotID: Unset, Sequence: Unset, FileSequence: Unset, Rows: Unset, Size: Unset}
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case statusID:
			e.Status = Status(d.Long(s))
		case snapshotID:
			e.SnapshotID = d.Long(s)
		case sequenceID:
			e.Sequence = d.Long(s)
		case fileSequenceID:
			e.FileSequence = d.Long(s)
		case dataFileID:
			e.decodeFile(d, s)
		default:
			d.Skip(s)
		}
	})
	if e.Status < Existing || e.Status > Deleted || e.Content < Data || e.Content > EqualityDeletes || e.Path == "" || e.Rows < 0 || e.Size < 0 {
		d.Fail("an entry lacks a valid status, content, path, record count or size")
	}
	return e
}

func (e *Entry) decodeFile(d *avro.Decoder, s *avro.Schema) {
	metrics := make([]encoded, 0, 6)
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case contentID:
			e.Content = Content(d.Long(s))
		case pathID:
			e.Path = d.String(s)
		case formatID:
			e.Format = d.String(s)
		case partitionID:
			e.Partition = map[int]any{}
			for _, id := range s.FieldIDs() {
				e.Partition[id] = nil
			}
			d.Record(s, func(id int, s *avro.Schema) { e.Partition[id] = d.Primitive(s) })
		case rowsID:
			e.Rows = d.Long(s)
		case sizeID:
			e.Size = d.Long(s)
		case columnSizesID, valueCountsID, nullCountsID, nanCountsID, lowerID, upperID:
			metrics = append(metrics, encoded{id, s, d.Skip(s)})
		case keyMetadataID:
			e.KeyMetadata = d.Bytes(s)
		case splitOffsetsID:
			d.Array(s, func(s *avro.Schema) { e.SplitOffsets = append(e.SplitOffsets, d.Long(s)) })
		case equalityIDsID:
			d.Array(s, func(s *avro.Schema) { e.EqualityIDs = append(e.EqualityIDs, int(d.Long(s))) })
		case sortOrderID:
			e.SortOrderID = new(d.Long(s))
		case firstRowID:
			e.FirstRowID = new(d.Long(s))
		case referencedID:
			e.ReferencedDataFile = new(d.String(s))
		case contentOffsetID:
			e.ContentOffset = new(d.Long(s))
		case contentSizeID:
			e.ContentSize = new(d.Long(s))
		default:
			d.Skip(s)
		}
	})
	e.Metrics = func() Metrics { return decodeMetrics(metrics) }
}

func decodeMetrics(fields []encoded) (m Metrics) {
	counts := map[int]*map[int]int64{columnSizesID: &m.ColumnSizes, valueCountsID: &m.ValueCounts, nullCountsID: &m.NullCounts, nanCountsID: &m.NaNCounts}
	for _, f := range fields {
		switch f.id {
		case lowerID:
			m.Lower = decodeMap(f, (*avro.Decoder).Bytes)
		case upperID:
			m.Upper = decodeMap(f, (*avro.Decoder).Bytes)
		default:
			*counts[f.id] = decodeMap(f, (*avro.Decoder).Long)
		}
	}
	return m
}

// decodeMap returns nil for a map of the wrong shape: metrics are optional.
func decodeMap[V any](f encoded, value func(*avro.Decoder, *avro.Schema) V) map[int]V {
	d := avro.NewDecoder(f.data)
	m := map[int]V{}
	d.Array(f.schema, func(s *avro.Schema) {
		key := Unset
		d.Record(s, func(_ int, s *avro.Schema) {
			if key == Unset {
				key = int(d.Long(s))
			} else {
				m[key] = value(d, s)
			}
		})
	})
	if d.Err() != nil {
		return nil
	}
	return m
}
