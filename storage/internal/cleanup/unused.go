package cleanup

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// Unused returns the ids of the schemas and partition specs that nothing needs once the
// given snapshots have expired.
//
// Beyond the schemas that retained snapshots name, it keeps one that is the last
// to know a dropped column which a partition spec or an equality delete uses.
func (w *Walker) Unused(ctx context.Context, m table.Metadata, expired []int64) (schemas, specs []int, err error) {
	_, retained := splitSnapshots(m, expired)
	manifests, err := w.read(ctx, retained)
	if err != nil {
		return nil, nil, err
	}

	usedSpecs := map[int]bool{m.DefaultPartitionSpec(): true}
	var usedColumns []int
	for _, known := range manifests {
		usedSpecs[known.Spec] = true
		usedColumns = append(usedColumns, known.keyColumns...)
	}
	for _, spec := range m.PartitionSpecs() {
		if !usedSpecs[spec.ID()] {
			specs = append(specs, spec.ID())
			continue
		}
		for _, f := range spec.Fields() {
			usedColumns = append(usedColumns, f.SourceIDs...)
		}
	}
	return unusedSchemas(m, retained, usedColumns), specs, nil
}

func unusedSchemas(m table.Metadata, retained []table.Snapshot, usedColumns []int) []int {
	used := map[int]bool{m.CurrentSchema().ID: true}
	for _, s := range retained {
		if s.SchemaID != nil {
			used[*s.SchemaID] = true
		}
	}
	slices.Sort(usedColumns)
	for _, id := range slices.Compact(usedColumns) {
		if schema := partition.SchemaWith(m, id); schema != nil {
			used[schema.ID] = true
		}
	}

	var unused []int
	for _, schema := range m.Schemas() {
		if !used[schema.ID] {
			unused = append(unused, schema.ID)
		}
	}
	return unused
}

// keyColumns returns the columns that the equality deletes among entries use.
func keyColumns(entries []*manifest.Entry) []int {
	var ids []int
	for _, e := range entries {
		ids = append(ids, e.EqualityIDs...)
	}
	slices.Sort(ids)
	return slices.Clone(slices.Compact(ids)) // The clone lets the long array go.
}
