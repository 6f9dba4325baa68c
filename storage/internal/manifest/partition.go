package manifest

import (
	"bytes"
	"fmt"
	"math"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// valuesOf returns a partition's values with the types of the encoder's fields, which may be wider.
func (c *Encoder) valuesOf(part partition.Tuple) ([]any, error) {
	byID := part.ByID()
	values := make([]any, len(c.fields))
	for i, f := range c.fields {
		v, err := primitive.As(f.Type, byID[f.FieldID])
		if err != nil {
			return nil, err
		}
		values[i] = v
	}
	return values, nil
}

// toFixed encodes a UUID or a decimal in exactly size bytes.
func toFixed(v any, size int) ([]byte, error) {
	b, err := primitive.Encode(v)
	if err != nil {
		return nil, err
	}
	// A decimal comes in as few bytes of two's complement as it needs, so we extend its sign.
	if d, ok := v.(iceberg.Decimal); ok && len(b) < size {
		var sign byte
		if d.Val.Sign() < 0 {
			sign = 0xff
		}
		b = append(bytes.Repeat([]byte{sign}, size-len(b)), b...)
	}
	if len(b) != size {
		return nil, fmt.Errorf("a value of %d bytes does not fit a field of %d", len(b), size)
	}
	return b, nil
}

// encode appends a value of the field.
func (f partitionField) encode(out *avro.Encoder, v any) error {
	if !out.Present(v != nil) {
		return nil
	}
	if f.fixedSize > 0 {
		b, err := toFixed(v, f.fixedSize)
		out.Fixed(b)
		return err
	}

	switch v := v.(type) {
	case bool:
		out.Bool(v)
	case float32:
		out.Float(v)
	case float64:
		out.Double(v)
	case string:
		out.String(v)
	case []byte:
		out.Bytes(v)
	default:
		n, _ := primitive.Int(v)
		out.Long(n)
	}
	return nil
}

// A valueRange collects the Summary of one partition field.
type valueRange struct {
	hasNull      bool
	hasNaN       bool
	lower, upper any // nil until there is a value that is neither NULL nor NaN
}

func (r *valueRange) add(v any) {
	switch {
	case v == nil:
		r.hasNull = true
	case primitive.IsNaN(v):
		r.hasNaN = true
	case r.lower == nil:
		r.lower = v
		r.upper = v
	case less(v, r.lower):
		r.lower = v
	case less(r.upper, v):
		r.upper = v
	}
}

// less orders two values. Unlike primitive.Compare, it puts -0.0 before 0.0, as Java does.
func less(a, b any) bool {
	x, isFloat := primitive.Float(a)
	if !isFloat {
		return primitive.Compare(a, b) < 0
	}
	y, _ := primitive.Float(b)
	if x == y {
		return math.Signbit(x) && !math.Signbit(y)
	}
	return x < y
}

func (r *valueRange) summary() (Summary, error) {
	if r.lower == nil {
		return Summary{HasNull: r.hasNull, HasNaN: &r.hasNaN}, nil
	}
	lower, err := primitive.Encode(r.lower)
	if err != nil {
		return Summary{}, err
	}
	upper, err := primitive.Encode(r.upper)
	if err != nil {
		return Summary{}, err
	}
	return Summary{HasNull: r.hasNull, HasNaN: &r.hasNaN, Lower: lower, Upper: upper}, nil
}

// OrderClass returns a key for a file's partition values. Only files with the same key may share
// a manifest. Readers disagree on whether the two halves of a UUID are signed, so a manifest's
// range of UUIDs is right for all of them only if its values have the same two sign bits.
func OrderClass(partition []any) string {
	var class string
	for _, v := range partition {
		if id, ok := v.(uuid.UUID); ok {
			class += fmt.Sprint(id[0]>>7, id[8]>>7)
		}
		class += ","
	}
	return class
}
