package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

// ErrOtherFormat is what Catalog.Others yields with a table that is not Iceberg's. The
// State.Location of such a table is its folder.
var ErrOtherFormat = fault.Errorf(fault.ErrUnsupported, "not an Iceberg table")

// NoNamespace returns the error for a missing namespace. It lists the others that the catalog has.
func NoNamespace(catalog, name string, others []string) error {
	return fault.Errorf(fault.ErrNoNamespace,
		"database %q does not exist; catalog %q has %s", name, catalog, choices(others))
}

// NoTable returns the error for a table that d does not have, or for its missing namespace.
func NoTable(ctx context.Context, d Directory, name Name) error {
	names, err := d.Tables(ctx, name.Namespace)
	if err != nil {
		return err
	}
	return NoTableAmong(name, names)
}

// NoTableAmong returns the error for a missing table. It lists the names that the namespace has.
func NoTableAmong(name Name, names []string) error {
	return fault.Errorf(fault.ErrNoTable,
		"table %s does not exist; database %q has %s", name, name.Namespace, choices(names))
}

// choices lists names for an error message.
func choices(names []string) string {
	const limit = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > limit:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}
