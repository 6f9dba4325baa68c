// Package partition resolves a table's partition specs, and computes, compares and names partitions.
//
// A partition spec says how rows are divided among files. Each of its fields applies a transform,
// such as day or bucket, to a source column. The results for one row form a [Tuple], and all rows
// of a data file have the same one. A table can change its spec without rewriting files, so it has
// several [Specs], and each file keeps the one that it was written with.
package partition

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
)

// A Spec is a partition spec with the types of its fields worked out.
type Spec struct {
	ID     int
	Fields []Field
}

// A Field is one field of a spec.
type Field struct {
	iceberg.PartitionField
	Source iceberg.NestedField // as of the newest schema that has it
	Type   iceberg.Type        // of the field's values
	// Untyped says that the true type is not known, because the transform is not or no schema has
	// the source column. Values that are not of Type are then shown as text.
	Untyped bool
}

// UnknownTransform reports whether the field's transform is none that the spec defines.
func (f Field) UnknownTransform() bool {
	_, unknown := f.Transform.(iceberg.UnknownTransform)
	return unknown
}

// Identity reports whether the field holds its source column's value.
func (f Field) Identity() bool { return f.Transform.Equals(iceberg.IdentityTransform{}) }

// Void reports whether the field is always NULL. A version 1 table cannot remove a partition
// field, so it makes the field void instead.
func (f Field) Void() bool { return f.Transform.Equals(iceberg.VoidTransform{}) }

// Specs are a table's specs by id.
type Specs map[int]*Spec

// Resolve returns all specs of a table. Like Java, it fails only if the current one lacks a source column.
func Resolve(m table.Metadata) (Specs, error) {
	specs := Specs{}
	for _, raw := range m.PartitionSpecs() {
		spec := &Spec{ID: raw.ID()}
		for _, f := range raw.Fields() {
			field := resolveField(m, f)
			lacksSource := field.Untyped && !field.UnknownTransform() && !field.Void()
			if lacksSource && raw.ID() == m.DefaultPartitionSpec() {
				return nil, fault.Errorf(fault.ErrUnsupported,
					"partition field %s of spec %d uses column %d, which no schema of the table has",
					f.Name, raw.ID(), f.SourceID())
			}
			spec.Fields = append(spec.Fields, field)
		}
		specs[spec.ID] = spec
	}
	return specs, nil
}

// resolveField works out a field's type. An old spec may use a column that has since been
// dropped, whose type only an older schema knows, if that has not been removed too.
func resolveField(m table.Metadata, raw iceberg.PartitionField) Field {
	f := Field{PartitionField: raw}
	f.Untyped = f.UnknownTransform()
	if schema := SchemaWith(m, raw.SourceID()); schema != nil {
		f.Source, _ = schema.FindFieldByID(raw.SourceID())
	} else {
		f.Source = iceberg.NestedField{ID: raw.SourceID(), Name: raw.Name, Type: iceberg.PrimitiveTypes.String}
		f.Untyped = true
	}
	f.Type = raw.Transform.ResultType(f.Source.Type)
	return f
}

// SchemaWith returns the current schema if it has the field with the given id, or else the
// newest schema that has. It returns nil if none has.
func SchemaWith(m table.Metadata, id int) *iceberg.Schema {
	current := m.CurrentSchema()
	if _, ok := current.FindFieldByID(id); ok {
		return current
	}
	schemas := m.Schemas()
	slices.SortFunc(schemas, func(a, b *iceberg.Schema) int { return cmp.Compare(b.ID, a.ID) })
	for _, schema := range schemas {
		if _, ok := schema.FindFieldByID(id); ok {
			return schema
		}
	}
	return nil
}

// Union returns the fields of all specs, in order of id. Where several specs have a field,
// it comes from the newest in which it is not void.
func (s Specs) Union() []Field {
	byID := map[int]Field{}
	for _, id := range slices.Sorted(maps.Keys(s)) {
		for _, f := range s[id].Fields {
			if _, seen := byID[f.FieldID]; !seen || !f.Void() {
				byID[f.FieldID] = f
			}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Field) int { return cmp.Compare(a.FieldID, b.FieldID) })
}

// Unpartitioned reports whether the spec has a single partition. Equality
// deletes under such a spec apply to the whole table.
func (s *Spec) Unpartitioned() bool {
	return !slices.ContainsFunc(s.Fields, func(f Field) bool { return !f.Void() })
}
