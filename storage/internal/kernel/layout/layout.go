// Package layout maps an Iceberg schema to Parquet columns as Java does, and
// binds those columns to the ones of a file that an older schema wrote.
//
// Every kind of evolution comes down to one input column for each output
// column, a table that translates its definition levels, and perhaps a
// conversion of its values. So no row has to be assembled to rewrite a file.
package layout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// maxDepth bounds nesting, so that levels fit in a byte with room to spare.
const maxDepth = 100

// A Kind is the shape of a Node.
type Kind uint8

// The kinds of node. A field of type unknown is a Primitive without a leaf.
const (
	Primitive Kind = iota
	Struct
	List
	Map
)

// A Node is a field of the schema.
type Node struct {
	Field iceberg.NestedField
	// Name is the field's full, dotted name.
	Name string
	Kind Kind
	// Def is the definition level from which the field is not NULL, and Rep the
	// number of lists and maps around it.
	Def, Rep byte
	Children []*Node
	// First and End delimit the leaves at and under the node.
	First, End int
}

// A Leaf is a primitive field, and so a Parquet column.
type Leaf struct {
	*Node
	Type column.Type
	// Path is the column's path in the Parquet schema.
	Path []string
	// nodes leads from a top-level field down to the leaf.
	nodes []*Node
}

// A Layout is the Parquet form of a schema.
type Layout struct {
	Fields   []*Node
	Leaves   []Leaf
	Elements []meta.Element

	schema *iceberg.Schema
}

// New lays a schema out.
func New(schema *iceberg.Schema) (*Layout, error) {
	l := &Layout{schema: schema, Elements: []meta.Element{{Name: "table"}}}
	root := &Node{Kind: Struct}
	stored, err := l.addChildren(root, schema.Fields(), nil, nil)
	if err != nil {
		return nil, err
	}
	l.Fields = root.Children
	l.Elements[0].Children = thrift.New(stored)
	return l, nil
}

// KeyValues returns the footer's key-value metadata.
func (l *Layout) KeyValues() ([]format.KeyValue, error) {
	b, err := json.Marshal(l.schema)
	if err != nil {
		return nil, fmt.Errorf("encode schema: %w", err)
	}
	return []format.KeyValue{{Key: "iceberg.schema", Value: string(b)}}, nil
}

// addChildren adds the fields under parent, and returns how many are stored.
func (l *Layout) addChildren(parent *Node, fields []iceberg.NestedField, nodes []*Node, path []string) (stored int32, err error) {
	for _, f := range fields {
		n := &Node{Field: f, Name: f.Name, Def: parent.Def, Rep: parent.Rep, First: len(l.Leaves)}
		if parent.Name != "" {
			n.Name = parent.Name + "." + f.Name
		}
		if parent.Kind != Struct {
			n.Def++
			n.Rep++
		}
		if !f.Required {
			n.Def++
		}
		if err := l.add(n, append(slices.Clip(nodes), n), append(slices.Clip(path), sanitize(f.Name))); err != nil {
			return 0, err
		}
		n.End = len(l.Leaves)
		if n.End > n.First {
			stored++
		}
		parent.Children = append(parent.Children, n)
	}
	return stored, nil
}

func (l *Layout) add(n *Node, nodes []*Node, path []string) error {
	if len(path) > maxDepth {
		return fault.Errorf(fault.ErrUnsupported, "column %s is nested more than %d levels deep", n.Name, maxDepth)
	}
	e := meta.Element{Name: path[len(path)-1], ID: thrift.New(int32(n.Field.ID)), Repetition: thrift.New(format.Optional)}
	if n.Field.Required {
		e.Repetition.Set(format.Required)
	}
	switch t := n.Field.Type.(type) {
	case iceberg.UnknownType:
		return nil
	case iceberg.NestedType:
		return l.addGroup(n, t, e, nodes, path)
	}
	if !describe(&e, n.Field.Type) {
		return fault.Errorf(fault.ErrUnsupported, "column %s has type %s, which Sinter cannot read or write", n.Name, n.Field.Type)
	}
	l.Elements = append(l.Elements, e)
	l.Leaves = append(l.Leaves, Leaf{Node: n, Type: columnType(&e, n.Rep, n.Def), Path: path, nodes: nodes})
	return nil
}

func (l *Layout) addGroup(n *Node, t iceberg.NestedType, e meta.Element, nodes []*Node, path []string) error {
	repeated := ""
	switch t.(type) {
	case *iceberg.ListType:
		n.Kind = List
		repeated = "list"
		annotate(&e, &format.ListType{}, deprecated.List)
	case *iceberg.MapType:
		n.Kind = Map
		repeated = "key_value"
		annotate(&e, &format.MapType{}, deprecated.Map)
	default:
		n.Kind = Struct
	}
	if n.Kind != Struct {
		e.Children.Set(1)
		l.Elements = append(l.Elements, e)
		e = meta.Element{Name: repeated, Repetition: thrift.New(format.Repeated)}
		path = append(path, repeated)
	}
	at := len(l.Elements)
	l.Elements = append(l.Elements, e)
	stored, err := l.addChildren(n, t.Fields(), nodes, path)
	if err != nil {
		return err
	}
	if stored == 0 || (n.Kind == Map && stored != 2) {
		return fault.Errorf(fault.ErrUnsupported, "column %s has type %s, which Parquet cannot store", n.Name, t)
	}
	l.Elements[at].Children.Set(stored)
	return nil
}

// sanitize turns a name into a valid Avro name, as Java does for Parquet too.
func sanitize(name string) string {
	var b strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) {
		switch r := rune(unit); {
		case r == '_' || unicode.IsLetter(r) || (i > 0 && unicode.IsDigit(r)):
			b.WriteRune(r)
		case unicode.IsDigit(r):
			b.WriteString("_" + string(r))
		default:
			fmt.Fprintf(&b, "_x%X", r)
		}
	}
	return b.String()
}
