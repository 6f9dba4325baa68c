package procedures

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
)

func init() {
	declare(
		cleanupCommand(expireSnapshots(), "retain_last", "clean_expired_metadata", "delete_imported", "ignore_writers"),
		cleanupCommand(removeOrphanFiles(), "trash_days"),
	)
}

// leastRetention is Trino's default both for retention_threshold and for its minimum.
const leastRetention = 7 * 24 * time.Hour

// leastAgeArg is no parameter. It carries another engine's default age, as a plan.Limit, to a procedure
// whose caller gave none, so that a policy which keeps more still applies.
const leastAgeArg = "least age"

var retentionParam = Param{
	Name:    "retention_threshold",
	Type:    String,
	Default: "'7d'",
	Help:    "Only what is older than this goes. Without it, a policy or a table property that keeps more applies.",
}

// cleanupCommand turns one of Spark's cleanup procedures into Trino's command of the same name. That takes
// retention_threshold in place of older_than, and of the other parameters only the table and those in keep.
func cleanupCommand(p *Procedure, keep ...string) *Procedure {
	command := p.variant(Execute, keep...)
	command.Params = slices.Insert(command.Params, 1, retentionParam)
	command.Planner = func(ctx context.Context, env Env, args Args) (Plan, error) {
		translated, err := translateRetention(p.Name, args, env.now())
		if err != nil {
			return nil, err
		}
		return p.Planner(ctx, env, translated)
	}
	return command
}

// translateRetention returns the arguments that say to Spark's procedure what retention_threshold says.
func translateRetention(procedure string, args Args, now time.Time) (Args, error) {
	nanos, err := quantity(args, retentionParam, durationUnits)
	if err != nil {
		return nil, err
	}
	retention := time.Duration(nanos)
	if retention < leastRetention {
		return nil, fault.Errorf(fault.ErrRefused,
			"%s is %q, but must be at least '7d', as in Trino; for less, use CALL %s with older_than",
			retentionParam.Name, args[retentionParam.Name], procedure)
	}

	translated := maps.Clone(args)
	if _, given := args[retentionParam.Name]; given {
		translated["older_than"] = now.Add(-retention)
	} else {
		translated[leastAgeArg] = plan.Limit{Value: leastRetention.Milliseconds(), By: retentionParam.Name}
	}
	return translated, nil
}
