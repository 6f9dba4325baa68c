package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A pointer is the server's last answer about a table.
type pointer struct {
	catalog.Sighting
	etag string
}

func (id ident) key() string { return fmt.Sprintf("%q %q", []string(id.Namespace), id.Table) }

// pointer asks where a table's metadata file is, for as little of its contents as it
// can. The protocol has no call for many tables at once.
func (c *server) pointer(ctx context.Context, id ident) (catalog.Sighting, error) {
	var reply struct {
		Location string `json:"metadata-location"`
		Metadata struct {
			UUID string `json:"table-uuid"`
		}
	}
	known, _ := c.pointers.Get(id.key())
	r := request{endpoint: loadTable, of: id, query: url.Values{"snapshots": {"refs"}}, etag: known.etag, reply: &reply, keyless: true}
	if err := c.do(ctx, &r); err != nil {
		return catalog.Sighting{}, err
	}
	seen := catalog.Sighting{Location: reply.Location, UUID: reply.Metadata.UUID}
	if r.unchanged {
		seen = known.Sighting
	} else if reply.Location == "" {
		return catalog.Sighting{}, errGarbled
	}
	seen.At = time.Now()
	c.pointers.Add(id.key(), pointer{seen, r.etag})
	return seen, nil
}

// ownFault reports whether an error is of one table, so that others may still be loaded.
func ownFault(err error) bool {
	return errors.Is(err, errGarbled) || status(err) != 0 && !isUnauthorized(status(err)) && !passing(err, mostTries)
}

// Versions gives a table that cannot be loaded a version that it never had, so
// that the caller loads it and learns why.
func (c *server) Versions(ctx context.Context, namespace string) (map[string]string, error) {
	tables, err := c.tablesOf(ctx, c.split(ctx, namespace))
	if err != nil {
		return nil, c.namespaceError(ctx, "list the tables of", namespace, err)
	}
	versions := make(map[string]string, len(tables))
	for a := range catalog.Ask(ctx, tables, c.pointer) {
		switch {
		case a.Err == nil:
			versions[a.Of.Table] = a.Value.Location
		case c.ignores(a.Err):
		case ownFault(a.Err):
			versions[a.Of.Table] = "unknown-" + uuid.NewString()
		default:
			return nil, fmt.Errorf("load table %s: %w", a.Of.name(), a.Err)
		}
	}
	return versions, nil
}

// ignores reports whether an error means that something listed is none of the catalog's, or no longer.
func (c *server) ignores(err error) bool {
	return absent(err) || c.skipForbidden && status(err) == http.StatusForbidden
}

// withEscape adds to a refusal how to do without what was refused.
func withEscape(err error) error {
	if status(err) != http.StatusForbidden {
		return err
	}
	return fmt.Errorf("%w; if what Sinter may not read shares no files with the rest, set %s=true", err, skipForbiddenKey)
}

func unlisted(n namespace, err error) error {
	return fmt.Errorf("look into database %q: %w", n, withEscape(err))
}

func unloaded(id ident, err error) error {
	return fault.About(id.Namespace.String(), id.Table, fmt.Errorf("load table %s: %w", id.name(), withEscape(err)))
}

// everything lists all tables, or fails.
func (c *server) everything(ctx context.Context) (tables []ident, _ error) {
	all, err := c.namespaces(ctx, c.skipForbidden)
	if err != nil {
		return nil, err
	}
	for a := range catalog.Ask(ctx, all, c.tablesOf) {
		if a.Err != nil && !c.ignores(a.Err) {
			return nil, unlisted(a.Of, a.Err)
		}
		tables = append(tables, a.Value...)
	}
	return tables, nil
}

// survey yields f's answer for every table. One that has gone since it was
// listed may have been renamed, so then it lists again and asks about the new names.
func survey[A any](ctx context.Context, c *server, f func(context.Context, ident) (A, error)) iter.Seq2[catalog.Answer[ident, A], error] {
	return func(yield func(catalog.Answer[ident, A], error) bool) {
		asked := map[string]bool{}
		for again := true; again; {
			tables, err := c.everything(ctx)
			if err != nil {
				yield(catalog.Answer[ident, A]{}, err)
				return
			}
			again = false
			for a := range catalog.Ask(ctx, slices.DeleteFunc(tables, func(id ident) bool { return asked[id.key()] }), f) {
				asked[a.Of.key()] = true
				again = again || absent(a.Err)
				err = nil
				if a.Err != nil {
					err = unloaded(a.Of, a.Err)
				}
				if !c.ignores(a.Err) && !yield(a, err) {
					return
				}
			}
		}
	}
}

func (c *server) Others(ctx context.Context, but catalog.Name) iter.Seq2[catalog.State, error] {
	return func(yield func(catalog.State, error) bool) {
		own := c.ident(ctx, but).key()
		for a, err := range survey(ctx, c, func(ctx context.Context, id ident) (loaded, error) {
			if id.key() == own {
				return loaded{}, nil
			}
			return c.fetch(ctx, id)
		}) {
			state := a.Value.State
			if err != nil {
				state = catalog.State{Name: a.Of.name()}
			}
			if a.Of.key() != own && !yield(state, err) {
				return
			}
		}
	}
}

// Aliases implements Catalog. It always lists the tables, but loads only those that
// it has not seen lately, and those that may be the given one.
func (c *server) Aliases(ctx context.Context, of catalog.State) (aliases []string, _ error) {
	own := c.ident(ctx, of.Name).key()
	look := func(ctx context.Context, id ident) (catalog.Sighting, error) {
		if id.key() == own {
			return catalog.Sighting{}, nil
		}
		p, ok := c.pointers.Get(id.key())
		if ok && time.Since(p.At) < catalog.SightingLife && !p.MayBe(of) {
			return p.Sighting, nil
		}
		return c.pointer(ctx, id)
	}
	for a, err := range survey(ctx, c, look) {
		if err != nil {
			return nil, cmp.Or(ctx.Err(), fault.Errorf(fault.ErrRefused, "cannot tell whether the catalog has %s under a second name: %w", of.Name, err))
		}
		if a.Of.key() != own && a.Value.MayBe(of) {
			aliases = append(aliases, a.Value.Location)
		}
	}
	return aliases, nil
}
