// Package layout maps an Iceberg schema to Parquet columns, as Iceberg's Java library does, and binds those columns
// to the ones of a file that may have been written under an older schema.
//
// A [Layout] is the table's side: a tree of fields whose leaves are the columns to write. A [File] is the schema that
// an input really has. Iceberg matches the two by field id and not by name, so since the file was written, fields
// may have been renamed, reordered, added, dropped, widened or made optional. [Layout.Bind] reduces all of that to one
// [Binding] for each leaf: an input column, a table that translates its definition levels, and perhaps a conversion
// of its values. A [Translator] applies the table to a batch. So no row has to be assembled to rewrite a file.
//
// A variant has several leaves, and files may differ in which: see [Shredding]. Those that an input shares with the
// layout are bound like any other, and a [Reshredding] says how the rest are made.
//
// Package column explains entries, and their definition and repetition levels.
package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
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
	Variant
)

// A Node is a field of the schema.
type Node struct {
	Field iceberg.NestedField
	// Name is the field's full, dotted name.
	Name string
	Kind Kind
	// Def is the lowest definition level at which the field is not NULL.
	Def byte
	// Rep is the number of lists and maps around the field.
	Rep      byte
	Children []*Node
	// The leaves at and under the node are Layout.Leaves[First:End].
	First, End int
	// Pair has the value of a Variant. Its metadata is the leaf First.
	Pair *Pair

	// pairGroup says that the node is the group of a shredded field or element.
	pairGroup bool
}

// A Leaf is a primitive field or a part of a variant, and so a Parquet column.
type Leaf struct {
	*Node
	Type column.Type
	// Path is the column's path in the Parquet schema.
	Path []string
	// Variant is the field that the leaf is a part of, or nil. Such a leaf has no field id.
	Variant *Node
	// nodes leads from a top-level field down to the leaf.
	nodes []*Node
}

// Owner returns the field of the schema that the leaf is, or is a part of.
func (l *Leaf) Owner() *Node { return cmp.Or(l.Variant, l.Node) }

// A Layout is the Parquet form of a schema.
type Layout struct {
	Fields   []*Node // the top-level fields
	Leaves   []Leaf
	Variants []*Node        // the variant fields, at any depth
	Elements []meta.Element // the schema as a footer stores it

	schema     *iceberg.Schema
	shreddings Shreddings
	// schemaJSON encodes the schema on first use. A layout may serve many files, or only be read.
	schemaJSON func() ([]byte, error)
}

// New returns the layout of a schema, whose variants are plain.
func New(schema *iceberg.Schema) (*Layout, error) { return NewShredded(schema, nil) }

// NewShredded returns the layout of a schema, whose variants are shredded as given.
func NewShredded(schema *iceberg.Schema, shreddings Shreddings) (*Layout, error) {
	l := &Layout{schema: schema, shreddings: shreddings, Elements: []meta.Element{{Name: "table"}}}
	l.schemaJSON = sync.OnceValues(func() ([]byte, error) { return json.Marshal(schema) })
	root := &Node{Kind: Struct}
	stored, err := l.addChildren(root, schema.Fields(), ancestry{})
	if err != nil {
		return nil, err
	}
	l.Fields = root.Children
	l.Elements[0].Children = thrift.New(stored)
	return l, nil
}

// Schema returns the schema that l is the layout of.
func (l *Layout) Schema() *iceberg.Schema { return l.schema }

// KeyValues returns the footer's key-value metadata.
func (l *Layout) KeyValues() ([]format.KeyValue, error) {
	b, err := l.schemaJSON()
	if err != nil {
		return nil, fmt.Errorf("encode schema: %w", err)
	}
	return []format.KeyValue{{Key: "iceberg.schema", Value: string(b)}}, nil
}

// An ancestry leads from a top-level field down to a node.
type ancestry struct {
	nodes []*Node
	// path has their names in the Parquet schema, and also that of the repeated group in each list and map.
	path []string
}

// extend returns the ancestry of a child. It shares no spare capacity with a.
func (a ancestry) extend(child *Node) ancestry {
	return ancestry{
		nodes: append(slices.Clip(a.nodes), child),
		path:  append(slices.Clip(a.path), sanitize(child.Field.Name)),
	}
}

// addChildren adds the fields under parent. It returns how many are stored, which those of unknown type are not.
func (l *Layout) addChildren(parent *Node, fields []iceberg.NestedField, a ancestry) (int32, error) {
	var stored int32
	for _, f := range fields {
		n := &Node{Field: f, Name: f.Name, Def: parent.Def, Rep: parent.Rep, First: len(l.Leaves)}
		if parent.Name != "" {
			n.Name = parent.Name + "." + f.Name
		}
		if parent.Kind != Struct {
			// A list or map has one level that says that it is not empty, and one for its further elements.
			n.Def++
			n.Rep++
		}
		if !f.Required {
			n.Def++
		}

		if err := l.add(n, a.extend(n)); err != nil {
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

// add adds the elements and leaves of a node, with which a ends.
func (l *Layout) add(n *Node, a ancestry) error {
	if len(a.path) > maxDepth {
		return fault.Errorf(fault.ErrUnsupported, "column %s is nested more than %d levels deep", n.Name, maxDepth)
	}
	e := meta.Element{
		Name:       a.path[len(a.path)-1],
		ID:         thrift.New(int32(n.Field.ID)),
		Repetition: thrift.New(format.Optional),
	}
	if n.Field.Required {
		e.Repetition.Set(format.Required)
	}

	switch t := n.Field.Type.(type) {
	case iceberg.UnknownType:
		return nil
	case iceberg.NestedType:
		return l.addGroup(n, t, e, a)
	case iceberg.VariantType:
		return l.addVariant(n, e, a)
	}

	if !setType(&e, n.Field.Type) {
		return fault.Errorf(fault.ErrUnsupported,
			"column %s has type %s, which Sinter cannot read or write", n.Name, n.Field.Type)
	}
	l.Elements = append(l.Elements, e)
	l.Leaves = append(l.Leaves, Leaf{Node: n, Type: columnType(&e, n.Rep, n.Def), Path: a.path, nodes: a.nodes})
	return nil
}

// addGroup adds a struct, list or map. Parquet stores a list or map as a group around one repeated group, which
// holds the element, or the key and the value.
func (l *Layout) addGroup(n *Node, t iceberg.NestedType, e meta.Element, a ancestry) error {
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
		a.path = append(a.path, repeated)
	}

	at := len(l.Elements)
	l.Elements = append(l.Elements, e)
	stored, err := l.addChildren(n, t.Fields(), a)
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
		r := rune(unit)
		switch {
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
