package cleanup

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// Unused returns the ids of the schemas and specs that nothing needs once the
// given snapshots have expired.
//
// Beyond those that retained snapshots name, it keeps a schema that is the last
// to know a dropped column which a partition spec or an equality delete uses.
func (w *Walker) Unused(ctx context.Context, m table.Metadata, expired []int64) (schemas, specs []int, err error) {
	_, retained := split(m, expired)
	manifests, err := w.read(ctx, retained)
	if err != nil {
		return nil, nil, err
	}
	usedSchemas := map[int]bool{m.CurrentSchema().ID: true}
	usedSpecs := map[int]bool{m.DefaultPartitionSpec(): true}
	var columns []int
	for _, s := range retained {
		if s.SchemaID != nil {
			usedSchemas[*s.SchemaID] = true
		}
	}
	for _, c := range manifests {
		usedSpecs[c.Spec] = true
		columns = append(columns, c.keyColumns...)
	}
	for _, spec := range m.PartitionSpecs() {
		if !usedSpecs[spec.ID()] {
			specs = append(specs, spec.ID())
			continue
		}
		for _, f := range spec.Fields() {
			columns = append(columns, f.SourceIDs...)
		}
	}
	slices.Sort(columns)
	for _, id := range slices.Compact(columns) {
		if schema := partition.SchemaWith(m, id); schema != nil {
			usedSchemas[schema.ID] = true
		}
	}
	for _, schema := range m.Schemas() {
		if !usedSchemas[schema.ID] {
			schemas = append(schemas, schema.ID)
		}
	}
	return schemas, specs, nil
}

// keyColumns returns the columns that the equality deletes among files use.
func keyColumns(files []*manifest.Entry) (ids []int) {
	for _, f := range files {
		ids = append(ids, f.EqualityIDs...)
	}
	slices.Sort(ids)
	return slices.Clone(slices.Compact(ids))
}
