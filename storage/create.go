package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Definition describes a new table. Field ids need only be distinct.
type Definition struct {
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	Properties  map[string]string // format-version among them; default 2
}

// A PartitionField is a transform of a column. It gets the name that Spark would give it.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
}

// CreateTable creates an empty table in the warehouse.
func (c *Catalog) CreateTable(ctx context.Context, name Name, def Definition) error {
	if err := checkName("table", name.Table); err != nil {
		return err
	}
	spec, err := def.spec()
	if err != nil {
		return err
	}
	// Java records its default codec in new tables; an absent one means gzip.
	props := iceberg.Properties{table.ParquetCompressionKey: "zstd"}
	maps.Copy(props, def.Properties)
	if _, err := formatVersion(props, table.DefaultFormatVersion); err != nil {
		return err
	}
	location, err := c.newLocation(ctx, name)
	if err != nil {
		return err
	}
	m, err := table.NewMetadata(def.Schema, &spec, table.UnsortedSortOrder, location, props)
	if err != nil {
		return fault.Errorf(ErrInvalid, "cannot create %s: %w", name, err)
	}
	if err := checkProperties(m); err != nil {
		return err
	}
	return c.tables.Create(ctx, catalog.Name(name), m)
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

// newLocation is Java's choice, unless a dropped table has left files there:
// sharing a directory with those would block orphan removal.
func (c *Catalog) newLocation(ctx context.Context, name Name) (string, error) {
	dir, err := c.tables.NamespaceLocation(ctx, name.Namespace)
	if err != nil {
		return "", err
	}
	location := fileio.Join(cmp.Or(dir, fileio.Join(c.warehouse, name.Namespace)), name.Table)
	left, err := c.fs.List(ctx, fileio.Join(location, "metadata"), func(string) bool { return false })
	if len(left) > 0 {
		location += "-" + uuid.NewString()[:8]
	}
	return location, err
}

func (d Definition) spec() (iceberg.PartitionSpec, error) {
	var fields []iceberg.PartitionOption
	for _, p := range d.PartitionBy {
		source, ok := d.Schema.FindFieldByNameCaseInsensitive(p.Column)
		if !ok {
			return iceberg.PartitionSpec{}, fault.Errorf(fault.ErrNoColumn, "cannot partition by %q: the table has no such column", p.Column)
		}
		if !p.Transform.CanTransform(source.Type) {
			return iceberg.PartitionSpec{}, fault.Errorf(ErrInvalid, "cannot partition by %s of %s, which has type %s", p.Transform, p.Column, source.Type)
		}
		column, _ := d.Schema.FindColumnName(source.ID)
		fields = append(fields, iceberg.AddPartitionFieldBySourceID(source.ID, column+p.suffix(), p.Transform, d.Schema, nil))
	}
	spec, err := iceberg.NewPartitionSpecOpts(fields...)
	if err != nil {
		return spec, fault.Errorf(ErrInvalid, "cannot partition the table so: %w", err)
	}
	return spec, checkFieldNames(d.Schema, spec)
}

// checkFieldNames refuses what Java would refuse to load.
func checkFieldNames(schema *iceberg.Schema, spec iceberg.PartitionSpec) error {
	var errs []error
	for _, f := range spec.Fields() {
		if column, taken := schema.FindFieldByName(f.Name); taken && !slices.Contains(f.SourceIDs, column.ID) {
			errs = append(errs, fault.Errorf(ErrInvalid, "the partition field %s would have the name of a column; rename that column", f.Name))
		}
	}
	return errors.Join(errs...)
}

func (p PartitionField) suffix() string {
	switch p.Transform.(type) {
	case iceberg.IdentityTransform:
		return ""
	case iceberg.BucketTransform:
		return "_bucket"
	case iceberg.TruncateTransform:
		return "_trunc"
	case iceberg.VoidTransform:
		return "_null"
	}
	return "_" + p.Transform.String()
}
