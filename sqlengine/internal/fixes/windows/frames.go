package windows

import (
	"cmp"
	"sort"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A bound is one end of a frame.
type bound struct {
	unbounded            bool
	preceding, following sql.Expression // the distance from the current row; both are nil for that row itself
}

// frames returns the frame of each row. By default it runs from the first row to the last of the row's peers.
func (p *partition) frames(ctx *sql.Context, window *sql.WindowDefinition) ([]span, error) {
	start := bound{unbounded: true}
	var end bound
	inRows := false
	if f := window.Frame; f != nil {
		start = bound{f.UnboundedPreceding(), f.StartNPreceding(), f.StartNFollowing()}
		end = bound{f.UnboundedFollowing(), f.EndNPreceding(), f.EndNFollowing()}
		inRows = strings.HasPrefix(strings.ToUpper(f.String()), "ROWS")
	}

	starts, err := p.locate(ctx, start, inRows, window.OrderBy)
	if err != nil {
		return nil, err
	}
	ends, err := p.locate(ctx, end, inRows, window.OrderBy)
	if err != nil {
		return nil, err
	}
	frames := make([]span, len(p.rows))
	for i := range frames {
		frames[i] = span{starts[i].from, max(starts[i].from, ends[i].to)}
	}
	return frames, nil
}

// locate returns, for each row, the rows at which its bound lies. If there are none, the span is empty.
func (p *partition) locate(ctx *sql.Context, b bound, inRows bool, order sql.SortConditions) ([]span, error) {
	distance := cmp.Or(b.preceding, b.following)
	if !b.unbounded && !inRows {
		if distance == nil {
			return p.peers, nil
		}
		return p.locateByValue(ctx, b, order)
	}

	n := len(p.rows)
	offset := 0
	if distance != nil {
		var err error
		if offset, err = count(ctx, distance, "the distance in a frame of ROWS", 0); err != nil {
			return nil, err
		}
	}
	if b.preceding != nil {
		offset = -offset
	}
	spans := make([]span, n)
	for i := range spans {
		if b.unbounded {
			spans[i] = span{0, n}
		} else {
			spans[i] = span{min(max(i+offset, 0), n), min(max(i+offset+1, 0), n)}
		}
	}
	return spans, nil
}

// count returns the value of a constant that counts rows. what names it in an error.
func count(ctx *sql.Context, e sql.Expression, what string, least int64) (int, error) {
	const plenty = 1 << 40
	if literal, ok := e.(*expression.Literal); ok && types.IsInteger(literal.Type(ctx)) {
		if n, err := value.Integer(literal.Value()); err == nil && n >= least {
			return int(min(n, plenty)), nil
		}
	}
	if _, isUnbound := e.(*expression.BindVar); isUnbound { // The statement is only being prepared.
		return int(least), nil
	}
	return 0, fault.Errorf(fault.ErrInvalid, "%s must be a whole number of at least %d", what, least)
}

// locateByValue is locate for a bound of a RANGE, whose distance is added to the key of the order.
func (p *partition) locateByValue(ctx *sql.Context, b bound, order sql.SortConditions) ([]span, error) {
	if len(order) != 1 {
		return nil, errRangeKey
	}
	by := order[0]
	downwards := (b.preceding != nil) != (by.Order == sql.Descending)
	target, err := shifted(ctx, by.Expr, cmp.Or(b.preceding, b.following), downwards)
	if err != nil {
		return nil, err
	}
	s := &sorter{ctx: ctx}
	keys := s.key(by.Expr, by.Order, p.rows)
	targets := s.key(target, by.Order, p.rows)
	if s.err != nil {
		return nil, s.err
	}
	if types.IsDecimal(targets.typ) {
		targets.typ = types.InternalDecimalType // The engine understates the digits of a sum.
	}

	spans := make([]span, len(p.rows))
	for i, v := range targets.values {
		if v == nil && keys.values[i] != nil {
			return nil, fault.Errorf(value.ErrOutOfRange, "the RANGE of a window reaches beyond the calendar")
		}
		order := func(j int) int { return s.compareValues(targets, keys.values[j], v) }
		spans[i].from = sort.Search(len(spans), func(j int) bool { return order(j) >= 0 })
		spans[i].to = sort.Search(len(spans), func(j int) bool { return order(j) > 0 })
	}
	return spans, s.err
}

var errRangeKey = fault.Errorf(fault.ErrInvalid,
	"a RANGE with a distance needs one key in ORDER BY: a number, or for an INTERVAL a date or time")

// shifted returns the expression for a key plus or minus a distance.
func shifted(ctx *sql.Context, key, distance sql.Expression, minus bool) (sql.Expression, error) {
	_, isInterval := distance.(*expression.Interval)
	switch t := key.Type(ctx); {
	case isInterval != dates.IsTemporal(t), !isInterval && !types.IsNumber(t):
		return nil, errRangeKey
	case isInterval && minus:
		return dates.Function("date_sub", time.UTC)(ctx, key, distance)
	case isInterval:
		return dates.Function("date_add", time.UTC)(ctx, key, distance)
	case types.IsInteger(t): // A BIGINT could overflow.
		key = expression.NewConvertWithLengthAndScale(key, expression.ConvertToDecimal, len("18446744073709551615"), 0)
	}
	if minus {
		return expression.NewMinus(key, distance), nil
	}
	return expression.NewPlus(key, distance), nil
}
