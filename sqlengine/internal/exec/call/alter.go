package session

import (
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

func (x *execution) changeRef(n *grammar.Ref) (Outcome, error) {
	table, err := x.resolve(n.Table)
	if err != nil {
		return Outcome{}, err
	}
	c := procedures.RefChange{
		Table: table, Name: n.Name, Tag: n.Tag, Create: n.Create, Replace: n.Replace, Drop: n.Drop, Optional: n.Optional,
		MaxRefAgeMs: n.MaxRefAgeMs, MaxSnapshotAgeMs: n.MaxSnapshotAgeMs, MinSnapshotsToKeep: n.MinSnapshotsToKeep,
	}
	if n.Snapshot != "" {
		v, err := x.evaluate(n.Snapshot)
		if err != nil {
			return Outcome{}, err
		}
		id, err := value.Integer(v[0])
		if v[0] == nil || err != nil {
			return Outcome{}, fault.Errorf(fault.ErrInvalid, "AS OF VERSION takes a snapshot's id, not %s", value.Describe(v[0]))
		}
		c.Snapshot = &id
	}
	result, err := procedures.ChangeRef(x.ctx, x.env(), c)
	x.logOutcome("change ref", table.String(), result, err)
	if err != nil {
		return Outcome{}, err
	}
	return x.answer(result), nil
}

func (x *execution) setWriteOrder(n *grammar.WriteOrder) error {
	table, err := x.resolve(n.Table)
	if err != nil {
		return err
	}
	return procedures.SetWriteOrder(x.ctx, x.env(), table, n.Order)
}

// bindCommand matches an ALTER TABLE ... EXECUTE to its declaration. The
// parameters that it returns are those of the statement's arguments.
func (x *execution) bindCommand(n *grammar.Command) (*procedures.Procedure, []procedures.Param, error) {
	proc, err := procedures.Commands().Lookup(n.Name)
	if err != nil {
		return nil, nil, err
	}
	params, err := proc.Bind(append([]string{""}, argumentNames(n.Args)...))
	if err != nil {
		return nil, nil, err
	}
	if n.Where != nil && proc.Name != "optimize" {
		return nil, nil, unsupported("EXECUTE %s takes no WHERE; only optimize does", proc.Name)
	}
	return proc, params[1:], nil
}

func (x *execution) command(n *grammar.Command) (Outcome, error) {
	proc, params, err := x.bindCommand(n)
	if err != nil {
		return Outcome{}, err
	}
	table, err := x.resolve(n.Table)
	if err != nil {
		return Outcome{}, err
	}
	args, err := x.arguments(params, n.Args)
	if err != nil {
		return Outcome{}, err
	}
	if n.Where != nil {
		if _, given := args["where"]; given {
			return Outcome{}, fault.Errorf(fault.ErrInvalid, "the predicate is given twice; keep only the WHERE clause")
		}
		if args["where"], err = x.fill(n.Where); err != nil {
			return Outcome{}, err
		}
	}
	return x.alterWith(proc.On(table, args), n.Explain)
}
