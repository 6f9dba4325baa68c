package kernel

import (
	"strings"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// metrics returns what the footer says of the row group's top-level primitive fields, as far as it can be relied on.
func (g rowGroup) metrics() Metrics {
	m := emptyMetrics()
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
		if b.From.Float() && g.in.hasNoNaN(id) {
			m.NaNCounts[id] = 0
		}

		if !stats.Min.Valid || !stats.Max.Valid || !g.in.ordersAsLeaf(b) {
			continue
		}
		lower := icebergBound(b, stats.Min.V)
		upper := icebergBound(b, stats.Max.V)
		if lower != nil && upper != nil {
			m.Lower[id] = lower
			m.Upper[id] = upper
		}
	}
	return m
}

// ordersAsLeaf reports whether the bounds of a column are bounds of its leaf.
func (in *input) ordersAsLeaf(b *layout.Binding) bool {
	if !in.declaresOrder(b.Column) || b.Legacy {
		return false
	}
	if b.From.Decimal {
		return in.hasTrustedWriter()
	}
	return b.SameOrder
}

// declaresOrder reports whether the footer says that a column's bounds were compared as its type prescribes.
func (in *input) declaresOrder(col int) bool {
	orders := in.footer.ColumnOrders
	return col < len(orders) && orders[col].TypeDefined.Valid
}

// hasTrustedWriter reports whether parquet-java or Sinter wrote the file. Other writers have miscounted NULLs, and
// Arrow has compared wide decimals as unsigned bytes.
func (in *input) hasTrustedWriter() bool {
	writer := in.footer.CreatedBy
	return strings.HasPrefix(writer, "parquet-mr") || writer == createdBy
}

// hasNoNaN reports whether the manifest says that a field has no NaN. Parquet itself does not count them.
func (in *input) hasNoNaN(id int) bool {
	nans, known := in.metrics().NaNCounts[id]
	return known && nans == 0
}

// icebergBound converts a bound in a footer to the form that Metrics have. It returns nil if the bound is not valid.
func icebergBound(b *layout.Binding, v []byte) []byte {
	if b.From.Width > 0 && len(v) != b.From.Width {
		return nil
	}
	if b.From.Float() && column.IsNaN(v) {
		return nil
	}
	if b.Convert == nil {
		return b.Leaf.Bound(v)
	}

	converted, err := b.Convert.Append(nil, v)
	if err != nil {
		return nil
	}
	return b.Leaf.Bound(converted)
}
