package warehouse

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/definition"
	"github.com/sinter/sinter/storage/internal/dml"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A Filler inserts the first rows of a table, which appears with all of them or not at all.
type Filler func(*dml.Batch) error

// Create creates a table. fill may be nil.
func (w *Warehouse) Create(ctx context.Context, name catalog.Name, def definition.Table, fill Filler) error {
	if err := w.checkFree(ctx, name); err != nil {
		return err
	}
	if server, ok := w.Catalog.(catalog.Server); ok {
		return w.createOnServer(ctx, server, name, def, fill)
	}

	location, err := w.newLocation(ctx, name, def.Location)
	if err != nil {
		return err
	}
	m, err := def.Metadata(name, location)
	if err != nil {
		return err
	}
	draft := catalog.DraftNew(w.Catalog, name, m, w.files)
	return w.publish(ctx, draft, fill)
}

// Replace gives a table a new definition and new rows in one commit. fill may be nil.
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

// publish makes a draft visible, with its first rows, in one change of the catalog.
func (w *Warehouse) publish(ctx context.Context, draft *catalog.Draft, fill Filler) error {
	if err := definition.CheckProperties(draft.State.Metadata); err != nil {
		return err
	}
	if fill != nil {
		// The draft stands in for the catalog, so the batch's commit publishes the table.
		t := loaded.New(&commit.Committer{Catalog: draft}, w.Budget, draft.State)
		batch := dml.NewBatch(t)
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

// createOnServer first stages the table, which is to have the server prepare it unseen.
// The answer tells the table's location, and brings the credentials for writing there.
func (w *Warehouse) createOnServer(
	ctx context.Context, server catalog.Server, name catalog.Name, def definition.Table, fill Filler,
) error {
	if def.Location != "" {
		if err := w.checkLocation(ctx, name, def.Location); err != nil {
			return err
		}
	}
	given := strings.TrimRight(def.Location, "/")
	m, err := def.Metadata(name, cmp.Or(given, catalog.Anywhere))
	if err != nil {
		return err
	}
	if err := definition.CheckProperties(m); err != nil {
		return err
	}

	draft, err := server.Stage(ctx, name, m)
	if errors.Is(err, catalog.ErrNoStaging) {
		if fill != nil {
			return fault.Errorf(fault.ErrUnsupported, "this catalog cannot make %s appear together with its rows; "+
				"create the table, and then insert them: %w", name, err)
		}
		if given != "" {
			if err := checkEmpty(ctx, w.files, given); err != nil {
				return err
			}
		}
		return server.Create(ctx, name, m)
	}
	if err != nil {
		return err
	}

	if given != "" {
		err = checkEmpty(ctx, draft.State.Files, given)
	} else {
		draft, err = restageIfUnfit(ctx, server, def, draft)
	}
	if err != nil {
		return err
	}
	return w.publish(ctx, draft, fill)
}

// restageIfUnfit stages a table again elsewhere if the server has chosen a location that
// other engines cannot open, or that holds the files of a dropped or renamed table.
func restageIfUnfit(
	ctx context.Context, server catalog.Server, def definition.Table, draft *catalog.Draft,
) (*catalog.Draft, error) {
	staged := draft.State
	portable := fileio.MakePortable(staged.Metadata.Location())
	location, err := unusedLocation(ctx, staged.Files, portable)
	if err != nil {
		// The store cannot be listed. Sharing a directory would only block orphan removal, so take the risk.
		location = portable
	}
	if location == staged.Metadata.Location() {
		return draft, ctx.Err()
	}

	m, err := def.Metadata(staged.Name, location)
	if err != nil {
		return nil, err
	}
	return server.Stage(ctx, staged.Name, m)
}
