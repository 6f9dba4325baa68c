package inspect

import (
	"context"

	"github.com/apache/iceberg-go"
)

// A metadataTable is a schema and the rows that have it.
type metadataTable struct {
	schema *iceberg.Schema
	// rows returns a walk of rows that have only the columns at some positions of the schema.
	rows func(positions []int) walk[[]any]
}

// newTable returns the table that has a row for each item.
func newTable[T any](columns []column[T], items walk[T]) metadataTable {
	var ids fieldIDs
	fields := ids.numberFields(fieldsOf(columns))
	rows := func(positions []int) walk[[]any] {
		picked := make([]column[T], len(positions))
		for i, position := range positions {
			picked[i] = columns[position]
		}
		return func(ctx context.Context, yield func([]any) error) error {
			return items(ctx, func(item T) error { return yield(rowOf(picked, item)) })
		}
	}
	return metadataTable{schema: iceberg.NewSchema(0, fields...), rows: rows}
}

// A column gives its value for each item of a table.
type column[T any] struct {
	name  string
	typ   iceberg.Type
	value func(T) any
}

func fieldsOf[T any](columns []column[T]) []iceberg.NestedField {
	var fields []iceberg.NestedField
	for _, c := range columns {
		fields = append(fields, iceberg.NestedField{Name: c.name, Type: c.typ})
	}
	return fields
}

func rowOf[T any](columns []column[T], item T) []any {
	row := make([]any, len(columns))
	for i, c := range columns {
		row[i] = c.value(item)
	}
	return row
}

// structOf makes one column of several.
func structOf[T any](name string, columns []column[T]) column[T] {
	return column[T]{
		name:  name,
		typ:   &iceberg.StructType{FieldList: fieldsOf(columns)},
		value: func(item T) any { return rowOf(columns, item) },
	}
}

var (
	boolType      = iceberg.PrimitiveTypes.Bool
	intType       = iceberg.PrimitiveTypes.Int32
	longType      = iceberg.PrimitiveTypes.Int64
	stringType    = iceberg.PrimitiveTypes.String
	binaryType    = iceberg.PrimitiveTypes.Binary
	timestampType = iceberg.PrimitiveTypes.TimestampTz
)

func listOf(element iceberg.Type) iceberg.Type { return &iceberg.ListType{Element: element} }

func mapOf(key, value iceberg.Type) iceberg.Type {
	return &iceberg.MapType{KeyType: key, ValueType: value}
}

// fieldIDs gives every field of a schema an id of its own. Its value is the last that it gave out.
type fieldIDs int

func (ids *fieldIDs) next() int {
	*ids++
	return int(*ids)
}

func (ids *fieldIDs) numberFields(fields []iceberg.NestedField) []iceberg.NestedField {
	numbered := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		numbered[i] = iceberg.NestedField{ID: ids.next(), Name: f.Name, Type: ids.numberType(f.Type)}
	}
	return numbered
}

// numberType returns a copy of a type, with ids for the fields inside it.
func (ids *fieldIDs) numberType(typ iceberg.Type) iceberg.Type {
	switch t := typ.(type) {
	case *iceberg.StructType:
		return &iceberg.StructType{FieldList: ids.numberFields(t.FieldList)}
	case *iceberg.ListType:
		return &iceberg.ListType{ElementID: ids.next(), Element: ids.numberType(t.Element)}
	case *iceberg.MapType:
		return &iceberg.MapType{
			KeyID:     ids.next(),
			ValueID:   ids.next(),
			KeyType:   ids.numberType(t.KeyType),
			ValueType: ids.numberType(t.ValueType),
		}
	default:
		return typ
	}
}

func orNull[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func intOrNull[T int | int64](p *T) any {
	if p == nil {
		return nil
	}
	return int32(*p)
}

func fromMillis(ms int64) iceberg.Timestamp { return iceberg.Timestamp(ms * 1000) }
