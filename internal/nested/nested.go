// Package nested finds a field inside the structs of an Iceberg schema. Iceberg knows
// a field by an id that is unique in the whole schema, however deeply the field is nested.
package nested

import "github.com/apache/iceberg-go"

// Path returns the structs around a field and then the field, with the position of
// each among its siblings. Both are nil if the field is absent, or in a list or map.
func Path(fields []iceberg.NestedField, id int) (path []iceberg.NestedField, positions []int) {
	for i, f := range fields {
		if f.ID == id {
			return []iceberg.NestedField{f}, []int{i}
		}
		if s, ok := f.Type.(*iceberg.StructType); ok {
			path, positions = Path(s.FieldList, id)
			if path != nil {
				return append([]iceberg.NestedField{f}, path...), append([]int{i}, positions...)
			}
		}
	}
	return nil, nil
}
