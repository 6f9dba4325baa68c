package cleanup

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A Release is the files that only the expiring snapshots of a table reach. It never changes.
//
// The candidates are the manifest lists and statistics files of those snapshots, the manifests
// that no retained snapshot lists, and the files in those manifests. Whatever a retained
// snapshot reaches is then taken away from them.
//
// Nothing that a manifest list says of a manifest proves that it lacks a path. add_files can list
// a file again in another partition or spec, and a cherry-pick at another sequence number. A Puffin
// file can serve several partitions, a path can be a link to another, and counts can be wrong. So a
// data file or delete file is released only after every retained manifest has been read, except
// those of a large table that are older than the file itself: see withoutOlder. Reading ends
// early when no such candidate is left, as after appends, or a merge of manifests.
type Release struct {
	// Files are the released files, each in one spelling.
	Files *Set[File]
	// Kept is what the retained snapshots reach.
	Kept Reach

	counts releasedCounts
	// inherited says that Files are those of an earlier release too.
	inherited bool
	// expiredRoots and retainedRoots identify the snapshots that the release is for.
	expiredRoots, retainedRoots []File
}

// releasedCounts count the files that a retained manifest might list.
type releasedCounts struct {
	listed     int // data files and delete files
	statistics int
}

func (c *releasedCounts) add(f File) {
	switch {
	case f.Kind.inManifest():
		c.listed++
	case f.Kind == Statistics:
		c.statistics++
	}
}

// mayBeIn reports whether a manifest may list one of the files.
func (c *releasedCounts) mayBeIn(m manifest.Manifest) bool {
	return c.listed > 0 || c.mayHaveStatistics(m)
}

// mayHaveStatistics reports whether a manifest may list one of the statistics
// files. Those are Puffin files, so deletion vectors could be in them too.
func (c *releasedCounts) mayHaveStatistics(m manifest.Manifest) bool {
	return c.statistics > 0 && m.Deletes
}

// NewRelease finds the files that only the snapshots with the given ids reach. earlier may be
// nil, or the release for another version of the table. If all that has changed since is that
// snapshots were added, only what those have added is read.
func NewRelease(ctx context.Context, fs fileio.FS, m table.Metadata, ids []int64, earlier *Release) (*Release, error) {
	expired, retained := splitSnapshots(m, ids)
	r := &Release{Kept: NewReach(fs), expiredRoots: roots(m, expired), retainedRoots: roots(m, retained)}
	follows := earlier != nil && r.follows(earlier)
	if follows {
		r.Files = earlier.Files
		r.inherited = true
		r.Kept = earlier.Kept
		r.counts = earlier.counts
	}

	unseen, err := r.Kept.Beyond(ctx, m, retained)
	if err != nil {
		return nil, err
	}
	unseen.files = append(unseen.files, outlivingStatistics(m)...)
	r.Kept = r.Kept.Plus(unseen)

	if follows {
		err = r.spare(ctx, unseen)
	} else {
		err = r.find(ctx, m, expired)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// find works out the files that the expired snapshots reach, and r.Kept does not.
func (r *Release) find(ctx context.Context, m table.Metadata, expired []table.Snapshot) error {
	going, err := r.Kept.Beyond(ctx, m, expired)
	if err != nil {
		return err
	}
	if err := r.collect(ctx, going); err != nil {
		return err
	}

	heirs, others := splitHeirs(r.Kept.manifests, going.manifests)
	if err := r.spare(ctx, Reach{fs: going.fs, manifests: heirs, files: r.Kept.files}); err != nil {
		return err
	}
	return r.spare(ctx, Reach{fs: going.fs, manifests: r.withoutOlder(ctx, m, going, others)})
}

// roots returns the files that a table's metadata itself names for some snapshots.
func roots(m table.Metadata, snapshots []table.Snapshot) []File {
	files := statisticsOf(m, snapshots)
	for _, s := range snapshots {
		files = append(files, namedBy(s)...)
	}
	return files
}

// follows reports whether r expires what an earlier release did, and retains at least as much.
func (r *Release) follows(earlier *Release) bool {
	retained := make(map[File]bool, len(r.retainedRoots))
	for _, f := range r.retainedRoots {
		retained[f] = true
	}
	dropped := func(f File) bool { return !retained[f] }
	return slices.Equal(r.expiredRoots, earlier.expiredRoots) && !slices.ContainsFunc(earlier.retainedRoots, dropped)
}

// collect makes candidates of the files that a reach has.
func (r *Release) collect(ctx context.Context, going Reach) (err error) {
	oneSpelling := func(_, _ *File) int { return 0 }
	candidates := NewSetBuilder(new(fileio.Resolver), oneSpelling)
	defer candidates.Close()

	var mu sync.Mutex
	err = going.Walk(ctx, func(f File) error {
		mu.Lock()
		r.counts.add(f)
		mu.Unlock()
		return candidates.Add(f.Location, f)
	})
	if err != nil {
		return err
	}
	r.Files, err = candidates.Set(ctx)
	return err
}

// splitHeirs divides the kept manifests into those which are likely to have taken over
// the files of the going ones, and the others. Both lists are in order of sequence number.
func splitHeirs(kept, going []manifest.Manifest) (heirs, others []manifest.Manifest) {
	if len(going) == 0 {
		return nil, kept
	}
	for _, m := range kept {
		if m.Files[manifest.Existing] != 0 && m.Sequence >= going[0].Sequence {
			heirs = append(heirs, m)
		} else {
			others = append(others, m)
		}
	}
	return heirs, others
}

// roundGrowth is how many times as many entries each round of spare reads as the one before.
const roundGrowth = 4

// spare takes the files that a reach needs away from the candidates. It reads the manifests in
// rounds, to see when no candidate is left. Each round ends with a pass over the candidates, so
// it reads at least as many entries as there are of those.
func (r *Release) spare(ctx context.Context, kept Reach) error {
	irrelevant := func(m manifest.Manifest) bool { return !r.counts.mayBeIn(m) }
	round := Reach{fs: kept.fs, files: kept.files}
	unread := slices.DeleteFunc(slices.Clone(kept.manifests), irrelevant)

	for entries := int64(max(r.counts.listed, 1)); ; entries *= roundGrowth {
		round.manifests, unread = takeEntries(unread, entries)
		if err := r.spareRound(ctx, round); err != nil {
			return err
		}
		round.files = nil
		unread = slices.DeleteFunc(unread, irrelevant)
		if len(unread) == 0 {
			return nil
		}
	}
}

// takeEntries splits manifests after the first few, which together have about so many live entries.
func takeEntries(manifests []manifest.Manifest, entries int64) (first, rest []manifest.Manifest) {
	// The bound keeps an absurd count from making a round of each manifest.
	const mostEntries = 1 << 20
	taken := 0
	for taken < len(manifests) && entries > 0 {
		entries -= min(max(manifests[taken].LiveFiles(), 1), mostEntries)
		taken++
	}
	return manifests[:taken], manifests[taken:]
}

func (r *Release) spareRound(ctx context.Context, kept Reach) error {
	needed := newNeeds(r.Files.resolver, r.Files.paths)
	defer needed.close()
	if err := needed.addReach(ctx, kept); err != nil {
		return err
	}
	sorted, err := needed.sort(ctx)
	if err != nil || sorted.Len() == 0 {
		return err
	}

	var counts releasedCounts
	files, err := r.Files.subset(ctx, needed, func(m member[File], samePath []need) (bool, error) {
		_, isNeeded := needOf(m.URI, samePath)
		if !isNeeded {
			counts.add(m.Item)
		}
		return !isNeeded, nil
	})
	if err != nil {
		return err
	}
	if !r.inherited {
		r.Files.Close()
	}
	r.Files = files
	r.inherited = false
	r.counts = counts
	return nil
}
