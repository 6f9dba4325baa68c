package storage

import (
	"context"

	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/survey"
)

// A Survey counts the files of a table's current snapshot. With Summaries, its cost
// follows the manifests that have been added since the last one.
type Survey struct {
	Partitions []*PartitionCounts
	Manifests  int
	// Sizes counts the selected data files by their [SizeIndex].
	Sizes [64]int

	table  *Table
	survey *survey.Survey
}

// SizeIndex returns the least i for which a size is at most 2^i.
func SizeIndex(size int64) int { return survey.SizeIndex(size) }

// PartitionCounts are the selected files of one partition.
type PartitionCounts struct {
	Partition   Partition
	DataFiles   Tally
	DeleteFiles Tally
	// LeftAlone counts the data files that Sinter cannot read, and the Avro files that the Scope keeps.
	LeftAlone int
	// OtherSizes counts those of the rest whose size is outside that of the Scope.
	OtherSizes int
	// WellSizedAvro counts those of the rest whose size is within it, and that are in Avro.
	WellSizedAvro int
	// HasDeletes says that it has delete files, or that one of all partitions may apply to its data files.
	HasDeletes bool

	partition *survey.Partition
}

// Survey counts the files of a scope.
func (t *Table) Survey(ctx context.Context, scope Scope) (*Survey, error) {
	options, err := t.surveyOptions(scope)
	if err != nil {
		return nil, err
	}
	inner, err := survey.Take(ctx, t.loaded, options)
	if err != nil {
		return nil, err
	}

	s := &Survey{Manifests: inner.Manifests(), Sizes: inner.Sizes, table: t, survey: inner}
	for _, p := range inner.Partitions {
		s.Partitions = append(s.Partitions, &PartitionCounts{
			Partition:     partitionOf(p),
			DataFiles:     tallyOf(p.Regular).Plus(tallyOf(p.Irregular)),
			DeleteFiles:   tallyOf(p.Deletes),
			LeftAlone:     int(p.LeftAlone),
			OtherSizes:    int(p.Irregular.Files - p.LeftAlone - p.WellSizedAvro),
			WellSizedAvro: int(p.WellSizedAvro),
			HasDeletes:    inner.HasDeletes(p),
			partition:     p,
		})
	}
	return s, nil
}

func unwrapPartitions(partitions []*PartitionCounts) []*survey.Partition {
	inner := make([]*survey.Partition, len(partitions))
	for i, p := range partitions {
		inner[i] = p.partition
	}
	return inner
}

// Parts is [Table.Divide] for some of the survey's partitions.
func (s *Survey) Parts(ctx context.Context, partitions []*PartitionCounts) []*Part {
	return s.table.wrapParts(s.survey.Widened(ctx, unwrapPartitions(partitions)), snapshot.Writing)
}

// PartsToAssess is a cheaper Parts for a caller that changes nothing. Such a part cannot be rewritten.
func (s *Survey) PartsToAssess(ctx context.Context, partitions []*PartitionCounts) []*Part {
	return s.table.wrapParts(s.survey.Parts(ctx, unwrapPartitions(partitions)), snapshot.Assessing)
}

// Settle has the scope's Summaries remember that a planner finds no work in some partitions, in place
// of those that it was told before. planner must say all that its plans depend on beside the files.
func (s *Survey) Settle(ctx context.Context, planner string, partitions []*PartitionCounts) {
	s.survey.Settle(ctx, planner, unwrapPartitions(partitions))
}

// Settled returns the partitions whose files are still the same as when Settle was given them.
func (s *Survey) Settled(ctx context.Context, planner string) map[Partition]bool {
	settled := map[Partition]bool{}
	for _, p := range s.survey.Settled(ctx, planner) {
		settled[partitionOf(p)] = true
	}
	return settled
}
