package definition

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
)

// AddColumn appends a field to the struct at parent, which is empty for the table.
// The field gets fresh ids. Rows that exist read its InitialDefault.
func (a *Editor) AddColumn(parent []string, field iceberg.NestedField) error {
	if field.Required && field.InitialDefault == nil {
		return fault.Errorf(fault.ErrInvalid, "cannot add %s as NOT NULL without a DEFAULT: the rows that exist have no value for it", field.Name)
	}
	s, err := a.structAt(parent)
	if err != nil {
		return err
	}
	if err := checkUnused(s, field.Name, -1); err != nil {
		return err
	}
	fresh, err := iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, field), a.nextID)
	if err != nil {
		return fault.Errorf(fault.ErrInvalid, "cannot add %s: %w", field.Name, err)
	}
	s.FieldList = append(s.FieldList, fresh.Field(0))
	return nil
}

func (a *Editor) nextID() int {
	a.lastID++
	return a.lastID
}

// DropColumn removes a field. Files keep its values until they are rewritten.
func (a *Editor) DropColumn(path []string) error {
	s, i, err := a.member(path)
	if err != nil {
		return err
	}
	if len(s.FieldList) == 1 {
		return fault.Errorf(fault.ErrInvalid, "cannot drop %s, which is the only column of its table or struct", strings.Join(path, "."))
	}
	s.FieldList = slices.Delete(s.FieldList, i, i+1)
	return nil
}

// RenameColumn renames a field.
func (a *Editor) RenameColumn(path []string, name string) error {
	s, i, err := a.member(path)
	if err == nil {
		err = checkUnused(s, name, i)
	}
	if err == nil {
		s.FieldList[i].Name = name
	}
	return err
}

// MoveColumn puts a field after the one of its struct that is named, or, if none is, first.
func (a *Editor) MoveColumn(path []string, after string) error {
	s, from, err := a.member(path)
	if err != nil {
		return err
	}
	rest := slices.Delete(slices.Clone(s.FieldList), from, from+1)
	before := -1
	if after != "" {
		if before, err = find(rest, after); err != nil {
			return err
		}
	}
	s.FieldList = slices.Insert(rest, before+1, s.FieldList[from])
	return nil
}

// UpdateColumn lets update change the Type, Required, Doc and WriteDefault of a
// field, a list's element or a map's value, as far as the files that exist allow.
func (a *Editor) UpdateColumn(path []string, update func(*iceberg.NestedField) error) error {
	parent, i, err := a.locate(path)
	if err != nil {
		return err
	}
	old := parent.Fields()[i]
	name := strings.Join(path, ".")
	f := old
	if err := update(&f); err != nil {
		return err
	}
	switch {
	case f.Required && !old.Required:
		return fault.Errorf(fault.ErrInvalid, "cannot make %s NOT NULL: Iceberg cannot tell that no file holds a NULL", name)
	case sameShape(old.Type, f.Type):
		f.Type = old.Type
	case !promotes(old.Type, f.Type):
		return fault.Errorf(fault.ErrInvalid, "cannot change %s from %s to %s: Iceberg only widens int to bigint, float to double and a decimal's precision", name, old.Type, f.Type)
	}
	f.ID = old.ID
	f.Name = old.Name
	f.InitialDefault = old.InitialDefault
	if v, ok := f.InitialDefault.(float64); ok && old.Type.Equals(iceberg.Float32Type{}) && !f.Type.Equals(old.Type) {
		f.InitialDefault = float64(float32(v)) // as the rows that were rewritten hold it
	}
	switch parent := parent.(type) {
	case *iceberg.StructType:
		parent.FieldList[i] = f
		return nil
	case *iceberg.ListType:
		parent.Element = f.Type
		parent.ElementRequired = f.Required
	case *iceberg.MapType:
		parent.ValueType = f.Type
		parent.ValueRequired = f.Required
	}
	if f.Doc != "" || f.WriteDefault != nil {
		return fault.Errorf(fault.ErrInvalid, "%s is not a column or a struct's field, so it has no comment or default", name)
	}
	return nil
}

func promotes(from, to iceberg.Type) bool {
	switch from := from.(type) {
	case iceberg.Int32Type:
		return to.Equals(iceberg.Int64Type{})
	case iceberg.Float32Type:
		return to.Equals(iceberg.Float64Type{})
	case iceberg.DecimalType:
		to, ok := to.(iceberg.DecimalType)
		return ok && to.Scale() == from.Scale() && to.Precision() >= from.Precision()
	}
	return false
}

// sameShape reports whether two types are equal but for their ids.
func sameShape(a, b iceberg.Type) bool {
	x, ok := a.(iceberg.NestedType)
	if !ok || a.Type() != b.Type() {
		return a.Equals(b)
	}
	return slices.EqualFunc(x.Fields(), b.(iceberg.NestedType).Fields(), func(f, g iceberg.NestedField) bool {
		return f.Name == g.Name && f.Required == g.Required && f.Doc == g.Doc && sameShape(f.Type, g.Type)
	})
}

// locate returns the type that holds the field at path, and the field's place in it.
func (a *Editor) locate(path []string) (parent iceberg.NestedType, i int, err error) {
	if len(path) == 0 {
		return nil, 0, fault.Errorf(fault.ErrInvalid, "a column's path is empty")
	}
	var t iceberg.Type = a.root
	for n, name := range path {
		if !slices.Contains([]string{"element", "key", "value"}, strings.ToLower(name)) {
			t = contents(t)
		}
		var ok bool
		if parent, ok = t.(iceberg.NestedType); !ok {
			return nil, 0, fault.Errorf(fault.ErrNoColumn, "%s has the type %s, and so no field %q", strings.Join(path[:n], "."), t, name)
		}
		if i, err = find(parent.Fields(), name); err != nil {
			return nil, 0, err
		}
		if _, isMap := t.(*iceberg.MapType); isMap && i == 0 {
			return nil, 0, fault.Errorf(fault.ErrInvalid, "the keys of the map %s cannot be changed", strings.Join(path[:n], "."))
		}
		t = child(parent, i)
	}
	return parent, i, nil
}

// child is parent.Fields()[i].Type, but never a copy.
func child(parent iceberg.NestedType, i int) iceberg.Type {
	if s, ok := parent.(*iceberg.StructType); ok {
		return s.FieldList[i].Type
	}
	return contents(parent)
}

// contents returns the type of a list's elements or a map's values, so that a
// path may skip "element" and "value" as in Spark. Any other type is its own contents.
func contents(t iceberg.Type) iceberg.Type {
	switch t := t.(type) {
	case *iceberg.ListType:
		return t.Element
	case *iceberg.MapType:
		return t.ValueType
	}
	return t
}

// member is locate for a column or a field of a struct.
func (a *Editor) member(path []string) (*iceberg.StructType, int, error) {
	parent, i, err := a.locate(path)
	s, ok := parent.(*iceberg.StructType)
	if err == nil && !ok {
		err = fault.Errorf(fault.ErrInvalid, "%s is part of an array or map, and cannot be dropped, renamed or moved", strings.Join(path, "."))
	}
	return s, i, err
}

func (a *Editor) structAt(path []string) (*iceberg.StructType, error) {
	if len(path) == 0 {
		return a.root, nil
	}
	parent, i, err := a.locate(path)
	if err != nil {
		return nil, err
	}
	s, ok := contents(child(parent, i)).(*iceberg.StructType)
	if !ok {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot add a field to %s, which is not a struct", strings.Join(path, "."))
	}
	return s, nil
}

// find prefers a name's exact spelling.
func find(fields []iceberg.NestedField, name string) (int, error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if i < 0 {
		return 0, fault.Errorf(fault.ErrNoColumn, "unknown column %q; the choices are %s", name, strings.Join(names, ", "))
	}
	return i, nil
}

func checkUnused(s *iceberg.StructType, name string, but int) error {
	for i, f := range s.FieldList {
		if i != but && strings.EqualFold(f.Name, name) {
			return fault.Errorf(fault.ErrInvalid, "there is already a column %s", f.Name)
		}
	}
	return nil
}

// ancestors returns the fields that enclose one, from the inside out.
func ancestors(schema *iceberg.Schema, id int) (fields []iceberg.NestedField) {
	parents, _ := iceberg.IndexParents(schema) // It fails only for a nil schema.
	for id, ok := parents[id]; ok; id, ok = parents[id] {
		if f, found := schema.FindFieldByID(id); found {
			fields = append(fields, f)
		}
	}
	return fields
}

func isCollection(f iceberg.NestedField) bool {
	return f.Type.Type() == "list" || f.Type.Type() == "map"
}
