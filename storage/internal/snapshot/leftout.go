package snapshot

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// errEnough ends a scan of the left-out data files early.
var errEnough = errors.New("the scan has seen enough")

// A reach says which of the data files that a view leaves out a scan must see. It may see more.
type reach struct {
	// near and far are the highest sequence number of a file in the selected
	// partitions, and in any partition. They are -1 for no file.
	near, far int64
	// since is the lowest sequence number of the commit that added a file.
	since int64
	// searched are manifests that need not be read.
	searched listings
}

// scanLeftOut calls visit, from several goroutines, for data files that are not in the view.
func (v *View) scanLeftOut(ctx context.Context, r reach, visit func(*File) error) error {
	// The selected partitions come first, because most of what a caller looks for is there.
	var near, far []manifest.Manifest
	for _, m := range v.Manifests {
		key := keyOf(m.Manifest)
		if _, searched := r.searched[key]; searched || m.Deletes || m.Whole || m.Sequence < r.since {
			continue
		}
		if leftOut := v.listings[key].leftOut; leftOut.any && leftOut.oldest <= r.near {
			near = append(near, m.Manifest)
		} else if r.far >= 0 && m.OldestPossible() <= r.far {
			far = append(far, m.Manifest)
		}
	}

	err := Each(ctx, append(near, far...), func(ctx context.Context, _ int, m manifest.Manifest) error {
		return Scan(ctx, v.fs, v.Specs, m, func(f *File) error {
			isSameEntry := func(kept *File) bool { return kept.Manifest == f.Manifest && kept.Ordinal == f.Ordinal }
			if slices.ContainsFunc(v.byPath[f.Path], isSameEntry) {
				return nil
			}
			return visit(f)
		})
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// AnyDataFile reports whether a data file of the snapshot passes a test, whether or not the view has
// it. The test must fail for the files of commits before the given sequence number.
func (v *View) AnyDataFile(ctx context.Context, since int64, test func(*File) bool) (bool, error) {
	if slices.ContainsFunc(v.DataFiles, test) {
		return true, nil
	}
	var found pathSet
	err := v.scanLeftOut(ctx, reach{near: -1, far: math.MaxInt64, since: since}, func(f *File) error {
		if !test(f) {
			return nil
		}
		found.add(f.Path)
		return errEnough
	})
	return len(found.paths) > 0, err
}

// A pathSet collects paths from several goroutines.
type pathSet struct {
	mu    sync.Mutex
	paths map[string]bool
}

func (s *pathSet) add(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paths == nil {
		s.paths = map[string]bool{}
	}
	s.paths[path] = true
}

// A lookup finds, once, which of some paths belong to data files outside a view. It can
// take long and rarely finds any, so it waits for a caller that is about to write.
type lookup struct {
	mu    sync.Mutex
	found *pathSet // nil until a scan has succeeded
}

// find returns the wanted paths that left-out data files have. It calls prepare only if it has to scan.
func (l *lookup) find(
	ctx context.Context, v *View, prepare func() (wanted func(path string) bool, r reach),
) (map[string]bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.found != nil {
		return l.found.paths, nil
	}

	wanted, r := prepare()
	found := &pathSet{}
	err := v.scanLeftOut(ctx, r, func(f *File) error {
		if wanted(f.Path) {
			found.add(f.Path)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	l.found = found
	return found.paths, nil
}

// Misplaced reports whether a delete file that seems Dangling names a live data file
// of another partition. The first call for such a file may read most of the snapshot's manifests.
func (v *View) Misplaced(ctx context.Context, deleteFile *File) (bool, error) {
	if !v.isStray(deleteFile) {
		return false, nil
	}
	live, err := v.strays.find(ctx, v, func() (func(string) bool, reach) {
		targets := map[string]bool{}
		r := reach{near: -1, far: -1}
		for _, d := range v.Deletes {
			if v.isStray(d) && !v.UsedElsewhere(d) {
				targets[d.Target] = true
				r.far = max(r.far, d.Sequence)
			}
		}
		return func(path string) bool { return targets[path] }, r
	})
	return live[deleteFile.Target], err
}

// ListedOnce reports whether the selected partitions have only one entry for one of the view's data files.
// If they had two, a position delete could mean either, and would leave the table with the first.
func (v *View) ListedOnce(ctx context.Context, dataFile *File) (bool, error) {
	if v.DataFile(dataFile.Path) != dataFile {
		return false, nil
	}
	if !v.selection.CutsPartitions {
		return true, nil
	}
	twice, err := v.twins.find(ctx, v, func() (func(string) bool, reach) {
		return func(path string) bool { return len(v.byPath[path]) > 0 }, reach{near: math.MaxInt64, far: -1}
	})
	return !twice[dataFile.Path], err
}
