package columnar

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// maxRemembered bounds the values that a scalar keeps apart from a dictionary's.
const maxRemembered = 1 << 14

// A scalar evaluates an expression with the row engine, and converts the results.
type scalar[T any] struct {
	w       *worker
	expr    sql.Expression
	columns []int
	convert func(any) (T, error)
	row     sql.Row
	results []T

	// With one column, results are remembered by dictionary entry and by integer.
	dictionary uint64
	byEntry    []T
	known      []bool
	byInt      map[int64]T
	days       *calendar // if only a timestamp's day matters
}

func newScalar[T any](w *worker, e sql.Expression, convert func(any) (T, error)) *scalar[T] {
	s := &scalar[T]{w: w, expr: e, columns: columnsOf(w.ctx, e), convert: convert, row: make(sql.Row, len(w.Fields)), byInt: map[int64]T{}}
	if len(s.columns) == 1 && onlyDays(w.ctx, e) {
		switch w.Fields[s.columns[0]].Type.(type) {
		case iceberg.TimestampType:
			s.days = &calendar{zone: time.UTC}
		case iceberg.TimestampTzType:
			s.days = &calendar{zone: w.Zone}
		}
	}
	return s
}

func same(v any) (any, error) { return v, nil }

func columnsOf(ctx *sql.Context, e sql.Expression) (columns []int) {
	transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
		if column, ok := e.(*expression.GetField); ok && !slices.Contains(columns, column.Index()) {
			columns = append(columns, column.Index())
		}
		return false
	})
	return columns
}

// eval returns a result for each of the rows, valid until the next call.
func (s *scalar[T]) eval(c *storage.Columns, rows []int32) (_ []T, err error) {
	s.results = resize(s.results, len(rows))
	if len(s.columns) != 1 || c.Vectors[s.columns[0]].Codes == nil {
		for i := 0; i < len(rows) && err == nil; i++ {
			s.results[i], err = s.at(c, rows[i])
		}
		return s.results, err
	}
	v := c.Vectors[s.columns[0]]
	if v.Dictionary != s.dictionary {
		s.dictionary = v.Dictionary
		s.byEntry = resize(s.byEntry, v.Entries)
		s.known = resize(s.known, v.Entries)
		clear(s.known)
	}
	results := s.results
	codes := v.Codes
	byEntry := s.byEntry
	known := s.known
	for i, row := range rows {
		entry := codes[row]
		if !known[entry] {
			if byEntry[entry], err = s.at(c, row); err != nil {
				return nil, err
			}
			known[entry] = true
		}
		results[i] = byEntry[entry]
	}
	return results, nil
}

// at returns the result for one row.
func (s *scalar[T]) at(c *storage.Columns, row int32) (T, error) {
	if len(s.columns) != 1 {
		return s.compute(c, row)
	}
	v := c.Vectors[s.columns[0]]
	entry := v.Entry(row)
	if v.Ints == nil || v.Nulls != nil && v.Nulls[entry] {
		return s.compute(c, row)
	}
	key := v.Ints[entry]
	if s.days != nil {
		key = s.days.of(key)
	}
	result, ok := s.byInt[key]
	if ok {
		return result, nil
	}
	result, err := s.compute(c, row)
	if err == nil && len(s.byInt) < maxRemembered {
		s.byInt[key] = result
	}
	return result, err
}

func (s *scalar[T]) compute(c *storage.Columns, row int32) (result T, _ error) {
	for _, i := range s.columns {
		v := c.Vectors[i]
		s.row[i] = value.ToSQL(s.w.Fields[i].Type, v.Value(v.Entry(row)), s.w.Zone)
	}
	v, err := s.expr.Eval(s.w.ctx, s.row)
	if err != nil {
		return result, err
	}
	return s.convert(v)
}

// onlyDays reports whether e is sure to ignore the time of day of its columns.
func onlyDays(ctx *sql.Context, e sql.Expression) bool {
	children := e.Children()
	if _, isColumn := e.(*expression.GetField); isColumn {
		return false
	}
	if len(children) > 0 && takesDay(ctx, e) {
		if _, isColumn := children[0].(*expression.GetField); isColumn {
			children = children[1:]
		}
	}
	return !slices.ContainsFunc(children, func(child sql.Expression) bool { return !onlyDays(ctx, child) })
}

var dayFormat = regexp.MustCompile(`^([^%]|%[YymcMbdeDjWawUuVvXx])*$`)

func takesDay(ctx *sql.Context, e sql.Expression) bool {
	switch e := e.(type) {
	case *expression.Convert:
		return types.IsDateType(e.Type(ctx))
	case *function.DateFormat:
		literal, ok := e.RightChild.(*expression.Literal)
		return ok && dayFormat.MatchString(value.Text(literal.Value()))
	case sql.FunctionExpression:
		return slices.Contains(dayFunctions, strings.ToLower(e.FunctionName()))
	default:
		return false
	}
}

const microsPerDay = int64(24 * time.Hour / time.Microsecond)

// A calendar numbers the days of a zone.
type calendar struct {
	zone *time.Location
	// offset holds in [from, to). All are in microseconds.
	offset, from, to int64
}

func (c *calendar) of(micros int64) int64 {
	if micros < c.from || micros >= c.to {
		t := time.UnixMicro(micros).In(c.zone)
		_, seconds := t.Zone()
		start, end := t.ZoneBounds()
		c.offset = int64(seconds) * 1e6
		c.from = start.UnixMicro()
		c.to = end.UnixMicro()
		if end.IsZero() {
			c.to = lastMicro
		}
	}
	wall := micros + c.offset
	if wall < 0 {
		return (wall+1)/microsPerDay - 1
	}
	return wall / microsPerDay
}

// hasFixedOffset reports whether a type's values keep their order when shown in the session's zone.
func (w *worker) hasFixedOffset(t iceberg.Type) bool {
	start, end := time.Unix(0, 0).In(w.Zone).ZoneBounds()
	return !value.Zoned(t) || start.IsZero() && end.IsZero()
}
