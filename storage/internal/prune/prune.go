// Package prune judges from metadata alone which rows of a file can match a predicate.
//
// A manifest records the partition of each file and, for each column, bounds and counts of
// NULLs and NaNs. From these a [Filter] tells whether some row may match, so that a query can
// skip the file if none does. A [Proof] tells whether every row must match, so that a DELETE
// can drop the file without reading it. In doubt, each gives the answer that has the file read.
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

// A Filter reports whether a file may hold a row that matches. A delete file is judged by its
// partition alone.
type Filter func(*snapshot.File) bool

func always(*snapshot.File) bool { return true }

func never(*snapshot.File) bool { return false }

// New compiles an expression that names columns of schema. A nil one matches everything.
func New(schema *iceberg.Schema, expr iceberg.BooleanExpression) (Filter, error) {
	if expr == nil {
		return always, nil
	}
	// The opposite of "may match" is not "may not match", so NOT is pushed down into the predicates.
	expr, err := iceberg.RewriteNotExpr(expr)
	if err != nil {
		return nil, invalidFilter(err)
	}
	const caseSensitive = true
	bound, err := iceberg.BindExpr(schema, expr, caseSensitive)
	if err != nil {
		return nil, invalidFilter(err)
	}
	return iceberg.VisitExpr[Filter](bound, compiler{})
}

func invalidFilter(err error) error {
	return fault.Errorf(fault.ErrInvalid, "the filter does not fit the table: %w", err)
}

// A compiler is the visitor that turns a bound expression into a Filter.
type compiler struct{}

func (compiler) VisitTrue() Filter                            { return always }
func (compiler) VisitFalse() Filter                           { return never }
func (compiler) VisitNot(Filter) Filter                       { return always }
func (compiler) VisitUnbound(iceberg.UnboundPredicate) Filter { return always }

func (compiler) VisitAnd(left, right Filter) Filter {
	return func(f *snapshot.File) bool { return left(f) && right(f) }
}

func (compiler) VisitOr(left, right Filter) Filter {
	return func(f *snapshot.File) bool { return left(f) || right(f) }
}

func (compiler) VisitBound(bound iceberg.BoundPredicate) Filter {
	ref, ok := bound.Term().(iceberg.BoundReference)
	if !ok {
		return always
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
	_, nested := field.Type.(iceberg.NestedType)
	if nested || slices.ContainsFunc(p.values, primitive.IsNaN) {
		return always
	}
	return func(f *snapshot.File) bool {
		if !p.mayMatchPartition(f.Partition, field.ID) {
			return false
		}
		// Statistics describe the stored column. Readers ignore that if an identity partition gives its value.
		if f.Kind != snapshot.Data || hasIdentity(f.Partition, field.ID) {
			return true
		}
		return p.mayMatch(columnOf(f, field))
	}
}

func hasIdentity(t partition.Tuple, columnID int) bool {
	return slices.ContainsFunc(t.Spec.Fields, func(f partition.Field) bool {
		return f.Identity() && f.Source.ID == columnID
	})
}

// A predicate is a test of one column.
type predicate struct {
	op     iceberg.Operation
	values []any // none for a test such as IS NULL, one for a comparison, and any number for IN
}

// A column is what is known about one column's values in a file.
type column struct {
	// The bounds leave out NULL and NaN. They are nil if unknown.
	lower, upper any

	// These say what the column may hold.
	null  bool
	nan   bool
	other bool // a value that is neither NULL nor NaN
}

func columnOf(f *snapshot.File, field iceberg.NestedField) column {
	m := f.Metrics()
	c := column{
		lower: primitive.FromBound(field.Type, m.Lower[field.ID]),
		upper: primitive.FromBound(field.Type, m.Upper[field.ID]),
	}
	nulls, nullsKnown := m.NullCounts[field.ID]
	nans, nansKnown := m.NaNCounts[field.ID]
	values, valuesKnown := m.ValueCounts[field.ID]

	// A DELETE drops whole files because of these counts, so we use them only if they add up. Some
	// writers record -1 for a count that they lack, and some leave the NULLs out of the values.
	if nulls < 0 || nans < 0 || nulls > f.Rows || nans > f.Rows-nulls {
		return column{lower: c.lower, upper: c.upper, null: true, nan: isFloat(field), other: true}
	}
	valuesKnown = valuesKnown && values == f.Rows

	c.null = !nullsKnown || nulls > 0
	c.other = !valuesKnown || values > nulls+nans
	if isFloat(field) {
		c.nan = nans > 0 || (!nansKnown && c.other)
	}
	return c
}

func isFloat(field iceberg.NestedField) bool {
	return field.Type.Equals(iceberg.PrimitiveTypes.Float32) || field.Type.Equals(iceberg.PrimitiveTypes.Float64)
}

// mayMatch reports whether some value of the column may pass the test.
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
		return c.other && slices.ContainsFunc(p.values, c.inBounds)
	case iceberg.OpNEQ, iceberg.OpNotIn:
		return c.null || c.nan || !slices.ContainsFunc(p.values, c.allEqual)
	case iceberg.OpLT:
		return c.other && !c.allAtLeast(p.values[0])
	case iceberg.OpLTEQ:
		return c.other && !c.allAbove(p.values[0])
	case iceberg.OpGT:
		// Here and in the next case, a NaN matches because SQL engines sort it above every number.
		return c.nan || (c.other && !c.allAtMost(p.values[0]))
	case iceberg.OpGTEQ:
		return c.nan || (c.other && !c.allBelow(p.values[0]))
	case iceberg.OpStartsWith:
		prefix := p.values[0]
		allAfterPrefix := c.allAbove(prefix) && !hasPrefix(c.lower, prefix)
		return c.other && !c.allBelow(prefix) && !allAfterPrefix
	case iceberg.OpNotStartsWith:
		prefix := p.values[0]
		allHavePrefix := hasPrefix(c.lower, prefix) && hasPrefix(c.upper, prefix)
		return c.null || !allHavePrefix
	}
	return true
}

// These methods report whether the bounds prove something of all values but NULL and NaN.

func (c column) allAbove(v any) bool   { return c.lower != nil && primitive.Compare(c.lower, v) > 0 }
func (c column) allAtLeast(v any) bool { return c.lower != nil && primitive.Compare(c.lower, v) >= 0 }
func (c column) allBelow(v any) bool   { return c.upper != nil && primitive.Compare(v, c.upper) > 0 }
func (c column) allAtMost(v any) bool  { return c.upper != nil && primitive.Compare(v, c.upper) >= 0 }
func (c column) allEqual(v any) bool   { return c.allAtLeast(v) && c.allAtMost(v) }

// inBounds reports whether the bounds leave room for v.
func (c column) inBounds(v any) bool { return !c.allAbove(v) && !c.allBelow(v) }

// hasPrefix reports whether v is a string that starts with prefix.
func hasPrefix(v, prefix any) bool {
	s, ok := v.(string)
	p, _ := prefix.(string)
	return ok && strings.HasPrefix(s, p)
}
