package tables

import (
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/memory"
	"github.com/sinter/sinter/sqlengine/internal/value"
	"github.com/sinter/sinter/storage"
)

// wholeTable is the only partition: the engine would read several one by one anyway.
type wholeTable struct{}

func (wholeTable) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(wholeTable{}), t.checkNames()
}

// checkNames refuses to read two columns that differ only in letter case. The
// engine finds a column in any case, so both would show the first one's values.
func (t *table) checkNames() error {
	first := make(map[string]int, len(t.columns))
	for i, c := range t.columns {
		lower := strings.ToLower(c.Name)
		earlier, taken := first[lower]
		if !taken {
			first[lower] = i
		} else if slices.Contains(t.picked, earlier) && (t.mentioned == nil || t.mentioned[lower]) {
			return fault.Errorf(fault.ErrUnsupported, "the columns %s and %s of %s differ only in letter case; rename one, or leave both out of the query",
				t.columns[earlier].Name, c.Name, t.name)
		}
	}
	return nil
}

func (t *table) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	scope := ScopeOf(ctx)
	return scope.scan(replayKey{table: t}, nil, func(yield func([]sql.Row, error) bool) {
		r := t.reading(scope.Zone)
		one := make([]sql.Row, 1)
		for record, err := range t.records(ctx, r.fields) {
			if err == nil {
				one[0] = r.row(record)
			}
			if !yield(one, err) {
				return
			}
		}
	}), nil
}

func (t *table) records(ctx *sql.Context, fields []iceberg.NestedField) iter.Seq2[storage.Record, error] {
	if t.stored == nil {
		return func(yield func(storage.Record, error) bool) {
			t.metadata(func(row storage.Row, err error) bool { return yield(storage.Record{Row: row}, err) })
		}
	}
	ids := make([]int, len(fields))
	for i, f := range fields {
		ids[i] = f.ID
	}
	return t.stored.Scan(ctx, ids, t.hint)
}

// A reading is the fields that a scan must read, and how its records become rows.
type reading struct {
	fields    []iceberg.NestedField
	positions []int // of each picked column among fields, or one of these:
	zone      *time.Location
}

const unread, wholeRecord = -1, -2

func (t *table) reading(zone *time.Location) reading {
	r := reading{zone: zone}
	read := []int{}
	for i, f := range t.fields {
		if t.stored == nil || t.wholeRecords || slices.Contains(t.picked, i) && (t.mentioned == nil || t.mentioned[strings.ToLower(f.Name)]) {
			r.fields = append(r.fields, f)
			read = append(read, i)
		}
	}
	for _, c := range t.picked {
		if c < len(t.fields) {
			r.positions = append(r.positions, slices.Index(read, c))
		} else {
			r.positions = append(r.positions, wholeRecord)
		}
	}
	return r
}

func (r reading) row(record storage.Record) sql.Row {
	row := make(sql.Row, len(r.positions))
	for i, pos := range r.positions {
		switch pos {
		case unread:
		case wholeRecord:
			row[i] = &storage.Record{ID: record.ID, Row: slices.Clone(record.Row)}
		default:
			row[i] = value.ToSQL(r.fields[pos].Type, record.Row[pos], r.zone)
		}
	}
	return row
}

// A rowIter gives the engine the rows of a sequence, each after a prefix.
type rowIter struct {
	scope  *Scope
	prefix sql.Row
	rows   []sql.Row
	shared bool // with later scans
	next   func() ([]sql.Row, error, bool)
	stop   func()
}

func (s *Scope) iterate(prefix sql.Row, source iter.Seq2[[]sql.Row, error]) *rowIter {
	it := &rowIter{scope: s, prefix: prefix}
	it.next, it.stop = iter.Pull2(source)
	s.scans[it] = struct{}{}
	return it
}

func (it *rowIter) Next(ctx *sql.Context) (sql.Row, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for len(it.rows) == 0 {
		rows, err, ok := it.next()
		if err != nil {
			// The engine could take a truncated file's io.EOF for the end of the table.
			it.scope.err = err
			return nil, err
		}
		if !ok {
			return nil, io.EOF
		}
		it.rows = rows
	}
	row := it.rows[0]
	it.rows = it.rows[1:]
	if it.shared || len(it.prefix) > 0 {
		row = append(append(make(sql.Row, 0, len(it.prefix)+len(row)), it.prefix...), row...)
	}
	return row, nil
}

func (it *rowIter) Close(*sql.Context) error {
	it.stop()
	delete(it.scope.scans, it)
	return nil
}

// replayBytes is how much a statement keeps of the tables that it scans more than
// once, as a nested loop or a correlated subquery does for each outer row.
const replayBytes = 16 << 20

type replayKey struct {
	table  *table
	filter string
}

type replays struct {
	byKey map[replayKey]*replay
	bytes int64
}

type replay struct {
	tried, kept bool
	rows        []sql.Row
}

// scan iterates over a source, which has the same rows whenever it has the same key.
func (s *Scope) scan(key replayKey, prefix sql.Row, source iter.Seq2[[]sql.Row, error]) sql.RowIter {
	if s.replays.byKey == nil {
		s.replays.byKey = map[replayKey]*replay{}
	}
	r := s.replays.byKey[key]
	if r == nil {
		s.replays.byKey[key] = &replay{}
		return s.iterate(prefix, source)
	}
	if !r.tried {
		r.tried = true
		r.rows, r.kept = s.replays.collect(source)
	}
	if !r.kept {
		return s.iterate(prefix, source)
	}
	end := func() (_ []sql.Row, _ error, _ bool) { return }
	return &rowIter{scope: s, prefix: prefix, rows: r.rows, shared: true, next: end, stop: func() {}}
}

// collect gives up on a source that is too large. One that fails is left to fail again.
func (r *replays) collect(source iter.Seq2[[]sql.Row, error]) (all []sql.Row, ok bool) {
	bytes := r.bytes
	for rows, err := range source {
		for _, row := range rows {
			bytes += memory.Size(row)
		}
		if err != nil || bytes > replayBytes {
			return nil, false
		}
		all = append(all, rows...)
	}
	r.bytes = bytes
	return all, true
}
