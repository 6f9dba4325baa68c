package metafile

import (
	"errors"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// A snapshot is the text of a snapshot, which is known to decode, with the few
// fields that are needed of every one.
type snapshot struct {
	text       string
	id         int64
	parent     int64
	hasParent  bool
	sequence   int64
	millis     int64
	firstRowID int64 // 0 if it has none
}

// errUnusual says that a quick reader has met what it leaves to iceberg-go, which reads
// the item again and alone decides whether it is valid.
var errUnusual = errors.New("not in the usual form")

// scanSnapshot checks the next snapshot, and keeps its text.
func scanSnapshot(s *scanner) (snapshot, error) {
	s.peek()
	start := s.at
	fields, err := s.snapshot(nil)
	if err != nil {
		return snapshot{}, err
	}

	kept := snapshot{
		text:     s.text[start:s.at],
		id:       fields.SnapshotID,
		sequence: fields.SequenceNumber,
		millis:   fields.TimestampMs,
	}
	if fields.ParentSnapshotID != nil {
		kept.parent = *fields.ParentSnapshotID
		kept.hasParent = true
	}
	if fields.FirstRowID != nil {
		kept.firstRowID = *fields.FirstRowID
	}
	return kept, nil
}

// stub returns what history.Index.Stubs promises of a snapshot.
func (s snapshot) stub() table.Snapshot {
	stub := table.Snapshot{SnapshotID: s.id, SequenceNumber: s.sequence, TimestampMs: s.millis}
	if s.hasParent {
		stub.ParentSnapshotID = new(s.parent)
	}
	return stub
}

// decode returns the whole snapshot.
func (s snapshot) decode() table.Snapshot {
	// Its strings are cut from a copy, or one that a caller keeps would hold the whole file in memory.
	text := scanner{text: strings.Clone(s.text)}
	const usualKeys = 14
	decoded, _ := text.snapshot(make(iceberg.Properties, usualKeys)) // scanSnapshot has read it without error.
	return decoded
}

// snapshot reads a snapshot. Its summary's properties go into the given map. With nil, they
// are only checked, and the snapshot may come without them.
func (s *scanner) snapshot(properties iceberg.Properties) (table.Snapshot, error) {
	start := s.at
	if usual, err := s.usualSnapshot(properties); err == nil {
		return usual, nil
	}
	s.at = start
	var unusual table.Snapshot
	err := s.decode(&unusual)
	return unusual, err
}

// usualSnapshot is snapshot for the form that today's writers use, and fails on any other.
func (s *scanner) usualSnapshot(properties iceberg.Properties) (table.Snapshot, error) {
	var (
		read           table.Snapshot
		hasID, hasTime bool
	)
	err := s.object(func(key string) (err error) {
		switch key {
		case "snapshot-id":
			read.SnapshotID, err = s.integer()
			hasID = true
		case "timestamp-ms":
			read.TimestampMs, err = s.integer()
			hasTime = true
		case "sequence-number":
			read.SequenceNumber, err = s.integer()
		case "parent-snapshot-id":
			read.ParentSnapshotID, err = scanOptional[int64](s)
		case "schema-id":
			read.SchemaID, err = scanOptional[int](s)
		case "first-row-id":
			read.FirstRowID, err = scanOptional[int64](s)
		case "added-rows":
			read.AddedRows, err = scanOptional[int64](s)
		case "manifest-list":
			read.ManifestList, err = s.string()
		case "summary":
			read.Summary, err = s.usualSummary(properties)
		default:
			err = errUnusual
		}
		return err
	})
	if !hasID || !hasTime {
		return table.Snapshot{}, errUnusual
	}
	return read, err
}

// scanOptional reads an integer for a field that is nil when absent.
func scanOptional[T int | int64](s *scanner) (*T, error) {
	n, err := s.integer()
	return new(T(n)), err
}

// usualSummary reads a summary that has an operation, and only strings.
func (s *scanner) usualSummary(properties iceberg.Properties) (*table.Summary, error) {
	clear(properties) // Of two summaries in one snapshot, the last counts.
	var operation string
	err := s.object(func(key string) error {
		value, err := s.string()
		if key == "operation" {
			operation = value
		} else if properties != nil {
			properties[key] = value
		}
		return err
	})
	if operation == "" {
		return nil, errUnusual
	}
	return &table.Summary{Operation: table.Operation(operation), Properties: properties}, err
}

// scanLogEntry reads an entry of the snapshot log.
func scanLogEntry(s *scanner) (table.SnapshotLogEntry, error) {
	start := s.at
	var usual table.SnapshotLogEntry
	err := s.object(func(key string) (err error) {
		switch key {
		case "snapshot-id":
			usual.SnapshotID, err = s.integer()
		case "timestamp-ms":
			usual.TimestampMs, err = s.integer()
		default:
			err = errUnusual
		}
		return err
	})
	if err == nil {
		return usual, nil
	}

	s.at = start
	var unusual table.SnapshotLogEntry
	err = s.decode(&unusual)
	return unusual, err
}
