package definition

import (
	"context"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// SortOrder returns the table's own order.
func SortFields(m table.Metadata) (fields []table.SortField) {
	for _, f := range m.SortOrder().Fields() {
		fields = append(fields, f)
	}
	return fields
}

// SetSortOrder makes fields the table's sort order, and sets properties in the
// same commit. With no fields the table is unsorted.
func SetSortOrder(ctx context.Context, t *loaded.Table, fields []table.SortField, set map[string]string) error {
	return t.Committer.Do(ctx, t.State, func(_ context.Context, m table.Metadata) (_ []table.Update, err error) {
		order := table.UnsortedSortOrder
		if len(fields) > 0 {
			if order, err = table.NewSortOrder(table.InitialSortOrderID, fields); err != nil {
				return nil, fault.Errorf(fault.ErrInvalid, "cannot set the sort order of %s: %w", t.Name(), err)
			}
		}
		updates := []table.Update{
			table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded), table.NewSetPropertiesUpdate(set),
		}
		next, err := table.UpdateTableMetadata(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(fault.ErrInvalid, "cannot set the sort order of %s: %w", t.Name(), err)
		}
		if next.DefaultSortOrder() == m.DefaultSortOrder() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		return updates, Check(m, next)
	})
}
