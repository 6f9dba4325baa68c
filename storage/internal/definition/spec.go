package definition

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
)

// A specEditor changes the fields of a partition spec, and names and numbers them as Java does.
type specEditor struct {
	version int
	fields  []iceberg.PartitionField
	earlier []iceberg.PartitionField // of all the table's specs
	lastID  int
}

func newSpecEditor(m table.Metadata) specEditor {
	e := specEditor{version: m.Version(), lastID: iceberg.PartitionDataIDStart - 1}
	if last := m.LastPartitionSpecID(); last != nil {
		e.lastID = max(e.lastID, *last)
	}
	for _, spec := range m.PartitionSpecs() {
		for _, f := range spec.Fields() {
			e.earlier = append(e.earlier, f)
			e.lastID = max(e.lastID, f.FieldID)
			if spec.ID() == m.DefaultPartitionSpec() {
				e.fields = append(e.fields, f)
			}
		}
	}
	return e
}

func isVoid(f iceberg.PartitionField) bool { return f.Transform.Equals(iceberg.VoidTransform{}) }

// suffix is what Java puts after a column's name to name a new table's field.
func (p PartitionField) suffix() string {
	switch p.Transform.(type) {
	case iceberg.IdentityTransform:
		return ""
	case iceberg.BucketTransform:
		return "_bucket"
	case iceberg.TruncateTransform:
		return "_trunc"
	case iceberg.VoidTransform:
		return "_null"
	}
	return "_" + p.Transform.String()
}

// sizedSuffix is suffix for a field that is added later.
func (p PartitionField) sizedSuffix() string {
	switch t := p.Transform.(type) {
	case iceberg.BucketTransform:
		return fmt.Sprintf("%s_%d", p.suffix(), t.NumBuckets)
	case iceberg.TruncateTransform:
		return fmt.Sprintf("%s_%d", p.suffix(), t.Width)
	}
	return p.suffix()
}

func (p PartitionField) source(schema *iceberg.Schema) (iceberg.NestedField, bool) {
	if f, ok := schema.FindFieldByName(p.Column); ok {
		return f, true
	}
	return schema.FindFieldByNameCaseInsensitive(p.Column)
}

func (p PartitionField) matches(source int) func(iceberg.PartitionField) bool {
	return func(f iceberg.PartitionField) bool { return f.SourceID() == source && f.Transform.Equals(p.Transform) }
}

func (e *specEditor) add(schema *iceberg.Schema, p PartitionField, suffix string) error {
	source, ok := p.source(schema)
	switch {
	case !ok:
		return fault.Errorf(fault.ErrNoColumn, "cannot partition by %q: the table has no such column", p.Column)
	case !p.Transform.CanTransform(source.Type):
		return fault.Errorf(fault.ErrInvalid, "cannot partition by %s of %s, which has type %s", p.Transform, p.Column, source.Type)
	case slices.ContainsFunc(ancestors(schema, source.ID), isCollection):
		return fault.Errorf(fault.ErrInvalid, "cannot partition by %s, which is inside an array or map", p.Column)
	}
	column, _ := schema.FindColumnName(source.ID)
	field := iceberg.PartitionField{SourceIDs: []int{source.ID}, FieldID: e.lastID + 1, Name: cmp.Or(p.Name, column+suffix), Transform: p.Transform}
	if !isVoid(field) && slices.ContainsFunc(e.fields, p.matches(source.ID)) {
		return fault.Errorf(fault.ErrInvalid, "the table is already partitioned by %s of %s", p.Transform, column)
	}
	for _, old := range e.earlier {
		// A field that was dropped in version 1 keeps its id, as a void field.
		inUse := slices.ContainsFunc(e.fields, func(f iceberg.PartitionField) bool { return f.FieldID == old.FieldID })
		if e.version > 1 && !inUse && p.matches(source.ID)(old) && (p.Name == "" || p.Name == old.Name) {
			field = old
			break
		}
	}
	if err := e.claimName(&field, p.Name != ""); err != nil {
		return err
	}
	e.fields = append(e.fields, field)
	e.lastID = max(e.lastID, field.FieldID)
	return nil
}

// claimName keeps the names of all the fields that the table has ever had
// distinct, since its metadata tables put them in one struct.
func (e *specEditor) claimName(field *iceberg.PartitionField, chosen bool) error {
	numbered := func(f iceberg.PartitionField) string { return fmt.Sprintf("%s_%d", f.Name, f.FieldID) }
	namesake := func(f iceberg.PartitionField) bool { return f.Name == field.Name && f.FieldID != field.FieldID }
	switch i := slices.IndexFunc(e.fields, namesake); {
	case i >= 0 && isVoid(e.fields[i]):
		e.fields[i].Name = numbered(e.fields[i])
	case i < 0 && (e.version == 1 || !slices.ContainsFunc(e.earlier, namesake)):
	case i < 0 && !chosen:
		field.Name = numbered(*field)
	default:
		return fault.Errorf(fault.ErrInvalid, "another partition field has or had the name %s; give this one another with AS", field.Name)
	}
	return nil
}

// drop removes the field that p describes or, as a bare name, names.
func (e *specEditor) drop(schema *iceberg.Schema, p PartitionField) error {
	source, _ := p.source(schema)
	i := slices.IndexFunc(e.fields, p.matches(source.ID))
	var names []string
	for j, f := range e.fields {
		names = append(names, f.Name)
		if i < 0 && p.suffix() == "" && strings.EqualFold(f.Name, p.Column) {
			i = j
		}
	}
	if i < 0 {
		return fault.Errorf(fault.ErrInvalid, "the table is not partitioned by %s of %s; its partition fields are (%s)", p.Transform, p.Column, strings.Join(names, ", "))
	}
	e.remove(i)
	return nil
}

func (e *specEditor) remove(i int) {
	if e.version == 1 { // Its fields are known by their positions.
		e.fields[i].Transform = iceberg.VoidTransform{}
	} else {
		e.fields = slices.Delete(e.fields, i, i+1)
	}
}
