package definition

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
)

// checkNeeded refuses a schema that has lost a column which the rest of the definition uses.
func (a *Editor) checkNeeded(schema *iceberg.Schema) error {
	needs := map[int]string{}
	for _, id := range a.identifier {
		needs[id] = "it identifies rows; use DROP IDENTIFIER FIELDS first"
	}
	for _, f := range a.order.Fields() {
		needs[f.SourceID()] = "the table is sorted by it; use WRITE ORDERED BY or WRITE UNORDERED first"
	}
	for _, f := range a.spec.fields {
		needs[f.SourceID()] = "the partition field " + f.Name + " uses it; use DROP PARTITION FIELD first"
		if isVoid(f) && a.spec.version == 1 {
			needs[f.SourceID()] = "a version 1 table keeps its dropped partition field " + f.Name + "; set format-version to 2 and drop that field again"
		}
	}
	for _, id := range slices.Sorted(maps.Keys(needs)) {
		name, had := a.base.CurrentSchema().FindColumnName(id)
		if _, has := schema.FindFieldByID(id); !has && (had || id > a.base.LastColumnID()) {
			return fault.Errorf(fault.ErrRefused, "cannot drop the column %s: %s", name, needs[id])
		}
	}
	return nil
}

// checkSchema refuses a schema and order from which no metadata can be built, or none that we could copy exactly.
func checkSchema(schema *iceberg.Schema, order table.SortOrder) error {
	fields, err := iceberg.IndexByID(schema)
	if _, nameErr := iceberg.IndexByName(schema); err != nil || nameErr != nil {
		return fault.Errorf(fault.ErrInvalid, "the columns are not valid: %w", cmp.Or(err, nameErr))
	}
	for _, f := range fields {
		if tooLarge(f.Type, f.InitialDefault) || tooLarge(f.Type, f.WriteDefault) {
			return fault.Errorf(fault.ErrUnsupported, "the default of %s is too large to be kept exactly; it must be below 2^53", f.Name)
		}
	}
	for _, id := range schema.IdentifierFieldIDs {
		if err := checkIdentifier(schema, fields[id]); err != nil {
			return err
		}
	}
	if err := order.CheckCompatibility(schema); err != nil {
		return fault.Errorf(fault.ErrInvalid, "cannot sort the table so: %w", err)
	}
	return nil
}

// tooLarge reports whether decoding a long default as a float64 may have rounded it.
func tooLarge(t iceberg.Type, value any) bool {
	f, ok := value.(float64)
	return ok && t.Equals(iceberg.Int64Type{}) && math.Abs(f) >= 1<<53
}

func checkIdentifier(schema *iceberg.Schema, f iceberg.NestedField) error {
	_, nested := f.Type.(iceberg.NestedType)
	path := append(ancestors(schema, f.ID), f)
	if nested || f.Type.Equals(iceberg.Float32Type{}) || f.Type.Equals(iceberg.Float64Type{}) ||
		slices.ContainsFunc(path, func(f iceberg.NestedField) bool { return !f.Required || isCollection(f) }) {
		return fault.Errorf(fault.ErrInvalid, "%s cannot be an identifier field, which is NOT NULL, not in an array or map, and neither nested nor floating-point", f.Name)
	}
	return nil
}
