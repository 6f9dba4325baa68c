package tables

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A hinter translates a SQL filter to an Iceberg one that every matching row
// also matches. Wherever the two might disagree (floating point, collations,
// implicit casts, negation) the translation is "true".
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
	case *expression.LessThan, *expression.LessThanOrEqual:
		return h.ordered(e.Children()[0], e.Children()[1])
	case *expression.GreaterThan, *expression.GreaterThanOrEqual:
		return h.ordered(e.Children()[1], e.Children()[0])
	case *expression.Between:
		return iceberg.NewAnd(h.ordered(e.Lower, e.Val), h.ordered(e.Val, e.Upper))
	case *expression.InTuple:
		return h.in(e.Left(), e.Right())
	case *expression.HashInTuple:
		return h.in(e.Left(), e.Right())
	}
	return anything
}

func (h hinter) field(e sql.Expression) (iceberg.NestedField, bool) {
	if column, ok := e.(*expression.GetField); ok && h.own.Contains(column.Id()) {
		if i := h.table.columns.IndexOfColName(column.Name()); i >= 0 && i < len(h.table.fields) {
			// A column named a.b could bind to the field b of a struct a.
			f, ok := h.table.stored.Schema().FindFieldByName(h.table.fields[i].Name)
			_, nested := f.Type.(iceberg.NestedType)
			return f, ok && !nested && f.ID == h.table.fields[i].ID
		}
	}
	return iceberg.NestedField{}, false
}

func (h hinter) nullTest(op iceberg.Operation, column sql.Expression) iceberg.BooleanExpression {
	if f, ok := h.field(column); ok {
		return iceberg.UnaryPredicate(op, iceberg.Reference(f.Name))
	}
	return anything
}

// ordered is the hint for both a < b and a <= b.
func (h hinter) ordered(a, b sql.Expression) iceberg.BooleanExpression {
	if s, ok := h.span(a, b); ok {
		return iceberg.LiteralPredicate(iceberg.OpLTEQ, s.column, s.high)
	}
	if s, ok := h.span(b, a); ok {
		return iceberg.LiteralPredicate(iceberg.OpGTEQ, s.column, s.low)
	}
	return anything
}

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

func (h hinter) in(column, list sql.Expression) iceberg.BooleanExpression {
	tuple, _ := list.(expression.Tuple)
	var s span
	var values []iceberg.Literal
	for _, constant := range tuple {
		var ok bool
		if s, ok = h.span(column, constant); !ok || !s.low.Equals(s.high) {
			return anything
		}
		values = append(values, s.low)
	}
	if values == nil {
		return anything
	}
	return iceberg.SetPredicate(iceberg.OpIn, s.column, values)
}

// A span bounds the stored values that SQL takes to equal a constant.
type span struct {
	column    iceberg.Reference
	low, high iceberg.Literal
}

func (h hinter) span(column, constant sql.Expression) (span, bool) {
	f, isColumn := h.field(column)
	literal, isLiteral := constant.(*expression.Literal)
	if !isColumn || !isLiteral || literal.Value() == nil {
		return span{}, false
	}
	low, high := h.bounds(f.Type, literal)
	return span{iceberg.Reference(f.Name), low, high}, low != nil
}

func (h hinter) bounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	switch t.(type) {
	case iceberg.Int32Type:
		if n, ok := h.integer(literal); ok && math.MinInt32 <= n && n <= math.MaxInt32 {
			low = iceberg.Int32Literal(n)
		}
	case iceberg.Int64Type:
		if n, ok := h.integer(literal); ok {
			low = iceberg.Int64Literal(n)
		}
	case iceberg.StringType:
		text, isText := literal.Type(h.ctx).(sql.StringType)
		if s, ok := literal.Value().(string); ok && isText && text.Collation() == sql.Collation_Default && utf8.ValidString(s) {
			low = iceberg.StringLiteral(s)
		}
	case iceberg.DateType, iceberg.TimestampType, iceberg.TimestampTzType:
		return h.timeBounds(t, literal)
	}
	return low, low
}

func (h hinter) integer(literal *expression.Literal) (int64, bool) {
	n, err := value.Integer(literal.Value())
	// The engine compares a signed with an unsigned integer as floating point.
	t := literal.Type(h.ctx)
	return n, err == nil && (types.IsSigned(t) || types.IsUnsigned(t) && n < 1<<53)
}

func (h hinter) timeBounds(t iceberg.Type, literal *expression.Literal) (low, high iceberg.Literal) {
	converted, _, err := types.DatetimeMaxPrecision.Convert(h.ctx, literal.Value())
	wall, ok := converted.(time.Time)
	if err != nil || !ok || wall.Year() < 1 {
		return nil, nil
	}
	if _, isDate := t.(iceberg.DateType); isDate {
		day := iceberg.DateLiteral(wall.Truncate(24*time.Hour).Unix() / (24 * 60 * 60))
		return day, day
	}
	zone := time.UTC
	if value.Zoned(t) {
		zone = ScopeOf(h.ctx).Zone
	}
	// Near a change of the clocks, either offset may apply.
	_, before := wall.AddDate(0, 0, -2).In(zone).Zone()
	_, after := wall.AddDate(0, 0, 2).In(zone).Zone()
	at := func(offset int) iceberg.Literal {
		return iceberg.TimestampLiteral(wall.Add(-time.Duration(offset) * time.Second).UnixMicro())
	}
	return at(max(before, after)), at(min(before, after))
}
