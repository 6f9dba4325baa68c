package hivetable

import (
	"context"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// NoNamespace returns the error for a database that d does not have.
func NoNamespace(ctx context.Context, d catalog.Directory, name string) error {
	names, err := d.Namespaces(ctx)
	if err != nil {
		return err
	}
	return catalog.NoNamespace(d.Name(), name, names)
}

// NotIceberg returns the error for a name that belongs to a view, or to a table of another format.
func NotIceberg(name catalog.Name) error {
	return fault.Errorf(fault.ErrNoTable,
		"%s is in the catalog, but is not an Iceberg table, so Sinter leaves it alone", name)
}

// Exists returns the error for a table's name that is taken.
func Exists(name catalog.Name) error {
	return fault.Errorf(fault.ErrTableExists, "a table or view named %s already exists", name)
}

// NamespaceExists returns the error for a database's name that is taken.
func NamespaceExists(name string) error {
	return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
}

// NotEmpty returns the error for a database that cannot be dropped because it holds something.
func NotEmpty(name string) error {
	return fault.Errorf(fault.ErrNotEmpty,
		"database %q still holds tables, views or functions, which need not be Iceberg's; drop them first", name)
}

// Unknown returns the error for a change, such as "drop table db.t", that got no clear answer.
func Unknown(change string, cause error) error {
	return fault.Errorf(fault.ErrUnknownOutcome,
		"the request to %s may or may not have taken effect, and no file was deleted; look before trying again: %w",
		change, cause)
}
