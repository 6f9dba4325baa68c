package layout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
)

// The names of the fields in which Parquet stores a variant.
const (
	metadataName = "metadata"
	valueName    = "value"
	typedName    = "typed_value"
)

// A Shredding says how a file stores a variant, or a part of one. Values of one type go into a column of that type,
// so that queries can read just those. Objects or arrays go into a group, whose fields or elements have shreddings of
// their own. All other values stay in the variant encoding. The table's schema says nothing of this, so the files of
// one table may differ.
type Shredding struct {
	// Scalar's Type is that of the values that are shredded. It may be Object or Array, and is Null if none are.
	Scalar
	Fields  []ShreddedField // of an Object, by name
	Element *Shredding      // of an Array
}

// A ShreddedField is a field of a shredded object.
type ShreddedField struct {
	Name string
	*Shredding
}

// Shreddings has the shredding of variant fields by their id. A field that it lacks is plain: it has only a metadata
// and a value column, which are both required.
type Shreddings map[int]*Shredding

// field returns the shredding of an object's field, or nil.
func (s *Shredding) field(name string) *Shredding {
	i, found := slices.BinarySearchFunc(s.Fields, name, func(f ShreddedField, name string) int {
		return strings.Compare(f.Name, name)
	})
	if !found {
		return nil
	}
	return s.Fields[i].Shredding
}

// child returns the field of a file's group that has a name, or nil.
func (n *fileNode) child(name string) *fileNode {
	for _, c := range n.children {
		if c.element.Name == name {
			return c
		}
	}
	return nil
}

// parseVariant returns the shredding of a file's variant, which is nil if that is plain.
func parseVariant(group *fileNode) (*Shredding, error) {
	if group.kind != Struct || !isBinary(group.child(metadataName)) {
		return nil, fault.Errorf(fault.ErrUnsupported, "it is not stored as a variant")
	}
	s, err := parseShredding(group)
	if err != nil {
		return nil, err
	}
	if s.Type == variant.Null && group.child(valueName).def == group.def {
		return nil, nil
	}
	return s, nil
}

func isBinary(n *fileNode) bool {
	return n != nil && n.kind == Primitive && columnType(n.element, 0, 0).Width == 0
}

// parseShredding reads a group that has a value, a typed_value or both.
func parseShredding(group *fileNode) (*Shredding, error) {
	value := group.child(valueName)
	typed := group.child(typedName)
	if group.kind != Struct || (value == nil && typed == nil) || (value != nil && !isBinary(value)) {
		return nil, fault.Errorf(fault.ErrUnsupported, "its part %q is not stored as a variant", group.element.Name)
	}

	s := new(Shredding)
	var err error
	switch {
	case typed == nil:
	case typed.kind == List:
		s.Type = variant.Array
		s.Element, err = parseShredding(typed.children[0])
	case typed.kind == Struct:
		s.Type = variant.Object
		s.Fields, err = parseFields(typed)
	default:
		s.Scalar, err = parseScalar(typed.element)
	}
	return s, err
}

func parseFields(object *fileNode) ([]ShreddedField, error) {
	byName := map[string]*Shredding{}
	for _, c := range object.children {
		name := strings.Clone(c.element.Name) // It may share the memory of the footer, which is recycled.
		if byName[name] != nil {
			return nil, fault.Errorf(fault.ErrDamaged, "it shreds the field %q twice", name)
		}
		s, err := parseShredding(c)
		if err != nil {
			return nil, err
		}
		byName[name] = s
	}

	var fields []ShreddedField
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		fields = append(fields, ShreddedField{Name: name, Shredding: byName[name]})
	}
	return fields, nil
}

// A Vote is the shredding of some bytes of input. It is nil if those are plain.
type Vote struct {
	Shredding *Shredding
	Bytes     int64
}

// Elect returns the shredding that has most in common with the votes, or nil if most of their bytes are plain.
//
// Java infers a shredding from each file's first rows, so hardly any two may be equal as a whole. Each part is
// therefore decided by itself.
func Elect(votes []Vote) *Shredding {
	var shredded []Vote
	var lead int64
	for _, v := range votes {
		if v.Shredding == nil || v.Shredding.Type == variant.Null {
			lead -= v.Bytes
		} else {
			lead += v.Bytes
			shredded = append(shredded, v)
		}
	}
	if lead < 0 || len(shredded) == 0 {
		return nil
	}
	if s := electPart(shredded); s.Type != variant.Null {
		return s
	}
	return nil
}

// electPart chooses the type that has most bytes, and then its parts among the votes for it.
func electPart(votes []Vote) *Shredding {
	s := &Shredding{Scalar: votes[0].Shredding.Scalar}
	bytes := map[Scalar]int64{}
	for _, v := range votes {
		bytes[v.Shredding.Scalar] += v.Bytes
		if bytes[v.Shredding.Scalar] > bytes[s.Scalar] {
			s.Scalar = v.Shredding.Scalar
		}
	}
	votes = slices.DeleteFunc(slices.Clone(votes), func(v Vote) bool { return v.Shredding.Scalar != s.Scalar })

	switch s.Type {
	case variant.Array:
		for i := range votes {
			votes[i].Shredding = votes[i].Shredding.Element
		}
		s.Element = electPart(votes)
	case variant.Object:
		s.Fields = electFields(votes)
		if len(s.Fields) == 0 {
			return new(Shredding)
		}
	default:
		s.Scalar = s.writable()
	}
	return s
}

// electFields keeps the fields that have a tenth of the bytes, which is the share of rows that Java asks of a field. It
// keeps no more of them than the widest vote has, so that compactions do not make a table ever wider.
func electFields(objects []Vote) []ShreddedField {
	var total int64
	votes := map[string][]Vote{}
	bytes := map[string]int64{}
	widest := 0
	for _, object := range objects {
		total += object.Bytes
		widest = max(widest, len(object.Shredding.Fields))
		for _, f := range object.Shredding.Fields {
			votes[f.Name] = append(votes[f.Name], Vote{Shredding: f.Shredding, Bytes: object.Bytes})
			bytes[f.Name] += object.Bytes
		}
	}

	names := slices.Sorted(maps.Keys(bytes))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(bytes[b], bytes[a]) })
	names = slices.DeleteFunc(names[:widest], func(name string) bool { return 10*bytes[name] < total })
	slices.Sort(names)

	fields := make([]ShreddedField, len(names))
	for i, name := range names {
		fields[i] = ShreddedField{Name: name, Shredding: electPart(votes[name])}
	}
	return fields
}
