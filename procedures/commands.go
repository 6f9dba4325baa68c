package procedures

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/fault"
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
