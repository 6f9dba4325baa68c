package definition

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// lastAdded stands for the id of the schema, spec or order that the update before added.
const lastAdded = -1

// An Editor is a table's definition while it is being changed. Each change
// sees those before it. A path names a column and then fields inside it, in any letter case.
type Editor struct {
	base       table.Metadata
	root       *iceberg.StructType
	identifier []int
	lastID     int
	spec       specEditor
	order      table.SortOrder
	properties iceberg.Properties
}

func newEditor(m table.Metadata) *Editor {
	schema := m.CurrentSchema()
	return &Editor{
		base: m, root: new(schema.AsStruct()), identifier: slices.Clone(schema.IdentifierFieldIDs), lastID: m.LastColumnID(),
		spec: newSpecEditor(m), order: m.SortOrder(), properties: iceberg.Properties{},
	}
}

// Alter makes one commit of what edit changes, and writes no data file. If
// another writer commits first, edit runs again.
func Alter(ctx context.Context, t *loaded.Table, edit func(*Editor) error) error {
	return t.Committer.Do(ctx, t.State, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		a := newEditor(m)
		if err := edit(a); err != nil {
			return nil, err
		}
		updates, err := a.updates()
		if err != nil || len(updates) == 0 {
			return nil, err
		}
		next, err := table.UpdateTableMetadata(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot alter %s: %w", t.Name(), err)
		}
		if err := Check(m, next); err != nil {
			return nil, err
		}
		return updates, CheckProperties(next)
	})
}

// Schema returns the schema as it is so far.
func (a *Editor) Schema() *iceberg.Schema {
	return iceberg.NewSchemaWithIdentifiers(0, slices.Clone(a.identifier), iceberg.NewSchema(0, a.root.FieldList...).Fields()...)
}

// SetIdentifier makes the fields with the given ids those that identify a row.
func (a *Editor) SetIdentifier(ids []int) {
	a.identifier = slices.Compact(slices.Sorted(slices.Values(ids)))
}

// SetComment sets the table's comment.
func (a *Editor) SetComment(comment string) { a.properties["comment"] = comment }

// AddPartitionField partitions the files that are written from now on by one more field.
func (a *Editor) AddPartitionField(p PartitionField) error {
	return a.spec.add(a.Schema(), p, p.sizedSuffix())
}

// DropPartitionField undoes AddPartitionField. With the identity transform,
// Column may also be the name of any partition field.
func (a *Editor) DropPartitionField(p PartitionField) error { return a.spec.drop(a.Schema(), p) }

func (a *Editor) updates() (updates []table.Update, _ error) {
	old := a.base.CurrentSchema()
	schema := a.Schema()
	spec := iceberg.NewPartitionSpec(a.spec.fields...)
	if err := a.checkNeeded(schema); err != nil {
		return nil, err
	}
	if err := checkSchema(schema, a.order); err != nil {
		return nil, err
	}
	set, unset := moveColumnProperties(a.base.Properties(), old, schema)
	if !schema.Equals(old) {
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAdded))
		if mapping := a.base.NameMapping(); mapping != nil {
			text, err := json.Marshal(extendMapping(mapping, a.root, old))
			if err != nil {
				return nil, err
			}
			set[table.DefaultNameMappingKey] = string(text)
		}
	}
	if current := a.base.PartitionSpec(); !spec.Equals(iceberg.NewPartitionSpec(specFields(current)...)) {
		updates = append(updates, a.specUpdates(spec)...)
	}
	if !a.order.Equals(a.base.SortOrder()) {
		updates = append(updates, table.NewAddSortOrderUpdate(&a.order), table.NewSetDefaultSortOrderUpdate(lastAdded))
	}
	maps.Copy(set, a.properties)
	if len(set)+len(unset) > 0 {
		updates = append(updates, table.NewRemovePropertiesUpdate(unset), table.NewSetPropertiesUpdate(set))
	}
	return updates, nil
}

// specUpdates goes back to an earlier spec if one is the same, as Java does.
func (a *Editor) specUpdates(spec iceberg.PartitionSpec) []table.Update {
	for _, earlier := range a.base.PartitionSpecs() {
		if spec.Equals(iceberg.NewPartitionSpec(specFields(earlier)...)) {
			return []table.Update{table.NewSetDefaultSpecUpdate(earlier.ID())}
		}
	}
	return []table.Update{table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(lastAdded)}
}

func specFields(spec iceberg.PartitionSpec) (fields []iceberg.PartitionField) {
	for _, f := range spec.Fields() {
		fields = append(fields, f)
	}
	return fields
}
