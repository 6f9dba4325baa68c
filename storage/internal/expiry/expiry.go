package expiry

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
)

// Expired is the history that an expiry removes.
type Expired struct {
	Snapshots []int64
	Refs      []string
	// Schemas and Specs are the ids of those that no retained snapshot uses.
	Schemas, Specs []int
}

// A Decider decides what expires. It is asked again whenever the table has
// changed, so it sees every tag and branch that exists at the commit.
type Decider func(table.Metadata) (snapshots []int64, refs []string, err error)

// Options say what an expiry removes besides snapshots and their files.
type Options struct {
	// CleanUnused removes the schemas and partition specs that no retained snapshot uses.
	CleanUnused bool
	// DeleteImported also deletes files outside the table's location and write paths.
	DeleteImported bool
	// MayDelete, if not nil, spares the files that it rejects. They become orphans.
	MayDelete func(cleanup.Garbage) bool
}

// An Expiry is a plan to remove history, and the files that only it needs.
type Expiry struct {
	Expired
	Garbage []cleanup.Garbage
	// Imported are the files that the table lets go of, but that stay where they
	// are, since they lie outside its location and write paths.
	Imported []cleanup.Garbage
	// Withheld is why no file may be deleted although the expiry has committed, or nil.
	// Only on a REST catalog can an expiry land on a version that it did not see.
	Withheld error

	table     *loaded.Table
	retention Decider
	opts      Options
	walker    *cleanup.Walker
	planned   table.Metadata
	guarded   bool // the guard's full check has passed, and a retry need not repeat it
}

// New works out what would expire.
func New(ctx context.Context, t *loaded.Table, retention Decider, opts Options) (*Expiry, error) {
	e := &Expiry{table: t, retention: retention, opts: opts, walker: cleanup.NewWalker(t.State.Files)}
	return e, e.plan(ctx, t.State.Metadata)
}

func (e *Expiry) plan(ctx context.Context, m table.Metadata) (err error) {
	if e.planned == m {
		return nil
	}
	e.planned = nil
	e.Expired = Expired{}
	if err := e.table.Guard().At(m).CheckSettings(); err != nil {
		return err
	}
	if e.Snapshots, e.Refs, err = e.retention(m); err != nil {
		return err
	}
	for name, ref := range m.Refs() {
		// iceberg-go would drop such a ref without a word.
		if slices.Contains(e.Snapshots, ref.SnapshotID) && !slices.Contains(e.Refs, name) {
			return fault.Errorf(fault.ErrRefused, "snapshot %d cannot expire: the %s %q points to it", ref.SnapshotID, ref.SnapshotRefType, name)
		}
	}
	if err := e.planFiles(ctx, m); err != nil {
		return err
	}
	if e.opts.CleanUnused {
		if e.Schemas, e.Specs, err = e.walker.Unused(ctx, m, e.Snapshots); err != nil {
			return err
		}
	}
	e.planned = m
	return nil
}

// planFiles sorts the files that the expiry releases into those that it deletes and those that it leaves.
func (e *Expiry) planFiles(ctx context.Context, m table.Metadata) error {
	e.Garbage = nil
	e.Imported = nil
	released, err := e.walker.Released(ctx, m, e.Snapshots)
	if err != nil {
		return err
	}
	owned := cleanup.Owned(m)
	foreign := naming.Foreign(m)
	var imported []string
	for _, g := range cleanup.AsGarbage(released) {
		own := owned(g.Location) && !foreign(g.Location)
		switch {
		case !own && !e.opts.DeleteImported:
			e.Imported = append(e.Imported, g)
		case e.opts.MayDelete != nil && !e.opts.MayDelete(g):
		case own:
			e.Garbage = append(e.Garbage, g)
		default:
			e.Garbage = append(e.Garbage, g)
			imported = append(imported, g.Location)
		}
	}
	if len(e.Garbage) == 0 {
		return nil
	}
	guard := e.table.Guard().At(m)
	if !e.guarded || len(imported) > 0 {
		if err := guard.Check(ctx, directoriesOf(imported)...); err != nil {
			return err
		}
		e.guarded = true
	}
	// A table that has imported files may have taken them from a write path that it shares.
	doubtful := imported
	if _, hasImported := m.Properties()[table.DefaultNameMappingKey]; hasImported {
		data := slices.DeleteFunc(slices.Clone(e.Garbage), func(g cleanup.Garbage) bool { return g.Kind != cleanup.Data })
		doubtful = append(doubtful, cleanup.OutsideLocation(m, data)...)
	}
	return guard.CheckUnshared(ctx, doubtful, "so nothing was expired")
}

func directoriesOf(files []string) []string {
	dirs := make([]string, len(files))
	for i, file := range files {
		dirs[i] = strings.TrimSuffix(file, path.Base(file))
	}
	return slices.Compact(dirs)
}

func (e Expired) updates() (updates []table.Update) {
	for _, ref := range e.Refs {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(ref))
	}
	if len(e.Snapshots) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(e.Snapshots, false))
	}
	if len(e.Specs) > 0 {
		updates = append(updates, table.NewRemoveSpecUpdate(e.Specs))
	}
	if len(e.Schemas) > 0 {
		updates = append(updates, table.NewRemoveSchemasUpdate(e.Schemas))
	}
	return updates
}

// Commit removes the history from the table. If the table has changed, it plans
// again first, so afterwards the fields say what really happened.
func (e *Expiry) Commit(ctx context.Context) error {
	landing, err := e.table.Committer.Land(ctx, e.table.State, func(ctx context.Context, m table.Metadata) ([]table.Update, error) {
		err := e.plan(ctx, m)
		return e.updates(), err
	})
	if err != nil {
		return err
	}
	if landing != nil && e.table.Served() {
		e.Withheld = e.confirm(ctx, landing.Base, landing.Next)
		if e.Withheld != nil {
			e.Garbage = nil
		}
	}
	return nil
}

// DeleteFiles deletes the garbage, parallel files at a time (0 for the default).
// It may be called only after Commit has succeeded.
func (e *Expiry) DeleteFiles(ctx context.Context, parallel int) {
	cleanup.Dispose(ctx, e.Garbage, parallel, e.table.State.Files.RemoveMany)
}
