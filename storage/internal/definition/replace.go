package definition

import (
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// Replace drafts the table with a new definition and no rows. As in Spark, the table
// keeps its location, history and other properties. Nothing changes until the draft is published.
func Replace(t *loaded.Table, def Table) (*catalog.Draft, error) {
	m := t.Metadata()
	var paths fileio.Resolver
	if def.Location != "" && paths.Dir(def.Location) != paths.Dir(m.Location()) {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s is at %s, and replacing it cannot move it", t.Name(), m.Location())
	}
	version, err := formatVersion(def.Properties, m.Version())
	if err != nil {
		return nil, err
	}

	e := newEditor(m)
	if err := e.redefine(def); err != nil {
		return nil, err
	}
	edits, err := e.updates()
	if err != nil {
		return nil, err
	}
	updates := append([]table.Update{table.NewUpgradeFormatVersionUpdate(version)}, edits...)
	if m.CurrentSnapshot() != nil {
		// Without main the table has no rows, and its next snapshot has no parent.
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(table.MainBranch))
	}

	draft, err := catalog.DraftReplacement(t.Catalog(), t.State, updates)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot replace %s: %w", t.Name(), err)
	}
	if err := checkUsable(m, draft.State.Metadata); err != nil {
		return nil, err
	}
	return draft, nil
}

// redefine puts def in the place of the whole definition.
func (e *Editor) redefine(def Table) error {
	if err := e.replaceColumns(def.Schema); err != nil {
		return err
	}
	schema := e.Schema()

	for i := range slices.Backward(e.spec.fields) {
		e.spec.remove(i)
	}
	if err := def.addPartitionFields(&e.spec, schema); err != nil {
		return err
	}

	order, err := def.sortOrder(schema)
	if err != nil {
		return err
	}
	e.order = order

	maps.Copy(e.properties, def.Properties)
	delete(e.properties, table.PropertyFormatVersion)
	return nil
}

// replaceColumns keeps the ids of a column only if its name and type stay, so that after
// a rollback no old file is read as something that it does not hold.
func (e *Editor) replaceColumns(wanted *iceberg.Schema) error {
	fresh, err := iceberg.AssignFreshSchemaIDs(wanted, e.nextColumnID)
	if err != nil {
		return errBadColumns(err)
	}
	fields := fresh.Fields()
	for i, f := range fields {
		old, ok := e.before.CurrentSchema().FindFieldByName(f.Name)
		if ok && old.Name == f.Name && sameShape(old.Type, f.Type) {
			fields[i].ID = old.ID
			fields[i].Type = old.Type
		}
	}
	e.columns.FieldList = fields

	// The identifier fields have other ids now, so they are found by name.
	e.identifier = nil
	schema := e.Schema()
	for _, id := range wanted.IdentifierFieldIDs {
		name, _ := wanted.FindColumnName(id)
		f, _ := schema.FindFieldByName(name)
		e.identifier = append(e.identifier, f.ID)
	}
	return nil
}
