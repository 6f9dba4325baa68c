package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
)

// refs has a row for each tag and branch.
func refs(src source, _ scope) metadataTable {
	all := maps.Collect(src.metadata.Refs())
	columns := []column[string]{
		{"name", stringType, func(name string) any { return name }},
		{"type", stringType, func(name string) any { return strings.ToUpper(string(all[name].SnapshotRefType)) }},
		{"snapshot_id", longType, func(name string) any { return all[name].SnapshotID }},
		{"max_reference_age_in_ms", longType, func(name string) any { return orNull(all[name].MaxRefAgeMs) }},
		{"min_snapshots_to_keep", intType, func(name string) any { return intOrNull(all[name].MinSnapshotsToKeep) }},
		{"max_snapshot_age_in_ms", longType, func(name string) any { return orNull(all[name].MaxSnapshotAgeMs) }},
	}
	names := slices.Sorted(maps.Keys(all))
	return newTable(columns, walkSlice(names))
}

// snapshotLog has a row for each time that a snapshot became the current one.
func snapshotLog(src source, _ scope) metadataTable {
	type entry = table.SnapshotLogEntry
	m := src.metadata
	ancestors := map[int64]bool{}
	for s := range history.Ancestors(m, m.CurrentSnapshot()) {
		ancestors[s.SnapshotID] = true
	}
	parentID := func(e entry) any {
		s := m.SnapshotByID(e.SnapshotID)
		if s == nil {
			return nil
		}
		return orNull(s.ParentSnapshotID)
	}

	columns := []column[entry]{
		{"made_current_at", timestampType, func(e entry) any { return fromMillis(e.TimestampMs) }},
		{"snapshot_id", longType, func(e entry) any { return e.SnapshotID }},
		{"parent_id", longType, parentID},
		{"is_current_ancestor", boolType, func(e entry) any { return ancestors[e.SnapshotID] }},
	}
	log := slices.Collect(m.SnapshotLogs())
	return newTable(columns, walkSlice(log))
}

// snapshots has a row for each retained snapshot.
func snapshots(src source, _ scope) metadataTable {
	columns := []column[table.Snapshot]{
		{"committed_at", timestampType, func(s table.Snapshot) any { return fromMillis(s.TimestampMs) }},
		{"snapshot_id", longType, func(s table.Snapshot) any { return s.SnapshotID }},
		{"parent_id", longType, func(s table.Snapshot) any { return orNull(s.ParentSnapshotID) }},
		{"operation", stringType, operationOf},
		{"manifest_list", stringType, manifestListOf},
		{"summary", mapOf(stringType, stringType), summaryOf},
	}
	return newTable(columns, walkSlice(src.metadata.Snapshots()))
}

func manifestListOf(s table.Snapshot) any {
	if s.ManifestList == "" {
		return nil // The snapshot names its manifests itself.
	}
	return s.ManifestList
}

func operationOf(s table.Snapshot) any {
	if s.Summary == nil {
		return nil
	}
	return string(s.Summary.Operation)
}

func summaryOf(s table.Snapshot) any {
	if s.Summary == nil {
		return nil
	}
	pairs := [][2]any{}
	for _, key := range slices.Sorted(maps.Keys(s.Summary.Properties)) {
		pairs = append(pairs, [2]any{key, s.Summary.Properties[key]})
	}
	return pairs
}

// metadataLog has a row for each metadata file that the table remembers, and for the current one.
func metadataLog(src source, _ scope) metadataTable {
	type entry = table.MetadataLogEntry
	m := src.metadata
	snapshotLog := slices.Collect(m.SnapshotLogs())
	// latest makes a column of a value of the snapshot that was current in each metadata file.
	latest := func(value func(*table.Snapshot) any) func(entry) any {
		return func(e entry) any {
			s := currentAt(m, snapshotLog, e.TimestampMs)
			if s == nil {
				return nil
			}
			return value(s)
		}
	}

	columns := []column[entry]{
		{"timestamp", timestampType, func(e entry) any { return fromMillis(e.TimestampMs) }},
		{"file", stringType, func(e entry) any { return e.MetadataFile }},
		{"latest_snapshot_id", longType, latest(func(s *table.Snapshot) any { return s.SnapshotID })},
		{"latest_schema_id", intType, latest(func(s *table.Snapshot) any { return intOrNull(s.SchemaID) })},
		{"latest_sequence_number", longType, latest(func(s *table.Snapshot) any { return s.SequenceNumber })},
	}
	log := slices.Collect(m.PreviousFiles())
	log = append(log, entry{MetadataFile: src.location, TimestampMs: m.LastUpdatedMillis()})
	return newTable(columns, walkSlice(log))
}

// currentAt returns the snapshot that was current at a time, or nil if there was none or it has expired.
func currentAt(m table.Metadata, log []table.SnapshotLogEntry, millis int64) *table.Snapshot {
	for _, e := range slices.Backward(log) {
		if e.TimestampMs <= millis {
			return m.SnapshotByID(e.SnapshotID)
		}
	}
	return nil
}
