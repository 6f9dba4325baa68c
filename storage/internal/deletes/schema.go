package deletes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/storage/internal/partition"
)

// keySchema returns a schema of just the given key columns. It takes each from the newest
// schema that has it, because a delete by a column that has since been dropped still applies.
func keySchema(m table.Metadata, ids []int) (*iceberg.Schema, error) {
	if len(ids) == 0 {
		return nil, errors.New("they name no key columns")
	}

	var fields []iceberg.NestedField
	for _, id := range ids {
		var path []iceberg.NestedField
		if schema := partition.SchemaWith(m, id); schema != nil {
			path, _ = nested.Path(schema.Fields(), id)
		}
		if path == nil || !isPrimitive(path[len(path)-1]) {
			return nil, fmt.Errorf("key column %d is not a primitive column of any schema of the table", id)
		}
		fields = addPath(fields, path)
	}
	return iceberg.NewSchema(0, fields...), nil
}

func isPrimitive(f iceberg.NestedField) bool {
	_, ok := f.Type.(iceberg.PrimitiveType)
	return ok
}

// addPath adds a column to fields. The path lists the structs around the column, and then the column.
// Each name gets its field id as a suffix, because a dropped column may share its name with a live one.
func addPath(fields, path []iceberg.NestedField) []iceberg.NestedField {
	f := path[0]
	f.Name = fmt.Sprintf("%s_%d", f.Name, f.ID)
	if len(path) == 1 {
		return append(fields, f)
	}

	i := slices.IndexFunc(fields, func(g iceberg.NestedField) bool { return g.ID == f.ID })
	if i < 0 {
		f.Type = &iceberg.StructType{}
		i = len(fields)
		fields = append(fields, f)
	}
	s := fields[i].Type.(*iceberg.StructType)
	s.FieldList = addPath(s.FieldList, path[1:])
	return fields
}
