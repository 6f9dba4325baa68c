package metastore

import (
	"context"
	"errors"

	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/catalog/hivetable"
)

// find returns a table of any format, or nil if there is none.
func (r *registry) find(ctx context.Context, name catalog.Name) (*hms.Table, error) {
	if isMisread(name.Namespace) || isMisread(name.Table) {
		return nil, nil
	}
	var t *hms.Table
	err := r.pool.read(ctx, func(ctx context.Context, c *conn) (err error) {
		t, err = c.table(ctx, name)
		return err
	})
	if absent(err) {
		return nil, nil
	}
	return t, r.explain(err, "read table "+name.String())
}

// isGone reports whether a look shows that no table has a name.
func (r *registry) isGone(ctx context.Context, name catalog.Name) bool {
	t, err := r.find(ctx, name)
	return t == nil && err == nil
}

// table returns an Iceberg table, and fails if the name has none.
func (r *registry) table(ctx context.Context, name catalog.Name) (*hms.Table, error) {
	t, err := r.find(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, catalog.NoTable(ctx, r, name)
	case pointer(t) == "":
		return nil, hivetable.NotIceberg(name)
	}
	return t, nil
}

// pointer returns the location of a table's metadata file, or "" if t is nil or is not an Iceberg table.
func pointer(t *hms.Table) string {
	if t == nil {
		return ""
	}
	return hivetable.Pointer(t.Parameters)
}

// Pointer implements catalog.Registry.
func (r *registry) Pointer(ctx context.Context, name catalog.Name) (string, error) {
	t, err := r.table(ctx, name)
	return pointer(t), err
}

// checkFree refuses a name that a new table cannot have.
func (r *registry) checkFree(ctx context.Context, name catalog.Name) error {
	if err := checkName("table", name.Table); err != nil {
		return err
	}
	if _, err := r.database(ctx, name.Namespace); err != nil {
		return err
	}
	t, err := r.find(ctx, name)
	if t != nil {
		return hivetable.Exists(name)
	}
	return err
}

// Insert implements catalog.Registry. It needs no lock, because the metastore gives a name only once.
func (r *registry) Insert(ctx context.Context, state catalog.State) error {
	if err := r.checkFree(ctx, state.Name); err != nil {
		return catalog.Rejected(err)
	}
	t := r.newTable(state.Name)
	r.describe(t, nil, state)

	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		return c.CreateTable(ctx, t)
	})
	if err == nil {
		return nil
	}
	failure := r.explain(err, "create table "+state.Name.String())
	if errors.Is(err, errUnsent) {
		return catalog.Rejected(failure)
	}

	// Even a refusal needs a look, because the server may have repeated the request.
	taken := is[*hms.AlreadyExistsException](err)
	now, lookErr := r.find(ctx, state.Name)
	switch {
	case pointer(now) == state.Location:
		return nil
	case taken && now != nil && now.Parameters[uuidKey] != t.Parameters[uuidKey]:
		return hivetable.Exists(state.Name) // The name is another table's.
	case !taken && refused(err) && now == nil && lookErr == nil:
		return catalog.Rejected(failure)
	}
	return failure // The outcome is in doubt.
}

// drop deletes a table's entry, and never its files.
func (c *conn) drop(ctx context.Context, name catalog.Name) error {
	const deleteData = false
	return c.DropTable(ctx, name.Namespace, name.Table, deleteData)
}

// remove deletes a table's entry. It succeeds only if the server says so. If the table
// is gone although the server refused, the outcome is unknown.
func (r *registry) remove(ctx context.Context, name catalog.Name) error {
	err := r.pool.write(ctx, func(ctx context.Context, c *conn) error {
		return c.drop(ctx, name)
	})
	if absent(err) {
		return catalog.NoTable(ctx, r, name)
	}
	change := "drop table " + name.String()
	if refused(err) && r.isGone(ctx, name) {
		return hivetable.Unknown(change, r.explain(err, change))
	}
	return r.explainWrite(err, change)
}

// Drop implements catalog.Directory. It takes no lock, so that the lock of a dead
// writer cannot stand in its way.
func (r *registry) Drop(ctx context.Context, name catalog.Name) error {
	if _, err := r.table(ctx, name); err != nil {
		return err
	}
	err := r.remove(ctx, name)
	if errors.Is(err, fault.ErrUnknownOutcome) && r.isGone(ctx, name) {
		return nil
	}
	return err
}

// DropAt implements catalog.Directory. Unlike Drop, it does not take a missing table as
// proof of success. The caller deletes the files next, and the table may have been renamed.
func (r *registry) DropAt(ctx context.Context, state catalog.State) error {
	t, l, err := r.lockAndRead(ctx, state.Name)
	if errors.Is(err, fault.ErrNoTable) {
		return catalog.ErrStale
	}
	if err != nil {
		return err
	}
	defer l.release(ctx)

	if pointer(t) != state.Location {
		return catalog.ErrStale
	}
	return r.remove(ctx, state.Name)
}
