package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/apache/iceberg-go/table"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/metafile"
)

// A Registry is a catalog that keeps only a pointer to each table's metadata file,
// and leaves the files to its clients. Over makes a Catalog of it.
//
// An error from Insert or Swap must say what is known of the outcome:
//
//   - ErrStale, fault.ErrTableExists, or an error wrapped by Rejected, if the write
//     has certainly changed nothing.
//   - An error made by Unknown, if the Registry has looked and cannot tell.
//   - Any other error, if the write is in doubt. The Catalog then looks at the table.
type Registry interface {
	Directory
	// Pointer returns the location of a table's metadata file. For a missing table it returns [NoTable].
	Pointer(ctx context.Context, name Name) (string, error)
	// Entries returns every table that the store knows, with those of other
	// catalogs and other formats, since they too may use files that cleanup finds.
	Entries(ctx context.Context) ([]Entry, error)
	// Insert adds a table, or returns fault.ErrTableExists if its name is taken.
	Insert(ctx context.Context, state State) error
	// Swap points a table at next if it still points at base, and else returns ErrStale.
	Swap(ctx context.Context, base, next State) error
}

// An Entry is what a Registry holds for one table.
type Entry struct {
	Name     Name
	Location string // of the metadata file; empty if the table is not Iceberg's
	Dir      string // the folder, if any, of a table that is not Iceberg's
	Foreign  bool   // the table belongs to another catalog in the same store
}

// is reports whether the entry is this catalog's Iceberg table of the given name.
func (e Entry) is(name Name) bool {
	return e.Location != "" && e.Name == name && !e.Foreign
}

// Over returns the catalog that keeps its pointers in r and its files in fs.
func Over(r Registry, fs fileio.FS) Catalog {
	sightings, _ := lru.New[Entry, Sighting](RememberedTables) // This fails only for a size below 1.
	return &pointers{Registry: r, fs: fs, parsed: NewCache[Name, State](), sightings: sightings}
}

// pointers is the Catalog over a Registry.
type pointers struct {
	Registry
	fs        fileio.FS
	parsed    Cache[Name, State]
	sightings *lru.Cache[Entry, Sighting] // by Entry.withoutLocation
}

// Load implements Catalog.
func (c *pointers) Load(ctx context.Context, name Name) (State, error) {
	var location string
	err := intercept.Do(ctx, intercept.Load, name.String(), func() (err error) {
		location, err = c.Pointer(ctx, name)
		return err
	})
	if err != nil {
		return State{}, err
	}

	state, err := c.read(ctx, name, location)
	if err != nil {
		return state, err
	}
	c.parsed.Add(name, state)
	return state, nil
}

// read returns the state in a metadata file, from the cache if it is there. It does not change the cache.
func (c *pointers) read(ctx context.Context, name Name, location string) (State, error) {
	// A metadata file never changes, so its location identifies its contents.
	if state, ok := c.parsed.Peek(name); ok && state.Location == location {
		return state, nil
	}
	state, err := Read(ctx, c.fs, name, location)
	if err != nil {
		return state, fmt.Errorf("load table %s: %w", name, err)
	}
	return state, nil
}

// Others implements Catalog. It adds nothing to the cache, which is for the tables
// that are being worked on.
//
// A metadata file may be missing only because its table has moved on since it was
// listed. So Others then lists again, and reports the file only if it is still named.
func (c *pointers) Others(ctx context.Context, but Name) iter.Seq2[State, error] {
	return func(yield func(State, error) bool) {
		yielded := map[Entry]bool{}
		missed := map[Entry]bool{}
		skip := func(e Entry) bool {
			hasNoFiles := e.Location == "" && e.Dir == ""
			return yielded[e] || hasNoFiles || e.is(but)
		}

		for listAgain := true; listAgain; {
			listAgain = false
			entries, err := c.Entries(ctx)
			if err != nil {
				yield(State{}, err)
				return
			}
			entries = slices.DeleteFunc(entries, skip)

			for a := range Ask(ctx, entries, c.readEntry) {
				if errors.Is(a.Err, fs.ErrNotExist) && !missed[a.Of] {
					missed[a.Of] = true
					listAgain = true
					continue
				}
				yielded[a.Of] = true
				if !yield(a.Value, a.Err) {
					return
				}
			}
		}
	}
}

func (c *pointers) readEntry(ctx context.Context, e Entry) (State, error) {
	if e.Location == "" {
		return State{Name: e.Name, Location: e.Dir}, ErrOtherFormat
	}
	return c.read(ctx, e.Name, e.Location)
}

// Register implements Catalog.
func (c *pointers) Register(ctx context.Context, state State) error {
	err := c.Insert(ctx, state)
	return c.settle(ctx, State{Name: state.Name}, state, err)
}

// Create implements Catalog.
func (c *pointers) Create(ctx context.Context, name Name, metadata table.Metadata) error {
	insert := func(next State) error {
		err := c.Insert(ctx, next)
		if errors.Is(err, fault.ErrTableExists) && c.landed(ctx, next) {
			return nil // The table that exists is ours: a proxy has repeated the request.
		}
		return err
	}
	_, err := c.publish(ctx, State{Name: name}, metadata, insert)
	return err
}

// Commit implements Catalog.
func (c *pointers) Commit(ctx context.Context, base State, updates []table.Update) (State, error) {
	metadata, err := metafile.Update(base.Metadata, updates, base.Location)
	if err != nil {
		return State{}, fmt.Errorf("update the metadata of %s: %w", base.Name, err)
	}

	swap := func(next State) error {
		return intercept.Do(ctx, intercept.Swap, base.Name.String(), func() error {
			return c.Swap(ctx, base, next)
		})
	}
	next, err := c.publish(ctx, base, metadata, swap)
	if err != nil {
		return State{}, err
	}
	c.parsed.Add(next.Name, next)
	return next, nil
}

// publish writes the metadata file that follows base, and calls setPointer to make it
// current. It deletes the file again only if the Registry certainly does not name it.
func (c *pointers) publish(
	ctx context.Context, base State, metadata table.Metadata, setPointer func(State) error,
) (State, error) {
	staging := fileio.NewStaging(c.fs)
	defer staging.Sweep(ctx)
	next := State{Name: base.Name, Metadata: metadata, Files: c.fs}
	if err := next.write(ctx, staging, base); err != nil {
		return State{}, err
	}

	err := setPointer(next)
	err = c.settle(ctx, base, next, err)
	if IsRejected(err) {
		return State{}, err
	}

	// The outcome is committed or unknown, so the table may need the file.
	staging.Keep(next.Location)
	if err != nil {
		return State{}, err
	}
	return next, nil
}
