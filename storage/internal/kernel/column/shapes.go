package column

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// Shapes have no order, so a column of them has no least and greatest value. It has a box around them instead.

func measureShapes(v *Values) Stats {
	extent := new(shape.Extent)
	for i := range v.Len() {
		extent.Add(v.At(i))
	}
	return Stats{Shapes: extent}
}

// geospatial returns what the footer says of a chunk's shapes. That is nothing if it has none, or one is not valid.
func geospatial(kind shape.Kind, extent *shape.Extent) thrift.Null[meta.Geospatial] {
	if extent == nil || extent.Types() == nil {
		return thrift.Null[meta.Geospatial]{}
	}
	g := meta.Geospatial{Types: extent.Types()}
	box, bounded := extent.Box(kind)
	if !bounded {
		return thrift.New(g)
	}

	g.Box.Valid = true
	stored := &g.Box.V
	stored.XMin, stored.XMax = box[shape.X].Min, box[shape.X].Max
	stored.YMin, stored.YMax = box[shape.Y].Min, box[shape.Y].Max
	if z := box[shape.Z]; z.Known {
		stored.ZMin.Set(z.Min)
		stored.ZMax.Set(z.Max)
	}
	if m := box[shape.M]; m.Known {
		stored.MMin.Set(m.Min)
		stored.MMax.Set(m.Max)
	}
	return thrift.New(g)
}
