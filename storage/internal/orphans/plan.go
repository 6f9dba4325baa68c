package orphans

import (
	"context"
	"time"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/spill"
)

// A Plan is what may be removed according to one version of a table.
type Plan struct {
	// Garbage are the orphans to remove.
	Garbage *cleanup.List
	// Recent are unreferenced too, but not older than Options.OlderThan.
	Recent *cleanup.List
	// Purge are the files that have had their time in the trash.
	Purge *cleanup.List
	// Wanted are the original locations of trashed files that the table refers to. They are never purged.
	Wanted Sample

	// seen is what the versions seen so far reach. unreferenced and unwanted
	// are the listed and the trashed files that none of them has needed.
	seen         cleanup.Reach
	unreferenced *cleanup.Set[cleanup.Listed]
	unwanted     *cleanup.Set[cleanup.Trashed]
	// version is the catalog.State.Version that the plan is for.
	version string
}

// A Sample stands for some locations. It has the fields of storage.Sample, which describes them.
type Sample struct {
	Count int
	First string
}

func (s *Sample) add(location string) {
	if s.Count == 0 {
		s.First = location
	}
	s.Count++
}

// replan returns the plan for the table's newest version, which it adds to references. It looks
// for orphans only among the files that the earlier plan found unreferenced, so it never adds one.
func (r *Removal) replan(ctx context.Context, earlier Plan, references *cleanup.References) (Plan, error) {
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
	if err := references.Add(ctx, state); err != nil {
		return Plan{}, err
	}

	plan := Plan{Wanted: earlier.Wanted, seen: references.Reach(), version: state.Version()}
	plan.unreferenced, err = references.Unreferenced(ctx, state, earlier.unreferenced, r.opts.Matching)
	if err != nil {
		return Plan{}, err
	}
	plan.Garbage, plan.Recent, err = r.splitByAge(ctx, plan.unreferenced)
	if err != nil {
		return Plan{}, err
	}

	wanted := func(f cleanup.Trashed) { plan.Wanted.add(f.Origin) }
	plan.unwanted, err = references.Unwanted(ctx, state, earlier.unwanted, wanted)
	if err != nil {
		return Plan{}, err
	}
	plan.Purge, err = r.dueInTrash(ctx, plan.unwanted)
	if err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// splitByAge returns the unreferenced files that are old enough to remove, and those
// that are not yet. It leaves out the files that are spared at any age.
func (r *Removal) splitByAge(
	ctx context.Context, unreferenced *cleanup.Set[cleanup.Listed],
) (old, recent *cleanup.List, err error) {
	old = new(cleanup.List)
	recent = new(cleanup.List)
	// The numbered metadata files of a Hadoop catalog come last, from the oldest up, for cleanup.Gapless.
	versions := spill.NewSorter(cleanup.CompareVersions)
	defer versions.Close()

	foreign := naming.Foreign(r.table.Metadata())
	err = unreferenced.Each(ctx, func(f cleanup.Listed) error {
		// Another table's file in a shared data directory goes only if the caller names it.
		shared := r.opts.Only == nil && foreign(f.Location)
		switch {
		case f.Spared, shared, !r.opts.mayRemove(asOrphan(f.Info)):
			return nil
		case !f.Modified.Before(r.opts.OlderThan):
			return recent.Add(asOrphan(f.Info))
		case catalog.FolderVersion(f.Location) >= 0:
			return versions.Add(f.Info)
		}
		return old.Add(asOrphan(f.Info))
	})
	if err != nil {
		return nil, nil, err
	}

	oldestFirst, err := versions.Sorted(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer oldestFirst.Close()
	err = oldestFirst.Each(ctx, func(f fileio.Info) error { return old.Add(asOrphan(f)) })
	return old, recent, err
}

func asOrphan(f fileio.Info) cleanup.File {
	return cleanup.File{Kind: cleanup.Orphan, Location: f.Location, Size: f.Size}
}

// dueInTrash returns the files that have had their time in the trash.
func (r *Removal) dueInTrash(ctx context.Context, trashed *cleanup.Set[cleanup.Trashed]) (*cleanup.List, error) {
	const day = 24 * time.Hour
	due := new(cleanup.List)
	err := trashed.Each(ctx, func(t cleanup.Trashed) error {
		daysInTrash := int64(r.opts.Now.Sub(t.Removed) / day)
		f := cleanup.File{Kind: cleanup.InTrash, Location: t.Location, Size: t.Size}
		if daysInTrash < max(t.Days, r.opts.LeastTrashDays) || !r.opts.mayRemove(f) {
			return nil
		}
		return due.Add(f)
	})
	return due, err
}
