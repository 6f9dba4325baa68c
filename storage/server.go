package storage

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// served reports whether the catalog is a catalog.Server.
func (c *Catalog) served() bool {
	_, ok := c.tables.(catalog.Server)
	return ok
}

// createOn creates a table by staging it, which tells its location and brings the credentials for it.
func (c *Catalog) createOn(ctx context.Context, server catalog.Server, name Name, def Definition) error {
	given := strings.TrimRight(def.Location, "/")
	if def.Location != "" {
		if err := c.checkLocation(ctx, name, def.Location); err != nil {
			return err
		}
	}
	m, err := def.metadata(name, cmp.Or(given, catalog.Anywhere))
	if err == nil {
		err = checkProperties(m)
	}
	if err != nil {
		return err
	}
	draft, err := server.Stage(ctx, catalog.Name(name), m)
	switch {
	case errors.Is(err, catalog.ErrNoStaging) && def.Fill != nil:
		return fault.Errorf(ErrUnsupported, "this catalog cannot make %s appear together with its rows; create the table, and then insert them: %w", name, err)
	case errors.Is(err, catalog.ErrNoStaging):
		if given != "" {
			if err := checkEmpty(ctx, c.fs, given); err != nil {
				return err
			}
		}
		return server.Create(ctx, catalog.Name(name), m)
	case err == nil && given != "":
		err = checkEmpty(ctx, draft.State.Files, given)
	case err == nil:
		draft, err = restageIfUnfit(ctx, server, def, draft)
	}
	if err != nil {
		return err
	}
	return c.publish(ctx, draft, def.Fill)
}

// restageIfUnfit moves a draft away from a location that other engines cannot open, and from the files of a dropped
// or renamed table. Sharing their directory would only block orphan removal, so it does if the store cannot be listed.
func restageIfUnfit(ctx context.Context, server catalog.Server, def Definition, draft *catalog.Draft) (*catalog.Draft, error) {
	s := draft.State
	portable := fileio.MakePortable(s.Metadata.Location())
	location, _ := unusedLocation(ctx, s.Files, portable)
	location = cmp.Or(location, portable)
	if location == s.Metadata.Location() {
		return draft, ctx.Err()
	}
	m, err := def.metadata(Name(s.Name), location)
	if err != nil {
		return nil, err
	}
	return server.Stage(ctx, s.Name, m)
}

// requireSnapshot returns updates that change nothing, and fail if a snapshot has
// expired and perhaps lost its files. The protocol has no requirement for that.
func requireSnapshot(id int64) []table.Update {
	name := "sinter-" + uuid.NewString()
	return []table.Update{snapshot.SetRef(name, table.SnapshotRef{SnapshotID: id, SnapshotRefType: table.TagRef}), table.NewRemoveSnapshotRefUpdate(name)}
}
