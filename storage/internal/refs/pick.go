package refs

import (
	"context"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Pick is what cherry-picking a snapshot does to one version of a table.
type Pick struct {
	// FastForward says that the snapshot itself becomes the current one.
	FastForward bool
	// Edit has the files that main gains and loses.
	Edit snapshot.Edit

	onto *snapshot.View // nil for a fast-forward
}

// PlanCherryPick works out what picking a snapshot would do to the table as it was loaded.
func PlanCherryPick(ctx context.Context, t *loaded.Table, source int64) (Pick, error) {
	if err := t.CheckOnMain("a cherry-pick"); err != nil {
		return Pick{}, err
	}
	return planPick(ctx, t, t.Metadata(), source)
}

func planPick(ctx context.Context, t *loaded.Table, m table.Metadata, source int64) (Pick, error) {
	onto, edit, err := t.Reader.Pick(ctx, m, source)
	if err != nil {
		return Pick{}, err
	}
	return Pick{FastForward: onto == nil, Edit: edit, onto: onto}, nil
}

// CommitPick picks a snapshot onto the newest version of the table. It returns what
// that did, and the id of the snapshot that it made the current one.
func CommitPick(ctx context.Context, t *loaded.Table, source int64) (Pick, int64, error) {
	var last Pick
	produce := func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		pick, err := planPick(ctx, t, m, source)
		if err != nil {
			return snapshot.Pending{}, err
		}
		last = pick

		if pick.FastForward {
			move := snapshot.MoveBranch(m, table.MainBranch, source)
			return snapshot.Pending{ID: source, Updates: []table.Update{move}}, nil
		}
		pending, err := pick.onto.Write(ctx, fs, pick.Edit)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if t.Served() {
			pending.Updates = append(pending.Updates, requireSnapshot(source)...)
		}
		return pending, nil
	}
	id, err := t.CommitSnapshot(ctx, produce)
	return last, id, err
}

// requireSnapshot returns updates that put a tag on a snapshot and drop the tag again.
// They change nothing, but fail if the snapshot has expired and perhaps lost its files.
// The REST protocol has no other way to require that a snapshot exists.
func requireSnapshot(id int64) []table.Update {
	name := "sinter-" + uuid.NewString()
	tag := table.SnapshotRef{SnapshotID: id, SnapshotRefType: table.TagRef}
	return []table.Update{snapshot.SetRef(name, tag), table.NewRemoveSnapshotRefUpdate(name)}
}
