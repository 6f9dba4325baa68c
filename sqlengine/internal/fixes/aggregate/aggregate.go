// Package aggregate replaces the engine's SUM, AVG, MIN and MAX. Its SUM and AVG
// count in floating point, and its MIN and MAX lose their way at a NaN.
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

// As in MySQL, a sum has more digits than its terms, and an average more decimals.
const sumDigits, avgDecimals = 22, 4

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
	switch k {
	case Sum:
		return &Func{aggregation.NewSum(args[0]), k}, nil
	case Avg:
		return &Func{aggregation.NewAvg(args[0]), k}, nil
	case Min:
		return &Func{aggregation.NewMin(args[0]), k}, nil
	default:
		return &Func{aggregation.NewMax(args[0]), k}, nil
	}
}

// Arg returns the argument.
func (f *Func) Arg() sql.Expression { return f.Children()[0] }

// Exact reports whether f sums integers or decimals.
func (f *Func) Exact(ctx *sql.Context) bool {
	t := f.Arg().Type(ctx)
	return (f.Kind == Sum || f.Kind == Avg) && (types.IsInteger(t) || types.IsDecimal(t))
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
	return types.MustCreateDecimalType(min(precision, types.DecimalTypeMaxPrecision), min(scale, types.DecimalTypeMaxScale))
}

func digits(t sql.Type) (precision, scale uint8) {
	if d, ok := t.(sql.DecimalType); ok {
		// The engine understates the precision of arithmetic, which can hold any integer.
		return max(d.Precision(), d.Scale()+integerDigits), d.Scale()
	}
	return integerDigits, 0
}

const integerDigits = 20

// IsNullable is true: there may be no rows.
func (*Func) IsNullable(*sql.Context) bool { return true }

// FunctionName implements sql.FunctionExpression.
func (f *Func) FunctionName() string { return string(f.Kind) }

// Description implements sql.FunctionExpression.
func (f *Func) Description() string { return f.Aggregation.(sql.FunctionExpression).Description() }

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
	return &Func{e.(sql.Aggregation), f.Kind}, nil
}

// WithId implements sql.IdExpression.
func (f *Func) WithId(id sql.ColumnId) sql.IdExpression { //nolint:revive // the engine's spelling
	return &Func{f.Aggregation.WithId(id).(sql.Aggregation), f.Kind}
}

// WithWindow implements sql.WindowAdaptableExpression.
func (f *Func) WithWindow(ctx *sql.Context, w *sql.WindowDefinition) sql.WindowAdaptableExpression {
	return &Func{f.Aggregation.WithWindow(ctx, w).(sql.Aggregation), f.Kind}
}

// NewBuffer implements sql.Aggregation.
func (f *Func) NewBuffer(ctx *sql.Context) (sql.AggregationBuffer, error) {
	exact := f.Exact(ctx)
	if !exact && f.Kind != Min && f.Kind != Max {
		return f.Aggregation.NewBuffer(ctx)
	}
	arg, err := transform.Clone(ctx, f.Arg()) // DISTINCT keeps its state there.
	if exact {
		return &totalBuffer{f: f, arg: arg}, err
	}
	return &bestBuffer{kind: f.Kind, arg: arg}, err
}

// Better returns the smaller or larger of two values of a type, and the first of
// equal ones. It ignores NULL, and like Spark takes NaN to be above every number.
func (k Kind) Better(ctx *sql.Context, t sql.Type, best, v any) (any, error) {
	if best == nil {
		return v, nil
	} else if v == nil {
		return best, nil
	}
	order := cmp.Compare(nanRank(v), nanRank(best))
	if nanRank(v)+nanRank(best) == 0 {
		var err error
		if order, err = t.Compare(ctx, v, best); err != nil {
			return nil, err
		}
	}
	if k == Min && order < 0 || k == Max && order > 0 {
		return v, nil
	}
	return best, nil
}

func nanRank(v any) int {
	narrow, _ := v.(float32)
	wide, _ := v.(float64)
	if math.IsNaN(wide) || math.IsNaN(float64(narrow)) {
		return 1
	}
	return 0
}

type bestBuffer struct {
	kind Kind
	arg  sql.Expression
	best any
}

func (b *bestBuffer) Update(ctx *sql.Context, row sql.Row) error {
	v, err := b.arg.Eval(ctx, row)
	if err == nil {
		b.best, err = b.kind.Better(ctx, b.arg.Type(ctx), b.best, v)
	}
	return err
}

func (b *bestBuffer) Eval(*sql.Context) (any, error) { return b.best, nil }
func (b *bestBuffer) Dispose(ctx *sql.Context)       { expression.Dispose(ctx, b.arg) }
