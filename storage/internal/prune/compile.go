package prune

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A test reports whether a T, which is a file or a manifest, may have a row that matches.
type test[T any] = func(T) bool

func always[T any](T) bool { return true }

func never[T any](T) bool { return false }

// compile turns an expression into a test. It calls leaf for each predicate that metadata can judge.
func compile[T any](
	schema *iceberg.Schema, expr iceberg.BooleanExpression, leaf func(predicate) test[T],
) (test[T], error) {
	if expr == nil {
		return always[T], nil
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
	return iceberg.VisitExpr[test[T]](bound, compiler[T]{leaf: leaf})
}

func invalidFilter(err error) error {
	return fault.Errorf(fault.ErrInvalid, "the filter does not fit the table: %w", err)
}

// A compiler is the visitor that turns a bound expression into a test.
type compiler[T any] struct{ leaf func(predicate) test[T] }

func (compiler[T]) VisitTrue() test[T]                            { return always[T] }
func (compiler[T]) VisitFalse() test[T]                           { return never[T] }
func (compiler[T]) VisitNot(test[T]) test[T]                      { return always[T] }
func (compiler[T]) VisitUnbound(iceberg.UnboundPredicate) test[T] { return always[T] }

func (compiler[T]) VisitAnd(left, right test[T]) test[T] {
	return func(v T) bool { return left(v) && right(v) }
}

func (compiler[T]) VisitOr(left, right test[T]) test[T] {
	return func(v T) bool { return left(v) || right(v) }
}

func (c compiler[T]) VisitBound(bound iceberg.BoundPredicate) test[T] {
	ref, ok := bound.Term().(iceberg.BoundReference)
	if !ok {
		return always[T]
	}
	p := predicate{column: ref.Field(), op: bound.Op()}
	switch bound := bound.(type) {
	case iceberg.BoundLiteralPredicate:
		p.values = []any{bound.Literal().Any()}
	case iceberg.BoundSetPredicate:
		for _, lit := range bound.Literals().Members() {
			p.values = append(p.values, lit.Any())
		}
	}

	_, nested := p.column.Type.(iceberg.NestedType)
	if nested || slices.ContainsFunc(p.values, primitive.IsNaN) {
		return always[T]
	}
	return c.leaf(p)
}
