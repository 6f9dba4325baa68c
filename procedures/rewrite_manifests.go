package procedures

import (
	"context"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(rewriteManifests()) }

func rewriteManifests() *Procedure {
	return &Procedure{
		Name:   "rewrite_manifests",
		Access: Alters,
		Job:    true,
		Help:   "Regroups the current snapshot's manifests by partition, into manifests of `commit.manifest.target-size-bytes`.",
		Params: []Param{
			tableParam,
			{Name: "use_caching", Type: Bool, Default: "false", Help: sparkOnly},
			{Name: "spec_id", Type: Int, Default: "the current spec", Help: "The partition spec whose manifests to rewrite."},
			{Name: "sort_by", Type: StringArray, Default: "all partition fields", Help: "The partition fields to order files by."},
		},
		Columns: []Column{{Name: "rewritten_manifests_count", Type: Int}, {Name: "added_manifests_count", Type: Int}},
		Explain: []Column{
			{Name: "content", Type: String, Nullable: true},
			{Name: "action", Type: String},
			{Name: "manifests", Type: Int},
			{Name: "input_bytes", Type: Long},
			{Name: "output_files", Type: Int},
			{Name: "reason", Type: String},
		},
		Planner: planManifests,
	}
}

type manifestPlan struct {
	env      Env
	table    storage.Name
	rewrite  *storage.ManifestRewrite
	spec     int
	warnings []string
}

func planManifests(ctx context.Context, env Env, args Args) (Plan, error) {
	sortBy, given := args["sort_by"].([]string)
	if given && len(sortBy) == 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "sort_by is empty; name partition fields, or leave it out")
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	p := &manifestPlan{env: env, table: t.Name(), spec: t.Metadata().DefaultPartitionSpec(), warnings: noEffect(args, "use_caching")}
	if id, given := args["spec_id"].(int32); given {
		p.spec = int(id)
	}
	p.rewrite, err = t.PlanManifests(ctx, p.spec, sortBy)
	return p, err
}

// manifestsWorthSaving is how many a rewrite that nobody asked for must save.
const manifestsWorthSaving = 8

// planManifestsWithout leaves out the manifests that replacing some files will rewrite anyway.
func planManifestsWithout(ctx context.Context, env Env, t *storage.Table, replaced []*storage.File) (_ *manifestPlan, err error) {
	p := &manifestPlan{env: env, table: t.Name(), spec: t.Metadata().DefaultPartitionSpec()}
	if p.rewrite, err = t.PlanManifests(ctx, p.spec, nil); err != nil {
		return nil, err
	}
	p.rewrite.Without(replaced)
	return p, nil
}

func (p *manifestPlan) whyNothing() string {
	if len(p.rewrite.Groups()) == 0 {
		return fmt.Sprintf("the table has no manifests of partition spec %d (see spec_id)", p.spec)
	}
	return "one manifest would become one (see commit.manifest.target-size-bytes)"
}

func (p *manifestPlan) Explain() Result {
	r := Result{Warnings: p.warnings}
	for _, g := range p.rewrite.Groups() {
		content := map[bool]string{false: "data", true: "deletes"}[g.Deletes]
		action := plan.Skip
		outputs := 0
		reason := p.whyNothing()
		if g.Rewrites {
			action = plan.Rewrite
			outputs = g.Outputs
			reason = "the files are regrouped by partition"
		}
		r.Rows = append(r.Rows, []any{content, string(action), int32(g.Files), g.Bytes, int32(outputs), reason})
	}
	if len(r.Rows) == 0 {
		r.Rows = [][]any{{nil, string(plan.Skip), int32(0), int64(0), int32(0), p.whyNothing()}}
	}
	return r
}

// planned returns the manifests to be rewritten, and how many they should become.
func (p *manifestPlan) planned() (inputs storage.Tally, outputs int) {
	for _, g := range p.rewrite.Groups() {
		if g.Rewrites {
			inputs.Files += g.Files
			inputs.Bytes += g.Bytes
			outputs += g.Outputs
		}
	}
	return inputs, outputs
}

func (p *manifestPlan) Run(ctx context.Context) (Result, error) {
	if err := p.rewrite.Run(p.env.enter(ctx, p.table, progress.Write)); err != nil {
		return Result{}, err
	}
	rewritten := p.rewrite.Rewritten
	added := p.rewrite.Added
	r := Result{
		Rows: [][]any{{int32(rewritten), int32(added)}}, Replaced: int64(rewritten), Warnings: p.warnings,
		Before: storage.Tally{Files: rewritten, Bytes: p.rewrite.RewrittenBytes}, After: storage.Tally{Files: added, Bytes: p.rewrite.AddedBytes},
		Message: fmt.Sprintf("Replaced %s with %d", plan.Count(rewritten, "manifest"), added),
	}
	if inputs, _ := p.planned(); inputs.Files == 0 {
		r.Message = "Nothing to do: " + p.whyNothing()
	} else if gone := inputs.Files - rewritten; gone > 0 {
		r.Message += fmt.Sprintf("; other commits had replaced %d more", gone)
	}
	return r, nil
}
