package procedures

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
			"minor for the rest, then manifests if they have piled up, statistics that have gone stale, " +
			"and expiry by the table's retention policy, or else its own properties. " +
			"Each step commits by itself, and [one that fails](maintenance.md#when-work-fails) stops no other.",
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
	// run is nil if the step is skipped, or could not be planned.
	run func(context.Context) (Result, error)
	// failure is why it could not be planned.
	failure error
}

func (s step) row() []any {
	action := "run"
	switch {
	case s.failure != nil:
		action = "fail"
	case s.run == nil:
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

// planMaintenance plans each step by itself, so that one which cannot be planned does not stop the others.
func planMaintenance(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	t = yieldingToAudits(t, env.now())
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return nil, err
	}

	p := &maintenancePlan{changed: manifestSet{}}
	if err := p.planTiers(ctx, env, t); err != nil {
		for _, kind := range tiers {
			p.addFailed(ctx, string(kind), err)
		}
	}
	p.add(ctx, "manifests", func() (step, error) { return manifestsStep(ctx, env, t, p.changed) })

	// The steps so far would move main, and so must wait for an audit. The others do not.
	if waiting, _ := waitingAudit(t.Metadata(), env.now()); waiting != "" {
		p.postpone(waiting)
	}
	// Statistics would go with their snapshot, so they are refreshed before the expiry.
	for _, r := range refreshers {
		if r.lag(t.Metadata()) != nil {
			p.add(ctx, r.name, func() (step, error) { return r.step(ctx, env, t) })
		}
	}
	p.add(ctx, "expire", func() (step, error) {
		if p.metDamage() {
			return step{reason: "the current snapshot's manifests are damaged, and an earlier snapshot " +
				"may be needed to repair the table (see check_table)"}, nil
		}
		return expiryStep(ctx, env, t, policy)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// add plans the next step.
func (p *maintenancePlan) add(ctx context.Context, name string, planStep func() (step, error)) {
	s, err := planStep()
	if err != nil {
		p.addFailed(ctx, name, err)
		return
	}
	s.name = name
	p.steps = append(p.steps, s)
}

// addFailed adds a step that could not be planned.
func (p *maintenancePlan) addFailed(ctx context.Context, name string, err error) {
	err = accounts.From(ctx).Conceal(err)
	p.steps = append(p.steps, step{name: name, reason: err.Error(), failure: err})
}

// metDamage reports whether the planning so far has found the list of the table's files damaged.
func (p *maintenancePlan) metDamage() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool {
		return errors.Is(s.failure, storage.ErrDamaged) || errors.Is(s.failure, fs.ErrNotExist)
	})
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
func (p *maintenancePlan) planTiers(ctx context.Context, env Env, t *storage.Table) error {
	files, err := selectFiles(ctx, env, t, "", nil)
	if err != nil {
		return err
	}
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
			return offload.Job{Gone: files.replacedBy(part, limits, tiers[:i])}
		}
	}

	parts, _, err := files.divide(ctx, above(sizes.Small))
	if err != nil {
		return err
	}
	err = files.planParts(ctx, parts, func(part *storage.Part, loaded *partFiles) error {
		p.changed.add(files.replacedBy(loaded, limits, tiers))
		for _, tier := range plans {
			if err := tier.addPart(part, loaded); err != nil {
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
	p, err := planManifestsWithout(ctx, env, t, changed)
	if err != nil {
		return step{}, err
	}
	if p.saved() < manifestsWorthSaving {
		reason := fmt.Sprintf("a rewrite would save fewer than %d manifests", manifestsWorthSaving)
		return step{reason: reason}, nil
	}
	inputs, _ := p.planned()
	return step{inputs: inputs, reason: p.whyRewrite(), run: p.Run}, nil
}

// expiryStep plans the expiry. On a table that refuses one, the step is skipped and the others still run.
func expiryStep(ctx context.Context, env Env, t *storage.Table, policy Policy) (step, error) {
	if policy.KeepsHistory {
		reason := expiryIsOff(t.Name()) + "; expire_snapshots with older_than expires all the same"
		return step{reason: reason}, nil
	}
	p, err := planRetention(ctx, env, t, policy)
	if errors.Is(err, storage.ErrRefused) {
		return step{reason: accounts.From(ctx).Conceal(err).Error()}, nil
	}
	if err != nil {
		return step{}, err
	}
	if p.idle() {
		return step{reason: p.whyNothing() + p.notes()}, nil
	}

	reason := beyondRetention(policy.Retention, len(p.expiry.Snapshots), len(p.expiry.Refs), p.oldMetadata.Files)
	return step{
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
