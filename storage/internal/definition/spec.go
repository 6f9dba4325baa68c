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

// A PartitionField is a transform of a column. It has the fields of storage.PartitionField.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
	Name      string
}

// suffix is what Java puts after a column's name to name a partition field of a new table.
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

// sizedSuffix is suffix for a field that is added later, to which Java appends the transform's size.
func (p PartitionField) sizedSuffix() string {
	switch t := p.Transform.(type) {
	case iceberg.BucketTransform:
		return fmt.Sprintf("%s_%d", p.suffix(), t.NumBuckets)
	case iceberg.TruncateTransform:
		return fmt.Sprintf("%s_%d", p.suffix(), t.Width)
	}
	return p.suffix()
}

// source returns the column that p names, in any letter case. It prefers the exact spelling.
func (p PartitionField) source(schema *iceberg.Schema) (iceberg.NestedField, bool) {
	if f, ok := schema.FindFieldByName(p.Column); ok {
		return f, true
	}
	return schema.FindFieldByNameCaseInsensitive(p.Column)
}

// matcher returns a test for the fields that apply p's transform to the column with the given id.
func (p PartitionField) matcher(sourceID int) func(iceberg.PartitionField) bool {
	return func(f iceberg.PartitionField) bool {
		return f.SourceID() == sourceID && f.Transform.Equals(p.Transform)
	}
}

// isVoid reports whether a field has the void transform, which gives NULL for every row.
func isVoid(f iceberg.PartitionField) bool { return f.Transform.Equals(iceberg.VoidTransform{}) }

func specFields(spec iceberg.PartitionSpec) []iceberg.PartitionField {
	var fields []iceberg.PartitionField
	for _, f := range spec.Fields() {
		fields = append(fields, f)
	}
	return fields
}

// A specEditor changes the fields of a partition spec, and names and numbers them as Java does.
type specEditor struct {
	version int // the table's format version
	fields  []iceberg.PartitionField
	earlier []iceberg.PartitionField // the fields of all the table's specs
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

// add appends a field. Unless p has a name, it is named after its column, with the suffix.
func (e *specEditor) add(schema *iceberg.Schema, p PartitionField, suffix string) error {
	source, ok := p.source(schema)
	switch {
	case !ok:
		return fault.Errorf(fault.ErrNoColumn, "cannot partition by %q: the table has no such column", p.Column)
	case !p.Transform.CanTransform(source.Type):
		return fault.Errorf(fault.ErrInvalid,
			"cannot partition by %s of %s, which has type %s", p.Transform, p.Column, source.Type)
	case inCollection(schema, source.ID):
		return fault.Errorf(fault.ErrInvalid, "cannot partition by %s, which is inside an array or map", p.Column)
	}

	column, _ := schema.FindColumnName(source.ID)
	field := iceberg.PartitionField{
		SourceIDs: []int{source.ID},
		FieldID:   e.lastID + 1,
		Name:      cmp.Or(p.Name, column+suffix),
		Transform: p.Transform,
	}
	if !isVoid(field) && slices.ContainsFunc(e.fields, p.matcher(source.ID)) {
		return fault.Errorf(fault.ErrInvalid, "the table is already partitioned by %s of %s", p.Transform, column)
	}
	if dropped, ok := e.findDropped(p, source.ID); ok {
		field = dropped
	}

	if err := e.claimName(&field, p.Name != ""); err != nil {
		return err
	}
	e.fields = append(e.fields, field)
	e.lastID = max(e.lastID, field.FieldID)
	return nil
}

// findDropped returns an earlier field that p describes, and that can come back with its id and name.
func (e *specEditor) findDropped(p PartitionField, sourceID int) (iceberg.PartitionField, bool) {
	if e.version <= 1 {
		return iceberg.PartitionField{}, false
	}
	matches := p.matcher(sourceID)
	for _, old := range e.earlier {
		// A field that was dropped in version 1 keeps its id, as a void field.
		inUse := slices.ContainsFunc(e.fields, func(f iceberg.PartitionField) bool { return f.FieldID == old.FieldID })
		nameFits := p.Name == "" || p.Name == old.Name
		if !inUse && matches(old) && nameFits {
			return old, true
		}
	}
	return iceberg.PartitionField{}, false
}

// claimName keeps the names of all the fields that the table has ever had distinct, since its
// metadata tables put them in one struct. A name that the user has chosen is never changed.
func (e *specEditor) claimName(field *iceberg.PartitionField, chosen bool) error {
	sameName := func(f iceberg.PartitionField) bool { return f.Name == field.Name && f.FieldID != field.FieldID }

	if i := slices.IndexFunc(e.fields, sameName); i >= 0 {
		if !isVoid(e.fields[i]) {
			return errPartitionNameTaken(field.Name)
		}
		e.fields[i].Name = numberedName(e.fields[i])
		return nil
	}

	// In version 1 no field ever leaves the spec, so there are no others to look at.
	if e.version == 1 || !slices.ContainsFunc(e.earlier, sameName) {
		return nil
	}
	if chosen {
		return errPartitionNameTaken(field.Name)
	}
	field.Name = numberedName(*field)
	return nil
}

func numberedName(f iceberg.PartitionField) string { return fmt.Sprintf("%s_%d", f.Name, f.FieldID) }

func errPartitionNameTaken(name string) error {
	return fault.Errorf(fault.ErrInvalid,
		"another partition field has or had the name %s; give this one another with AS", name)
}

// drop removes the field that p describes. Failing that, if p has the identity
// transform, it removes the field whose own name is p.Column.
func (e *specEditor) drop(schema *iceberg.Schema, p PartitionField) error {
	source, _ := p.source(schema)
	i := slices.IndexFunc(e.fields, p.matcher(source.ID))
	if _, bareName := p.Transform.(iceberg.IdentityTransform); bareName && i < 0 {
		named := func(f iceberg.PartitionField) bool { return strings.EqualFold(f.Name, p.Column) }
		i = slices.IndexFunc(e.fields, named)
	}
	if i >= 0 {
		e.remove(i)
		return nil
	}

	var names []string
	for _, f := range e.fields {
		names = append(names, f.Name)
	}
	return fault.Errorf(fault.ErrInvalid, "the table is not partitioned by %s of %s; its partition fields are (%s)",
		p.Transform, p.Column, strings.Join(names, ", "))
}

func (e *specEditor) remove(i int) {
	// Version 1 knows partition fields by their positions, so a dropped one must keep its place.
	if e.version == 1 {
		e.fields[i].Transform = iceberg.VoidTransform{}
		return
	}
	e.fields = slices.Delete(e.fields, i, i+1)
}
