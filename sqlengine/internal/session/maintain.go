package session

import (
	"cmp"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (x *execution) compact(n *grammar.Compact) (Outcome, error) {
	c, err := x.compaction(n)
	if err != nil {
		return Outcome{}, err
	}
	job := service.Request{Compaction: &c}
	if n.Async && !n.Explain {
		return x.submit(job)
	}
	result, err := x.maintain(task{
		operation: "compact " + strings.ToLower(cmp.Or(c.Tier, "full")), table: c.Table.String(), job: &job,
		plan: func(env procedures.Env) (procedures.Plan, error) { return procedures.PlanCompaction(x.ctx, env, c) },
	}, n.Explain)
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
	if err := proc.Authorize(x.ctx, x.env(), args); err != nil {
		return err
	}
	t := x.callTask(proc, args)
	if _, err := procedures.Builtin().Lookup(proc.Name); err == nil && proc.Job { // Another process knows no others.
		t.job = &service.Request{Procedure: proc.Name, Args: args}
	}
	result, err := x.maintain(t, n.Explain)
	if err != nil {
		return err
	}
	return x.sendResult(callSchema(proc, n), result)
}

func (x *execution) env() procedures.Env {
	env := procedures.Env{
		Catalog:  x.engine.catalog,
		Database: x.state.GetCurrentDatabase(),
		Now:      x.ctx.QueryTime().In(x.zone),
		Observe:  x.observe,
		ReadView: x.readView,
	}
	if x.engine.service != nil {
		return x.engine.service.Env(env)
	}
	return env
}

// A task is the work of a maintenance statement.
type task struct {
	operation, table string // for the log
	plan             func(procedures.Env) (procedures.Plan, error)
	job              *service.Request // the same work for the service; nil if it is no job
}

func (x *execution) callTask(proc *procedures.Procedure, args procedures.Args) task {
	table, _ := args["table"].(string)
	return task{operation: proc.Name, table: table, plan: func(env procedures.Env) (procedures.Plan, error) {
		return proc.Plan(x.ctx, env, args)
	}}
}

// maintain explains or runs a task.
func (x *execution) maintain(t task, explain bool) (result procedures.Result, err error) {
	defer func() { x.warnAll(result.Warnings) }()
	if explain {
		plan, err := t.plan(x.env())
		if err != nil {
			return result, err
		}
		return plan.Explain(), nil
	}
	// The arguments have been read, and an expiry must not wait for their subqueries' pins.
	x.scope.Reset()
	if err := x.commitImplicitly(); err != nil {
		return result, err
	}
	result, err = x.perform(t)
	x.logOutcome(t.operation, t.table, result, err)
	return result, err
}

func (x *execution) perform(t task) (procedures.Result, error) {
	if t.job != nil && x.engine.service != nil {
		r, err := x.request(*t.job)
		if err != nil {
			return procedures.Result{}, err
		}
		return x.engine.service.Do(x.ctx, x.env(), r)
	}
	plan, err := t.plan(x.env())
	if err != nil {
		return procedures.Result{}, err
	}
	return plan.Run(x.ctx)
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

// observe shows a job's progress in SHOW PROCESSLIST, and to a client that wants it.
func (x *execution) observe(e procedures.Event) {
	x.progress.Store(&e)
	if x.client.Progress != nil {
		x.client.Progress(e)
	}
}
