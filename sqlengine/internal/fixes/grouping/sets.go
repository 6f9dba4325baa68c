package grouping

import (
	"cmp"
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// asConcatenation returns a UNION ALL of our rows and none, which leaves the
// operation's ORDER BY and LIMIT to the engine.
func asConcatenation(node *plan.SetOp) sql.Node {
	all := *node
	all.SetOpType = plan.UnionType
	all.Distinct = false
	all.BinaryNode = plan.NewSetOp(plan.UnionType, combined{node}, plan.NewEmptyTableWithSchema(nil), false, nil, nil, nil).BinaryNode
	return &all
}

// A combined node has the rows of a UNION, INTERSECT or EXCEPT.
type combined struct{ *plan.SetOp }

var _ sql.ExecBuilderNode = combined{}

func (c combined) BuildRowIter(ctx *sql.Context, b sql.NodeExecBuilder, outer sql.Row) (sql.RowIter, error) {
	left, err := b.Build(ctx, c.Left(), outer)
	if err != nil {
		return nil, err
	}
	right := func(ctx *sql.Context) (sql.RowIter, error) { return b.Build(ctx, c.Right(), outer) }
	if c.SetOpType == plan.UnionType {
		return distinct(&iters.UnionIter{Cur: left, NextIter: right}), nil
	}
	if c.Distinct {
		left = distinct(left)
	}
	return &matchedRows{RowIter: left, right: right, keep: c.SetOpType == plan.IntersectType}, nil
}

// matchedRows pairs each row with an equal one on the right, and passes on those
// that find a partner if keep is set, or else the others.
type matchedRows struct {
	sql.RowIter
	right   func(*sql.Context) (sql.RowIter, error)
	keep    bool
	free    map[uint64]int // partners, by hash
	holding memory.Holding
}

func (m *matchedRows) Next(ctx *sql.Context) (sql.Row, error) {
	if m.free == nil {
		if err := m.readRight(ctx); err != nil {
			return nil, err
		}
	}
	for {
		row, id, err := nextHashed(ctx, m.RowIter)
		if err != nil {
			return nil, err
		}
		matched := m.free[id] > 0
		if matched {
			m.free[id]--
		}
		if matched == m.keep {
			return row, nil
		}
	}
}

func (m *matchedRows) readRight(ctx *sql.Context) (err error) {
	rows, err := m.right(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Close(ctx)) }()
	m.free = map[uint64]int{}
	for {
		_, id, err := nextHashed(ctx, rows)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		m.free[id]++
		if m.free[id] == 1 {
			if err := m.holding.Add(ctx, memory.HashEntry); err != nil {
				return err
			}
		}
	}
}

func (m *matchedRows) Close(ctx *sql.Context) error {
	m.holding.Free(ctx)
	return m.RowIter.Close(ctx)
}
