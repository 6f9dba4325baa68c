package procedures

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/history"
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
	// SizeCounts counts the data files by their storage.SizeIndex.
	SizeCounts [64]int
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
	// LeftAlone says which data files no tier can rewrite for their format, and what would help. It may be empty.
	LeftAlone string
}

// PartitionHealth is Health for one partition of one spec.
type PartitionHealth struct {
	Partition      string
	DataFiles      int
	SmallFiles     int
	DeleteFiles    int
	TotalBytes     int64
	Recommendation string
	LeftAlone      string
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
// It looks at the files and at the history apart. If one of them fails, as from a bad
// setting, the Health that comes with the error has the work that the other needs.
func Assess(ctx context.Context, env Env, t *storage.Table) (*Health, error) {
	h := &Health{Snapshots: len(history.Stubs(t.Metadata()))}
	filesErr := h.assessFiles(ctx, env, t)
	nextRefresh := h.assessStatistics(env, t)
	historyErr := h.assessHistory(ctx, env, t)
	h.NextExpiry = earlier(h.NextExpiry, nextRefresh)
	h.recommend(env, t)
	return h, asDamage(ctx, env, t, cmp.Or(filesErr, historyErr))
}

// assessFiles counts the live files, and finds the work of the tiers and on the manifests.
func (h *Health) assessFiles(ctx context.Context, env Env, t *storage.Table) error {
	due, err := findTriggered(ctx, env, t)
	if err != nil {
		return err
	}
	work, err := due.assess(ctx)
	if err != nil {
		return err
	}
	h.Manifests = due.survey.Manifests
	h.SizeCounts = due.survey.Sizes
	h.TargetSize = due.limits.Target
	h.SmallSize = due.limits.Small
	h.assessPartitions(due, work)

	// The tiers come first in Due, since they change what the others find.
	h.assessTiers(work)
	return h.assessManifests(ctx, due, work)
}

// recommend names the statement for the first work that is due, unless all must wait for an audit.
func (h *Health) recommend(env Env, t *storage.Table) {
	if len(h.Due) == 0 {
		return
	}
	if waiting, until := waitingAudit(t.Metadata(), env.now()); waiting != "" {
		h.Due = nil
		h.Waiting = waiting
		h.NextExpiry = until
		return
	}
	h.Recommendation = statementFor(t.Name(), h.Due[0].Kind, "")
}

// assessPartitions counts the files of each partition, and of the whole table.
func (h *Health) assessPartitions(due *triggered, work *assessment) {
	byName := func(a, b *storage.PartitionCounts) int {
		return cmp.Or(cmp.Compare(a.Partition.Spec, b.Partition.Spec), cmp.Compare(a.Partition.Name, b.Partition.Name))
	}
	var allForeign foreignFiles
	for _, counts := range slices.SortedStableFunc(slices.Values(due.survey.Partitions), byName) {
		foreign := due.foreignIn(counts, work)
		allForeign = allForeign.plus(foreign)
		p := PartitionHealth{
			Partition:      plan.Name(counts.Partition),
			DataFiles:      counts.DataFiles.Files,
			DeleteFiles:    counts.DeleteFiles.Files,
			TotalBytes:     counts.DataFiles.Bytes + counts.DeleteFiles.Bytes,
			Recommendation: work.advice[counts.Partition],
			LeftAlone:      foreign.String(),
		}
		// No file of an encrypted table can be merged.
		if !due.files.table.Encrypted() {
			p.SmallFiles = counts.OtherSizes
		}

		h.Partitions = append(h.Partitions, p)
		h.DataFiles += p.DataFiles
		h.SmallFiles += p.SmallFiles
		h.DeleteFiles += p.DeleteFiles
		h.TotalBytes += p.TotalBytes
	}
	h.LeftAlone = allForeign.String()
}

func (h *Health) assessTiers(work *assessment) {
	for _, tier := range tiers {
		var due []plan.Outline
		saved := 0
		for _, o := range work.outlines[tier] {
			if !o.Incidental {
				due = append(due, o)
				saved += max(o.Replaced.Files-o.Outputs, 1)
			}
		}
		if len(due) > 0 {
			h.Due = append(h.Due, Due{Kind: tier, Reason: plan.Summarize(due), Weight: float64(saved)})
		}
	}
}

func (h *Health) assessManifests(ctx context.Context, due *triggered, work *assessment) error {
	p, isDue, err := due.manifests(ctx, work)
	if err != nil {
		return err
	}
	if isDue {
		h.Due = append(h.Due, Due{Kind: KindManifests, Reason: p.whyRewrite(), Weight: float64(p.saved())})
	}
	return nil
}

// assessHistory finds what the policy would expire. Unlike the plan of an expiry, it reads no manifest.
func (h *Health) assessHistory(ctx context.Context, env Env, t *storage.Table) error {
	policy, err := env.policy(ctx, t.Name())
	if err != nil || policy.Retention == nil {
		return err
	}
	err = t.CheckDeletable()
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
	if n := len(snapshots) + len(refs) + oldMetadata.Files; n > 0 {
		h.Due = append(h.Due, Due{
			Kind:   KindExpiry,
			Reason: beyondRetention(policy.Retention, len(snapshots), len(refs), oldMetadata.Files),
			Weight: weight * float64(n),
		})
	}
	return nil
}
