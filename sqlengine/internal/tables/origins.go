package tables

import (
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
)

// Origins returns, for each column of a query, the Iceberg field that it copies. CREATE TABLE ... AS
// keeps the types of such columns, which their SQL types would lose. The MIN or MAX of a field, and a
// CAST to a decimal, have only a Type. Any other computed column has the zero field. The query must
// be bound, but not yet analyzed.
func Origins(ctx *sql.Context, query sql.Node) []iceberg.NestedField {
	t := tracer{ctx: ctx, byID: map[sql.ColumnId]iceberg.NestedField{}}
	fields := t.outputs(query)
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

// outputs returns the origins of a node's columns, and remembers them for the nodes above it.
func (t tracer) outputs(node sql.Node) []iceberg.NestedField {
	var fields []iceberg.NestedField
	for _, child := range node.Children() {
		fields = append(fields, t.outputs(child)...)
	}
	switch n := node.(type) {
	case *plan.ResolvedTable:
		if stored, ok := n.UnderlyingTable().(*table); ok {
			fields = make([]iceberg.NestedField, len(stored.columns)) // _file and _pos copy no field.
			copy(fields, stored.fields)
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

// common takes the origins of both halves of a UNION, and keeps those on whose types the halves agree.
func common(both []iceberg.NestedField, width int) []iceberg.NestedField {
	fields := make([]iceberg.NestedField, width)
	if len(both) != 2*width {
		return fields
	}
	for i := range width {
		left := both[i]
		right := both[width+i]
		if left.Type != nil && right.Type != nil && typeName(left.Type) == typeName(right.Type) {
			fields[i] = left
		}
	}
	return fields
}

// origin is like outputs for one expression.
func (t tracer) origin(e sql.Expression) iceberg.NestedField {
	var f iceberg.NestedField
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
