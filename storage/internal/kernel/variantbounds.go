package kernel

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// addVariant records the metrics of a variant field, from the totals of a file's leaves.
func (m Metrics) addVariant(l *layout.Layout, n *layout.Node, mode metricsMode, totals []columnTotals) {
	if mode == noMetrics {
		return
	}
	id := n.Field.ID
	for _, t := range totals[n.First:n.End] {
		m.ColumnSizes[id] += t.size
	}
	if n.Rep > 0 {
		return
	}

	// The metadata is NULL exactly where the field is.
	m.ValueCounts[id] = totals[n.First].entries
	m.NullCounts[id] = totals[n.First].stats.Nulls

	// A shredded variant gets bounds even if they are empty. Spark takes a file without them for a plain one, and
	// then fails to read it.
	if mode > countMetrics && n.Pair.Type != variant.Null {
		b := variantBounds{layout: l, totals: totals, length: int(mode)}
		b.add(n.Pair, "$")
		m.Lower[id], m.Upper[id] = b.encode()
	}
}

// variantBounds collects the bounds of a shredded variant. Each is an object from a JSON path to a primitive.
type variantBounds struct {
	layout *layout.Layout
	totals []columnTotals
	length int // to which strings and binaries are truncated
	paths  []pathBounds
}

// pathBounds has the bounds of one path, as variant values.
type pathBounds struct {
	path         string
	lower, upper []byte
}

// add adds the bounds of the primitives at and under a pair. Like Java, it leaves out those in arrays.
func (b *variantBounds) add(p *layout.Pair, path string) {
	for _, f := range p.Fields {
		b.add(f, path+"['"+escapePath(f.Name)+"']")
	}
	if p.Type == variant.Null || p.Type == variant.Object || p.Type == variant.Array {
		return
	}

	leaf := &b.layout.Leaves[p.Value+1]
	typed := b.totals[p.Value+1].stats
	if !onlyNulls(b.totals[p.Value].stats) || !typed.Bounded || typed.NaNs > 0 || !hasOneOrder(leaf) {
		return
	}
	lower, upper := truncatedBounds(leaf, typed, b.length)
	if lower == nil || upper == nil {
		return
	}
	var lowerValue, upperValue variant.Builder
	if p.Unshred(&lowerValue, &leaf.Type, lower) == nil && p.Unshred(&upperValue, &leaf.Type, upper) == nil {
		b.paths = append(b.paths, pathBounds{path: path, lower: lowerValue.Bytes(), upper: upperValue.Bytes()})
	}
}

// onlyNulls reports whether a value column holds nothing but NULLs and variant nulls. Any other value would not be
// within the bounds of the typed column beside it.
func onlyNulls(s column.Stats) bool {
	null := []byte{byte(variant.Null)}
	return !s.Bounded || (bytes.Equal(s.Min, null) && bytes.Equal(s.Max, null))
}

// encode returns the bounds as a manifest holds them: the metadata, and then the object.
func (b *variantBounds) encode() (lower, upper []byte) {
	var names variant.Dictionary
	var lowers, uppers variant.Builder
	begin := lowers.Mark()
	for _, p := range b.paths {
		key := names.Key(p.path)
		lowers.Field(key, lowers.Mark())
		lowers.Add(p.lower)
		uppers.Field(key, uppers.Mark())
		uppers.Add(p.upper)
	}
	lowers.EndObject(begin)
	uppers.EndObject(begin)
	metadata := names.Metadata()
	return slices.Concat(metadata, lowers.Bytes()), slices.Concat(metadata, uppers.Bytes())
}

// escapePath spells a name as RFC 9535's normalized paths do.
func escapePath(name string) string {
	const (
		special = "\b\t\n\f\r'\\"
		letters = `btnfr'\`
	)
	var b strings.Builder
	for _, c := range []byte(name) {
		switch i := strings.IndexByte(special, c); {
		case i >= 0:
			b.WriteString(`\` + letters[i:i+1])
		case c < ' ':
			fmt.Fprintf(&b, `\u%04x`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}
