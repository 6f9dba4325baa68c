package orphans

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// A Plan is what may be removed according to one version of a table.
type Plan struct {
	// Garbage are the orphans to remove.
	Garbage []cleanup.Garbage
	// Recent are unreferenced too, but not older than Options.OlderThan.
	Recent []cleanup.Garbage
	// Purge are the files that have had their time in the trash.
	Purge []cleanup.Garbage
	// Wanted are the original locations of trashed files that the table refers to. They are never purged.
	Wanted []string

	// unreferenced are the listed files that no version seen so far has needed.
	unreferenced []fileio.Info
	// version is the catalog.State.Version that the plan is for.
	version string
}

// replan returns the plan for the table's newest version. It looks for orphans only
// among the files that the earlier plan found unreferenced, so it never adds one.
func (r *Removal) replan(ctx context.Context, earlier Plan) (Plan, error) {
	state, err := r.table.Newest(ctx)
	if err != nil {
		return Plan{}, err
	}
	if state.Version() == earlier.version {
		return earlier, nil
	}
	if err := commit.CheckSameTable(r.table.State, state.Metadata); err != nil {
		return Plan{}, err
	}
	if err := r.table.Guard().At(state.Metadata).CheckSettings(); err != nil {
		return Plan{}, err
	}

	unreferenced, err := r.walker.Unreferenced(ctx, state, earlier.unreferenced, r.opts.Matching)
	if err != nil {
		return Plan{}, err
	}
	slices.SortFunc(unreferenced, func(a, b fileio.Info) int { return cmp.Compare(a.Location, b.Location) })

	plan := Plan{unreferenced: unreferenced, version: state.Version()}
	plan.Garbage, plan.Recent = r.splitByAge(unreferenced)
	plan.Purge, plan.Wanted, err = r.planTrash(ctx, state)
	if err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// splitByAge returns the unreferenced files that are old enough to remove, and those
// that are not yet. It leaves out the files that are spared at any age.
func (r *Removal) splitByAge(unreferenced []fileio.Info) (old, recent []cleanup.Garbage) {
	foreign := naming.Foreign(r.table.Metadata())
	for _, f := range unreferenced {
		if r.spared[f.Location] {
			continue
		}
		// Another table's file in a shared data directory goes only if the caller names it.
		if r.opts.Only == nil && foreign(f.Location) {
			continue
		}
		g := cleanup.Garbage{Kind: cleanup.Orphan, Location: f.Location, Size: f.Size}
		if !r.opts.mayRemove(g) {
			continue
		}

		if f.Modified.Before(r.opts.OlderThan) {
			old = append(old, g)
		} else {
			recent = append(recent, g)
		}
	}
	return old, recent
}

// planTrash returns the files that have had their time in the trash, and the original
// locations of the trashed files that the table refers to.
func (r *Removal) planTrash(
	ctx context.Context, state catalog.State,
) (purge []cleanup.Garbage, wanted []string, err error) {
	if len(r.trashed) == 0 {
		return nil, nil, nil
	}
	origins := make([]fileio.Info, len(r.trashed))
	for i, f := range r.trashed {
		origins[i].Location = f.Origin
	}
	unreferenced, err := r.walker.Unreferenced(ctx, state, origins, cleanup.Matching{Mismatch: cleanup.Keep})
	if err != nil {
		return nil, nil, err
	}
	unwanted := map[string]bool{}
	for _, f := range unreferenced {
		unwanted[f.Location] = true
	}

	const day = 24 * time.Hour
	for _, f := range r.trashed {
		if !unwanted[f.Origin] {
			wanted = append(wanted, f.Origin)
			continue
		}
		daysInTrash := int64(r.opts.Now.Sub(f.Removed) / day)
		due := daysInTrash >= max(f.Days, r.opts.LeastTrashDays)
		g := cleanup.Garbage{Kind: cleanup.InTrash, Location: f.Location, Size: f.Size}
		if due && r.opts.mayRemove(g) {
			purge = append(purge, g)
		}
	}
	return purge, wanted, nil
}
