// Package metafile reads, updates and writes the JSON of a table's metadata file.
//
// Nearly all of a large metadata file is the table's history: its snapshots, and the log
// of when each was current. Most work needs one or two of those snapshots. But a commit
// reads and writes the whole file, and one that takes longer than the pauses of a
// streaming writer never lands.
//
// So this package handles the history itself, and leaves the rest to iceberg-go. [Parse]
// checks every snapshot in one quick pass, and keeps it as text that is decoded on demand.
// [Update] shows iceberg-go only the snapshots that the updates can touch. [Encode] copies
// the text. The results are those of iceberg-go on the whole file, which the tests compare.
// They differ only where Java is more lenient, and where the table's times are ahead of our clock.
package metafile

import (
	"iter"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

// A file is a table.Metadata that keeps its snapshots as text. It never changes.
type file struct {
	// Metadata has all but the history, of which it knows only some stubs and the end
	// of the log. So file overrides every method that deals with either.
	table.Metadata
	parts
	byID map[int64]int // indexes into snapshots
	size int           // see Size
}

var _ history.Index = (*file)(nil)

// parts are the pieces of a metadata file's text.
type parts struct {
	others    object // all but the history
	snapshots []snapshot
	log       []table.SnapshotLogEntry
}

// The keys of the table's id and of its history in a metadata file.
const (
	uuidKey      = "table-uuid"
	snapshotsKey = "snapshots"
	logKey       = "snapshot-log"
)

// Size returns about how long the text is that m keeps. It is 0 unless m stems from Parse.
func Size(m table.Metadata) int {
	if f, ok := m.(*file); ok {
		return f.size
	}
	return 0
}

// Snapshots implements table.Metadata.
func (f *file) Snapshots() []table.Snapshot {
	all := make([]table.Snapshot, len(f.snapshots))
	for i, s := range f.snapshots {
		all[i] = s.decode()
	}
	return all
}

// SnapshotByID implements table.Metadata.
func (f *file) SnapshotByID(id int64) *table.Snapshot {
	i, ok := f.byID[id]
	if !ok {
		return nil
	}
	return new(f.snapshots[i].decode())
}

// SnapshotByName implements table.Metadata.
func (f *file) SnapshotByName(name string) *table.Snapshot {
	return f.fill(f.Metadata.SnapshotByName(name))
}

// CurrentSnapshot implements table.Metadata.
func (f *file) CurrentSnapshot() *table.Snapshot {
	return f.fill(f.Metadata.CurrentSnapshot())
}

// fill returns the snapshot that a stub stands for, or nil for nil.
func (f *file) fill(stub *table.Snapshot) *table.Snapshot {
	if stub == nil {
		return nil
	}
	return f.SnapshotByID(stub.SnapshotID)
}

// SnapshotLogs implements table.Metadata.
func (f *file) SnapshotLogs() iter.Seq[table.SnapshotLogEntry] { return slices.Values(f.log) }

// Equals implements table.Metadata. It is slow, since iceberg-go compares only what it has parsed itself.
func (f *file) Equals(other table.Metadata) bool {
	if otherFile, ok := other.(*file); ok {
		parsed, err := otherFile.parseAsJava()
		if err != nil {
			return false
		}
		other = parsed
	}
	parsed, err := f.parseAsJava()
	return err == nil && parsed.Equals(other)
}

// MarshalJSON implements json.Marshaler, as iceberg-go's own metadata does.
func (f *file) MarshalJSON() ([]byte, error) { return f.encode(), nil }

// Stubs implements history.Index.
func (f *file) Stubs() []table.Snapshot {
	all := make([]table.Snapshot, len(f.snapshots))
	for i, s := range f.snapshots {
		all[i] = s.stub()
	}
	return all
}

// WithKey implements history.Index.
func (f *file) WithKey(key string) []table.Snapshot {
	var found []table.Snapshot
	for _, s := range f.snapshots {
		// Only an escape can spell the key in another way.
		if !strings.Contains(s.text, key) && !strings.Contains(s.text, `\`) {
			continue
		}
		if decoded := s.decode(); history.Summary(&decoded, key) != "" {
			found = append(found, decoded)
		}
	}
	return found
}
