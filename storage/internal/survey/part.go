package survey

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Part is some files of a snapshot that fit in memory together.
type Part struct {
	// Memory is about how many bytes they take.
	Memory int64

	// A part has either all files of the partitions that filter allows, or some slices of a survey.
	filter Filter
	survey *Survey
	slices []slice
}

// Limit returns the memory that the largest part may take. Only one partition, or one commit, needs so much.
func Limit(ctx context.Context, t *loaded.Table) int64 {
	return intercept.ListBytes(ctx, t.Budget.ListBytes())
}

// usual returns the memory that a part is filled to. It leaves most of the budget to the rewrites.
func usual(limit int64) int64 { return limit / 2 }

// Divide returns parts that have all files of a table that may need work. If the manifest list shows that
// all selected files fit in one part, it reads nothing else, and the survey that it returns is nil.
func Divide(ctx context.Context, t *loaded.Table, o Options) ([]*Part, *Survey, error) {
	list, err := t.Manifests(ctx)
	if err != nil {
		return nil, nil, err
	}
	if whole := wholePart(ctx, t, list, o); whole != nil {
		return []*Part{whole}, nil, nil
	}

	s, err := Take(ctx, t, o)
	if err != nil {
		return nil, nil, err
	}
	return s.Parts(ctx, s.Partitions), s, nil
}

// wholePart returns the part that has all selected files, or nil if they may not fit in one.
func wholePart(ctx context.Context, t *loaded.Table, list []manifest.Manifest, o Options) *Part {
	filter := o.Filter
	if o.WholePartitions {
		filter.conditions = nil
	}
	memory := estimate(list, filter, t.Schema.NumFields())
	if memory > usual(Limit(ctx, t)) {
		return nil
	}
	return &Part{Memory: memory, filter: filter}
}

// Widened is Parts, except that with WholePartitions it returns the whole selection as one part if that fits.
func (s *Survey) Widened(ctx context.Context, partitions []*Partition) []*Part {
	if s.options.WholePartitions && len(partitions) > 0 {
		if whole := wholePart(ctx, s.table, s.list, s.options); whole != nil {
			return []*Part{whole}
		}
	}
	return s.Parts(ctx, partitions)
}

// estimate returns about the most memory that the files of the manifests which a filter allows can take.
func estimate(list []manifest.Manifest, f Filter, columns int) int64 {
	const entryBytes, columnBytes = 512, 48
	// A manifest's length says how large its entries' statistics are, unless they are very much alike.
	const headerBytes, inflation = 8 << 10, 6
	var memory int64
	for _, m := range list {
		if !f.mayBeIn(m) {
			continue
		}
		// An absurd count must not overflow the sum, and an entry takes a byte at least.
		files := min(m.LiveFiles(), m.Length)
		statistics := max((m.Length-headerBytes)*inflation, files*int64(columns)*columnBytes)
		memory += files*(entryBytes+memoryPerFile) + statistics
	}
	return memory
}

// Parts returns parts that have those files of some of the survey's partitions which may need work.
func (s *Survey) Parts(ctx context.Context, partitions []*Partition) []*Part {
	limit := Limit(ctx, s.table)
	// A delete file of all partitions can be merged away only by a part that has all of its data files.
	fill := usual(limit)
	if s.newestGlobal > 0 {
		fill = limit
	}

	var parts []*Part
	for _, p := range partitions {
		for _, sl := range s.slicesOf(p, limit) {
			if len(parts) == 0 || parts[len(parts)-1].Memory+sl.memory > fill {
				parts = append(parts, &Part{survey: s})
			}
			parts[len(parts)-1].add(sl)
		}
	}
	return parts
}

func (p *Part) add(sl slice) {
	p.slices = append(p.slices, sl)
	p.Memory += sl.memory
}

// Gather returns a part with what the given ones have of the partitions that keep accepts, as far
// as that fits in the given memory. It also returns how many of the given parts it has taken from.
func Gather(parts []*Part, keep func(part int, p *Partition) bool, limit int64) (*Part, int) {
	gathered := &Part{survey: parts[0].survey}
	for i, p := range parts {
		next := *gathered
		for _, sl := range p.slices {
			if keep(i, sl.partition) {
				next.add(sl)
			}
		}
		if next.Memory > limit && len(gathered.slices) > 0 {
			return gathered, i
		}
		gathered = &next
	}
	return gathered, len(parts)
}

// HasAll reports whether the part has every file of the partitions that its predicate allows.
func (p *Part) HasAll() bool { return p.survey == nil }

// HasWholePartitions reports whether the part has every file of its own
// partitions, and all data files of the table have the given spec.
func (p *Part) HasWholePartitions(spec int) bool {
	isCut := func(sl slice) bool { return sl.class != allFiles }
	otherSpec := func(m manifest.Manifest) bool { return !m.Deletes && m.Spec != spec && !m.CountedEmpty() }
	return !slices.ContainsFunc(p.slices, isCut) && !slices.ContainsFunc(p.survey.list, otherSpec)
}

// Selection returns the part's files.
func (p *Part) Selection() snapshot.Selection {
	s := p.survey
	if s == nil {
		return p.filter.selection()
	}

	byKey := map[string][]slice{}
	listing := make([]bool, len(s.manifests)) // whether a manifest lists files of the part's partitions
	window := make([]bool, len(s.manifests))  // whether it may list files of the part
	for _, sl := range p.slices {
		byKey[sl.partition.Key] = append(byKey[sl.partition.Key], sl)
		for i := range sl.partition.manifests.All() {
			listing[i] = true
			window[i] = window[i] || s.mayHaveFilesOf(sl, i)
		}
	}
	return snapshot.Selection{
		CutsPartitions: slices.ContainsFunc(p.slices, func(sl slice) bool { return sl.end != afterAll }),
		Partitions:     func(t partition.Tuple) bool { return byKey[t.Key] != nil },
		Manifests: func(m manifest.Manifest) bool {
			if i, surveyed := s.positions[m.Path]; surveyed {
				return listing[i]
			}
			return s.options.Filter.mayBeIn(m)
		},
		Window: func(m manifest.Manifest) bool {
			i, surveyed := s.positions[m.Path]
			return surveyed && window[i]
		},
		Files: func(f *snapshot.File) bool {
			return slices.ContainsFunc(byKey[f.Partition.Key], func(sl slice) bool { return s.has(sl, f) })
		},
	}
}
