package grouping

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// distinctRecursion runs a recursive UNION as a UNION ALL whose steps leave out the rows of earlier ones.
func distinctRecursion(
	ctx *sql.Context, b sql.NodeExecBuilder, node *plan.RecursiveCte, outer sql.Row,
) (sql.RowIter, error) {
	seen := newRowSet()
	left := step{Node: node.Left(), seen: seen}
	right := step{Node: node.Right(), seen: seen}
	union := node.Union()
	all := plan.NewRecursiveCte(left, right, node.Name(), node.ColumnNames, false, union.Limit, union.SortConditions)

	rows, err := b.Build(ctx, all.WithSchema(node.Schema(ctx)).WithWorking(node.Working), outer)
	if err != nil {
		return nil, err
	}
	return freeOnClose{RowIter: rows, seen: seen}, nil
}

// A step is one side of a recursive UNION. The engine builds the recursive side again for each round.
type step struct {
	sql.Node
	seen *rowSet
}

var _ sql.ExecBuilderNode = step{}

func (s step) BuildRowIter(ctx *sql.Context, b sql.NodeExecBuilder, outer sql.Row) (sql.RowIter, error) {
	rows, err := b.Build(ctx, s.Node, outer)
	if err != nil {
		return nil, err
	}
	return unseenRows{RowIter: rows, seen: s.seen}, nil
}
