package manifest

import (
	"errors"
	"fmt"

	"github.com/sinter/sinter/storage/internal/avro"
)

// Read decodes the live entries of a manifest, and fills in what they inherit from m.
// Partition values are as Avro holds them: see avro.Decoder.Primitive.
func Read(data []byte, m Manifest) ([]*Entry, error) { return read(data, m, false) }

// ReadAll is like Read, but includes the deleted entries, whose sequence numbers may be Unset.
func ReadAll(data []byte, m Manifest) ([]*Entry, error) { return read(data, m, true) }

func read(data []byte, m Manifest, withDeleted bool) ([]*Entry, error) {
	if len(m.KeyMetadata) > 0 {
		return nil, errors.New("it is encrypted")
	}

	var live, all []*Entry
	_, err := avro.Read(data, func(d *avro.Decoder, s *avro.Schema) {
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
	if err := m.checkComplete(len(data), len(live)); err != nil {
		return nil, err
	}

	// Files without a first row id of their own take consecutive ranges from the manifest's.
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

// checkComplete fails if a manifest has lost its last blocks, which Avro itself does not show.
func (m Manifest) checkComplete(size, liveFiles int) error {
	// Without a count of live files, only the length can show it.
	hasCount := m.Counted() && !m.CountedEmpty()
	if !hasCount && int64(size) < m.Length {
		return fmt.Errorf("it has %d bytes where the manifest list records %d", size, m.Length)
	}
	want := max(m.Files[Added], 0) + max(m.Files[Existing], 0)
	if int64(liveFiles) < want {
		return fmt.Errorf("it has %d live files where the manifest list counts %d", liveFiles, want)
	}
	return nil
}

// inherit fills in the numbers that e takes from its manifest, and checks that the two fit.
func (e *Entry) inherit(m Manifest) error {
	if e.SnapshotID == Unset {
		e.SnapshotID = m.SnapshotID
	}
	// Only a file that was added with the manifest has the manifest's sequence number.
	// The exception is a manifest from version 1, in which every sequence number is 0.
	inherits := e.Status == Added || m.Sequence == 0
	if e.Sequence == Unset && inherits {
		e.Sequence = m.Sequence
	}
	if e.FileSequence == Unset && inherits {
		e.FileSequence = m.Sequence
	}

	if e.Sequence < 0 {
		return fmt.Errorf("%s has no sequence number", e.Path)
	}
	isDeleteFile := e.Content != Data
	if isDeleteFile != m.Deletes {
		return fmt.Errorf("%s is in the wrong kind of manifest", e.Path)
	}
	return nil
}

// An encodedField is a field whose decoding is put off until someone asks for it.
type encodedField struct {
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

	validStatus := e.Status >= Existing && e.Status <= Deleted
	validContent := e.Content >= Data && e.Content <= EqualityDeletes
	if !validStatus || !validContent || e.Path == "" || e.Rows < 0 || e.Size < 0 {
		d.Fail("an entry lacks a valid status, content, path, record count or size")
	}
	return e
}

func (e *Entry) decodeFile(d *avro.Decoder, s *avro.Schema) {
	metrics := make([]encodedField, 0, 6)
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case contentID:
			e.Content = Content(d.Long(s))
		case pathID:
			e.Path = d.String(s)
		case formatID:
			e.Format = d.String(s)
		case partitionID:
			// Record skips null fields, and a NULL value must be told from a missing one.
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
			metrics = append(metrics, encodedField{id: id, schema: s, data: d.Skip(s)})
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

func decodeMetrics(fields []encodedField) Metrics {
	var m Metrics
	for _, f := range fields {
		switch f.id {
		case columnSizesID:
			m.ColumnSizes = decodeMap(f, (*avro.Decoder).Long)
		case valueCountsID:
			m.ValueCounts = decodeMap(f, (*avro.Decoder).Long)
		case nullCountsID:
			m.NullCounts = decodeMap(f, (*avro.Decoder).Long)
		case nanCountsID:
			m.NaNCounts = decodeMap(f, (*avro.Decoder).Long)
		case lowerID:
			m.Lower = decodeMap(f, (*avro.Decoder).Bytes)
		case upperID:
			m.Upper = decodeMap(f, (*avro.Decoder).Bytes)
		}
	}
	return m
}

// decodeMap decodes a map by field id, which is stored as an array of records with a key and
// a value. Statistics are optional, so a map of the wrong shape gives nil and not an error.
func decodeMap[V any](f encodedField, value func(*avro.Decoder, *avro.Schema) V) map[int]V {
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
