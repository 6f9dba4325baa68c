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

// A manifest is a file that lists some of a snapshot's data files or delete files.
// Every commit adds one or more, and every query has to read them.
func rewriteManifests() *Procedure {
	return &Procedure{
		Name: "rewrite_manifests",
		Help: "Regroups the current snapshot's manifests by partition, " +
			"into manifests of `commit.manifest.target-size-bytes`.",
		Access: Alters,
		job:    true,
		Params: []Param{
			tableParam,
			{
				Name:    "use_caching",
				Type:    Bool,
				Default: "false",
				Help:    sparkOnly,
			},
			{
				Name:    "spec_id",
				Type:    Int,
				Default: "the current spec",
				Help:    "The partition spec whose manifests to rewrite.",
			},
			{
				Name:    "sort_by",
				Type:    StringArray,
				Default: "all partition fields",
				Help:    "The partition fields to order files by.",
			},
		},
		Columns: []Column{
			{Name: "rewritten_manifests_count", Type: Int},
			{Name: "added_manifests_count", Type: Int},
		},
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
	spec := t.Metadata().DefaultPartitionSpec()
	if id, given := args["spec_id"].(int32); given {
		spec = int(id)
	}

	rewrite, err := t.PlanManifests(ctx, spec, sortBy)
	if err != nil {
		return nil, err
	}
	return &manifestPlan{
		env:      env,
		table:    t.Name(),
		rewrite:  rewrite,
		spec:     spec,
		warnings: noEffect(args, "use_caching"),
	}, nil
}

// manifestsWorthSaving is how many manifests a rewrite that nobody asked for must save.
const manifestsWorthSaving = 8

// planManifestsWithout plans a rewrite that leaves out the manifests which the tiers will change anyway.
func planManifestsWithout(
	ctx context.Context, env Env, t *storage.Table, changed manifestSet,
) (*manifestPlan, error) {
	spec := t.Metadata().DefaultPartitionSpec()
	rewrite, err := t.PlanManifests(ctx, spec, nil)
	if err != nil {
		return nil, err
	}
	rewrite.Without(changed)
	return &manifestPlan{env: env, table: t.Name(), rewrite: rewrite, spec: spec}, nil
}

func (p *manifestPlan) whyNothing() string {
	if len(p.rewrite.Groups()) == 0 {
		return fmt.Sprintf("the table has no manifests of partition spec %d (see spec_id)", p.spec)
	}
	return "one manifest would become one (see commit.manifest.target-size-bytes)"
}

func (p *manifestPlan) Explain() Result {
	skipRow := func(content any, manifests int, bytes int64) []any {
		return []any{content, string(plan.Skip), int32(manifests), bytes, int32(0), p.whyNothing()}
	}
	var rows [][]any
	for _, g := range p.rewrite.Groups() {
		content := "data"
		if g.Deletes {
			content = "deletes"
		}
		if !g.Rewrites {
			rows = append(rows, skipRow(content, g.Files, g.Bytes))
			continue
		}
		const reason = "the files are regrouped by partition"
		rows = append(rows, []any{content, string(plan.Rewrite), int32(g.Files), g.Bytes, int32(g.Outputs), reason})
	}
	if len(rows) == 0 {
		rows = append(rows, skipRow(nil, 0, 0))
	}
	return Result{Rows: rows, Warnings: p.warnings}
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

// saved returns how many fewer manifests the table should have afterwards.
func (p *manifestPlan) saved() int {
	inputs, outputs := p.planned()
	return inputs.Files - outputs
}

// whyRewrite is the reason for a rewrite that nobody asked for.
func (p *manifestPlan) whyRewrite() string {
	inputs, outputs := p.planned()
	return fmt.Sprintf("%d manifests fit into %d", inputs.Files, outputs)
}

func (p *manifestPlan) Run(ctx context.Context) (Result, error) {
	ctx = p.env.enter(ctx, p.table, progress.Write)
	if err := p.rewrite.Run(ctx); err != nil {
		return Result{}, err
	}
	before := storage.Tally{Files: p.rewrite.Rewritten, Bytes: p.rewrite.RewrittenBytes}
	after := storage.Tally{Files: p.rewrite.Added, Bytes: p.rewrite.AddedBytes}
	return Result{
		Rows:     [][]any{{int32(before.Files), int32(after.Files)}},
		Replaced: int64(before.Files),
		Message:  p.summary(),
		Warnings: p.warnings,
		Before:   before,
		After:    after,
	}, nil
}

// summary says in one line what the run did.
func (p *manifestPlan) summary() string {
	inputs, _ := p.planned()
	if inputs.Files == 0 {
		return "Nothing to do: " + p.whyNothing()
	}
	line := fmt.Sprintf("Replaced %s with %d", plan.Count(p.rewrite.Rewritten, "manifest"), p.rewrite.Added)
	if gone := inputs.Files - p.rewrite.Rewritten; gone > 0 {
		line += fmt.Sprintf("; other commits had replaced %d more", gone)
	}
	return line
}
