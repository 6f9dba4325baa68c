package session

import (
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (x *execution) compact(n *grammar.Compact) (Outcome, error) {
	r, err := x.compactRequest(n)
	if err != nil {
		return Outcome{}, err
	}
	if n.Async && !n.Explain {
		return x.submit(r)
	}
	return x.alterWith(r, n.Explain)
}

// alterWith runs the request of an ALTER TABLE, which has rows only under EXPLAIN.
func (x *execution) alterWith(r procedures.Request, explain bool) (Outcome, error) {
	result, err := x.maintain(r, explain)
	if err != nil {
		return Outcome{}, err
	}
	if explain {
		return Outcome{}, x.sendResult(resultSchema(r.Procedure.Explain), result)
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

// compactRequest evaluates the clauses of a COMPACT into its procedure's arguments.
func (x *execution) compactRequest(n *grammar.Compact) (none procedures.Request, err error) {
	table, err := x.resolve(n.Table)
	if err != nil {
		return none, err
	}
	args := procedures.Args{}
	if n.Tier != "" {
		tier, err := x.evaluate(n.Tier)
		if err != nil {
			return none, err
		}
		if tier[0] == nil || value.Text(tier[0]) == "" {
			return none, fault.Errorf(fault.ErrInvalid,
				"the tier is %s; the tiers are 'minor', 'major' and 'full'", value.Describe(tier[0]))
		}
		args["tier"] = value.Text(tier[0])
	}
	if len(n.Partition) > 0 {
		values, err := x.evaluateArgs(n.Partition)
		if err != nil {
			return none, err
		}
		partition := make([]procedures.PartitionValue, len(values))
		for i, arg := range n.Partition {
			partition[i] = procedures.PartitionValue{Name: arg.Name, Value: partitionText(values[i])}
		}
		args["partition"] = partition
	}
	if n.Where != nil {
		if args["where"], err = x.fill(n.Where); err != nil {
			return none, err
		}
	}
	return procedures.Compact().On(table, args), nil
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
	result, err := x.maintain(procedures.Request{Procedure: proc, Args: args}, n.Explain)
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

// maintain explains or runs a request.
func (x *execution) maintain(r procedures.Request, explain bool) (procedures.Result, error) {
	if err := r.Authorize(x.ctx, x.env()); err != nil {
		return procedures.Result{}, err
	}
	if explain {
		plan, err := r.Plan(x.ctx, x.env())
		if err != nil {
			return procedures.Result{}, err
		}
		result := plan.Explain()
		x.warnAll(result.Warnings)
		return result, nil
	}

	// The arguments have been read, and an expiry must not wait for their subqueries' pins.
	x.scope.Reset()
	if err := x.commitImplicitly(); err != nil {
		return procedures.Result{}, err
	}
	result, err := x.perform(r)
	table, _ := r.Args["table"].(string)
	x.logOutcome(operation(r), table, result, err)
	x.warnAll(result.Warnings)
	return result, err
}

func (x *execution) perform(r procedures.Request) (procedures.Result, error) {
	if x.engine.service == nil || !r.IsJob() {
		return r.Run(x.ctx, x.env())
	}
	env, err := x.jobEnv()
	if err != nil {
		return procedures.Result{}, err
	}
	return x.engine.service.Do(x.ctx, env, r)
}

// operation is what the log calls a request. COMPACT's name includes its tier.
func operation(r procedures.Request) string {
	if kind, err := r.Kind(); err == nil && r.Procedure == procedures.Compact() {
		return r.Procedure.Name + " " + string(kind)
	}
	return r.Procedure.Name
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
