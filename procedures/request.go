package procedures

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/storage"
)

// A Request is a procedure with its arguments. Every maintenance statement becomes one,
// and so does each job that the service starts by itself.
type Request struct {
	Procedure *Procedure
	Args      Args
}

// On returns the request to run p on a table, with some more arguments.
func (p *Procedure) On(table storage.Name, args Args) Request {
	all := Args{}
	maps.Copy(all, args)
	all[tableParam.Name] = tableArg(table)
	return Request{Procedure: p, Args: all}
}

func tableArg(name storage.Name) string { return sqltext.Table(name.Namespace, name.Table) }

// Plan works out what the request would do, and changes nothing.
func (r Request) Plan(ctx context.Context, env Env) (Plan, error) {
	args, err := r.checkedArgs()
	if err != nil {
		return nil, err
	}
	clock := r.Procedure.Clock(env.now())
	env.Now = clock.now
	env.dialect = clock.dialect
	return r.Procedure.Planner(ctx, env, args)
}

// Run plans the request and runs that plan.
func (r Request) Run(ctx context.Context, env Env) (Result, error) {
	plan, err := r.Plan(ctx, env)
	if err != nil {
		return Result{}, err
	}
	return plan.Run(ctx)
}

// checkedArgs holds the arguments to the declaration, and returns them under its spelling
// of their names. Otherwise a Go caller's misspelt or mistyped dry_run would read as false.
func (r Request) checkedArgs() (Args, error) {
	names := slices.Sorted(maps.Keys(r.Args))
	params, err := r.Procedure.Bind(names)
	if err != nil {
		return nil, err
	}
	checked := Args{}
	for i, param := range params {
		v := r.Args[names[i]]
		if want := types[param.Type].goType; reflect.TypeOf(v) != want {
			return nil, fault.Errorf(fault.ErrInvalid,
				"parameter %s of %s takes a %s, not a %T", param.Name, r.Procedure.Name, want, v)
		}
		checked[param.Name] = v
	}
	return checked, nil
}

// IsJob reports whether the request runs as a job. Only a procedure of this package
// can, because another process would not know any other.
func (r Request) IsJob() bool {
	return r.Procedure.job && slices.Contains(declared, r.Procedure)
}

// Kind returns the kind of the request's job.
func (r Request) Kind() (Kind, error) {
	if r.Procedure.kind == nil {
		return Kind(r.Procedure.Name), nil
	}
	return r.Procedure.kind(r.Args)
}

// Table loads the table that the request's job works on.
func (r Request) Table(ctx context.Context, env Env) (*storage.Table, error) {
	if r.Procedure.takesBranch {
		return env.branch(ctx, r.Args)
	}
	return env.table(ctx, r.Args)
}

// CommitsInSteps reports whether the request may commit more than once. If not,
// a job whose commit is in the table is complete.
func (r Request) CommitsInSteps() bool {
	return r.Procedure.commitsInSteps != nil && r.Procedure.commitsInSteps(r.Args)
}

// NeedsSession reports whether an argument names something that only the caller's
// session knows, so that the request would mean something else in another process.
func (r Request) NeedsSession() bool {
	return slices.ContainsFunc(r.Procedure.Params, func(param Param) bool {
		_, given := r.Args[param.Name]
		return given && param.inSession
	})
}
