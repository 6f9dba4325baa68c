package definition

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

const metricsColumnPrefix = "write.metadata.metrics.column."

// columnPrefixes begin the properties whose names end in a column's.
var columnPrefixes = []string{
	metricsColumnPrefix, "write.parquet.bloom-filter-enabled.column.", "write.parquet.bloom-filter-fpp.column.",
	"write.parquet.bloom-filter-ndv.column.", "write.parquet.stats-enabled.column.",
}

// moveColumnProperties makes them follow a renamed column, and go with a dropped one.
func moveColumnProperties(props iceberg.Properties, old, schema *iceberg.Schema) (set iceberg.Properties, unset []string) {
	set = iceberg.Properties{}
	for key, value := range props {
		for _, prefix := range columnPrefixes {
			column, ok := strings.CutPrefix(key, prefix)
			f, existed := old.FindFieldByName(column)
			before, _ := old.FindColumnName(f.ID)
			if name, exists := schema.FindColumnName(f.ID); ok && existed && name != before {
				unset = append(unset, key)
				if exists {
					set[prefix+name] = value
				}
			}
		}
	}
	return set, unset
}

// extendMapping adds the names of new and renamed fields to a name mapping. Unlike
// Java, it never takes a name from another field: in imported files, which have
// only names, that would move one column's values into another.
func extendMapping(mapping []iceberg.MappedField, parent iceberg.NestedType, old *iceberg.Schema) []iceberg.MappedField {
	mapping = slices.Clone(mapping)
	for _, f := range parent.Fields() {
		i := slices.IndexFunc(mapping, func(m iceberg.MappedField) bool { return m.FieldID != nil && *m.FieldID == f.ID })
		before, existed := old.FindFieldByID(f.ID)
		if i < 0 && existed {
			continue
		} else if i < 0 {
			i = len(mapping)
			mapping = append(mapping, iceberg.MappedField{FieldID: &f.ID, Names: []string{}})
		}
		if before.Name != f.Name && !slices.ContainsFunc(mapping, func(m iceberg.MappedField) bool { return slices.Contains(m.Names, f.Name) }) {
			mapping[i].Names = append(slices.Clip(mapping[i].Names), f.Name)
		}
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			mapping[i].Fields = extendMapping(mapping[i].Fields, nested, old)
		}
	}
	return mapping
}
