package functions

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// An assigner is "@name := value" within an expression.
type assigner struct{ *call }

var _ sql.NonDeterministicExpression = assigner{}

func newAssigner(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) != 2 {
		return nil, sql.ErrInvalidArgumentNumber.New(grammar.AssignFunction, 2, len(args))
	}
	variable, ok := args[0].(*expression.Literal)
	if !ok {
		return nil, fault.Errorf(fault.ErrUnsupported, "the name of a variable must be a constant")
	}
	name := value.Text(variable.Value())

	valueType := args[1].Type(ctx)
	typ := valueType.Promote()
	if types.IsInteger(typ) && valueType != types.Uint64 {
		typ = types.Int64 // The engine gives a constant the smallest type that holds it, which may be unsigned.
	}

	// The engine gives later uses of the variable their type before any row has set it. So declare the type now.
	_, current, err := ctx.GetUserVariable(ctx, name)
	if err == nil && current == nil {
		if err := ctx.SetUserVariable(ctx, name, nil, typ); err != nil {
			return nil, err
		}
	}

	assign := func(ctx *sql.Context, values []any) (any, error) {
		v, _, err := typ.Convert(ctx, values[1])
		if err != nil {
			return nil, err
		}
		return v, ctx.SetUserVariable(ctx, name, v, typ)
	}
	return assigner{&call{name: grammar.AssignFunction, typ: typ, args: args, apply: assign}}, nil
}

// IsNonDeterministic keeps the engine from caching or moving the assignment.
func (assigner) IsNonDeterministic() bool { return true }

func (assigner) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return newAssigner(ctx, args...)
}
