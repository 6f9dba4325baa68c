package layout

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// noID stands for the field id of the parts of a variant, which have none.
const noID = -1

// A Pair is the place in a layout of a variant, or of a shredded field or element in one. It is a group of a value
// column, for what stays in the variant encoding, and perhaps of a typed_value, for what is shredded. Both are NULL
// where an object lacks the field. Both are there only where an object has fields besides the shredded ones.
type Pair struct {
	*Shredding
	// Name is that of an object's field.
	Name string
	// The group is there at the definition level Def, and a typed_value at the next. Rep is as in Node.
	Def, Rep byte
	// Value is the index of the value's leaf. The leaves of the typed_value follow it, up to End.
	Value, End int
	Fields     []*Pair
	Element    *Pair
}

// addVariant adds the group of a variant, whose first leaf is the metadata.
func (l *Layout) addVariant(n *Node, e meta.Element, a ancestry) error {
	n.Kind = Variant
	e.Logical.Value = &format.VariantType{SpecificationVersion: 1}
	at := len(l.Elements)
	l.Elements = append(l.Elements, e)
	l.addPartLeaf(a.part(metadataName, format.Required), Scalar{Type: variant.Binary})

	s := l.shreddings[n.Field.ID]
	value := format.Optional
	if s == nil {
		s = new(Shredding)
		value = format.Required
	}
	var err error
	n.Pair, err = l.addPair(s, value, a)
	l.Elements[at].Children.Set(1 + n.Pair.members())

	for i := n.First; i < len(l.Leaves); i++ {
		l.Leaves[i].Variant = n
	}
	l.Variants = append(l.Variants, n)
	return err
}

// members returns the number of fields that a pair adds to its group.
func (p *Pair) members() int32 {
	if p.Type == variant.Null {
		return 1
	}
	return 2
}

// addPair adds the fields of the group with which a ends.
func (l *Layout) addPair(s *Shredding, value format.FieldRepetitionType, a ancestry) (*Pair, error) {
	group := a.last()
	p := &Pair{Shredding: s, Name: group.Field.Name, Def: group.Def, Rep: group.Rep, Value: len(l.Leaves)}
	if len(a.path) > maxDepth {
		return p, fault.Errorf(fault.ErrUnsupported,
			"column %s is shredded more than %d levels deep", a.nodes[0].Name, maxDepth)
	}
	l.addPartLeaf(a.part(valueName, value), Scalar{Type: variant.Binary})

	typed := a.part(typedName, format.Optional)
	var err error
	switch s.Type {
	case variant.Null:
	case variant.Object:
		err = l.addObject(p, typed)
	case variant.Array:
		err = l.addArray(p, typed)
	default:
		l.addPartLeaf(typed, s.Scalar)
	}
	p.End = len(l.Leaves)
	return p, err
}

func (l *Layout) addObject(p *Pair, typed ancestry) error {
	e := typed.element()
	e.Children.Set(int32(len(p.Shredding.Fields)))
	l.Elements = append(l.Elements, e)
	for _, f := range p.Shredding.Fields {
		field, err := l.addPairGroup(f.Shredding, typed.part(f.Name, format.Required))
		if err != nil {
			return err
		}
		p.Fields = append(p.Fields, field)
	}
	return nil
}

func (l *Layout) addArray(p *Pair, typed ancestry) (err error) {
	list := typed.element()
	list.Children.Set(1)
	annotate(&list, &format.ListType{}, deprecated.List)
	repeated := meta.Element{Name: "list", Repetition: thrift.New(format.Repeated), Children: thrift.New[int32](1)}
	l.Elements = append(l.Elements, list, repeated)

	typed.path = append(slices.Clip(typed.path), repeated.Name)
	element := typed.part("element", format.Required)
	element.last().Def++
	element.last().Rep++
	p.Element, err = l.addPairGroup(p.Shredding.Element, element)
	return err
}

// addPairGroup adds the group of a field or an element.
func (l *Layout) addPairGroup(s *Shredding, a ancestry) (*Pair, error) {
	a.last().pairGroup = true
	at := len(l.Elements)
	l.Elements = append(l.Elements, a.element())
	p, err := l.addPair(s, format.Optional, a)
	l.Elements[at].Children.Set(p.members())
	return p, err
}

// addPartLeaf adds the column with which a ends.
func (l *Layout) addPartLeaf(a ancestry, s Scalar) {
	n := a.last()
	n.Field.Type = s.icebergType()
	n.First = len(l.Leaves)
	n.End = n.First + 1
	e := a.element()
	s.setType(&e)
	l.Elements = append(l.Elements, e)
	l.Leaves = append(l.Leaves, Leaf{Node: n, Type: columnType(&e, n.Rep, n.Def), Path: a.path, nodes: a.nodes})
}

func (a ancestry) last() *Node { return a.nodes[len(a.nodes)-1] }

// part is extend for a part of a variant. Readers find that by its name, which therefore stays as it is.
func (a ancestry) part(name string, repetition format.FieldRepetitionType) ancestry {
	parent := a.last()
	n := &Node{
		Field: iceberg.NestedField{ID: noID, Name: name, Required: repetition == format.Required},
		Name:  parent.Name + "." + name,
		Def:   parent.Def,
		Rep:   parent.Rep,
	}
	if !n.Field.Required {
		n.Def++
	}
	return ancestry{nodes: append(slices.Clip(a.nodes), n), path: append(slices.Clip(a.path), name)}
}

// element returns the element, still without a type, of the part of a variant with which a ends.
func (a ancestry) element() meta.Element {
	f := a.last().Field
	e := meta.Element{Name: f.Name, Repetition: thrift.New(format.Optional)}
	if f.Required {
		e.Repetition.Set(format.Required)
	}
	return e
}

// bindVariant binds the leaves of n to the group at the end of path.
func (b *binder) bindVariant(n *Node, path []*fileNode) error {
	group := path[len(path)-1]
	stored, err := parseVariant(group)
	if err != nil {
		return fmt.Errorf("column %s: %w", n.Name, err)
	}
	b.bindPart(n.First, append(path, group.child(metadataName)))
	b.bindings[n.First].Stored = stored

	isPlain := b.layout.shreddings[n.Field.ID] == nil
	switch {
	case isPlain != (stored == nil):
		b.bindReshredded(n.Pair.Value, n.Pair.End)
		return nil
	case isPlain:
		stored = n.Pair.Shredding
	}
	return b.bindPair(n.Pair, stored, path)
}

// bindPair binds as many leaves of p as it can to the group at the end of path, whose shredding is stored.
func (b *binder) bindPair(p *Pair, stored *Shredding, path []*fileNode) error {
	if p.Scalar != stored.Scalar {
		b.bindReshredded(p.Value, p.End)
		return nil
	}

	group := path[len(path)-1]
	sameFields := slices.EqualFunc(p.Shredding.Fields, stored.Fields, func(a, b ShreddedField) bool {
		return a.Name == b.Name
	})
	switch value := group.child(valueName); {
	case !sameFields:
		b.bindReshredded(p.Value, p.Value+1)
	case value != nil:
		b.bindPart(p.Value, append(path, value))
	default:
		if err := b.bindAbsent(b.layout.Leaves[p.Value].Node, path); err != nil {
			return err
		}
	}

	typed := group.child(typedName)
	path = append(path, typed)
	switch p.Type {
	case variant.Null:
		return nil
	case variant.Array:
		return b.bindPair(p.Element, stored.Element, append(path, typed.children[0]))
	case variant.Object:
		return b.bindFields(p, stored, path)
	default:
		b.bindPart(p.Value+1, path)
		return nil
	}
}

// bindFields binds the fields of an object to the typed_value at the end of path.
func (b *binder) bindFields(p *Pair, stored *Shredding, path []*fileNode) error {
	typed := path[len(path)-1]
	for _, f := range p.Fields {
		storedField := stored.field(f.Name)
		if storedField == nil {
			b.bindReshredded(f.Value, f.End)
		} else if err := b.bindPair(f, storedField, append(path, typed.child(f.Name))); err != nil {
			return err
		}
	}
	return nil
}

// bindPart binds the i-th leaf to the column at the end of path, which stores values as it does.
func (b *binder) bindPart(i int, path []*fileNode) {
	from := path[len(path)-1]
	bd := &b.bindings[i]
	bd.Leaf = &b.layout.Leaves[i]
	bd.Column = from.column
	bd.From = columnType(from.element, from.rep, from.def)
	bd.SameOrder = true
	bd.bindLevels(path)
}

// bindReshredded marks the leaves [from, to) as having no column of their own in the file.
func (b *binder) bindReshredded(from, to int) {
	for i := from; i < to; i++ {
		b.bindings[i] = Binding{Leaf: &b.layout.Leaves[i], Column: NoColumn, Absent: true, Reshredded: true}
	}
}

// StoredShreddings returns how a file stores the variants of l, given its bindings. Under a layout with those, no
// binding of the file is Reshredded.
func (l *Layout) StoredShreddings(bindings []Binding) Shreddings {
	stored := Shreddings{}
	for _, n := range l.Variants {
		if s := bindings[n.First].Stored; s != nil {
			stored[n.Field.ID] = s
		}
	}
	return stored
}
