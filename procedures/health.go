package procedures

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Health describes a table's current snapshot, and what maintenance it needs.
type Health struct {
	DataFiles   int
	SmallFiles  int
	DeleteFiles int
	Snapshots   int
	Manifests   int
	// TotalBytes is the size of the data files and the delete files.
	TotalBytes int64
	// TargetSize is the size of the files that the tiers write.
	TargetSize int64
	// SmallSize is the size of the largest file that counts as small.
	SmallSize int64
	// Recommendation is the statement to run, or empty if no threshold is passed.
	Recommendation string
	Partitions     []PartitionHealth
	// Due is the work that passes its threshold, in the order in which to run it.
	Due []Due
	// Expiring counts the snapshots that the policy's Retention would take now.
	Expiring int
	// NextExpiry is when, with no commit, it would take one more, or a wait ends; zero for never.
	NextExpiry time.Time
	// Waiting says why nothing is Due although a threshold is passed, or is empty.
	Waiting string
}

// PartitionHealth is Health for one partition of one spec.
type PartitionHealth struct {
	Partition      string
	DataFiles      int
	SmallFiles     int
	DeleteFiles    int
	TotalBytes     int64
	Recommendation string
}

// Due is work that a table needs, and that Automatic does. The service stores it, so
// its JSON is part of the state's format.
type Due struct {
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	// Weight is about how many files the work would spare a reader. It compares between tables.
	Weight float64 `json:"weight"`
}

// Assess works out a table's health from its current snapshot, and changes nothing.
func Assess(ctx context.Context, env Env, t *storage.Table) (*Health, error) {
	h, err := assess(ctx, env, t)
	if err != nil {
		return nil, asDamage(ctx, env, t, err)
	}
	return h, nil
}

func assess(ctx context.Context, env Env, t *storage.Table) (*Health, error) {
	due, err := findTriggered(ctx, env, t)
	if err != nil {
		return nil, err
	}
	h := &Health{
		Snapshots:  len(t.Metadata().Snapshots()),
		Manifests:  due.files.snapshot.Manifests(),
		TargetSize: due.limits.Target,
		SmallSize:  due.limits.Small,
	}
	h.assessPartitions(due)

	// The tiers come first in Due, since they change what the others find.
	h.assessTiers(due)
	if err := h.assessManifests(ctx, due); err != nil {
		return nil, err
	}
	if err := h.assessHistory(ctx, env, t, due.files.policy); err != nil {
		return nil, err
	}
	if len(h.Due) == 0 {
		return h, nil
	}

	if waiting, until := waitingAudit(t.Metadata(), env.now()); waiting != "" {
		h.Due = nil
		h.Waiting = waiting
		h.NextExpiry = until
		return h, nil
	}
	h.Recommendation = statementFor(t.Name(), h.Due[0].Kind, "")
	return h, nil
}

// assessPartitions counts the files of each partition, and of the whole table.
func (h *Health) assessPartitions(due *triggered) {
	advice := due.adviceByPartition()
	for _, files := range plan.ByPartition(slices.Concat(due.files.dataFiles, due.files.deleteFiles)) {
		partition := files[0].Partition
		p := PartitionHealth{Partition: plan.Name(partition), Recommendation: advice[partition]}
		for _, f := range files {
			p.TotalBytes += f.Size
			if f.Kind != storage.DataFile {
				p.DeleteFiles++
				continue
			}
			p.DataFiles++
			if due.limits.IsSmall(f) {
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
	p, isDue, err := due.manifests(ctx)
	if err != nil {
		return err
	}
	if isDue {
		h.Due = append(h.Due, Due{Kind: KindManifests, Reason: p.whyRewrite(), Weight: float64(p.saved())})
	}
	return nil
}

// assessHistory finds what the policy would expire. Unlike the plan of an expiry, it reads no manifest.
func (h *Health) assessHistory(ctx context.Context, env Env, t *storage.Table, policy Policy) error {
	if policy.Retention == nil {
		return nil
	}
	err := t.CheckDeletable()
	if errors.Is(err, storage.ErrRefused) {
		return nil
	}
	if err != nil {
		return err
	}

	decision, err := policy.decide(t.Metadata(), env.now())
	if err != nil {
		return err
	}
	oldMetadata, err := policy.oldMetadata(ctx, t)
	if err != nil {
		return err
	}
	snapshots, refs := decision.Expiring()
	h.Expiring = len(snapshots)
	h.NextExpiry = decision.Next

	// History slows a reader far less than a file does.
	const weight = 0.1
	if n := len(snapshots) + len(refs) + len(oldMetadata); n > 0 {
		h.Due = append(h.Due, Due{
			Kind:   KindExpiry,
			Reason: beyondRetention(policy.Retention, len(snapshots), len(refs), len(oldMetadata)),
			Weight: weight * float64(n),
		})
	}
	return nil
}
