package memory

import (
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/iters"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
)

// HashEntry is about the bytes that it takes to remember a row by its hash.
const HashEntry = 48

// listGrowth is what each row adds while the list that keeps it grows, and so is in memory twice.
const listGrowth = 32

// allRows is the limit for a node that keeps every row of its input.
const allRows = math.MaxInt64

// Meter returns a copy of an analyzed plan that counts the rows that its nodes keep.
func Meter(ctx *sql.Context, n sql.Node) (sql.Node, error) {
	n, _, err := transform.NodeWithOpaque(ctx, n, meterWithSubqueries)
	return n, err
}

// meterWithSubqueries meters one node, and the subqueries in its expressions.
func meterWithSubqueries(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	n, same, err := transform.OneNodeExpressions(ctx, n, meterSubquery)
	if err != nil {
		return nil, same, err
	}
	metered, err := meterNode(ctx, n)
	if metered == nil {
		return n, same, err
	}
	return metered, transform.NewTree, err
}

func meterSubquery(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	subquery, ok := e.(*plan.Subquery)
	if !ok {
		return e, transform.SameTree, nil
	}
	query, err := Meter(ctx, subquery.Query)
	return subquery.WithQuery(countRows(query, allRows)), transform.NewTree, err
}

// meterNode returns a node that counts what n keeps, or nil if n keeps no rows.
// Package grouping counts for the nodes that it runs.
func meterNode(ctx *sql.Context, n sql.Node) (sql.Node, error) {
	switch n := n.(type) {
	case *plan.Sort, *plan.Window, *plan.CachedResults, *plan.HashLookup:
		return countInputs(ctx, n, allRows)
	case *plan.TopN:
		limit, err := iters.GetInt64Value(ctx, n.Limit)
		if err != nil {
			return nil, err
		}
		return countInputs(ctx, n, limit)
	case *plan.RecursiveCte:
		metered, err := countInputs(ctx, n, allRows)
		if len(n.Union().SortConditions) > 0 {
			return countRows(metered, allRows), err
		}
		return metered, err
	case *plan.SetOp:
		if len(n.SortConditions) > 0 {
			return countInputs(ctx, n, allRows)
		}
	}
	return nil, nil
}

// countInputs counts the rows that go into a node, up to limit from each input.
func countInputs(ctx *sql.Context, n sql.Node, limit int64) (sql.Node, error) {
	var inputs []sql.Node
	for _, child := range n.Children() {
		if _, counted := child.(*plan.CachedResults); !counted {
			child = countRows(child, limit)
		}
		inputs = append(inputs, child)
	}
	return n.WithChildren(ctx, inputs...)
}

// countRows counts the rows that come out of a node, up to limit.
func countRows(n sql.Node, limit int64) sql.Node {
	return &countingNode{Node: n, limit: limit, holding: new(Holding)}
}

// A countingNode passes on the rows of another node, and counts their size. The engine copies
// a subquery's plan for each run, so the copies share one holding, which each run starts anew.
type countingNode struct {
	sql.Node
	limit   int64
	holding *Holding
}

var _ sql.ExecBuilderNode = (*countingNode)(nil)

func (k *countingNode) Children() []sql.Node { return []sql.Node{k.Node} }

func (k *countingNode) WithChildren(_ *sql.Context, children ...sql.Node) (sql.Node, error) {
	if len(children) != 1 {
		return nil, sql.ErrInvalidChildrenNumber.New(k, len(children), 1)
	}
	changed := *k
	changed.Node = children[0]
	return &changed, nil
}

func (k *countingNode) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, k.Node)
}

func (k *countingNode) BuildRowIter(ctx *sql.Context, b sql.NodeExecBuilder, outer sql.Row) (sql.RowIter, error) {
	k.holding.Free(ctx)
	rows, err := b.Build(ctx, k.Node, outer)
	return &countingRows{RowIter: rows, node: k}, err
}

type countingRows struct {
	sql.RowIter
	node *countingNode
	seen int64
}

func (r *countingRows) Next(ctx *sql.Context) (sql.Row, error) {
	row, err := r.RowIter.Next(ctx)
	r.seen++
	if err != nil || r.seen > r.node.limit {
		return row, err
	}
	// A scan notices a cancelled query, but rows that come from memory pass through none.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return row, r.node.holding.Add(ctx, Size(row)+listGrowth)
}
