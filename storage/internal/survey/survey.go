package survey

import (
	"context"
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Options say which files a survey is about, and which of those need no look.
type Options struct {
	Filter Filter
	// MinSize and MaxSize are the least and the greatest size of a regular data file.
	MinSize, MaxSize int64
	// KeepAvro has Avro files counted with those that Sinter cannot read.
	KeepAvro bool
	// WholePartitions has a part take all files of a partition of which it takes any, as far as they fit.
	// If there is room, the part also gets the partitions that only the filter's conditions rule out.
	WholePartitions bool
	// Store may be nil.
	Store Store
}

func (o Options) isRegular(f *snapshot.File) bool {
	return o.isWellSized(f) && f.Format() == manifest.Parquet && !o.leavesAlone(f)
}

func (o Options) isWellSized(f *snapshot.File) bool {
	return o.MinSize <= f.Size && f.Size <= o.MaxSize
}

func (o Options) leavesAlone(f *snapshot.File) bool {
	return f.Unreadable() != "" || o.KeepAvro && f.Format() == manifest.Avro
}

// A Survey has the counts of each selected partition of a snapshot.
type Survey struct {
	// Partitions are in the order in which the manifests have them, so neighbours tend to share manifests.
	Partitions []*Partition
	// Sizes are those of the picked data files.
	Sizes SizeCounts

	table   *loaded.Table
	specs   partition.Specs
	options Options
	store   Store // nil if the summaries are not for keeping

	list      []manifest.Manifest // all of the snapshot's
	manifests []surveyed
	positions map[string]int // in manifests, by path
	// newestGlobal is the highest sequence number of an equality delete of all partitions, or 0.
	newestGlobal int64
}

// A Partition is the counts of one partition of one spec.
type Partition struct {
	Spec      int
	Key, Name string
	Counts

	// manifests has the positions of the manifests that list its files.
	manifests runs.Set
}

// surveyed is what is left of a manifest's summary once the partitions have their shares.
type surveyed struct {
	entries int64
	// most has, for each class, the memory of those files in the manifest's largest share of them.
	most [classes]int64
}

// summariesAtOnce is how many summaries are held at a time.
const summariesAtOnce = 128

// Take surveys the snapshot that a table stands for.
func Take(ctx context.Context, t *loaded.Table, o Options) (*Survey, error) {
	specs, err := t.Specs()
	if err != nil {
		return nil, err
	}
	list, err := t.Manifests(ctx)
	if err != nil {
		return nil, err
	}
	s := &Survey{table: t, specs: specs, options: o, list: list, positions: map[string]int{}}
	if o.Filter.picksAll() {
		s.store = o.Store
	}

	byKey := map[string]*Partition{}
	for manifests := range slices.Chunk(s.relevant(), summariesAtOnce) {
		summaries, err := s.summaries(ctx, manifests)
		if err != nil {
			return nil, err
		}
		for i, m := range manifests {
			if err := snapshot.CheckCount(m, int(summaries[i].live)); err != nil {
				return nil, err
			}
			s.add(m, summaries[i], byKey)
		}
	}
	return s, nil
}

// Manifests counts the snapshot's manifests.
func (s *Survey) Manifests() int { return len(s.list) }

// relevant returns, oldest first, the manifests that may list files of the selected partitions or deletes of all.
func (s *Survey) relevant() []manifest.Manifest {
	var relevant []manifest.Manifest
	for _, m := range slices.Backward(s.list) {
		if s.options.Filter.mayBeIn(m) || m.Deletes && s.specs[m.Spec].Unpartitioned() {
			relevant = append(relevant, m)
		}
	}
	return relevant
}

// add takes in the summary of the next manifest.
func (s *Survey) add(m manifest.Manifest, sum *summary, byKey map[string]*Partition) {
	position := len(s.manifests)
	left := surveyed{entries: sum.entries}
	for _, share := range sum.shares {
		p := byKey[share.key]
		if p == nil {
			p = &Partition{Spec: m.Spec, Key: share.key, Name: share.name, Counts: noFiles()}
			byKey[share.key] = p
			s.Partitions = append(s.Partitions, p)
		}
		p.add(share.Counts)
		p.manifests = p.manifests.With(runs.One(position))
		for c := range classes {
			left.most[c] = max(left.most[c], share.of(c).Memory)
		}
	}

	s.manifests = append(s.manifests, left)
	s.positions[m.Path] = position
	s.newestGlobal = max(s.newestGlobal, sum.newestGlobal)
	for i, n := range sum.sizes {
		s.Sizes[i] += n
	}
}

// hasGlobalDeletes reports whether a partition has an equality delete of all partitions, or may be subject to one.
func (s *Survey) hasGlobalDeletes(p *Partition) bool {
	mayHoldOne := s.newestGlobal > 0 && p.Deletes.Files > 0 && s.specs[p.Spec].Unpartitioned()
	return mayHoldOne || p.oldest < s.newestGlobal
}

// HasDeletes reports whether a partition has delete files, or its data files may be subject to others.
func (s *Survey) HasDeletes(p *Partition) bool { return p.Deletes.Files > 0 || s.hasGlobalDeletes(p) }

// Idle returns those of a partition's picked data files that no part has.
func (s *Survey) Idle(p *Partition) Tally {
	if s.takesAll(p) {
		return Tally{}
	}
	return p.Regular
}

// takesAll reports whether the parts have all of a partition's files, and not just the irregular ones.
func (s *Survey) takesAll(p *Partition) bool {
	return s.HasDeletes(p) || s.options.WholePartitions && p.Irregular.Files > 0
}
