package procedures

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

func init() { declare(removeOrphanFiles()) }

const (
	defaultOrphanAge = 3 * 24 * time.Hour
	// leastOrphanAge protects running writes, whose files no snapshot has yet.
	leastOrphanAge = 24 * time.Hour

	defaultTrashDays = 7
)

func removeOrphanFiles() *Procedure {
	return &Procedure{
		Name:   "remove_orphan_files",
		Access: Discards,
		Job:    true,
		Help:   "Moves old files in the table's location that no version of the table refers to into its trash, and empties the trash of those that have had their time.",
		Params: []Param{
			tableParam,
			{Name: "older_than", Type: Timestamp, Default: "now less the policy's age, else 3 days", Help: "Only files last modified before this time. Except under `EXPLAIN`, it must be at least 24 hours ago."},
			{Name: "location", Type: String, Path: true, Default: "the table's", Help: "The directory to look in."},
			{Name: "dry_run", Type: Bool, Default: "false", Help: "List the orphans and delete nothing."},
			deletesParam,
			{Name: "file_list_view", Type: String, Path: true, InSession: true, Help: "A table or temporary view with `file_path` and `last_modified`. Only its files may be removed, and its times count."},
			{Name: "equal_schemes", Type: StringMap, Default: "`s3a,s3n` to `s3`", Help: "Maps comma-separated schemes to the one that they equal."},
			{Name: "equal_authorities", Type: StringMap, Help: "The same for authorities."},
			{Name: "prefix_mismatch_mode", Type: String, Default: "'ERROR'", Help: "`ERROR`, `IGNORE` or `DELETE`: what to do with a file that the table knows by the same path under another scheme or authority."},
			{Name: "prefix_listing", Type: Bool, Default: "false", Help: sparkOnly},
			streamParam,
			{Name: "trash_days", Type: Int, Default: "the longer of the policy's and `" + plan.TrashDays + "`, else 7", Help: "How long `restore_files` can bring the orphans back. With 0 they are deleted at once."},
		},
		Columns: []Column{{Name: "orphan_file_location", Type: String}},
		Explain: cleanupColumns(),
		Planner: planOrphans,
	}
}

func planOrphans(ctx context.Context, env Env, args Args) (Plan, error) {
	opts, err := orphanOptions(args)
	if err != nil {
		return nil, err
	}
	p := &orphanPlan{env: env, dryRun: arg[bool](args, "dry_run"), warnings: noEffect(args, "prefix_listing", streamParam.Name)}
	if p.parallel, err = positive(args, deletesParam.Name); err != nil {
		return nil, err
	}
	if p.table, err = env.table(ctx, args); err != nil {
		return nil, err
	}
	if view, given := args["file_list_view"].(string); given {
		if opts.Only, err = readFileList(env, view); err != nil {
			return nil, fmt.Errorf("file_list_view: %w", err)
		}
	}
	policy, err := env.policy(ctx, p.table.Name())
	if err != nil {
		return nil, err
	}
	return p, p.prepare(ctx, policy, args, opts)
}

// prepare finds the orphans. The age and the days in the trash that args leaves out come from the policy.
func (p *orphanPlan) prepare(ctx context.Context, policy Policy, args Args, opts storage.OrphanOptions) error {
	now := p.env.now()
	sweep := policy.sweep()
	olderThan, by := orphanCutoff(now, sweep, args)
	p.cutoff = fmt.Sprintf("%s (see %s)", plan.Time(olderThan.In(now.Location())), by)
	if latest := now.Add(-leastOrphanAge); olderThan.After(latest) {
		p.refusal = fault.Errorf(fault.ErrRefused, "%s must be at least 24 hours ago, so %s or earlier: newer files may belong to a write that has not committed yet", by, plan.Time(latest))
	}

	own, err := setting.Int(p.table.Metadata().Properties(), plan.TrashDays, 0, 1)
	if err != nil {
		return err
	}
	if sweep != nil {
		opts.LeastTrashDays = max(own, int64(sweep.TrashDays))
		p.trashDays = opts.LeastTrashDays
	} else {
		opts.LeastTrashDays = own
		p.trashDays = cmp.Or(own, defaultTrashDays)
	}
	if days, given := args["trash_days"].(int32); given {
		if days < 0 {
			return fault.Errorf(fault.ErrInvalid, "trash_days is %d; it must be 0 or more", days)
		}
		p.trashDays = int64(days)
	}
	if p.table.KeepsDeleted() {
		// The file would stay where it is, and be copied to the trash again by every run.
		p.trashDays = 0
	}

	opts.Now = now
	opts.OlderThan = olderThan
	opts.TrashDays = p.trashDays
	if shown := previewOf(ctx); shown != nil {
		opts.MayRemove = shown.hasFile
	}
	p.orphans, err = p.table.PlanOrphans(ctx, opts)
	return err
}

// sweep returns the policy's settings for orphans, or nil if it has none. Those of a policy
// that has been switched off still count where they keep more than the defaults.
func (p Policy) sweep() *Sweep {
	earlier := p.Suggested.Sweep
	if p.Sweep != nil || earlier.Age <= defaultOrphanAge && earlier.TrashDays <= defaultTrashDays {
		return p.Sweep
	}
	return &Sweep{Age: max(earlier.Age, defaultOrphanAge), TrashDays: max(earlier.TrashDays, defaultTrashDays)}
}

// orphanCutoff returns the time before which a file can be an orphan, and the setting that gave it.
func orphanCutoff(now time.Time, sweep *Sweep, args Args) (_ time.Time, by string) {
	if olderThan, given := args["older_than"].(time.Time); given {
		return olderThan, "older_than"
	}
	least := arg[time.Duration](args, leastAgeArg)
	switch {
	case sweep != nil && sweep.Age >= least:
		return now.Add(-sweep.Age), "the policy's older_than_days"
	case least > 0:
		return now.Add(-least), "retention_threshold"
	}
	return now.Add(-defaultOrphanAge), "older_than"
}

// readFileList returns when each file of a view was last modified.
func readFileList(env Env, view string) (map[string]time.Time, error) {
	if env.ReadView == nil {
		return nil, fault.Errorf(fault.ErrUnsupported, "this caller has no views; leave it out, and the location is listed")
	}
	name, err := predicate.TableName(view)
	if err != nil {
		return nil, err
	}
	files := map[string]time.Time{}
	return files, env.ReadView(name, []Column{{Name: "file_path", Type: String}, {Name: "last_modified", Type: Timestamp}}, func(row []any) error {
		path, hasPath := row[0].(string)
		modified, hasTime := row[1].(time.Time)
		if earlier, seen := files[path]; hasPath && hasTime && (!seen || modified.After(earlier)) {
			files[path] = modified
		}
		return nil
	})
}

var mismatchModes = map[string]storage.PrefixMismatch{"ERROR": storage.MismatchError, "IGNORE": storage.MismatchIgnore, "DELETE": storage.MismatchDelete}

func orphanOptions(args Args) (o storage.OrphanOptions, _ error) {
	location, given := args["location"].(string)
	if err := checkAbsolute("location", location); given && err != nil {
		return o, err
	}
	o.Location = location
	o.EqualSchemes = flatten(arg[map[string]string](args, "equal_schemes"))
	o.EqualAuthorities = flatten(arg[map[string]string](args, "equal_authorities"))
	if mode, given := args["prefix_mismatch_mode"].(string); given {
		var known bool
		o.PrefixMismatch, known = mismatchModes[strings.ToUpper(mode)]
		if !known {
			return o, fault.Errorf(fault.ErrInvalid, "prefix_mismatch_mode is %q; it must be 'ERROR', 'IGNORE' or 'DELETE'", mode)
		}
	}
	return o, nil
}

// flatten gives each name in a comma-separated key an entry of its own.
func flatten(m map[string]string) map[string]string {
	tidy := func(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
	flat := map[string]string{}
	for names, to := range m {
		for name := range strings.SplitSeq(names, ",") {
			flat[tidy(name)] = tidy(to)
		}
	}
	return flat
}
