package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

// maxTuples is how many partitions a Reader remembers.
const maxTuples = 4096

// A Reader decodes the entries of a manifest one at a time, into the same memory.
type Reader struct {
	// Entry is the current entry, with what it inherits filled in. The next call of Next
	// overwrites it and all that it points to, other than strings. See Entry.Clone.
	Entry Entry
	// Ordinal is the entry's position in the manifest, from 0. Deleted entries count too.
	Ordinal int

	in        *avro.Reader
	byName    bool // whether the file's fields have no ids
	manifest  Manifest
	size      int64 // of the file
	live      int   // how many live entries there were so far
	nextRowID int64

	// These are the current entry's partition, as the file has it.
	partitionSchema  *avro.Schema
	encodedPartition []byte
	tuples           map[string]partition.Tuple // by their encoding

	// The entry points into these.
	format        string
	stats         statsBuilder
	splitOffsets  []int64
	equalityIDs   []int
	sortOrderID   int64
	firstRowID    int64
	referenced    string
	contentOffset int64
	contentSize   int64
}

// NewReader starts to read the manifest m from a file of the given size.
func NewReader(in io.Reader, size int64, m Manifest) *Reader {
	r := &Reader{Ordinal: -1, in: avro.NewReader(in, size), manifest: m, size: size}
	r.byName = identify(r.in, entryIDs)
	r.in.ReadFixedAsJava()
	if m.FirstRowID != nil {
		r.nextRowID = *m.FirstRowID
	}
	return r
}

// SpecID returns the id of the partition spec that the manifest's header names. The earliest name none, and mean 0.
func (r *Reader) SpecID() (int, error) {
	id, err := strconv.Atoi(cmp.Or(r.in.SpecID, "0"))
	if err != nil {
		return 0, r.damaged(fmt.Errorf("its partition-spec-id is %.20q", r.in.SpecID))
	}
	return id, nil
}

// Close gives up the reader's memory, after which its entry is not valid. It does not close the file.
func (r *Reader) Close() { r.in.Close() }

// Next moves to the next entry, and returns false if there is none or the manifest is damaged.
// It includes deleted entries, whose sequence numbers may be Unset.
func (r *Reader) Next() bool {
	if len(r.manifest.KeyMetadata) > 0 || !r.in.Next() {
		return false
	}
	r.Ordinal++
	r.decodeEntry(&r.in.Decoder, r.in.Schema)

	e := &r.Entry
	err := e.inherit(&r.manifest)
	if e.Status == Deleted {
		return r.in.Err() == nil // Nothing relies on a deleted entry, so it may be incomplete.
	}
	if err != nil {
		r.in.Fail(err.Error())
	}
	r.live++

	// Files without a first row id of their own take consecutive ranges from the manifest's.
	if r.manifest.FirstRowID != nil && e.Content == Data && e.FirstRowID == nil {
		e.FirstRowID = store(&r.firstRowID, r.nextRowID)
		r.nextRowID += e.Rows
	}
	return r.in.Err() == nil
}

// Err says, once Next has returned false, whether the manifest is damaged or has lost entries.
func (r *Reader) Err() error {
	if len(r.manifest.KeyMetadata) > 0 {
		return r.damaged(errors.New("it is encrypted"))
	}
	if err := r.in.Err(); err != nil {
		return r.damaged(err)
	}
	if err := r.manifest.checkComplete(r.size, r.live); err != nil {
		return r.damaged(err)
	}
	return nil
}

func (r *Reader) damaged(err error) error {
	return fault.Errorf(fault.ErrDamaged, "manifest %s is damaged: %w", r.manifest.Path, err)
}

// Partition returns the current entry's partition, which stays valid. The spec is the manifest's.
// Entries of one partition share its memory.
func (r *Reader) Partition(spec *partition.Spec) (partition.Tuple, error) {
	if part, ok := r.tuples[string(r.encodedPartition)]; ok {
		return part, nil
	}

	byID, err := r.partitionValues(spec)
	if err != nil {
		return partition.Tuple{}, r.damaged(err)
	}
	part, err := spec.Tuple(byID)
	if err != nil {
		// Replacing a table can give an old partition field a new type.
		return partition.Tuple{}, fault.Errorf(fault.ErrUnsupported,
			"manifest %s does not fit the table's schema: %w", r.manifest.Path, err)
	}

	if r.tuples == nil || len(r.tuples) == maxTuples {
		r.tuples = map[string]partition.Tuple{}
	}
	r.tuples[string(r.encodedPartition)] = part
	return part, nil
}

// partitionValues decodes the current entry's partition into its values by field id.
func (r *Reader) partitionValues(spec *partition.Spec) (map[int]any, error) {
	byID := map[int]any{}
	schema := r.partitionSchema
	if schema == nil {
		return byID, nil
	}
	if r.byName {
		schema = schema.WithIDs(partitionIDs(spec))
	}

	// Record skips null fields, and a NULL value must be told from a missing one.
	for _, id := range schema.FieldIDs() {
		byID[id] = nil
	}
	d := avro.NewDecoder(r.encodedPartition)
	d.Record(schema, func(id int, s *avro.Schema) {
		if s.Logical == "timestamp-millis" {
			const microsPerMilli = 1000
			byID[id] = d.Long(s) * microsPerMilli
		} else {
			byID[id] = d.Primitive(s)
		}
	})
	return byID, d.Err()
}

// checkComplete fails if a manifest has lost its last blocks, which Avro itself does not show.
func (m Manifest) checkComplete(size int64, liveFiles int) error {
	// Then it has lost nothing, whatever the counts say. ClickHouse has written the whole table's there.
	if size == m.Length {
		return nil
	}
	// Without a count of live files, only the length can show it.
	hasCount := m.Counted() && !m.CountedEmpty()
	if !hasCount && size < m.Length {
		return fmt.Errorf("it has %d bytes where the manifest list records %d", size, m.Length)
	}
	want := max(m.Files[Added], 0) + max(m.Files[Existing], 0)
	if int64(liveFiles) < want {
		return fmt.Errorf("it has %d live files where the manifest list counts %d", liveFiles, want)
	}
	return nil
}

// inherit fills in the numbers that e takes from its manifest, and checks that the two fit.
func (e *Entry) inherit(m *Manifest) error {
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

func (r *Reader) decodeEntry(d *avro.Decoder, s *avro.Schema) {
	e := &r.Entry
	*e = Entry{Status: Unset, SnapshotID: Unset, Sequence: Unset, FileSequence: Unset, Rows: Unset, Size: Unset}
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
			r.decodeFile(d, s)
		default:
			d.Skip(s)
		}
	})

	validStatus := e.Status >= Existing && e.Status <= Deleted
	validContent := e.Content >= Data && e.Content <= EqualityDeletes
	if !validStatus || !validContent || e.Path == "" || e.Rows < 0 || e.Size < 0 {
		d.Fail("an entry lacks a valid status, content, path, record count or size")
	}
}

func (r *Reader) decodeFile(d *avro.Decoder, s *avro.Schema) {
	e := &r.Entry
	r.partitionSchema = nil
	r.encodedPartition = nil
	d.Record(s, func(id int, s *avro.Schema) {
		switch id {
		case contentID:
			e.Content = Content(d.Long(s))
		case pathID:
			e.Path = d.String(s)
		case formatID:
			if format := d.Text(s); string(format) != r.format {
				r.format = string(format)
			}
			e.Format = r.format
		case partitionID:
			r.partitionSchema = s
			r.encodedPartition = d.Skip(s)
		case rowsID:
			e.Rows = d.Long(s)
		case sizeID:
			e.Size = d.Long(s)
		case columnSizesID, valueCountsID, nullCountsID, nanCountsID, lowerID, upperID:
			r.stats.set(id, s, d.Skip(s))
		case keyMetadataID:
			e.KeyMetadata = d.Bytes(s)
		case splitOffsetsID:
			e.SplitOffsets = decodeList(d, s, &r.splitOffsets)
		case equalityIDsID:
			e.EqualityIDs = decodeList(d, s, &r.equalityIDs)
		case sortOrderID:
			e.SortOrderID = store(&r.sortOrderID, d.Long(s))
		case firstRowID:
			e.FirstRowID = store(&r.firstRowID, d.Long(s))
		case referencedID:
			e.ReferencedDataFile = store(&r.referenced, d.String(s))
		case contentOffsetID:
			e.ContentOffset = store(&r.contentOffset, d.Long(s))
		case contentSizeID:
			e.ContentSize = store(&r.contentSize, d.Long(s))
		default:
			d.Skip(s)
		}
	})
	e.Stats = r.stats.finish()
}

// store puts v at p, and returns p.
func store[T any](p *T, v T) *T {
	*p = v
	return p
}

// decodeList decodes an array of numbers into the memory of buf. It returns nil for an empty one.
func decodeList[N int | int64](d *avro.Decoder, s *avro.Schema, buf *[]N) []N {
	*buf = (*buf)[:0]
	d.Array(s, func(s *avro.Schema) { *buf = append(*buf, N(d.Long(s))) })
	if len(*buf) == 0 {
		return nil
	}
	return *buf
}
