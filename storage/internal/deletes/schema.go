package deletes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/nested"
	"github.com/sinter/sinter/storage/internal/partition"
)

// keySchema returns a schema of just the given fields, each as of the newest
// schema that has it: deletes by a dropped column still apply.
func (l *Loader) keySchema(ids []int) (*iceberg.Schema, error) {
	if len(ids) == 0 {
		return nil, errors.New("they name no key columns")
	}
	var fields []iceberg.NestedField
	for _, id := range ids {
		var path []iceberg.NestedField
		if schema := partition.SchemaWith(l.view.Metadata, id); schema != nil {
			path, _ = nested.Path(schema.Fields(), id)
		}
		if path == nil || !isPrimitive(path[len(path)-1]) {
			return nil, fmt.Errorf("key column %d is not a primitive column of any schema of the table", id)
		}
		fields = graft(fields, path)
	}
	return iceberg.NewSchema(0, fields...), nil
}

func isPrimitive(f iceberg.NestedField) bool {
	_, ok := f.Type.(iceberg.PrimitiveType)
	return ok
}

// graft adds a path to fields. Names gain their ids, since a dropped column may
// share its name with a live one.
func graft(fields, path []iceberg.NestedField) []iceberg.NestedField {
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
	s.FieldList = graft(s.FieldList, path[1:])
	return fields
}
