// Package columnar runs filters and aggregates over one table on column batches.
//
// It must give the row engine's answers, so it defines next to nothing itself.
// An expression is evaluated by the row engine, once for each distinct value
// where it reads one column. Loops over typed vectors take the place of that for
// comparisons and arithmetic, and hand back any batch that they are unsure of.
package columnar

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/sinter/sinter/storage"

	"github.com/sinter/sinter/sqlengine/internal/value"
)

// A Scan is the rows of a table that pass a filter.
type Scan struct {
	Table  *storage.Table
	Fields []iceberg.NestedField // those to read
	// Column finds a column among Fields. It returns -1 for any other, such as an outer query's.
	Column func(*expression.GetField) int
	Filter sql.Expression // may be nil
	Hint   iceberg.BooleanExpression
	Zone   *time.Location
}

// Supports reports whether expressions read only the scan's columns, and give
// the same value whenever and on whichever thread they are evaluated.
func (s *Scan) Supports(ctx *sql.Context, exprs ...sql.Expression) bool {
	return !slices.ContainsFunc(exprs, func(e sql.Expression) bool {
		return e != nil && transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
			if column, ok := e.(*expression.GetField); ok {
				return s.Column(column) < 0
			}
			return !pure(e)
		})
	})
}

func pure(e sql.Expression) bool {
	switch e := e.(type) {
	case *expression.Literal, expression.Tuple, *expression.Alias, *expression.And, *expression.Or, *expression.Xor, *expression.Not,
		*expression.Equals, *expression.NullSafeEquals, *expression.LessThan, *expression.LessThanOrEqual,
		*expression.GreaterThan, *expression.GreaterThanOrEqual, *expression.Between, *expression.InTuple, *expression.HashInTuple,
		*expression.IsNull, *expression.IsTrue, *expression.Like, *expression.Case, *expression.Convert, *expression.Interval,
		*expression.Arithmetic, value.Checked, *expression.UnaryMinus, *expression.Div, *expression.IntDiv, *expression.Mod, *function.Extract:
		return true
	case sql.FunctionExpression:
		name := strings.ToLower(e.FunctionName())
		return slices.Contains(dayFunctions, name) || slices.Contains(otherFunctions, name)
	default:
		return false
	}
}

var (
	// dayFunctions ignore the time of day.
	dayFunctions = strings.Fields(`date year quarter month monthname week weekofyear yearweek day dayname dayofmonth dayofweek
		dayofyear weekday last_day to_days`)
	otherFunctions = strings.Fields(`hour minute second date_format date_add date_sub adddate subdate datediff timestampdiff str_to_date
		makedate if ifnull nullif coalesce isnull greatest least abs sign round floor ceil truncate
		lower upper length char_length substring left right trim ltrim rtrim instr locate`)
)

// A worker is the state of one thread.
type worker struct {
	*Scan
	ctx     *sql.Context
	session *quietSession
	filter  predicate // nil without one
}

// A quietSession keeps a worker's warnings, since a session is for one goroutine.
type quietSession struct {
	sql.Session
	warnings []*sql.Warning
}

func (s *quietSession) Warn(w *sql.Warning) {
	const perBatch = 64
	if len(s.warnings) < perBatch {
		s.warnings = append(s.warnings, w)
	}
}

// own returns a copy of e for this worker alone, whose columns are numbered as Fields.
func (w *worker) own(e sql.Expression) (sql.Expression, error) {
	e, _, err := transform.Expr(w.ctx, e, func(_ *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		switch e := e.(type) {
		case *expression.GetField:
			return e.WithIndex(w.Column(e)), transform.NewTree, nil
		case *expression.Alias:
			return e.Child, transform.NewTree, nil
		}
		return e, transform.NewTree, nil
	})
	return e, err
}

// A stage turns the rows of a batch that passed the filter into a result, like storage.ColumnFunc.
type stage[T any] func(c *storage.Columns, rows []int32) (result T, size int, err error)

type message[T any] struct {
	result   T
	found    bool
	warnings []*sql.Warning
}

// run yields the results of a stage for each thread, in the table's order.
func run[T any](ctx *sql.Context, s *Scan, newStage func(*worker) (stage[T], error)) iter.Seq2[T, error] {
	ids := make([]int, len(s.Fields))
	for i, f := range s.Fields {
		ids[i] = f.ID
	}
	messages := storage.ScanColumns(ctx, s.Table, ids, s.Hint, func() storage.ColumnFunc[message[T]] {
		w, err := s.newWorker(ctx)
		var next stage[T]
		if err == nil {
			next, err = newStage(w)
		}
		return func(c *storage.Columns) (message[T], int, error) {
			if err != nil {
				return message[T]{}, 0, err
			}
			return process(w, c, next)
		}
	})
	return func(yield func(T, error) bool) {
		for m, err := range messages {
			for _, w := range m.warnings {
				ctx.Session.Warn(w)
			}
			if (m.found || err != nil) && !yield(m.result, err) {
				return
			}
		}
	}
}

func (s *Scan) newWorker(ctx *sql.Context) (*worker, error) {
	w := &worker{Scan: s, ctx: ctx.WithContext(ctx.Context), session: &quietSession{Session: ctx.Session}}
	w.ctx.Session = w.session
	if s.Filter == nil {
		return w, nil
	}
	filter, err := w.own(s.Filter)
	if err == nil {
		w.filter = w.predicate(filter)
	}
	return w, err
}

func process[T any](w *worker, c *storage.Columns, next stage[T]) (m message[T], size int, err error) {
	rows := c.Live
	if w.filter != nil {
		rows, err = w.filter(c, rows, true)
	}
	if err == nil && len(rows) > 0 {
		m.result, size, err = next(c, rows)
	}
	m.found = size > 0
	m.warnings = w.session.warnings
	w.session.warnings = nil
	return m, size + len(m.warnings), err
}

// Rows yields the rows that pass the filter, as makeRow builds them on the scan's threads.
func (s *Scan) Rows(ctx *sql.Context, makeRow func(storage.Record) sql.Row) iter.Seq2[[]sql.Row, error] {
	return run(ctx, s, func(*worker) (stage[[]sql.Row], error) {
		return func(c *storage.Columns, rows []int32) ([]sql.Row, int, error) {
			made := make([]sql.Row, len(rows))
			for i, row := range rows {
				made[i] = makeRow(c.Record(row))
			}
			return made, c.Size(rows), nil
		}, nil
	})
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
