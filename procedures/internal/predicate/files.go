package predicate

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// fileSchema has the hidden columns by which Trino describes the data file of a row.
var fileSchema = iceberg.NewSchema(0,
	iceberg.NestedField{ID: 1, Name: "$path", Type: iceberg.PrimitiveTypes.String},
	iceberg.NestedField{ID: 2, Name: "$partition", Type: iceberg.PrimitiveTypes.String},
	iceberg.NestedField{ID: 3, Name: modifiedColumn, Type: iceberg.PrimitiveTypes.TimestampTz},
)

const modifiedColumn = "$file_modified_time"

// A File has the values of the hidden columns for one data file.
type File struct {
	Path      string
	Partition string // as its directory would be named
	Modified  time.Time
}

// A FileCondition is the part of a predicate that tests files, and not their rows.
type FileCondition struct {
	// NeedsTime says that Holds looks at File.Modified, which costs a request to the store.
	NeedsTime bool

	evaluate func(iceberg.StructLike) (bool, error)
}

// Holds reports whether a file meets the condition. Trino sees its time in milliseconds.
func (c *FileCondition) Holds(f File) (bool, error) {
	modified := iceberg.Timestamp(f.Modified.Truncate(time.Millisecond).UnixMicro())
	return c.evaluate(fileRow{f.Path, f.Partition, modified})
}

type fileRow []any

func (r fileRow) Size() int        { return len(r) }
func (r fileRow) Get(i int) any    { return r[i] }
func (r fileRow) Set(i int, v any) { r[i] = v }

// conditions translates each term of a conjunction, as a condition either on rows or on files.
func (tr translator) conditions(node ast.ExprNode) (Predicate, error) {
	onFiles := tr
	onFiles.columns = columnsOf(fileSchema)
	rows := allRows
	files := allRows
	var hidden []string
	for _, term := range conjuncts(node) {
		names := &columnNames{}
		term.Accept(names)
		ofFile := slices.DeleteFunc(slices.Clone(names.found), func(name string) bool {
			return len(tr.columns.matching(name)) > 0 || len(onFiles.columns.matching(name)) == 0
		})

		reader, target := tr, &rows
		if len(ofFile) > 0 {
			reader, target = onFiles, &files
			hidden = append(hidden, ofFile...)
		}
		if len(ofFile) > 0 && slices.ContainsFunc(names.found, tr.hasColumn) {
			return Predicate{}, fmt.Errorf("a condition on %q can be joined with one on rows only by AND", ofFile[0])
		}
		e, err := reader.rowsWhere(term, true)
		if err != nil {
			return Predicate{}, err
		}
		*target = iceberg.NewAnd(*target, e)
	}
	if hidden == nil {
		return Predicate{Rows: rows}, nil
	}

	evaluate, err := iceberg.ExpressionEvaluator(fileSchema, files, true)
	isTime := func(name string) bool { return onFiles.columns.matching(name)[0].name == modifiedColumn }
	condition := &FileCondition{NeedsTime: slices.ContainsFunc(hidden, isTime), evaluate: evaluate}
	return Predicate{Rows: rows, Files: condition}, err
}

func (tr translator) hasColumn(name string) bool { return len(tr.columns.matching(name)) > 0 }

func conjuncts(node ast.ExprNode) []ast.ExprNode {
	if n, ok := unwrap(node).(*ast.BinaryOperationExpr); ok && n.Op == opcode.LogicAnd {
		return append(conjuncts(n.L), conjuncts(n.R)...)
	}
	return []ast.ExprNode{node}
}

// columnNames is an ast.Visitor that collects the names of columns.
type columnNames struct{ found []string }

func (c *columnNames) Enter(node ast.Node) (ast.Node, bool) {
	if n, ok := node.(*ast.ColumnNameExpr); ok {
		c.found = append(c.found, n.Name.OrigColName())
	}
	return node, false
}

func (c *columnNames) Leave(node ast.Node) (ast.Node, bool) { return node, true }
