package service

import (
	"context"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/storage"
)

// resume declares resume_maintenance.
func (s *Service) resume() *procedures.Procedure {
	columns := []procedures.Column{
		{Name: "table_name", Type: procedures.String},
		{Name: "resumed", Type: procedures.Bool},
		{Name: "was", Type: procedures.String, Nullable: true},
	}
	return &procedures.Procedure{
		Name:   "resume_maintenance",
		Access: procedures.Alters,
		Help:   "Ends the pause of a damaged table, and any back-off, so that the next check tries it again.",
		Params: []procedures.Param{
			{Name: "table", Type: procedures.String, Required: true, Help: "The table, as `[[catalog.]db.]table`."},
		},
		Columns: columns,
		Explain: columns,
		Planner: s.planResume,
	}
}

// resumeCall returns the statement that ends a table's pause.
func resumeCall(name storage.Name) string {
	return "CALL resume_maintenance(" + quoteTarget(policy.Target(name)) + ")"
}

type resumePlan struct {
	store policy.Store
	table storage.Name
	hold  string // what holds the table up, if anything
}

func (s *Service) planResume(ctx context.Context, env procedures.Env, args procedures.Args) (procedures.Plan, error) {
	text, _ := args["table"].(string)
	name, err := env.TableName(text)
	if err != nil {
		return nil, err
	}
	// A table that does not load would only be paused again.
	if _, err := s.catalog.Table(ctx, name); err != nil {
		return nil, err
	}
	record, err := s.store().Record(ctx, name)
	if err != nil {
		return nil, err
	}
	return &resumePlan{store: s.store(), table: name, hold: record.Hold(s.now(), policy.Activities()...)}, nil
}

func (p *resumePlan) Explain() procedures.Result {
	r := procedures.Result{Rows: [][]any{{p.table.String(), p.hold != "", textOrNull(p.hold)}}}
	if p.hold == "" {
		r.Message = "Nothing to do: " + p.table.String() + " is neither paused nor backing off"
	}
	return r
}

func (p *resumePlan) Run(ctx context.Context) (procedures.Result, error) {
	result := p.Explain()
	if p.hold == "" {
		return result, nil
	}
	if err := p.store.Amend(ctx, p.table, (*policy.Record).Resume); err != nil {
		return procedures.Result{}, err
	}
	result.Message = "The next check tries " + p.table.String() + " again"
	return result, nil
}
