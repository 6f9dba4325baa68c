package inspect

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// partitionColumn returns one column, a struct of all partition fields that the table has
// had. It returns no column if there are no such fields.
func partitionColumn[T any](specs partition.Specs, tupleOf func(T) partition.Tuple) []column[T] {
	var fields []column[T]
	for _, f := range specs.Union() {
		value := func(item T) any { return tupleOf(item).ByID()[f.FieldID] }
		fields = append(fields, column[T]{name: f.Name, typ: f.Type, value: value})
	}
	if len(fields) == 0 {
		return nil
	}
	return []column[T]{structOf("partition", fields)}
}

// A group sums up the files of one partition.
type group struct {
	tuple partition.Tuple
	// updated is the newest snapshot to have added a file, or nil if all of those have expired.
	updated *table.Snapshot
	// totals is indexed by manifest.Content.
	totals [manifest.EqualityDeletes + 1]struct{ files, rows, bytes int64 }
}

func (g *group) add(f file, addedBy *table.Snapshot) {
	total := &g.totals[f.Entry.Content]
	total.files++
	total.rows += f.Rows
	total.bytes += f.Size

	if addedBy == nil {
		return
	}
	if g.updated == nil || addedBy.TimestampMs > g.updated.TimestampMs {
		g.updated = addedBy
	}
}

// partitions has a row for each partition that has live files.
func partitions(src source, sc scope) metadataTable {
	rows := func(c manifest.Content) func(*group) any {
		return func(g *group) any { return g.totals[c].rows }
	}
	count := func(c manifest.Content) func(*group) any {
		return func(g *group) any { return int32(g.totals[c].files) }
	}
	updated := func(value func(*table.Snapshot) any) func(*group) any {
		return func(g *group) any {
			if g.updated == nil {
				return nil
			}
			return value(g.updated)
		}
	}

	columns := partitionColumn(src.specs, func(g *group) partition.Tuple { return g.tuple })
	if len(columns) > 0 {
		specID := column[*group]{"spec_id", intType, func(g *group) any { return int32(g.tuple.Spec.ID) }}
		columns = append(columns, specID)
	}
	columns = append(columns, []column[*group]{
		{"record_count", longType, rows(manifest.Data)},
		{"file_count", intType, count(manifest.Data)},
		{"total_data_file_size_in_bytes", longType, func(g *group) any { return g.totals[manifest.Data].bytes }},
		{"position_delete_record_count", longType, rows(manifest.PositionDeletes)},
		{"position_delete_file_count", intType, count(manifest.PositionDeletes)},
		{"equality_delete_record_count", longType, rows(manifest.EqualityDeletes)},
		{"equality_delete_file_count", intType, count(manifest.EqualityDeletes)},
		{"last_updated_at", timestampType, updated(func(s *table.Snapshot) any { return fromMillis(s.TimestampMs) })},
		{"last_updated_snapshot_id", longType, updated(func(s *table.Snapshot) any { return s.SnapshotID })},
	}...)

	return newTable(columns, func(ctx context.Context, yield func(*group) error) error {
		groups, err := src.groups(ctx, sc)
		if err != nil {
			return err
		}
		return yieldAll(groups, yield)
	})
}

// groups returns the partitions in the order in which the manifests first name them.
func (src source) groups(ctx context.Context, sc scope) ([]*group, error) {
	snapshots := map[int64]*table.Snapshot{}
	for _, s := range src.metadata.Snapshots() {
		snapshots[s.SnapshotID] = &s
	}

	var groups []*group
	byKey := map[string]*group{}
	eachFile := src.walkFiles(sc, anyManifest, snapshot.Scan)
	err := eachFile(ctx, func(f file) error {
		g := byKey[f.Partition.Key]
		if g == nil {
			g = &group{tuple: f.Partition}
			byKey[f.Partition.Key] = g
			groups = append(groups, g)
		}
		g.add(f, snapshots[f.Entry.SnapshotID])
		return nil
	})
	return groups, err
}
