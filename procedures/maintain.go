package procedures

import (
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
		Name: "maintain",
		Help: "Does what the table needs: full for its small data files, major for large ones with many deletes, " +
			"minor for the rest, then manifests if they have piled up, " +
			"and expiry by the table's retention policy, or else its own properties. Each step commits by itself.",
		Access:         Discards,
		job:            true,
		compacts:       true,
		commitsInSteps: always,
		Params:         []Param{tableParam},
		Columns:        append(slices.Clone(columns), Column{Name: "result", Type: String, Nullable: true}),
		Explain:        columns,
		Planner:        planMaintenance,
	}
}

// A step is one row of maintain's plan.
type step struct {
	name   string
	inputs storage.Tally
	reason string
	// run is nil if the step is skipped.
	run func(context.Context) (Result, error)
}

func (s step) row() []any {
	action := "run"
	if s.run == nil {
		action = string(plan.Skip)
	}
	return []any{s.name, action, int32(s.inputs.Files), s.inputs.Bytes, s.reason}
}

// A maintenancePlan is the plans of several procedures, made on one snapshot and run in order.
type maintenancePlan struct {
	steps    []step
	warnings []string
	// changed has the manifests that the tiers will take files out of.
	changed manifestSet
}

func planMaintenance(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	t = yieldingToAudits(t, env.now())
	files, err := selectFiles(ctx, env, t, "", nil)
	if err != nil {
		return nil, err
	}

	p := &maintenancePlan{changed: manifestSet{}}
	if err := p.planTiers(ctx, files); err != nil {
		return nil, err
	}
	manifests, err := manifestsStep(ctx, env, t, p.changed)
	if err != nil {
		return nil, err
	}
	p.steps = append(p.steps, manifests)

	// The steps so far would move main, and so must wait for an audit. An expiry does not.
	if waiting, _ := waitingAudit(t.Metadata(), env.now()); waiting != "" {
		p.postpone(waiting)
	}
	expiry, err := expiryStep(ctx, env, t, files.policy)
	if err != nil {
		return nil, err
	}
	p.steps = append(p.steps, expiry)
	return p, nil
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
func (p *maintenancePlan) planTiers(ctx context.Context, files *selection) error {
	sizes, err := files.sizes()
	if err != nil {
		return err
	}
	ratio, err := plan.ParseRatio(files.props, plan.DeleteFileRatio)
	if err != nil {
		return err
	}
	whyNoGroups := map[Kind]string{
		KindFull: fmt.Sprintf("no data file is small (see %s)", sizes.SmallBy),
		KindMajor: fmt.Sprintf("no large data file has deletes above %s of its rows or bytes (see %s)",
			plan.Percent(ratio), plan.DeleteFileRatio),
		KindMinor: "no other data file has delete files",
	}

	limits := plan.Thresholds{Sizes: sizes, DeleteRatio: ratio}
	plans := make([]*rewritePlan, len(tiers))
	for i, kind := range tiers {
		plans[i] = files.newTierPlan(kind, limits, tiers...)
		plans[i].whyNoGroups = whyNoGroups[kind]
		plans[i].sparkJob = func(part *partFiles) offload.Job {
			return offload.Job{Gone: part.replacedBy(limits, tiers[:i])}
		}
	}

	parts, _, err := files.divide(ctx, above(sizes.Small))
	if err != nil {
		return err
	}
	err = files.planParts(ctx, parts, func(part *storage.Part, files *partFiles) error {
		p.changed.add(files.replacedBy(limits, tiers))
		for _, tier := range plans {
			if err := tier.addPart(part, files); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, kind := range tiers {
		p.addTier(kind, plans[i])
	}
	return nil
}

// addTier adds the step of a tier.
func (p *maintenancePlan) addTier(kind Kind, tier *rewritePlan) {
	s := step{name: string(kind), reason: tier.whyNothing()}
	var work []plan.Outline
	for _, o := range tier.outlines() {
		if o.Action != plan.Skip {
			work = append(work, o)
			s.inputs = s.inputs.Plus(o.Replaced)
		}
	}
	if len(work) > 0 {
		s.reason = plan.Summarize(work)
		s.run = tier.Run
	}
	p.steps = append(p.steps, s)
	p.warnings = append(p.warnings, tier.leftAlone()...)
}

// manifestsStep plans to rewrite the manifests that the tiers leave, if that saves enough of them.
func manifestsStep(ctx context.Context, env Env, t *storage.Table, changed manifestSet) (step, error) {
	const name = "manifests"
	p, err := planManifestsWithout(ctx, env, t, changed)
	if err != nil {
		return step{}, err
	}
	if p.saved() < manifestsWorthSaving {
		reason := fmt.Sprintf("a rewrite would save fewer than %d manifests", manifestsWorthSaving)
		return step{name: name, reason: reason}, nil
	}
	inputs, _ := p.planned()
	return step{name: name, inputs: inputs, reason: p.whyRewrite(), run: p.Run}, nil
}

// expiryStep plans the expiry. On a table that refuses one, the step is skipped and the others still run.
func expiryStep(ctx context.Context, env Env, t *storage.Table, policy Policy) (step, error) {
	const name = "expire"
	if policy.KeepsHistory {
		reason := expiryIsOff(t.Name()) + "; expire_snapshots with older_than expires all the same"
		return step{name: name, reason: reason}, nil
	}
	p, err := planRetention(ctx, env, t, policy)
	if errors.Is(err, storage.ErrRefused) {
		return step{name: name, reason: accounts.From(ctx).Conceal(err).Error()}, nil
	}
	if err != nil {
		return step{}, err
	}
	if p.idle() {
		return step{name: name, reason: p.whyNothing() + p.notes()}, nil
	}

	reason := beyondRetention(policy.Retention, len(p.expiry.Snapshots), len(p.expiry.Refs), p.oldMetadata.Files)
	return step{
		name:   name,
		inputs: p.expiry.Garbage.Plus(p.oldMetadata.Tally),
		reason: reason + p.notes(),
		run:    p.Run,
	}, nil
}

func (p *maintenancePlan) Explain() Result {
	r := Result{Warnings: p.warnings}
	for _, s := range p.steps {
		r.Rows = append(r.Rows, s.row())
	}
	return r
}

func (p *maintenancePlan) Run(ctx context.Context) (Result, error) {
	total := Result{Warnings: p.warnings}
	finished := 0
	for _, s := range p.steps {
		if s.run == nil {
			total.Rows = append(total.Rows, append(s.row(), nil))
			continue
		}
		result, err := s.run(ctx)
		if result.Executor != "" {
			total.Executor = result.Executor
		}
		total.Replaced += result.Replaced
		total.Before = total.Before.Plus(result.Before)
		total.After = total.After.Plus(result.After)
		if err != nil {
			return total, fmt.Errorf("step %s, after %s: %w", s.name, plan.Count(finished, "finished step"), err)
		}

		finished++
		total.Rows = append(total.Rows, append(s.row(), result.Message))
		for _, warning := range result.Warnings {
			// A tier repeats the warnings that its plan has given.
			if !slices.Contains(p.warnings, warning) {
				total.Warnings = append(total.Warnings, warning)
			}
		}
	}

	total.Message = fmt.Sprintf("Ran %d of %d steps", finished, len(p.steps))
	if total.Executor != "" {
		total.Message += "; what Spark rewrote had no carry-over or checksum"
	}
	return total, nil
}
