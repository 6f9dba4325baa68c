package kernel

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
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

// ReadKeys calls yield for every row of src, deleted or not, with the values of
// the primitive fields ids (which may lie inside structs of schema) encoded as
// one key. Two keys are the same bytes exactly when an equality delete would
// match, NULLs and widened types included. key is valid only during the call.
//
// As in Java, every NaN matches every other, -0 does not match +0, and a NULL
// struct does not match a struct that holds NULL.
func ReadKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield func(pos int64, key []byte)) error {
	return scanRows(ctx, &src, iceberg.NewSchema(0, keyFields(schema.Fields(), ids)...), func(r *rowCursor) error {
		order := make([]int, len(ids))
		for i, id := range ids {
			order[i] = slices.IndexFunc(r.layout.Leaves, func(l layout.Leaf) bool { return l.Field.ID == id })
			if order[i] < 0 {
				return fault.Errorf(fault.ErrInvalid, "field %d cannot be a key: it is not a primitive column outside lists and maps", id)
			}
		}
		order = withoutRepeats(order)
		var key []byte
		for r.next(ctx) {
			key = key[:0]
			for _, i := range order {
				key = appendKey(key, &r.leaves[i], &r.layout.Leaves[i].Type)
			}
			yield(r.pos, key)
		}
		return r.err
	})
}

func withoutRepeats(s []int) []int {
	var out []int
	for _, v := range s {
		if !slices.Contains(out, v) {
			out = append(out, v)
		}
	}
	return out
}

// keyFields keeps the primitive fields ids and the structs around them. It
// makes them optional, because a dropped column is absent from later files.
func keyFields(fields []iceberg.NestedField, ids []int) []iceberg.NestedField {
	var kept []iceberg.NestedField
	for _, f := range fields {
		f.Required = false
		switch t := f.Type.(type) {
		case *iceberg.StructType:
			if inner := keyFields(t.FieldList, ids); len(inner) > 0 {
				f.Type = &iceberg.StructType{FieldList: inner}
				kept = append(kept, f)
			}
		case iceberg.NestedType:
		default:
			if slices.Contains(ids, f.ID) {
				kept = append(kept, f)
			}
		}
	}
	return kept
}

// appendKey takes the next entry: how deeply it is NULL, then its value.
func appendKey(key []byte, c *leafCursor, t *column.Type) []byte {
	const nan = 0xff
	def, value := c.def(), c.take()
	switch {
	case def < t.MaxDef:
		return append(key, t.MaxDef-def)
	case t.Float() && column.IsNaN(value):
		return append(key, nan)
	case t.Width == 0:
		return append(binary.AppendUvarint(append(key, 0), uint64(len(value))), value...)
	default:
		return append(append(key, 0), value...)
	}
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
