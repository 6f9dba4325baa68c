package ddl

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/authorize"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/storage"
)

// createTable carries out CREATE TABLE and REPLACE TABLE. It returns the number of rows that the
// table starts with.
func createTable(env *exec.Env, n *grammar.CreateTable) (uint64, error) {
	name, err := env.Resolve(n.Table)
	if err != nil {
		return 0, err
	}
	old, err := tableToReplace(env, n)
	if err != nil {
		return 0, err
	}
	def, source, err := tableDefinition(env, n)
	if err != nil {
		return 0, err
	}

	if old != nil {
		err = replaceTable(env, n, old, def)
	} else {
		chooseProperties(env, n, name, def)
		err = env.Catalog.CreateTable(env.Ctx, name, def)
	}
	if err != nil {
		return 0, err
	}

	env.WarnAll(n.Warnings)
	warnOfProperties(env, name, def.Properties)
	if source == nil {
		return 0, nil
	}
	return source.rows, nil
}

// tableToReplace returns the table that a statement replaces, or nil if it creates a new one.
func tableToReplace(env *exec.Env, n *grammar.CreateTable) (*storage.Table, error) {
	if !n.Replace {
		return nil, nil
	}
	old, err := env.Table(n.Table)
	if errors.Is(err, fault.ErrNoTable) && !n.MustExist {
		return nil, nil
	}
	return old, err
}

func replaceTable(env *exec.Env, n *grammar.CreateTable, old *storage.Table, def storage.Definition) error {
	if err := authorize.Replacement(env, n.Table, def.Properties); err != nil {
		return err
	}
	return old.Replace(env.Ctx, def)
}

// chooseProperties adds the properties that Sinter gives a new table unless the statement names them.
func chooseProperties(env *exec.Env, n *grammar.CreateTable, name storage.Name, def storage.Definition) {
	properties := def.Properties
	if _, given := properties[icetable.PropertyFormatVersion]; !given {
		need := typeOfVersion3(def.Schema.Fields())
		if n.Defaults != nil {
			need = "column defaults need"
		}
		if need != "" {
			properties[icetable.PropertyFormatVersion] = "3"
			env.Warn("%s gets format-version 3, which %s and older engines cannot read", name, need)
		}
	}

	// Under Iceberg's default, copy-on-write, a change of one row copies its whole data file. Under
	// merge-on-read it writes a small delete file instead. Version 1 has no delete files.
	if strings.TrimSpace(properties[icetable.PropertyFormatVersion]) == "1" {
		return
	}
	for _, key := range []string{"write.delete.mode", "write.update.mode"} {
		if _, given := properties[key]; !given {
			properties[key] = icetable.WriteModeMergeOnRead
		}
	}
}

// typeOfVersion3 returns "the type T needs" for a type at any depth that older format versions lack, or else "".
func typeOfVersion3(fields []iceberg.NestedField) string {
	for _, f := range fields {
		switch t := f.Type.(type) {
		case iceberg.GeometryType, iceberg.GeographyType, iceberg.VariantType,
			iceberg.TimestampNsType, iceberg.TimestampTzNsType:
			return "the type " + t.String() + " needs"
		case iceberg.NestedType:
			if need := typeOfVersion3(t.Fields()); need != "" {
				return need
			}
		}
	}
	return ""
}

// tableDefinition works out the table that a statement asks for. If the statement has a query, it
// also returns the selection that will fill the table.
func tableDefinition(env *exec.Env, n *grammar.CreateTable) (storage.Definition, *selection, error) {
	var def storage.Definition
	var source *selection
	var err error
	if n.Like != nil {
		def, err = likeDefinition(env, *n.Like)
	} else {
		def, source, err = columnsDefinition(env, n)
	}
	if err != nil {
		return def, nil, err
	}

	// The statement's own clauses override what LIKE has brought along.
	properties, err := checkedProperties(n.Properties)
	if err != nil {
		return def, nil, err
	}
	maps.Copy(def.Properties, properties)
	def.Location = n.Location
	if n.PartitionBy != nil {
		def.PartitionBy = partitionFields(n.PartitionBy)
	}
	if n.OrderBy != nil {
		def.OrderBy, err = sortFields(def.Schema, n.OrderBy)
	}
	return def, source, err
}

func likeDefinition(env *exec.Env, like grammar.TableName) (storage.Definition, error) {
	model, err := env.Table(like)
	if err != nil {
		return storage.Definition{}, err
	}
	return exec.PublicDefinition(model), nil
}

// columnsDefinition returns the part of a definition that comes from the list of columns and the query.
func columnsDefinition(env *exec.Env, n *grammar.CreateTable) (storage.Definition, *selection, error) {
	def := storage.Definition{Properties: map[string]string{}}
	fields, err := withDefaults(env, n.Columns, n.Defaults)
	if err != nil {
		return def, nil, err
	}
	var source *selection
	if n.Query != "" {
		source = &selection{env: env, query: n.Query}
		fields, err = source.addColumns(fields)
		if err != nil {
			return def, nil, err
		}
		def.Fill = func(batch *storage.Batch) error { return source.fill(batch, fields) }
	}

	// As in MySQL, the primary key makes its columns NOT NULL.
	for i, f := range fields {
		if slices.ContainsFunc(n.PrimaryKey, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
			fields[i].Required = true
		}
	}
	key, err := identifierFields(env, iceberg.NewSchema(0, fields...), n.PrimaryKey)
	if err != nil {
		return def, nil, err
	}
	def.Schema = iceberg.NewSchemaWithIdentifiers(0, key, fields...)
	return def, source, nil
}

// identifierFields returns the ids of a primary key's columns. Iceberg records a key as "identifier
// fields", and enforces nothing. If it does not allow these columns, there is a warning and no key.
func identifierFields(env *exec.Env, schema *iceberg.Schema, columns []string) ([]int, error) {
	ids, err := fieldIDs(schema, columns)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if f, _ := schema.FindFieldByID(id); !canIdentify(f) {
			env.Warn("the PRIMARY KEY is not recorded: %s is nullable, nested or floating-point, "+
				"and so cannot be an identifier field", f.Name)
			return nil, nil
		}
	}
	return ids, nil
}

func canIdentify(f iceberg.NestedField) bool {
	switch f.Type.(type) {
	case iceberg.NestedType, iceberg.VariantType, iceberg.Float32Type, iceberg.Float64Type:
		return false
	default:
		return f.Required
	}
}

// fieldIDs returns the id of each named column, once. An exact name wins over one in another letter case.
func fieldIDs(schema *iceberg.Schema, columns []string) ([]int, error) {
	var ids []int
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

func partitionFields(terms []grammar.PartitionField) []storage.PartitionField {
	var fields []storage.PartitionField
	for _, term := range terms {
		fields = append(fields, storage.PartitionField(term))
	}
	return fields
}

func sortFields(schema *iceberg.Schema, terms []grammar.SortField) ([]icetable.SortField, error) {
	var fields []icetable.SortField
	for _, term := range terms {
		ids, err := fieldIDs(schema, []string{term.Column})
		if err != nil {
			return nil, err
		}
		f := icetable.SortField{
			SourceIDs: ids,
			Transform: term.Transform,
			Direction: icetable.SortASC,
			NullOrder: icetable.NullsFirst,
		}
		if term.Descending {
			f.Direction = icetable.SortDESC
		}
		if term.NullsLast {
			f.NullOrder = icetable.NullsLast
		}
		fields = append(fields, f)
	}
	return fields, nil
}
