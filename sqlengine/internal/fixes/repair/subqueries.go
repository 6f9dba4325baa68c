package repair

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/tables"
)

// repairInSubquery returns a better form of "x IN (subquery)", or nil if it needs none.
func repairInSubquery(ctx *sql.Context, in *plan.InSubquery) sql.Expression {
	// If the subquery's column has the type NULL, the engine finds nothing in it, where the answer is NULL.
	if in.Resolved() && in.RightChild.Type(ctx) == types.Null && !types.IsTuple(in.LeftChild.Type(ctx)) {
		return plan.NewInSubquery(ctx, expression.NewLiteral(nil, types.Null), in.RightChild)
	}
	subquery, ok := in.RightChild.(*plan.Subquery)
	if !ok {
		return nil
	}
	if left, query := compareAsDates(ctx, in.LeftChild, subquery.Query); query != nil {
		return &unjoined{plan.NewInSubquery(ctx, left, subquery.WithQuery(query))}
	}
	if computes(ctx, subquery.Query) {
		return &unjoined{in}
	}
	return nil
}

// compareAsDates gives x and the column of a query one type, if either is a date or a time. The engine would
// convert x to the column's type, and find no DATE among text, and any DATETIME of a day among dates.
// It returns nil if there is nothing to do, or if the query does not end in a select list.
func compareAsDates(ctx *sql.Context, x sql.Expression, query sql.Node) (sql.Expression, sql.Node) {
	switch n := query.(type) {
	case *plan.Distinct: // IN takes no notice of repeats.
		return compareAsDates(ctx, x, n.Child)
	case *plan.Project:
		if len(n.Projections) != 1 || !x.Resolved() || !n.Resolved() {
			return nil, nil
		}
		column := n.Projections[0]
		if alias, ok := column.(*expression.Alias); ok {
			column = alias.Child
		}
		if both, ok := dates.CoerceMembership(ctx, x, column, tables.ScopeOf(ctx).Zone); ok {
			return both[0], plan.NewProject(ctx, both[1:], n.Child)
		}
	}
	return nil, nil
}

// comparedSubquery returns the right side of a comparison if that is a subquery of one column, and otherwise nil.
func comparedSubquery(ctx *sql.Context, comparison sql.Expression) *plan.Subquery {
	operands := comparison.Children()
	if len(operands) != 2 {
		return nil
	}
	subquery, ok := operands[1].(*plan.Subquery)
	if !ok || !comparison.Resolved() || types.IsTuple(subquery.Type(ctx)) {
		return nil
	}
	return subquery
}

// An unjoined hides a subquery, or a test of one, from the planner. The planner would make
// a join of it, and beside another such join would mistake a computed value for a column.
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
			return slices.ContainsFunc(n.Projections, isComputed)
		}
		return false
	})
}

func isComputed(e sql.Expression) bool {
	_, isColumn := e.(*expression.GetField)
	return !isColumn
}

// A cachedUnjoined is an unjoined whose value is the same for all rows, so it is evaluated only once.
type cachedUnjoined struct {
	unjoined
	value any
}

func (o *cachedUnjoined) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	if len(children) != 1 {
		return nil, sql.ErrInvalidChildrenNumber.New(o, len(children), 1)
	}
	return &cachedUnjoined{unjoined: unjoined{children[0]}}, nil
}

func (o *cachedUnjoined) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	if o.value != nil {
		return o.value, nil
	}
	v, err := o.Expression.Eval(ctx, row)
	if err != nil {
		return nil, err
	}
	o.value = v
	return v, nil
}
