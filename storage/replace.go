package storage

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Truncate removes every row in one commit, and keeps the history. As in Spark,
// that includes the rows that others have committed since t was loaded.
func (t *Table) Truncate(ctx context.Context) error {
	_, err := t.catalog.committer.Snapshot(ctx, t.state, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		view, err := t.reader.Branch(ctx, m, t.branch)
		if err != nil || len(view.DataFiles)+len(view.Deletes) == 0 {
			return snapshot.Pending{}, err
		}
		return view.Write(ctx, fs, snapshot.Edit{Operation: table.OpDelete, Remove: slices.Concat(view.DataFiles, view.Deletes)})
	})
	return err
}

// Replace gives the table a new definition and new rows in one commit. As in Spark
// it keeps its location, history and other properties. It fails with ErrConflict
// if the table has changed since t was loaded.
func (t *Table) Replace(ctx context.Context, def Definition) error {
	if err := t.checkOnMain("replacing a table"); err != nil {
		return err
	}
	m := t.state.Metadata
	var paths fileio.Resolver
	if def.Location != "" && paths.Dir(def.Location) != paths.Dir(m.Location()) {
		return fault.Errorf(ErrInvalid, "%s is at %s, and replacing it cannot move it", t.Name(), m.Location())
	}
	version, err := formatVersion(def.Properties, m.Version())
	if err != nil {
		return err
	}
	a := newAlteration(m)
	if err := a.redefine(def); err != nil {
		return err
	}
	updates, err := a.updates()
	if err != nil {
		return err
	}
	updates = slices.Insert(updates, 0, table.Update(table.NewUpgradeFormatVersionUpdate(version)))
	if m.CurrentSnapshot() != nil {
		updates = append(updates, table.NewRemoveSnapshotRefUpdate(table.MainBranch))
	}
	draft, err := catalog.DraftReplacement(t.catalog.tables, t.state, updates)
	if err != nil {
		return fault.Errorf(ErrInvalid, "cannot replace %s: %w", t.Name(), err)
	}
	if err := checkDefinition(m, draft.State.Metadata); err != nil {
		return err
	}
	return t.catalog.publish(ctx, draft, def.Fill)
}

// checkRowsFit refuses rows that were written for t to a table that has since been
// redefined. There they would read as NULLs, or make the table unreadable. Columns
// that were only added, or only dropped, are as if that had come after the rows.
func (t *Table) checkRowsFit(now *iceberg.Schema) error {
	kept := 0
	unfilled := false
	for _, f := range now.Fields() {
		was, ok := t.schema.FindFieldByID(f.ID)
		if ok {
			kept++
		}
		unfilled = unfilled || f.Required && !was.Required && (ok || f.InitialDefault == nil)
	}
	if unfilled || kept < min(t.schema.NumFields(), now.NumFields()) {
		return fault.Errorf(ErrConflict, "the columns of %s were redefined meanwhile, and the new rows do not fit them", t.Name())
	}
	return nil
}

// redefine keeps the ids of a column only if its name and type stay, so that after
// a rollback no old file is read as something that it does not hold.
func (a *Alteration) redefine(def Definition) error {
	old := a.base.CurrentSchema()
	fresh, err := iceberg.AssignFreshSchemaIDs(def.Schema, a.nextID)
	if err != nil {
		return fault.Errorf(ErrInvalid, "the columns are not valid: %w", err)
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
