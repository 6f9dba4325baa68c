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
	isPlain   kind = iota
	isTable        // perhaps a damaged or unreadable one
	isForeign      // a table of another kind of catalog
)

func kindOf(dir string) kind {
	// One call settles it for nearly every table.
	if _, err := os.Lstat(filepath.Join(metadataDir(dir), catalog.HintFile)); err == nil {
		return isTable
	}
	switch l, highest, err := scan(dir); {
	case errors.Is(err, syscall.ENAMETOOLONG):
	case err != nil, highest >= 0:
		return isTable
	case l.foreign:
		return isForeign
	}
	return isPlain
}

// isName reports whether a name is that of one folder, and not a hidden one such as Sinter's own.
func isName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// isUnborn reports whether a plain folder is that of a table which is being
// created, or whose creation failed. Java would list it as a namespace.
func isUnborn(dir string) bool {
	entries, _ := os.ReadDir(dir) // What cannot be read is not known to be one.
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != "data" && e.Name() != "metadata" || holdsTable(filepath.Join(dir, e.Name()))
	})
}

func holdsTable(dir string) bool {
	entries, _ := os.ReadDir(dir) // kindOf takes what cannot be read for a table.
	return kindOf(dir) != isPlain || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.IsDir() && holdsTable(filepath.Join(dir, e.Name()))
	})
}

// An entry is a folder in a namespace.
type entry struct {
	name catalog.Name
	dir  string
}

// children returns the tables and the plain folders in a namespace's folder, by name.
func children(ctx context.Context, dir, namespace string) (tables, plain []entry, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !absent(err) {
		return nil, nil, fmt.Errorf("list the catalog: %w", err)
	}
	for _, e := range entries {
		child := entry{catalog.Name{Namespace: namespace, Table: e.Name()}, filepath.Join(dir, e.Name())}
		if !isName(e.Name()) || !e.IsDir() && (e.Type() != fs.ModeSymlink || !isDir(child.dir)) {
			continue
		}
		if kind := kindOf(child.dir); kind == isTable {
			tables = append(tables, child)
		} else if kind == isPlain {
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

func (c *folders) walk(ctx context.Context) (t tree, _ error) {
	err := t.add(ctx, c.root, "", nil)
	return t, err
}

// add enters a namespace and those in it. above has the real paths of its parents.
func (t *tree) add(ctx context.Context, dir, namespace string, above []fileio.URI) error {
	resolved := new(fileio.Resolver).Dir(dir)
	if slices.Contains(above, resolved) {
		return nil // A link leads in a circle.
	}
	tables, plain, err := children(ctx, dir, namespace)
	if err != nil {
		return err
	}
	prefix := namespace + "."
	if namespace == "" {
		// No statement can name a table here, and the top of a disk has the unreadable lost+found.
		prefix = ""
		tables = slices.DeleteFunc(tables, func(e entry) bool { return !isDir(metadataDir(e.dir)) })
	} else {
		t.namespaces = append(t.namespaces, namespace)
		plain = slices.DeleteFunc(plain, func(e entry) bool { return isUnborn(e.dir) })
	}
	t.tables = append(t.tables, tables...)
	for _, e := range plain {
		if err := t.add(ctx, e.dir, prefix+e.name.Table, append(above, resolved)); err != nil {
			return err
		}
	}
	return nil
}

// withNested adds the tables inside those tables' folders. No statement can name one, but Java
// lets a namespace and a table share a folder. What cannot be listed here, cleanup cannot list either.
func withNested(ctx context.Context, tables []entry) []entry {
	for todo := slices.Clone(tables); len(todo) > 0 && ctx.Err() == nil; todo = todo[1:] {
		outer := todo[0]
		entries, _ := os.ReadDir(outer.dir)
		for _, e := range entries {
			if !e.IsDir() || !isName(e.Name()) {
				continue
			}
			inner := entry{catalog.Name{Namespace: outer.name.String(), Table: e.Name()}, filepath.Join(outer.dir, e.Name())}
			if isDir(metadataDir(inner.dir)) && kindOf(inner.dir) == isTable {
				tables = append(tables, inner)
			} else if e.Name() == "data" || e.Name() == "metadata" {
				continue
			}
			todo = append(todo, inner)
		}
	}
	return tables
}
