// Package hadoop is Java's HadoopCatalog on a local disk.
//
// This catalog stores nothing of its own. A namespace is a folder, and a table is a
// folder in that (walk.go). The table's current version is the metadata/vN.metadata.json
// with the highest N (versions.go), and a commit adds the file with the next number
// (commit.go). Most of the care here goes into doing that safely while Java, whose
// commits can overwrite a file, writes to the same table.
package hadoop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// folders is a Hadoop catalog. It implements catalog.Catalog and catalog.Folders.
type folders struct {
	root   string // the warehouse
	name   string
	fs     fileio.FS
	parsed catalog.Cache[catalog.Name, catalog.State]
}

var _ catalog.Folders = (*folders)(nil)

// Open returns the catalog in a folder, which must exist.
func Open(_ context.Context, dir, name string, files fileio.FS) (catalog.Catalog, error) {
	if dir == "" {
		return nil, fault.Errorf(fault.ErrInvalid, "the catalog's URI names no folder; write hadoop:PATH")
	}
	u := fileio.Parse(dir)
	if !u.Local() {
		return nil, fault.Errorf(fault.ErrUnsupported,
			"a Hadoop catalog must be on a local disk, not on %q: its commits are renames, "+
				"and where those are not atomic, two writers can overwrite each other's; "+
				"register the tables in another kind of catalog", u.Scheme)
	}

	root, err := filepath.Abs(u.Path)
	if err == nil {
		_, err = os.ReadDir(root)
	}
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"open the Hadoop catalog: %w; give the folder that Spark has as its warehouse, or create one", err)
	}

	parsed := catalog.NewCache[catalog.Name, catalog.State]()
	return &folders{root: root, name: cmp.Or(name, catalog.DefaultName), fs: files, parsed: parsed}, nil
}

// Name implements catalog.Directory.
func (c *folders) Name() string { return c.name }

// File implements catalog.Directory.
func (c *folders) File() string { return "" }

// Close implements catalog.Directory.
func (c *folders) Close() error { return nil }

// Folder implements catalog.Folders.
func (c *folders) Folder(ctx context.Context, name catalog.Name) (string, error) {
	dir, err := c.namespace(ctx, name.Namespace)
	if err != nil {
		return "", err
	}
	if !isName(name.Table) {
		return "", catalog.NoTable(ctx, c, name)
	}
	return filepath.Join(dir, name.Table), nil
}

// existingFolder returns the folder of a table that exists, though it may be damaged.
func (c *folders) existingFolder(ctx context.Context, name catalog.Name) (string, error) {
	dir, err := c.Folder(ctx, name)
	if err != nil {
		return "", err
	}
	switch kindOf(dir) {
	case tableFolder:
		return dir, nil
	case foreignFolder:
		return "", fault.Errorf(fault.ErrNoTable, "table %s does not exist; "+
			"%s holds a table of another kind of catalog, which alone knows its current version", name, dir)
	}
	return "", catalog.NoTable(ctx, c, name)
}

// Load implements catalog.Catalog.
func (c *folders) Load(ctx context.Context, name catalog.Name) (catalog.State, error) {
	dir, err := c.existingFolder(ctx, name)
	if err != nil {
		return catalog.State{}, err
	}
	state, err := c.read(ctx, name, dir)
	if err != nil {
		return catalog.State{}, err
	}

	// A copied folder still names the files of the original, which cleaning up the copy would delete.
	if !sameDir(state.Metadata.Location(), dir) {
		return catalog.State{}, fault.Errorf(fault.ErrRefused,
			"%s is in %s, but its metadata says that it is at %s, so its files may be another table's; "+
				"move or mount the folder there", name, dir, state.Metadata.Location())
	}
	return state, nil
}

func sameDir(a, b string) bool {
	var paths fileio.Resolver
	return paths.Dir(a) == paths.Dir(b)
}

// read returns a table's newest version. With an error, the state has what could be learned.
func (c *folders) read(ctx context.Context, name catalog.Name, dir string) (catalog.State, error) {
	for ctx.Err() == nil {
		l, err := c.findNewest(ctx, name, dir)
		if err != nil {
			return catalog.State{Name: name}, fmt.Errorf("load table %s: %w", name, err)
		}
		if cached, ok := c.parsed.Get(name); ok && cached.Version() == l.version() {
			return cached, nil
		}

		state, err := catalog.Read(ctx, c.fs, name, l.newest)
		state.Stamp = stamp(l.newest)
		if state.Stamp != l.stamp {
			continue // The file was deleted or replaced while we read it.
		}
		if err != nil {
			return state, fmt.Errorf("load table %s: %w", name, err)
		}
		c.parsed.Add(name, state)
		return state, nil
	}
	return catalog.State{Name: name}, ctx.Err()
}

// findNewest lists a table's versions, and fails if there is none.
func (c *folders) findNewest(ctx context.Context, name catalog.Name, dir string) (listing, error) {
	var l listing
	err := intercept.Do(ctx, intercept.Load, name.String(), func() (err error) {
		l, err = list(dir)
		return err
	})
	if err != nil || l.newest != "" {
		return l, err
	}
	if kindOf(dir) != tableFolder {
		return l, fault.Errorf(fault.ErrNoTable, "%s has just been dropped", name)
	}
	return l, fault.Errorf(fault.ErrDamaged, "%s has a version hint, but no file vN.metadata.json", metadataDir(dir))
}

// Others implements catalog.Catalog.
func (c *folders) Others(ctx context.Context, but catalog.Name) iter.Seq2[catalog.State, error] {
	return func(yield func(catalog.State, error) bool) {
		all, err := c.walk(ctx)
		if err != nil {
			yield(catalog.State{}, err)
			return
		}

		for _, t := range withNested(ctx, all.tables) {
			if t.name == but {
				continue
			}
			state, err := c.read(ctx, t.name, t.dir)
			if errors.Is(err, fault.ErrNoTable) {
				continue // It was dropped meanwhile.
			}
			if !yield(state, err) {
				return
			}
		}
		if ctx.Err() != nil {
			yield(catalog.State{}, ctx.Err()) // The list of tables may have been cut short.
		}
	}
}

// Aliases implements catalog.Catalog. A table is its folder, so it cannot have a second name.
func (c *folders) Aliases(context.Context, catalog.State) ([]string, error) { return nil, nil }

// Register implements catalog.Catalog by refusing.
func (c *folders) Register(context.Context, catalog.State) error {
	return fault.Errorf(fault.ErrUnsupported,
		"a Hadoop catalog cannot register a table: its tables are the folders in %s, and no others", c.root)
}

// Rename implements catalog.Directory by refusing.
func (c *folders) Rename(context.Context, [][2]catalog.Name) error {
	return fault.Errorf(fault.ErrUnsupported,
		"a Hadoop catalog cannot rename a table: the name is the folder, which the table's files spell out; "+
			"copy it with CREATE TABLE ... AS SELECT")
}

// absent reports whether an error says that nothing is at a path.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
