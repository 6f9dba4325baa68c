package kernel

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// ReadKeys calls yield for every row of src, deleted or not, with the values of
// the primitive fields ids (which may lie inside structs of schema) encoded as
// one key. Two keys are the same bytes exactly when an equality delete would
// match, NULLs and widened types included. key is valid only during the call.
//
// As in Java, every NaN matches every other, -0 does not match +0, and a NULL
// struct does not match a struct that holds NULL.
func ReadKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield func(pos int64, key []byte) error) error {
	return readKeys(ctx, src, schema, ids, false, yield)
}

// ReadDeletedKeys is ReadKeys for an equality-delete file, which must have all the
// fields: a NULL or a default in the place of one would delete other rows.
func ReadDeletedKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield func(pos int64, key []byte) error) error {
	return readKeys(ctx, src, schema, ids, true, yield)
}

func readKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, stored bool, yield func(pos int64, key []byte) error) error {
	return scanRows(ctx, &src, iceberg.NewSchema(0, keyFields(schema.Fields(), ids)...), func(r *rowCursor) error {
		order := make([]int, len(ids))
		for i, id := range ids {
			order[i] = slices.IndexFunc(r.layout.Leaves, func(l layout.Leaf) bool { return l.Field.ID == id })
			if order[i] < 0 {
				return fault.Errorf(fault.ErrInvalid, "field %d cannot be a key: it is not a primitive column outside lists and maps", id)
			}
			if stored && r.in.bindings[order[i]].Absent {
				return r.in.wrap(damaged("it deletes by field %d, but has no such column; roll the table back to before it", id))
			}
		}
		keys := keyReader{rows: r, order: withoutRepeats(order), yield: yield}
		for r.next(ctx) {
			if err := keys.read(); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return r.err
	})
}

// A keyReader encodes keys, a run of rows at a time.
type keyReader struct {
	rows  *rowCursor
	order []int // of the leaves in a key
	yield func(pos int64, key []byte) error
	keys  []byte
}

// keyRows are few enough for their keys to stay in a core's cache.
const keyRows = 1024

// read yields the current row, and some that follow in the same page of every
// leaf. The last of them is then current.
func (k *keyReader) read() error {
	r := k.rows
	n := int(min(r.end-r.pos, keyRows))
	first := r.pos
	for i := range r.leaves {
		n = min(n, r.leaves[i].batch.Len-r.leaves[i].entry)
	}
	r.pos += int64(n - 1)
	width := k.encodeFixed(n)
	for row := range n {
		key := k.keys[row*width : (row+1)*width]
		if width == 0 {
			for _, i := range k.order {
				key = appendKey(key, &r.leaves[i], &r.layout.Leaves[i].Type)
			}
			k.keys = key
		}
		if err := k.yield(first+int64(row), key); err != nil {
			return err
		}
	}
	return nil
}

// encodeFixed does for n rows what appendKey does, by column, and returns the
// length of each key. It returns 0, and takes nothing, if those could differ.
func (k *keyReader) encodeFixed(n int) (width int) {
	const widest = 16
	for _, i := range k.order {
		c := &k.rows.leaves[i]
		t := &k.rows.layout.Leaves[i].Type
		if t.Width == 0 || t.Width > widest || t.Float() || c.batch.MaxDef != t.MaxDef || c.batch.Defined(c.entry, c.entry+n) < n {
			return 0
		}
		width += 1 + t.Width
	}
	k.keys = resize(k.keys, n*width)
	at := 0
	for _, i := range k.order {
		c := &k.rows.leaves[i]
		for row := range n {
			key := k.keys[at+row*width:]
			value := c.batch.Value(c.value + row)
			key[0] = 0
			switch len(value) {
			case 4:
				le.PutUint32(key[1:], le.Uint32(value))
			case 8:
				le.PutUint64(key[1:], le.Uint64(value))
			default:
				copy(key[1:], value)
			}
		}
		c.entry += n
		c.value += n
		at = at + 1 + k.rows.layout.Leaves[i].Type.Width
	}
	return width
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
	def := c.def()
	value := c.take()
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
