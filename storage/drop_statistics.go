package storage

import (
	"context"

	"github.com/apache/iceberg-go/table"
)

// DropStatistics takes the files of column statistics that the table had when it was loaded out of its metadata.
// It deletes none of them.
func (t *Table) DropStatistics(ctx context.Context) error {
	known := map[string]bool{}
	for f := range t.Metadata().Statistics() {
		known[f.StatisticsPath] = true
	}
	return t.loaded.Commit(ctx, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		var updates []table.Update
		for f := range m.Statistics() {
			if known[f.StatisticsPath] {
				updates = append(updates, table.NewRemoveStatisticsUpdate(f.SnapshotID))
			}
		}
		return updates, nil
	})
}
