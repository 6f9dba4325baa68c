package catalog

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/sinter/sinter/storage/internal/fileio"
)

const (
	// SightingLife is how long a name is taken to stand for the same table without a new look.
	SightingLife = time.Minute
	// RememberedTables is how many sightings a catalog keeps. Each takes a few hundred bytes.
	RememberedTables = 1 << 16
)

// A Sighting is what a look at a table showed.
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

// Aliases implements Catalog. It asks for the ids of only those tables that are on the
// same disk or in the same bucket, so that a store which is out of reach holds nothing up.
func (c *pointers) Aliases(ctx context.Context, of State) ([]string, error) {
	entries, err := c.Entries(ctx)
	if err != nil {
		return nil, err
	}
	own := fileio.Parse(of.Location)
	var aliases []string
	var unseen []Entry
	for _, e := range entries {
		if e.Location == "" || e.Name == of.Name && !e.Foreign {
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
		// A table that cannot be read is known by its directory alone.
		if a.Err == nil && a.Value.MayBe(of) {
			aliases = append(aliases, a.Of.Location)
		}
	}
	return aliases, ctx.Err()
}

// lastSighting returns what is known of an entry, and whether that includes its id.
func (c *pointers) lastSighting(e Entry) (_ Sighting, current bool) {
	seen, ok := c.sightings.Get(e.withoutLocation())
	switch {
	case ok && seen.Location == e.Location:
		return seen, true
	case ok && time.Since(seen.At) < SightingLife && SameDir(seen.Location, e.Location):
		return seen, true
	}
	return Sighting{Location: e.Location}, false
}

func (c *pointers) look(ctx context.Context, e Entry) (Sighting, error) {
	id, err := Identify(ctx, c.fs, e.Location)
	if err != nil {
		return Sighting{}, err
	}
	seen := Sighting{Location: e.Location, UUID: id.UUID, At: time.Now()}
	c.sightings.Add(e.withoutLocation(), seen)
	return seen, nil
}

func (e Entry) withoutLocation() Entry { return Entry{Name: e.Name, Foreign: e.Foreign} }
