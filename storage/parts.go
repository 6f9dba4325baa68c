package storage

import (
	"context"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/survey"
)

// A Scope says which of a table's files maintenance is about.
type Scope struct {
	Selection Selection
	// A readable Parquet data file from MinSize to MaxSize is idle if its partition has no delete
	// files: the caller has no work for it, and needs only to count it.
	MinSize, MaxSize int64
	// KeepAvro says that the caller leaves Avro files alone. See [Snapshot.KeepAvro].
	KeepAvro bool
	// WholePartitions asks for the idle files of a partition too, if it has others.
	WholePartitions bool
	// Summaries, if not nil, spares reading the manifests that an earlier call has counted.
	Summaries Summaries
}

func (t *Table) surveyOptions(scope Scope) (survey.Options, error) {
	filter, err := t.filter(scope.Selection)
	return survey.Options{
		Filter:          filter,
		MinSize:         scope.MinSize,
		MaxSize:         scope.MaxSize,
		KeepAvro:        scope.KeepAvro,
		WholePartitions: scope.WholePartitions,
		Store:           scope.Summaries,
	}, err
}

// Idle counts the selected data files of a partition that are in no Part.
type Idle struct {
	Partition Partition
	Tally
}

// Divide returns parts of the table's current snapshot that each fit in the memory limit. Between them
// they have all selected files but the idle ones. A small table is one part, and has no idle files.
func (t *Table) Divide(ctx context.Context, scope Scope) ([]*Part, []Idle, error) {
	options, err := t.surveyOptions(scope)
	if err != nil {
		return nil, nil, err
	}
	parts, s, err := survey.Divide(ctx, t.loaded, options)
	if err != nil || s == nil {
		return t.wrapParts(parts, snapshot.Writing), nil, err
	}

	var idle []Idle
	for _, p := range s.Partitions {
		if files := s.Idle(p); files.Files > 0 {
			idle = append(idle, Idle{Partition: partitionOf(p), Tally: tallyOf(files)})
		}
	}
	return t.wrapParts(parts, snapshot.Writing), idle, nil
}

func partitionOf(p *survey.Partition) Partition {
	return Partition{Spec: p.Spec, Name: p.Name, key: p.Key}
}

func tallyOf(t survey.Tally) Tally { return Tally{Files: int(t.Files), Bytes: t.Bytes} }

// A Part is some files of a snapshot, usually those of whole partitions. It is not safe for concurrent use.
type Part struct {
	table   *Table
	part    *survey.Part
	purpose snapshot.Purpose
	// A small part that is the only one keeps its snapshot, so that the manifests are read once.
	alone bool
	kept  *Snapshot
}

func (t *Table) wrapParts(parts []*survey.Part, purpose snapshot.Purpose) []*Part {
	wrapped := make([]*Part, len(parts))
	for i, p := range parts {
		wrapped[i] = &Part{table: t, part: p, purpose: purpose, alone: len(parts) == 1}
	}
	return wrapped
}

// Plan calls f with the part's files, once there is memory for them. f should be quick, and must not keep them.
func (p *Part) Plan(ctx context.Context, f func(*Snapshot) error) error {
	return p.table.loaded.Budget.Plan(ctx, p.part.Memory, func() error { return p.with(ctx, f) })
}

// Rewrite is like Plan, for an f that writes and commits. It gives f the same files in the same order.
func (p *Part) Rewrite(ctx context.Context, f func(*Snapshot) error) error {
	// The caller measures its progress in the bytes that it rewrites.
	ctx = progress.With(ctx, nil)
	return p.table.loaded.Budget.Rewrite(ctx, p.part.Memory, func() error { return p.with(ctx, f) })
}

func (p *Part) with(ctx context.Context, f func(*Snapshot) error) error {
	if p.kept != nil {
		return f(p.kept)
	}
	selection := p.part.Selection()
	selection.Purpose = p.purpose
	s, err := p.table.load(ctx, selection)
	if err != nil {
		return err
	}
	s.Coverage = p.coverage()
	if p.alone && p.part.Memory <= survey.Limit(ctx, p.table.loaded)/4 {
		p.kept = s
	}
	return f(s)
}

func (p *Part) coverage() Coverage {
	switch {
	case p.part.HasAll():
		return AllFiles
	case p.part.HasWholePartitions(p.table.Metadata().DefaultPartitionSpec()):
		return WholePartitions
	}
	return SomeFiles
}

// Gather makes one part of what some parts of one table have of the partitions that keep accepts,
// so that one commit can change them all. It stops when the memory is full, and
// returns how many of the parts it has taken from. That is one at least.
func Gather(ctx context.Context, parts []*Part, keep func(part int, p Partition) bool) (*Part, int) {
	t := parts[0].table
	inner := make([]*survey.Part, len(parts))
	for i, p := range parts {
		inner[i] = p.part
	}
	keepInner := func(part int, p *survey.Partition) bool { return keep(part, partitionOf(p)) }
	gathered, taken := survey.Gather(inner, keepInner, survey.Limit(ctx, t.loaded))
	return &Part{table: t, part: gathered, purpose: parts[0].purpose, alone: true}, taken
}
