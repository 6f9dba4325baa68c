package session

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (x *execution) compact(n *grammar.Compact) (Outcome, error) {
	c, err := x.compaction(n)
	if err != nil {
		return Outcome{}, err
	}
	operation := "compact " + strings.ToLower(cmp.Or(c.Tier, "full"))
	result, err := x.maintain(operation, c.Table.String(), n.Explain, func(env procedures.Env) (procedures.Plan, error) {
		return procedures.PlanCompaction(x.ctx, env, c)
	})
	switch {
	case err != nil:
		return Outcome{}, err
	case n.Explain:
		return Outcome{}, x.sendResult(compactSchema(n), result)
	}
	return x.answer(result), nil
}

// answer makes an OK packet of a result.
func (x *execution) answer(result procedures.Result) Outcome {
	if result.Replaced == 0 {
		// Most drivers hide an OK packet's text, and this is when a user looks for it.
		x.warn(levelNote, "%s", result.Message)
	}
	return Outcome{Affected: uint64(result.Replaced), Info: result.Message}
}

func (x *execution) compaction(n *grammar.Compact) (c procedures.Compaction, err error) {
	if c.Table, err = x.resolve(n.Table); err != nil {
		return c, err
	}
	if n.Tier != "" {
		tier, err := x.evaluate(n.Tier)
		if err != nil {
			return c, err
		}
		if tier[0] == nil || value.Text(tier[0]) == "" {
			return c, fault.Errorf(fault.ErrInvalid, "the tier is %s; the tiers are 'minor', 'major' and 'full'", value.Describe(tier[0]))
		}
		c.Tier = value.Text(tier[0])
	}
	values, err := x.evaluateArgs(n.Partition)
	if err != nil {
		return c, err
	}
	for i, arg := range n.Partition {
		c.Partition = append(c.Partition, procedures.PartitionValue{Name: arg.Name, Value: partitionText(values[i])})
	}
	c.Where, err = x.fill(n.Where)
	return c, err
}

func (x *execution) bindCall(n *grammar.Call) (*procedures.Procedure, []procedures.Param, error) {
	proc, err := x.engine.procedures.Lookup(n.Procedure)
	if err != nil {
		return nil, nil, err
	}
	params, err := proc.Bind(argumentNames(n.Args))
	return proc, params, err
}

func argumentNames(args []grammar.Argument) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return names
}

func (x *execution) call(n *grammar.Call) error {
	proc, params, err := x.bindCall(n)
	if err != nil {
		return err
	}
	args, err := x.arguments(params, n.Args)
	if err != nil {
		return err
	}
	table, _ := args["table"].(string)
	result, err := x.maintain(proc.Name, table, n.Explain, func(env procedures.Env) (procedures.Plan, error) {
		return proc.Plan(x.ctx, env, args)
	})
	if err != nil {
		return err
	}
	return x.sendResult(callSchema(proc, n), result)
}

func (x *execution) env() procedures.Env {
	return procedures.Env{
		Catalog:  x.engine.catalog,
		Database: x.state.GetCurrentDatabase(),
		Now:      x.ctx.QueryTime().In(x.zone),
		Observe:  (&progress{ctx: x.ctx}).observe,
		ReadView: x.readView,
	}
}

// maintain makes a plan, and explains or runs it.
func (x *execution) maintain(operation, table string, explain bool, makePlan func(procedures.Env) (procedures.Plan, error),
) (result procedures.Result, err error) {
	if !explain {
		if err := x.checkWritable(); err != nil {
			return result, err
		}
	}
	plan, err := makePlan(x.env())
	switch {
	case err != nil:
	case explain:
		result = plan.Explain()
	default:
		result, err = plan.Run(x.ctx)
	}
	for _, warning := range result.Warnings {
		x.warn(levelWarning, "%s", warning)
	}
	if !explain {
		x.logOutcome(operation, table, result, err)
	}
	return result, err
}

func (x *execution) logOutcome(operation, table string, result procedures.Result, err error) {
	log := x.engine.log.With("operation", operation, "table", table, "connection", x.ID(),
		"elapsed", time.Since(x.ctx.QueryTime()).Round(time.Millisecond))
	if err != nil {
		log.Warn("maintenance failed", "error", err)
		return
	}
	if len(result.Warnings) > 0 {
		log = log.With("warnings", strings.Join(result.Warnings, "; "))
	}
	log.Info("maintenance done", "result", result.Message)
}

// A progress shows a plan's events in the State column of SHOW PROCESSLIST.
type progress struct {
	ctx *sql.Context

	mu   sync.Mutex
	name string
	done int64
}

func (p *progress) observe(e procedures.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	list, pid := p.ctx.ProcessList, p.ctx.Pid()
	if name := e.Phase + " " + e.Table.String(); name != p.name {
		list.RemoveTableProgress(pid, p.name)
		p.name, p.done = name, 0
	}
	list.AddTableProgress(pid, p.name, e.Total)
	if e.Done > p.done {
		list.UpdateTableProgress(pid, p.name, e.Done-p.done)
		p.done = e.Done
	}
}

func compactSchema(n *grammar.Compact) sql.Schema {
	if n.Explain {
		return resultSchema(procedures.RewriteColumns())
	}
	return nil
}

func callSchema(proc *procedures.Procedure, n *grammar.Call) sql.Schema {
	if n.Explain {
		return resultSchema(proc.Explain)
	}
	return resultSchema(proc.Columns)
}

var resultTypes = map[procedures.Type]sql.Type{
	procedures.String:      types.LongText,
	procedures.Bool:        types.Boolean,
	procedures.Int:         types.Int32,
	procedures.Long:        types.Int64,
	procedures.Timestamp:   types.DatetimeMaxPrecision,
	procedures.StringMap:   types.JSON,
	procedures.StringArray: types.JSON,
	procedures.LongArray:   types.JSON,
}

func resultSchema(columns []procedures.Column) sql.Schema {
	schema := make(sql.Schema, len(columns))
	for i, c := range columns {
		schema[i] = &sql.Column{Name: c.Name, Type: resultTypes[c.Type], Nullable: c.Nullable}
	}
	return schema
}

func (x *execution) sendResult(schema sql.Schema, result procedures.Result) error {
	if result.Message != "" {
		x.warn(levelNote, "%s", result.Message)
	}
	if len(schema) == 0 {
		return nil
	}
	for _, row := range result.Rows {
		for i, v := range row {
			switch v := v.(type) {
			case time.Time:
				row[i] = value.Wall(v, x.zone)
			case map[string]string, []string, []int64:
				row[i] = types.JSONDocument{Val: v}
			}
		}
	}
	return x.sendRows(schema, result.Rows)
}
