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

// BatchesVariable is the system variable column_batches. If it is OFF, every query runs row by row.
var BatchesVariable sql.SystemVariable = &sql.MysqlSystemVariable{
	Name:    batchesName,
	Scope:   sql.GetMysqlScope(sql.SystemVariableScope_Both),
	Dynamic: true,
	Type:    types.NewSystemBoolType(batchesName),
	Default: int8(1),
}

// InstallBatches makes a builder hand filters and groupings to the package columnar, where it can.
// That package works on many values of a column at once, and go-mysql-server on one row at a time.
func InstallBatches(builder *rowexec.BaseBuilder) {
	builder.PriorityBuilder = batchBuilder{byRow: builder}
}

type batchBuilder struct{ byRow sql.NodeExecBuilder }

// Build returns nil for a node that it leaves to go-mysql-server.
func (b batchBuilder) Build(ctx *sql.Context, n sql.Node, outer sql.Row) (sql.RowIter, error) {
	switch n := n.(type) {
	case *plan.DescribeQuery:
		labelled, same, err := eachNode(ctx, n.Child, label)
		if same || err != nil {
			return nil, err
		}
		described := *n
		described.Child = labelled
		return b.byRow.Build(ctx, &described, outer)
	case onBatches:
		return b.byRow.Build(ctx, n.Node, outer)
	}
	if p := planBatches(ctx, n); p != nil {
		return p.rows(ctx)
	}
	return nil, nil
}

// A batchPlan runs a filter on a table, or a GROUP BY on a table or on such a filter.
type batchPlan struct {
	columnar.Scan

	aggregate *columnar.Aggregate // nil without GROUP BY
	table     *table
	layout    rowLayout
	prefix    sql.Row // the outer query's row, which in a subquery comes before the table's
}

// planBatches returns nil if a node cannot run on column batches.
func planBatches(ctx *sql.Context, n sql.Node) *batchPlan {
	p := &batchPlan{}
	groupBy, isGroupBy := n.(*plan.GroupBy)
	if isGroupBy {
		n = groupBy.Child
		if labelled, ok := n.(onBatches); ok {
			n = labelled.Node
		}
	}
	if filter, ok := n.(*plan.Filter); ok {
		p.Filter = filter.Expression
		n = filter.Child
	}
	if !isGroupBy && p.Filter == nil {
		return nil
	}

	own, ok := p.findTable(n)
	if !ok || !batchesEnabled(ctx) {
		return nil
	}
	p.describeScan(ctx, own)

	if isGroupBy {
		p.aggregate = p.Aggregate(ctx, groupBy.SelectDeps, groupBy.GroupByExprs)
		if p.aggregate == nil {
			return nil
		}
	}
	if !p.Supports(ctx, p.Filter) {
		return nil
	}
	return p
}

func batchesEnabled(ctx *sql.Context) bool {
	on, err := ctx.GetSessionVariable(ctx, batchesName)
	return err == nil && on == int8(1)
}

// findTable sets p.table and p.prefix, and returns the ids of the table's columns. It reports false
// if n is not a stored table.
func (p *batchPlan) findTable(n sql.Node) (sql.ColSet, bool) {
	var own sql.ColSet
	for {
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
			return own, p.table != nil && p.table.stored != nil
		default:
			return own, false
		}
	}
}

// describeScan tells the package columnar what to read of p.table, whose columns have the ids own.
func (p *batchPlan) describeScan(ctx *sql.Context, own sql.ColSet) {
	p.layout = p.table.rowLayout(ScopeOf(ctx).Zone)
	p.Table = p.table.stored
	p.Fields = p.layout.fields
	p.Hint = p.table.hint
	p.Zone = p.layout.zone
	p.Column = func(column *expression.GetField) int {
		if !own.Contains(column.Id()) {
			return -1
		}
		return slices.IndexFunc(p.Fields, func(f iceberg.NestedField) bool {
			return strings.EqualFold(f.Name, column.Name())
		})
	}
}

func (p *batchPlan) rows(ctx *sql.Context) (sql.RowIter, error) {
	scope := ScopeOf(ctx)
	if p.aggregate == nil {
		key := replayKey{table: p.table, filter: p.Filter.String()}
		return scope.scan(ctx, key, p.prefix, p.Rows(ctx, p.layout.row)), nil
	}

	row, err := p.aggregate.FromMetadata(ctx)
	if row != nil || err != nil {
		return sql.RowsToRowIter(row), err
	}
	return scope.iterate(nil, p.aggregate.Rows(ctx)), nil
}

// An onBatches node shows in EXPLAIN that the node it holds runs on column batches.
type onBatches struct{ sql.Node }

// label wraps a node in onBatches if it will run that way.
func label(ctx *sql.Context, n sql.Node) (sql.Node, transform.TreeIdentity, error) {
	if planBatches(ctx, n) == nil {
		return n, transform.SameTree, nil
	}
	return onBatches{n}, transform.NewTree, nil
}

func (onBatches) Children() []sql.Node { return nil }

func (n onBatches) String() string { return withLabel(n.Node.String()) }

func (n onBatches) Describe(ctx *sql.Context, options sql.DescribeOptions) string {
	return withLabel(sql.Describe(ctx, n.Node, options))
}

// withLabel adds the label to the first line of a plan's text.
func withLabel(tree string) string { return strings.Replace(tree, "\n", " (on column batches)\n", 1) }
