package grouping

import (
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/sinter/sinter/sqlengine/internal/memory"
)

// asConcatenation returns a UNION ALL of the operation's rows, as this package finds them, and an
// empty table. The engine runs that node, and so still applies the operation's ORDER BY and LIMIT.
func asConcatenation(node *plan.SetOp) sql.Node {
	empty := plan.NewEmptyTableWithSchema(nil)
	all := *node
	all.SetOpType = plan.UnionType
	all.Distinct = false
	all.BinaryNode = plan.NewSetOp(plan.UnionType, combined{node}, empty, false, nil, nil, nil).BinaryNode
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
	return &matchedRows{RowIter: left, right: right, keepMatched: c.SetOpType == plan.IntersectType}, nil
}

// matchedRows pairs each row on the left with an equal one on the right. For INTERSECT it passes
// on the rows that find a partner, and for EXCEPT those that do not.
type matchedRows struct {
	sql.RowIter
	right       func(*sql.Context) (sql.RowIter, error)
	keepMatched bool
	unpaired    map[uint64]int // how many rows on the right have each hash and no partner yet
	holding     memory.Holding
}

func (m *matchedRows) Next(ctx *sql.Context) (sql.Row, error) {
	if m.unpaired == nil {
		if err := m.readRight(ctx); err != nil {
			return nil, err
		}
	}
	for {
		row, id, err := nextHashed(ctx, m.RowIter)
		if err != nil {
			return nil, err
		}
		matched := m.unpaired[id] > 0
		if matched {
			m.unpaired[id]--
		}
		if matched == m.keepMatched {
			return row, nil
		}
	}
}

func (m *matchedRows) readRight(ctx *sql.Context) (err error) {
	rows, err := m.right(ctx)
	if err != nil {
		return err
	}
	defer func() {
		closeErr := rows.Close(ctx)
		if err == nil {
			err = closeErr
		}
	}()

	m.unpaired = map[uint64]int{}
	for {
		_, id, err := nextHashed(ctx, rows)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		m.unpaired[id]++
		if m.unpaired[id] == 1 {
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
