package sorting

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A Keyer turns rows into keys whose bytes compare as the rows should. No key is
// a prefix of another. It may be used by several goroutines.
type Keyer interface {
	AppendKey(dst []byte, columns []column.Vector, row int) ([]byte, error)
}

// A Field is one term of an order.
type Field struct {
	ID         int // the Iceberg field id
	Descending bool
	NullsLast  bool
	// Transform, if set, maps a value that is not NULL to the one to sort by.
	Transform func(any) (any, error)
}

// Terms is the Keyer that orders by each of some fields in turn, as Spark does:
// bytes are unsigned, the two zeros are equal, and NaN is the greatest number.
type Terms []term

// A term is a Field that has been found in a layout.
type term struct {
	Field
	column int
	leaf   *layout.Leaf
}

// Bind finds fields among the columns of a layout.
func Bind(fields []Field, l *layout.Layout) (Terms, error) {
	terms := make(Terms, len(fields))
	for i, f := range fields {
		at := slices.IndexFunc(l.Leaves, func(leaf layout.Leaf) bool {
			return leaf.Field.ID == f.ID && leaf.Rep == 0
		})
		if at < 0 {
			return nil, fault.Errorf(fault.ErrInvalid,
				"cannot sort by field %d: it is not a primitive column outside lists and maps", f.ID)
		}
		terms[i] = term{Field: f, column: at, leaf: &l.Leaves[at]}
	}
	return terms, nil
}

// Columns returns the indexes of the columns that the terms read.
func (terms Terms) Columns() []int {
	var columns []int
	for _, t := range terms {
		columns = append(columns, t.column)
	}
	return columns
}

// AppendKey implements Keyer.
func (terms Terms) AppendKey(dst []byte, columns []column.Vector, row int) ([]byte, error) {
	for i := range terms {
		var err error
		dst, err = terms[i].appendKey(dst, columns, row)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// A term's part of a key begins with one of these bytes, and only notNull is followed by a value.
const (
	nullFirst = iota
	notNull
	nullLast
)

func (t *term) appendKey(dst []byte, columns []column.Vector, row int) ([]byte, error) {
	stored, defined := columns[t.column].Value(row)
	if !defined {
		if t.NullsLast {
			return append(dst, nullLast), nil
		}
		return append(dst, nullFirst), nil
	}

	dst = append(dst, notNull)
	from := len(dst)
	if t.Transform == nil {
		dst = appendStored(dst, &t.leaf.Type, stored)
	} else {
		var err error
		dst, err = t.appendTransformed(dst, stored)
		if err != nil {
			return nil, fmt.Errorf("sort by column %s: %w", t.leaf.Name, err)
		}
	}

	// Inverting the bytes reverses their order.
	if t.Descending {
		for i := from; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst, nil
}

// appendStored appends the key of a PLAIN value. A signed number is written big-endian with its sign bit flipped,
// so that negative ones come first.
func appendStored(dst []byte, t *column.Type, v []byte) []byte {
	switch {
	case t.Physical == format.Int32:
		return be.AppendUint32(dst, le.Uint32(v)^1<<31)
	case t.Physical == format.Int64:
		return appendInt(dst, int64(le.Uint64(v)))
	case t.Physical == format.Float:
		return appendFloat(dst, float64(math.Float32frombits(le.Uint32(v))))
	case t.Physical == format.Double:
		return appendFloat(dst, math.Float64frombits(le.Uint64(v)))
	case t.Physical == format.ByteArray:
		return appendBytes(dst, v)
	case t.Decimal:
		dst = append(dst, v[0]^1<<7)
		return append(dst, v[1:]...)
	}
	return append(dst, v...)
}

func (t *term) appendTransformed(dst, stored []byte) ([]byte, error) {
	v, err := t.Transform(t.leaf.Value(stored))
	if err != nil {
		return nil, err
	}

	switch v := v.(type) {
	case int32:
		return appendInt(dst, int64(v)), nil
	case int64:
		return appendInt(dst, v), nil
	case iceberg.Date:
		return appendInt(dst, int64(v)), nil
	case iceberg.Decimal:
		dst = appendInt(dst, v.Val.HighBits())
		return be.AppendUint64(dst, v.Val.LowBits()), nil
	case string:
		return appendBytes(dst, []byte(v)), nil
	case []byte:
		return appendBytes(dst, v), nil
	}
	return nil, fmt.Errorf("a transform gave a %T", v)
}

func appendInt(dst []byte, n int64) []byte { return be.AppendUint64(dst, uint64(n)^1<<63) }

// appendFloat appends the key of a float. The bits of a positive one grow with it. Those of a negative one grow
// with its magnitude, so they are inverted. -0 is not less than 0, and gets the same key.
func appendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return be.AppendUint64(dst, math.MaxUint64)
	case f < 0:
		return be.AppendUint64(dst, ^math.Float64bits(f))
	}
	return be.AppendUint64(dst, math.Float64bits(f)|1<<63)
}

// appendBytes appends the key of a byte array. Two zeros end it, so that a value comes before any longer one that it
// begins. A zero within it is followed by 0xff, so that it cannot be taken for the end.
func appendBytes(dst, v []byte) []byte {
	for i := bytes.IndexByte(v, 0); i >= 0; i = bytes.IndexByte(v, 0) {
		dst = append(dst, v[:i+1]...)
		dst = append(dst, 0xff)
		v = v[i+1:]
	}
	dst = append(dst, v...)
	return append(dst, 0, 0)
}
