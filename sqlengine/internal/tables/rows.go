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

// wholeTable is the only partition that go-mysql-server is shown, since it would read several one by
// one anyway. Its partitions have nothing to do with Iceberg's.
type wholeTable struct{}

func (wholeTable) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(wholeTable{}), t.checkNames()
}

// checkNames refuses to read two columns that differ only in letter case. go-mysql-server finds a
// column in any case, so both would show the first one's values.
func (t *table) checkNames() error {
	first := make(map[string]int, len(t.columns))
	for i, c := range t.columns {
		lower := strings.ToLower(c.Name)
		earlier, taken := first[lower]
		if !taken {
			first[lower] = i
		} else if t.isUsed(earlier) {
			return fault.Errorf(fault.ErrUnsupported, "the columns %s and %s of %s differ only in letter case; "+
				"rename one, or leave both out of the query", t.columns[earlier].Name, c.Name, t.name)
		}
	}
	return nil
}

// isUsed reports whether the query needs the values of the column at an index.
func (t *table) isUsed(column int) bool {
	if !slices.Contains(t.picked, column) {
		return false
	}
	return t.mentioned == nil || t.mentioned[strings.ToLower(t.columns[column].Name)]
}

func (t *table) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	scope := ScopeOf(ctx)
	rows := func(yield func([]sql.Row, error) bool) {
		layout := t.rowLayout(scope.Zone)
		one := make([]sql.Row, 1)
		for record, err := range t.records(ctx, layout.fields) {
			if err == nil {
				one[0] = layout.row(record)
			}
			if !yield(one, err) {
				return
			}
		}
	}
	return scope.scan(ctx, replayKey{table: t}, nil, rows), nil
}

// records reads the given fields of a stored table or a metadata table.
func (t *table) records(ctx *sql.Context, fields []iceberg.NestedField) iter.Seq2[storage.Record, error] {
	ids := make([]int, len(fields))
	for i, f := range fields {
		ids[i] = f.ID
	}
	if t.stored == nil {
		return func(yield func(storage.Record, error) bool) {
			for row, err := range t.metadata.Scan(ctx, ids) {
				if !yield(storage.Record{Row: row}, err) {
					return
				}
			}
		}
	}
	return t.stored.Scan(ctx, ids, t.hint)
}

// A rowLayout says which fields a scan must read, and how its records become the rows of a query.
type rowLayout struct {
	fields    []iceberg.NestedField
	positions []int // for each picked column, its index in fields, or one of the positions below
	zone      *time.Location
}

// The positions of columns that are not among the fields.
const (
	unread        = -1 // the query never uses the column; this is what slices.Index returns for it
	wholeRecord   = -2 // the column is RecordColumn
	placeFile     = -3
	placePosition = -4
)

var addedColumns = map[string]int{RecordColumn: wholeRecord, fileColumn: placeFile, positionColumn: placePosition}

func (t *table) rowLayout(zone *time.Location) rowLayout {
	layout := rowLayout{zone: zone}
	var read []int
	for i, f := range t.fields {
		if t.wholeRecords || t.isUsed(i) {
			layout.fields = append(layout.fields, f)
			read = append(read, i)
		}
	}

	for _, column := range t.picked {
		if column < len(t.fields) {
			layout.positions = append(layout.positions, slices.Index(read, column))
		} else {
			layout.positions = append(layout.positions, addedColumns[t.columns[column].Name])
		}
	}
	return layout
}

func (l rowLayout) row(record storage.Record) sql.Row {
	row := make(sql.Row, len(l.positions))
	for i, pos := range l.positions {
		switch pos {
		case unread:
		case wholeRecord:
			row[i] = &storage.Record{ID: record.ID, Row: slices.Clone(record.Row)}
		case placeFile:
			row[i] = record.ID.Place().File
		case placePosition:
			row[i] = record.ID.Place().Pos
		default:
			row[i] = value.ToSQL(l.fields[pos].Type, record.Row[pos], l.zone)
		}
	}
	return row
}

// A rowIter gives go-mysql-server the rows of a sequence one by one.
type rowIter struct {
	scope  *Scope
	prefix sql.Row   // goes before each row
	rows   []sql.Row // the rest of the latest batch
	shared bool      // later scans replay the same rows, so each must be copied
	next   func() ([]sql.Row, error, bool)
	stop   func()
}

// iterate starts a scan, which the scope will end if go-mysql-server does not.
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
			// The scope keeps the error, since a truncated file's io.EOF could pass for the end of the table.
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
		joined := make(sql.Row, 0, len(it.prefix)+len(row))
		joined = append(joined, it.prefix...)
		row = append(joined, row...)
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

// A replayKey stands for a scan. Two scans with the same key have the same rows.
type replayKey struct {
	table  *table
	filter string
}

// replays are the rows that a statement keeps of its repeated scans.
type replays struct {
	byKey map[replayKey]*replay
	bytes int64
}

type replay struct {
	tried bool // the scan has been repeated, and so collect was called
	kept  bool // collect succeeded
	rows  []sql.Row
}

// scan iterates over a source. The second time that it is given a key, it tries to keep the rows
// for that and all later times.
func (s *Scope) scan(ctx *sql.Context, key replayKey, prefix sql.Row, source iter.Seq2[[]sql.Row, error]) sql.RowIter {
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
		r.rows, r.kept = s.replays.collect(ctx, source)
	}
	if !r.kept {
		return s.iterate(prefix, source)
	}
	noMore := func() ([]sql.Row, error, bool) { return nil, nil, false }
	return &rowIter{scope: s, prefix: prefix, rows: r.rows, shared: true, next: noMore, stop: func() {}}
}

// collect reads all the rows of a source. It reports false if they are too many to keep, or if the
// source fails. The ordinary scan that follows will then meet the error again.
func (r *replays) collect(ctx *sql.Context, source iter.Seq2[[]sql.Row, error]) ([]sql.Row, bool) {
	var all []sql.Row
	var holding memory.Holding // If the rows are kept, it ends with the statement.
	total := r.bytes
	for rows, err := range source {
		var bytes int64
		for _, row := range rows {
			bytes += memory.Size(row)
		}
		total += bytes
		if err != nil || total > replayBytes || !holding.TryAdd(ctx, bytes) {
			holding.Free(ctx)
			return nil, false
		}
		all = append(all, rows...)
	}
	r.bytes = total
	return all, true
}
