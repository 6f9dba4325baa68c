package storage

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// OnBranch returns the table with a branch in the place of main: its scans,
// batches and rewrites read that branch and commit to it. Replace and PlanPick
// refuse it.
func (t *Table) OnBranch(name string) (*Table, error) {
	if _, err := snapshot.Head(t.state.Metadata, name); err != nil {
		return nil, err
	}
	on := newTable(t.catalog, t.state)
	on.branch = name
	on.summary = t.summary
	return on, nil
}

// Branch returns the branch that the table reads and commits to.
func (t *Table) Branch() string { return t.branch }

// checkOnMain refuses what would change main, where the caller holds another version.
func (t *Table) checkOnMain(what string) error {
	if t.past != nil {
		return t.errPast()
	} else if t.branch != table.MainBranch {
		return fault.Errorf(ErrRefused, "%s changes main, and not the branch %s; name %s itself", what, t.branch, t.Name())
	}
	return nil
}

// UpdateRefs sets tags and branches in one commit, and drops those that change
// maps to nil. It calls change again whenever the table has changed, so change
// can make sure of whatever it relies on.
func (t *Table) UpdateRefs(ctx context.Context, change func(table.Metadata) (map[string]*table.SnapshotRef, error)) error {
	return t.catalog.committer.Do(ctx, t.state, func(_ context.Context, m table.Metadata) (updates []table.Update, _ error) {
		changes, err := change(m)
		if err != nil {
			return nil, err
		}
		refs := maps.Collect(m.Refs())
		for _, name := range slices.Sorted(maps.Keys(changes)) {
			switch old, exists := refs[name]; {
			case changes[name] == nil && name == table.MainBranch:
				return nil, fault.Errorf(ErrRefused, "the branch main cannot be dropped")
			case changes[name] == nil && exists:
				updates = append(updates, table.NewRemoveSnapshotRefUpdate(name))
			case changes[name] == nil, exists && old.Equals(*changes[name]):
			case m.SnapshotByID(changes[name].SnapshotID) == nil:
				return nil, fault.Errorf(ErrInvalid, "%s has no snapshot %d; see its snapshots table", t.Name(), changes[name].SnapshotID)
			default:
				updates = append(updates, snapshot.SetRef(name, *changes[name]))
			}
		}
		return updates, nil
	})
}

// A Pick is a plan to apply another snapshot's changes to main.
type Pick struct {
	// FastForward says that the snapshot itself becomes the current one.
	FastForward    bool
	Added, Removed Tally
	// Current is the id of the current snapshot after Run.
	Current int64

	table  *Table
	source int64
}

// PlanPick plans to cherry-pick an append, a dynamic overwrite whose partitions
// have not changed since, or any snapshot whose parent is the current one.
func (t *Table) PlanPick(ctx context.Context, id int64) (*Pick, error) {
	if err := t.checkOnMain("a cherry-pick"); err != nil {
		return nil, err
	}
	p := &Pick{table: t, source: id}
	_, _, err := p.plan(ctx, t.state.Metadata)
	return p, err
}

func (p *Pick) plan(ctx context.Context, m table.Metadata) (*snapshot.View, snapshot.Edit, error) {
	current, edit, err := p.table.reader.Pick(ctx, m, p.source)
	p.FastForward = current == nil
	p.Added, _ = tally(edit.Add)
	p.Removed, _ = tally(edit.Remove)
	return current, edit, err
}

// Run commits the pick, after planning it again if the table has changed.
func (p *Pick) Run(ctx context.Context) (err error) {
	p.Current, err = p.table.catalog.committer.Snapshot(ctx, p.table.state, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, edit, err := p.plan(ctx, m)
		switch {
		case err != nil:
			return snapshot.Pending{}, err
		case p.FastForward:
			return snapshot.Pending{ID: p.source, Updates: []table.Update{snapshot.MoveBranch(m, table.MainBranch, p.source)}}, nil
		}
		pending, err := current.Write(ctx, fs, edit)
		if p.table.catalog.served() {
			pending.Updates = append(pending.Updates, requireSnapshot(p.source)...)
		}
		return pending, err
	})
	return err
}
