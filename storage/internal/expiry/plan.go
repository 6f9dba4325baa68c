package expiry

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A Decider says which snapshots and refs of a version of a table expire.
type Decider func(table.Metadata) (snapshots []int64, refs []string, err error)

// Options say what an expiry removes besides snapshots and their files. storage.ExpiryOptions describes them.
type Options struct {
	CleanUnused    bool
	DeleteImported bool
	MayDelete      func(cleanup.File) bool
}

// A Plan is what an expiry removes from one version of a table.
type Plan struct {
	Snapshots []int64
	Refs      []string
	// Schemas and Specs are the ids of those that no retained snapshot uses.
	Schemas, Specs []int
	// Garbage are the files to delete.
	Garbage *cleanup.List
	// Imported are released too, but stay, since they lie outside the table's own directories.
	Imported *cleanup.List

	version table.Metadata // that the plan is for
	kept    cleanup.Reach  // what the retained snapshots reach, unless the plan had no need to know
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

	// release and files are those of the last plan, or nil.
	release *cleanup.Release
	files   *releasedFiles
	usage   cleanup.Usage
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
	plan := Plan{
		Snapshots: snapshots,
		Refs:      refs,
		Garbage:   new(cleanup.List),
		Imported:  new(cleanup.List),
		version:   m,
		kept:      cleanup.NewReach(p.table.State.Files),
	}
	if len(snapshots) == 0 && !p.opts.CleanUnused {
		return plan, nil
	}

	if err := p.findFiles(ctx, m, snapshots); err != nil {
		return Plan{}, err
	}
	if err := p.checkDeletable(ctx, m); err != nil {
		return Plan{}, err
	}
	plan.Garbage = &p.files.garbage
	plan.Imported = &p.files.keptImports
	plan.kept = p.release.Kept

	if p.opts.CleanUnused {
		plan.Schemas, plan.Specs, err = p.usage.Unused(ctx, m, snapshots, plan.kept)
		if err != nil {
			return Plan{}, err
		}
	}
	return plan, nil
}

// checkNoRefRemains refuses to expire a snapshot whose tag or branch does not expire with
// it. iceberg-go would drop such a ref without a word.
func checkNoRefRemains(m table.Metadata, snapshots []int64, refs []string) error {
	expires := setOf(snapshots)
	goes := setOf(refs)
	for name, ref := range m.Refs() {
		if expires[ref.SnapshotID] && !goes[name] {
			return fault.Errorf(fault.ErrRefused,
				"snapshot %d cannot expire: the %s %q points to it", ref.SnapshotID, ref.SnapshotRefType, name)
		}
	}
	return nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// findFiles brings release and files up to date.
func (p *planner) findFiles(ctx context.Context, m table.Metadata, snapshots []int64) error {
	release, err := cleanup.NewRelease(ctx, p.table.State.Files, m, snapshots, p.release)
	if err != nil {
		return err
	}
	files := p.files
	if files == nil || !files.holdFor(m, release.Files) {
		files, err = classify(ctx, m, release.Files, p.opts)
		if err != nil {
			return err
		}
	}
	p.release = release
	p.files = files
	return nil
}

// checkDeletable refuses garbage that another table, catalog or table format may need.
func (p *planner) checkDeletable(ctx context.Context, m table.Metadata) error {
	if p.files.garbage.Len() == 0 {
		return nil
	}
	guard := p.table.Guard().At(m)
	if !p.guarded || len(p.files.importDirs) > 0 {
		if err := guard.Check(ctx, slices.Sorted(maps.Keys(p.files.importDirs))...); err != nil {
			return err
		}
		p.guarded = true
	}
	return guard.CheckUnshared(ctx, p.files.doubtful, "so nothing was expired")
}
