package cleanup

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
)

// GCEnabled is the table property that forbids deleting files when it is false.
const GCEnabled = "gc.enabled"

// NessieCommit is a property that the Nessie catalog adds to each of its tables.
const NessieCommit = "nessie.commit.id"

const nessieAdvice = "Nessie's other branches and commits share its files, so none may be deleted; " +
	"use Nessie's own GC, nessie-gc"

// A Guard says whether a table's files may be deleted. Expiry, orphan removal,
// the removal of old metadata files and PURGE all ask it. It refuses with fault.ErrRefused.
type Guard struct {
	Catalog catalog.Catalog
	Table   catalog.State
}

// At returns the guard of another version of the same table.
func (g Guard) At(m table.Metadata) Guard {
	g.Table.Metadata = m
	return g
}

// Check refuses if anyone else has a claim to the files in the table's own
// directories, or in the further ones that are to be cleaned.
func (g Guard) Check(ctx context.Context, further ...string) error {
	if err := g.CheckSettings(); err != nil {
		return err
	}
	if err := g.CheckFormats(ctx, further...); err != nil {
		return err
	}
	return g.CheckAliases(ctx)
}

// CheckSettings is the part of Check that needs no request.
func (g Guard) CheckSettings() error {
	name := g.Table.Name
	props := g.Table.Metadata.Properties()
	server, served := g.Catalog.(catalog.Server)
	switch {
	case served && server.IsNessie():
		return fault.Errorf(fault.ErrRefused, "%s is in Nessie. %s", name, nessieAdvice)
	case props[NessieCommit] != "":
		return fault.Errorf(fault.ErrRefused,
			"%s comes from Nessie. %s, or unset the property %s if the table has left Nessie for good",
			name, nessieAdvice, NessieCommit)
	case served && !server.TakesCommits():
		return fault.Errorf(fault.ErrRefused,
			"the catalog offers no commit, so it may show only a delayed copy of %s, and no file may be deleted; "+
				"clean up with the engine that writes the table", name)
	}

	if !setting.JavaBool(props, GCEnabled, true) {
		return fault.Errorf(fault.ErrRefused,
			"%s has %s = %.20s, so other tables may share its files and none may be deleted",
			name, GCEnabled, props[GCEnabled])
	}
	return nil
}

// CheckAliases is the part of Check that looks for the same table under a second name.
// The catalog names a few suspects cheaply. Only if one of them is this table, or
// cannot be read, does CheckAliases load all other tables.
func (g Guard) CheckAliases(ctx context.Context) error {
	suspects, err := g.Catalog.Aliases(ctx, g.Table)
	if err != nil {
		return err
	}
	for _, location := range suspects {
		other, err := catalog.Read(ctx, g.Table.Files, catalog.Name{}, location)
		if err != nil || sameTable(other.Metadata, g.Table.Metadata) {
			return CheckUnique(ctx, g.Catalog, g.Table)
		}
	}
	return nil
}

// Owned returns the test for files under a table's own location and write paths. Any
// other file was imported, or came with a registered table, and may have another owner.
func Owned(m table.Metadata) func(location string) bool {
	var paths fileio.Resolver
	var roots []fileio.URI
	for _, dir := range []string{m.Location(), naming.DataDir(m), catalog.MetadataDir(m)} {
		roots = append(roots, paths.Dir(dir))
	}
	return func(location string) bool {
		file := paths.File(location)
		return slices.ContainsFunc(roots, func(root fileio.URI) bool { return root.Contains(file) })
	}
}

// MayHaveImported reports whether a table has a name mapping, which add_files gives
// to every table that it imports files into.
func MayHaveImported(m table.Metadata) bool {
	_, mapped := m.Properties()[table.DefaultNameMappingKey]
	return mapped
}

// RefusalAbout returns a refusal that tells of another table, which not every user may know of.
func RefusalAbout(other catalog.State, format string, args ...any) error {
	refusal := fault.Errorf(fault.ErrRefused, format, args...)
	return fault.About(other.Name.Namespace, other.Name.Table, refusal)
}
