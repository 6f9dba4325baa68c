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
)

// A Registry keeps only a pointer to each table's metadata file, which its
// clients write. Insert and Swap are certain to have changed nothing only if their
// error is ErrStale, fault.ErrTableExists or Rejected. After any other error a look
// at the table may settle the outcome, unless the error is already Unknown.
type Registry interface {
	Directory
	// Pointer returns the location of a table's metadata file.
	Pointer(ctx context.Context, name Name) (string, error)
	// Entries returns every table that the store knows.
	Entries(ctx context.Context) ([]Entry, error)
	// Insert enters a table whose name is free.
	Insert(ctx context.Context, state State) error
	// Swap points a table at next if it still points at base, and else returns ErrStale.
	Swap(ctx context.Context, base, next State) error
}

// An Entry is a table's pointer.
type Entry struct {
	Name     Name
	Location string
	Dir      string // without a Location: the folder, if any, of a table that is not Iceberg's
	Foreign  bool   // it is of another catalog in the same store
}

const cachedTables = 64

// Over returns the catalog that keeps its pointers in r and its files in fs.
func Over(r Registry, fs fileio.FS) Catalog {
	// These fail only for a size below 1.
	parsed, _ := lru.New[Name, State](cachedTables)
	sightings, _ := lru.New[Entry, Sighting](RememberedTables)
	return &pointers{Registry: r, fs: fs, parsed: parsed, sightings: sightings}
}

type pointers struct {
	Registry
	fs        fileio.FS
	parsed    *lru.Cache[Name, State]
	sightings *lru.Cache[Entry, Sighting]
}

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
	if err == nil {
		c.parsed.Add(name, state)
	}
	return state, err
}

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

// Others leaves the cache to the tables that are being worked on. It reports a metadata
// file as missing only if a later list still names it: the table may have moved on.
func (c *pointers) Others(ctx context.Context, but Name) iter.Seq2[State, error] {
	return func(yield func(State, error) bool) {
		yielded := map[Entry]bool{}
		missed := map[Entry]bool{}
		for again := true; again; {
			entries, err := c.Entries(ctx)
			if err != nil {
				yield(State{}, err)
				return
			}
			entries = slices.DeleteFunc(entries, func(e Entry) bool {
				return yielded[e] || e.Location+e.Dir == "" || e.Location != "" && e.Name == but && !e.Foreign
			})
			again = false
			for a := range Ask(ctx, entries, c.readEntry) {
				if errors.Is(a.Err, fs.ErrNotExist) && !missed[a.Of] {
					missed[a.Of] = true
					again = true
				} else if yielded[a.Of] = true; !yield(a.Value, a.Err) {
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

func (c *pointers) Register(ctx context.Context, state State) error {
	return c.settle(ctx, State{Name: state.Name}, state, c.Insert(ctx, state))
}

func (c *pointers) Create(ctx context.Context, name Name, metadata table.Metadata) error {
	_, err := c.publish(ctx, State{Name: name}, metadata, func(next State) error {
		err := c.Insert(ctx, next)
		if errors.Is(err, fault.ErrTableExists) && c.landed(ctx, next) {
			return nil // A proxy has repeated the request.
		}
		return err
	})
	return err
}

func (c *pointers) Commit(ctx context.Context, base State, updates []table.Update) (State, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.Location)
	if err != nil {
		return State{}, fmt.Errorf("update the metadata of %s: %w", base.Name, err)
	}
	next, err := c.publish(ctx, base, metadata, func(next State) error {
		return intercept.Do(ctx, intercept.Swap, base.Name.String(), func() error { return c.Swap(ctx, base, next) })
	})
	if err == nil {
		c.parsed.Add(next.Name, next)
	}
	return next, err
}

// publish writes the metadata file that follows base, and has point enter it.
func (c *pointers) publish(ctx context.Context, base State, metadata table.Metadata, point func(State) error) (State, error) {
	staging := fileio.NewStaging(c.fs)
	defer staging.Sweep(ctx)
	next := State{Name: base.Name, Metadata: metadata, Files: c.fs}
	if err := next.write(ctx, staging, base); err != nil {
		return State{}, err
	}
	err := c.settle(ctx, base, next, point(next))
	if IsRejected(err) {
		return State{}, err
	}
	staging.Keep(next.Location)
	if err != nil {
		return State{}, err
	}
	return next, nil
}

// settle turns the error of a Registry's write into one of the three outcomes.
func (c *pointers) settle(ctx context.Context, base, next State, err error) error {
	switch {
	case err == nil, IsRejected(err), errors.Is(err, fault.ErrUnknownOutcome):
		return err
	case c.landed(ctx, next):
		return nil
	}
	return Unknown(base, err)
}

// Unknown is the error of a change to base whose outcome could not be learned. A
// base without metadata stands for a table that was being created.
func Unknown(base State, cause error) error {
	if IsRejected(cause) {
		cause = errors.New(cause.Error()) // Else a caller would delete the files, or commit them again.
	}
	if base.Metadata == nil {
		return fault.Errorf(fault.ErrUnknownOutcome, "%s may or may not have been created, so no file was deleted: %w", base.Name, cause)
	}
	return fault.Errorf(fault.ErrUnknownOutcome,
		"the commit to %s may or may not have happened, so no file was deleted; look at its snapshots before trying again: %w", base.Name, cause)
}

// landed looks for proof that a commit whose reply was lost took effect. The
// lack of it proves nothing: the write may still be on its way.
func (c *pointers) landed(ctx context.Context, next State) bool {
	current, err := c.Load(context.WithoutCancel(ctx), next.Name)
	if err != nil {
		return false
	}
	for previous := range current.Metadata.PreviousFiles() {
		if previous.MetadataFile == next.Location {
			return true
		}
	}
	return current.Location == next.Location
}
