// Package aggregate replaces the SUM, AVG, MIN and MAX of go-mysql-server, the engine. Its SUM and
// AVG count in floating point, and its MIN and MAX give wrong results once they meet a NaN.
//
// A [Func] wraps the engine's own aggregate, and changes its type and its buffer. Package columnar
// shares [Total] and [Kind.Better], so that both ways of running a query give the same result.
// [DigestDistinct] mends COUNT(DISTINCT ...).
package aggregate

import (
	"cmp"
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// A Kind is a function's name.
type Kind string

// The functions.
const (
	Sum Kind = "sum"
	Avg Kind = "avg"
	Min Kind = "min"
	Max Kind = "max"
)

const (
	// As in MySQL, a sum has more digits than its terms, and an average more decimals.
	sumDigits   = 22
	avgDecimals = 4

	// integerDigits is the most digits that an integer has.
	integerDigits = 20
)

// A Func is a call of one of the functions.
type Func struct {
	sql.Aggregation // the engine's own
	Kind            Kind
}

// New returns a call of the function.
func (k Kind) New(_ *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	if len(args) != 1 {
		return nil, sql.ErrInvalidArgumentNumber.New(string(k), 1, len(args))
	}

	f := &Func{Kind: k}
	switch k {
	case Sum:
		f.Aggregation = aggregation.NewSum(args[0])
	case Avg:
		f.Aggregation = aggregation.NewAvg(args[0])
	case Min:
		f.Aggregation = aggregation.NewMin(args[0])
	default:
		f.Aggregation = aggregation.NewMax(args[0])
	}
	return f, nil
}

// Arg returns the argument.
func (f *Func) Arg() sql.Expression { return f.Children()[0] }

// Exact reports whether f sums integers or decimals.
func (f *Func) Exact(ctx *sql.Context) bool {
	if f.Kind != Sum && f.Kind != Avg {
		return false
	}
	t := f.Arg().Type(ctx)
	return types.IsInteger(t) || types.IsDecimal(t)
}

// Type is DECIMAL for an exact sum.
func (f *Func) Type(ctx *sql.Context) sql.Type {
	if !f.Exact(ctx) {
		return f.Aggregation.Type(ctx)
	}
	precision, scale := digits(f.Arg().Type(ctx))
	if f.Kind == Sum {
		precision += sumDigits
	} else {
		precision += avgDecimals
		scale += avgDecimals
	}
	precision = min(precision, types.DecimalTypeMaxPrecision)
	scale = min(scale, types.DecimalTypeMaxScale)
	return types.MustCreateDecimalType(precision, scale)
}

// digits returns the precision and scale of an integer or decimal type.
func digits(t sql.Type) (precision, scale uint8) {
	if d, ok := t.(sql.DecimalType); ok {
		// The engine understates the precision of arithmetic, which can hold any integer.
		return max(d.Precision(), d.Scale()+integerDigits), d.Scale()
	}
	return integerDigits, 0
}

// IsNullable is true: there may be no rows.
func (*Func) IsNullable(*sql.Context) bool { return true }

// FunctionName implements sql.FunctionExpression.
func (f *Func) FunctionName() string { return string(f.Kind) }

// Description implements sql.FunctionExpression.
func (f *Func) Description() string {
	return f.Aggregation.(sql.FunctionExpression).Description()
}

// CollationCoercibility implements sql.CollationCoercible.
func (f *Func) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, f.Aggregation)
}

// WithChildren implements sql.Expression.
func (f *Func) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	e, err := f.Aggregation.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	return &Func{Aggregation: e.(sql.Aggregation), Kind: f.Kind}, nil
}

// WithId implements sql.IdExpression.
func (f *Func) WithId(id sql.ColumnId) sql.IdExpression { //nolint:revive // the engine's spelling
	return &Func{Aggregation: f.Aggregation.WithId(id).(sql.Aggregation), Kind: f.Kind}
}

// WithWindow implements sql.WindowAdaptableExpression.
func (f *Func) WithWindow(ctx *sql.Context, w *sql.WindowDefinition) sql.WindowAdaptableExpression {
	return &Func{Aggregation: f.Aggregation.WithWindow(ctx, w).(sql.Aggregation), Kind: f.Kind}
}

// NewBuffer implements sql.Aggregation.
func (f *Func) NewBuffer(ctx *sql.Context) (sql.AggregationBuffer, error) {
	exact := f.Exact(ctx)
	if !exact && f.Kind != Min && f.Kind != Max {
		return f.Aggregation.NewBuffer(ctx)
	}

	// Each buffer needs its own copy of the argument, because DISTINCT keeps its state there.
	arg, err := transform.Clone(ctx, f.Arg())
	if err != nil {
		return nil, err
	}
	if exact {
		return &totalBuffer{f: f, arg: arg}, nil
	}
	return &minMaxBuffer{kind: f.Kind, arg: arg}, nil
}

// Better returns the smaller or larger of two values of a type, and the first of
// equal ones. It ignores NULL, and like Spark takes NaN to be above every number.
func (k Kind) Better(ctx *sql.Context, t sql.Type, best, v any) (any, error) {
	if best == nil {
		return v, nil
	}
	if v == nil {
		return best, nil
	}

	// If either value is NaN, that alone decides the order.
	vRank := nanRank(v)
	bestRank := nanRank(best)
	order := cmp.Compare(vRank, bestRank)
	if vRank == 0 && bestRank == 0 {
		var err error
		order, err = t.Compare(ctx, v, best)
		if err != nil {
			return nil, err
		}
	}

	if k == Min && order < 0 || k == Max && order > 0 {
		return v, nil
	}
	return best, nil
}

// nanRank returns 1 for NaN, and 0 for any other value.
func nanRank(v any) int {
	narrow, _ := v.(float32)
	wide, _ := v.(float64)
	if math.IsNaN(wide) || math.IsNaN(float64(narrow)) {
		return 1
	}
	return 0
}

// A minMaxBuffer holds the MIN or MAX of one group.
type minMaxBuffer struct {
	kind Kind
	arg  sql.Expression
	best any
}

func (b *minMaxBuffer) Update(ctx *sql.Context, row sql.Row) error {
	v, err := b.arg.Eval(ctx, row)
	if err != nil {
		return err
	}
	b.best, err = b.kind.Better(ctx, b.arg.Type(ctx), b.best, v)
	return err
}

func (b *minMaxBuffer) Eval(*sql.Context) (any, error) { return b.best, nil }
func (b *minMaxBuffer) Dispose(ctx *sql.Context)       { expression.Dispose(ctx, b.arg) }
