package snapshot

import (
	"slices"

	"github.com/sinter/sinter/internal/runs"
)

// A Difference is how the equality deletes of a view differ from those of an earlier one. Working
// that out once spares each data file a look at all of its own, of which it may have thousands.
type Difference struct {
	earlier, later *View
	arrived        runs.Set // positions in later.Deletes
	gone           runs.Set // positions in earlier.Deletes
	// newer has, by scope, the equality deletes whose sequence number is above the earlier snapshot's.
	newer map[string][]*File
}

// Since returns the difference from an earlier view, which may be v itself.
func (v *View) Since(earlier *View) *Difference {
	if d, ok := v.differences.Load(earlier); ok {
		return d.(*Difference)
	}
	d := &Difference{
		earlier: earlier,
		later:   v,
		arrived: v.equalityNotIn(earlier),
		gone:    earlier.equalityNotIn(v),
		newer:   map[string][]*File{},
	}
	for _, f := range runs.Pick(v.Deletes, v.equality) {
		if f.Sequence > earlier.Sequence() {
			d.newer[f.Scope()] = append(d.newer[f.Scope()], f)
		}
	}
	v.differences.Store(earlier, d)
	return d
}

func (v *View) equalityNotIn(other *View) runs.Set {
	var missing runs.Set
	for i := range v.equality.All() {
		if !other.has(v.Deletes[i]) {
			missing = missing.With(runs.One(i))
		}
	}
	return missing
}

// Arrived returns the equality deletes of one of the later view's data files that
// the earlier view lacks, as positions in the later view's Deletes.
func (d *Difference) Arrived(dataFile *File) runs.Set {
	return d.later.DeleteSet(dataFile).Intersect(d.arrived)
}

// Lost reports whether an equality delete of one of the earlier view's data files is gone.
func (d *Difference) Lost(dataFile *File) bool {
	_, lost := d.earlier.DeleteSet(dataFile).FirstIn(d.gone)
	return lost
}

// Newer returns the equality deletes of a scope that are newer than the earlier snapshot.
func (d *Difference) Newer(scope string) []*File { return d.newer[scope] }

// SameDeletes reports whether a data file, given as each view has it, has the same delete files in both.
func (d *Difference) SameDeletes(before, after *File) bool {
	if _, arrived := d.later.DeleteSet(after).FirstIn(d.arrived); arrived || d.Lost(before) {
		return false
	}
	sameID := func(a, b *File) bool { return a.ID == b.ID }
	return slices.EqualFunc(d.earlier.PositionDeletes(before), d.later.PositionDeletes(after), sameID)
}
