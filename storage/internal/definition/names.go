package definition

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// Iceberg knows a column by its id, but some properties know it by name. This file keeps
// those in step with a changed schema.

const metricsColumnPrefix = "write.metadata.metrics.column."

// columnPrefixes begin the properties whose names end in a column's name.
var columnPrefixes = []string{
	metricsColumnPrefix,
	"write.parquet.bloom-filter-enabled.column.",
	"write.parquet.bloom-filter-fpp.column.",
	"write.parquet.bloom-filter-ndv.column.",
	"write.parquet.stats-enabled.column.",
}

// moveColumnProperties returns the changes that make properties follow a renamed column, and go with a dropped one.
func moveColumnProperties(
	properties iceberg.Properties, old, schema *iceberg.Schema,
) (set iceberg.Properties, unset []string) {
	set = iceberg.Properties{}
	for key, value := range properties {
		prefix, column, ok := cutColumn(key)
		if !ok {
			continue
		}
		f, existed := old.FindFieldByName(column)
		if !existed {
			continue
		}
		oldName, _ := old.FindColumnName(f.ID)
		newName, exists := schema.FindColumnName(f.ID)
		if newName == oldName {
			continue
		}

		unset = append(unset, key)
		if exists {
			set[prefix+newName] = value
		}
	}
	return set, unset
}

// cutColumn splits the name of a property of one column. It reports false for any other property.
func cutColumn(key string) (prefix, column string, ok bool) {
	for _, prefix := range columnPrefixes {
		if column, ok := strings.CutPrefix(key, prefix); ok {
			return prefix, column, true
		}
	}
	return "", "", false
}

// extendMapping adds the names of new and renamed fields to a name mapping, by which readers
// find columns in imported files that have no field ids. Unlike Java, it never takes a name
// from another field: in those files, that would move one column's values into another.
func extendMapping(
	mapping []iceberg.MappedField, parent iceberg.NestedType, old *iceberg.Schema,
) []iceberg.MappedField {
	mapping = slices.Clone(mapping)
	for _, f := range parent.Fields() {
		hasID := func(m iceberg.MappedField) bool { return m.FieldID != nil && *m.FieldID == f.ID }
		hasName := func(m iceberg.MappedField) bool { return slices.Contains(m.Names, f.Name) }
		before, existed := old.FindFieldByID(f.ID)

		i := slices.IndexFunc(mapping, hasID)
		if i < 0 {
			if existed {
				continue // A field that the mapping has left out stays out.
			}
			i = len(mapping)
			mapping = append(mapping, iceberg.MappedField{FieldID: &f.ID, Names: []string{}})
		}

		if before.Name != f.Name && !slices.ContainsFunc(mapping, hasName) {
			mapping[i].Names = append(slices.Clip(mapping[i].Names), f.Name)
		}
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			mapping[i].Fields = extendMapping(mapping[i].Fields, nested, old)
		}
	}
	return mapping
}
