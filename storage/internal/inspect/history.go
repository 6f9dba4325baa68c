package inspect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

func refs(m table.Metadata) (Table, error) {
	all := maps.Collect(m.Refs())
	return newTable([]column[string]{
		{"name", stringType, func(name string) any { return name }},
		{"type", stringType, func(name string) any { return strings.ToUpper(string(all[name].SnapshotRefType)) }},
		{"snapshot_id", longType, func(name string) any { return all[name].SnapshotID }},
		{"max_reference_age_in_ms", longType, func(name string) any { return orNull(all[name].MaxRefAgeMs) }},
		{"min_snapshots_to_keep", intType, func(name string) any {
			if n := all[name].MinSnapshotsToKeep; n != nil {
				return int32(*n)
			}
			return nil
		}},
		{"max_snapshot_age_in_ms", longType, func(name string) any { return orNull(all[name].MaxSnapshotAgeMs) }},
	}, func(context.Context, Viewer) ([]string, error) { return slices.Sorted(maps.Keys(all)), nil })
}

// snapshotLog has a row for each time that a snapshot became the current one.
func snapshotLog(m table.Metadata) (Table, error) {
	type entry = table.SnapshotLogEntry
	ancestors := map[int64]bool{}
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		ancestors[s.SnapshotID] = true
	}
	return newTable([]column[entry]{
		{"made_current_at", timestampType, func(e entry) any { return fromMillis(e.TimestampMs) }},
		{"snapshot_id", longType, func(e entry) any { return e.SnapshotID }},
		{"parent_id", longType, func(e entry) any {
			if s := m.SnapshotByID(e.SnapshotID); s != nil {
				return orNull(s.ParentSnapshotID)
			}
			return nil
		}},
		{"is_current_ancestor", boolType, func(e entry) any { return ancestors[e.SnapshotID] }},
	}, func(context.Context, Viewer) ([]entry, error) { return slices.Collect(m.SnapshotLogs()), nil })
}
