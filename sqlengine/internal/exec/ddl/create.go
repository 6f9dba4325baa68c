package session

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// createTable returns the number of rows that the table starts with.
func (x *execution) createTable(n *grammar.CreateTable) (rows uint64, _ error) {
	name, err := x.resolve(n.Table)
	if err != nil {
		return 0, err
	}
	var old *storage.Table
	if n.Replace {
		if old, err = x.table(n.Table); err != nil && (n.MustExist || !errors.Is(err, fault.ErrNoTable)) {
			return 0, err
		}
	}
	def, err := x.definition(n, &rows)
	if err != nil {
		return 0, err
	}
	if old != nil {
		if err = x.authorizeReplacement(n, def.Properties); err == nil {
			err = old.Replace(x.ctx, def)
		}
	} else {
		if _, chosen := def.Properties[table.PropertyFormatVersion]; !chosen && n.Defaults != nil {
			def.Properties[table.PropertyFormatVersion] = "3"
			x.warn(levelWarning, "%s gets format-version 3, which column defaults need and older engines cannot read", name)
		}
		stateMergeOnRead(def.Properties)
		err = x.engine.catalog.CreateTable(x.ctx, name, def)
	}
	if err != nil {
		return 0, err
	}
	x.warnAll(n.Warnings)
	x.warnOfTriggers(name, def.Properties)
	return rows, nil
}

// stateMergeOnRead makes merge-on-read each mode that a new table's properties do not
// name. Under Iceberg's default, copy-on-write, changing one row would copy its whole file.
func stateMergeOnRead(properties map[string]string) {
	if strings.TrimSpace(properties[table.PropertyFormatVersion]) == "1" {
		return // That version has no delete files.
	}
	for _, key := range []string{"write.delete.mode", "write.update.mode"} {
		if _, stated := properties[key]; !stated {
			properties[key] = table.WriteModeMergeOnRead
		}
	}
}

// definition works out the table that a statement asks for. Its Fill counts rows.
func (x *execution) definition(n *grammar.CreateTable, rows *uint64) (def storage.Definition, err error) {
	if def, err = x.columns(n, rows); err != nil {
		return def, err
	}
	properties, err := checkedProperties(n.Properties)
	if err != nil {
		return def, err
	}
	maps.Copy(def.Properties, properties)
	def.Location = n.Location
	if n.PartitionBy != nil {
		def.PartitionBy = nil
	}
	for _, f := range n.PartitionBy {
		def.PartitionBy = append(def.PartitionBy, storage.PartitionField(f))
	}
	if n.OrderBy != nil {
		def.OrderBy, err = sortFields(def.Schema, n.OrderBy)
	}
	return def, err
}

// columns returns the part of a definition that comes from LIKE, the list of columns or the query.
func (x *execution) columns(n *grammar.CreateTable, rows *uint64) (storage.Definition, error) {
	def := storage.Definition{Properties: map[string]string{}}
	if n.Like != nil {
		model, err := x.table(*n.Like)
		if err != nil {
			return def, err
		}
		def = model.Definition()
		maps.DeleteFunc(def.Properties, func(key, _ string) bool { return isSecret(key) })
		return def, nil
	}
	fields, err := x.withDefaults(n.Columns, n.Defaults)
	if err != nil {
		return def, err
	}
	var source *selection
	if n.Query != "" {
		if source, fields, err = x.selection(n.Query, fields); err != nil {
			return def, err
		}
	}
	for i, f := range fields {
		// As in MySQL, the primary key makes its columns NOT NULL.
		fields[i].Required = f.Required || slices.ContainsFunc(n.PrimaryKey, func(name string) bool { return strings.EqualFold(name, f.Name) })
	}
	if source != nil {
		def.Fill = func(batch *storage.Batch) (err error) {
			*rows, err = source.fill(batch, fields)
			return err
		}
	}
	key, err := x.primaryKey(iceberg.NewSchema(0, fields...), n.PrimaryKey)
	def.Schema = iceberg.NewSchemaWithIdentifiers(0, key, fields...)
	return def, err
}

// primaryKey returns the identifier fields that record a key, if Iceberg allows them.
func (x *execution) primaryKey(schema *iceberg.Schema, columns []string) ([]int, error) {
	ids, err := fieldIDs(schema, columns)
	for _, id := range ids {
		f, _ := schema.FindFieldByID(id)
		if _, nested := f.Type.(iceberg.NestedType); nested || !f.Required || f.Type.Equals(iceberg.Float32Type{}) || f.Type.Equals(iceberg.Float64Type{}) {
			x.warn(levelWarning, "the PRIMARY KEY is not recorded: %s is nullable, nested or floating-point, and so cannot be an identifier field", f.Name)
			return nil, nil
		}
	}
	return ids, err
}

func fieldIDs(schema *iceberg.Schema, columns []string) (ids []int, _ error) {
	for _, column := range columns {
		f, ok := schema.FindFieldByName(column)
		if !ok {
			f, ok = schema.FindFieldByNameCaseInsensitive(column)
		}
		if !ok {
			return nil, fault.Errorf(fault.ErrNoColumn, "the table has no column %q", column)
		}
		if !slices.Contains(ids, f.ID) {
			ids = append(ids, f.ID)
		}
	}
	return ids, nil
}

func sortFields(schema *iceberg.Schema, terms []grammar.SortField) (fields []table.SortField, _ error) {
	for _, term := range terms {
		ids, err := fieldIDs(schema, []string{term.Column})
		if err != nil {
			return nil, err
		}
		f := table.SortField{SourceIDs: ids, Transform: term.Transform, Direction: table.SortASC, NullOrder: table.NullsFirst}
		if term.Descending {
			f.Direction = table.SortDESC
		}
		if term.NullsLast {
			f.NullOrder = table.NullsLast
		}
		fields = append(fields, f)
	}
	return fields, nil
}
