package snapshot

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/sinter/sinter/internal/runs"
)

// presumed stands in View.usedIn for the manifest of a data file that nobody has looked for.
const presumed = "?"

// UsedElsewhere reports whether a data file that the view leaves out may need one of its delete files.
func (v *View) UsedElsewhere(deleteFile *File) bool { return v.usedIn[deleteFile.ID] != "" }

// Dangling reports whether a delete file applies to no data file of the snapshot. The data file that
// a delete file names is looked for only in the selected partitions, where the spec requires it
// to be. Java does not, so a caller that removes dangling files must leave out those that are Misplaced.
func (v *View) Dangling(deleteFile *File) bool {
	return v.Users(deleteFile) == 0 && !v.UsedElsewhere(deleteFile)
}

// NeededOnlyBy returns the delete files that nothing needs once some data files have let go of them.
// It takes a set for each of those data files, which is its DeleteSet or a part of that.
func (v *View) NeededOnlyBy(released []runs.Set) []*File {
	var unneeded []*File
	for i, count := range runs.Count(len(v.Deletes), released) {
		if d := v.Deletes[i]; count > 0 && count == v.users[i] && !v.UsedElsewhere(d) {
			unneeded = append(unneeded, d)
		}
	}
	return unneeded
}

// OtherUsers returns a function that guesses how many data files outside the view a delete
// file applies to. It counts those of the manifests that are old enough, and is 0 unless UsedElsewhere.
func (v *View) OtherUsers() func(deleteFile *File) int {
	others := slices.DeleteFunc(slices.Clone(v.Manifests), func(m Manifest) bool { return m.Deletes || m.Whole })
	sort.Slice(others, func(i, j int) bool { return others[i].MinSequence < others[j].MinSequence })
	// These count the left-out files of the manifests before each: all, and those of the selected partitions.
	anywhere := []int{0}
	near := []int{0}
	for i, m := range others {
		files := max(int(m.LiveFiles())-len(m.Live), 0)
		anywhere = append(anywhere, anywhere[i]+files)
		if !v.listings[keyOf(m.Manifest)].leftOut.any {
			files = 0
		}
		near = append(near, near[i]+files)
	}

	return func(d *File) int {
		if !v.UsedElsewhere(d) {
			return 0
		}
		oldEnough := sort.Search(len(others), func(i int) bool { return others[i].MinSequence > d.newestUser() })
		switch {
		case d.Target != "":
			return 1
		case d.Scope() == Global:
			return max(anywhere[oldEnough], 1)
		}
		return max(near[oldEnough], 1)
	}
}

// newestUser returns the highest sequence number of a data file that the delete file f can apply to.
func (f *File) newestUser() int64 {
	if f.Kind == Equality {
		return f.Sequence - 1
	}
	return f.Sequence
}

// A userSearch looks among the data files that a view leaves out for one that needs each of some delete files.
type userSearch struct {
	view    *View
	matcher *matcher
	reach   reach

	mu      sync.Mutex
	open    map[int]bool // the positions of the delete files that have no user yet
	matched runs.Pool
}

func newUserSearch(v *View, m *matcher, searched listings) *userSearch {
	return &userSearch{view: v, matcher: m, reach: reach{near: -1, far: -1, searched: searched}, open: map[int]bool{}}
}

// findOtherUsers fills in the view's usedIn.
func (l *loader) findOtherUsers(ctx context.Context, m *matcher) error {
	v := l.view
	if v.hasAllDataFiles() {
		return nil
	}
	earlier := &View{}
	if l.earlier != nil && l.earlier.selection.Purpose == Writing {
		earlier = l.earlier
	}
	listed := map[string]bool{presumed: true}
	for _, m := range v.Manifests {
		listed[m.Path] = true
	}

	// What had no user in the earlier view can have one only in the manifests that have come since.
	first := newUserSearch(v, m, nil)
	again := newUserSearch(v, m, earlier.listings)
	v.usedIn = map[ID]string{}
	for i, d := range v.Deletes {
		usedIn := earlier.usedIn[d.ID]
		switch {
		case d.Target != "" && !v.isStray(d):
		case listed[usedIn]:
			v.usedIn[d.ID] = usedIn
		case !l.worthSearching(d):
			v.usedIn[d.ID] = presumed
		case usedIn == "" && earlier.has(d):
			again.add(i, d.Scope() == Global || d.Target != "")
		default:
			first.add(i, d.Scope() == Global)
		}
	}
	if err := first.run(ctx); err != nil {
		return err
	}
	return again.run(ctx)
}

func (v *View) hasAllDataFiles() bool {
	return !slices.ContainsFunc(v.Manifests, func(m Manifest) bool { return !m.Deletes && !m.Whole })
}

// isStray reports whether a delete file names one data file, and the view does not have that.
func (v *View) isStray(d *File) bool { return d.Target != "" && len(v.byPath[d.Target]) == 0 }

// worthSearching reports whether a caller may want to remove a delete file.
func (l *loader) worthSearching(d *File) bool {
	if l.view.selection.Purpose == Reading || l.isNewEquality(d) {
		return false
	}
	// The others are in the view only because they share a Puffin file.
	return l.needsDeleteFile(d)
}

// add has the search look for a user of the delete file at a position: in all partitions, or in the selected ones.
func (s *userSearch) add(position int, everywhere bool) {
	s.open[position] = true
	newest := s.view.Deletes[position].newestUser()
	s.reach.near = max(s.reach.near, newest)
	if everywhere {
		s.reach.far = max(s.reach.far, newest)
	}
}

func (s *userSearch) run(ctx context.Context) error {
	return s.view.scanLeftOut(ctx, s.reach, func(f *File) error {
		applying := s.matcher.mayMatch(f)
		if len(applying) == 0 {
			return nil
		}

		s.mu.Lock()
		defer s.mu.Unlock()
		for i := range s.matched.Take(applying) {
			if s.open[i] {
				delete(s.open, i)
				s.view.usedIn[s.view.Deletes[i].ID] = f.Manifest
			}
		}
		if len(s.open) == 0 {
			return errEnough
		}
		return nil
	})
}
