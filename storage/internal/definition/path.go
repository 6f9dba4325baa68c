package definition

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
)

// collectionParts are the names that Iceberg gives to what lists and maps hold.
var collectionParts = []string{"element", "key", "value"}

// locate returns the struct, list or map that holds the field at path, and the field's index in it.
func (e *Editor) locate(path []string) (iceberg.NestedType, int, error) {
	if len(path) == 0 {
		return nil, 0, fault.Errorf(fault.ErrInvalid, "a column's path is empty")
	}

	var current iceberg.Type = e.columns
	var parent iceberg.NestedType
	var index int
	for depth, name := range path {
		// As in Spark, a path may leave out "element" and "value".
		if !slices.Contains(collectionParts, strings.ToLower(name)) {
			current = contents(current)
		}
		nested, ok := current.(iceberg.NestedType)
		if !ok {
			return nil, 0, fault.Errorf(fault.ErrNoColumn,
				"%s has the type %s, and so no field %q", dotted(path[:depth]), current, name)
		}

		i, err := findField(nested.Fields(), name)
		if err != nil {
			return nil, 0, err
		}
		if _, isMap := nested.(*iceberg.MapType); isMap && i == 0 {
			return nil, 0, fault.Errorf(fault.ErrInvalid,
				"the keys of the map %s cannot be changed", dotted(path[:depth]))
		}
		parent, index = nested, i
		current = childType(nested, i)
	}
	return parent, index, nil
}

// locateInStruct is locate for a column or a field of a struct.
func (e *Editor) locateInStruct(path []string) (*iceberg.StructType, int, error) {
	parent, i, err := e.locate(path)
	if err != nil {
		return nil, 0, err
	}
	s, ok := parent.(*iceberg.StructType)
	if !ok {
		return nil, 0, fault.Errorf(fault.ErrInvalid,
			"%s is part of an array or map, and cannot be dropped, renamed or moved", dotted(path))
	}
	return s, i, nil
}

// structAt returns the struct that the field at path is or holds. The empty path is the table's.
func (e *Editor) structAt(path []string) (*iceberg.StructType, error) {
	if len(path) == 0 {
		return e.columns, nil
	}
	parent, i, err := e.locate(path)
	if err != nil {
		return nil, err
	}
	s, ok := contents(childType(parent, i)).(*iceberg.StructType)
	if !ok {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot add a field to %s, which is not a struct", dotted(path))
	}
	return s, nil
}

// childType is parent.Fields()[i].Type, but never a copy, so that a change to it changes parent.
func childType(parent iceberg.NestedType, i int) iceberg.Type {
	if s, ok := parent.(*iceberg.StructType); ok {
		return s.FieldList[i].Type
	}
	return contents(parent)
}

// contents returns the type of a list's elements or a map's values. It returns any other type as it is.
func contents(t iceberg.Type) iceberg.Type {
	switch t := t.(type) {
	case *iceberg.ListType:
		return t.Element
	case *iceberg.MapType:
		return t.ValueType
	}
	return t
}

// findField returns the index of the field with a name in any letter case. It prefers the exact spelling.
func findField(fields []iceberg.NestedField, name string) (int, error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if i < 0 {
		return 0, fault.Errorf(fault.ErrNoColumn,
			"unknown column %q; the choices are %s", name, strings.Join(names, ", "))
	}
	return i, nil
}

func dotted(path []string) string { return strings.Join(path, ".") }
