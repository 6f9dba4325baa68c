package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/apache/iceberg-go/table"
	"github.com/tidwall/gjson"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/metafile"
)

// A tableReply is the answer to loading, creating or updating a table.
type tableReply struct {
	Location string `json:"metadata-location"`
	Metadata json.RawMessage
	access
}

// decode is json.Unmarshal, but leaves the metadata for parseMetadata to check. That is
// nearly all of the answer, and encoding/json would go through it twice, and slowly.
func (r *tableReply) decode(data []byte) error {
	metadata := gjson.GetBytes(data, "metadata")
	if !metadata.IsObject() {
		return json.Unmarshal(data, r)
	}
	start := metadata.Index
	end := start + len(metadata.Raw)
	if err := json.Unmarshal(slices.Concat(data[:start], []byte("null"), data[end:]), r); err != nil {
		return err
	}
	r.Metadata = data[start:end]
	return nil
}

// A loaded is a table as the server last sent it.
type loaded struct {
	catalog.State
	etag   string
	digest string // of the metadata's text
	// unusable is why Sinter cannot work on the table, or nil if it can.
	unusable error
}

// Load implements catalog.Catalog.
func (c *server) Load(ctx context.Context, name catalog.Name) (catalog.State, error) {
	t, err := c.load(ctx, c.ident(ctx, name))
	if err == nil {
		err = t.unusable
	}
	if err != nil {
		return catalog.State{}, c.tableError(ctx, "load", name, err)
	}
	return t.State, nil
}

// tableError explains the error of a request about a table: either that the table or
// its namespace does not exist, or what could not be done. It returns nil for nil.
func (c *server) tableError(ctx context.Context, verb string, name catalog.Name, err error) error {
	if err == nil {
		return nil
	}
	if status(err) == http.StatusNotFound {
		names, listErr := c.Tables(ctx, name.Namespace)
		switch {
		case errors.Is(listErr, fault.ErrNoNamespace):
			return listErr
		case listErr == nil && !slices.Contains(names, name.Table):
			return catalog.NoTableAmong(name, names)
		case isAbsent(err):
			return fault.Errorf(fault.ErrNoTable, "there is no Iceberg table %s: %w", name, err)
		}
	}
	return fmt.Errorf("%s table %s: %w", verb, name, err)
}

// load fetches a table and caches it.
func (c *server) load(ctx context.Context, id ident) (loaded, error) {
	var t loaded
	err := intercept.Do(ctx, intercept.Load, id.name().String(), func() (err error) {
		t, err = c.fetch(ctx, id)
		return err
	})
	if err != nil {
		return t, err
	}
	c.tables.Add(id.key(), t)
	return t, nil
}

// fetch asks the server for a table. It uses the cache, but does not change it.
func (c *server) fetch(ctx context.Context, id ident) (loaded, error) {
	var reply tableReply
	cached, _ := c.tables.Peek(id.key())
	r := request{endpoint: loadTable, of: id, etag: cached.etag, reply: &reply}
	if err := c.do(ctx, &r); err != nil || r.unchanged {
		return cached, err
	}

	t, err := reply.table(id, cached)
	if err != nil {
		return loaded{}, err
	}
	t.etag = trustedETag(r.etag, t.Location)
	t.unusable = c.checkAccess(reply.access)
	t.Files = c.files(id, reply.access, c.reloadAccess)
	return t, nil
}

// table returns the table in a reply. If its metadata is the same as cached's, it
// reuses that value, since callers save work when they get the same one.
func (r tableReply) table(id ident, cached loaded) (loaded, error) {
	if r.Location == "" {
		return loaded{}, errGarbled
	}

	digest := hash(r.Metadata)
	metadata := cached.Metadata
	if digest != cached.digest {
		var err error
		metadata, err = parseMetadata(r.Metadata)
		if err != nil {
			return loaded{}, err
		}
	}
	state := catalog.State{Name: id.name(), Location: r.Location, Metadata: metadata}
	return loaded{State: state, digest: digest}, nil
}

// trustedETag returns etag, or "" if the server keeps the table in a Hadoop catalog.
// Java makes the ETag from the metadata file's name, and there the same name comes
// again when the table is dropped and created.
func trustedETag(etag, location string) string {
	if catalog.FolderVersion(location) >= 0 {
		return ""
	}
	return etag
}

func parseMetadata(text json.RawMessage) (m table.Metadata, err error) {
	defer fault.Recover(&err)
	m, err = metafile.Parse(text)
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "the metadata that the server sent cannot be parsed: %w", err)
	}
	return m, nil
}
