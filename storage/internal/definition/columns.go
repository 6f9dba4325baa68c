package definition

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
)

// AddColumn appends a field to the struct at parent or, if parent is empty, to the table.
// The field gets fresh ids. Rows that exist already read its InitialDefault.
func (e *Editor) AddColumn(parent []string, field iceberg.NestedField) error {
	if field.Required && field.InitialDefault == nil {
		return fault.Errorf(fault.ErrInvalid,
			"cannot add %s as NOT NULL without a DEFAULT: the rows that exist have no value for it", field.Name)
	}
	s, err := e.structAt(parent)
	if err != nil {
		return err
	}
	if err := checkNameFree(s.FieldList, field.Name); err != nil {
		return err
	}

	fresh, err := iceberg.AssignFreshSchemaIDs(iceberg.NewSchema(0, field), e.nextColumnID)
	if err != nil {
		return fault.Errorf(fault.ErrInvalid, "cannot add %s: %w", field.Name, err)
	}
	s.FieldList = append(s.FieldList, fresh.Field(0))
	return nil
}

func (e *Editor) nextColumnID() int {
	e.lastColumnID++
	return e.lastColumnID
}

// DropColumn removes a field. Data files keep its values until they are rewritten.
func (e *Editor) DropColumn(path []string) error {
	s, i, err := e.locateInStruct(path)
	if err != nil {
		return err
	}
	if len(s.FieldList) == 1 {
		return fault.Errorf(fault.ErrInvalid,
			"cannot drop %s, which is the only column of its table or struct", dotted(path))
	}
	s.FieldList = without(s.FieldList, i)
	return nil
}

// RenameColumn renames a field.
func (e *Editor) RenameColumn(path []string, name string) error {
	s, i, err := e.locateInStruct(path)
	if err != nil {
		return err
	}
	if err := checkNameFree(without(s.FieldList, i), name); err != nil {
		return err
	}
	s.FieldList[i].Name = name
	return nil
}

// MoveColumn puts a field after another field of its struct or, if after is "", first.
func (e *Editor) MoveColumn(path []string, after string) error {
	s, from, err := e.locateInStruct(path)
	if err != nil {
		return err
	}
	others := without(s.FieldList, from)

	to := 0
	if after != "" {
		i, err := findField(others, after)
		if err != nil {
			return err
		}
		to = i + 1
	}
	s.FieldList = slices.Insert(others, to, s.FieldList[from])
	return nil
}

// UpdateColumn lets update change the Type, Required, Doc and WriteDefault of a field,
// a list's element or a map's value, as far as the existing data files allow.
func (e *Editor) UpdateColumn(path []string, update func(*iceberg.NestedField) error) error {
	parent, i, err := e.locate(path)
	if err != nil {
		return err
	}
	old := parent.Fields()[i]
	wanted := old
	if err := update(&wanted); err != nil {
		return err
	}
	f, err := evolve(dotted(path), old, wanted)
	if err != nil {
		return err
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
		return fault.Errorf(fault.ErrInvalid,
			"%s is not a column or a struct's field, so it has no comment or default", dotted(path))
	}
	return nil
}

// evolve returns what a field becomes if it is changed as wanted. It refuses a change
// after which the existing data files could not be read.
func evolve(name string, old, wanted iceberg.NestedField) (iceberg.NestedField, error) {
	if wanted.Required && !old.Required {
		return old, fault.Errorf(fault.ErrInvalid,
			"cannot make %s NOT NULL: Iceberg cannot tell that no file holds a NULL", name)
	}

	f := wanted
	f.ID = old.ID
	f.Name = old.Name
	f.InitialDefault = old.InitialDefault
	if sameShape(old.Type, f.Type) {
		f.Type = old.Type // The fields inside it keep their ids.
		return f, nil
	}

	if !promotes(old.Type, f.Type) {
		return old, fault.Errorf(fault.ErrInvalid, "cannot change %s from %s to %s: "+
			"Iceberg only widens int to bigint, float to double and a decimal's precision", name, old.Type, f.Type)
	}
	// Rewritten rows hold a float's default with a float's precision, and the other rows must read the same.
	if v, ok := f.InitialDefault.(float64); ok && old.Type.Equals(iceberg.Float32Type{}) {
		f.InitialDefault = float64(float32(v))
	}
	return f, nil
}

// without returns a copy of fields that lacks the one at index i.
func without(fields []iceberg.NestedField, i int) []iceberg.NestedField {
	return slices.Concat(fields[:i], fields[i+1:])
}

func checkNameFree(fields []iceberg.NestedField, name string) error {
	for _, f := range fields {
		if strings.EqualFold(f.Name, name) {
			return fault.Errorf(fault.ErrInvalid, "there is already a column %s", f.Name)
		}
	}
	return nil
}
