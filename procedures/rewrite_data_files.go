package procedures

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/offload"
	"github.com/sinter/sinter/procedures/internal/ordering"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

func init() { declare(rewriteDataFiles()) }

func rewriteDataFiles() *Procedure {
	return &Procedure{
		Name: "rewrite_data_files",
		Help: "Merges small data files, splits large ones and applies their deletes, " +
			"and can sort their rows.",
		Access:         Alters,
		takesBranch:    true,
		job:            true,
		compacts:       true,
		commitsInSteps: hasPartialProgress,
		Params: []Param{
			tableParam,
			{
				Name:    "strategy",
				Type:    String,
				Default: "'binpack'",
				Help: "`binpack` picks files by size, and writes in the table's order if it has one. " +
					"`sort` also picks files that are out of order, which is `sort_order` or else the table's.",
			},
			{
				Name: "sort_order",
				Type: String,
				Help: "Such as `days(ts) DESC, id NULLS LAST`, `zorder(a, b)` or `hilbert(a, b)`. " +
					"It implies `sort`. See [Sorting](maintenance.md#sorting).",
			},
			{
				Name: "options",
				Type: StringMap,
				Help: "See [Options of rewrite_data_files](maintenance.md#options-of-rewrite_data_files).",
			},
			whereParam,
			{
				Name:    "branch",
				Type:    String,
				Default: "'main'",
				Help:    "The branch to rewrite. The table may also be written `db.t.branch_NAME`.",
			},
			{
				Name:    "verify",
				Type:    String,
				Default: "`" + plan.Verify + "` ('count')",
				Help:    "`count` checks the number of rows before the commit; `checksum` also checks their values.",
			},
		},
		Columns: []Column{
			{Name: "rewritten_data_files_count", Type: Int},
			{Name: "added_data_files_count", Type: Int},
			{Name: "rewritten_bytes_count", Type: Long},
			{Name: "failed_data_files_count", Type: Int},
			{Name: "removed_delete_files_count", Type: Int},
		},
		Explain: rewriteColumns(),
		Planner: planRewriteDataFiles,
	}
}

func dataFilesRow(r *report) []any {
	return []any{
		int32(r.removedDataFiles.Files),
		int32(r.addedDataFiles.Files),
		r.removedDataFiles.Bytes,
		int32(r.failedDataFiles),
		int32(r.removedDeleteFiles.Files),
	}
}

func planRewriteDataFiles(ctx context.Context, env Env, args Args) (Plan, error) {
	t, err := env.branch(ctx, args)
	if err != nil {
		return nil, err
	}
	order, err := chooseOrder(t, args)
	if err != nil {
		return nil, err
	}
	given := arg[map[string]string](args, "options")
	options, err := parseDataFileOptions(t, given, order)
	if err != nil {
		return nil, err
	}
	files, err := selectFilesForCall(ctx, env, t, args)
	if err != nil {
		return nil, err
	}
	checksum, err := verifyArg(args, files.checksum)
	if err != nil {
		return nil, err
	}

	if len(order.Fields) > 0 {
		options.Sorting.Key = ordering.Key(order)
	} else {
		// Binpack picks by size alone, but writes in the table's order.
		order = t.SortOrder()
	}
	tuning := map[string]string{}
	for _, name := range options.Ineffective {
		tuning[name] = given[name]
	}
	p := &rewritePlan{
		selection: files,
		sparkJob:  func(*partFiles) offload.Job { return offload.Job{Options: &options, Tuning: tuning} },
		output: storage.RewriteOptions{
			Spec:        &options.OutputSpec,
			NewSequence: !options.UseStartingSequence,
			Checksum:    checksum,
			Order:       order,
			Growth:      options.Growth,
			Label:       options.Label(),
		},
		runOptions: runOptionsForCall(env, options.Packing),
		resultRow:  dataFilesRow,
	}
	p.group = p.withSpark(func(files *partFiles, taken int64) []plan.Group {
		spec := t.Metadata().DefaultPartitionSpec()
		return plan.DataFiles(files.Files, spec, forPart(options, files, order, taken))
	})
	if err := p.planDataFiles(ctx, options); err != nil {
		return nil, err
	}
	return p, nil
}

// forPart returns the options for one part, after earlier parts have taken some data files.
func forPart(o plan.Options, files *partFiles, order storage.Order, taken int64) plan.Options {
	o.FilesTaken = taken
	o.Sorting.Overlaps = func(dataFiles []*storage.File) [][]*storage.File {
		return files.snapshot.Overlaps(dataFiles, order)
	}
	return o
}

// planDataFiles adds all parts to the plan of rewrite_data_files.
func (p *rewritePlan) planDataFiles(ctx context.Context, options plan.Options) error {
	idleSizes := noSize
	if options.LeavesRightSizes() {
		idleSizes = sizeRange{least: options.Min, most: options.Max}
	}
	parts, idle, err := p.divide(ctx, idleSizes)
	if err != nil {
		return err
	}
	if err := p.planParts(ctx, parts, p.addPart); err != nil {
		return err
	}
	if err := p.fitCommits(ctx, options.TakesEveryFile()); err != nil {
		return err
	}

	var older storage.Tally
	for _, files := range idle {
		if files.Partition.Spec == p.table.Metadata().DefaultPartitionSpec() {
			p.idle = append(p.idle, plan.Skipped(plan.Name(files.Partition), files.Tally, options.WhyIdle()))
		} else {
			older = older.Plus(files.Tally)
		}
	}
	if older.Files > 0 {
		p.idle = append(p.idle, plan.Skipped(plan.OlderSpecs, older, options.WhyIdle()))
	}

	if !p.usesSpark() {
		for _, name := range options.Ineffective {
			p.notes = append(p.notes, onlyTunesSpark(name))
		}
	}
	return nil
}

func parseDataFileOptions(t *storage.Table, given map[string]string, order storage.Order) (plan.Options, error) {
	m := t.Metadata()
	options, err := plan.ParseOptions(given, m.Properties(), m.DefaultPartitionSpec(), order)
	if err != nil {
		return plan.Options{}, err
	}
	if m.PartitionSpecByID(options.OutputSpec) == nil {
		return plan.Options{}, fault.Errorf(fault.ErrInvalid,
			"output-spec-id is %d, but %s has no such partition spec", options.OutputSpec, t.Name())
	}
	return options, nil
}

// verifyArg reports whether the call verifies by checksum. Without the argument, the table's setting applies.
func verifyArg(args Args, byTable bool) (bool, error) {
	mode, given := args["verify"].(string)
	if !given {
		return byTable, nil
	}
	return wantsChecksum(map[string]string{"verify": mode}, "verify")
}

// chooseOrder returns the order that the strategy calls for, which for binpack is none.
func chooseOrder(t *storage.Table, args Args) (storage.Order, error) {
	strategy, hasStrategy := args["strategy"].(string)
	text, hasOrder := args["sort_order"].(string)
	binpack := strings.EqualFold(strategy, "binpack")
	sorts := strings.EqualFold(strategy, "sort")

	var none storage.Order
	switch {
	case hasStrategy && !binpack && !sorts:
		return none, fault.Errorf(fault.ErrInvalid,
			"there is no strategy %q; use 'binpack' or 'sort', and for a z-order sort_order => 'zorder(a, b)'",
			strategy)
	case binpack && hasOrder:
		return none, fault.Errorf(fault.ErrInvalid,
			"binpack does not sort by sort_order; leave that out, or use strategy => 'sort'")
	case hasOrder:
		return parseOrder(t, text)
	case !sorts:
		return none, nil
	case len(t.SortOrder().Fields) == 0:
		return none, fault.Errorf(fault.ErrInvalid,
			"%s has no sort order; give sort_order, or set one with ALTER TABLE ... WRITE ORDERED BY", t.Name())
	}
	return t.SortOrder(), nil
}

// parseOrder reads the sort_order argument. From a z-order or a Hilbert order it leaves out
// the columns that the table is partitioned by as they are, since each file has only one value of them.
func parseOrder(t *storage.Table, text string) (storage.Order, error) {
	order, err := ordering.Parse(text, t.Schema())
	if err != nil || order.Curve == "" {
		return order, err
	}

	spec := t.Metadata().PartitionSpec()
	isIdentity := func(p iceberg.PartitionField) bool { return p.Transform.Equals(iceberg.IdentityTransform{}) }
	order.Fields = slices.DeleteFunc(order.Fields, func(f table.SortField) bool {
		return slices.ContainsFunc(spec.FieldsBySourceID(f.SourceID()), isIdentity)
	})
	if len(order.Fields) == 0 {
		return order, fault.Errorf(fault.ErrInvalid,
			"every column of %s is an identity partition column, so there is nothing to order by; name another", text)
	}
	return order, nil
}
