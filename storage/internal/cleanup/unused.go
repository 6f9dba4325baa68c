package cleanup

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Usage finds the schemas and partition specs that are not used. It remembers what it
// has read, so a second look after a commit costs only what is new. The zero value is ready.
type Usage struct {
	// keyColumns has, by manifest, the field ids by which its equality deletes match rows.
	keyColumns map[string][]int
}

// Unused returns the ids of the schemas and partition specs that nothing needs once the given
// snapshots have expired. kept is a part of what the other snapshots reach.
//
// Beyond the schemas that retained snapshots name, it keeps one that is the last
// to know a dropped column which a partition spec or an equality delete uses.
func (u *Usage) Unused(
	ctx context.Context, m table.Metadata, expired []int64, kept Reach,
) (schemas, specs []int, err error) {
	_, retained := splitSnapshots(m, expired)
	rest, err := kept.Beyond(ctx, m, retained)
	if err != nil {
		return nil, nil, err
	}
	kept = kept.Plus(rest)
	if err := u.readKeyColumns(ctx, kept); err != nil {
		return nil, nil, err
	}

	usedSpecs := map[int]bool{m.DefaultPartitionSpec(): true}
	var usedColumns []int
	for _, listed := range kept.manifests {
		usedSpecs[listed.Spec] = true
		usedColumns = append(usedColumns, u.keyColumns[listed.Path]...)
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

// readKeyColumns reads those manifests of delete files that it has not read before.
func (u *Usage) readKeyColumns(ctx context.Context, r Reach) error {
	var unread []manifest.Manifest
	for _, m := range r.manifests {
		if _, read := u.keyColumns[m.Path]; m.Deletes && !read {
			unread = append(unread, m)
		}
	}

	columns := make([][]int, len(unread))
	err := snapshot.Each(ctx, unread, func(ctx context.Context, i int, m manifest.Manifest) error {
		return snapshot.ScanEntries(ctx, r.fs, m, func(e *manifest.Entry) error {
			for _, id := range e.EqualityIDs {
				if !slices.Contains(columns[i], id) {
					columns[i] = append(columns[i], id)
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}

	if u.keyColumns == nil {
		u.keyColumns = map[string][]int{}
	}
	for i, m := range unread {
		u.keyColumns[m.Path] = columns[i]
	}
	return nil
}
