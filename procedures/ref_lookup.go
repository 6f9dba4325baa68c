package procedures

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/suggest"
)

// refChanges gives tags and branches their new values, by name. A nil value drops one.
type refChanges = map[string]*table.SnapshotRef

// findRef returns a tag or branch, if the table has it.
func findRef(m table.Metadata, name string) (table.SnapshotRef, bool) {
	ref, exists := maps.Collect(m.Refs())[name]
	return ref, exists
}

// refByName is findRef for a name that a caller has given. Its error lists the valid names.
func refByName(m table.Metadata, name string) (table.SnapshotRef, error) {
	refs := maps.Collect(m.Refs())
	if ref, ok := refs[name]; ok {
		return ref, nil
	}
	names := slices.Sorted(maps.Keys(refs))
	return table.SnapshotRef{}, fault.Errorf(fault.ErrInvalid, "there is no tag or branch %q%s; the table has: %s",
		name, suggest.Nearest(name, names), strings.Join(names, ", "))
}

func snapshotByID(m table.Metadata, id int64) (*table.Snapshot, error) {
	if s := m.SnapshotByID(id); s != nil {
		return s, nil
	}
	return nil, fault.Errorf(fault.ErrInvalid, "there is no snapshot %d; see the table's snapshots", id)
}

// headOf returns the id of the snapshot that a ref points to, as the value of a row: an int64, or nil.
func headOf(m table.Metadata, ref string) any {
	if s := m.SnapshotByName(ref); s != nil {
		return s.SnapshotID
	}
	return nil
}
