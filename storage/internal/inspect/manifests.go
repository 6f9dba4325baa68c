package inspect

import (
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// manifests has a row for each manifest of each snapshot in scope.
func manifests(src source, sc scope) metadataTable {
	type item = listedManifest
	summary := summaryColumn()
	partitionSummaries := func(m item) any {
		spec := src.specs[m.Spec]
		if spec == nil || len(m.Partitions) != len(spec.Fields) {
			return nil
		}
		summaries := make([]any, len(spec.Fields))
		for i, f := range spec.Fields {
			summaries[i] = summary.value(fieldSummary{Summary: m.Partitions[i], field: f})
		}
		return summaries
	}

	columns := []column[item]{
		{"content", intType, manifestContent},
		{"path", stringType, func(m item) any { return m.Path }},
		{"length", longType, func(m item) any { return m.Length }},
		{"partition_spec_id", intType, func(m item) any { return int32(m.Spec) }},
		{"added_snapshot_id", longType, func(m item) any { return m.SnapshotID }},
		{"added_data_files_count", intType, fileCount(dataManifest, manifest.Added)},
		{"existing_data_files_count", intType, fileCount(dataManifest, manifest.Existing)},
		{"deleted_data_files_count", intType, fileCount(dataManifest, manifest.Deleted)},
		{"added_delete_files_count", intType, fileCount(deleteManifest, manifest.Added)},
		{"existing_delete_files_count", intType, fileCount(deleteManifest, manifest.Existing)},
		{"deleted_delete_files_count", intType, fileCount(deleteManifest, manifest.Deleted)},
		{"partition_summaries", listOf(summary.typ), partitionSummaries},
	}
	if sc == allSnapshots {
		columns = append(columns, []column[item]{
			{"reference_snapshot_id", longType, func(m item) any { return m.listedBy }},
			// Key metadata unlocks an encrypted manifest, so it is never shown.
			{"key_metadata", binaryType, func(item) any { return nil }},
		}...)
	}
	return newTable(columns, src.walkManifests(sc))
}

// manifestContent is Iceberg's number for what a manifest lists: 0 for data files, and 1 for delete files.
func manifestContent(m listedManifest) any {
	if m.Deletes {
		return int32(1)
	}
	return int32(0)
}

// fileCount counts a manifest's files with a status. It gives 0 for a manifest of the other kind.
func fileCount(counted func(manifest.Manifest) bool, status manifest.Status) func(listedManifest) any {
	return func(m listedManifest) any {
		if !counted(m.Manifest) {
			return int32(0)
		}
		if m.Files[status] == manifest.Unset {
			return nil
		}
		return int32(m.Files[status])
	}
}

// A fieldSummary is the range of one partition field in one manifest.
type fieldSummary struct {
	manifest.Summary
	field partition.Field
}

func (s fieldSummary) text(bound []byte) any {
	return s.field.Text(primitive.Decode(s.field.Type, bound))
}

func summaryColumn() column[fieldSummary] {
	return structOf("", []column[fieldSummary]{
		{"contains_null", boolType, func(s fieldSummary) any { return s.HasNull }},
		{"contains_nan", boolType, func(s fieldSummary) any { return orNull(s.HasNaN) }},
		{"lower_bound", stringType, func(s fieldSummary) any { return s.text(s.Lower) }},
		{"upper_bound", stringType, func(s fieldSummary) any { return s.text(s.Upper) }},
	})
}
