package warehouse

import (
	"context"
	"strings"
	"unicode"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/stores"
)

type Warehouse struct {
	Catalog   catalog.Catalog
	files     *stores.Stores
	committer *commit.Committer
	Budget    *budget.Budget
	root      string // where tables are created; "" if only the catalog can say
	reserved  []string
}

// Close releases the catalog.
func (w *Warehouse) Close() error {
	w.files.Close()
	return w.Catalog.Close()
}

// CreateNamespace creates an empty namespace.
func (w *Warehouse) CreateNamespace(ctx context.Context, name string) error {
	if err := checkName("database", name); err != nil {
		return err
	}
	return w.Catalog.CreateNamespace(ctx, name)
}

// SetNamespaceProperties sets and removes properties of a namespace.
func (w *Warehouse) SetNamespaceProperties(ctx context.Context, name string, set map[string]string, unset []string) error {
	if dir, given := set[locationKey]; given {
		if err := checkAbsolute(dir); err != nil {
			return err
		}
	}
	return w.Catalog.SetNamespaceProperties(ctx, name, set, unset)
}

func (w *Warehouse) Rename(ctx context.Context, moves [][2]catalog.Name) error {
	for _, move := range moves {
		if err := checkName("table", move[1].Table); err != nil {
			return err
		}
	}
	return w.Catalog.Rename(ctx, moves)
}

// Table loads the table's current state.
func (w *Warehouse) Load(ctx context.Context, name catalog.Name) (*loaded.Table, error) {
	state, err := w.Catalog.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	return loaded.New(w.committer, w.Budget, state), nil
}

// checkName keeps a name usable as one directory.
func checkName(kind, name string) error {
	const longest = 200
	bad := func(c rune) bool { return unicode.IsControl(c) || strings.ContainsRune(`/\$`, c) }
	if name == "" || len(name) > longest || name[0] == '.' || strings.ContainsFunc(name, bad) {
		return fault.Errorf(fault.ErrInvalid, `%q cannot name a %s: a name has 1 to %d bytes, does not begin with ".", and has no "/", "\" or "$"`, name, kind, longest)
	}
	return nil
}
