package kernel

import (
	"slices"

	"github.com/sinter/sinter/internal/shape"
)

// addShapeBounds adds to a finished file's metrics the boxes around its geometries and geographies. inputs are the
// files that its rows came from, if any.
//
// The vertices of geographies do not bound their edges. Those lie within the bounds of the inputs, though, whose
// writers knew how the edges run.
func (o *output) addShapeBounds(m Metrics, inputs []Source) {
	for i := range o.totals {
		leaf := &o.layout.Leaves[i]
		id := leaf.Field.ID
		extent := o.totals[i].stats.Shapes
		if extent == nil || leaf.Rep > 0 || !o.boundsShapes(id, inputs) {
			continue
		}

		box, bounded := extent.Box(leaf.Type.Shape)
		if !bounded && leaf.Type.Shape == shape.Geography {
			box, bounded = extent.Within(joinedBounds(inputs, id))
		}
		if bounded {
			m.Lower[id], m.Upper[id] = box.Bounds()
		}
	}
}

// boundsShapes reports whether a column of shapes gets bounds. Spark cannot show the readable_metrics of a table that
// has any, so we never write a table's first ones unless the column's own metrics mode asks for them.
func (o *output) boundsShapes(id int, inputs []Source) bool {
	if o.modes.of(id) <= countMetrics {
		return false
	}
	hasBounds := func(f Source) bool { return f.Metrics != nil && f.Metrics().Lower[id] != nil }
	return o.modes.named[id] || slices.ContainsFunc(inputs, hasBounds)
}

// joinedBounds returns a box around the geographies that files have in a column. It is the zero Box unless the
// manifests bound them all.
func joinedBounds(files []Source, id int) shape.Box {
	var joined shape.Box
	for _, f := range files {
		if f.Metrics == nil {
			return shape.Box{}
		}
		m := f.Metrics()
		if m.NullCounts[id] == f.Rows {
			continue
		}
		box, valid := shape.GeographyBox(m.Lower[id], m.Upper[id])
		if !valid {
			return shape.Box{}
		}
		joined = joined.Join(box)
	}
	return joined
}
