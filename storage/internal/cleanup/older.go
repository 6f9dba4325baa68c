package cleanup

import (
	"context"
	"maps"
	"math"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// No single fact proves that a manifest lacks a file, since a path can be added again in another
// partition, and a copy changes the time of a file. So a manifest is left unread only if three agree:
//
//   - Its partition ranges rule out the partition of every candidate, under the same spec.
//   - It was committed before any candidate was added.
//   - By the store's own clock, it was written before any candidate was.

const (
	// mostDated is the most candidates whose partitions and times are looked up.
	mostDated = 20_000
	// manifestCost is how many entries take as long to read as it takes to open a manifest.
	manifestCost = 1000
	// leastSaving is the cost below which the manifests are simply read.
	leastSaving = 50 * manifestCost
	// nameCost is how many entries take as long to read as it takes to list a name.
	nameCost = 20
	// clockMargin covers a store that keeps its times in whole seconds.
	clockMargin = 2 * time.Second
)

// cost returns how long it takes to read some manifests, in entries.
func cost(manifests []manifest.Manifest) int64 {
	var entries int64
	for _, m := range manifests {
		entries += manifestCost + min(m.LiveFiles(), math.MaxInt32)
	}
	return entries
}

// withoutOlder returns those of the kept manifests that may list one of the candidates, which come from the
// going ones. Whatever it cannot find out leaves a manifest among them, so it has no error to return.
func (r *Release) withoutOlder(
	ctx context.Context, m table.Metadata, going Reach, kept []manifest.Manifest,
) []manifest.Manifest {
	// Finding the candidates' partitions means reading the going manifests again.
	saving := cost(kept) - cost(going.manifests)
	if r.counts.listed == 0 || r.counts.listed > mostDated || saving < leastSaving {
		return kept
	}
	candidates, err := r.describe(ctx, m, going)
	if err != nil {
		return kept
	}
	unlikely := slices.DeleteFunc(slices.Clone(kept), func(m manifest.Manifest) bool {
		return candidates.mayBeIn(m) || r.counts.mayHaveStatistics(m)
	})
	if cost(unlikely) < leastSaving {
		return kept
	}

	locations := slices.Clone(candidates.locations)
	for _, m := range unlikely {
		locations = append(locations, m.Path)
	}
	written := modificationTimes(ctx, going.fs, locations, cost(unlikely)/nameCost)
	first, store, known := firstWritten(candidates.locations, written)
	if !known {
		return kept
	}
	return slices.DeleteFunc(slices.Clone(kept), func(m manifest.Manifest) bool {
		at, isUnlikely := written[m.Path]
		return isUnlikely && storeOf(m.Path) == store && at.Add(clockMargin).Before(first)
	})
}

// described are the data files and delete files among a release's candidates.
type described struct {
	locations  []string
	partitions snapshot.PartitionSet
	// firstAdded is the lowest sequence number of a commit that added one.
	firstAdded int64
}

// describe finds the entries of the candidates in the manifests that they come from.
func (r *Release) describe(ctx context.Context, m table.Metadata, going Reach) (*described, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	d := &described{firstAdded: math.MaxInt64}
	isCandidate := map[string]bool{}
	err = r.Files.Each(ctx, func(f File) error {
		if f.Kind.inManifest() {
			isCandidate[f.Location] = true
			d.locations = append(d.locations, f.Location)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	var mu sync.Mutex
	err = snapshot.Each(ctx, going.manifests, func(ctx context.Context, _ int, listed manifest.Manifest) error {
		return snapshot.Scan(ctx, going.fs, specs, listed, func(f *snapshot.File) error {
			if !isCandidate[f.Path] {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			d.firstAdded = min(d.firstAdded, f.Entry.FileSequence, f.Sequence)
			d.partitions.Add(f.Partition)
			return nil
		})
	})
	return d, err
}

// mayBeIn reports whether a manifest's place in the table leaves room for one of the files.
func (d *described) mayBeIn(m manifest.Manifest) bool {
	return m.Sequence >= d.firstAdded || !d.partitions.AllOfSpec(m.Spec) || d.partitions.MayBeIn(m)
}

// firstWritten returns the earliest time of some files. It reports false unless all have one, from the same store.
func firstWritten(locations []string, written map[string]time.Time) (first time.Time, store fileio.URI, known bool) {
	store = storeOf(locations[0])
	for i, location := range locations {
		at, found := written[location]
		if !found || storeOf(location) != store {
			return first, store, false
		}
		if i == 0 || at.Before(first) {
			first = at
		}
	}
	return first, store, true
}

func storeOf(location string) fileio.URI {
	store := fileio.Parse(location)
	store.Path = ""
	return store
}

// modificationTimes lists the directories of some files for their times. It gives up once it has passed
// mostNames names, and leaves out the files of a directory that it cannot list.
func modificationTimes(ctx context.Context, fs fileio.FS, locations []string, mostNames int64) map[string]time.Time {
	byDir := map[string]map[string]bool{}
	for _, location := range locations {
		dir, name := path.Split(location)
		if byDir[dir] == nil {
			byDir[dir] = map[string]bool{}
		}
		byDir[dir][name] = true
	}

	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var passed atomic.Int64
	var mu sync.Mutex
	written := map[string]time.Time{}
	// An error only leaves times unknown.
	_ = snapshot.Each(ctx, slices.Collect(maps.Keys(byDir)), func(ctx context.Context, _ int, dir string) error {
		snapshot.MarkIO(ctx, dir, 0)
		skip := func(name string) bool {
			if passed.Add(1) > mostNames {
				giveUp()
			}
			return !byDir[dir][name]
		}
		return fs.Walk(ctx, dir, skip, func(info fileio.Info) error {
			_, name := path.Split(info.Location)
			mu.Lock()
			defer mu.Unlock()
			written[dir+name] = info.Modified
			return nil
		})
	})
	return written
}
