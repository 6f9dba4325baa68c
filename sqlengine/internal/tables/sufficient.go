package tables

import (
	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/sinter/sinter/storage"
)

// DeleteFiles takes the analyzed query for the rows of a DELETE. If the metadata of a data file shows
// that the query would return all of its rows, the file is dropped through batch without being read.
// DeleteFiles returns the query for the other files, and the number of rows that it has deleted.
func DeleteFiles(ctx *sql.Context, query sql.Node, batch *storage.Batch) (sql.Node, int64, error) {
	resolved, filter := deleteTarget(ctx, query)
	if resolved == nil {
		return query, 0, nil
	}
	stored, rows, err := batch.DeleteFiles(ctx, filter)
	if err != nil {
		return nil, 0, err
	}

	remaining := *resolved.UnderlyingTable().(*table)
	remaining.stored = stored
	rest, _, err := replaceTable(ctx, query, resolved, &remaining)
	return rest, rows, err
}

// deleteTarget returns the table of a query that does nothing but filter it, and an
// Iceberg filter that only rows of the result match. For a query with a join or a
// LIMIT, it returns nil.
func deleteTarget(ctx *sql.Context, n sql.Node) (*plan.ResolvedTable, iceberg.BooleanExpression) {
	var (
		filters []sql.Expression
		own     sql.ColSet
	)
	for {
		if source, ok := n.(plan.TableIdNode); ok && own.Empty() {
			own = source.Columns()
		}
		switch node := n.(type) {
		case *plan.Project, *plan.Sort, *plan.TableAlias:
			n = node.Children()[0]
		case *plan.Filter:
			filters = append(filters, node.Expression)
			n = node.Child
		case *plan.ResolvedTable:
			t, ok := node.UnderlyingTable().(*table)
			if !ok || t.columns.IndexOfColName(RecordColumn) < 0 {
				return nil, nil
			}
			h := hinter{ctx: ctx, table: t, own: own}
			sufficient := anything
			for _, filter := range filters {
				sufficient = iceberg.NewAnd(sufficient, h.sufficient(filter, true))
			}
			return node, sufficient
		default:
			return nil, nil
		}
	}
}

var nothing iceberg.BooleanExpression = iceberg.AlwaysFalse{}

// sufficient is the converse of hint. It returns an Iceberg filter that matches only rows for which e
// surely has the given outcome, and so is not NULL. Wherever SQL and Iceberg might disagree, the
// filter matches nothing, since a row that it matches is deleted without being looked at.
func (h hinter) sufficient(e sql.Expression, outcome bool) iceberg.BooleanExpression {
	switch e := e.(type) {
	case *expression.Literal:
		if holds, err := sql.EvaluateCondition(h.ctx, e, nil); err == nil && holds == outcome {
			return anything
		}
	case *expression.Not:
		return h.sufficient(e.Child, !outcome)
	case *expression.And:
		return combine(outcome, h.sufficient(e.LeftChild, outcome), h.sufficient(e.RightChild, outcome))
	case *expression.Or:
		return combine(!outcome, h.sufficient(e.LeftChild, outcome), h.sufficient(e.RightChild, outcome))
	case *expression.IsNull:
		return exactly(h.nullTest(iceberg.OpIsNull, e.Child), outcome)
	case *expression.InTuple:
		return exactly(h.in(e.Left(), e.Right()), outcome)
	case *expression.HashInTuple:
		return exactly(h.in(e.Left(), e.Right()), outcome)
	case *expression.Equals:
		return iceberg.NewOr(h.surelyEqual(e.Left(), e.Right(), outcome), h.surelyEqual(e.Right(), e.Left(), outcome))
	case *expression.LessThan:
		return h.surelyLess(e.Left(), e.Right(), outcome)
	case *expression.GreaterThan:
		return h.surelyLess(e.Right(), e.Left(), outcome)
	case *expression.LessThanOrEqual:
		return h.surelyLess(e.Right(), e.Left(), !outcome)
	case *expression.GreaterThanOrEqual:
		return h.surelyLess(e.Left(), e.Right(), !outcome)
	case *expression.Between:
		return combine(outcome, h.surelyLess(e.Val, e.Lower, !outcome), h.surelyLess(e.Upper, e.Val, !outcome))
	}
	return nothing
}

// combine joins two filters with AND if both is set, and else with OR.
func combine(both bool, a, b iceberg.BooleanExpression) iceberg.BooleanExpression {
	if both {
		return iceberg.NewAnd(a, b)
	}
	return iceberg.NewOr(a, b)
}

// exactly is sufficient for a condition whose hint is either an exact translation, or matches anything.
func exactly(hint iceberg.BooleanExpression, outcome bool) iceberg.BooleanExpression {
	switch {
	case hint == anything:
		return nothing
	case outcome:
		return hint
	default:
		return hint.Negate()
	}
}

// surelyLess is sufficient for a < b.
func (h hinter) surelyLess(a, b sql.Expression, outcome bool) iceberg.BooleanExpression {
	if s, ok := h.span(a, b); ok {
		if outcome {
			return iceberg.LiteralPredicate(iceberg.OpLT, s.column, s.low)
		}
		return iceberg.LiteralPredicate(iceberg.OpGTEQ, s.column, s.high)
	}
	if s, ok := h.span(b, a); ok {
		if outcome {
			return iceberg.LiteralPredicate(iceberg.OpGT, s.column, s.high)
		}
		return iceberg.LiteralPredicate(iceberg.OpLTEQ, s.column, s.low)
	}
	return nothing
}

// surelyEqual is sufficient for column = constant.
func (h hinter) surelyEqual(column, constant sql.Expression, outcome bool) iceberg.BooleanExpression {
	s, ok := h.span(column, constant)
	switch {
	case ok && s.low.Equals(s.high):
		return exactly(iceberg.LiteralPredicate(iceberg.OpEQ, s.column, s.low), outcome)
	case ok && !outcome:
		return iceberg.NewOr(h.surelyLess(column, constant, true), h.surelyLess(constant, column, true))
	default:
		return nothing
	}
}
