package rest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// A pointer is the server's last answer on where a table's metadata file is.
type pointer struct {
	catalog.Sighting
	etag string
}

// pointer asks where a table's metadata file is. It asks for as little of the table as
// it can, because the protocol has no request for many tables at once.
func (c *server) pointer(ctx context.Context, id ident) (catalog.Sighting, error) {
	var reply struct {
		Location string `json:"metadata-location"`
		Metadata struct {
			UUID string `json:"table-uuid"`
		}
	}
	cached, _ := c.pointers.Get(id.key())
	r := request{
		endpoint:      loadTable,
		of:            id,
		query:         fewSnapshots(),
		etag:          cached.etag,
		reply:         &reply,
		noCredentials: true,
	}
	if err := c.do(ctx, &r); err != nil {
		return catalog.Sighting{}, err
	}

	seen := cached.Sighting
	if !r.unchanged {
		if reply.Location == "" {
			return catalog.Sighting{}, errGarbled
		}
		seen = catalog.Sighting{Location: reply.Location, UUID: reply.Metadata.UUID}
	}
	seen.At = time.Now()
	c.pointers.Add(id.key(), pointer{Sighting: seen, etag: r.etag})
	return seen, nil
}

// concernsOneTable reports whether an error is about one table, so that others may still be loaded.
func concernsOneTable(err error) bool {
	if errors.Is(err, errGarbled) {
		return true
	}
	code := status(err)
	return code != 0 && !isUnauthorized(code) && !isTransient(err, maxTries)
}

// Versions implements catalog.Directory. A table that cannot be loaded gets a version
// that it never had, so that the caller loads it and learns why.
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
		case concernsOneTable(a.Err):
			versions[a.Of.Table] = "unknown-" + uuid.NewString()
		default:
			return nil, fmt.Errorf("load table %s: %w", a.Of.name(), a.Err)
		}
	}
	return versions, nil
}

// ignores reports whether something that was listed may be passed over after an error:
// it is gone or is not Iceberg's, or it is forbidden and the user has said to skip those.
func (c *server) ignores(err error) bool {
	return isAbsent(err) || (c.skipForbidden && status(err) == http.StatusForbidden)
}

// suggestSkipping adds to a denial how to do without what was denied.
func suggestSkipping(err error) error {
	if status(err) != http.StatusForbidden {
		return err
	}
	return fmt.Errorf("%w; if what Sinter may not read shares no files with the rest, set %s=true",
		err, skipForbiddenKey)
}

func cannotList(n namespace, err error) error {
	return fmt.Errorf("look into database %q: %w", n, suggestSkipping(err))
}

func cannotLoad(id ident, err error) error {
	err = fmt.Errorf("load table %s: %w", id.name(), suggestSkipping(err))
	return fault.About(id.Namespace.String(), id.Table, err)
}

// allTables lists the tables of all namespaces. It fails rather than return a part of them.
func (c *server) allTables(ctx context.Context) ([]ident, error) {
	namespaces, err := c.namespaces(ctx, c.skipForbidden)
	if err != nil {
		return nil, err
	}

	var tables []ident
	for a := range catalog.Ask(ctx, namespaces, c.tablesOf) {
		if a.Err != nil && !c.ignores(a.Err) {
			return nil, cannotList(a.Of, a.Err)
		}
		tables = append(tables, a.Value...)
	}
	return tables, nil
}

// survey calls f for every table, and yields the answers. A table that has gone since it
// was listed may have been renamed, so survey then lists again, and asks about the new names.
func survey[A any](
	ctx context.Context, c *server, f func(context.Context, ident) (A, error),
) iter.Seq2[catalog.Answer[ident, A], error] {
	return func(yield func(catalog.Answer[ident, A], error) bool) {
		asked := map[string]bool{}
		for listAgain := true; listAgain; {
			listAgain = false
			tables, err := c.allTables(ctx)
			if err != nil {
				yield(catalog.Answer[ident, A]{}, err)
				return
			}
			tables = slices.DeleteFunc(tables, func(id ident) bool { return asked[id.key()] })

			for a := range catalog.Ask(ctx, tables, f) {
				asked[a.Of.key()] = true
				if isAbsent(a.Err) {
					listAgain = true
				}
				if c.ignores(a.Err) {
					continue
				}

				var err error
				if a.Err != nil {
					err = cannotLoad(a.Of, a.Err)
				}
				if !yield(a, err) {
					return
				}
			}
		}
	}
}

// Others implements catalog.Catalog.
func (c *server) Others(ctx context.Context, but catalog.Name) iter.Seq2[catalog.State, error] {
	return func(yield func(catalog.State, error) bool) {
		own := c.ident(ctx, but).key()
		fetchOther := func(ctx context.Context, id ident) (loaded, error) {
			if id.key() == own {
				return loaded{}, nil
			}
			return c.fetch(ctx, id)
		}

		for a, err := range survey(ctx, c, fetchOther) {
			if a.Of.key() == own {
				continue
			}
			state := a.Value.State
			if err != nil {
				state = catalog.State{Name: a.Of.name()}
			}
			if !yield(state, err) {
				return
			}
		}
	}
}

// Aliases implements catalog.Catalog. It always lists the tables, but loads only those
// that it has not seen lately, and those that may be the given one.
func (c *server) Aliases(ctx context.Context, of catalog.State) ([]string, error) {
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

	var aliases []string
	for a, err := range survey(ctx, c, look) {
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, fault.Errorf(fault.ErrRefused,
				"cannot tell whether the catalog has %s under a second name: %w", of.Name, err)
		}
		if a.Of.key() != own && a.Value.MayBe(of) {
			aliases = append(aliases, a.Value.Location)
		}
	}
	return aliases, nil
}
