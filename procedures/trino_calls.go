package procedures

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage"
)

// Trino's procedures take a table as two arguments. Two of them have the name of one of Spark's.
func init() { declare(trinoRollback(), trinoRegisterTable(), unregisterTable()) }

// Overload returns Trino's procedure of the same name, if a call's arguments are for that one, and else p.
// names is as for Bind.
func (p *Procedure) Overload(names []string) *Procedure {
	for _, trino := range withSyntax(trinoCall) {
		if trino.Name != p.Name {
			continue
		}
		isSchema := func(name string) bool { return strings.EqualFold(name, trino.Params[0].Name) }
		if slices.ContainsFunc(names, isSchema) || len(names) > len(p.Params) && names[0] == "" {
			return trino
		}
	}
	return p
}

// nameParams returns the two parameters that name a table, and the Target that reads them.
func nameParams(schema, table string) ([]Param, func(Env, Args) (storage.Name, error)) {
	params := []Param{
		{Name: schema, Type: String, Required: true, Help: "The database."},
		{Name: table, Type: String, Required: true, Help: "The table."},
	}
	return params, func(_ Env, args Args) (storage.Name, error) {
		name := storage.Name{Namespace: arg[string](args, schema), Table: arg[string](args, table)}
		if name.Namespace == "" || name.Table == "" {
			return name, fault.Errorf(fault.ErrInvalid, "neither %s nor %s may be empty", schema, table)
		}
		return name, nil
	}
}

func trinoRollback() *Procedure {
	p := rollbackToSnapshot()
	p.Syntax = trinoCall
	p.Params, p.Target = nameParams("schema", "table")
	p.Params = append(p.Params, snapshotParam)
	p.Planner = func(ctx context.Context, env Env, args Args) (Plan, error) {
		name, err := p.Target(env, args)
		if err != nil {
			return nil, err
		}
		call := Args{tableParam.Name: tableArg(name), snapshotParam.Name: args[snapshotParam.Name]}
		return planSetCurrentSnapshot(ctx, env, call) // Trino takes any snapshot, and not only an ancestor.
	}
	p.Columns = setCurrentSnapshot().Columns
	return p
}

func trinoRegisterTable() *Procedure {
	p := registerTable()
	p.Syntax = trinoCall
	p.Params, p.Target = nameParams("schema_name", "table_name")
	p.Params = append(p.Params,
		Param{Name: "table_location", Type: String, Path: true, Required: true, Help: "The table's directory."},
		Param{Name: "metadata_file_name", Type: String, Default: "the one with the highest number"},
		Param{Name: "metadata_location", Type: String, Path: true, Default: "`metadata` in the table's directory"},
	)
	p.Planner = func(ctx context.Context, env Env, args Args) (Plan, error) {
		name, err := p.Target(env, args)
		if err != nil {
			return nil, err
		}
		return planTrinoRegistration(ctx, env, name, args)
	}
	return p
}

func planTrinoRegistration(ctx context.Context, env Env, name storage.Name, args Args) (Plan, error) {
	location := strings.TrimSuffix(arg[string](args, "table_location"), "/")
	dir := strings.TrimSuffix(cmp.Or(arg[string](args, "metadata_location"), location+"/metadata"), "/")
	if err := cmp.Or(checkAbsolute("table_location", location), checkAbsolute("metadata_location", dir)); err != nil {
		return nil, err
	}

	var err error
	file, given := args["metadata_file_name"].(string)
	if given {
		file = dir + "/" + file
	} else if file, err = env.Catalog.NewestMetadata(ctx, dir); err != nil {
		return nil, err
	}
	registration, err := env.Catalog.PlanRegistration(ctx, name, file)
	if err != nil {
		return nil, err
	}
	// A table that was copied here would go on using the files of the original.
	if !registration.IsAt(location) {
		return nil, fault.Errorf(fault.ErrInvalid, "table_location is %s, but %s belongs to a table at %s",
			location, file, registration.Metadata.Location())
	}
	return &registerPlan{name: name, registration: registration}, nil
}

func unregisterTable() *Procedure {
	columns := []Column{
		{Name: "table", Type: String},
		{Name: "action", Type: String},
		{Name: "location", Type: String},
	}
	p := &Procedure{
		Name:    "unregister_table",
		Help:    "Takes a table out of the catalog, and leaves all its files where they are. This one is Trino's.",
		Access:  Drops,
		Columns: columns,
		Explain: columns,
	}
	p.Params, p.Target = nameParams("schema_name", "table_name")
	p.Planner = func(ctx context.Context, env Env, args Args) (Plan, error) {
		name, err := p.Target(env, args)
		if err != nil {
			return nil, err
		}
		if env.Catalog.DroppedDir() != "" {
			return nil, fault.Errorf(fault.ErrUnsupported,
				"in a Hadoop catalog a table is its folder, and cannot leave without it; DROP TABLE moves that away")
		}
		t, err := env.load(ctx, name)
		return unregisterPlan{env: env, table: t}, err
	}
	return p
}

type unregisterPlan struct {
	env   Env
	table *storage.Table
}

func (p unregisterPlan) Explain() Result {
	return Result{Rows: [][]any{{p.table.Name().String(), "unregister", p.table.Metadata().Location()}}}
}

func (p unregisterPlan) Run(ctx context.Context) (Result, error) {
	name := p.table.Name()
	if err := p.env.Catalog.DropTable(ctx, name); err != nil {
		return Result{}, err
	}
	result := p.Explain()
	result.Message = fmt.Sprintf("Unregistered %s; its files stay at %s", name, p.table.Metadata().Location())
	if p.env.Forget == nil {
		return result, nil
	}
	if err := p.env.Forget(ctx, name); err != nil {
		result.Warnings = []string{"Its policies remain: " + err.Error()}
	}
	return result, nil
}
