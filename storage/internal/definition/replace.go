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

func Replace(t *loaded.Table, def Table) (*catalog.Draft, error) {
	m := t.State.Metadata
	var paths fileio.Resolver
	if def.Location != "" && paths.Dir(def.Location) != paths.Dir(m.Location()) {
		return nil, fault.Errorf(fault.ErrInvalid, "%s is at %s, and replacing it cannot move it", t.Name(), m.Location())
	}
	version, err := formatVersion(def.Properties, m.Version())
	if err != nil {
		return nil, err
	}
	a := newEditor(m)
	if err := a.redefine(def); err != nil {
		return nil, err
	}
	updates, err := a.updates()
	if err != nil {
		return nil, err
	}
	updates = slices.Insert(updates, 0, table.Update(table.NewUpgradeFormatVersionUpdate(version)))
	if m.CurrentSnapshot() != nil {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(table.MainBranch))
	}
	draft, err := catalog.DraftReplacement(t.Catalog(), t.State, updates)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot replace %s: %w", t.Name(), err)
	}
	if err := Check(m, draft.State.Metadata); err != nil {
		return nil, err
	}
	return draft, nil
}

// redefine keeps the ids of a column only if its name and type stay, so that after
// a rollback no old file is read as something that it does not hold.
func (a *Editor) redefine(def Table) error {
	old := a.base.CurrentSchema()
	fresh, err := iceberg.AssignFreshSchemaIDs(def.Schema, a.nextID)
	if err != nil {
		return fault.Errorf(fault.ErrInvalid, "the columns are not valid: %w", err)
	}
	a.root.FieldList, a.identifier = fresh.Fields(), nil
	for i, f := range a.root.FieldList {
		if before, ok := old.FindFieldByName(f.Name); ok && before.Name == f.Name && sameShape(before.Type, f.Type) {
			a.root.FieldList[i].ID = before.ID
			a.root.FieldList[i].Type = before.Type
		}
	}
	schema := a.Schema()
	for _, id := range def.Schema.IdentifierFieldIDs {
		name, _ := def.Schema.FindColumnName(id)
		f, _ := schema.FindFieldByName(name)
		a.identifier = append(a.identifier, f.ID)
	}
	for i := range slices.Backward(a.spec.fields) {
		a.spec.remove(i)
	}
	maps.Copy(a.properties, def.Properties)
	delete(a.properties, table.PropertyFormatVersion)
	a.order, err = def.arrange(schema, &a.spec)
	return err
}
