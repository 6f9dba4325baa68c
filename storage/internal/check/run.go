package check

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// Check looks for damage in every snapshot. It reads manifests and footers, and
// with deep every row, which it holds to the bounds in the manifests.
func Run(ctx context.Context, t *loaded.Table, deep bool) (Report, error) {
	report, err := Table(ctx, t.State.Files, t.Budget, t.State.Metadata, deep)
	if err != nil {
		return Report{}, err
	}
	now, err := t.Catalog().Load(ctx, t.Name())
	if err != nil {
		return Report{}, err
	}
	// An expiry may have deleted files under the check, which is no damage.
	report.Findings = slices.DeleteFunc(report.Findings, func(f Finding) bool {
		return t.Metadata().SnapshotByID(f.Snapshot) != nil && now.Metadata.SnapshotByID(f.Snapshot) == nil
	})
	if head := t.Metadata().CurrentSnapshot(); head != nil && now.Metadata.SnapshotByID(head.SnapshotID) == nil {
		return Report{}, fault.Errorf(fault.ErrConflict, "the snapshot under the check was expired meanwhile; run it again")
	}
	c := report
	if current := t.State.Metadata.CurrentSnapshot(); c.Whole != nil {
		c.WholeIsCurrent = current == nil || current.SnapshotID == *c.Whole
	}
	return c, nil
}
