package tables

import (
	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// A hinter translates a SQL filter into a hint: an Iceberg filter that every matching row also matches,
// and by which a scan skips files. Wherever the two might disagree, as with collations, implicit casts
// and negation, the hint matches anything. go-mysql-server still applies the real filter.
type hinter struct {
	ctx   *sql.Context
	table *table
	own   sql.ColSet // the table's columns, as opposed to an outer query's
}

var anything iceberg.BooleanExpression = iceberg.AlwaysTrue{}

func (h hinter) hint(e sql.Expression) iceberg.BooleanExpression {
	switch e := e.(type) {
	case *expression.And:
		return iceberg.NewAnd(h.hint(e.LeftChild), h.hint(e.RightChild))
	case *expression.Or:
		return iceberg.NewOr(h.hint(e.LeftChild), h.hint(e.RightChild))
	case *expression.IsNull:
		return h.nullTest(iceberg.OpIsNull, e.Child)
	case *expression.Not:
		if isNull, ok := e.Child.(*expression.IsNull); ok {
			return h.nullTest(iceberg.OpNotNull, isNull.Child)
		}
	case *expression.Equals:
		return iceberg.NewAnd(h.equal(e.Left(), e.Right()), h.equal(e.Right(), e.Left()))
	case *expression.LessThan:
		return h.compare(e.Left(), e.Right(), iceberg.OpLT, iceberg.OpGT)
	case *expression.GreaterThan:
		return h.compare(e.Right(), e.Left(), iceberg.OpLT, iceberg.OpGT)
	case *expression.LessThanOrEqual:
		return h.ordered(e.Left(), e.Right())
	case *expression.GreaterThanOrEqual:
		return h.ordered(e.Right(), e.Left())
	case *expression.Between:
		return iceberg.NewAnd(h.ordered(e.Lower, e.Val), h.ordered(e.Val, e.Upper))
	case *expression.InTuple:
		return h.in(e.Left(), e.Right())
	case *expression.HashInTuple:
		return h.in(e.Left(), e.Right())
	}
	return anything
}

// field returns the field that an expression stands for, if it is a column that a hint can name.
func (h hinter) field(e sql.Expression) (iceberg.NestedField, bool) {
	column, ok := e.(*expression.GetField)
	if !ok || !h.own.Contains(column.Id()) {
		return iceberg.NestedField{}, false
	}
	i := h.table.columns.IndexOfColName(column.Name())
	if i < 0 || i >= len(h.table.fields) {
		return iceberg.NestedField{}, false
	}

	// A hint names its column, and Iceberg could take the name a.b for the field b of a struct a.
	want := h.table.fields[i]
	found, ok := h.table.stored.Schema().FindFieldByName(want.Name)
	switch found.Type.(type) {
	case iceberg.NestedType, iceberg.VariantType:
		return found, false
	}
	return found, ok && found.ID == want.ID
}

func (h hinter) nullTest(op iceberg.Operation, column sql.Expression) iceberg.BooleanExpression {
	if f, ok := h.field(column); ok {
		return iceberg.UnaryPredicate(op, iceberg.Reference(f.Name))
	}
	return anything
}

// ordered is the hint for a <= b.
func (h hinter) ordered(a, b sql.Expression) iceberg.BooleanExpression {
	return h.compare(a, b, iceberg.OpLTEQ, iceberg.OpGTEQ)
}

// compare is the hint for a being less than b. below is the operation for a column a, and above for a column b.
func (h hinter) compare(a, b sql.Expression, below, above iceberg.Operation) iceberg.BooleanExpression {
	if s, ok := h.span(a, b); ok {
		hint := iceberg.BooleanExpression(iceberg.LiteralPredicate(below, s.column, s.high))
		if types.IsFloat(a.Type(h.ctx)) { // To go-mysql-server, both NaN > 1 and 1 > NaN.
			hint = iceberg.NewOr(hint, iceberg.IsNaN(s.column))
		}
		return hint
	}
	if s, ok := h.span(b, a); ok {
		return iceberg.LiteralPredicate(above, s.column, s.low)
	}
	return anything
}

// equal is the hint for column = constant.
func (h hinter) equal(column, constant sql.Expression) iceberg.BooleanExpression {
	s, ok := h.span(column, constant)
	switch {
	case !ok:
		return anything
	case s.low.Equals(s.high):
		return iceberg.LiteralPredicate(iceberg.OpEQ, s.column, s.low)
	default:
		return iceberg.NewAnd(h.ordered(constant, column), h.ordered(column, constant))
	}
}

// in is the hint for column IN list. It is either an exact translation, or matches anything.
func (h hinter) in(column, list sql.Expression) iceberg.BooleanExpression {
	tuple, _ := list.(expression.Tuple)
	var reference iceberg.Reference
	var values []iceberg.Literal
	for _, constant := range tuple {
		s, ok := h.span(column, constant)
		if !ok || !s.low.Equals(s.high) {
			return anything
		}
		reference = s.column
		values = append(values, s.low)
	}

	// go-mysql-server may narrow the list to a FLOAT, and finds floats in it by their text.
	if values == nil || types.IsFloat(column.Type(h.ctx)) {
		return anything
	}
	return iceberg.SetPredicate(iceberg.OpIn, reference, values)
}

// A span bounds the stored values of a column that SQL takes to equal a constant.
type span struct {
	column    iceberg.Reference
	low, high iceberg.Literal
}

// span reports false unless its operands are a column of the table and a constant whose bounds are known.
func (h hinter) span(column, constant sql.Expression) (span, bool) {
	f, isColumn := h.field(column)
	literal, isLiteral := constant.(*expression.Literal)
	if !isColumn || !isLiteral || literal.Value() == nil {
		return span{}, false
	}
	low, high := h.bounds(f.Type, literal)
	return span{column: iceberg.Reference(f.Name), low: low, high: high}, low != nil
}
