// Package inspect presents a table's metadata as tables, with Spark's columns.
package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Table is a metadata table.
type Table struct {
	Schema *iceberg.Schema
	// Rows calls view only if the table is about the current snapshot's files.
	Rows func(ctx context.Context, view Viewer) ([][]any, error)
}

// A Viewer loads the current snapshot.
type Viewer func(context.Context) (*snapshot.View, error)

var tables = map[string]func(table.Metadata) (Table, error){
	"snapshots": snapshots, "files": files, "partitions": partitions,
	"refs": refs, "history": snapshotLog, "manifests": manifests,
}

// Open returns a metadata table by name.
func Open(m table.Metadata, name string) (Table, error) {
	open, ok := tables[strings.ToLower(name)]
	if !ok {
		return Table{}, fault.Errorf(fault.ErrNoTable, "there is no metadata table %q; the choices are %s", name, strings.Join(slices.Sorted(maps.Keys(tables)), ", "))
	}
	return open(m)
}

// A column gives its value for each item of a table.
type column[T any] struct {
	name  string
	typ   iceberg.Type
	value func(T) any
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

// structOf makes one column of several.
func structOf[T any](name string, columns []column[T]) column[T] {
	typ := &iceberg.StructType{}
	for _, c := range columns {
		typ.FieldList = append(typ.FieldList, iceberg.NestedField{Name: c.name, Type: c.typ})
	}
	return column[T]{name, typ, func(item T) any {
		row := make([]any, len(columns))
		for i, c := range columns {
			row[i] = c.value(item)
		}
		return row
	}}
}

func newTable[T any](columns []column[T], items func(context.Context, Viewer) ([]T, error)) (Table, error) {
	all := structOf("", columns)
	next := 0
	number(all.typ, &next)
	return Table{
		Schema: iceberg.NewSchema(0, all.typ.(*iceberg.StructType).FieldList...),
		Rows: func(ctx context.Context, view Viewer) (rows [][]any, err error) {
			found, err := items(ctx, view)
			for _, item := range found {
				rows = append(rows, all.value(item).([]any))
			}
			return rows, err
		},
	}, nil
}

// number gives every field in a type an id.
func number(typ iceberg.Type, last *int) {
	id := func() int { *last++; return *last }
	switch t := typ.(type) {
	case *iceberg.StructType:
		for i := range t.FieldList {
			t.FieldList[i].ID = id()
			number(t.FieldList[i].Type, last)
		}
	case *iceberg.ListType:
		t.ElementID = id()
	case *iceberg.MapType:
		t.KeyID, t.ValueID = id(), id()
	}
}

func orNull[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func fromMillis(ms int64) iceberg.Timestamp { return iceberg.Timestamp(ms * 1000) }

func snapshots(m table.Metadata) (Table, error) {
	summary := func(value func(*table.Summary) any) func(table.Snapshot) any {
		return func(s table.Snapshot) any {
			if s.Summary == nil {
				return nil
			}
			return value(s.Summary)
		}
	}
	return newTable([]column[table.Snapshot]{
		{"committed_at", timestampType, func(s table.Snapshot) any { return fromMillis(s.TimestampMs) }},
		{"snapshot_id", longType, func(s table.Snapshot) any { return s.SnapshotID }},
		{"parent_id", longType, func(s table.Snapshot) any { return orNull(s.ParentSnapshotID) }},
		{"operation", stringType, summary(func(s *table.Summary) any { return string(s.Operation) })},
		{"manifest_list", stringType, func(s table.Snapshot) any { return s.ManifestList }},
		{"summary", mapOf(stringType, stringType), summary(func(s *table.Summary) any {
			pairs := [][2]any{}
			for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
				pairs = append(pairs, [2]any{key, s.Properties[key]})
			}
			return pairs
		})},
	}, func(context.Context, Viewer) ([]table.Snapshot, error) { return m.Snapshots(), nil })
}
