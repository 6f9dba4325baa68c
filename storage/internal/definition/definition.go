package definition

import (
	"cmp"
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// A Table describes a new table. Field ids need only be distinct, and
// defaults are as encoding/json decodes them from a metadata file.
type Table struct {
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	OrderBy     []table.SortField
	Properties  map[string]string // format-version among them; default 2
	Location    string            // an empty directory; default: one in the warehouse
}

// A PartitionField is a transform of a column.
type PartitionField struct {
	Column    string
	Transform iceberg.Transform
	Name      string // default: the name that Spark would give it
}

// Table returns that of an empty table like t. It leaves out what belongs to
// t's own files: its location, write paths, name mapping and mark from Nessie.
func Like(m table.Metadata, schema *iceberg.Schema) Table {
	def := Table{Schema: schema, OrderBy: SortFields(m), Properties: map[string]string{}}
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
		column, exists := schema.FindColumnName(f.SourceID())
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

func (d Table) Metadata(name catalog.Name, location string) (table.Metadata, error) {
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
		return nil, fault.Errorf(fault.ErrInvalid, "cannot create %s: %w", name, err)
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
		return nil, fault.Errorf(fault.ErrInvalid, "cannot create %s: %w", name, err)
	}
	m, err := b.Build()
	if err != nil {
		return nil, err
	}
	return m, Check(nil, m)
}

// arrange adds the partition fields and returns the sort order, both for schema,
// which is the definition's with its final ids.
func (d Table) arrange(schema *iceberg.Schema, spec *specEditor) (table.SortOrder, error) {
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
		return order, fault.Errorf(fault.ErrInvalid, "cannot sort the table so: %w", err)
	}
	return order, nil
}
