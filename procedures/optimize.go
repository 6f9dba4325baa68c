package procedures

import (
	"context"

	"github.com/sinter/sinter/procedures/internal/plan"
)

func init() { declare(optimize(), optimizeManifests()) }

var fileSizeParam = Param{
	Name:    "file_size_threshold",
	Type:    String,
	Default: "'100MB'",
	Help:    "Only files below this size are merged.",
}

// optimize is Trino's command for a full compaction.
func optimize() *Procedure {
	return &Procedure{
		Name:           "optimize",
		Syntax:         Execute,
		Help:           "Runs a full compaction, with its own limit of what is a small file.",
		Access:         Alters,
		job:            true,
		kind:           alwaysKind(KindFull),
		commitsInSteps: always,
		Params:         []Param{tableParam, fileSizeParam, whereParam},
		Explain:        rewriteColumns(),
		Planner:        planOptimize,
	}
}

func planOptimize(ctx context.Context, env Env, args Args) (Plan, error) {
	below, err := quantity(args, fileSizeParam, sizeUnits)
	if err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	files, err := selectFiles(ctx, env, t, arg[string](args, whereParam.Name), nil)
	if err != nil {
		return nil, err
	}

	sizes, err := files.sizes()
	if err != nil {
		return nil, err
	}
	sizes.Small = max(below-1, 0)
	sizes.SmallBy = fileSizeParam.Name
	return files.planTier(ctx, KindFull, plan.Thresholds{Sizes: sizes})
}

// optimizeManifests is Trino's command for rewrite_manifests.
func optimizeManifests() *Procedure {
	p := rewriteManifests()
	p.Name = "optimize_manifests"
	p.Syntax = Execute
	p.kind = alwaysKind(KindManifests)
	p.Params = []Param{tableParam}
	return p
}

// alwaysKind returns the kind function of a procedure that does another's work under its own name.
func alwaysKind(kind Kind) func(Args) (Kind, error) {
	return func(Args) (Kind, error) { return kind, nil }
}
