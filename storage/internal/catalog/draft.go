package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/metafile"
)

// A Draft is a catalog in which one table has a definition that nobody else sees
// yet. The first commit publishes the definition together with its own changes. That
// is how CREATE TABLE AS SELECT and REPLACE TABLE make a table appear with all its rows.
type Draft struct {
	Catalog
	State State // of the drafted table

	publish   func(context.Context, []table.Update) error
	published bool
}

// NewDraft drafts a table as state. The first commit passes its updates to publish.
func NewDraft(c Catalog, state State, publish func(context.Context, []table.Update) error) *Draft {
	return &Draft{Catalog: c, State: state, publish: publish}
}

// DraftNew drafts a table that does not exist.
func DraftNew(c Catalog, name Name, m table.Metadata, files fileio.FS) *Draft {
	publish := func(ctx context.Context, updates []table.Update) error {
		first, err := metafile.Update(m, updates, "")
		if err != nil {
			return fmt.Errorf("update the metadata of %s: %w", name, err)
		}
		return c.Create(ctx, name, first)
	}
	return NewDraft(c, State{Name: name, Metadata: m, Files: files}, publish)
}

// DraftReplacement drafts an existing table as it is after the updates in redefine.
// The draft can be published only while the table is still at base.
func DraftReplacement(c Catalog, base State, redefine []table.Update) (*Draft, error) {
	m, err := metafile.Update(base.Metadata, redefine, "")
	if err != nil {
		return nil, err
	}

	publish := func(ctx context.Context, updates []table.Update) error {
		err := commitExactly(ctx, c, base, slices.Concat(redefine, updates))
		if errors.Is(err, ErrStale) {
			return fault.Errorf(fault.ErrConflict,
				"%s changed meanwhile, so it was not replaced; try again", base.Name)
		}
		return err
	}
	return NewDraft(c, State{Name: base.Name, Metadata: m, Files: base.Files}, publish), nil
}

// commitExactly commits updates if the table is still at base. A Server's Commit lets
// some later changes pass, and a draft leaves a long time for them, so there it looks first.
func commitExactly(ctx context.Context, c Catalog, base State, updates []table.Update) error {
	if _, ok := c.(Server); ok {
		now, err := c.Load(ctx, base.Name)
		if err != nil {
			return err
		}
		if now.Version() != base.Version() {
			return ErrStale
		}
	}
	_, err := c.Commit(ctx, base, updates)
	return err
}

// Load implements Catalog. Until the draft is published, it returns the drafted state for that table.
func (d *Draft) Load(ctx context.Context, name Name) (State, error) {
	if name == d.State.Name && !d.published {
		return d.State, nil
	}
	return d.Catalog.Load(ctx, name)
}

// Commit implements Catalog by publishing the draft. It returns the drafted state
// and not the new one, so the log of earlier metadata files in it is the old log.
func (d *Draft) Commit(ctx context.Context, _ State, updates []table.Update) (State, error) {
	err := d.publish(ctx, updates)
	d.published = err == nil
	return d.State, err
}

// Publish publishes the definition alone, unless a commit has published it already.
func (d *Draft) Publish(ctx context.Context) error {
	if d.published {
		return nil
	}
	_, err := d.Commit(ctx, d.State, nil)
	return err
}
