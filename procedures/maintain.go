package procedures

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(maintain()) }

func maintain() *Procedure {
	columns := []Column{
		{Name: "step", Type: String},
		{Name: "action", Type: String},
		{Name: "files", Type: Int},
		{Name: "bytes", Type: Long},
		{Name: "reason", Type: String},
	}
	return &Procedure{
		Name:           "maintain",
		Access:         Discards,
		Job:            true,
		Compacts:       true,
		CommitsInSteps: func(Args) bool { return true },
		Help: "Does what the table needs: full for its small data files, major for large ones with many deletes, minor for the rest, " +
			"then manifests if they have piled up, and expiry by the table's retention policy, or else its own properties. Each step commits by itself.",
		Params:  []Param{tableParam},
		Columns: append(slices.Clip(columns), Column{Name: "result", Type: String, Nullable: true}),
		Explain: columns,
		Planner: planMaintenance,
	}
}

// A step is one row of the plan. Without run it is skipped.
type step struct {
	name   string
	inputs storage.Tally
	reason string
	run    func(context.Context) (Result, error)
}

func (s step) row() []any {
	action := "run"
	if s.run == nil {
		action = string(plan.Skip)
	}
	return []any{s.name, action, int32(s.inputs.Files), s.inputs.Bytes, s.reason}
}

type maintenancePlan struct {
	steps    []step
	warnings []string
	// replaced are the files that the tiers will take out of the table.
	replaced []*storage.File
}

func planMaintenance(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	t = yieldingToAudits(t, env.now())
	all, err := selectForTiers(ctx, env, t, "", nil)
	if err != nil {
		return nil, err
	}
	p := &maintenancePlan{}
	if err := p.planTiers(all); err != nil {
		return nil, err
	}
	if err := p.planManifests(ctx, env, t); err != nil {
		return nil, err
	}
	if reason, _ := waitingAudit(t.Metadata(), env.now()); reason != "" {
		p.postpone(reason)
	}
	return p, p.planExpiry(ctx, env, t, all.policy)
}

// postpone skips the steps that have been planned so far.
func (p *maintenancePlan) postpone(reason string) {
	for i, s := range p.steps {
		if s.run != nil {
			p.steps[i] = step{name: s.name, reason: reason}
		}
	}
}

// planTiers plans all three tiers on one snapshot. They share no data file, so each
// can commit on top of the one before, as it would on top of another writer's commit.
func (p *maintenancePlan) planTiers(all *rewritePlan) error {
	sizes, err := plan.ParseSizes(all.props, all.policy.TargetSize)
	if err != nil {
		return err
	}
	ratio, err := plan.ParseRatio(all.props, plan.DeleteFileRatio)
	if err != nil {
		return err
	}
	whyNothing := map[Kind]string{
		KindFull: fmt.Sprintf("no data file is small (see %s)", sizes.SmallBy),
		KindMajor: fmt.Sprintf("no large data file has deletes above %s of its rows or bytes (see %s)",
			plan.Percent(ratio), plan.DeleteFileRatio),
		KindMinor: "no other data file has delete files",
	}

	groups := all.tierGroups(plan.Thresholds{Sizes: sizes, DeleteRatio: ratio}, tiers...)
	for _, kind := range tiers {
		tier := *all
		tier.groups = groups[kind]
		tier.nothing = whyNothing[kind]
		if err := tier.route(offload.Job{Gone: p.replaced}); err != nil {
			return err
		}
		p.addTier(kind, &tier)
	}
	return nil
}

func (p *maintenancePlan) addTier(kind Kind, tier *rewritePlan) {
	s := step{name: string(kind), reason: tier.whyNothing()}
	var work []plan.Group
	for _, g := range tier.groups {
		if g.Action == plan.Skip {
			continue
		}
		work = append(work, g)
		for _, f := range g.Replaced() {
			s.inputs.Files++
			s.inputs.Bytes += f.Size
			p.replaced = append(p.replaced, f)
		}
	}
	if len(work) > 0 {
		s.reason = plan.Summarize(work)
		s.run = tier.Run
	}
	p.steps = append(p.steps, s)
	p.warnings = append(p.warnings, tier.leftAlone()...)
}

func (p *maintenancePlan) planManifests(ctx context.Context, env Env, t *storage.Table) error {
	manifests, err := planManifestsWithout(ctx, env, t, p.replaced)
	if err != nil {
		return err
	}
	s := step{name: "manifests", reason: fmt.Sprintf("a rewrite would save fewer than %d manifests", manifestsWorthSaving)}
	if inputs, outputs := manifests.planned(); inputs.Files-outputs >= manifestsWorthSaving {
		s.inputs = inputs
		s.reason = fmt.Sprintf("%d manifests fit into %d", inputs.Files, outputs)
		s.run = manifests.Run
	}
	p.steps = append(p.steps, s)
	return nil
}

func (p *maintenancePlan) planExpiry(ctx context.Context, env Env, t *storage.Table, policy Policy) error {
	s := step{name: "expire"}
	if policy.KeepsHistory {
		s.reason = expiryIsOff(t.Name()) + "; expire_snapshots with older_than expires all the same"
		p.steps = append(p.steps, s)
		return nil
	}
	switch expiry, err := planRetention(ctx, env, t, policy); {
	case errors.Is(err, storage.ErrRefused):
		s.reason = accounts.From(ctx).Conceal(err).Error()
	case err != nil:
		return err
	case expiry.idle():
		s.reason = expiry.whyNothing() + expiry.notes()
	default:
		s.reason = beyondRetention(policy.Retention, len(expiry.expiry.Snapshots), len(expiry.expiry.Refs), len(expiry.oldMetadata)) + expiry.notes()
		s.run = expiry.Run
		s.inputs = tallyGarbage(expiry.expiry.Garbage).Plus(tallyGarbage(expiry.oldMetadata))
	}
	p.steps = append(p.steps, s)
	return nil
}

func (p *maintenancePlan) Explain() Result {
	r := Result{Warnings: p.warnings}
	for _, s := range p.steps {
		r.Rows = append(r.Rows, s.row())
	}
	return r
}

func (p *maintenancePlan) Run(ctx context.Context) (Result, error) {
	r := Result{Warnings: p.warnings}
	ran := 0
	for _, s := range p.steps {
		var message any
		if s.run != nil {
			result, err := s.run(ctx)
			if err != nil {
				return Result{Executor: cmp.Or(result.Executor, r.Executor)}, fmt.Errorf("step %s, after %s: %w", s.name, plan.Count(ran, "finished step"), err)
			}
			ran++
			message = result.Message
			r.Replaced += result.Replaced
			r.Before, r.After, r.Executor = r.Before.Plus(result.Before), r.After.Plus(result.After), cmp.Or(result.Executor, r.Executor)
			r.Warnings = append(r.Warnings, slices.DeleteFunc(result.Warnings, func(w string) bool { return slices.Contains(p.warnings, w) })...)
		}
		r.Rows = append(r.Rows, append(s.row(), message))
	}
	r.Message = fmt.Sprintf("Ran %d of %d steps", ran, len(p.steps))
	if r.Executor != "" {
		r.Message += "; what Spark rewrote had no carry-over or checksum"
	}
	return r, nil
}
