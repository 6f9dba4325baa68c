package procedures

import (
	"context"
	"math"
	"slices"

	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A selection is the files of one snapshot that a rewrite may take, with the
// settings that every rewrite of the table follows. Several plans can share it.
type selection struct {
	env   Env
	table *storage.Table
	rewriteSettings

	files    storage.Selection
	byFile   *fileFilter // nil unless the predicate tests files
	filtered bool        // whether the caller gave a WHERE or a PARTITION
}

// selectFiles picks the files that may match a predicate and have some partition values. Both may be empty.
func selectFiles(
	ctx context.Context, env Env, t *storage.Table, where string, partition []PartitionValue,
) (*selection, error) {
	s := &selection{env: env, table: t, filtered: where != "" || len(partition) > 0}
	if where != "" {
		p, err := predicate.Parse(where, env.dialect, t.Schema(), env.now())
		if err != nil {
			return nil, err
		}
		s.files.Where = p.Rows
		if p.Files != nil {
			s.byFile = &fileFilter{condition: p.Files, passed: map[string]bool{}}
		}
	}
	var err error
	s.rewriteSettings, err = readRewriteSettings(ctx, env, t)
	if err != nil {
		return nil, err
	}

	columns, err := t.PartitionColumns()
	if err != nil {
		return nil, err
	}
	for _, v := range partition {
		condition, err := partitionCondition(env, columns, v)
		if err != nil {
			return nil, err
		}
		s.files.Partition = append(s.files.Partition, condition)
	}
	return s, nil
}

// A sizeRange has the sizes at which a data file needs no work, unless it has delete files.
type sizeRange struct{ least, most int64 }

var (
	anySize = sizeRange{least: 0, most: math.MaxInt64}
	noSize  = sizeRange{least: 1, most: 0}
)

// above returns the sizes above a given one.
func above(size int64) sizeRange {
	if size == math.MaxInt64 {
		return noSize
	}
	return sizeRange{least: size + 1, most: math.MaxInt64}
}

// scope returns the selection as storage takes it, for a plan that has no work for files of some sizes.
func (s *selection) scope(idle sizeRange) storage.Scope {
	return storage.Scope{
		Selection: s.files,
		MinSize:   idle.least,
		MaxSize:   idle.most,
		KeepAvro:  s.conversion.Obstacle != "",
		// What Spark would pick depends on all files of a partition.
		WholePartitions: s.env.Spark != nil,
		Summaries:       s.env.Summaries,
	}
}

// divide returns the parts in which the selected files are planned, and counts the files that are in none.
func (s *selection) divide(ctx context.Context, idle sizeRange) ([]*storage.Part, []storage.Idle, error) {
	if s.table.Encrypted() {
		idle = noSize // Each file has an obstacle to report.
	}
	return s.table.Divide(ctx, s.scope(idle))
}

// partFiles are the files of one part of a selection.
type partFiles struct {
	plan.Files
	snapshot *storage.Snapshot
	// tiers has the groups of each tier, once they have been planned.
	tiers map[plan.Tier][]plan.Group
}

// filesOf returns the files of a part that has been loaded.
func (s *selection) filesOf(snapshot *storage.Snapshot) (*partFiles, error) {
	dataFiles, deleteFiles, err := snapshot.Select(s.files)
	if err != nil {
		return nil, err
	}
	if s.byFile != nil {
		dataFiles, deleteFiles = s.byFile.keep(dataFiles, deleteFiles)
	}
	if s.conversion.Obstacle != "" {
		snapshot.KeepAvro(s.conversion.Obstacle)
	}
	if s.table.Encrypted() {
		// Spark gets none of them either: through most catalogs it would write plaintext too.
		for _, f := range slices.Concat(dataFiles, deleteFiles) {
			f.Obstacle = "in an encrypted table"
			f.ForeignFormat = false
		}
	}
	files := plan.Files{
		Data:          dataFiles,
		Deletes:       deleteFiles,
		AllData:       snapshot.DataFiles(),
		AllDeletes:    snapshot.DeleteFiles(),
		FormatVersion: s.table.Metadata().Version(),
		Divided:       snapshot.Coverage != storage.AllFiles,
		Convert:       s.conversion.Wanted,
	}
	return &partFiles{Files: files, snapshot: snapshot}, nil
}

// planParts calls f with the files of each part in turn, so that only one part is in memory at a time.
func (s *selection) planParts(
	ctx context.Context, parts []*storage.Part, f func(*storage.Part, *partFiles) error,
) error {
	for _, part := range parts {
		err := part.Plan(ctx, func(snapshot *storage.Snapshot) error {
			if err := s.judgeFiles(ctx, snapshot); err != nil {
				return err
			}
			files, err := s.filesOf(snapshot)
			if err != nil {
				return err
			}
			return f(part, files)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rewriteSettings are what a table's properties and its policy say about every rewrite.
type rewriteSettings struct {
	policy   Policy
	props    map[string]string // the table's, over the policy's defaults
	checksum bool              // whether outputs are verified by checksum
	rate     int64             // input bytes per second, or 0 for no limit

	conversion plan.Conversion
}

func readRewriteSettings(ctx context.Context, env Env, t *storage.Table) (rewriteSettings, error) {
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return rewriteSettings{}, err
	}
	props, err := overlay(policy.Defaults, t.Metadata().Properties())
	if err != nil {
		return rewriteSettings{}, err
	}
	checksum, err := wantsChecksum(props, plan.Verify)
	if err != nil {
		return rewriteSettings{}, err
	}
	rate, err := setting.Int(props, plan.MaxRate, 0, 0)
	if err != nil {
		return rewriteSettings{}, err
	}
	conversion, err := plan.ParseConversion(props)
	if err != nil {
		return rewriteSettings{}, err
	}
	return rewriteSettings{policy: policy, props: props, checksum: checksum, rate: rate, conversion: conversion}, nil
}

// sizes says which data files are small, and what a full compaction merges them into.
func (s rewriteSettings) sizes() (plan.Sizes, error) {
	return plan.ParseSizes(s.props, s.policy.TargetSize)
}
