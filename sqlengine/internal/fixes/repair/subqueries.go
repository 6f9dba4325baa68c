package repair

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// An unjoined hides a subquery, or a test of one, from the planner. It would make
// a join of it, and beside another such join mistake a computed value for a column.
type unjoined struct{ sql.Expression }

func (u *unjoined) Children() []sql.Expression { return []sql.Expression{u.Expression} }

func (u *unjoined) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	if len(children) != 1 {
		return nil, sql.ErrInvalidChildrenNumber.New(u, len(children), 1)
	}
	return &unjoined{children[0]}, nil
}

func (u *unjoined) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, u.Expression)
}

// computes reports whether a query's values may be other than a table's columns.
func computes(ctx *sql.Context, query sql.Node) bool {
	return transform.InspectUp(ctx, query, func(_ *sql.Context, n sql.Node) bool {
		switch n := n.(type) {
		case *plan.GroupBy, *plan.Window:
			return true
		case *plan.Project:
			return slices.ContainsFunc(n.Projections, func(e sql.Expression) bool { _, column := e.(*expression.GetField); return !column })
		}
		return false
	})
}

// A once is an unjoined whose value is the same for all rows.
type once struct {
	unjoined
	value any
}

func (o *once) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	if len(children) != 1 {
		return nil, sql.ErrInvalidChildrenNumber.New(o, len(children), 1)
	}
	return &once{unjoined: unjoined{children[0]}}, nil
}

func (o *once) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	if o.value != nil {
		return o.value, nil
	}
	v, err := o.Expression.Eval(ctx, row)
	if err == nil {
		o.value = v
	}
	return v, err
}
