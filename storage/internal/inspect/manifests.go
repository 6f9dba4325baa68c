package inspect

import (
	"context"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
	"github.com/sinter/sinter/storage/internal/value"
)

func manifests(m table.Metadata) (Table, error) {
	specs, err := partition.Resolve(m)
	if err != nil {
		return Table{}, err
	}
	type item = snapshot.Manifest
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
	return newTable([]column[item]{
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
			fields := specs[m.Spec].Fields
			if len(m.Partitions) != len(fields) {
				return nil
			}
			summaries := make([]any, len(fields))
			for i, f := range fields {
				summaries[i] = summary.value(fieldSummary{m.Partitions[i], f})
			}
			return summaries
		}},
	}, func(ctx context.Context, view Viewer) ([]item, error) {
		v, err := view(ctx)
		if err != nil {
			return nil, err
		}
		return v.Manifests, nil
	})
}

// A fieldSummary is the range of one partition field in one manifest.
type fieldSummary struct {
	manifest.Summary
	field partition.Field
}

func summaryColumn() column[fieldSummary] {
	text := func(f partition.Field, bound []byte) any { return f.Text(value.Decode(f.Type, bound)) }
	return structOf("", []column[fieldSummary]{
		{"contains_null", boolType, func(s fieldSummary) any { return s.HasNull }},
		{"contains_nan", boolType, func(s fieldSummary) any { return orNull(s.HasNaN) }},
		{"lower_bound", stringType, func(s fieldSummary) any { return text(s.field, s.Lower) }},
		{"upper_bound", stringType, func(s fieldSummary) any { return text(s.field, s.Upper) }},
	})
}
