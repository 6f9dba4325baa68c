package inspect

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// partitionColumn returns the struct of all partition fields that the table has
// had, or nothing if there are none.
func partitionColumn[T any](m table.Metadata, fileOf func(T) file) ([]column[T], error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return nil, err
	}
	var fields []column[T]
	for _, f := range specs.Union() {
		fields = append(fields, column[T]{f.Name, f.Type, func(item T) any { return fileOf(item).Partition.ByID()[f.FieldID] }})
	}
	if len(fields) == 0 {
		return nil, nil
	}
	return []column[T]{structOf("partition", fields)}, nil
}

// A group is the files of one partition.
type group struct {
	files   []file
	updated *table.Snapshot // the newest to add one, unless all have expired
}

func partitions(m table.Metadata) (Table, error) {
	columns, err := partitionColumn(m, func(g *group) file { return g.files[0] })
	if err != nil {
		return Table{}, err
	}
	if len(columns) > 0 {
		columns = append(columns, column[*group]{"spec_id", intType, func(g *group) any { return int32(g.files[0].Partition.Spec.ID) }})
	}
	sum := func(of func(file) int64, kinds ...snapshot.Kind) func(*group) any {
		return func(g *group) any { return g.sum(of, kinds) }
	}
	count := func(kinds ...snapshot.Kind) func(*group) any {
		return func(g *group) any { return int32(g.sum(func(file) int64 { return 1 }, kinds)) }
	}
	updated := func(value func(*table.Snapshot) any) func(*group) any {
		return func(g *group) any {
			if g.updated == nil {
				return nil
			}
			return value(g.updated)
		}
	}
	rows := func(f file) int64 { return f.Rows }
	return newTable(append(columns, []column[*group]{
		{"record_count", longType, sum(rows, snapshot.Data)},
		{"file_count", intType, count(snapshot.Data)},
		{"total_data_file_size_in_bytes", longType, sum(func(f file) int64 { return f.Size }, snapshot.Data)},
		{"position_delete_record_count", longType, sum(rows, snapshot.Position, snapshot.Vector)},
		{"position_delete_file_count", intType, count(snapshot.Position, snapshot.Vector)},
		{"equality_delete_record_count", longType, sum(rows, snapshot.Equality)},
		{"equality_delete_file_count", intType, count(snapshot.Equality)},
		{"last_updated_at", timestampType, updated(func(s *table.Snapshot) any { return fromMillis(s.TimestampMs) })},
		{"last_updated_snapshot_id", longType, updated(func(s *table.Snapshot) any { return s.SnapshotID })},
	}...), func(ctx context.Context, view Viewer) ([]*group, error) {
		files, err := allFiles(ctx, view)
		return groupFiles(m, files), err
	})
}

func (g *group) sum(of func(file) int64, kinds []snapshot.Kind) (n int64) {
	for _, f := range g.files {
		if slices.Contains(kinds, f.Kind) {
			n += of(f)
		}
	}
	return n
}

func groupFiles(m table.Metadata, files []file) []*group {
	snapshots := map[int64]*table.Snapshot{}
	for _, s := range m.Snapshots() {
		snapshots[s.SnapshotID] = &s
	}
	var groups []*group
	byKey := map[string]*group{}
	for _, f := range files {
		g := byKey[f.Partition.Key]
		if g == nil {
			g = &group{}
			byKey[f.Partition.Key], groups = g, append(groups, g)
		}
		g.files = append(g.files, f)
		if s := snapshots[f.Entry.SnapshotID]; s != nil && (g.updated == nil || s.TimestampMs > g.updated.TimestampMs) {
			g.updated = s
		}
	}
	return groups
}
