package inspect

import (
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

func manifests(src Source, r reach) Table {
	type item = listed
	count := func(deletes bool, status manifest.Status) func(item) any {
		return func(m item) any {
			switch {
			case m.Deletes != deletes:
				return int32(0)
			case m.Files[status] == manifest.Unset:
				return nil
			}
			return int32(m.Files[status])
		}
	}
	summary := summaryColumn()
	columns := []column[item]{
		{"content", intType, func(m item) any { return map[bool]int32{false: 0, true: 1}[m.Deletes] }},
		{"path", stringType, func(m item) any { return m.Path }},
		{"length", longType, func(m item) any { return m.Length }},
		{"partition_spec_id", intType, func(m item) any { return int32(m.Spec) }},
		{"added_snapshot_id", longType, func(m item) any { return m.SnapshotID }},
		{"added_data_files_count", intType, count(false, manifest.Added)},
		{"existing_data_files_count", intType, count(false, manifest.Existing)},
		{"deleted_data_files_count", intType, count(false, manifest.Deleted)},
		{"added_delete_files_count", intType, count(true, manifest.Added)},
		{"existing_delete_files_count", intType, count(true, manifest.Existing)},
		{"deleted_delete_files_count", intType, count(true, manifest.Deleted)},
		{"partition_summaries", listOf(summary.typ), func(m item) any {
			spec := src.specs[m.Spec]
			if spec == nil || len(m.Partitions) != len(spec.Fields) {
				return nil
			}
			summaries := make([]any, len(spec.Fields))
			for i, f := range spec.Fields {
				summaries[i] = summary.value(fieldSummary{m.Partitions[i], f})
			}
			return summaries
		}},
	}
	if r == allSnapshots {
		columns = append(columns,
			column[item]{"reference_snapshot_id", longType, func(m item) any { return m.by }},
			column[item]{"key_metadata", binaryType, func(item) any { return nil }}) // It would unlock the manifest.
	}
	return newTable(columns, src.manifests(r))
}

// A fieldSummary is the range of one partition field in one manifest.
type fieldSummary struct {
	manifest.Summary
	field partition.Field
}

func summaryColumn() column[fieldSummary] {
	text := func(f partition.Field, bound []byte) any { return f.Text(primitive.Decode(f.Type, bound)) }
	return structOf("", []column[fieldSummary]{
		{"contains_null", boolType, func(s fieldSummary) any { return s.HasNull }},
		{"contains_nan", boolType, func(s fieldSummary) any { return orNull(s.HasNaN) }},
		{"lower_bound", stringType, func(s fieldSummary) any { return text(s.field, s.Lower) }},
		{"upper_bound", stringType, func(s fieldSummary) any { return text(s.field, s.Upper) }},
	})
}
