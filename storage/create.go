package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Definition describes a new table. Field ids need only be distinct, and
// defaults are as encoding/json decodes them from a metadata file.
type Definition struct {
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	OrderBy     []table.SortField
	Properties  map[string]string // format-version among them; default 2
	Location    string            // an empty directory; default: one in the warehouse
	// Fill, if not nil, inserts the first rows. The table appears with all of them, or not at all.
	Fill func(*Batch) error
}

// A PartitionField is a transform of a column.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
	Name      string // default: the name that Spark would give it
}

// Definition returns that of an empty table like t. It leaves out what belongs to
// t's own files: its location, write paths, name mapping and mark from Nessie.
func (t *Table) Definition() Definition {
	m := t.state.Metadata
	def := Definition{Schema: t.schema, OrderBy: t.SortOrder().Fields, Properties: map[string]string{}}
	maps.Copy(def.Properties, m.Properties())
	for _, key := range []string{
		table.WriteDataPathKey, table.WriteMetadataPathKey, "write.object-storage.path", "write.folder-storage.path", table.DefaultNameMappingKey,
		cleanup.NessieCommit,
	} {
		delete(def.Properties, key)
	}
	def.Properties[table.PropertyFormatVersion] = strconv.Itoa(m.Version())
	spec := m.PartitionSpec()
	for _, f := range spec.Fields() {
		column, exists := t.schema.FindColumnName(f.SourceID())
		p := PartitionField{Column: column, Transform: f.Transform}
		if f.Name != column+p.suffix() {
			p.Name = f.Name
		}
		if exists { // Only a void field outlives its column.
			def.PartitionBy = append(def.PartitionBy, p)
		}
	}
	return def
}

// CreateTable creates a table.
func (c *Catalog) CreateTable(ctx context.Context, name Name, def Definition) error {
	if err := c.checkFree(ctx, name); err != nil {
		return err
	}
	if server, ok := c.tables.(catalog.Server); ok {
		return c.createOn(ctx, server, name, def)
	}
	location, err := c.newLocation(ctx, name, def.Location)
	if err != nil {
		return err
	}
	m, err := def.metadata(name, location)
	if err != nil {
		return err
	}
	return c.publish(ctx, catalog.DraftNew(c.tables, catalog.Name(name), m, c.fs), def.Fill)
}

// publish makes a draft visible, with its first rows, in one change of the catalog.
func (c *Catalog) publish(ctx context.Context, draft *catalog.Draft, fill func(*Batch) error) error {
	if err := checkProperties(draft.State.Metadata); err != nil {
		return err
	}
	if fill != nil {
		private := *c
		private.tables = draft
		private.committer = &commit.Committer{Catalog: draft}
		batch := newTable(&private, draft.State).NewBatch()
		defer batch.Abort()
		if err := fill(batch); err != nil {
			return err
		}
		if err := batch.Commit(ctx); err != nil {
			return err
		}
	}
	return draft.Publish(ctx)
}

func (d Definition) metadata(name Name, location string) (table.Metadata, error) {
	// Java records its default codec in new tables; an absent one means gzip.
	props := iceberg.Properties{table.ParquetCompressionKey: "zstd"}
	maps.Copy(props, d.Properties)
	version, err := formatVersion(props, table.DefaultFormatVersion)
	if err != nil {
		return nil, err
	}
	delete(props, table.PropertyFormatVersion)
	schema, err := iceberg.AssignFreshSchemaIDs(d.Schema, nil)
	if err != nil {
		return nil, fault.Errorf(ErrInvalid, "cannot create %s: %w", name, err)
	}
	fields := specEditor{version: version, lastID: iceberg.PartitionDataIDStart - 1}
	order, err := d.arrange(schema, &fields)
	if err != nil {
		return nil, err
	}
	spec := iceberg.NewPartitionSpec(fields.fields...)
	if err := checkSchema(schema, order); err != nil {
		return nil, err
	}
	b, err := table.NewMetadataBuilder(version)
	if err != nil {
		return nil, err
	}
	// The first error is the cause of the others.
	err = cmp.Or(b.SetUUID(uuid.New()), b.SetLoc(location), b.SetProperties(props), b.AddSchema(schema), b.SetCurrentSchemaID(lastAdded))
	if err == nil {
		err = cmp.Or(b.AddSortOrder(&order), b.SetDefaultSortOrderID(lastAdded), b.AddPartitionSpec(&spec, true), b.SetDefaultSpecID(lastAdded))
	}
	if err != nil {
		return nil, fault.Errorf(ErrInvalid, "cannot create %s: %w", name, err)
	}
	m, err := b.Build()
	if err != nil {
		return nil, err
	}
	return m, checkDefinition(nil, m)
}

// arrange adds the partition fields and returns the sort order, both for schema,
// which is the definition's with its final ids.
func (d Definition) arrange(schema *iceberg.Schema, spec *specEditor) (table.SortOrder, error) {
	for _, p := range d.PartitionBy {
		if err := spec.add(schema, p, p.suffix()); err != nil {
			return table.SortOrder{}, err
		}
	}
	if len(d.OrderBy) == 0 {
		return table.UnsortedSortOrder, nil
	}
	order, err := table.NewSortOrder(table.InitialSortOrderID, d.OrderBy)
	if err == nil {
		order, err = table.AssignFreshSortOrderIDs(order, d.Schema, schema)
	}
	if err != nil {
		return order, fault.Errorf(ErrInvalid, "cannot sort the table so: %w", err)
	}
	return order, nil
}

// checkName keeps a name usable as one directory.
func checkName(kind, name string) error {
	const longest = 200
	bad := func(c rune) bool { return unicode.IsControl(c) || strings.ContainsRune(`/\$`, c) }
	if name == "" || len(name) > longest || name[0] == '.' || strings.ContainsFunc(name, bad) {
		return fault.Errorf(ErrInvalid, `%q cannot name a %s: a name has 1 to %d bytes, does not begin with ".", and has no "/", "\" or "$"`, name, kind, longest)
	}
	return nil
}

// checkFree refuses a name that no new table can have, before any work is spent on one.
func (c *Catalog) checkFree(ctx context.Context, name Name) error {
	if err := checkName("table", name.Table); err != nil {
		return err
	}
	names, err := c.Tables(ctx, name.Namespace)
	if slices.Contains(names, name.Table) {
		return fault.Errorf(ErrTableExists, "table %s already exists", name)
	}
	return err
}

// newLocation is Java's choice, unless a dropped or renamed table has files
// there: sharing a directory with those would block orphan removal.
func (c *Catalog) newLocation(ctx context.Context, name Name, given string) (string, error) {
	if folders, ok := c.tables.(catalog.Folders); ok {
		return c.newFolder(ctx, folders, name, given)
	}
	if given != "" {
		if err := c.checkLocation(ctx, name, given); err != nil {
			return "", err
		}
		return strings.TrimRight(given, "/"), checkEmpty(ctx, c.fs, given)
	}
	home, err := c.home(ctx, name.Namespace)
	if err != nil {
		return "", err
	}
	if home == "" {
		return "", fault.Errorf(ErrInvalid, "there is no place for %s; give Sinter a warehouse, or give the table or its database a location", name)
	}
	if err := checkPortable(home); err != nil {
		return "", err
	}
	location := fileio.MakePortable(fileio.Join(home, name.Table))
	if err := c.checkUnreserved(name, location, "created"); err != nil {
		return "", err
	}
	return unusedLocation(ctx, c.fs, location)
}

func unusedLocation(ctx context.Context, fs fileio.FS, location string) (string, error) {
	for _, dir := range []string{"metadata", "data"} {
		if used, err := holdsFiles(ctx, fs, fileio.Join(location, dir)); err != nil {
			return "", err
		} else if used {
			return location + "-" + uuid.NewString()[:8], nil
		}
	}
	return location, nil
}

const locationKey = "location"

// home returns the directory in which the tables of a namespace are created, or "" if none is known.
func (c *Catalog) home(ctx context.Context, namespace string) (string, error) {
	props, err := c.tables.NamespaceProperties(ctx, namespace)
	if c.warehouse == "" {
		return props[locationKey], err
	}
	home := fileio.Join(c.warehouse, namespace)
	if fileio.Portable(c.warehouse) { // Else it would leave the warehouse.
		home = fileio.MakePortable(home)
	}
	return cmp.Or(props[locationKey], home), err
}

func holdsFiles(ctx context.Context, fs fileio.FS, dir string) (bool, error) {
	files, err := fs.List(ctx, dir, func(string) bool { return false })
	return len(files) > 0, err
}

// checkLocation refuses a directory in which orphan removal would meet the files of others.
func (c *Catalog) checkLocation(ctx context.Context, name Name, dir string) error {
	if err := checkAbsolute(dir); err != nil {
		return err
	}
	return c.checkOwns(ctx, name, dir, "created")
}

func checkEmpty(ctx context.Context, fs fileio.FS, dir string) error {
	used, err := holdsFiles(ctx, fs, dir)
	if used {
		err = errors.Join(err, fault.Errorf(ErrRefused,
			"%s holds files, which orphan removal would delete; give an empty directory, or CALL register_table or add_files to adopt them", dir))
	}
	return err
}

func checkAbsolute(dir string) error {
	if u := fileio.Parse(dir); u.Local() && !path.IsAbs(u.Path) {
		return fault.Errorf(ErrInvalid, "the location %q is not an absolute path", dir)
	}
	return checkPortable(dir)
}

// checkPortable does not repeat what follows a "?", which may be a signature.
func checkPortable(dir string) error {
	if !fileio.Portable(dir) {
		return fault.Errorf(ErrInvalid, `the location %s… has a "?" or "#", with which Spark could not read a table there; give one without`, dir[:strings.IndexAny(dir, "?#")+1])
	}
	return nil
}
