package procedures

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

const (
	defaultOrphanAge = 3 * 24 * time.Hour
	// leastOrphanAge protects running writes, whose files no snapshot has yet.
	leastOrphanAge = 24 * time.Hour
)

func removeOrphanFiles() *Procedure {
	return &Procedure{
		Name: "remove_orphan_files",
		Help: "Deletes old files in the table's location that no version of the table refers to.",
		Params: []Param{
			tableParam,
			{Name: "older_than", Type: Timestamp, Default: "3 days ago", Help: "Only files last modified before this time. It must be at least 24 hours ago."},
			{Name: "location", Type: String, Default: "the table's", Help: "The directory to look in."},
			{Name: "dry_run", Type: Bool, Default: "false", Help: "List the orphans and delete nothing."},
			deletesParam,
			{Name: "file_list_view", Type: String, Help: "Not supported."},
			{Name: "equal_schemes", Type: StringMap, Default: "`s3a,s3n` to `s3`", Help: "Maps comma-separated schemes to the one that they equal."},
			{Name: "equal_authorities", Type: StringMap, Help: "The same for authorities."},
			{Name: "prefix_mismatch_mode", Type: String, Default: "'ERROR'", Help: "`ERROR`, `IGNORE` or `DELETE`: what to do with a file that the table knows by the same path under another scheme or authority."},
			{Name: "prefix_listing", Type: Bool, Default: "false", Help: sparkOnly},
			streamParam,
		},
		Columns: []Column{{Name: "orphan_file_location", Type: String}},
		Explain: cleanupColumns(),
		Plan:    planOrphans,
	}
}

type orphanPlan struct {
	env      Env
	table    storage.Name
	cutoff   string
	dryRun   bool
	parallel int
	warnings []string
	orphans  *storage.Orphans
}

func planOrphans(ctx context.Context, env Env, args Args) (Plan, error) {
	opts, err := orphanOptions(env.now(), args)
	if err != nil {
		return nil, err
	}
	p := &orphanPlan{
		env: env, dryRun: arg[bool](args, "dry_run"), warnings: noEffect(args, "prefix_listing", streamParam.Name),
		cutoff: plan.Time(opts.OlderThan.In(env.now().Location())) + " (see older_than)",
	}
	if p.parallel, err = positive(args, deletesParam.Name); err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	p.table = t.Name()
	p.orphans, err = t.PlanOrphans(ctx, opts)
	return p, err
}

var mismatchModes = map[string]storage.PrefixMismatch{"ERROR": storage.MismatchError, "IGNORE": storage.MismatchIgnore, "DELETE": storage.MismatchDelete}

func orphanOptions(now time.Time, args Args) (o storage.OrphanOptions, _ error) {
	if _, given := args["file_list_view"]; given {
		return o, fault.Errorf(fault.ErrUnsupported, "file_list_view is not supported; leave it out, and the location is listed")
	}
	o.OlderThan = now.Add(-defaultOrphanAge)
	if olderThan, given := args["older_than"].(time.Time); given {
		o.OlderThan = olderThan
	}
	if latest := now.Add(-leastOrphanAge); o.OlderThan.After(latest) {
		return o, fault.Errorf(fault.ErrRefused, "older_than must be at least 24 hours ago, so %s or earlier: newer files may belong to a write that has not committed yet", plan.Time(latest))
	}
	location, given := args["location"].(string)
	if given && !strings.HasPrefix(location, "/") && !strings.Contains(location, ":/") {
		return o, fault.Errorf(fault.ErrInvalid, "location is %q; it must be an absolute path or a URI", location)
	}
	o.Location = location
	o.EqualSchemes = flatten(arg[map[string]string](args, "equal_schemes"))
	o.EqualAuthorities = flatten(arg[map[string]string](args, "equal_authorities"))
	if mode, given := args["prefix_mismatch_mode"].(string); given {
		var known bool
		if o.PrefixMismatch, known = mismatchModes[strings.ToUpper(mode)]; !known {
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

func (p *orphanPlan) Explain() Result {
	action, reason := "delete", "nothing refers to it, and it is older than "+p.cutoff
	if p.dryRun {
		action, reason = string(plan.Skip), reason+", but dry_run is set"
	}
	r := Result{Warnings: p.warnings, Rows: slices.Concat(
		garbageRows(p.orphans.Garbage, action, reason),
		garbageRows(p.orphans.Recent, string(plan.Skip), "nothing refers to it, but it is not older than "+p.cutoff),
	)}
	if len(r.Rows) == 0 {
		r.Message = p.whyNothing()
	}
	return r
}

func (p *orphanPlan) Run(ctx context.Context) (Result, error) {
	if !p.dryRun {
		p.env.observe(Event{Table: p.table, Phase: "clean up", Total: int64(len(p.orphans.Garbage))})
		if err := p.orphans.Run(ctx, p.parallel); err != nil {
			return Result{}, err
		}
	}
	gone, warnings := disposed(p.orphans.Garbage)
	r := Result{Message: "Deleted " + describeGarbage(gone, "orphan file"), Warnings: slices.Concat(p.warnings, warnings)}
	for _, g := range gone {
		r.Rows = append(r.Rows, []any{g.Location})
	}
	if len(p.orphans.Garbage) == 0 {
		r.Message = p.whyNothing()
	} else if p.dryRun {
		r.Message = "Found " + describeGarbage(gone, "orphan file") + "; dry_run is set, so none was deleted"
	}
	return r, nil
}

func (p *orphanPlan) whyNothing() string {
	if n := len(p.orphans.Recent); n > 0 {
		return fmt.Sprintf("Nothing to do: found %s, but none older than %s", plan.Count(n, "unreferenced file"), p.cutoff)
	}
	return fmt.Sprintf("Nothing to do: listed %s, and the table needs every one", plan.Count(p.orphans.Listed, "file"))
}
