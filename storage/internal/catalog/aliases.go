package catalog

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/sinter/sinter/storage/internal/fileio"
)

const (
	// SightingLife is how long a name is assumed to stand for the same table without a new look.
	SightingLife = time.Minute
	// RememberedTables is how many sightings a catalog keeps. Each takes a few hundred bytes.
	RememberedTables = 1 << 16
)

// A Sighting records which table was behind a name at some time. Catalogs cache
// sightings so that Aliases need not load every table each time.
type Sighting struct {
	Location string // of the metadata file
	UUID     string // empty if it could not be learned
	At       time.Time
}

// MayBe reports whether the table that was seen may be the given one.
func (s Sighting) MayBe(table State) bool {
	return strings.EqualFold(s.UUID, table.Metadata.TableUUID().String()) || SameDir(s.Location, table.Location)
}

// SameDir reports whether two files may be in one directory. It compares only
// the paths, since one store can have several schemes and host names.
func SameDir(a, b string) bool {
	return path.Dir(fileio.Parse(a).Path) == path.Dir(fileio.Parse(b).Path)
}

// Aliases implements Catalog. It reads the UUIDs of only those tables that are on the
// same disk or in the same bucket, so that an unreachable store cannot hold it up.
func (c *pointers) Aliases(ctx context.Context, of State) ([]string, error) {
	entries, err := c.Entries(ctx)
	if err != nil {
		return nil, err
	}

	var (
		aliases []string
		unseen  []Entry
	)
	own := fileio.Parse(of.Location)
	for _, e := range entries {
		if e.Location == "" || e.is(of.Name) {
			continue
		}
		seen, current := c.lastSighting(e)
		switch {
		case seen.MayBe(of):
			aliases = append(aliases, e.Location)
		case !current && fileio.Parse(e.Location).Beside(own):
			unseen = append(unseen, e)
		}
	}

	for a := range Ask(ctx, unseen, c.look) {
		// A table that cannot be read has been judged above, by its directory alone.
		if a.Err == nil && a.Value.MayBe(of) {
			aliases = append(aliases, a.Of.Location)
		}
	}
	return aliases, ctx.Err()
}

// lastSighting returns the cached sighting of an entry if that is still current.
// Otherwise it returns one that has only the entry's location.
func (c *pointers) lastSighting(e Entry) (seen Sighting, current bool) {
	if seen, ok := c.sightings.Get(e.withoutLocation()); ok {
		unchanged := seen.Location == e.Location
		recent := time.Since(seen.At) < SightingLife && SameDir(seen.Location, e.Location)
		if unchanged || recent {
			return seen, true
		}
	}
	return Sighting{Location: e.Location}, false
}

// look reads the UUID of an entry's table, and caches the sighting.
func (c *pointers) look(ctx context.Context, e Entry) (Sighting, error) {
	id, err := Identify(ctx, c.fs, e.Location)
	if err != nil {
		return Sighting{}, err
	}
	seen := Sighting{Location: e.Location, UUID: id.UUID, At: time.Now()}
	c.sightings.Add(e.withoutLocation(), seen)
	return seen, nil
}

// withoutLocation returns the key under which the entry's sighting is cached.
func (e Entry) withoutLocation() Entry { return Entry{Name: e.Name, Foreign: e.Foreign} }
