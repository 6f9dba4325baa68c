// Package warehouse opens a catalog together with the stores that hold its files, and
// brings tables into it and out of it.
//
// A catalog only maps names to metadata files. This package decides the rest: where a new
// table's files go, so that no two tables share a directory, and whether a dropped table's
// files may be moved or deleted. Three kinds of catalog need different steps:
//
//   - Most keep a pointer to a metadata file that Sinter writes, at a location that Sinter chooses.
//   - A catalog.Server (REST) chooses the location, and writes the metadata file itself.
//   - In catalog.Folders (Hadoop), a table is the folder that its name spells.
package warehouse

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/stores"
)

// A Warehouse is an open catalog and what its tables share. It is safe for concurrent use.
type Warehouse struct {
	Catalog catalog.Catalog
	Budget  *budget.Budget

	files     *stores.Stores
	committer *commit.Committer
	root      string   // where tables are created; "" if only the catalog can say
	reserved  []string // directories of Sinter's own, which no table may use
}

// Close releases the connections to the catalog and the stores.
func (w *Warehouse) Close() error {
	w.files.Close()
	return w.Catalog.Close()
}

// Load loads the newest version of a table.
func (w *Warehouse) Load(ctx context.Context, name catalog.Name) (*loaded.Table, error) {
	state, err := w.Catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return loaded.New(w.committer, w.Budget, state), nil
}

// CreateNamespace creates an empty namespace.
func (w *Warehouse) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName("database", name); err != nil {
		return err
	}
	return w.Catalog.CreateNamespace(ctx, name)
}

// SetNamespaceProperties sets and removes properties of a namespace.
func (w *Warehouse) SetNamespaceProperties(
	ctx context.Context, name string, set map[string]string, unset []string,
) error {
	if dir, given := set[locationKey]; given {
		if err := checkAbsolute(dir); err != nil {
			return err
		}
	}
	return w.Catalog.SetNamespaceProperties(ctx, name, set, unset)
}

// Rename gives the first table of each pair the second name, in order, all or none.
func (w *Warehouse) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	for _, move := range moves {
		if err := checkName("table", move[1].Table); err != nil {
			return err
		}
	}
	return w.Catalog.Rename(ctx, moves)
}

// checkName refuses a name for a table or database that could not also be that of one directory.
func checkName(kind, name string) error {
	const longest = 200
	forbidden := func(c rune) bool { return unicode.IsControl(c) || strings.ContainsRune(`/\$`, c) }
	if name == "" || len(name) > longest || name[0] == '.' || strings.ContainsFunc(name, forbidden) {
		return fault.Errorf(fault.ErrInvalid,
			`%q cannot name a %s: a name has 1 to %d bytes, does not begin with ".", and has no "/", "\" or "$"`,
			name, kind, longest)
	}
	return nil
}

// checkFree refuses a name that no new table can have, before any work is spent on one.
func (w *Warehouse) checkFree(ctx context.Context, name catalog.Name) error {
	if err := checkName("table", name.Table); err != nil {
		return err
	}
	names, err := w.Catalog.Tables(ctx, name.Namespace)
	if slices.Contains(names, name.Table) {
		return fault.Errorf(fault.ErrTableExists, "table %s already exists", name)
	}
	return err
}
