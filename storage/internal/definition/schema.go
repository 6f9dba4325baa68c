package definition

import (
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
)

// checkSchema refuses a schema and order from which no metadata can be built, or none that could be copied exactly.
func checkSchema(schema *iceberg.Schema, order table.SortOrder) error {
	fields, err := iceberg.IndexByID(schema)
	if err != nil {
		return errBadColumns(err)
	}
	if _, err := iceberg.IndexByName(schema); err != nil {
		return errBadColumns(err)
	}

	for _, f := range fields {
		if mayBeRounded(f.Type, f.InitialDefault) || mayBeRounded(f.Type, f.WriteDefault) {
			return fault.Errorf(fault.ErrUnsupported,
				"the default of %s is too large to be kept exactly; it must be below 2^53", f.Name)
		}
	}
	for _, id := range schema.IdentifierFieldIDs {
		if f := fields[id]; !canIdentify(schema, f) {
			return fault.Errorf(fault.ErrInvalid, "%s cannot be an identifier field, which is NOT NULL, "+
				"not in an array or map, and neither nested nor floating-point", f.Name)
		}
	}
	if err := order.CheckCompatibility(schema); err != nil {
		return errBadOrder(err)
	}
	return nil
}

// mayBeRounded reports whether a default is a long so large that decoding it as a float64 may have changed it.
func mayBeRounded(t iceberg.Type, value any) bool {
	f, ok := value.(float64)
	return ok && t.Equals(iceberg.Int64Type{}) && math.Abs(f) >= 1<<53
}

// canIdentify reports whether Iceberg allows a field among those that identify a row.
func canIdentify(schema *iceberg.Schema, field iceberg.NestedField) bool {
	switch field.Type.(type) {
	case iceberg.NestedType, iceberg.VariantType, iceberg.Float32Type, iceberg.Float64Type:
		return false
	}
	for _, f := range append(ancestors(schema, field.ID), field) {
		if !f.Required || isCollection(f) {
			return false
		}
	}
	return true
}

// ancestors returns the fields that enclose one, from the inside out.
func ancestors(schema *iceberg.Schema, id int) []iceberg.NestedField {
	parents, _ := iceberg.IndexParents(schema) // It fails only for a nil schema.
	var fields []iceberg.NestedField
	for {
		parent, ok := parents[id]
		if !ok {
			return fields
		}
		if f, found := schema.FindFieldByID(parent); found {
			fields = append(fields, f)
		}
		id = parent
	}
}

func isCollection(f iceberg.NestedField) bool {
	return f.Type.Type() == "list" || f.Type.Type() == "map"
}

// inCollection reports whether a field lies inside a list or a map, where a row has any number of its values.
func inCollection(schema *iceberg.Schema, id int) bool {
	return slices.ContainsFunc(ancestors(schema, id), isCollection)
}

// promotes reports whether Iceberg can read values of one type as another.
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

// sameShape reports whether two types are equal but for their field ids.
func sameShape(a, b iceberg.Type) bool {
	nested, ok := a.(iceberg.NestedType)
	if !ok || a.Type() != b.Type() {
		return a.Equals(b)
	}
	sameField := func(f, g iceberg.NestedField) bool {
		return f.Name == g.Name && f.Required == g.Required && f.Doc == g.Doc && sameShape(f.Type, g.Type)
	}
	return slices.EqualFunc(nested.Fields(), b.(iceberg.NestedType).Fields(), sameField)
}
