package kernel

import (
	"context"

	"github.com/apache/iceberg-go"
)

// positionDeleteSchema has the fields that the Iceberg spec reserves for position-delete files.
var positionDeleteSchema = iceberg.NewSchema(0,
	iceberg.NestedField{ID: 2147483546, Name: "file_path", Type: iceberg.PrimitiveTypes.String, Required: true},
	iceberg.NestedField{ID: 2147483545, Name: "pos", Type: iceberg.PrimitiveTypes.Int64, Required: true})

// ReadPositions calls yield for every row of a position-delete file. Each names a data file, and the position in it
// of a deleted row. path is valid only during the call.
func ReadPositions(ctx context.Context, src Source, yield func(path []byte, pos int64)) error {
	return withRows(ctx, &src, positionDeleteSchema, func(r *rowCursor) error {
		for r.next(ctx) {
			path := r.leaves[0].take()
			pos := le.Uint64(r.leaves[1].take())
			yield(path, int64(pos))
		}
		return r.err
	})
}
