package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A kind is what a folder is to the catalog.
type kind int

const (
	plainFolder   kind = iota // not a table, so perhaps a namespace
	tableFolder               // a table, though perhaps a damaged or unreadable one
	foreignFolder             // a table of another kind of catalog
)

func kindOf(dir string) kind {
	// Nearly every table has a hint, which one system call finds.
	if exists(filepath.Join(metadataDir(dir), catalog.HintFile)) {
		return tableFolder
	}

	l, highest, err := scan(dir)
	switch {
	case errors.Is(err, syscall.ENAMETOOLONG):
		return plainFolder
	case err != nil, highest >= 0:
		return tableFolder
	case l.foreign:
		return foreignFolder
	}
	return plainFolder
}

// isName reports whether a name is that of one folder, and not a hidden one such as Sinter's own.
func isName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

// exists reports whether anything is at a path, even a dangling link.
func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// isDir reports whether a path is a directory, or a link to one.
func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// isTablePart reports whether a name is that of one of the folders that a table has in its own.
func isTablePart(name string) bool { return name == "data" || name == "metadata" }

// isUnfinishedTable reports whether a plain folder is that of a table which is being
// created, or whose creation failed. Java would list it as a namespace.
func isUnfinishedTable(dir string) bool {
	entries, _ := os.ReadDir(dir) // A folder that cannot be read is not known to be one.
	for _, e := range entries {
		if !isTablePart(e.Name()) || holdsTable(filepath.Join(dir, e.Name())) {
			return false
		}
	}
	return len(entries) > 0
}

// holdsTable reports whether a folder is that of a table, or has one at any depth.
func holdsTable(dir string) bool {
	if kindOf(dir) != plainFolder {
		return true
	}
	entries, _ := os.ReadDir(dir) // kindOf has already counted what cannot be read as a table.
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.IsDir() && holdsTable(filepath.Join(dir, e.Name()))
	})
}

// An entry is a folder in a namespace.
type entry struct {
	name catalog.Name
	dir  string
}

func newEntry(parentDir, namespace, name string) entry {
	return entry{name: catalog.Name{Namespace: namespace, Table: name}, dir: filepath.Join(parentDir, name)}
}

// children returns the tables and the plain folders in a namespace's folder, sorted by name.
func children(ctx context.Context, dir, namespace string) (tables, plain []entry, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !absent(err) {
		return nil, nil, fmt.Errorf("list the catalog: %w", err)
	}

	for _, e := range entries {
		if !isName(e.Name()) {
			continue
		}
		child := newEntry(dir, namespace, e.Name())
		isFolder := e.IsDir() || (e.Type() == fs.ModeSymlink && isDir(child.dir))
		if !isFolder {
			continue
		}
		switch kindOf(child.dir) {
		case tableFolder:
			tables = append(tables, child)
		case plainFolder:
			plain = append(plain, child)
		}
	}
	return tables, plain, ctx.Err()
}

// A tree is all that a catalog holds.
type tree struct {
	namespaces []string
	tables     []entry
}

// walk finds all namespaces and tables.
func (c *folders) walk(ctx context.Context) (tree, error) {
	var t tree
	err := t.add(ctx, c.root, "", nil)
	return t, err
}

// add adds a namespace, or the warehouse itself for "", and all that is in it. parents
// are the real paths of the folders above it.
func (t *tree) add(ctx context.Context, dir, namespace string, parents []fileio.URI) error {
	var paths fileio.Resolver
	resolved := paths.Dir(dir)
	if slices.Contains(parents, resolved) {
		return nil // A link leads in a circle.
	}
	tables, plain, err := children(ctx, dir, namespace)
	if err != nil {
		return err
	}

	prefix := ""
	if namespace == "" {
		// The top of a disk has the unreadable lost+found, which must not count as a
		// damaged table. No statement can name a table at this level anyway.
		tables = slices.DeleteFunc(tables, func(e entry) bool { return !isDir(metadataDir(e.dir)) })
	} else {
		prefix = namespace + "."
		t.namespaces = append(t.namespaces, namespace)
		plain = slices.DeleteFunc(plain, func(e entry) bool { return isUnfinishedTable(e.dir) })
	}
	t.tables = append(t.tables, tables...)

	for _, e := range plain {
		if err := t.add(ctx, e.dir, prefix+e.name.Table, append(parents, resolved)); err != nil {
			return err
		}
	}
	return nil
}

// withNested returns tables and the tables inside their folders. No statement can name
// one of those, but Java lets a namespace and a table share a folder, and cleanup must
// spare their files.
func withNested(ctx context.Context, tables []entry) []entry {
	todo := slices.Clone(tables)
	for len(todo) > 0 && ctx.Err() == nil {
		outer := todo[0]
		todo = todo[1:]

		entries, _ := os.ReadDir(outer.dir) // What cannot be listed here, cleanup cannot list either.
		for _, e := range entries {
			if !e.IsDir() || !isName(e.Name()) {
				continue
			}
			inner := newEntry(outer.dir, outer.name.String(), e.Name())
			isTable := isDir(metadataDir(inner.dir)) && kindOf(inner.dir) == tableFolder
			if isTable {
				tables = append(tables, inner)
			}
			if isTable || !isTablePart(e.Name()) {
				todo = append(todo, inner)
			}
		}
	}
	return tables
}
