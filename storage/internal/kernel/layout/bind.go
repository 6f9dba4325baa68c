package layout

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// NoColumn is the Column of a Binding that needs nothing from the file.
const NoColumn = -1

// forbidden is the translation of a level that makes a required field NULL.
const forbidden = 0xff

// A Binding says how the entries of a Leaf come from a file.
type Binding struct {
	Leaf *Leaf
	// Column is the file's column to read, and From its type.
	Column int
	From   column.Type
	// Convert is nil when the values keep their bytes.
	Convert *column.Conversion
	// Legacy marks a representation that Iceberg's own writers do not use.
	Legacy bool
	// Rounded says that the file counts time more finely than the leaf can.
	Rounded bool
	// Verbatim says that the column's pages are valid pages of the leaf, and
	// SameOrder that its bounds were compared as the leaf's are.
	Verbatim, SameOrder bool
	// Absent says that the file lacks the leaf, or that a constant overrides it.
	// Column, if there is one, is then a neighbour whose levels give the shape of
	// the enclosing fields.
	Absent bool

	// defs translates definition levels, or is nil if they keep their meaning.
	defs []byte
	// An absent leaf has one entry, of definition level fillDef and value fill,
	// for each of the neighbour's whose repetition level is at most fillRep.
	fillDef, fillRep byte
	fill             []byte
}

type binder struct {
	layout       *Layout
	file         *File
	constants    map[int]any
	preferStored bool
	names        map[int][]string
	bindings     []Binding
}

// Bind returns a binding for each leaf. A field resolves to constants, then to the
// column with its id, then through mapping, then to its initial default, then to
// NULL. With preferStored, the column with its id comes before constants.
func (l *Layout) Bind(f *File, constants map[int]any, preferStored bool, mapping iceberg.NameMapping) ([]Binding, error) {
	if !f.hasIDs && len(mapping) == 0 {
		return nil, fault.Errorf(fault.ErrUnsupported, "its columns have no field ids, and the table has no schema.name-mapping.default")
	}
	b := binder{layout: l, file: f, constants: constants, preferStored: preferStored, bindings: make([]Binding, len(l.Leaves))}
	if len(mapping) > 0 {
		b.names = map[int][]string{}
		mappedNames(b.names, mapping)
	}
	return b.bindings, b.bindChildren(l.Fields, f.root, make([]*fileNode, 0, 8))
}

// bindChildren binds the fields under parent, to which the nodes of path lead.
func (b *binder) bindChildren(fields []*Node, parent *fileNode, path []*fileNode) error {
	for i, n := range fields {
		var err error
		switch found := b.find(n, i, parent); {
		case n.First == n.End:
		case found == nil:
			err = b.bindAbsent(n, path)
		case found.kind != n.Kind:
			err = fault.Errorf(fault.ErrUnsupported, "column %s is not stored as a %s", n.Name, n.Field.Type)
		case n.Kind == Primitive:
			err = b.bindLeaf(n.First, append(path, found))
		default:
			err = b.bindChildren(n.Children, found, append(path, found))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// find returns the file's counterpart of the i-th field under parent, if any.
func (b *binder) find(n *Node, i int, parent *fileNode) *fileNode {
	if parent.kind != Struct {
		return parent.children[i]
	}
	_, constant := b.constants[n.Field.ID]
	if constant && !b.preferStored {
		return nil
	}
	found := parent.byID(n.Field.ID, i)
	if found == nil && !constant {
		found = parent.byName(b.names[n.Field.ID])
	}
	if found != nil {
		// This is how some writers store a field while its type is unknown.
		if _, null := found.element.Logical.Value.(*format.NullType); null {
			return nil
		}
	}
	return found
}

func (b *binder) bindLeaf(i int, path []*fileNode) error {
	leaf := &b.layout.Leaves[i]
	from := path[len(path)-1]
	bd := Binding{Leaf: leaf, Column: from.column, From: columnType(from.element, from.rep, from.def)}
	if !bd.chooseConversion(from.element) {
		return fault.Errorf(fault.ErrUnsupported, "column %s is stored as %s %s, which cannot be read as %s",
			leaf.Name, bd.From.Physical, &from.element.Logical, leaf.Field.Type)
	}
	bd.defs = translateDefs(leaf, path, from.def, leaf.Def)
	same := from.def == leaf.Def
	for d, to := range bd.defs {
		same = same && int(to) == d
	}
	if same {
		bd.defs = nil
	}
	bd.Verbatim = same && bd.Convert == nil
	b.bindings[i] = bd
	return nil
}

// bindAbsent binds the leaves of n, which the struct at the end of path lacks.
func (b *binder) bindAbsent(n *Node, path []*fileNode) error {
	for i := n.First; i < n.End; i++ {
		bd := Binding{Leaf: &b.layout.Leaves[i], Column: NoColumn, Absent: true}
		if err := b.resolve(&bd, bd.Leaf.nodes[len(path):]); err != nil {
			return fmt.Errorf("column %s: %w", bd.Leaf.Name, err)
		}
		if len(path) > 0 && path[len(path)-1].def > 0 {
			parent := path[len(path)-1]
			from := b.file.columns[parent.column]
			bd.Column = from.column
			bd.From = columnType(from.element, from.rep, from.def)
			bd.fillRep = parent.rep
			bd.defs = translateDefs(bd.Leaf, path, from.def, bd.fillDef)
		}
		b.bindings[i] = bd
	}
	return nil
}

// resolve finds what stands in for the absent nodes that lead to a leaf.
func (b *binder) resolve(bd *Binding, absent []*Node) error {
	for _, n := range absent {
		value, constant := b.constants[n.Field.ID]
		if !constant {
			value = n.Field.InitialDefault
		}
		var err error
		switch {
		case n.Kind == Struct && (value != nil || b.holdsConstant(n)):
			continue
		case value == nil:
			bd.fillDef = nullLevel(n)
			return nil
		case n.Kind != Primitive:
			return fault.Errorf(fault.ErrUnsupported, "a list or map with an initial default is not supported")
		case constant:
			bd.fill, err = bd.Leaf.AppendValue(nil, narrowed(value, n.Field.Type))
		default:
			bd.fill, err = bd.Leaf.encodeDefault(value)
		}
		bd.fillDef = n.Def
		return err
	}
	return nil
}

// narrowed undoes the widening of a column in a constant, which has the column's
// newest type even when an old snapshot is read under its own schema.
func narrowed(value any, typ iceberg.Type) any {
	switch v := value.(type) {
	case int64:
		if isType[iceberg.Int32Type](typ) && int64(int32(v)) == v {
			return int32(v)
		}
	case float64:
		if isType[iceberg.Float32Type](typ) {
			return float32(v)
		}
	}
	return value
}

func (b *binder) holdsConstant(n *Node) bool {
	return b.constants[n.Field.ID] != nil || slices.ContainsFunc(n.Children, b.holdsConstant)
}

// nullLevel returns the definition level at which n is NULL.
func nullLevel(n *Node) byte {
	if n.Field.Required {
		return forbidden
	}
	return n.Def - 1
}

// translateDefs maps the definition levels up to maxDef of a column under path
// to those of leaf. Levels that define the whole path become defined.
func translateDefs(leaf *Leaf, path []*fileNode, maxDef, defined byte) []byte {
	defs := make([]byte, maxDef+1)
	for d := range maxDef + 1 {
		defs[d] = defined
		for i, from := range path {
			if d < from.def {
				defs[d] = nullLevel(leaf.nodes[i])
				break
			}
			if d == from.def && (from.kind == List || from.kind == Map) {
				defs[d] = leaf.nodes[i].Def // empty
				break
			}
		}
	}
	return defs
}
