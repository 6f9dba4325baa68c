// Package columnar runs filters and aggregates over one table on column batches, on all threads.
//
// It must give the same answers as the row engine, go-mysql-server, so it defines next to nothing
// itself. By default the row engine evaluates an expression, once for each distinct value if it
// reads only one column (scalar.go). For comparisons and arithmetic, loops over typed vectors take
// its place (comparison.go, batchfunc.go and exact.go), and leave to it any batch that they are unsure of.
//
// A [Scan] gives each thread a worker, which filters its batches (predicate.go). The rows that pass
// either become SQL rows, or go into an [Aggregate]. Throughout, a set of rows is an ascending
// []int32 of their places in the batch.
package columnar

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// A Scan is the rows of a table that pass a filter.
type Scan struct {
	Table  *storage.Table
	Fields []iceberg.NestedField // those to read
	// Column finds a column among Fields. It returns -1 for any other, such as an outer query's.
	Column func(*expression.GetField) int
	Filter sql.Expression            // may be nil
	Hint   iceberg.BooleanExpression // lets storage skip files and row groups
	Zone   *time.Location            // the session's
}

// Supports reports whether expressions read only the scan's columns, and give
// the same value whenever and on whichever thread they are evaluated.
func (s *Scan) Supports(ctx *sql.Context, exprs ...sql.Expression) bool {
	unsupported := func(_ *sql.Context, e sql.Expression) bool {
		if column, ok := e.(*expression.GetField); ok {
			return s.Column(column) < 0
		}
		return !isPure(e)
	}
	for _, e := range exprs {
		if e != nil && transform.InspectExpr(ctx, e, unsupported) {
			return false
		}
	}
	return true
}

// isPure reports whether a node of an expression is known to depend only on its children.
func isPure(e sql.Expression) bool {
	switch e := e.(type) {
	case *expression.Literal, expression.Tuple, *expression.Alias,
		*expression.And, *expression.Or, *expression.Xor, *expression.Not,
		*expression.Equals, *expression.NullSafeEquals, *expression.LessThan, *expression.LessThanOrEqual,
		*expression.GreaterThan, *expression.GreaterThanOrEqual, *expression.Between,
		*expression.InTuple, *expression.HashInTuple, *expression.IsNull, *expression.IsTrue, *expression.Like,
		*expression.Case, *expression.Convert,
		*expression.Arithmetic, value.Checked, *expression.UnaryMinus,
		*expression.Div, *expression.IntDiv, *expression.Mod:
		return true
	case *dates.Call:
		return e.IsPure()
	case sql.FunctionExpression:
		return slices.Contains(pureFunctions, strings.ToLower(e.FunctionName()))
	default:
		return false
	}
}

// pureFunctions are those of the engine's functions that are known to be pure.
var pureFunctions = strings.Fields(`if ifnull nullif coalesce isnull greatest least abs sign round floor ceil truncate
	lower upper length char_length substring left right trim ltrim rtrim instr locate`)

// A worker is the state of one thread.
type worker struct {
	*Scan
	ctx     *sql.Context
	session *workerSession
	filter  predicate // nil without one
}

// A workerSession collects a worker's warnings, since only one goroutine may use the real session.
type workerSession struct {
	sql.Session
	warnings []*sql.Warning
}

func (s *workerSession) Warn(w *sql.Warning) {
	const perBatch = 64
	if len(s.warnings) < perBatch {
		s.warnings = append(s.warnings, w)
	}
}

// bind returns a copy of e for this worker alone, whose columns are numbered as Fields.
func (w *worker) bind(e sql.Expression) (sql.Expression, error) {
	copyNode := func(_ *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		switch e := e.(type) {
		case *expression.GetField:
			return e.WithIndex(w.Column(e)), transform.NewTree, nil
		case *expression.Alias:
			return e.Child, transform.NewTree, nil
		case *dates.Call: // Within an aggregate, a constant date is not yet a literal.
			folded, _, err := dates.Fold(w.ctx, e)
			return folded, transform.NewTree, err
		}
		return e, transform.NewTree, nil
	}
	bound, _, err := transform.Expr(w.ctx, e, copyNode)
	return bound, err
}

// A stage turns the rows of a batch that passed the filter into a result, like storage.ColumnFunc.
type stage[T any] func(c *storage.Columns, rows []int32) (result T, size int, err error)

// A message is what a worker sends to the scan's reader for one batch.
type message[T any] struct {
	result    T
	hasResult bool
	warnings  []*sql.Warning
}

// run scans the table with a worker and a stage for each thread, and yields their results in the table's order.
func run[T any](ctx *sql.Context, s *Scan, newStage func(*worker) (stage[T], error)) iter.Seq2[T, error] {
	messages := storage.ScanColumns(ctx, s.Table, s.fieldIDs(), s.Hint, func() storage.ColumnFunc[message[T]] {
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
	return receive(ctx, messages)
}

func (s *Scan) fieldIDs() []int {
	ids := make([]int, len(s.Fields))
	for i, f := range s.Fields {
		ids[i] = f.ID
	}
	return ids
}

// receive yields the results in the workers' messages, and gives their warnings to the session.
func receive[T any](ctx *sql.Context, messages iter.Seq2[message[T], error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for m, err := range messages {
			for _, w := range m.warnings {
				ctx.Session.Warn(w)
			}
			if !m.hasResult && err == nil {
				continue
			}
			if !yield(m.result, err) {
				return
			}
		}
	}
}

func (s *Scan) newWorker(ctx *sql.Context) (*worker, error) {
	w := &worker{Scan: s, ctx: ctx.WithContext(ctx.Context), session: &workerSession{Session: ctx.Session}}
	w.ctx.Session = w.session
	if s.Filter == nil {
		return w, nil
	}
	filter, err := w.bind(s.Filter)
	if err != nil {
		return nil, err
	}
	w.filter = w.predicate(filter)
	return w, nil
}

// passing returns the rows of a batch that pass the filter.
func (w *worker) passing(c *storage.Columns) ([]int32, error) {
	if w.filter == nil {
		return c.Live, nil
	}
	return w.filter(c, c.Live, true)
}

// takeWarnings returns the warnings since it was last called.
func (w *worker) takeWarnings() []*sql.Warning {
	warnings := w.session.warnings
	w.session.warnings = nil
	return warnings
}

// process filters one batch, and gives the rows that pass to a stage.
func process[T any](w *worker, c *storage.Columns, next stage[T]) (m message[T], size int, err error) {
	rows, err := w.passing(c)
	if err == nil && len(rows) > 0 {
		m.result, size, err = next(c, rows)
	}

	m.hasResult = size > 0
	m.warnings = w.takeWarnings()
	return m, size + len(m.warnings), err
}

// A rowsMessage is a message of Scan.Rows.
type rowsMessage = message[[]sql.Row]

// Rows yields the rows that pass the filter, as makeRow builds them on the scan's threads.
func (s *Scan) Rows(ctx *sql.Context, makeRow func(storage.Record) sql.Row) iter.Seq2[[]sql.Row, error] {
	messages := storage.ScanRows(ctx, s.Table, s.fieldIDs(), s.Hint, func() storage.RowsFunc[rowsMessage] {
		w, err := s.newWorker(ctx)
		return func(c *storage.Columns, emit func(rowsMessage, []int32) error) error {
			if err != nil {
				return err
			}
			return w.emitRows(c, makeRow, emit)
		}
	})
	return receive(ctx, messages)
}

// emitRows filters one batch, and sends the warnings and the rows that pass.
func (w *worker) emitRows(
	c *storage.Columns, makeRow func(storage.Record) sql.Row, emit func(rowsMessage, []int32) error,
) error {
	passing, err := w.passing(c)
	if err != nil {
		return err
	}
	if warnings := w.takeWarnings(); len(warnings) > 0 {
		if err := emit(rowsMessage{warnings: warnings}, nil); err != nil {
			return err
		}
	}

	for rows := range c.Portions(passing) {
		made := make([]sql.Row, len(rows))
		for i, row := range rows {
			made[i] = makeRow(c.Record(row))
		}
		if err := emit(rowsMessage{result: made, hasResult: true}, rows); err != nil {
			return err
		}
	}
	return nil
}

// resize returns a slice of length n with any content, in the memory of s if that is large enough.
func resize[T any](s []T, n int) []T {
	return slices.Grow(s[:0], n)[:n]
}

// extend lengthens s to n with zero values.
func extend[T any](s []T, n int) []T {
	return append(s, make([]T, max(n-len(s), 0))...)
}
