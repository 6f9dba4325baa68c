package rewrite

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/partition"
)

// An Order says how a rewrite sorts its rows. With no fields, they keep the order of the inputs.
type Order struct {
	Fields []table.SortField
	// Curve interleaves the fields instead of comparing one after another. It uses a z-order
	// curve, or a Hilbert curve if Hilbert is set.
	Curve   bool
	Hilbert bool
	// Growth is the expected ratio of output bytes to input bytes. See kernel.Order.
	Growth float64
}

// id returns the id of the table's sort order that is the same as o. If the table has no such
// order, and it has none for a curve, id returns the id that stands for unsorted.
func (o Order) id(m table.Metadata) int64 {
	if o.Curve {
		return table.UnsortedSortOrderID
	}
	for _, known := range m.SortOrders() {
		var fields []table.SortField
		for _, f := range known.Fields() {
			fields = append(fields, f)
		}
		if slices.EqualFunc(fields, o.Fields, table.SortField.Equals) {
			return int64(known.OrderID())
		}
	}
	return table.UnsortedSortOrderID
}

func (o Order) forKernel(schema *iceberg.Schema) (kernel.Order, error) {
	order := kernel.Order{Curve: o.Curve, Hilbert: o.Hilbert, Growth: o.Growth}
	for _, f := range o.Fields {
		source, ok := schema.FindFieldByID(f.SourceID())
		if !ok {
			return kernel.Order{}, fault.Errorf(fault.ErrUnsupported,
				"the sort order uses column %d, which has been dropped; set another with WRITE ORDERED BY",
				f.SourceID())
		}

		field := sorting.Field{
			ID:         source.ID,
			Descending: f.Direction == table.SortDESC,
			NullsLast:  f.NullOrder == table.NullsLast,
		}
		switch f.Transform.(type) {
		case iceberg.IdentityTransform:
			// The kernel compares the column's own values.
		case iceberg.VoidTransform:
			continue // Every value is NULL, so the field orders nothing.
		case iceberg.UnknownTransform:
			return kernel.Order{}, fault.Errorf(fault.ErrUnsupported,
				"the sort order uses the unknown transform %s; set another with WRITE ORDERED BY", f.Transform)
		default:
			field.Transform = transformer(f, source).Apply
		}
		order.Fields = append(order.Fields, field)
	}
	return order, nil
}

// transformer returns a sort field as a partition field, which knows how to apply a transform.
func transformer(f table.SortField, source iceberg.NestedField) partition.Field {
	return partition.Field{
		PartitionField: iceberg.PartitionField{Transform: f.Transform},
		Source:         source,
		Type:           f.Transform.ResultType(source.Type),
	}
}
