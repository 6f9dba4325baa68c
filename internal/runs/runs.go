// Package runs holds sets of positions in a list as ranges.
//
// After many upserts, each of n data files is subject to about n/2 delete files. With the delete
// files in the order of their age, those of one data file are a single range. The functions
// here take time by the number of ranges, so that nothing has to visit all n²/2 pairs.
package runs

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// A Run is the positions from Start up to, but not including, End. It is an alias so that
// a public package can declare the same type without exposing this one.
type Run = struct{ Start, End int }

// A Set is runs in rising order, none of which is empty or touches the next.
type Set []Run

// Of returns the set of the positions that are in any of the runs. It may reorder and overwrite them.
func Of(runs ...Run) Set {
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.Start, b.Start) })
	s := Set(runs[:0])
	for _, r := range runs {
		s = s.With(r)
	}
	return s
}

// One returns the run that has only one position.
func One(position int) Run { return Run{Start: position, End: position + 1} }

// With adds a run that starts no earlier than the last run of s does. Like append, it may change s.
func (s Set) With(r Run) Set {
	if r.Start >= r.End {
		return s
	}
	if last := len(s) - 1; last >= 0 && r.Start <= s[last].End {
		s[last].End = max(s[last].End, r.End)
		return s
	}
	return append(s, r)
}

// Len counts the positions.
func (s Set) Len() int {
	n := 0
	for _, r := range s {
		n += r.End - r.Start
	}
	return n
}

// All yields the positions in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for i := r.Start; i < r.End; i++ {
				if !yield(i) {
					return
				}
			}
		}
	}
}

// Pick returns the elements of a list at the positions of a set.
func Pick[T any](list []T, s Set) []T {
	var picked []T
	for _, r := range s {
		picked = append(picked, list[r.Start:r.End]...)
	}
	return picked
}

// Union returns the positions that are in any of the sets.
func Union(sets []Set) Set { return Of(slices.Concat(sets...)...) }

// Intersect returns the positions that are in both sets. It is quickest if s has the fewer runs.
func (s Set) Intersect(other Set) Set {
	var both Set
	for _, r := range s {
		for _, o := range other.overlapping(r) {
			both = append(both, Run{Start: max(r.Start, o.Start), End: min(r.End, o.End)})
		}
	}
	return both
}

// FirstIn returns the least position that is in both sets. It reports false if there is none.
func (s Set) FirstIn(other Set) (int, bool) {
	for _, r := range s {
		if found := other.overlapping(r); len(found) > 0 {
			return max(r.Start, found[0].Start), true
		}
	}
	return 0, false
}

// Without returns the positions of s that are not in other.
func (s Set) Without(other Set) Set {
	var rest Set
	for _, r := range s {
		for _, o := range other.overlapping(r) {
			rest = rest.With(Run{Start: r.Start, End: o.Start})
			r.Start = o.End
		}
		rest = rest.With(r)
	}
	return rest
}

// overlapping returns the runs of s that share a position with r.
func (s Set) overlapping(r Run) Set {
	first := sort.Search(len(s), func(i int) bool { return s[i].End > r.Start })
	end := sort.Search(len(s), func(i int) bool { return s[i].Start >= r.End })
	return s[first:end]
}

// Count returns, for each position of a list of the given length, how many of the sets have it.
func Count(length int, sets []Set) []int {
	// The counts are first stored as their differences, which a run changes only at its two ends.
	counts := make([]int, length+1)
	for _, s := range sets {
		for _, r := range s {
			counts[r.Start]++
			counts[r.End]--
		}
	}
	for i := 1; i < length; i++ {
		counts[i] += counts[i-1]
	}
	return counts[:length]
}
