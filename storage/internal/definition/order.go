package definition

import (
	"context"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/metafile"
)

// SortFields returns the fields of a table's sort order.
func SortFields(m table.Metadata) []table.SortField {
	var fields []table.SortField
	for _, f := range m.SortOrder().Fields() {
		fields = append(fields, f)
	}
	return fields
}

// SetSortOrder makes fields the table's sort order, and sets properties in the
// same commit. With no fields the table is unsorted.
func SetSortOrder(ctx context.Context, t *loaded.Table, fields []table.SortField, set map[string]string) error {
	invalid := func(cause error) error {
		return fault.Errorf(fault.ErrInvalid, "cannot set the sort order of %s: %w", t.Name(), cause)
	}
	return t.Commit(ctx, func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		order, err := newSortOrder(fields)
		if err != nil {
			return nil, invalid(err)
		}
		updates := []table.Update{
			table.NewAddSortOrderUpdate(&order),
			table.NewSetDefaultSortOrderUpdate(lastAdded),
			table.NewSetPropertiesUpdate(set),
		}
		next, err := metafile.Update(m, updates, "")
		if err != nil {
			return nil, invalid(err)
		}

		if next.DefaultSortOrder() == m.DefaultSortOrder() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		if err := checkUsable(m, next); err != nil {
			return nil, err
		}
		return updates, nil
	})
}

func newSortOrder(fields []table.SortField) (table.SortOrder, error) {
	if len(fields) == 0 {
		return table.UnsortedSortOrder, nil
	}
	return table.NewSortOrder(table.InitialSortOrderID, fields)
}
