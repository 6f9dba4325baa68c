package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A tableReply is the answer to loading, creating or updating a table.
type tableReply struct {
	Location string `json:"metadata-location"`
	Metadata json.RawMessage
	access
}

type loaded struct {
	catalog.State
	etag   string
	digest string // of the metadata, as it was sent
	// barred is why Sinter cannot work on the table, if it cannot.
	barred error
}

func (c *server) Load(ctx context.Context, name catalog.Name) (catalog.State, error) {
	t, err := c.load(ctx, c.ident(ctx, name))
	if err == nil {
		err = t.barred
	}
	if err != nil {
		return catalog.State{}, c.tableError(ctx, "load", name, err)
	}
	return t.State, nil
}

// tableError says what failed, or that the table does not exist.
func (c *server) tableError(ctx context.Context, doing string, name catalog.Name, err error) error {
	switch {
	case err == nil:
		return nil
	case status(err) == http.StatusNotFound:
		switch names, listErr := c.Tables(ctx, name.Namespace); {
		case errors.Is(listErr, fault.ErrNoNamespace):
			return listErr
		case listErr == nil && !slices.Contains(names, name.Table):
			return catalog.NoTableAmong(name, names)
		case absent(err):
			return fault.Errorf(fault.ErrNoTable, "there is no Iceberg table %s: %w", name, err)
		}
	}
	return fmt.Errorf("%s table %s: %w", doing, name, err)
}

// load fetches a table that is likely to be asked for again.
func (c *server) load(ctx context.Context, id ident) (t loaded, err error) {
	err = intercept.Do(ctx, intercept.Load, id.name().String(), func() error {
		t, err = c.fetch(ctx, id)
		return err
	})
	if err == nil {
		c.tables.Add(id.key(), t)
	}
	return t, err
}

func (c *server) fetch(ctx context.Context, id ident) (loaded, error) {
	var reply tableReply
	known, _ := c.tables.Peek(id.key())
	r := request{endpoint: loadTable, of: id, etag: known.etag, reply: &reply}
	if err := c.do(ctx, &r); err != nil || r.unchanged {
		return known, err
	}
	t, err := reply.table(id, known)
	if err != nil {
		return loaded{}, err
	}
	t.etag = trusted(r.etag, t.Location)
	t.barred = c.barred(reply.access)
	t.Files = c.stores.With(c.grants(reply.access), c.renewer(id, reply.access, c.reload))
	return t, nil
}

// table reuses known's metadata if that was sent again, since callers save work when they get the same value.
func (r tableReply) table(id ident, known loaded) (t loaded, err error) {
	if r.Location == "" {
		return loaded{}, errGarbled
	}
	t = loaded{State: catalog.State{Name: id.name(), Location: r.Location, Metadata: known.Metadata}, digest: hash(r.Metadata)}
	if t.digest != known.digest {
		t.Metadata, err = parse(r.Metadata)
	}
	return t, err
}

// trusted drops the ETag of a table in a Hadoop catalog. Java makes it from the metadata
// file's name, which there comes round again when the table is dropped and created.
func trusted(etag, location string) string {
	if catalog.FolderVersion(location) >= 0 {
		return ""
	}
	return etag
}

func parse(metadata json.RawMessage) (m table.Metadata, err error) {
	defer fault.Recover(&err)
	if m, err = table.ParseMetadataBytes(metadata); err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "the metadata that the server sent cannot be parsed: %w", err)
	}
	return m, nil
}
