package repair

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// checkOverflow makes arithmetic of BIGINTs fail rather than wrap around, and keeps SUBSTRING's own from wrapping.
func checkOverflow(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.OneNodeExpressions(ctx, n, CheckOverflow)
}

// CheckOverflow is checkOverflow for one node of an expression.
func CheckOverflow(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	if a, ok := e.(*expression.Arithmetic); ok && types.IsSigned(a.Type(ctx)) &&
		types.IsInteger(a.LeftChild.Type(ctx)) && types.IsInteger(a.RightChild.Type(ctx)) {
		return value.Checked{Arithmetic: a}, transform.NewTree, nil
	}
	if s, ok := e.(*function.Substring); ok && s.Len != nil {
		return &function.Substring{Str: s.Str, Start: s.Start, Len: length{s.Len}}, transform.NewTree, nil
	}
	return e, transform.SameTree, nil
}

// A length is cut to a number beyond the length of any text.
type length struct{ sql.Expression }

func (l length) Children() []sql.Expression { return []sql.Expression{l.Expression} }

func (length) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return length{children[0]}, nil
}

func (l length) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := l.Expression.Eval(ctx, row)
	if v == nil || err != nil {
		return nil, err
	}
	if n, _, err := types.Float64.Convert(ctx, v); err == nil && n.(float64) > math.MaxInt32 {
		return int64(math.MaxInt32), nil
	}
	return v, nil
}
