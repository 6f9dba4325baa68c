package glue

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// droppedKey is the only parameter of an entry that DropAt has retired. It holds the table's last metadata file.
const droppedKey = "dropped_at"

// Drop implements catalog.Directory.
func (r *registry) Drop(ctx context.Context, name catalog.Name) error {
	if _, err := r.table(ctx, name); err != nil {
		return err
	}
	return r.remove(ctx, name)
}

// DropAt implements catalog.Directory. Glue has a conditional update but no conditional
// delete, so DropAt first retires the entry, and then deletes it.
func (r *registry) DropAt(ctx context.Context, state catalog.State) error {
	t, err := r.find(ctx, state.Name)
	if err != nil {
		return err
	}
	if pointer(t) != state.Location {
		return catalog.ErrStale
	}

	ctx = context.WithoutCancel(ctx) // Half a drop is worse than a late one.
	if err := r.retire(ctx, state.Name, t, droppedKey, state.Location); err != nil {
		return err
	}
	err = r.remove(ctx, state.Name)
	if err == nil {
		return nil
	}

	// An account that may update tables but not delete them must not lose a table this way.
	if r.undoDrop(ctx, state, t) {
		return err
	}
	return fmt.Errorf("no file was deleted, but the entry of %s may be left empty; "+
		"delete that in Glue, and to keep the table CALL register_table with %s: %w", state.Name, state.Location, err)
}

// undoDrop puts back the entry that DropAt has retired, if that is still there. It
// reports whether it is sure that no retired entry is left.
func (r *registry) undoDrop(ctx context.Context, state catalog.State, before *types.Table) bool {
	left, err := r.find(ctx, state.Name)
	if err != nil {
		return false
	}
	if left == nil || left.Parameters[droppedKey] != state.Location {
		return true
	}
	return r.update(ctx, state.Name, left, asInput(before)) == nil
}

// retire empties the entry of a table, so that no engine can commit to it, and leaves one
// parameter that says why. If the entry is no longer as it was read, it returns catalog.ErrStale.
func (r *registry) retire(ctx context.Context, name catalog.Name, read *types.Table, key, value string) error {
	err := r.update(ctx, name, read, &types.TableInput{
		TableType:         read.TableType,
		StorageDescriptor: &types.StorageDescriptor{},
		Parameters:        map[string]string{key: value},
	})
	if err == nil {
		return nil
	}

	// Even a refusal may answer a proxy's second try, after the first has landed.
	if t, _ := r.find(ctx, name); t != nil && t.Parameters[key] == value {
		return nil
	}
	if outdated(err) {
		return catalog.ErrStale
	}
	return r.explainWrite(err, "update table "+name.String())
}

// remove deletes a table's entry. Glue never deletes its files.
func (r *registry) remove(ctx context.Context, name catalog.Name) error {
	in := &glue.DeleteTableInput{CatalogId: r.id, DatabaseName: &name.Namespace, Name: &name.Table}
	_, err := r.client.DeleteTable(ctx, in, atMostOnce)
	if code(err) == notFound {
		return catalog.NoTable(ctx, r, name)
	}

	err = r.explainWrite(err, "drop table "+name.String())
	if errors.Is(err, fault.ErrUnknownOutcome) {
		if t, lookErr := r.find(ctx, name); t == nil && lookErr == nil {
			return nil
		}
	}
	return err
}
