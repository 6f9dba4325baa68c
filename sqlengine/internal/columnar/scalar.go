package columnar

import (
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// maxRemembered bounds the results that are remembered by value rather than by dictionary entry.
const maxRemembered = 1 << 14

// A scalar evaluates an expression with the row engine, and converts the results.
type scalar[T any] struct {
	w       *worker
	expr    sql.Expression
	columns []int // those that expr reads
	convert func(any) (T, error)
	row     sql.Row // a buffer for the row engine's input
	results []T     // a buffer for the result of eval

	// If expr reads one column, results are remembered. Parquet often stores a column as a
	// dictionary of its distinct values, and each row as the code of an entry.
	dictionary uint64 // the id of the dictionary that byEntry is for
	byEntry    []T
	known      []bool      // which of byEntry are set
	byInt      map[int64]T // for a column that is stored as integers
	days       *calendar   // if only a timestamp's day matters, byInt is by day
}

func newScalar[T any](w *worker, e sql.Expression, convert func(any) (T, error)) *scalar[T] {
	s := &scalar[T]{
		w:       w,
		expr:    e,
		columns: columnsOf(w.ctx, e),
		convert: convert,
		row:     make(sql.Row, len(w.Fields)),
		byInt:   map[int64]T{},
	}
	if len(s.columns) == 1 && onlyDays(e) {
		switch w.Fields[s.columns[0]].Type.(type) {
		case iceberg.TimestampType:
			s.days = &calendar{zone: time.UTC}
		case iceberg.TimestampTzType:
			s.days = &calendar{zone: w.Zone}
		}
	}
	return s
}

func unconverted(v any) (any, error) { return v, nil }

// columnsOf returns the index of each column that e reads, once.
func columnsOf(ctx *sql.Context, e sql.Expression) []int {
	var columns []int
	transform.InspectExpr(ctx, e, func(_ *sql.Context, e sql.Expression) bool {
		if column, ok := e.(*expression.GetField); ok && !slices.Contains(columns, column.Index()) {
			columns = append(columns, column.Index())
		}
		return false
	})
	return columns
}

// eval returns a result for each of the rows, valid until the next call.
func (s *scalar[T]) eval(c *storage.Columns, rows []int32) ([]T, error) {
	s.results = resize(s.results, len(rows))
	results := s.results
	if len(s.columns) != 1 || c.Vectors[s.columns[0]].Codes == nil {
		for i, row := range rows {
			result, err := s.at(c, row)
			if err != nil {
				return nil, err
			}
			results[i] = result
		}
		return results, nil
	}

	v := c.Vectors[s.columns[0]]
	if v.Dictionary != s.dictionary {
		s.dictionary = v.Dictionary
		s.byEntry = resize(s.byEntry, v.Entries)
		s.known = resize(s.known, v.Entries)
		clear(s.known)
	}

	codes := v.Codes
	byEntry := s.byEntry
	known := s.known
	for i, row := range rows {
		entry := codes[row]
		if !known[entry] {
			result, err := s.at(c, row)
			if err != nil {
				return nil, err
			}
			byEntry[entry] = result
			known[entry] = true
		}
		results[i] = byEntry[entry]
	}
	return results, nil
}

// at returns the result for one row, from byInt if it can.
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

// compute asks the row engine for one row's result.
func (s *scalar[T]) compute(c *storage.Columns, row int32) (T, error) {
	for _, i := range s.columns {
		v := c.Vectors[i]
		s.row[i] = value.ToSQL(s.w.Fields[i].Type, v.Value(v.Entry(row)), s.w.Zone)
	}
	v, err := s.expr.Eval(s.w.ctx, s.row)
	if err != nil {
		var zero T
		return zero, err
	}
	return s.convert(v)
}

// onlyDays reports whether e is sure to ignore the time of day of its columns.
func onlyDays(e sql.Expression) bool {
	children := e.Children()
	if _, isColumn := e.(*expression.GetField); isColumn {
		return false
	}
	if call, ok := e.(*dates.Call); ok && call.TakesDay() {
		if _, isColumn := children[0].(*expression.GetField); isColumn {
			children = children[1:]
		}
	}
	for _, child := range children {
		if !onlyDays(child) {
			return false
		}
	}
	return true
}

const microsPerDay = int64(24 * time.Hour / time.Microsecond)

// A calendar numbers the days of a zone.
type calendar struct {
	zone *time.Location

	// The zone's offset from UTC holds in [from, to). All are in microseconds.
	offset   int64
	from, to int64
}

// of returns the day of an instant, counted from 1970.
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
	if wall < 0 { // Round down, where division rounds towards zero.
		return (wall+1)/microsPerDay - 1
	}
	return wall / microsPerDay
}

// hasFixedOffset reports whether a type's values keep their order when shown in the session's zone.
func (w *worker) hasFixedOffset(t iceberg.Type) bool {
	if !value.Zoned(t) {
		return true
	}
	start, end := time.Unix(0, 0).In(w.Zone).ZoneBounds()
	return start.IsZero() && end.IsZero()
}
