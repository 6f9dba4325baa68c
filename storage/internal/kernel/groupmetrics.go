package kernel

import (
	"math"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// metrics returns what the footer says of the group's top-level primitive fields.
func (g rowGroup) metrics() Metrics {
	m := Metrics{
		ValueCounts: map[int]int64{}, NullCounts: map[int]int64{}, NaNCounts: map[int]int64{},
		Lower: map[int][]byte{}, Upper: map[int][]byte{},
	}
	for i := range g.in.bindings {
		b := &g.in.bindings[i]
		if b.Absent || len(b.Leaf.Path) > 1 || g.inherits(b.Leaf) {
			continue
		}
		id := b.Leaf.Field.ID
		stats := g.Chunks[b.Column].Column.Statistics.V
		m.ValueCounts[id] = g.Rows
		if stats.Nulls.Valid && stats.Nulls.V >= 0 {
			m.NullCounts[id] = stats.Nulls.V
		}
		if b.From.Float() { // Parquet does not count NaNs.
			if nans, known := g.in.metrics().NaNCounts[id]; known && nans == 0 {
				m.NaNCounts[id] = 0
			}
		}
		if stats.Min.Valid && stats.Max.Valid && g.in.ordersAsLeaf(b) {
			if lower, upper := bound(b, stats.Min.V), bound(b, stats.Max.V); lower != nil && upper != nil {
				m.Lower[id], m.Upper[id] = lower, upper
			}
		}
	}
	return m
}

// ordersAsLeaf reports whether the bounds of a column are bounds of its leaf.
func (in *input) ordersAsLeaf(b *layout.Binding) bool {
	orders := in.footer.ColumnOrders
	writer := in.footer.CreatedBy
	if b.Column >= len(orders) || !orders[b.Column].TypeDefined.Valid || b.Legacy {
		return false
	}
	if b.From.Decimal { // Arrow has compared these as unsigned bytes.
		return strings.HasPrefix(writer, "parquet-mr") || writer == createdBy
	}
	return b.SameOrder
}

// bound returns a value of a footer in Iceberg's serialization, or nil if it bounds nothing.
func bound(b *layout.Binding, v []byte) []byte {
	switch {
	case b.From.Width > 0 && len(v) != b.From.Width:
		return nil
	case b.From.Physical == format.Float && math.IsNaN(float64(math.Float32frombits(le.Uint32(v)))),
		b.From.Physical == format.Double && math.IsNaN(math.Float64frombits(le.Uint64(v))):
		return nil
	case b.Convert != nil:
		var err error
		if v, err = b.Convert.Append(nil, v); err != nil {
			return nil
		}
	}
	return b.Leaf.Bound(v)
}
