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

// checkNodeOverflow applies CheckOverflow to the expressions of a node.
func checkNodeOverflow(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	return transform.OneNodeExpressions(ctx, n, CheckOverflow)
}

// CheckOverflow rewrites one node of an expression. It makes arithmetic on BIGINTs fail rather
// than wrap around, and caps the length of a SUBSTRING, which the engine adds to the start.
func CheckOverflow(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	switch e := e.(type) {
	case *expression.Arithmetic:
		if isSignedArithmetic(ctx, e) {
			return value.Checked{Arithmetic: e}, transform.NewTree, nil
		}
	case *function.Substring:
		if e.Len != nil {
			return &function.Substring{Str: e.Str, Start: e.Start, Len: cappedLength{e.Len}}, transform.NewTree, nil
		}
	}
	return e, transform.SameTree, nil
}

// isSignedArithmetic reports whether a makes a signed integer of two integers.
func isSignedArithmetic(ctx *sql.Context, a *expression.Arithmetic) bool {
	return types.IsSigned(a.Type(ctx)) &&
		types.IsInteger(a.LeftChild.Type(ctx)) &&
		types.IsInteger(a.RightChild.Type(ctx))
}

// A cappedLength is a length of at most math.MaxInt32, which is longer than any text.
type cappedLength struct{ sql.Expression }

func (l cappedLength) Children() []sql.Expression { return []sql.Expression{l.Expression} }

func (cappedLength) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return cappedLength{children[0]}, nil
}

func (l cappedLength) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := l.Expression.Eval(ctx, row)
	if v == nil || err != nil {
		return nil, err
	}
	n, _, err := types.Float64.Convert(ctx, v)
	if err == nil && n.(float64) > math.MaxInt32 {
		return int64(math.MaxInt32), nil
	}
	return v, nil
}
