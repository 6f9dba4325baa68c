package procedures

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Health describes a table's current snapshot, and what maintenance it needs.
type Health struct {
	DataFiles, SmallFiles, DeleteFiles int
	Snapshots, Manifests               int
	TotalBytes                         int64 // of data and delete files
	// TargetSize is what the tiers write, and SmallSize the largest file that is small.
	TargetSize, SmallSize int64
	// Recommendation is the statement to run, or empty if no trigger is passed.
	Recommendation string
	Partitions     []PartitionHealth
	// Due is the work that passes its trigger, in the order in which to run it.
	Due []Due
	// Expiring counts the snapshots that the policy's Retention would take now.
	Expiring int
	// NextExpiry is when, with no commit, it would take one more, or a wait ends; zero for never.
	NextExpiry time.Time
	// Waiting says why nothing is Due although a trigger is passed, or is empty.
	Waiting string
}

// PartitionHealth is Health for one partition of one spec.
type PartitionHealth struct {
	Partition                          string
	DataFiles, SmallFiles, DeleteFiles int
	TotalBytes                         int64
	Recommendation                     string
}

// Due is work that a table needs, and that Automatic does. The service stores it, so
// its JSON is part of the state's format.
type Due struct {
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	// Weight is about how many files the work would spare a reader. It compares between tables.
	Weight float64 `json:"weight"`
}

// Assess reads a table's current snapshot, and changes nothing.
func Assess(ctx context.Context, env Env, t *storage.Table) (_ *Health, err error) {
	defer func() { err = asDamage(ctx, env, t, err) }()
	due, err := findTriggered(ctx, env, t)
	if err != nil {
		return nil, err
	}
	h := &Health{Snapshots: len(t.Metadata().Snapshots()), Manifests: due.all.snapshot.Manifests()}
	h.TargetSize = due.limits.Target
	h.SmallSize = due.limits.Small
	h.assessPartitions(due)
	h.assessTiers(due)
	if err := h.assessManifests(ctx, due); err != nil {
		return nil, err
	}
	if err := h.assessHistory(ctx, env, t, due.all.policy); err != nil {
		return nil, err
	}
	if reason, until := waitingAudit(t.Metadata(), env.now()); reason != "" && len(h.Due) > 0 {
		h.Due = nil
		h.Waiting = reason
		h.NextExpiry = until
	}
	if len(h.Due) > 0 {
		// The tiers come first in any case, since they change what the others find.
		h.Recommendation = statementFor(t.Name(), h.Due[0].Kind, "")
	}
	return h, nil
}

func (h *Health) assessPartitions(due *triggered) {
	all := due.all
	columns := all.snapshot.PartitionColumns()
	advice := map[storage.Partition]string{}
	for _, tier := range tiers {
		for _, g := range due.groups[tier] {
			if p := g.First().Partition; advice[p] == "" && !g.Incidental {
				advice[p] = statementFor(all.table.Name(), tier, partitionSQL(all.env, columns, g))
			}
		}
	}
	for _, files := range plan.ByPartition(slices.Concat(all.dataFiles, all.deleteFiles)) {
		p := PartitionHealth{Partition: plan.Name(files[0].Partition), Recommendation: advice[files[0].Partition]}
		for _, f := range files {
			p.TotalBytes += f.Size
			if f.Kind != storage.DataFile {
				p.DeleteFiles++
			} else if p.DataFiles++; due.limits.IsSmall(f) {
				p.SmallFiles++
			}
		}
		h.Partitions = append(h.Partitions, p)
		h.DataFiles += p.DataFiles
		h.SmallFiles += p.SmallFiles
		h.DeleteFiles += p.DeleteFiles
		h.TotalBytes += p.TotalBytes
	}
}

func (h *Health) assessTiers(due *triggered) {
	for _, tier := range tiers {
		var groups []plan.Group
		saved := 0
		for _, g := range due.groups[tier] {
			if !g.Incidental {
				groups = append(groups, g)
				saved += max(len(g.Replaced())-g.Outputs, 1)
			}
		}
		if len(groups) > 0 {
			h.Due = append(h.Due, Due{Kind: tier, Reason: plan.Summarize(groups), Weight: float64(saved)})
		}
	}
}

func (h *Health) assessManifests(ctx context.Context, due *triggered) error {
	p, err := due.manifests(ctx)
	if p != nil {
		inputs, outputs := p.planned()
		h.Due = append(h.Due, Due{KindManifests, fmt.Sprintf("%d manifests fit into %d", inputs.Files, outputs), float64(inputs.Files - outputs)})
	}
	return err
}

// assessHistory reads no manifest, unlike the plan of an expiry.
func (h *Health) assessHistory(ctx context.Context, env Env, t *storage.Table, policy Policy) error {
	if policy.Retention == nil {
		return nil
	}
	if err := t.CheckDeletable(); errors.Is(err, storage.ErrRefused) {
		return nil
	} else if err != nil {
		return err
	}
	decision, err := policy.decide(t.Metadata(), env.now())
	if err != nil {
		return err
	}
	old, err := policy.oldMetadata(ctx, t)
	if err != nil {
		return err
	}
	snapshots, refs := decision.Expiring()
	h.Expiring = len(snapshots)
	h.NextExpiry = decision.Next
	// History slows a reader far less than a file does.
	const weight = 0.1
	if n := h.Expiring + len(refs) + len(old); n > 0 {
		h.Due = append(h.Due, Due{KindExpiry, beyondRetention(policy.Retention, h.Expiring, len(refs), len(old)), weight * float64(n)})
	}
	return nil
}
