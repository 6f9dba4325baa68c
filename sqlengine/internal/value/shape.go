package value

import (
	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
)

// toShape converts WKB, or the result of a function such as ST_GeomFromText, to a geometry or geography.
func toShape(t iceberg.Type, v any) (any, error) {
	if g, ok := v.(types.GeometryValue); ok {
		v = g.Serialize()[types.SRIDSize:] // The column has the reference system, and not each value.
	}
	wkb := []byte(Text(v))
	if err := shape.Check(wkb); err != nil {
		return nil, fault.Errorf(ErrWrongType, "%s is not a %s in WKB, as %s; write text as ST_GeomFromText('...')",
			Describe(v), t, err.Error())
	}
	return wkb, nil
}
