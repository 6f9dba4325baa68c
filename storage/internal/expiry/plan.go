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

// A Decider says which snapshots and refs of a version of a table expire.
type Decider func(table.Metadata) (snapshots []int64, refs []string, err error)

// Options say what an expiry removes besides snapshots and their files. storage.ExpiryOptions describes them.
type Options struct {
	CleanUnused    bool
	DeleteImported bool
	MayDelete      func(cleanup.Garbage) bool
}

// A Plan is what an expiry removes from one version of a table.
type Plan struct {
	Snapshots []int64
	Refs      []string
	// Schemas and Specs are the ids of those that no retained snapshot uses.
	Schemas, Specs []int
	// Garbage are the files to delete.
	Garbage []cleanup.Garbage
	// Imported are released too, but stay, since they lie outside the table's own directories.
	Imported []cleanup.Garbage

	version table.Metadata // that the plan is for
}

// updates returns the changes of metadata that carry the plan out.
func (p Plan) updates() []table.Update {
	var updates []table.Update
	for _, ref := range p.Refs {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(ref))
	}
	if len(p.Snapshots) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(p.Snapshots, false))
	}
	if len(p.Specs) > 0 {
		updates = append(updates, table.NewRemoveSpecUpdate(p.Specs))
	}
	if len(p.Schemas) > 0 {
		updates = append(updates, table.NewRemoveSchemasUpdate(p.Schemas))
	}
	return updates
}

// A planner makes a plan for each version that an expiry tries to commit onto.
// It only reads, and remembers enough to make a second plan cheaper than the first.
type planner struct {
	table  *loaded.Table
	decide Decider
	opts   Options

	walker *cleanup.Walker
	// guarded says that the guard's full check has passed, so that a later plan need not repeat it.
	guarded bool
}

func (p *planner) plan(ctx context.Context, m table.Metadata) (Plan, error) {
	if err := p.table.Guard().At(m).CheckSettings(); err != nil {
		return Plan{}, err
	}
	snapshots, refs, err := p.decide(m)
	if err != nil {
		return Plan{}, err
	}
	if err := checkNoRefRemains(m, snapshots, refs); err != nil {
		return Plan{}, err
	}
	plan := Plan{Snapshots: snapshots, Refs: refs, version: m}

	released, err := p.walker.Released(ctx, m, snapshots)
	if err != nil {
		return Plan{}, err
	}
	files := p.classify(m, released)
	if err := p.checkDeletable(ctx, m, files); err != nil {
		return Plan{}, err
	}
	plan.Garbage = files.garbage
	plan.Imported = files.keptImports

	if p.opts.CleanUnused {
		plan.Schemas, plan.Specs, err = p.walker.Unused(ctx, m, snapshots)
		if err != nil {
			return Plan{}, err
		}
	}
	return plan, nil
}

// checkNoRefRemains refuses to expire a snapshot whose tag or branch does not expire with
// it. iceberg-go would drop such a ref without a word.
func checkNoRefRemains(m table.Metadata, snapshots []int64, refs []string) error {
	for name, ref := range m.Refs() {
		if slices.Contains(snapshots, ref.SnapshotID) && !slices.Contains(refs, name) {
			return fault.Errorf(fault.ErrRefused,
				"snapshot %d cannot expire: the %s %q points to it", ref.SnapshotID, ref.SnapshotRefType, name)
		}
	}
	return nil
}

// releasedFiles says what becomes of the files that only expiring snapshots need.
type releasedFiles struct {
	garbage        []cleanup.Garbage
	deletedImports []string // the locations of the imported files among garbage
	keptImports    []cleanup.Garbage
}

// classify takes a file for imported if it lies outside the table's own directories.
func (p *planner) classify(m table.Metadata, released []cleanup.File) releasedFiles {
	owned := cleanup.Owned(m)
	foreign := naming.Foreign(m)
	var files releasedFiles
	for _, g := range cleanup.AsGarbage(released) {
		imported := !owned(g.Location) || foreign(g.Location)
		if imported && !p.opts.DeleteImported {
			files.keptImports = append(files.keptImports, g)
			continue
		}
		if p.opts.MayDelete != nil && !p.opts.MayDelete(g) {
			continue
		}
		files.garbage = append(files.garbage, g)
		if imported {
			files.deletedImports = append(files.deletedImports, g.Location)
		}
	}
	return files
}

// checkDeletable refuses garbage that another table, catalog or table format may need.
func (p *planner) checkDeletable(ctx context.Context, m table.Metadata, files releasedFiles) error {
	if len(files.garbage) == 0 {
		return nil
	}
	guard := p.table.Guard().At(m)
	if !p.guarded || len(files.deletedImports) > 0 {
		if err := guard.Check(ctx, directoriesOf(files.deletedImports)...); err != nil {
			return err
		}
		p.guarded = true
	}

	doubtful := files.deletedImports
	// A table that has imported files may have taken them from a write path that it shares.
	if cleanup.MayHaveImported(m) {
		notData := func(g cleanup.Garbage) bool { return g.Kind != cleanup.Data }
		dataFiles := slices.DeleteFunc(slices.Clone(files.garbage), notData)
		doubtful = slices.Concat(doubtful, cleanup.OutsideLocation(m, dataFiles))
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
