// Package prune judges from metadata alone which rows of a file can match a predicate.
//
// A manifest records the partition of each file and, for each column, bounds and counts of
// NULLs and NaNs. From these a [Filter] tells whether some row may match, so that a query can
// skip the file if none does. A [Proof] tells whether every row must match, so that a DELETE
// can drop the file without reading it. A [ManifestFilter] skips whole manifests, by the ranges of
// their partitions. In doubt, each gives the answer that has the file read.
package prune

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Filter reports whether a file may hold a row that matches. A delete file is judged by its
// partition alone. It is safe for concurrent use.
type Filter func(*snapshot.File) bool

// New compiles an expression that names columns of schema. A nil one matches everything.
func New(schema *iceberg.Schema, expr iceberg.BooleanExpression) (Filter, error) {
	return compile(schema, expr, func(p predicate) test[*snapshot.File] {
		partitions := &verdicts{predicate: p}
		return func(f *snapshot.File) bool {
			v := partitions.of(f.Partition)
			// Statistics describe the stored column. Readers ignore that if an identity partition gives its value.
			if !v.mayMatch || v.identity || f.Kind != snapshot.Data {
				return v.mayMatch
			}
			return p.mayMatch(columnOf(f, p.column))
		}
	})
}

// A predicate is a test of one column.
type predicate struct {
	column iceberg.NestedField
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
	stats := f.Column(field.ID)
	c := column{
		lower: primitive.FromBound(field.Type, stats.Lower),
		upper: primitive.FromBound(field.Type, stats.Upper),
	}
	nulls := stats.Nulls.N
	nans := stats.NaNs.N
	values := stats.Values.N

	// A DELETE drops whole files because of these counts, so we use them only if they add up. Some
	// writers record -1 for a count that they lack, and some leave the NULLs out of the values.
	if nulls < 0 || nans < 0 || nulls > f.Rows || nans > f.Rows-nulls {
		return column{lower: c.lower, upper: c.upper, null: true, nan: isFloat(field), other: true}
	}
	valuesKnown := stats.Values.Known && values == f.Rows

	c.null = !stats.Nulls.Known || nulls > 0
	c.other = !valuesKnown || values > nulls+nans
	if isFloat(field) {
		c.nan = nans > 0 || (!stats.NaNs.Known && c.other)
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
