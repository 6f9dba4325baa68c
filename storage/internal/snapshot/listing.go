package snapshot

import (
	"sync"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// A listing is what a view has taken from one manifest.
type listing struct {
	live  []*File
	whole bool // whether live has all of the manifest's live files
	// leftOut spans the manifest's data files that are in the selected partitions, but not in the view.
	leftOut ages
}

// ages span the sequence numbers of some data files. The zero value spans none.
type ages struct {
	any bool
	// oldest is the least data sequence number, and lastAdded the greatest file sequence number.
	oldest, lastAdded int64
}

func agesOf(f *File) ages {
	return ages{any: true, oldest: f.Sequence, lastAdded: f.Entry.FileSequence}
}

func (a ages) with(other ages) ages {
	if !a.any {
		return other
	}
	if !other.any {
		return a
	}
	return ages{any: true, oldest: min(a.oldest, other.oldest), lastAdded: max(a.lastAdded, other.lastAdded)}
}

// A manifestKey identifies what a manifest's entries decode to. It includes the first row id,
// which the entries inherit, because an upgrade to version 3 gives one to a manifest that had none.
type manifestKey struct {
	path       string
	hasRowIDs  bool
	firstRowID int64
}

func keyOf(m manifest.Manifest) manifestKey {
	return manifestKey{path: m.Path, hasRowIDs: m.FirstRowID != nil, firstRowID: orZero(m.FirstRowID)}
}

// listings are those of all manifests of a view. They never change once the view is loaded.
type listings map[manifestKey]listing

// latestListings remember the listings of one view for the next. They are safe for concurrent use.
type latestListings struct {
	mu     sync.Mutex
	latest listings
}

func (l *latestListings) get() listings {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest
}

func (l *latestListings) set(latest listings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = latest
}
