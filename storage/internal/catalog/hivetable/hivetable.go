// Package hivetable holds what the catalogs in AWS Glue and in a Hive Metastore have
// in common. Both were made for Hive's tables, and store an Iceberg table as an entry
// for a Hive table whose parameters point to the metadata file. The entry's columns
// and other fields are only a copy, for tools that do not know Iceberg.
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

// The parameters that mark a Hive table's entry as that of an Iceberg table.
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

// Point returns a copy of parameters that points at another metadata file.
func Point(parameters map[string]string, location string) map[string]string {
	next := make(map[string]string, len(parameters))
	maps.Copy(next, parameters)
	if previous := parameters[PointerKey]; previous != "" {
		next[PreviousKey] = previous
	}
	next[TypeKey] = Iceberg
	next[PointerKey] = location
	return next
}

// Entry returns the catalog's entry for a table of any format, whose folder is dir.
func Entry(name catalog.Name, parameters map[string]string, dir string) catalog.Entry {
	if location := Pointer(parameters); location != "" {
		return catalog.Entry{Name: name, Location: location}
	}
	return catalog.Entry{Name: name, Dir: dir}
}

// Dir returns the folder of a table, given the location in its storage descriptor and the
// parameters of its SerDe, Hive's reader and writer of rows. For a format that Hive
// cannot read, Spark puts a placeholder in the first, and the folder among the second.
func Dir(location string, serde map[string]string) string {
	return cmp.Or(serde["path"], location)
}

// Gather calls list for each part of a catalog, several at a time, and joins the results.
func Gather[T any](
	ctx context.Context, parts []T, parallel int, list func(context.Context, T) ([]catalog.Entry, error),
) ([]catalog.Entry, error) {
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

// Folds reports whether the catalog would fold a name to lower case, and so take it for
// another. Such a name is treated as absent, because jobs, privileges and the guards
// of cleanup all rely on a table having only one name.
func Folds(name string) bool { return name != strings.ToLower(name) }

// CheckCase refuses a new name that the catalog would not keep as it is. kind is "table" or "database".
func CheckCase(kind, name string) error {
	if !Folds(name) {
		return nil
	}
	return fault.Errorf(fault.ErrInvalid,
		"%q cannot name a %s, because this catalog keeps names in lower case; use %q",
		name, kind, strings.ToLower(name))
}

// OneMove returns the only move of a rename. It refuses several, which these catalogs cannot make atomically.
func OneMove(moves [][2]catalog.Name) (from, to catalog.Name, err error) {
	if len(moves) != 1 {
		return from, to, fault.Errorf(fault.ErrUnsupported,
			"this catalog cannot rename %d tables all or none, so none was renamed; rename them one by one", len(moves))
	}
	from = moves[0][0]
	to = moves[0][1]
	if from == to {
		return from, to, Exists(to)
	}
	return from, to, nil
}

// Settle finds the outcome of a swap from base to next that can no longer land,
// because the table has moved on to the metadata file current. It returns nil if the
// swap did land, catalog.ErrStale if it certainly did not, and any other error if it cannot tell.
func Settle(ctx context.Context, base, next catalog.State, current string) error {
	if current == next.Location {
		return nil
	}
	now, err := catalog.Read(ctx, next.Files, next.Name, current)
	if err != nil {
		return err
	}

	// history is the table's metadata files, oldest first.
	var history []string
	for entry := range now.Metadata.PreviousFiles() {
		history = append(history, entry.MetadataFile)
	}
	if slices.Contains(history, next.Location) {
		return nil
	}
	i := slices.Index(history, base.Location)
	history = append(history, current)

	// That next is missing from the history is no proof, because some writers add nothing
	// to the log. The proof is in the number of the file that follows base there: had
	// that file been built on next, its number would be higher than next's.
	if i >= 0 {
		version := catalog.Version(history[i+1])
		if version >= 0 && version <= catalog.Version(next.Location) {
			return catalog.ErrStale
		}
	}
	return fmt.Errorf("the log in %s does not show what came after %s", current, base.Location)
}
