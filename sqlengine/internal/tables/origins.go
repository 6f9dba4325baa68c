package tables

import (
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// Origins returns, for each column of a query that is bound but not analyzed, the
// Iceberg field that it copies. Its MIN or MAX, and a CAST to a decimal, have only a
// Type. Any other computed column has the zero field.
func Origins(ctx *sql.Context, query sql.Node) []iceberg.NestedField {
	fields := tracer{ctx, map[sql.ColumnId]iceberg.NestedField{}}.outputs(query)
	if width := len(query.Schema(ctx)); len(fields) != width {
		return make([]iceberg.NestedField, width)
	}
	return fields
}

// A tracer follows columns up a plan by the ids that the binder gave them.
type tracer struct {
	ctx  *sql.Context
	byID map[sql.ColumnId]iceberg.NestedField
}

func (t tracer) outputs(node sql.Node) (fields []iceberg.NestedField) {
	for _, child := range node.Children() {
		fields = append(fields, t.outputs(child)...)
	}
	switch n := node.(type) {
	case *plan.ResolvedTable:
		if stored, ok := n.UnderlyingTable().(*table); ok {
			fields = stored.fields
		}
	case *plan.SetOp:
		fields = common(fields, len(n.Schema(t.ctx)))
	case *plan.RecursiveCte:
		fields = nil
	case sql.Projector:
		fields = nil
		for _, e := range n.ProjectedExprs() {
			fields = append(fields, t.origin(e))
		}
	}
	if n, ok := node.(plan.TableIdNode); ok && n.Columns().Len() == len(fields) {
		i := 0
		n.Columns().ForEach(func(id sql.ColumnId) {
			t.byID[id] = fields[i]
			i++
		})
	}
	return fields
}

// common keeps the fields on whose types the two halves of a UNION agree.
func common(both []iceberg.NestedField, width int) []iceberg.NestedField {
	fields := make([]iceberg.NestedField, width)
	for i := 0; i < width && len(both) == 2*width; i++ {
		if left, right := both[i], both[width+i]; left.Type != nil && right.Type != nil && typeName(left.Type) == typeName(right.Type) {
			fields[i] = left
		}
	}
	return fields
}

func (t tracer) origin(e sql.Expression) (f iceberg.NestedField) {
	switch e := e.(type) {
	case *expression.GetField:
		return t.byID[e.Id()]
	case *expression.Alias:
		f = t.origin(e.Child)
	case *expression.Convert:
		const maxPrecision = 38
		if d, ok := e.Type(t.ctx).(sql.DecimalType); ok && d.Precision() <= maxPrecision {
			f.Type = iceberg.DecimalTypeOf(int(d.Precision()), int(d.Scale()))
		}
	case sql.FunctionExpression:
		if name := e.FunctionName(); strings.EqualFold(name, "min") || strings.EqualFold(name, "max") {
			f.Type = t.origin(e.Children()[0]).Type
		}
	}
	if e, ok := e.(sql.IdExpression); ok && f.Type != nil && e.Id() != 0 {
		t.byID[e.Id()] = f
	}
	return f
}
