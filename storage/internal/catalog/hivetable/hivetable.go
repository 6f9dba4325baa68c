// Package hivetable is what Glue and the Hive Metastore have in common: both
// enter an Iceberg table as a Hive table whose parameters hold the pointer.
package hivetable

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
)

// The parameters that make an Iceberg table of a Hive table.
const (
	TypeKey     = "table_type"
	PointerKey  = "metadata_location"
	PreviousKey = "previous_metadata_location"
)

// Iceberg is the value of TypeKey.
const Iceberg = "ICEBERG"

// External is the type of a Hive table whose files are not the catalog's to manage.
const External = "EXTERNAL_TABLE"

// Pointer returns the location of an Iceberg table's metadata file, or "" for
// any other table or view.
func Pointer(parameters map[string]string) string {
	if !strings.EqualFold(parameters[TypeKey], Iceberg) {
		return ""
	}
	return parameters[PointerKey]
}

// Point returns parameters that point at a metadata file, and are otherwise the same.
func Point(parameters map[string]string, location string) map[string]string {
	next := make(map[string]string, len(parameters))
	maps.Copy(next, parameters)
	if previous := parameters[PointerKey]; previous != "" {
		next[PreviousKey] = previous
	}
	next[TypeKey], next[PointerKey] = Iceberg, location
	return next
}

// Entry describes a table of any format, whose folder is dir.
func Entry(name catalog.Name, parameters map[string]string, dir string) catalog.Entry {
	if location := Pointer(parameters); location != "" {
		return catalog.Entry{Name: name, Location: location}
	}
	return catalog.Entry{Name: name, Dir: dir}
}

// Dir returns the folder of a table, from its storage descriptor. For a format that
// Hive cannot read, Spark puts a placeholder there, and the folder among the SerDe's parameters.
func Dir(location string, serde map[string]string) string { return cmp.Or(serde["path"], location) }

// Gather lists the parts of a catalog, several at a time, and joins the lists.
func Gather[T any](ctx context.Context, parts []T, parallel int, list func(context.Context, T) ([]catalog.Entry, error)) ([]catalog.Entry, error) {
	found := make([][]catalog.Entry, len(parts))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallel)
	for i, part := range parts {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			found[i], err = list(ctx, part)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}

// Versions maps the Iceberg tables among entries to their pointers.
func Versions(entries []catalog.Entry) map[string]string {
	versions := map[string]string{}
	for _, e := range entries {
		if e.Location != "" {
			versions[e.Name.Table] = e.Location
		}
	}
	return versions
}

// Folds reports whether the catalog would take a name for another. Such a name is
// treated as absent: jobs, grants and guards all rely on a table having only one.
func Folds(name string) bool { return name != strings.ToLower(name) }

// CheckCase refuses a new name that the catalog would not keep as it is.
func CheckCase(kind, name string) error {
	if Folds(name) {
		return fault.Errorf(fault.ErrInvalid, "%q cannot name a %s, because this catalog keeps names in lower case; use %q", name, kind, strings.ToLower(name))
	}
	return nil
}

// NoNamespace is the error for a database that d does not have.
func NoNamespace(ctx context.Context, d catalog.Directory, name string) error {
	names, err := d.Namespaces(ctx)
	if err != nil {
		return err
	}
	return catalog.NoNamespace(d.Name(), name, names)
}

// NotIceberg is the error for a name that some other table or a view has.
func NotIceberg(name catalog.Name) error {
	return fault.Errorf(fault.ErrNoTable, "%s is in the catalog, but is not an Iceberg table, so Sinter leaves it alone", name)
}

// Exists is the error for a name that is taken.
func Exists(name catalog.Name) error {
	return fault.Errorf(fault.ErrTableExists, "a table or view named %s already exists", name)
}

// NamespaceExists is Exists for a database.
func NamespaceExists(name string) error {
	return fault.Errorf(fault.ErrNamespaceExists, "database %q already exists", name)
}

// NotEmpty is the error for a database that cannot be dropped.
func NotEmpty(name string) error {
	return fault.Errorf(fault.ErrNotEmpty, "database %q still holds tables, views or functions, which need not be Iceberg's; drop them first", name)
}

// Unknown is the error of a change that got no clear answer, such as "drop table db.t".
func Unknown(change string, cause error) error {
	return fault.Errorf(fault.ErrUnknownOutcome, "the request to %s may or may not have taken effect, and no file was deleted; look before trying again: %w", change, cause)
}

// OneMove returns the only move of a rename.
func OneMove(moves [][2]catalog.Name) (from, to catalog.Name, _ error) {
	if len(moves) != 1 {
		return from, to, fault.Errorf(fault.ErrUnsupported, "this catalog cannot rename %d tables all or none, so none was renamed; rename them one by one", len(moves))
	}
	from, to = moves[0][0], moves[0][1]
	if from == to {
		return from, to, Exists(to)
	}
	return from, to, nil
}

// Settle gives the outcome of a swap from base to next that can no longer land,
// for a table that now points at current: nil, catalog.ErrStale, or else doubt.
func Settle(ctx context.Context, base, next catalog.State, current string) error {
	if current == next.Location {
		return nil
	}
	now, err := catalog.Read(ctx, next.Files, next.Name, current)
	if err != nil {
		return err
	}
	var log []string
	for entry := range now.Metadata.PreviousFiles() {
		log = append(log, entry.MetadataFile)
	}
	if slices.Contains(log, next.Location) {
		return nil
	}
	// Some writers add nothing to the log, so what follows base there may be built on next. Its number tells.
	if i := slices.Index(log, base.Location); i >= 0 {
		if version := catalog.Version(append(log, current)[i+1]); version >= 0 && version <= catalog.Version(next.Location) {
			return catalog.ErrStale
		}
	}
	return fmt.Errorf("the log in %s does not show what came after %s", current, base.Location)
}
