package kernel

import (
	"cmp"
	"context"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
)

var positionDeleteSchema = iceberg.NewSchema(0,
	iceberg.NestedField{ID: 2147483546, Name: "file_path", Type: iceberg.PrimitiveTypes.String, Required: true},
	iceberg.NestedField{ID: 2147483545, Name: "pos", Type: iceberg.PrimitiveTypes.Int64, Required: true})

// ReadPositions calls yield for every row of a position-delete file. path is
// valid only during the call.
func ReadPositions(ctx context.Context, src Source, yield func(path []byte, pos int64)) error {
	return scanRows(ctx, &src, positionDeleteSchema, func(r *rowCursor) error {
		for r.next(ctx) {
			yield(r.leaves[0].take(), int64(le.Uint64(r.leaves[1].take())))
		}
		return r.err
	})
}

func scanRows(ctx context.Context, src *Source, schema *iceberg.Schema, scan func(*rowCursor) error) (err error) {
	rows, err := openRows(ctx, src, schema)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.in.close()) }()
	defer fault.Recover(&err)
	return scan(rows)
}
