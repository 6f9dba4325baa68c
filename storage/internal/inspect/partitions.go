package inspect

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// partitionColumn returns the struct of all partition fields that the table has
// had, or nothing if there are none.
func partitionColumn[T any](specs partition.Specs, tupleOf func(T) partition.Tuple) []column[T] {
	var fields []column[T]
	for _, f := range specs.Union() {
		fields = append(fields, column[T]{f.Name, f.Type, func(item T) any { return tupleOf(item).ByID()[f.FieldID] }})
	}
	if len(fields) == 0 {
		return nil
	}
	return []column[T]{structOf("partition", fields)}
}

// A group sums up the files of one partition.
type group struct {
	tuple   partition.Tuple
	updated *table.Snapshot // the newest to add a file, unless all have expired

	files, rows, bytes [manifest.EqualityDeletes + 1]int64 // by content
}

func partitions(src Source, r reach) Table {
	columns := partitionColumn(src.specs, func(g *group) partition.Tuple { return g.tuple })
	if len(columns) > 0 {
		columns = append(columns, column[*group]{"spec_id", intType, func(g *group) any { return int32(g.tuple.Spec.ID) }})
	}
	rows := func(c manifest.Content) func(*group) any { return func(g *group) any { return g.rows[c] } }
	count := func(c manifest.Content) func(*group) any { return func(g *group) any { return int32(g.files[c]) } }
	updated := func(value func(*table.Snapshot) any) func(*group) any {
		return func(g *group) any {
			if g.updated == nil {
				return nil
			}
			return value(g.updated)
		}
	}
	return newTable(append(columns, []column[*group]{
		{"record_count", longType, rows(manifest.Data)},
		{"file_count", intType, count(manifest.Data)},
		{"total_data_file_size_in_bytes", longType, func(g *group) any { return g.bytes[manifest.Data] }},
		{"position_delete_record_count", longType, rows(manifest.PositionDeletes)},
		{"position_delete_file_count", intType, count(manifest.PositionDeletes)},
		{"equality_delete_record_count", longType, rows(manifest.EqualityDeletes)},
		{"equality_delete_file_count", intType, count(manifest.EqualityDeletes)},
		{"last_updated_at", timestampType, updated(func(s *table.Snapshot) any { return fromMillis(s.TimestampMs) })},
		{"last_updated_snapshot_id", longType, updated(func(s *table.Snapshot) any { return s.SnapshotID })},
	}...), func(ctx context.Context, yield func(*group) error) error {
		groups, err := src.groups(ctx, r)
		if err != nil {
			return err
		}
		return each(groups)(ctx, yield)
	})
}

func (src Source) groups(ctx context.Context, r reach) (groups []*group, _ error) {
	snapshots := map[int64]*table.Snapshot{}
	for _, s := range src.Metadata.Snapshots() {
		snapshots[s.SnapshotID] = &s
	}
	byKey := map[string]*group{}
	err := src.files(r, anyManifest, snapshot.Read)(ctx, func(f file) error {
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

func (g *group) add(f file, by *table.Snapshot) {
	g.files[f.Entry.Content]++
	g.rows[f.Entry.Content] += f.Rows
	g.bytes[f.Entry.Content] += f.Size
	if by != nil && (g.updated == nil || by.TimestampMs > g.updated.TimestampMs) {
		g.updated = by
	}
}
