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

// A Sum is a checksum of rows that does not depend on their order. It adds the rows' hashes,
// because with XOR a repeated row would cancel itself.
type Sum struct{ High, Low uint64 }

// Add adds the rows of another sum.
func (s *Sum) Add(other Sum) {
	s.High += other.High
	s.Low += other.Low
}

// Checksum sums the rows of a data file as schema reads them, except those at the deleted
// positions. The constants, by field id, override what the file holds.
func Checksum(
	ctx context.Context, v *snapshot.View, f *snapshot.File, schema *iceberg.Schema,
	constants map[int]any, deleted *roaring64.Bitmap,
) (Sum, error) {
	var (
		sum Sum
		row []byte
		pos int64
	)
	err := eachBatch(ctx, v, f, schema, func(b batch) error {
		c := compiler{finder: b.finder, file: f, constants: constants, start: pos}
		encode := c.fields(schema.Fields(), func(i int) arrow.Array { return b.columns[i] })
		if c.err != nil {
			return c.err
		}
		for i := range b.rows {
			if !deleted.Contains(uint64(pos)) {
				row = encode(row[:0], i)
				hash := xxh3.Hash128(row)
				sum.Add(Sum{High: hash.Hi, Low: hash.Lo})
			}
			pos++
		}
		return c.err
	})
	return sum, err
}

// An encoder appends the value at index i of an array to b. Different values get different
// encodings, and none is the start of another, so different rows never encode alike.
type encoder func(b []byte, i int) []byte

// Each value starts with one of these bytes.
const (
	null byte = iota
	present
)

// A compiler builds the encoders for one batch.
type compiler struct {
	finder    finder
	file      *snapshot.File
	constants map[int]any
	start     int64 // the position in the file of the batch's first row
	err       error
}

// fields returns the encoder of a row or a struct, whose columns it gets by index.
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

// field returns the encoder of a column that may hold NULL. It is nil if the file lacks it.
func (c *compiler) field(f iceberg.NestedField, a arrow.Array) encoder {
	_, constant := c.constants[f.ID]
	if constant || a == nil || a.DataType().ID() == arrow.NULL {
		return c.absent(f)
	}
	encode := c.value(f.Type, a)
	encodeNull := c.whenNull(f)
	return func(b []byte, i int) []byte {
		if a.IsNull(i) {
			return encodeNull(b, i)
		}
		return encode(append(b, present), i)
	}
}

// absent returns the encoder of a field whose value does not come from the file.
func (c *compiler) absent(f iceberg.NestedField) encoder {
	v, err := primitive.Absent(f, c.constants)
	if err != nil {
		c.err = err
	}
	if v == nil {
		return c.whenNull(f)
	}
	return c.constant(f.Type, v)
}

// whenNull returns the encoder for the rows in which the file stores NULL. In the two columns
// of row lineage, a NULL stands for a value that the row inherits from its file.
func (c *compiler) whenNull(f iceberg.NestedField) encoder {
	firstRowID := c.file.Entry.FirstRowID
	if firstRowID == nil {
		return c.constant(f.Type, nil)
	}
	switch f.ID {
	case iceberg.RowIDFieldID:
		return func(b []byte, i int) []byte {
			return appendInt(append(b, present), *firstRowID+c.start+int64(i))
		}
	case iceberg.LastUpdatedSequenceNumberFieldID:
		return c.constant(f.Type, c.file.Sequence)
	}
	return c.constant(f.Type, nil)
}

// constant returns an encoder that gives v for every row.
func (c *compiler) constant(typ iceberg.Type, v any) encoder {
	encoded, err := appendValue(nil, typ, v)
	if err != nil {
		c.err = err
	}
	return func(b []byte, _ int) []byte { return append(b, encoded...) }
}

// appendValue must encode v just as the encoder of a column that stores it does.
func appendValue(b []byte, typ iceberg.Type, v any) ([]byte, error) {
	if v == nil {
		return append(b, null), nil
	}
	b = append(b, present)

	switch typ := typ.(type) {
	case *iceberg.StructType:
		return appendValues(b, typ.FieldList, v.([]any))
	case *iceberg.ListType:
		elements := v.([]any)
		return appendValues(appendInt(b, int64(len(elements))), typ.Fields(), elements)
	case *iceberg.MapType:
		pairs := v.([][2]any)
		var items []any
		for _, pair := range pairs {
			items = append(items, pair[:]...)
		}
		return appendValues(appendInt(b, int64(len(pairs))), typ.Fields(), items)
	}
	return appendPrimitive(b, v)
}

// appendValues encodes values that belong to each of the fields in turn.
func appendValues(b []byte, fields []iceberg.NestedField, values []any) (_ []byte, err error) {
	for i, v := range values {
		b, err = appendValue(b, fields[i%len(fields)].Type, v)
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

func appendPrimitive(b []byte, v any) ([]byte, error) {
	if n, ok := primitive.Int(v); ok {
		return appendInt(b, n), nil
	}
	if f, ok := primitive.Float(v); ok {
		return appendFloat(b, f), nil
	}
	if d, ok := v.(iceberg.Decimal); ok {
		b = appendInt(b, d.Val.HighBits())
		return appendInt(b, int64(d.Val.LowBits())), nil
	}
	encoded, err := primitive.Encode(v)
	if err != nil {
		return nil, err
	}
	return appendBytes(b, encoded), nil
}

// value returns the encoder for the values of a column that are not NULL.
func (c *compiler) value(typ iceberg.Type, a arrow.Array) encoder {
	switch typ := typ.(type) {
	case *iceberg.StructType:
		return c.structure(typ, a.(*array.Struct))
	case *iceberg.ListType:
		if wrapper, ok := a.(*array.Struct); ok {
			a = wrapper.Field(0) // Arrow takes the inner one of two old two-level lists for a struct around a list.
		}
		list := a.(array.ListLike)
		return repeated(list, c.field(typ.ElementField(), list.ListValues()))
	case *iceberg.MapType:
		pairs := a.(array.ListLike)
		return repeated(pairs, c.fields(typ.Fields(), pairs.ListValues().(*array.Struct).Field))
	case iceberg.VariantType:
		return c.variant(a)
	case iceberg.DecimalType:
		if stored, ok := a.DataType().(arrow.DecimalType); !ok || int(stored.GetScale()) != typ.Scale() {
			c.err = fault.Errorf(fault.ErrDamaged, "a column of type %s is stored as %s", typ, a.DataType())
		}
	}

	if unit := unitOf(typ); unit != 0 {
		if encode := times(a, unit); encode != nil {
			return encode
		}
	}
	return c.primitive(a)
}

// structure returns the encoder of a struct, of which the file may have more or fewer fields, in any order.
func (c *compiler) structure(typ *iceberg.StructType, a *array.Struct) encoder {
	stored := a.DataType().(*arrow.StructType).Fields()
	return c.fields(typ.FieldList, func(i int) arrow.Array {
		if at := c.finder.find(stored, typ.FieldList[i].ID); at >= 0 {
			return a.Field(at)
		}
		return nil
	})
}

// repeated returns the encoder of a list or a map: its length, and then each element.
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
	case *array.Boolean:
		return func(b []byte, i int) []byte {
			if a.Value(i) {
				return appendBytes(b, []byte{1})
			}
			return appendBytes(b, []byte{0})
		}
	case *array.Int8:
		return ints(a.Value)
	case *array.Int16:
		return ints(a.Value)
	case *array.Uint8:
		return ints(a.Value)
	case *array.Uint16:
		return ints(a.Value)
	case *array.Uint32:
		return ints(a.Value)
	case *array.Uint64:
		return ints(a.Value)
	case *array.Time32:
		return ints(a.Value)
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
			b = appendInt(b, a.Value(i).HighBits())
			return appendInt(b, int64(a.Value(i).LowBits()))
		}
	case interface{ Value(int) string }:
		return func(b []byte, i int) []byte { return appendBytes(b, a.Value(i)) }
	case interface{ Value(int) []byte }:
		return func(b []byte, i int) []byte { return appendBytes(b, a.Value(i)) }
	}
	c.err = fault.Errorf(fault.ErrUnsupported,
		"the checksum does not cover values of type %s; verify by 'count' instead", a.DataType())
	return nil
}

func ints[N arrow.IntType | arrow.UintType](at func(int) N) encoder {
	return func(b []byte, i int) []byte { return appendInt(b, int64(at(i))) }
}

func appendInt(b []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(n)) }

func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) {
		f = math.NaN() // NaN has many bit patterns, which all count as the same value.
	}
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(f))
}

func appendBytes[S string | []byte](b []byte, s S) []byte {
	return append(appendInt(b, int64(len(s))), s...)
}
