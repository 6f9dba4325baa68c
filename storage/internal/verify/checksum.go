package verify

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Sum is a checksum of rows that does not depend on their order. It adds the
// rows' hashes, since with XOR a repeated row would cancel itself.
type Sum struct{ High, Low uint64 }

// Add adds the rows of another sum.
func (s *Sum) Add(other Sum) {
	s.High += other.High
	s.Low += other.Low
}

// Checksum sums the rows of a base, as schema, but for those in deleted. Constants,
// by field id, override what the file holds.
func Checksum(ctx context.Context, v *snapshot.View, f *snapshot.File, schema *iceberg.Schema, constants map[int]any, deleted *roaring64.Bitmap) (sum Sum, err error) {
	var (
		row []byte
		pos int64
	)
	err = batches(ctx, v, f, schema, func(batch arrow.RecordBatch) error {
		c := compiler{file: f, constants: constants, start: pos}
		encode := c.fields(schema.Fields(), batch.Column)
		if c.err != nil {
			return c.err
		}
		for i := range int(batch.NumRows()) {
			if !deleted.Contains(uint64(pos)) {
				row = encode(row[:0], i)
				hash := xxh3.Hash128(row)
				sum.Add(Sum{hash.Hi, hash.Lo})
			}
			pos++
		}
		return nil
	})
	return sum, err
}

// An encoder appends the value at an index. No two values have one encoding, and
// none is the start of another.
type encoder func(b []byte, i int) []byte

const (
	null byte = iota
	present
)

type compiler struct {
	file      *snapshot.File
	constants map[int]any
	start     int64 // the position of the batch
	err       error
}

func (c *compiler) fields(fields []iceberg.NestedField, column func(int) arrow.Array) encoder {
	encoders := make([]encoder, len(fields))
	for i, f := range fields {
		encoders[i] = c.field(f, column(i))
	}
	return func(b []byte, i int) []byte {
		for _, encode := range encoders {
			b = encode(b, i)
		}
		return b
	}
}

func (c *compiler) field(f iceberg.NestedField, a arrow.Array) encoder {
	if v, constant := c.constants[f.ID]; constant {
		return c.constant(v)
	}
	encode := c.value(f.Type, a)
	orElse := c.constant(nil)
	if first := c.file.Entry.FirstRowID; first != nil {
		switch f.ID {
		case iceberg.RowIDFieldID:
			orElse = func(b []byte, i int) []byte { return appendInt(append(b, present), *first+c.start+int64(i)) }
		case iceberg.LastUpdatedSequenceNumberFieldID:
			orElse = c.constant(c.file.Sequence)
		}
	}
	return func(b []byte, i int) []byte {
		if a.IsNull(i) || a.DataType().ID() == arrow.NULL {
			return orElse(b, i)
		}
		return encode(append(b, present), i)
	}
}

func (c *compiler) constant(v any) encoder {
	encoded := []byte{present}
	if n, ok := primitive.Int(v); ok {
		encoded = appendInt(encoded, n)
	} else if f, ok := primitive.Float(v); ok {
		encoded = appendFloat(encoded, f)
	} else if d, ok := v.(iceberg.Decimal); ok {
		encoded = appendInt(appendInt(encoded, d.Val.HighBits()), int64(d.Val.LowBits()))
	} else if v == nil {
		encoded = []byte{null}
	} else if b, err := primitive.Encode(v); err == nil {
		encoded = appendBytes(encoded, b)
	} else {
		c.err = err
	}
	return func(b []byte, _ int) []byte { return append(b, encoded...) }
}

func (c *compiler) value(typ iceberg.Type, a arrow.Array) encoder {
	switch typ := typ.(type) {
	case *iceberg.StructType:
		return c.fields(typ.FieldList, a.(*array.Struct).Field)
	case *iceberg.ListType:
		list := a.(array.ListLike)
		return repeated(list, c.field(typ.ElementField(), list.ListValues()))
	case *iceberg.MapType:
		m := a.(*array.Map)
		return repeated(m, c.fields(typ.Fields(), m.ListValues().(*array.Struct).Field))
	}
	return c.primitive(a)
}

func repeated(list array.ListLike, element encoder) encoder {
	return func(b []byte, i int) []byte {
		start, end := list.ValueOffsets(i)
		b = appendInt(b, end-start)
		for at := start; at < end; at++ {
			b = element(b, int(at))
		}
		return b
	}
}

func (c *compiler) primitive(a arrow.Array) encoder {
	switch a := a.(type) {
	case array.ExtensionArray:
		return c.primitive(a.Storage())
	case *array.Null:
		return nil
	case *array.Boolean:
		return func(b []byte, i int) []byte {
			if a.Value(i) {
				return appendBytes(b, []byte{1})
			}
			return appendBytes(b, []byte{0})
		}
	case *array.Int32:
		return ints(a.Value)
	case *array.Int64:
		return ints(a.Value)
	case *array.Date32:
		return ints(a.Value)
	case *array.Time64:
		return ints(a.Value)
	case *array.Timestamp:
		return ints(a.Value)
	case *array.Float32:
		return func(b []byte, i int) []byte { return appendFloat(b, float64(a.Value(i))) }
	case *array.Float64:
		return func(b []byte, i int) []byte { return appendFloat(b, a.Value(i)) }
	case *array.Decimal128:
		return func(b []byte, i int) []byte {
			return appendInt(appendInt(b, a.Value(i).HighBits()), int64(a.Value(i).LowBits()))
		}
	case interface{ Value(int) string }:
		return func(b []byte, i int) []byte { return appendBytes(b, a.Value(i)) }
	case interface{ Value(int) []byte }:
		return func(b []byte, i int) []byte { return appendBytes(b, a.Value(i)) }
	}
	c.err = fault.Errorf(fault.ErrUnsupported, "the checksum does not cover values of type %s; verify by 'count' instead", a.DataType())
	return nil
}

func ints[N ~int32 | ~int64](at func(int) N) encoder {
	return func(b []byte, i int) []byte { return appendInt(b, int64(at(i))) }
}

func appendInt(b []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(n)) }

func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

func appendBytes[S string | []byte](b []byte, s S) []byte {
	return append(appendInt(b, int64(len(s))), s...)
}
