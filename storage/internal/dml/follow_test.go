package dml

import (
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// circular is damaged metadata in which snapshots 2 and 3 are each other's parent.
type circular struct {
	table.Metadata
	t     *testing.T
	looks int
}

func (m *circular) SnapshotByID(id int64) *table.Snapshot {
	m.looks++
	require.Less(m.t, m.looks, 100, "the walk does not end")
	return &table.Snapshot{SnapshotID: id, ParentSnapshotID: new(5 - id)}
}

func TestACycleBreaksTheLineOfSnapshots(t *testing.T) {
	m := &circular{t: t}
	_, ok := snapshotsSince(m, &table.Snapshot{SnapshotID: 1}, m.SnapshotByID(3))
	require.False(t, ok)
}
