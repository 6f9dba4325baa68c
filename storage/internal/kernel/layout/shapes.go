package layout

import (
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// edgeAlgorithms has Parquet's number for each way in which the edges of a geography may run.
var edgeAlgorithms = map[string]format.EdgeInterpolationAlgorithm{
	"spherical": format.Spherical,
	"vincenty":  format.Vincenty,
	"thomas":    format.Thomas,
	"andoyer":   format.Andoyer,
	"karney":    format.Karney,
}

// storedCRS returns a coordinate reference system as Parquet stores it, which leaves out the default.
func storedCRS(crs string) string {
	if crs == iceberg.DefaultGeoCRS {
		return ""
	}
	return crs
}

func shapeKind(e *meta.Element) shape.Kind {
	switch e.Logical.Value.(type) {
	case *format.GeometryType:
		return shape.Geometry
	case *format.GeographyType:
		return shape.Geography
	}
	return shape.None
}
