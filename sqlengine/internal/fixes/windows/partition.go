package windows

import (
	"cmp"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
)

// A span is the rows of a partition from one index up to, but not including, another.
type span struct{ from, to int }

// A partition is the rows that agree in a window's PARTITION BY, in the order of its ORDER BY.
type partition struct {
	rows   []sql.Row
	places []int  // of each row in the input
	peers  []span // for each row, those that ORDER BY does not tell from it
}

// A key is the value of an expression for each row of the input.
type key struct {
	values     []any
	typ        sql.Type
	descending bool
}

// A sorter compares rows by their places in the input. It keeps the first error.
type sorter struct {
	ctx *sql.Context
	err error
}

// compare puts NULL before any value, or after it in a descending key.
func (s *sorter) compare(keys []key, a, b int) int {
	for _, k := range keys {
		if order := s.compareValues(k, k.values[a], k.values[b]); order != 0 {
			return order
		}
	}
	return 0
}

func (s *sorter) compareValues(k key, a, b any) (order int) {
	switch {
	case a != nil && b != nil:
		var err error
		order, err = k.typ.Compare(s.ctx, a, b)
		s.err = cmp.Or(s.err, err)
	case a != nil:
		order = 1
	case b != nil:
		order = -1
	}
	if k.descending {
		return -order
	}
	return order
}

func (s *sorter) key(e sql.Expression, order sql.SortOrder, rows []sql.Row) key {
	values, err := evalAll(s.ctx, e, rows)
	s.err = cmp.Or(s.err, err)
	return key{values: values, typ: e.Type(s.ctx), descending: order == sql.Descending}
}

// runs splits sorted places wherever the keys change.
func (s *sorter) runs(keys []key, places []int) []span {
	var runs []span
	from := 0
	for to := 1; to <= len(places); to++ {
		if to == len(places) || s.compare(keys, places[from], places[to]) != 0 {
			runs = append(runs, span{from, to})
			from = to
		}
	}
	return runs
}

// divide sorts rows into the partitions of a window.
func divide(ctx *sql.Context, window *sql.WindowDefinition, rows []sql.Row) ([]*partition, error) {
	s := &sorter{ctx: ctx}
	var keys []key
	for _, e := range window.PartitionBy {
		keys = append(keys, s.key(e, sql.Ascending, rows))
	}
	for _, by := range window.OrderBy {
		keys = append(keys, s.key(by.Expr, by.Order, rows))
	}
	if s.err != nil {
		return nil, s.err
	}

	places := make([]int, len(rows))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Or(s.compare(keys, a, b), cmp.Compare(a, b)) })

	var partitions []*partition
	for _, run := range s.runs(keys[:len(window.PartitionBy)], places) {
		p := &partition{places: places[run.from:run.to]}
		for _, peers := range s.runs(keys[len(window.PartitionBy):], p.places) {
			for _, place := range p.places[peers.from:peers.to] {
				p.rows = append(p.rows, rows[place])
				p.peers = append(p.peers, peers)
			}
		}
		partitions = append(partitions, p)
	}
	return partitions, cmp.Or(s.err, ctx.Err())
}
