package procedures

import (
	"context"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// leastRetention is Trino's default both for retention_threshold and for its minimum.
const leastRetention = 7 * 24 * time.Hour

// leastAgeArg is no parameter. It carries leastRetention to a procedure whose caller gave no
// threshold, so that a policy which keeps more still applies.
const leastAgeArg = "least age"

func init() {
	declare(
		optimize(),
		optimizeManifests(),
		byRetention(expireSnapshots(), "retain_last", "clean_expired_metadata", "delete_imported", "ignore_writers"),
		byRetention(removeOrphanFiles(), "trash_days"),
	)
}

// alwaysKind returns the Kind function of a procedure that does another's work under its own name.
func alwaysKind(kind Kind) func(Args) (Kind, error) {
	return func(Args) (Kind, error) { return kind, nil }
}

func optimizeManifests() *Procedure {
	p := rewriteManifests()
	p.Name = "optimize_manifests"
	p.Syntax = Execute
	p.Kind = alwaysKind(KindManifests)
	p.Params = []Param{tableParam}
	return p
}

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

// byRetention gives a procedure retention_threshold in place of older_than, and
// of its other parameters leaves it the table and those named.
func byRetention(p *Procedure, keep ...string) *Procedure {
	threshold := Param{Name: "retention_threshold", Type: String, Default: "'7d'", Help: "Only what is older than this goes. Without it, a policy or a table property that keeps more applies."}
	kept := slices.DeleteFunc(p.Params, func(param Param) bool { return !slices.Contains(keep, param.Name) })
	p.Params = append([]Param{tableParam, threshold}, kept...)
	p.Syntax = Execute
	planOlderThan := p.Planner
	p.Planner = func(ctx context.Context, env Env, args Args) (Plan, error) {
		retention, err := quantity(args, threshold, durationUnits)
		if err != nil {
			return nil, err
		}
		if time.Duration(retention) < leastRetention {
			return nil, fault.Errorf(fault.ErrRefused, "%s is %q, but must be at least '7d', as in Trino; for less, use CALL %s with older_than",
				threshold.Name, args[threshold.Name], p.Name)
		}
		args = maps.Clone(args)
		if _, given := args[threshold.Name]; given {
			args["older_than"] = env.now().Add(-time.Duration(retention))
		} else {
			args[leastAgeArg] = leastRetention
		}
		return planOlderThan(ctx, env, args)
	}
	return p
}

type unit struct {
	name string
	size float64
}

var (
	sizeUnits     = []unit{{"B", 1}, {"kB", 1 << 10}, {"MB", 1 << 20}, {"GB", 1 << 30}, {"TB", 1 << 40}, {"PB", 1 << 50}}
	durationUnits = []unit{{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}}

	quantityPattern = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(\w+)\s*$`)
)

// quantity reads an argument such as '1.5GB' or '7d', or else its default.
func quantity(args Args, param Param, units []unit) (int64, error) {
	text, given := args[param.Name].(string)
	if !given {
		text = strings.Trim(param.Default, "'")
	}
	parts := quantityPattern.FindStringSubmatch(text)
	var names []string
	for _, u := range units {
		names = append(names, u.name)
		if parts == nil || parts[2] != u.name {
			continue
		}
		if n, err := strconv.ParseFloat(parts[1], 64); err == nil && n*u.size < math.MaxInt64 {
			return int64(n * u.size), nil
		}
		return math.MaxInt64, nil
	}
	return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; write a number and one of the units %s, as in %s", param.Name, text, strings.Join(names, ", "), param.Default)
}
