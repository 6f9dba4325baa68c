package procedures

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// These are the two forms of Dremio's VACUUM TABLE. Each is one of Spark's procedures with Dremio's floors.
func init() {
	declare(
		dremioVacuum("vacuum_snapshots", expireSnapshots(), planDremioExpiry, "older_than", "retain_last"),
		dremioVacuum("vacuum_orphan_files", removeOrphanFiles(), planDremioOrphans, "older_than", "location"),
	)
}

type planner = func(ctx context.Context, env Env, args Args) (Plan, error)

func dremioVacuum(name string, spark *Procedure, planner planner, keep ...string) *Procedure {
	p := spark.variant(ownStatement, keep...)
	p.Name = name
	p.kind = alwaysKind(Kind(spark.Name))
	p.inUTC = true
	p.Columns = nil
	p.Planner = planner
	return p
}

// planDremioExpiry lets the table's properties keep more than the arguments ask for, which Spark does not.
func planDremioExpiry(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	own, err := plan.ParseTableLimits(t.Metadata().Properties())
	if err != nil {
		return nil, err
	}
	age := plan.Generous(own.Iceberg.Age, own.Athena.Age)
	count := plan.Generous(own.Iceberg.Count, own.Athena.Count)

	args = maps.Clone(args)
	var warnings []string
	olderThan, byAge := args["older_than"].(time.Time)
	if !byAge {
		args[leastAgeArg] = plan.Limit{Value: plan.DefaultAge.Milliseconds(), By: "older_than"}
	} else if latest := env.now().Add(-setting.Millis(age.Value)); age.IsSet() && olderThan.After(latest) {
		args["older_than"] = latest
		warnings = append(warnings, age.By+" keeps more than older_than, and applies as it does in Dremio")
	}
	if n := int64(arg[int32](args, "retain_last")); n > 0 && n < count.Value {
		delete(args, "retain_last")
		warnings = append(warnings, count.By+" keeps more than retain_last, and applies as it does in Dremio")
	}

	expiry, err := planExpiry(ctx, env, args)
	return sequence{plans: []Plan{expiry}, warnings: warnings}, err
}

// planDremioOrphans takes no file of the last three days, and none outside the table's location.
func planDremioOrphans(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	if location, given := args["location"].(string); given && !t.Holds(location) {
		return nil, fault.Errorf(fault.ErrInvalid,
			"location is %q; it must be within the table's, which is %s", location, t.Metadata().Location())
	}

	args = maps.Clone(args)
	var warnings []string
	latest := env.now().Add(-defaultOrphanAge)
	olderThan, byAge := args["older_than"].(time.Time)
	if !byAge || olderThan.After(latest) {
		delete(args, "older_than")
		args[leastAgeArg] = plan.Limit{Value: defaultOrphanAge.Milliseconds(), By: "older_than"}
	}
	if byAge && olderThan.After(latest) {
		warnings = append(warnings, fmt.Sprintf(
			"older_than is less than 3 days ago, so as in Dremio the files since %s stay", plan.Time(latest)))
	}

	orphans, err := planOrphans(ctx, env, args)
	return sequence{plans: []Plan{orphans}, warnings: warnings}, err
}
