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
	columns := []Column{
		{Name: "current_snapshot_id", Type: Long, Nullable: true},
		{Name: "total_records_count", Type: Long, Nullable: true},
		{Name: "total_data_files_count", Type: Long, Nullable: true},
	}
	return &Procedure{
		Name:    "register_table",
		Access:  Administers,
		Help:    "Enters an existing table in the catalog. No other catalog may go on using it.",
		Params:  []Param{tableParam, {Name: "metadata_file", Type: String, Path: true, Required: true, Help: "The table's newest `.metadata.json` file."}},
		Columns: columns,
		Explain: slices.Concat([]Column{{Name: "table", Type: String}, {Name: "action", Type: String}, {Name: "location", Type: String}}, columns),
		Planner: func(ctx context.Context, env Env, args Args) (Plan, error) {
			name, err := env.TableName(arg[string](args, tableParam.Name))
			if err != nil {
				return nil, err
			}
			file := arg[string](args, "metadata_file")
			if err := checkAbsolute("metadata_file", file); err != nil {
				return nil, err
			}
			registration, err := env.Catalog.PlanRegistration(ctx, name, file)
			return &registerPlan{name, registration}, err
		},
	}
}

type registerPlan struct {
	name         storage.Name
	registration *storage.Registration
}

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
	return Result{Rows: [][]any{append([]any{p.name.String(), "register", p.registration.Metadata.Location()}, p.totals()...)}}
}

func (p *registerPlan) Run(ctx context.Context) (Result, error) {
	if err := p.registration.Run(ctx); err != nil {
		return Result{}, err
	}
	return Result{Rows: [][]any{p.totals()}, Message: fmt.Sprintf("Registered %s, at %s", p.name, p.registration.Metadata.Location())}, nil
}
