package tables

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/sqlengine/internal/columnar"
)

const batchesName = "column_batches"

// BatchesVariable is the system variable that, if OFF, leaves every query to the row engine.
var BatchesVariable sql.SystemVariable = &sql.MysqlSystemVariable{
	Name: batchesName, Scope: sql.GetMysqlScope(sql.SystemVariableScope_Both), Dynamic: true,
	Type: types.NewSystemBoolType(batchesName), Default: int8(1),
}

// InstallBatches makes a builder run on column batches what can be.
func InstallBatches(base *rowexec.BaseBuilder) { base.PriorityBuilder = batchBuilder{base} }

type batchBuilder struct{ base sql.NodeExecBuilder }

// Build returns nil for a node that it leaves to the row engine.
func (b batchBuilder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	switch n := n.(type) {
	case *plan.DescribeQuery:
		labelled, same, err := eachNode(ctx, n.Child, label)
		if same || err != nil {
			return nil, err
		}
		described := *n
		described.Child = labelled
		return b.base.Build(ctx, &described, outer)
	case onBatches:
		return b.base.Build(ctx, n.Node, outer)
	}
	if p := planBatches(ctx, n); p != nil {
		return p.rows(ctx)
	}
	return nil, nil
}

// A batchPlan is a filter on a table, or a GROUP BY on either.
type batchPlan struct {
	columnar.Scan
	aggregate *columnar.Aggregate // may be nil
	table     *table
	reading   reading
	prefix    sql.Row // the outer query's row, which in a subquery comes before the table's
}

func planBatches(ctx *sql.Context, n sql.Node) *batchPlan {
	p := &batchPlan{}
	groupBy, isGroupBy := n.(*plan.GroupBy)
	if isGroupBy {
		n = groupBy.Child
		if isLabel(n) {
			n = n.(onBatches).Node
		}
	}
	if filter, ok := n.(*plan.Filter); ok {
		p.Filter = filter.Expression
		n = filter.Child
	}
	if !isGroupBy && p.Filter == nil || !p.findTable(ctx, n) {
		return nil
	}
	if on, err := ctx.GetSessionVariable(ctx, batchesName); err != nil || on != int8(1) {
		return nil
	}
	if isGroupBy {
		p.aggregate = p.Aggregate(ctx, groupBy.SelectDeps, groupBy.GroupByExprs)
	}
	if isGroupBy && p.aggregate == nil || !p.Supports(ctx, p.Filter) {
		return nil
	}
	return p
}

// findTable reports whether n is a stored table.
func (p *batchPlan) findTable(ctx *sql.Context, n sql.Node) bool {
	var own sql.ColSet
	for p.table == nil {
		if source, ok := n.(plan.TableIdNode); ok && own.Empty() {
			own = source.Columns()
		}
		switch node := n.(type) {
		case *plan.TableAlias:
			n = node.Child
		case *plan.PrependNode:
			n = node.Child
			p.prefix = slices.Concat(p.prefix, node.Row)
		case *plan.ResolvedTable:
			p.table, _ = node.UnderlyingTable().(*table)
			if p.table == nil || p.table.stored == nil {
				return false
			}
		default:
			return false
		}
	}
	p.reading = p.table.reading(ScopeOf(ctx).Zone)
	p.Table = p.table.stored
	p.Fields = p.reading.fields
	p.Hint = p.table.hint
	p.Zone = p.reading.zone
	p.Column = func(column *expression.GetField) int {
		if !own.Contains(column.Id()) {
			return -1
		}
		return slices.IndexFunc(p.Fields, func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, column.Name()) })
	}
	return true
}

func (p *batchPlan) rows(ctx *sql.Context) (sql.RowIter, error) {
	if p.aggregate == nil {
		return ScopeOf(ctx).scan(replayKey{p.table, p.Filter.String()}, p.prefix, p.Rows(ctx, p.reading.row)), nil
	}
	if row, err := p.aggregate.FromMetadata(ctx); row != nil || err != nil {
		return sql.RowsToRowIter(row), err
	}
	return ScopeOf(ctx).iterate(nil, p.aggregate.Rows(ctx)), nil
}

// An onBatches node shows in EXPLAIN that the node it holds runs on column batches.
type onBatches struct{ sql.Node }

func isLabel(n sql.Node) bool {
	_, ok := n.(onBatches)
	return ok
}

func label(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	if planBatches(ctx, n) == nil {
		return n, transform.SameTree, nil
	}
	return onBatches{n}, transform.NewTree, nil
}

func (onBatches) Children() []sql.Node { return nil }

func (n onBatches) String() string { return labelled(n.Node.String()) }

func (n onBatches) Describe(ctx *sql.Context, options sql.DescribeOptions) string {
	return labelled(sql.Describe(ctx, n.Node, options))
}

func labelled(tree string) string { return strings.Replace(tree, "\n", " (on column batches)\n", 1) }
