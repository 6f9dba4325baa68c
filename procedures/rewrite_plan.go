package procedures

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/ordering"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

// A rewritePlan is the plan of every tier, and of the procedures that rewrite data
// or delete files.
type rewritePlan struct {
	env                    Env
	table                  *storage.Table
	policy                 Policy
	props                  map[string]string // the table's, over the policy's defaults
	snapshot               *storage.Snapshot
	selection              storage.Selection
	filtered               bool
	dataFiles, deleteFiles []*storage.File
	groups                 []plan.Group
	onSpark                *offload.Call // for the groups that Spark takes, if any

	options     storage.RewriteOptions
	concurrency int
	rate        int64 // input bytes per second, or 0
	// skipDamaged lets the other groups commit when one's inputs cannot be read.
	skipDamaged bool
	// partial goes on after a rejected commit. Of the most that it makes, commits,
	// mayFail may be rejected without the call ending in an error.
	partial          bool
	commits, mayFail int64
	// notes are warnings about the arguments.
	notes []string
	// nothing is why a plan without groups does nothing, if not for want of data files.
	nothing string
	// row, if set, makes the one row of the result.
	row func(*report) []any
}

// newRewrite returns a plan that has its files selected but no groups yet.
func newRewrite(ctx context.Context, env Env, t *storage.Table, where string, partition []PartitionValue) (_ *rewritePlan, err error) {
	var sel storage.Selection
	if where != "" {
		if sel.Where, err = predicate.Parse(where, t.Schema(), env.now()); err != nil {
			return nil, err
		}
	}
	p := &rewritePlan{env: env, table: t, filtered: where != "" || len(partition) > 0, commits: 1}
	if p.policy, err = env.policy(ctx, t.Name()); err != nil {
		return nil, err
	}
	if p.props, err = overlay(p.policy.Defaults, t.Metadata().Properties()); err != nil {
		return nil, err
	}
	if p.options.Checksum, err = wantsChecksum(p.props, plan.Verify); err != nil {
		return nil, err
	}
	if p.rate, err = setting.Int(p.props, plan.MaxRate, 0, 0); err != nil {
		return nil, err
	}
	if p.snapshot, err = t.Snapshot(ctx); err != nil {
		return nil, err
	}
	for _, v := range partition {
		condition, err := partitionCondition(env, p.snapshot.PartitionColumns(), v)
		if err != nil {
			return nil, err
		}
		sel.Partition = append(sel.Partition, condition)
	}
	p.selection = sel
	if p.dataFiles, p.deleteFiles, err = p.snapshot.Select(sel); err != nil {
		return nil, err
	}
	if t.Encrypted() {
		// Spark gets none of them either: through most catalogs it would write plaintext too.
		for _, f := range slices.Concat(p.dataFiles, p.deleteFiles) {
			f.Obstacle = "in an encrypted table"
		}
	}
	return p, nil
}

// newCalledRewrite is newRewrite for a procedure with a where argument and Spark's options.
func newCalledRewrite(ctx context.Context, env Env, t *storage.Table, args Args, o plan.Packing) (*rewritePlan, error) {
	where, given := args[whereParam.Name].(string)
	if given && strings.TrimSpace(where) == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "where is empty; leave it out to take the whole table")
	}
	p, err := newRewrite(ctx, env, t, predicate.FromSpark(where), nil)
	if err != nil {
		return nil, err
	}
	p.concurrency = int(o.Concurrency)
	if !o.ConcurrencyGiven {
		// Spark's default would leave cores idle while small groups wait for the disk.
		p.concurrency = max(p.concurrency, 2*env.Catalog.Threads())
	}
	if o.PartialProgress {
		p.skipDamaged = true
		p.partial = true
		p.commits = o.MaxCommits
		p.mayFail = o.MaxFailedCommits
	}
	return p, nil
}

// hasPartialProgress reports whether Spark's options ask for several commits.
func hasPartialProgress(args Args) bool {
	enabled := arg[map[string]string](args, "options")["partial-progress.enabled"]
	return strings.EqualFold(strings.TrimSpace(enabled), "true")
}

// rewriteColumns are the columns of a rewrite's plan.
func rewriteColumns() []Column {
	return []Column{
		{Name: "partition", Type: String, Nullable: true},
		{Name: "action", Type: String},
		{Name: "data_files", Type: Int},
		{Name: "delete_files", Type: Int},
		{Name: "input_bytes", Type: Long},
		{Name: "output_files", Type: Int},
		{Name: "reason", Type: String},
	}
}

func (p *rewritePlan) Explain() (r Result) {
	r.Warnings = p.notes
	// Without a filter, Select cannot fail.
	_, deleteFiles, _ := p.snapshot.Select(storage.Selection{})
	for _, g := range slices.Concat(p.groups, plan.Moves(p.groups, deleteFiles)) {
		if order := p.orderOf(g); len(order.Fields) > 0 {
			g.Reason += "; sorted by " + ordering.Describe(order, p.table.Schema())
		}
		r.Rows = append(r.Rows, []any{g.Partition, string(g.Action), int32(len(g.DataFiles)), int32(len(g.DeleteFiles)), g.Bytes(), int32(g.Outputs), g.Why()})
	}
	if len(p.groups) == 0 {
		r.Rows = [][]any{{nil, string(plan.Skip), int32(0), int32(0), int64(0), int32(0), p.whyNothing()}}
	}
	return r
}

// orderOf returns the order that a group is sorted in. A base that is rewritten
// by itself keeps the order that it has.
func (p *rewritePlan) orderOf(g plan.Group) storage.Order {
	if g.Action != plan.Rewrite {
		return storage.Order{}
	}
	return p.options.Order
}

// whyNothing gives the commonest reasons of a plan that skips everything.
func (p *rewritePlan) whyNothing() string {
	switch {
	case len(p.groups) > 0:
		return plan.Summarize(p.groups)
	case p.nothing != "":
		return p.nothing
	case p.filtered:
		return "no data file matches the selection"
	}
	return "the table has no data files"
}

// leftAlone warns, once for each reason, of skips that the caller may not expect.
func (p *rewritePlan) leftAlone() (warnings []string) {
	files := map[string]int{}
	for _, g := range p.groups {
		if g.Notable {
			files[g.Reason] += len(g.DataFiles)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(files)) {
		warnings = append(warnings, fmt.Sprintf("Left %s alone: %s", plan.Count(files[reason], "data file"), reason))
	}
	return warnings
}
