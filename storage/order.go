package storage

import (
	"context"
	"maps"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/rewrite"
)

// A Curve weaves several columns into one order, in which none comes first.
type Curve string

// The curves.
const (
	ZOrder  Curve = "zorder"
	Hilbert Curve = "hilbert"
)

// An Order is an order of rows: by each field in turn, or along a curve through
// the fields' columns. The zero value is no order.
type Order struct {
	Fields []table.SortField
	Curve  Curve
}

// SortOrder returns the table's own order.
func (t *Table) SortOrder() (order Order) {
	for _, f := range t.state.Metadata.SortOrder().Fields() {
		order.Fields = append(order.Fields, f)
	}
	return order
}

// Overlaps groups bases into clusters whose ranges in an order at most touch
// those of other clusters, from the least values up. It returns nil if their
// bounds cannot tell, as they never can for a curve.
func (s *Snapshot) Overlaps(dataFiles []*File, order Order) (clusters [][]*File) {
	if order.Curve != "" {
		return nil
	}
	for _, indexes := range rewrite.Overlaps(s.state.Schema, unwrap(dataFiles), order.Fields) {
		var files []*File
		for _, i := range indexes {
			files = append(files, dataFiles[i])
		}
		clusters = append(clusters, files)
	}
	return clusters
}

// SetSortOrder makes fields the table's sort order, and sets properties in the
// same commit. With no fields the table is unsorted.
func (t *Table) SetSortOrder(ctx context.Context, fields []table.SortField, set map[string]string) error {
	return t.catalog.committer.Do(ctx, t.state, func(_ context.Context, m table.Metadata) (_ []table.Update, err error) {
		order := table.UnsortedSortOrder
		if len(fields) > 0 {
			if order, err = table.NewSortOrder(table.InitialSortOrderID, fields); err != nil {
				return nil, fault.Errorf(ErrInvalid, "cannot set the sort order of %s: %w", t.Name(), err)
			}
		}
		updates := []table.Update{
			table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded), table.NewSetPropertiesUpdate(set),
		}
		next, err := table.UpdateTableMetadata(m, updates, "")
		if err != nil {
			return nil, fault.Errorf(ErrInvalid, "cannot set the sort order of %s: %w", t.Name(), err)
		}
		if next.DefaultSortOrder() == m.DefaultSortOrder() && maps.Equal(next.Properties(), m.Properties()) {
			return nil, nil
		}
		return updates, checkDefinition(m, next)
	})
}
