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
	"github.com/sinter/sinter/storage/internal/metafile"
)

// Alter commits what edit changes. If another writer commits first, edit runs again on a new Editor.
func Alter(ctx context.Context, t *loaded.Table, edit func(*Editor) error) error {
	return t.Commit(ctx, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		e := newEditor(m)
		if err := edit(e); err != nil {
			return nil, err
		}
		updates, err := e.updates()
		if err != nil || len(updates) == 0 {
			return nil, err
		}

		next, err := metafile.Update(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot alter %s: %w", t.Name(), err)
		}
		if err := checkUsable(m, next); err != nil {
			return nil, err
		}
		if err := CheckProperties(next); err != nil {
			return nil, err
		}
		return updates, nil
	})
}

// An Editor is a table's definition while it is being changed. Each change sees those
// before it. A path names a column and then fields inside it, in any letter case.
type Editor struct {
	before table.Metadata

	columns      *iceberg.StructType
	identifier   []int // the ids of the fields that identify a row
	lastColumnID int
	spec         specEditor
	order        table.SortOrder
	properties   iceberg.Properties // only those to set
}

func newEditor(m table.Metadata) *Editor {
	schema := m.CurrentSchema()
	return &Editor{
		before:       m,
		columns:      new(schema.AsStruct()),
		identifier:   slices.Clone(schema.IdentifierFieldIDs),
		lastColumnID: m.LastColumnID(),
		spec:         newSpecEditor(m),
		order:        m.SortOrder(),
		properties:   iceberg.Properties{},
	}
}

// Schema returns the schema with the changes so far.
func (e *Editor) Schema() *iceberg.Schema {
	// Fields returns a copy, which later changes leave alone.
	fields := iceberg.NewSchema(0, e.columns.FieldList...).Fields()
	return iceberg.NewSchemaWithIdentifiers(0, slices.Clone(e.identifier), fields...)
}

// SetIdentifier makes the fields with the given ids those that identify a row.
func (e *Editor) SetIdentifier(ids []int) {
	sorted := slices.Sorted(slices.Values(ids))
	e.identifier = slices.Compact(sorted)
}

// SetComment sets the table's comment.
func (e *Editor) SetComment(comment string) { e.properties["comment"] = comment }

// AddPartitionField partitions the files that are written from now on by one more field.
func (e *Editor) AddPartitionField(p PartitionField) error {
	return e.spec.add(e.Schema(), p, p.sizedSuffix())
}

// DropPartitionField undoes AddPartitionField. With the identity transform,
// p.Column may also be the name of any partition field.
func (e *Editor) DropPartitionField(p PartitionField) error { return e.spec.drop(e.Schema(), p) }

// updates returns the updates that turn the table's metadata into the edited definition.
func (e *Editor) updates() ([]table.Update, error) {
	schema := e.Schema()
	if err := e.checkDroppedColumns(schema); err != nil {
		return nil, err
	}
	if err := checkSchema(schema, e.order); err != nil {
		return nil, err
	}

	var updates []table.Update
	old := e.before.CurrentSchema()
	set, unset := moveColumnProperties(e.before.Properties(), old, schema)
	if !schema.Equals(old) {
		updates = append(updates, table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(lastAdded))
		if mapping := e.before.NameMapping(); mapping != nil {
			text, err := json.Marshal(extendMapping(mapping, e.columns, old))
			if err != nil {
				return nil, err
			}
			set[table.DefaultNameMappingKey] = string(text)
		}
	}

	updates = append(updates, e.specUpdates()...)
	if !e.order.Equals(e.before.SortOrder()) {
		updates = append(updates, table.NewAddSortOrderUpdate(&e.order), table.NewSetDefaultSortOrderUpdate(lastAdded))
	}

	maps.Copy(set, e.properties)
	if len(set) > 0 || len(unset) > 0 {
		updates = append(updates, table.NewRemovePropertiesUpdate(unset), table.NewSetPropertiesUpdate(set))
	}
	return updates, nil
}

// specUpdates returns the updates that make the edited partition spec the table's, if it has
// changed. As in Java, they go back to an earlier spec if one has the same fields.
func (e *Editor) specUpdates() []table.Update {
	spec := iceberg.NewPartitionSpec(e.spec.fields...)
	sameFields := func(other iceberg.PartitionSpec) bool {
		return spec.Equals(iceberg.NewPartitionSpec(specFields(other)...))
	}
	if sameFields(e.before.PartitionSpec()) {
		return nil
	}
	for _, earlier := range e.before.PartitionSpecs() {
		if sameFields(earlier) {
			return []table.Update{table.NewSetDefaultSpecUpdate(earlier.ID())}
		}
	}
	return []table.Update{table.NewAddPartitionSpecUpdate(&spec, false), table.NewSetDefaultSpecUpdate(lastAdded)}
}

// checkDroppedColumns refuses a schema that has lost a column which the rest of the definition uses.
func (e *Editor) checkDroppedColumns(schema *iceberg.Schema) error {
	reasons := e.neededColumns()
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		if _, has := schema.FindFieldByID(id); has {
			continue
		}
		// A column that was gone before these changes is no fault of theirs.
		name, had := e.before.CurrentSchema().FindColumnName(id)
		justAdded := id > e.before.LastColumnID()
		if had || justAdded {
			return fault.Errorf(fault.ErrRefused, "cannot drop the column %s: %s", name, reasons[id])
		}
	}
	return nil
}

// neededColumns maps the id of each column that cannot be dropped to the reason.
func (e *Editor) neededColumns() map[int]string {
	reasons := map[int]string{}
	for _, id := range e.identifier {
		reasons[id] = "it identifies rows; use DROP IDENTIFIER FIELDS first"
	}
	for _, f := range e.order.Fields() {
		reasons[f.SourceID()] = "the table is sorted by it; use WRITE ORDERED BY or WRITE UNORDERED first"
	}
	for _, f := range e.spec.fields {
		if isVoid(f) && e.spec.version == 1 {
			reasons[f.SourceID()] = "a version 1 table keeps its dropped partition field " + f.Name +
				"; set format-version to 2 and drop that field again"
		} else {
			reasons[f.SourceID()] = "the partition field " + f.Name + " uses it; use DROP PARTITION FIELD first"
		}
	}
	return reasons
}
