package call

import (
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
)

// callRequest makes the request of a CALL.
func callRequest(env *exec.Env, n *grammar.Call) (procedures.Request, error) {
	proc, params, err := bindCall(env, n)
	if err != nil {
		return procedures.Request{}, err
	}
	args, err := arguments(env, proc, params, n.Args)
	if err != nil {
		return procedures.Request{}, err
	}
	return procedures.Request{Procedure: proc, Args: args}, nil
}

// bindCall finds the procedure of a CALL, and the parameter that each argument is for.
func bindCall(env *exec.Env, n *grammar.Call) (*procedures.Procedure, []procedures.Param, error) {
	proc, err := env.Procedures.Lookup(n.Procedure)
	if err != nil {
		return nil, nil, err
	}
	proc = proc.Overload(argumentNames(n.Args))
	params, err := proc.Bind(argumentNames(n.Args))
	return proc, params, err
}

// compactRequest makes the request of a COMPACT, whose clauses become its procedure's arguments.
func compactRequest(env *exec.Env, n *grammar.Compact) (procedures.Request, error) {
	table, err := env.Resolve(n.Table)
	if err != nil {
		return procedures.Request{}, err
	}
	args := procedures.Args{}
	if n.Tier != "" {
		if args["tier"], err = tierArgument(env, n.Tier); err != nil {
			return procedures.Request{}, err
		}
	}
	if len(n.Partition) > 0 {
		if args["partition"], err = partitionArgument(env, n.Partition); err != nil {
			return procedures.Request{}, err
		}
	}
	if n.Where != nil {
		if args["where"], err = whereArgument(env, n.Where); err != nil {
			return procedures.Request{}, err
		}
	}
	if n.Athena && n.Where != nil {
		args["athena"] = true
	}
	return procedures.Compact().On(table, args), nil
}

// executeRequest makes the request of an ALTER TABLE ... EXECUTE, or of a statement that is parsed as one.
func executeRequest(env *exec.Env, n *grammar.Command) (procedures.Request, error) {
	proc, params, err := bindExecute(n)
	if err != nil {
		return procedures.Request{}, err
	}
	table, err := env.Resolve(n.Table)
	if err != nil {
		return procedures.Request{}, err
	}
	args, err := arguments(env, proc, params, n.Args)
	if err != nil {
		return procedures.Request{}, err
	}
	if n.Where != nil {
		if _, given := args["where"]; given {
			return procedures.Request{}, fault.Errorf(fault.ErrInvalid,
				"the predicate is given twice; keep only the WHERE clause")
		}
		if args["where"], err = whereArgument(env, n.Where); err != nil {
			return procedures.Request{}, err
		}
	}
	return proc.On(table, args), nil
}

// bindExecute is like bindCall for an ALTER TABLE ... EXECUTE.
func bindExecute(n *grammar.Command) (*procedures.Procedure, []procedures.Param, error) {
	registry := procedures.Commands()
	if n.Own {
		registry = procedures.Statements()
	}
	proc, err := registry.Lookup(n.Name)
	if err != nil {
		return nil, nil, err
	}

	// The first parameter is the table, which the statement names outside its arguments.
	names := append([]string{""}, argumentNames(n.Args)...)
	params, err := proc.Bind(names)
	if err != nil {
		return nil, nil, err
	}
	if n.Where != nil && !n.Own && proc.Name != "optimize" {
		return nil, nil, exec.Unsupported("EXECUTE %s takes no WHERE; only optimize does", proc.Name)
	}
	return proc, params[1:], nil
}

func argumentNames(args []grammar.Argument) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return names
}
