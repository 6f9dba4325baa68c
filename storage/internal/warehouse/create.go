package warehouse

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/definition"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

type Filler func(*dml.Batch) error

// Create creates a table.
func (w *Warehouse) Create(ctx context.Context, name catalog.Name, def definition.Table, fill Filler) error {
	if err := w.checkFree(ctx, name); err != nil {
		return err
	}
	if server, ok := w.Catalog.(catalog.Server); ok {
		return w.createOn(ctx, server, name, def, fill)
	}
	location, err := w.newLocation(ctx, name, def.Location)
	if err != nil {
		return err
	}
	m, err := def.Metadata(name, location)
	if err != nil {
		return err
	}
	return w.publish(ctx, catalog.DraftNew(w.Catalog, name, m, w.files), fill)
}

// publish makes a draft visible, with its first rows, in one change of the catalog.
func (w *Warehouse) publish(ctx context.Context, draft *catalog.Draft, fill Filler) error {
	if err := definition.CheckProperties(draft.State.Metadata); err != nil {
		return err
	}
	if fill != nil {
		batch := dml.NewBatch(loaded.New(&commit.Committer{Catalog: draft}, w.Budget, draft.State))
		defer batch.Abort()
		if err := fill(batch); err != nil {
			return err
		}
		if err := batch.Commit(ctx); err != nil {
			return err
		}
	}
	return draft.Publish(ctx)
}

// checkFree refuses a name that no new table can have, before any work is spent on one.
func (w *Warehouse) checkFree(ctx context.Context, name catalog.Name) error {
	if err := checkName("table", name.Table); err != nil {
		return err
	}
	names, err := w.Catalog.Tables(ctx, name.Namespace)
	if slices.Contains(names, name.Table) {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	}
	return err
}

func (w *Warehouse) Replace(ctx context.Context, t *loaded.Table, def definition.Table, fill Filler) error {
	if err := t.CheckOnMain("replacing a table"); err != nil {
		return err
	}
	draft, err := definition.Replace(t, def)
	if err != nil {
		return err
	}
	return w.publish(ctx, draft, fill)
}

// createOn creates a table by staging it, which tells its location and brings the credentials for it.
func (w *Warehouse) createOn(ctx context.Context, server catalog.Server, name catalog.Name, def definition.Table, fill Filler) error {
	given := strings.TrimRight(def.Location, "/")
	if def.Location != "" {
		if err := w.checkLocation(ctx, name, def.Location); err != nil {
			return err
		}
	}
	m, err := def.Metadata(name, cmp.Or(given, catalog.Anywhere))
	if err == nil {
		err = definition.CheckProperties(m)
	}
	if err != nil {
		return err
	}
	draft, err := server.Stage(ctx, name, m)
	switch {
	case errors.Is(err, catalog.ErrNoStaging) && fill != nil:
		return fault.Errorf(fault.ErrUnsupported, "this catalog cannot make %s appear together with its rows; create the table, and then insert them: %w", name, err)
	case errors.Is(err, catalog.ErrNoStaging):
		if given != "" {
			if err := checkEmpty(ctx, w.files, given); err != nil {
				return err
			}
		}
		return server.Create(ctx, name, m)
	case err == nil && given != "":
		err = checkEmpty(ctx, draft.State.Files, given)
	case err == nil:
		draft, err = restageIfUnfit(ctx, server, def, draft)
	}
	if err != nil {
		return err
	}
	return w.publish(ctx, draft, fill)
}

// restageIfUnfit moves a draft away from a location that other engines cannot open, and from the files of a dropped
// or renamed table. Sharing their directory would only block orphan removal, so it does if the store cannot be listed.
func restageIfUnfit(ctx context.Context, server catalog.Server, def definition.Table, draft *catalog.Draft) (*catalog.Draft, error) {
	s := draft.State
	portable := fileio.MakePortable(s.Metadata.Location())
	location, _ := unusedLocation(ctx, s.Files, portable)
	location = cmp.Or(location, portable)
	if location == s.Metadata.Location() {
		return draft, ctx.Err()
	}
	m, err := def.Metadata(s.Name, location)
	if err != nil {
		return nil, err
	}
	return server.Stage(ctx, s.Name, m)
}
