package layout

import (
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// NoColumn is the Column of a Binding that needs nothing from the file.
const NoColumn = -1

// forbidden is what a definition level translates to if it would make a required field NULL.
const forbidden = 0xff

// A Binding says how the entries of a Leaf come from a file.
type Binding struct {
	Leaf *Leaf
	// Column is the index of the file's column to read, and From is its type.
	Column int
	From   column.Type
	// Convert is nil if the values keep their bytes.
	Convert *column.Conversion
	// Legacy says that the values are in a form that Iceberg's own writers do not use.
	Legacy bool
	// Rounded says that the file counts time more finely than the leaf can.
	Rounded bool
	// Verbatim says that the column's pages are valid pages of the leaf as they are.
	Verbatim bool
	// SameOrder says that the column's values are ordered as the leaf's are, so that its bounds hold for the leaf.
	SameOrder bool
	// Absent says that the file lacks the leaf, or that a constant overrides it. If the leaf lies in a field that can
	// be NULL or repeat, Column is then a neighbour in that field, whose levels show where it does.
	Absent bool
	// Reshredded says that the leaf is Absent only because the file shreds its variant otherwise. A Reshredding makes
	// its entries.
	Reshredded bool
	// Stored is set for the metadata of a variant that the file shreds.
	Stored *Shredding

	// defs translates definition levels. It is nil if they keep their meaning.
	defs []byte

	// An absent leaf has its fill once for each of the neighbour's entries whose repetition level is at most fillRep.
	fill    *fill
	fillRep byte
}

// A binder holds the arguments and the result of Bind.
type binder struct {
	layout       *Layout
	file         *File
	constants    map[int]any
	preferStored bool
	names        map[int][]string // from the name mapping, by field id
	bindings     []Binding
}

// Bind returns a binding for each leaf. A field takes the first of these that exists:
//
//  1. Its value in constants, which has the file's partition values by field id.
//  2. The file's column with its id. With preferStored, this comes before the constant.
//  3. A column without an id that the table's name mapping gives its id to. If there are neither ids nor
//     a mapping, the top-level column whose position is its id.
//  4. Its initial default, which is the value that it has in rows written before it was added.
//  5. NULL.
func (l *Layout) Bind(
	f *File, constants map[int]any, preferStored bool, mapping iceberg.NameMapping,
) ([]Binding, error) {
	if !f.hasIDs && mapping != nil && len(mapping) == 0 {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"its columns have no field ids, and the table's schema.name-mapping.default is empty or not valid")
	}

	b := binder{
		layout:       l,
		file:         f,
		constants:    constants,
		preferStored: preferStored,
		bindings:     make([]Binding, len(l.Leaves)),
	}
	if len(mapping) > 0 {
		b.names = map[int][]string{}
		mappedNames(b.names, mapping)
	}

	const usualDepth = 8
	err := b.bindChildren(l.Fields, f.root, make([]*fileNode, 0, usualDepth))
	if err != nil && !f.hasIDs && b.names == nil {
		return nil, fmt.Errorf("it has no field ids, so give the table a schema.name-mapping.default; "+
			"by position, %w", err)
	}
	if err != nil {
		return nil, err
	}
	return b.bindings, nil
}

// bindChildren binds fields to the children of parent. path leads from a top-level field of the file to parent.
func (b *binder) bindChildren(fields []*Node, parent *fileNode, path []*fileNode) error {
	for i, n := range fields {
		if n.First == n.End {
			continue // Its type is unknown, so it is not stored.
		}

		found, err := b.find(n, i, parent)
		switch {
		case err != nil:
		case found == nil:
			err = b.bindAbsent(n, path)
		case n.Kind == Variant:
			err = b.bindVariant(n, append(path, found))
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
func (b *binder) find(n *Node, i int, parent *fileNode) (*fileNode, error) {
	if parent.kind != Struct {
		return parent.children[i], nil // The element of a list, and the key and value of a map, go by position.
	}
	_, constant := b.constants[n.Field.ID]
	if constant && !b.preferStored {
		return nil, nil
	}

	found := parent.byID(n.Field.ID, i)
	if found == nil && !constant {
		found = parent.byName(b.names[n.Field.ID])
	}
	if !b.file.hasIDs && b.names == nil && !constant {
		var err error
		if found, err = b.file.byPosition(n); err != nil {
			return nil, err
		}
	}
	if found != nil {
		// This is how some writers store a field while its type is unknown.
		if _, null := found.element.Logical.Value.(*format.NullType); null {
			return nil, nil
		}
	}
	return found, nil
}

// bindLeaf binds the i-th leaf to the column at the end of path.
func (b *binder) bindLeaf(i int, path []*fileNode) error {
	leaf := &b.layout.Leaves[i]
	from := path[len(path)-1]
	bd := Binding{Leaf: leaf, Column: from.column, From: columnType(from.element, from.rep, from.def)}
	if !bd.chooseConversion(from.element) {
		return fault.Errorf(fault.ErrUnsupported, "column %s is stored as %s %s, which cannot be read as %s",
			leaf.Name, bd.From.Physical, &from.element.Logical, leaf.Field.Type)
	}

	bd.bindLevels(path)
	b.bindings[i] = bd
	return nil
}

// bindLevels works out how to read the levels of the column at the end of path.
func (b *Binding) bindLevels(path []*fileNode) {
	leaf := b.Leaf
	from := path[len(path)-1]
	b.defs = translateDefs(leaf, path, from.def, leaf.Def)
	sameLevels := from.def == leaf.Def
	for d, to := range b.defs {
		sameLevels = sameLevels && int(to) == d
	}
	if sameLevels {
		b.defs = nil
	}
	b.Verbatim = sameLevels && b.Convert == nil
}

// bindAbsent binds the leaves of n, which the struct at the end of path lacks.
func (b *binder) bindAbsent(n *Node, path []*fileNode) error {
	value, err := primitive.Absent(n.Field, b.constants)
	if err != nil {
		return fmt.Errorf("column %s: %w", n.Name, err)
	}
	for i := n.First; i < n.End; i++ {
		bd := Binding{Leaf: &b.layout.Leaves[i], Column: NoColumn, Absent: true}
		bd.fill, err = newFill(bd.Leaf, bd.Leaf.nodes[len(path):], value)
		if err != nil {
			return fmt.Errorf("column %s: %w", bd.Leaf.Name, err)
		}

		// If the struct can be NULL or repeat, only the levels of another of its columns tell where it does.
		if len(path) > 0 && path[len(path)-1].def > 0 {
			parent := path[len(path)-1]
			from := b.file.columns[parent.column]
			bd.Column = from.column
			bd.From = columnType(from.element, from.rep, from.def)
			bd.fillRep = parent.rep
			bd.defs = translateDefs(bd.Leaf, path, from.def, bd.fill.def[0])
		}
		b.bindings[i] = bd
	}
	return nil
}

// nullLevel returns the definition level at which n is NULL.
func nullLevel(n *Node) byte {
	if n.pairGroup {
		return n.Def // Some writers make it optional. It then stands for a missing value, as a group of NULLs does.
	}
	if n.Field.Required {
		return forbidden
	}
	return n.Def - 1
}

// translateDefs returns the leaf's definition level for each level, up to maxDef, of a file's column at or under the
// end of path. A level at which all of path is present becomes defined. Any other says that a field on the path is
// NULL or empty, and becomes the level at which the leaf says the same.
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
				defs[d] = leaf.nodes[i].Def // It is empty.
				break
			}
		}
	}
	return defs
}
