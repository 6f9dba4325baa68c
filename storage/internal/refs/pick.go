package refs

import (
	"context"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

type Pick struct {
	FastForward bool
	Edit        snapshot.Edit
	current     *snapshot.View
}

// PlanPick plans to cherry-pick an append, a dynamic overwrite whose partitions
// have not changed since, or any snapshot whose parent is the current one.
func PlanPick(ctx context.Context, t *loaded.Table, id int64) (Pick, error) {
	if err := t.CheckOnMain("a cherry-pick"); err != nil {
		return Pick{}, err
	}
	return plan(ctx, t, t.State.Metadata, id)
}

func plan(ctx context.Context, t *loaded.Table, m table.Metadata, id int64) (Pick, error) {
	current, edit, err := t.Reader.Pick(ctx, m, id)
	return Pick{FastForward: current == nil, Edit: edit, current: current}, err
}

// Run commits the pick, after planning it again if the table has changed.
func CommitPick(ctx context.Context, t *loaded.Table, source int64) (p Pick, id int64, err error) {
	id, err = t.Committer.Snapshot(ctx, t.State, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		var err error
		p, err = plan(ctx, t, m, source)
		switch {
		case err != nil:
			return snapshot.Pending{}, err
		case p.FastForward:
			return snapshot.Pending{ID: source, Updates: []table.Update{snapshot.MoveBranch(m, table.MainBranch, source)}}, nil
		}
		pending, err := p.current.Write(ctx, fs, p.Edit)
		if t.Served() {
			pending.Updates = append(pending.Updates, requireSnapshot(source)...)
		}
		return pending, err
	})
	return p, id, err
}

// requireSnapshot returns updates that change nothing, and fail if a snapshot has
// expired and perhaps lost its files. The protocol has no requirement for that.
func requireSnapshot(id int64) []table.Update {
	name := "sinter-" + uuid.NewString()
	return []table.Update{snapshot.SetRef(name, table.SnapshotRef{SnapshotID: id, SnapshotRefType: table.TagRef}), table.NewRemoveSnapshotRefUpdate(name)}
}
