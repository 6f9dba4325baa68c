package procedures

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage"
)

func init() { declare(registerTable()) }

func registerTable() *Procedure {
	totals := []Column{
		{Name: "current_snapshot_id", Type: Long, Nullable: true},
		{Name: "total_records_count", Type: Long, Nullable: true},
		{Name: "total_data_files_count", Type: Long, Nullable: true},
	}
	subject := []Column{
		{Name: "table", Type: String},
		{Name: "action", Type: String},
		{Name: "location", Type: String},
	}
	return &Procedure{
		Name:   "register_table",
		Help:   "Enters an existing table in the catalog. No other catalog may go on using it.",
		Access: Administers,
		Params: []Param{
			tableParam,
			{
				Name:     "metadata_file",
				Type:     String,
				Path:     true,
				Required: true,
				Help:     "The table's newest `.metadata.json` file.",
			},
		},
		Columns: totals,
		Explain: slices.Concat(subject, totals),
		Planner: planRegistration,
	}
}

func planRegistration(ctx context.Context, env Env, args Args) (Plan, error) {
	name, err := env.TableName(arg[string](args, tableParam.Name))
	if err != nil {
		return nil, err
	}
	file := arg[string](args, "metadata_file")
	if err := checkAbsolute("metadata_file", file); err != nil {
		return nil, err
	}
	registration, err := env.Catalog.PlanRegistration(ctx, name, file)
	if err != nil {
		return nil, err
	}
	return &registerPlan{name: name, registration: registration}, nil
}

type registerPlan struct {
	name         storage.Name
	registration *storage.Registration
}

// totals returns the current snapshot's id, rows and data files. What its summary lacks is NULL.
func (p *registerPlan) totals() []any {
	s := p.registration.Metadata.CurrentSnapshot()
	if s == nil {
		return []any{nil, nil, nil}
	}
	total := func(key string) any {
		if n, err := strconv.ParseInt(history.Summary(s, key), 10, 64); err == nil {
			return n
		}
		return nil
	}
	return []any{s.SnapshotID, total("total-records"), total("total-data-files")}
}

func (p *registerPlan) Explain() Result {
	subject := []any{p.name.String(), "register", p.registration.Metadata.Location()}
	return Result{Rows: [][]any{slices.Concat(subject, p.totals())}}
}

func (p *registerPlan) Run(ctx context.Context) (Result, error) {
	if err := p.registration.Run(ctx); err != nil {
		return Result{}, err
	}
	return Result{
		Rows:    [][]any{p.totals()},
		Message: fmt.Sprintf("Registered %s, at %s", p.name, p.registration.Metadata.Location()),
	}, nil
}
