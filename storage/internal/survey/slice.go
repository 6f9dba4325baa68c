package survey

import (
	"cmp"
	"math"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A class is the kind of a partition's files that a slice has.
type class int

const (
	irregularFiles class = iota
	regularFiles
	deleteFiles
	allFiles
	classes // counts the classes
)

// of returns the files of a class.
func (c Counts) of(which class) Tally {
	switch which {
	case irregularFiles:
		return c.Irregular
	case regularFiles:
		return c.Regular
	case deleteFiles:
		return c.Deletes
	}
	all := c.Others
	all.add(c.Irregular)
	all.add(c.Regular)
	all.add(c.Deletes)
	return all
}

// A place is that of an entry among all entries of a survey's manifests.
type place struct{ manifest, ordinal int }

func (a place) before(b place) bool {
	return cmp.Or(cmp.Compare(a.manifest, b.manifest), cmp.Compare(a.ordinal, b.ordinal)) < 0
}

var afterAll = place{manifest: math.MaxInt}

// A slice is a partition's files of one class, from one place up to another.
type slice struct {
	partition *Partition
	class     class
	from, end place
	memory    int64
}

// slicesOf returns the slices that have all those files of a partition which may need work.
// Each takes about limit bytes at most. It cuts the partition only if that does not fit as a whole.
func (s *Survey) slicesOf(p *Partition, limit int64) []slice {
	if !s.takesAll(p) {
		return s.cut(p, irregularFiles, limit)
	}
	if p.of(allFiles).Memory <= limit {
		return s.cut(p, allFiles, limit)
	}

	// The irregular files stay together, so that small ones are merged wherever they are listed. Data files
	// come with their delete files, which need room too. The last slices find the dangling delete files.
	room := limit - min(p.Deletes.Memory, limit/2)
	slices := s.cut(p, irregularFiles, room)
	slices = append(slices, s.cut(p, regularFiles, room)...)
	for i := range slices {
		slices[i].memory += limit - room
	}
	return append(slices, s.cut(p, deleteFiles, limit)...)
}

// cut divides a partition's files of one class into slices.
func (s *Survey) cut(p *Partition, c class, limit int64) []slice {
	total := p.of(c)
	if total.Files == 0 {
		return nil
	}
	if total.Memory <= limit {
		return []slice{{partition: p, class: c, end: afterAll, memory: total.Memory}}
	}

	var slices []slice
	// take adds some entries to the last slice, or to a new one if that is full.
	take := func(from, end place, memory int64) {
		if len(slices) == 0 || slices[len(slices)-1].memory+memory > limit {
			slices = append(slices, slice{partition: p, class: c, from: from})
		}
		last := &slices[len(slices)-1]
		last.end = end
		last.memory += memory
	}
	for i := range p.manifests.All() {
		// The survey does not keep each partition's share of each manifest, so this is an upper bound.
		memory := s.manifests[i].most[c]
		if memory == 0 {
			continue
		}
		if memory <= limit {
			take(place{manifest: i}, place{manifest: i + 1}, memory)
			continue
		}
		perFile := total.Memory / total.Files
		step := max(limit/perFile, 1)
		for first := int64(0); first < s.manifests[i].entries; first += step {
			count := min(step, s.manifests[i].entries-first)
			take(place{i, int(first)}, place{i, int(first + count)}, count*perFile)
		}
	}
	return slices
}

// has reports whether a slice has a file of its partition.
func (s *Survey) has(sl slice, f *snapshot.File) bool {
	if sl.end != afterAll {
		at := place{manifest: s.positions[f.Manifest], ordinal: f.Ordinal}
		if at.before(sl.from) || !at.before(sl.end) {
			return false
		}
	}
	switch {
	case sl.class == allFiles:
		return true
	case f.Kind != snapshot.Data:
		return sl.class == deleteFiles
	case s.options.isRegular(f):
		return sl.class == regularFiles && s.options.Filter.files(f)
	}
	return sl.class == irregularFiles && s.options.Filter.files(f)
}

// mayHaveFilesOf reports whether a slice may have files of the manifest at a position.
func (s *Survey) mayHaveFilesOf(sl slice, manifest int) bool {
	inRange := sl.from.manifest <= manifest && place{manifest: manifest}.before(sl.end)
	return inRange && s.manifests[manifest].most[sl.class] > 0
}
