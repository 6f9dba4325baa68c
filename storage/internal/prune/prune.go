// Package prune decides from partition values and column metrics whether a file
// may hold rows that match a filter. In doubt, it may.
package prune

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Filter reports whether a file may match. A delete file is judged by its
// partition alone.
type Filter func(*snapshot.File) bool

func all(*snapshot.File) bool { return true }

// New compiles an unbound expression. A nil one matches everything.
func New(schema *iceberg.Schema, expr iceberg.BooleanExpression) (Filter, error) {
	if expr == nil {
		return all, nil
	}
	expr, err := iceberg.RewriteNotExpr(expr)
	if err == nil {
		expr, err = iceberg.BindExpr(schema, expr, true)
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "the filter does not fit the table: %w", err)
	}
	return iceberg.VisitExpr[Filter](expr, compiler{})
}

type compiler struct{}

func (compiler) VisitTrue() Filter                            { return all }
func (compiler) VisitFalse() Filter                           { return func(*snapshot.File) bool { return false } }
func (compiler) VisitNot(Filter) Filter                       { return all }
func (compiler) VisitUnbound(iceberg.UnboundPredicate) Filter { return all }

func (compiler) VisitAnd(left, right Filter) Filter {
	return func(f *snapshot.File) bool { return left(f) && right(f) }
}

func (compiler) VisitOr(left, right Filter) Filter {
	return func(f *snapshot.File) bool { return left(f) || right(f) }
}

func (compiler) VisitBound(bound iceberg.BoundPredicate) Filter {
	ref, ok := bound.Term().(iceberg.BoundReference)
	if !ok {
		return all
	}
	p := predicate{op: bound.Op()}
	switch bound := bound.(type) {
	case iceberg.BoundLiteralPredicate:
		p.values = []any{bound.Literal().Any()}
	case iceberg.BoundSetPredicate:
		for _, lit := range bound.Literals().Members() {
			p.values = append(p.values, lit.Any())
		}
	}
	field := ref.Field()
	if _, nested := field.Type.(iceberg.NestedType); nested || slices.ContainsFunc(p.values, primitive.IsNaN) {
		return all
	}
	return func(f *snapshot.File) bool {
		if !p.mayMatchPartition(f.Partition, field.ID) {
			return false
		}
		// Metrics describe the stored column, which an identity partition overrides.
		return f.Kind != snapshot.Data || hasIdentity(f.Partition, field.ID) || p.mayMatch(columnOf(f, field))
	}
}

func hasIdentity(t partition.Tuple, columnID int) bool {
	return slices.ContainsFunc(t.Spec.Fields, func(f partition.Field) bool { return f.Identity() && f.Source.ID == columnID })
}

type predicate struct {
	op     iceberg.Operation
	values []any
}

// A column is what is known of one column's values in a file.
type column struct {
	lower, upper any // nil if unknown
	// What the column may hold: NULL, NaN, and anything else.
	null, nan, other bool
}

func columnOf(f *snapshot.File, field iceberg.NestedField) column {
	m := f.Metrics()
	id := field.ID
	c := column{lower: primitive.FromBound(field.Type, m.Lower[id]), upper: primitive.FromBound(field.Type, m.Upper[id])}
	nulls, nullsKnown := m.NullCounts[id]
	nans, nansKnown := m.NaNCounts[id]
	values, valuesKnown := m.ValueCounts[id]
	// A DELETE drops files on the word of these counts. Some writers record -1 for
	// a count that they lack, and some leave the NULLs out of the values.
	if nulls < 0 || nans < 0 || nulls > f.Rows || nans > f.Rows-nulls {
		return column{lower: c.lower, upper: c.upper, null: true, nan: isFloat(field), other: true}
	}
	valuesKnown = valuesKnown && values == f.Rows
	c.null = !nullsKnown || nulls > 0
	c.other = !valuesKnown || values > nulls+nans
	c.nan = isFloat(field) && (nans > 0 || !nansKnown && c.other)
	return c
}

func isFloat(field iceberg.NestedField) bool {
	return field.Type.Equals(iceberg.PrimitiveTypes.Float32) || field.Type.Equals(iceberg.PrimitiveTypes.Float64)
}

func (p predicate) mayMatch(c column) bool {
	switch p.op {
	case iceberg.OpIsNull:
		return c.null
	case iceberg.OpNotNull:
		return c.nan || c.other
	case iceberg.OpIsNan:
		return c.nan
	case iceberg.OpNotNan:
		return c.null || c.other
	case iceberg.OpEQ, iceberg.OpIn:
		return c.other && slices.ContainsFunc(p.values, func(v any) bool { return !c.above(v, 1) && !c.below(v, 1) })
	case iceberg.OpNEQ, iceberg.OpNotIn:
		return c.null || c.nan || !slices.ContainsFunc(p.values, func(v any) bool { return c.above(v, 0) && c.below(v, 0) })
	case iceberg.OpLT:
		return c.other && !c.above(p.values[0], 0)
	case iceberg.OpLTEQ:
		return c.other && !c.above(p.values[0], 1)
	// SQL engines sort NaN above every number.
	case iceberg.OpGT:
		return c.nan || c.other && !c.below(p.values[0], 0)
	case iceberg.OpGTEQ:
		return c.nan || c.other && !c.below(p.values[0], 1)
	case iceberg.OpStartsWith:
		return c.other && !c.below(p.values[0], 1) && (!c.above(p.values[0], 1) || hasPrefix(c.lower, p.values[0]))
	case iceberg.OpNotStartsWith:
		return c.null || !hasPrefix(c.lower, p.values[0]) || !hasPrefix(c.upper, p.values[0])
	}
	return true
}

// above reports whether every value is at least v, or with strictly 1, more than v.
func (c column) above(v any, strictly int) bool {
	return c.lower != nil && primitive.Compare(c.lower, v) >= strictly
}

// below is the mirror of above.
func (c column) below(v any, strictly int) bool {
	return c.upper != nil && primitive.Compare(v, c.upper) >= strictly
}

func hasPrefix(v, prefix any) bool {
	s, ok := v.(string)
	p, _ := prefix.(string)
	return ok && strings.HasPrefix(s, p)
}
