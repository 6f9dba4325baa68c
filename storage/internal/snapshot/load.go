package snapshot

import (
	"context"
	"math"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// A loader fills one view. It takes the data files first, since they decide which delete files matter.
type loader struct {
	view *View
	// earlier is the view that this one advances, or nil.
	earlier *View
	// known has what other views with the same choice of files have taken from their manifests.
	known []listings

	list  []manifest.Manifest
	taken []listing // by position in list

	// dataPaths, dataPartitions and oldest describe the data files for which delete files are taken.
	dataPaths      map[string]bool
	dataPartitions map[string]bool
	oldest         int64
}

func (l *loader) load(ctx context.Context) error {
	v := l.view
	dataManifests, deleteManifests := l.reuseKnown()
	if err := l.takeDataFiles(ctx, dataManifests); err != nil {
		return err
	}
	l.describeDataFiles()
	if err := l.takeDeleteFiles(ctx, deleteManifests); err != nil {
		return err
	}
	if v.selection.Purpose == Writing {
		if err := l.takeSharingVectors(ctx, deleteManifests); err != nil {
			return err
		}
	}

	v.listings = make(listings, len(l.list))
	v.Manifests = make([]Manifest, len(l.list))
	for i, m := range l.list {
		v.listings[keyOf(m)] = l.taken[i]
		v.Manifests[i] = Manifest{Manifest: m, Live: l.taken[i].live, Whole: l.taken[i].whole}
	}
	v.fromWhole = v.hasAllDataFiles() || l.earlier != nil && l.earlier.fromWhole
	matcher, err := v.index(ctx)
	if err != nil {
		return err
	}
	return l.findOtherUsers(ctx, matcher)
}

// reuseKnown takes over the listings that are known, and returns the positions of the other manifests.
func (l *loader) reuseKnown() (dataManifests, deleteManifests []int) {
	l.taken = make([]listing, len(l.list))
	for i, m := range l.list {
		known, ok := l.knownListing(m)
		switch {
		case ok:
			l.taken[i] = known
		case m.Deletes:
			deleteManifests = append(deleteManifests, i)
		default:
			dataManifests = append(dataManifests, i)
		}
	}
	return dataManifests, deleteManifests
}

func (l *loader) knownListing(m manifest.Manifest) (listing, bool) {
	for _, all := range l.known {
		if known, ok := all[keyOf(m)]; ok {
			return known, true
		}
	}
	return listing{}, false
}

// mustCheckCounts reports whether the view takes all of a manifest's files, so that CheckCounts
// sees them. There should be none.
func (l *loader) mustCheckCounts(m manifest.Manifest) bool {
	return m.CountedEmpty() && l.view.selection.Purpose != Reading
}

func (l *loader) takeDataFiles(ctx context.Context, manifests []int) error {
	sel := l.view.selection
	var toRead []int
	for _, i := range manifests {
		m := l.list[i]
		if sel.takesFrom(m) || l.mustCheckCounts(m) {
			toRead = append(toRead, i)
		} else if sel.mayBeIn(m) {
			l.taken[i].leftOut = ages{any: true, oldest: m.OldestPossible(), lastAdded: m.Sequence}
		}
	}
	return l.read(ctx, toRead, sel.Picks)
}

// read takes from each of some manifests the files that keep accepts.
func (l *loader) read(ctx context.Context, manifests []int, keep func(*File) bool) error {
	v := l.view
	return Each(ctx, manifests, func(ctx context.Context, _, i int) error {
		m := l.list[i]
		keepAll := l.mustCheckCounts(m)
		taken := listing{whole: true}
		err := Scan(ctx, v.fs, v.Specs, m, func(f *File) error {
			if keepAll || keep(f) {
				taken.live = append(taken.live, f.Clone())
				return nil
			}
			taken.whole = false
			if f.Kind == Data && v.selection.hasPartition(f.Partition) {
				taken.leftOut = taken.leftOut.with(agesOf(f))
			}
			return nil
		})
		l.taken[i] = taken
		return err
	})
}

// describeDataFiles notes which data files need their delete files. A view that advances another takes
// those of the earlier one's, so that its listings also serve a version in which one of these is back.
func (l *loader) describeDataFiles() {
	l.dataPaths = map[string]bool{}
	l.dataPartitions = map[string]bool{}
	l.oldest = math.MaxInt64
	describe := func(files []*File) {
		for _, f := range files {
			if f.Kind == Data {
				l.dataPaths[f.Path] = true
				l.dataPartitions[f.Partition.Key] = true
				l.oldest = min(l.oldest, f.Sequence)
			}
		}
	}
	for _, taken := range l.taken {
		describe(taken.live)
	}
	if l.earlier != nil {
		describe(l.earlier.DataFiles)
	}
}

func (l *loader) takeDeleteFiles(ctx context.Context, manifests []int) error {
	var toRead []int
	for _, i := range manifests {
		m := l.list[i]
		if l.view.selection.takesFrom(m) || l.mayDeleteFromDataFiles(m) || l.mustCheckCounts(m) {
			toRead = append(toRead, i)
		}
	}
	return l.read(ctx, toRead, l.needsDeleteFile)
}

// mayDeleteFromDataFiles reports whether a manifest may list a delete file that applies to the view's data files.
func (l *loader) mayDeleteFromDataFiles(m manifest.Manifest) bool {
	if len(l.dataPaths) == 0 {
		return false
	}
	// Java applies a delete file that names one data file to it even if their partitions differ.
	// So only its age can rule out a manifest of other partitions.
	if m.Sequence >= l.oldest {
		return true
	}
	spec := l.view.Specs[m.Spec]
	return spec == nil || spec.Unpartitioned() || l.view.selection.mayBeIn(m)
}

func (l *loader) needsDeleteFile(d *File) bool {
	switch {
	case l.view.selection.Picks(d), l.isNewEquality(d):
		return true
	case d.Target != "":
		return l.dataPaths[d.Target]
	case d.Scope() == Global:
		return len(l.dataPaths) > 0
	}
	return l.dataPartitions[d.Partition.Key]
}

// isNewEquality reports whether d is an equality delete that has arrived since the earlier view.
// It may apply to what a rewrite of that view's files has written into another partition.
func (l *loader) isNewEquality(d *File) bool {
	return l.earlier != nil && d.Kind == Equality && d.Sequence > l.earlier.Sequence()
}

// takeSharingVectors adds the deletion vectors that are in the same Puffin file as one of the view's.
// A commit that removes one vector of a file must move the others.
func (l *loader) takeSharingVectors(ctx context.Context, manifests []int) error {
	puffinFiles := map[string]bool{}
	firstAdded := int64(math.MaxInt64)
	for _, taken := range l.taken {
		for _, d := range taken.live {
			if d.Kind == Vector && !d.aloneInFile() {
				puffinFiles[d.Path] = true
				firstAdded = min(firstAdded, d.Entry.FileSequence)
			}
		}
	}
	if len(puffinFiles) == 0 {
		return nil
	}

	var toRead []int
	for _, i := range manifests {
		if !l.taken[i].whole && l.list[i].Sequence >= firstAdded {
			toRead = append(toRead, i)
		}
	}
	return l.read(ctx, toRead, func(d *File) bool { return puffinFiles[d.Path] || l.needsDeleteFile(d) })
}
