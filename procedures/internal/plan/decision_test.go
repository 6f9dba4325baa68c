package plan

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// chain returns a main branch of the snapshots 1 to n, which are all old.
func chain(n int64) History {
	h := History{Refs: map[string]table.SnapshotRef{
		table.MainBranch: {SnapshotID: n, SnapshotRefType: table.BranchRef},
	}}
	for id := int64(1); id <= n; id++ {
		h.Snapshots = append(h.Snapshots, table.Snapshot{SnapshotID: id, ParentSnapshotID: new(id - 1), TimestampMs: id})
	}
	return h
}

func TestRecheckSparesButNeverAdds(t *testing.T) {
	request := ExpiryRequest{Now: time.UnixMilli(0).Add(2 * DefaultAge)}
	planned, err := Expiry(chain(3), request)
	require.NoError(t, err)
	snapshots, _ := planned.Expiring()
	require.Equal(t, []int64{1, 2}, snapshots)

	// A new plan would take snapshot 3, and also the tag, which is beyond its age, with snapshot 2.
	later := chain(4)
	later.Refs["late"] = table.SnapshotRef{SnapshotID: 2, SnapshotRefType: table.TagRef, MaxRefAgeMs: new(int64(1))}
	rechecked, err := planned.Recheck(later, request)
	require.NoError(t, err)
	snapshots, refs := rechecked.Expiring()
	require.Equal(t, []int64{1}, snapshots)
	require.Empty(t, refs)
}
