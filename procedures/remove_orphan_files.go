package procedures

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

func init() { declare(removeOrphanFiles()) }

func removeOrphanFiles() *Procedure {
	return &Procedure{
		Name: "remove_orphan_files",
		Help: "Moves old files in the table's location that no version of the table refers to into its trash, " +
			"and empties the trash of those that have had their time.",
		Access: Discards,
		job:    true,
		Params: []Param{
			tableParam,
			{
				Name:    "older_than",
				Type:    Timestamp,
				Default: "now less the policy's age, else 3 days",
				Help: "Only files last modified before this time. " +
					"Except under `EXPLAIN`, it must be at least 24 hours ago.",
			},
			{
				Name:    "location",
				Type:    String,
				Path:    true,
				Default: "the table's",
				Help:    "The directory to look in.",
			},
			{
				Name:    "dry_run",
				Type:    Bool,
				Default: "false",
				Help:    "List the orphans and delete nothing.",
			},
			deletesParam,
			{
				Name:      "file_list_view",
				Type:      String,
				Path:      true,
				inSession: true,
				Help: "A table or temporary view with `file_path` and `last_modified`. " +
					"Only its files may be removed, and its times count.",
			},
			{
				Name:    "equal_schemes",
				Type:    StringMap,
				Default: "`s3a,s3n` to `s3`",
				Help:    "Maps comma-separated schemes to the one that they equal.",
			},
			{
				Name: "equal_authorities",
				Type: StringMap,
				Help: "The same for authorities.",
			},
			{
				Name:    "prefix_mismatch_mode",
				Type:    String,
				Default: "'ERROR'",
				Help: "`ERROR`, `IGNORE` or `DELETE`: what to do with a file that the table knows " +
					"by the same path under another scheme or authority.",
			},
			{
				Name:    "prefix_listing",
				Type:    Bool,
				Default: "false",
				Help:    sparkOnly,
			},
			streamParam,
			{
				Name:    "trash_days",
				Type:    Int,
				Default: "the longer of the policy's and `" + plan.TrashDays + "`, else 7",
				Help:    "How long `restore_files` can bring the orphans back. With 0 they are deleted at once.",
			},
		},
		Columns: []Column{{Name: "orphan_file_location", Type: String}},
		Explain: cleanupColumns(),
		Planner: planOrphans,
	}
}

func planOrphans(ctx context.Context, env Env, args Args) (Plan, error) {
	request, err := readOrphanRequest(args)
	if err != nil {
		return nil, err
	}
	t, err := env.table(ctx, args)
	if err != nil {
		return nil, err
	}
	if view, given := args["file_list_view"].(string); given {
		request.search.Only = func(visit func(string, time.Time) error) error {
			if err := readFileList(env, view, visit); err != nil {
				return fmt.Errorf("file_list_view: %w", err)
			}
			return nil
		}
	}
	policy, err := env.policy(ctx, t.Name())
	if err != nil {
		return nil, err
	}
	return newOrphanPlan(ctx, env, t, policy, request)
}

// readOrphanRequest reads all arguments but the table and file_list_view.
func readOrphanRequest(args Args) (orphanRequest, error) {
	location, given := args["location"].(string)
	if given {
		if err := checkAbsolute("location", location); err != nil {
			return orphanRequest{}, err
		}
	}
	mismatch, err := prefixMismatchArg(args)
	if err != nil {
		return orphanRequest{}, err
	}
	parallel, err := positive(args, deletesParam.Name)
	if err != nil {
		return orphanRequest{}, err
	}
	trashDays := optional[int32](args, "trash_days")
	if trashDays != nil && *trashDays < 0 {
		return orphanRequest{}, fault.Errorf(fault.ErrInvalid, "trash_days is %d; it must be 0 or more", *trashDays)
	}

	return orphanRequest{
		search: storage.OrphanOptions{
			Location:         location,
			EqualSchemes:     splitKeys(arg[map[string]string](args, "equal_schemes")),
			EqualAuthorities: splitKeys(arg[map[string]string](args, "equal_authorities")),
			PrefixMismatch:   mismatch,
		},
		olderThan: optional[time.Time](args, "older_than"),
		leastAge:  arg[plan.Limit](args, leastAgeArg),
		trashDays: trashDays,
		dryRun:    arg[bool](args, "dry_run"),
		parallel:  parallel,
		warnings:  noEffect(args, "prefix_listing", streamParam.Name),
	}, nil
}

func prefixMismatchArg(args Args) (storage.PrefixMismatch, error) {
	mode, given := args["prefix_mismatch_mode"].(string)
	if !given {
		return storage.MismatchError, nil
	}
	switch strings.ToUpper(mode) {
	case "ERROR":
		return storage.MismatchError, nil
	case "IGNORE":
		return storage.MismatchIgnore, nil
	case "DELETE":
		return storage.MismatchDelete, nil
	}
	return storage.MismatchError, fault.Errorf(fault.ErrInvalid,
		"prefix_mismatch_mode is %q; it must be 'ERROR', 'IGNORE' or 'DELETE'", mode)
}

// splitKeys gives each name in a comma-separated key an entry of its own, all in lower case.
func splitKeys(m map[string]string) map[string]string {
	tidy := func(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
	split := map[string]string{}
	for names, to := range m {
		for name := range strings.SplitSeq(names, ",") {
			split[tidy(name)] = tidy(to)
		}
	}
	return split
}

// readFileList visits each file of a view, with the time of its last modification.
func readFileList(env Env, view string, visit func(path string, modified time.Time) error) error {
	if env.ReadView == nil {
		return fault.Errorf(fault.ErrUnsupported, "this caller has no views; leave it out, and the location is listed")
	}
	name, err := predicate.TableName(view)
	if err != nil {
		return err
	}

	columns := []Column{
		{Name: "file_path", Type: String},
		{Name: "last_modified", Type: Timestamp},
	}
	return env.ReadView(name, columns, func(row []any) error {
		path, hasPath := row[0].(string)
		modified, hasTime := row[1].(time.Time)
		if !hasPath || !hasTime {
			return nil
		}
		return visit(path, modified)
	})
}
