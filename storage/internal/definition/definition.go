// Package definition makes and changes what defines a table: its schema, its partition
// spec, its sort order and its properties. It reads and writes no data file.
//
// [Table.Metadata] builds the first metadata of a new table. [Alter], [SetProperties] and
// [SetSortOrder] commit changes to an existing one, and [Replace] drafts a wholly new
// definition for it. An [Editor] collects the changes of one Alter.
//
// Other engines must be able to use the result. So fields get the names and ids that Java
// would give them, and every new version is checked for what Java or Spark would reject.
package definition

import (
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/cleanup"
)

// lastAdded stands for the id of the schema, spec or order that the update before added.
const lastAdded = -1

// A Table describes a new table. storage.Definition describes the fields.
type Table struct {
	Schema      *iceberg.Schema
	PartitionBy []PartitionField
	OrderBy     []table.SortField
	Properties  map[string]string
	Location    string
}

// ownFileProperties say where one table's files are or came from, so a table like it must not have them.
var ownFileProperties = []string{
	table.WriteDataPathKey,
	table.WriteMetadataPathKey,
	"write.object-storage.path",
	"write.folder-storage.path",
	table.DefaultNameMappingKey,
	cleanup.NessieCommit,
}

// Like describes an empty table with the given schema, and otherwise like the one that m belongs to.
func Like(m table.Metadata, schema *iceberg.Schema) Table {
	properties := map[string]string{}
	maps.Copy(properties, m.Properties())
	for _, key := range ownFileProperties {
		delete(properties, key)
	}
	properties[table.PropertyFormatVersion] = strconv.Itoa(m.Version())

	var partitionBy []PartitionField
	for _, f := range specFields(m.PartitionSpec()) {
		column, exists := schema.FindColumnName(f.SourceID())
		if !exists {
			continue // Only a void field, which partitions nothing, outlives its column.
		}
		p := PartitionField{Column: column, Transform: f.Transform}
		if f.Name != column+p.suffix() {
			p.Name = f.Name
		}
		partitionBy = append(partitionBy, p)
	}
	return Table{Schema: schema, PartitionBy: partitionBy, OrderBy: SortFields(m), Properties: properties}
}

// Metadata returns the first metadata of the table. name is only for messages.
func (d Table) Metadata(name catalog.Name, location string) (table.Metadata, error) {
	// Java records its default codec in new tables, since an absent one means gzip.
	properties := iceberg.Properties{table.ParquetCompressionKey: "zstd"}
	maps.Copy(properties, d.Properties)
	version, err := formatVersion(properties, table.DefaultFormatVersion)
	if err != nil {
		return nil, err
	}
	delete(properties, table.PropertyFormatVersion)

	schema, err := iceberg.AssignFreshSchemaIDs(d.Schema, nil)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "cannot create %s: %w", name, err)
	}
	partitioning := specEditor{version: version, lastID: iceberg.PartitionDataIDStart - 1}
	if err := d.addPartitionFields(&partitioning, schema); err != nil {
		return nil, err
	}
	spec := iceberg.NewPartitionSpec(partitioning.fields...)
	order, err := d.sortOrder(schema)
	if err != nil {
		return nil, err
	}
	if err := checkSchema(schema, order); err != nil {
		return nil, err
	}

	b, err := table.NewMetadataBuilder(version)
	if err != nil {
		return nil, err
	}
	steps := []func() error{
		func() error { return b.SetUUID(uuid.New()) },
		func() error { return b.SetLoc(location) },
		func() error { return b.SetProperties(properties) },
		func() error { return b.AddSchema(schema) },
		func() error { return b.SetCurrentSchemaID(lastAdded) },
		func() error { return b.AddSortOrder(&order) },
		func() error { return b.SetDefaultSortOrderID(lastAdded) },
		func() error { return b.AddPartitionSpec(&spec, true) },
		func() error { return b.SetDefaultSpecID(lastAdded) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot create %s: %w", name, err)
		}
	}
	m, err := b.Build()
	if err != nil {
		return nil, err
	}

	if err := checkUsable(nil, m); err != nil {
		return nil, err
	}
	return m, nil
}

// addPartitionFields adds PartitionBy to a spec. schema is d.Schema with its final ids.
func (d Table) addPartitionFields(spec *specEditor, schema *iceberg.Schema) error {
	for _, p := range d.PartitionBy {
		if err := spec.add(schema, p, p.suffix()); err != nil {
			return err
		}
	}
	return nil
}

// sortOrder returns OrderBy for schema, which is d.Schema with its final ids.
func (d Table) sortOrder(schema *iceberg.Schema) (table.SortOrder, error) {
	if len(d.OrderBy) == 0 {
		return table.UnsortedSortOrder, nil
	}
	order, err := table.NewSortOrder(table.InitialSortOrderID, d.OrderBy)
	if err != nil {
		return table.SortOrder{}, errBadOrder(err)
	}
	order, err = table.AssignFreshSortOrderIDs(order, d.Schema, schema)
	if err != nil {
		return table.SortOrder{}, errBadOrder(err)
	}
	return order, nil
}

func errBadOrder(cause error) error {
	return fault.Errorf(fault.ErrInvalid, "cannot sort the table so: %w", cause)
}

func errBadColumns(cause error) error {
	return fault.Errorf(fault.ErrInvalid, "the columns are not valid: %w", cause)
}
