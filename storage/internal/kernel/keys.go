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

// A KeyFunc takes a row's position and its key, which is valid only during the call.
type KeyFunc = func(pos int64, key []byte) error

// ReadKeys calls yield for every row of src, deleted or not, with the values of some primitive fields encoded as one
// key. ids names those fields, which may lie inside structs of schema.
//
// An equality-delete file deletes the rows whose fields equal those of one of its own rows. Two keys are the same
// bytes exactly when such a delete would match, NULLs and widened types included. As in Java, every NaN matches every
// other, -0 does not match +0, and a NULL struct does not match a struct that holds NULL.
func ReadKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield KeyFunc) error {
	return withRows(ctx, &src, keySchema(schema, ids), func(r *rowCursor) error {
		leaves, err := keyLeaves(r.layout, ids)
		if err != nil {
			return err
		}
		return readKeys(ctx, r, leaves, yield)
	})
}

// ReadDeletedKeys is ReadKeys for an equality-delete file, which must have all the
// fields: a NULL or a default in the place of one would delete other rows.
func ReadDeletedKeys(ctx context.Context, src Source, schema *iceberg.Schema, ids []int, yield KeyFunc) error {
	return withRows(ctx, &src, keySchema(schema, ids), func(r *rowCursor) error {
		leaves, err := keyLeaves(r.layout, ids)
		if err != nil {
			return err
		}
		for _, i := range leaves {
			if b := &r.in.bindings[i]; b.Absent {
				id := b.Leaf.Field.ID
				err := damaged("it deletes by field %d, but has no such column; roll the table back to before it", id)
				return r.in.wrap(err)
			}
		}
		return readKeys(ctx, r, leaves, yield)
	})
}

// keySchema returns the part of a schema that holds the primitive fields ids.
func keySchema(schema *iceberg.Schema, ids []int) *iceberg.Schema {
	return iceberg.NewSchema(0, keyFields(schema.Fields(), ids)...)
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
		// Nothing in a list or map can be a key.
		default:
			if slices.Contains(ids, f.ID) {
				kept = append(kept, f)
			}
		}
	}
	return kept
}

// keyLeaves returns the indexes of the leaves that have the ids, in that order and without repeats.
func keyLeaves(l *layout.Layout, ids []int) ([]int, error) {
	var leaves []int
	for _, id := range ids {
		i := slices.IndexFunc(l.Leaves, func(leaf layout.Leaf) bool { return leaf.Field.ID == id })
		if i < 0 {
			return nil, fault.Errorf(fault.ErrInvalid,
				"field %d cannot be a key: it is not a primitive column outside lists and maps", id)
		}
		if !slices.Contains(leaves, i) {
			leaves = append(leaves, i)
		}
	}
	return leaves, nil
}

// readKeys yields the key that some leaves make for each row.
func readKeys(ctx context.Context, r *rowCursor, leaves []int, yield KeyFunc) error {
	keys := keyReader{rows: r, leaves: leaves, yield: yield}
	for r.next(ctx) {
		if err := keys.read(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return r.err
}

// A keyReader encodes keys, a run of rows at a time.
type keyReader struct {
	rows   *rowCursor
	leaves []int // the indexes of the leaves that make a key, in order
	yield  KeyFunc
	keys   []byte // scratch space
}

// Each field's part of a key begins with one byte. For a NULL, that is how many definition levels it lacks, which
// tells a NULL struct from a NULL inside one. Otherwise it is one of these.
const (
	keyValue = 0    // The value follows, after its length if it is a byte array.
	keyNaN   = 0xff // Nothing follows, so all NaNs are equal.
)

// read yields the current row, and some of those that follow in the same page of every leaf. The last of them is
// then current.
func (k *keyReader) read() error {
	const maxRows = 1024 // few enough for their keys to stay in a core's cache
	r := k.rows
	first := r.pos
	n := int(min(r.end-r.pos, maxRows))
	for i := range r.leaves {
		n = min(n, r.leaves[i].batch.Len-r.leaves[i].entry)
	}
	r.pos += int64(n - 1)

	// If the keys cannot all be encoded at once, the width is 0, and each is encoded in its turn.
	width := k.encodeFixed(n)
	for row := range n {
		key := k.keys[row*width : (row+1)*width]
		if width == 0 {
			for _, i := range k.leaves {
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

// encodeFixed sets k.keys to the keys of n rows, a column at a time, and returns the length of each. It gives the
// same bytes as appendKey. If the keys could differ in length, it takes no rows and returns 0.
func (k *keyReader) encodeFixed(n int) int {
	const maxValueWidth = 16
	width := 0
	for _, i := range k.leaves {
		c := &k.rows.leaves[i]
		t := &k.rows.layout.Leaves[i].Type
		if t.Width == 0 || t.Width > maxValueWidth || t.Float() {
			return 0
		}
		hasNull := c.batch.MaxDef != t.MaxDef || c.batch.Defined(c.entry, c.entry+n) < n
		if hasNull {
			return 0
		}
		width += 1 + t.Width
	}

	k.keys = resize(k.keys, n*width)
	at := 0 // where the leaf's part begins in each key
	for _, i := range k.leaves {
		c := &k.rows.leaves[i]
		for row := range n {
			key := k.keys[at+row*width:]
			value := c.batch.Value(c.value + row)
			key[0] = keyValue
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
		at += 1 + k.rows.layout.Leaves[i].Type.Width
	}
	return width
}

// appendKey takes a leaf's next entry, and appends its part of a key.
func appendKey(key []byte, c *leafCursor, t *column.Type) []byte {
	def := c.def()
	value := c.take()
	if def < t.MaxDef {
		return append(key, t.MaxDef-def)
	}
	if t.Float() && column.IsNaN(value) {
		return append(key, keyNaN)
	}

	key = append(key, keyValue)
	if t.Width == 0 {
		key = binary.AppendUvarint(key, uint64(len(value)))
	}
	return append(key, value...)
}
