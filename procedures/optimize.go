package procedures

import (
	"context"

	"github.com/sinter/sinter/procedures/internal/plan"
)

func optimize() *Procedure {
	threshold := Param{Name: "file_size_threshold", Type: String, Default: "'100MB'", Help: "Only files below this size are merged."}
	return &Procedure{
		Name:    "optimize",
		Access:  Alters,
		Syntax:  Execute,
		Job:     true,
		Kind:    alwaysKind(KindFull),
		Help:    "Runs a full compaction, with its own limit of what is a small file.",
		Params:  []Param{tableParam, threshold, whereParam},
		Explain: rewriteColumns(),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			below, err := quantity(args, threshold, sizeUnits)
			if err != nil {
				return nil, err
			}
			t, err := env.table(ctx, args)
			if err != nil {
				return nil, err
			}
			files, err := selectForTiers(ctx, env, t, arg[string](args, whereParam.Name), nil)
			if err != nil {
				return nil, err
			}
			sizes, err := plan.ParseSizes(files.props, files.policy.TargetSize)
			if err != nil {
				return nil, err
			}
			sizes.Small = max(below-1, 0)
			sizes.SmallBy = threshold.Name
			return files.planTier(KindFull, plan.Thresholds{Sizes: sizes})
		},
	}
}

func optimizeManifests() *Procedure {
	p := rewriteManifests()
	p.Name = "optimize_manifests"
	p.Syntax = Execute
	p.Kind = alwaysKind(KindManifests)
	p.Params = []Param{tableParam}
	return p
}

// alwaysKind returns the Kind function of a procedure that does another's work under its own name.
func alwaysKind(kind Kind) func(Args) (Kind, error) {
	return func(Args) (Kind, error) { return kind, nil }
}
