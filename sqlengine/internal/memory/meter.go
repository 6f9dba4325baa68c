package memory

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// HashEntry is what it takes to remember that a row was seen.
const HashEntry = 48

// Meter returns an analyzed plan that counts the rows that its nodes keep.
func Meter(ctx *sql.Context, n sql.Node) (sql.Node, error) {
	n, _, err := transform.NodeWithOpaque(ctx, n, func(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
		n, same, err := transform.OneNodeExpressions(ctx, n, meterSubquery)
		if err != nil {
			return nil, same, err
		}
		metered, err := meterNode(ctx, n)
		if metered == nil {
			return n, same, err
		}
		return metered, transform.NewTree, err
	})
	return n, err
}

func meterSubquery(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	subquery, ok := e.(*plan.Subquery)
	if !ok {
		return e, transform.SameTree, nil
	}
	query, err := Meter(ctx, subquery.Query)
	return subquery.WithQuery(keep(query, math.MaxInt64)), transform.NewTree, err
}

// meterNode returns nil for a node that streams. Package grouping counts for its own nodes.
func meterNode(ctx *sql.Context, n sql.Node) (sql.Node, error) {
	switch n := n.(type) {
	case *plan.Sort, *plan.Window, *plan.CachedResults, *plan.HashLookup:
		return keepInputs(ctx, n, math.MaxInt64)
	case *plan.TopN:
		limit, err := iters.GetInt64Value(ctx, n.Limit)
		if err != nil {
			return nil, err
		}
		return keepInputs(ctx, n, limit)
	case *plan.RecursiveCte:
		metered, err := keepInputs(ctx, n, math.MaxInt64)
		if union := n.Union(); len(union.SortConditions) > 0 {
			return keep(metered, math.MaxInt64), err
		}
		return metered, err
	case *plan.SetOp:
		if len(n.SortConditions) > 0 {
			return keepInputs(ctx, n, math.MaxInt64)
		}
	}
	return nil, nil
}

func keepInputs(ctx *sql.Context, n sql.Node, most int64) (sql.Node, error) {
	var inputs []sql.Node
	for _, child := range n.Children() {
		if _, counted := child.(*plan.CachedResults); !counted {
			child = keep(child, most)
		}
		inputs = append(inputs, child)
	}
	return n.WithChildren(ctx, inputs...)
}

// keep counts the first rows of a node in full.
func keep(n sql.Node, most int64) sql.Node {
	return &kept{Node: n, most: most, holding: new(Holding)}
}

// A kept node passes on the rows of another, and counts them. The engine copies
// a subquery's plan for each run, so the copies share one holding, which each run starts anew.
type kept struct {
	sql.Node
	most    int64
	holding *Holding
}

var _ sql.ExecBuilderNode = (*kept)(nil)

func (k *kept) Children() []sql.Node { return []sql.Node{k.Node} }

func (k *kept) WithChildren(_ *sql.Context, children ...sql.Node) (sql.Node, error) {
	if len(children) != 1 {
		return nil, sql.ErrInvalidChildrenNumber.New(k, len(children), 1)
	}
	changed := *k
	changed.Node = children[0]
	return &changed, nil
}

func (k *kept) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, k.Node)
}

func (k *kept) BuildRowIter(ctx *sql.Context, b sql.NodeExecBuilder, outer sql.Row) (sql.RowIter, error) {
	k.holding.Free(ctx)
	rows, err := b.Build(ctx, k.Node, outer)
	return &keptRows{RowIter: rows, node: k}, err
}

type keptRows struct {
	sql.RowIter
	node *kept
	seen int64
}

func (r *keptRows) Next(ctx *sql.Context) (sql.Row, error) {
	row, err := r.RowIter.Next(ctx)
	r.seen++
	if err != nil || r.seen > r.node.most {
		return row, err
	}
	if err := ctx.Err(); err != nil { // Rows that come from memory pass no scan, which would look.
		return nil, err
	}
	return row, r.node.holding.Add(ctx, Size(row))
}
