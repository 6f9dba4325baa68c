package layout

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A fileNode is a field of a file. Parquet's writers have stored lists and maps in several ways, which are all
// reduced here to the shape that a Node has.
type fileNode struct {
	element  *meta.Element
	kind     Kind
	def, rep byte // as in Node
	children []*fileNode
	column   int // the index of the first column at or under the node
}

// A File is the schema of an input.
type File struct {
	root    *fileNode
	columns []*fileNode
	hasIDs  bool           // whether any field has an id
	rest    []meta.Element // the elements that are yet to be parsed
}

// ParseFile checks and arranges the schema of a footer.
func ParseFile(elements []meta.Element) (*File, error) {
	if len(elements) == 0 {
		return nil, fault.Errorf(fault.ErrDamaged, "its schema is empty")
	}

	f := &File{root: &fileNode{element: &elements[0], kind: Struct}, rest: elements[1:]}
	if err := f.parseChildren(f.root, 0); err != nil {
		return nil, err
	}
	if len(f.rest) > 0 {
		return nil, fault.Errorf(fault.ErrDamaged, "its schema has %d stray elements", len(f.rest))
	}
	return f, nil
}

// Columns returns the number of columns.
func (f *File) Columns() int { return len(f.columns) }

// Physical returns the physical type of a column.
func (f *File) Physical(column int) format.Type { return f.columns[column].element.Type.V }

func (f *File) parseChildren(parent *fileNode, depth int) error {
	for range parent.element.Children.V {
		if len(f.rest) == 0 || depth > maxDepth {
			return fault.Errorf(fault.ErrDamaged, "its schema is cut short or too deep at %q", parent.element.Name)
		}
		n := &fileNode{element: &f.rest[0], def: parent.def, rep: parent.rep, column: len(f.columns)}
		f.rest = f.rest[1:]
		if err := f.parse(n, depth); err != nil {
			return err
		}
		parent.children = append(parent.children, n)
	}

	if !collapse(parent) {
		wrapRepeated(parent)
	}
	return nil
}

// parse completes n from its element, and parses the fields under it.
func (f *File) parse(n *fileNode, depth int) error {
	e := n.element
	f.hasIDs = f.hasIDs || hasID(e)
	if e.Repetition.V != format.Required {
		n.def++
	}
	if e.Repetition.V == format.Repeated {
		n.rep++
	}

	if e.Children.V > 0 {
		n.kind = Struct
		return f.parseChildren(n, depth+1)
	}
	if !hasValidType(e) {
		return fault.Errorf(fault.ErrDamaged, "column %q has an invalid type", e.Name)
	}
	f.columns = append(f.columns, n)
	return nil
}

func hasValidType(e *meta.Element) bool {
	if !e.Type.Valid || e.Type.V < format.Boolean || e.Type.V > format.FixedLenByteArray {
		return false
	}
	return e.Type.V != format.FixedLenByteArray || e.Length.V > 0
}

// collapse turns a group that is annotated as a list or map into one, and reports whether it did. It follows the
// Parquet format's rules of backward compatibility.
func collapse(n *fileNode) bool {
	if len(n.children) != 1 || n.children[0].rep == n.rep {
		return false
	}
	e := n.element
	repeated := n.children[0]
	isMap := isAnnotated[*format.MapType](e, deprecated.Map) || e.Converted.V == deprecated.MapKeyValue

	switch {
	case isAnnotated[*format.ListType](e, deprecated.List):
		n.kind = List
		if wrapsElement(repeated, e.Name) {
			n.children = repeated.children
		}
	case isMap && len(repeated.children) == 2:
		n.kind = Map
		n.children = repeated.children
	default:
		return false
	}
	return true
}

// wrapsElement reports whether the repeated field of a list is only a group around the element, as is standard. In
// the older two-level lists, it is the element itself.
func wrapsElement(repeated *fileNode, listName string) bool {
	if repeated.kind != Struct || len(repeated.children) != 1 {
		return false
	}
	name := repeated.element.Name
	if name == "array" || name == listName+"_tuple" {
		return false
	}
	return repeated.children[0].element.Repetition.V != format.Repeated
}

// wrapRepeated turns the children of n that are repeated, without a list around them, into required lists.
func wrapRepeated(n *fileNode) {
	for i, c := range n.children {
		if c.rep > n.rep {
			n.children[i] = &fileNode{
				element:  c.element,
				kind:     List,
				def:      n.def,
				rep:      n.rep,
				children: []*fileNode{c},
				column:   c.column,
			}
		}
	}
}

// byID returns the child of a struct that has a field id, or nil. It tries the child at index hint first.
func (n *fileNode) byID(id, hint int) *fileNode {
	has := func(c *fileNode) bool {
		return c.element.ID.Valid && int(c.element.ID.V) == id
	}
	if hint < len(n.children) && has(n.children[hint]) {
		return n.children[hint]
	}
	if i := slices.IndexFunc(n.children, has); i >= 0 {
		return n.children[i]
	}
	return nil
}

// byName returns the child of a struct that has one of the names and no field id, or nil.
func (n *fileNode) byName(names []string) *fileNode {
	for _, c := range n.children {
		if !hasID(c.element) && slices.Contains(names, c.element.Name) {
			return c
		}
	}
	return nil
}

func hasID(e *meta.Element) bool { return e.ID.Valid && e.ID.V >= 0 }

// mappedNames adds to names what a name mapping calls each field id.
func mappedNames(names map[int][]string, fields []iceberg.MappedField) {
	for _, m := range fields {
		if m.FieldID != nil {
			names[*m.FieldID] = m.Names
		}
		mappedNames(names, m.Fields)
	}
}
