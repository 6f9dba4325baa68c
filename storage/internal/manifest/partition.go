package manifest

import (
	"bytes"
	"fmt"
	"math"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/primitive"
)

// takePartition converts an entry's partition for encodePartition, and adds it
// to the manifest's ranges.
func (w *Writer) takePartition(byID map[int]any) error {
	w.values = w.values[:0]
	for i, f := range w.fields {
		v, err := primitive.As(f.Type, byID[f.FieldID])
		if err != nil {
			return err
		}
		w.ranges[i].add(v)
		if f.size > 0 && v != nil {
			if v, err = toFixed(v, f.size); err != nil {
				return err
			}
		}
		w.values = append(w.values, v)
	}
	return nil
}

func toFixed(v any, size int) ([]byte, error) {
	b, err := primitive.Encode(v)
	if d, ok := v.(iceberg.Decimal); ok && len(b) < size {
		var sign byte
		if d.Val.Sign() < 0 {
			sign = 0xff
		}
		b = append(bytes.Repeat([]byte{sign}, size-len(b)), b...)
	}
	if err == nil && len(b) != size {
		err = fmt.Errorf("a value of %d bytes does not fit a field of %d", len(b), size)
	}
	return b, err
}

func (w *Writer) encodePartition() {
	for i, v := range w.values {
		if !w.out.Present(v != nil) {
			continue
		}
		switch v := v.(type) {
		case bool:
			w.out.Bool(v)
		case float32:
			w.out.Float(v)
		case float64:
			w.out.Double(v)
		case string:
			w.out.String(v)
		case []byte:
			if w.fields[i].size > 0 {
				w.out.Fixed(v)
			} else {
				w.out.Bytes(v)
			}
		default:
			n, _ := primitive.Int(v)
			w.out.Long(n)
		}
	}
}

type valueRange struct {
	hasNull, hasNaN bool
	lower, upper    any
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

// less puts -0 before 0, as Java does.
func less(a, b any) bool {
	if x, ok := primitive.Float(a); ok {
		y, _ := primitive.Float(b)
		return x < y || x == y && math.Signbit(x) && !math.Signbit(y)
	}
	return primitive.Compare(a, b) < 0
}

func (r *valueRange) summary() (s Summary, err error) {
	s = Summary{HasNull: r.hasNull, HasNaN: &r.hasNaN}
	if r.lower != nil {
		if s.Lower, err = primitive.Encode(r.lower); err == nil {
			s.Upper, err = primitive.Encode(r.upper)
		}
	}
	return s, err
}

// OrderClass returns a key that files must share to share a manifest. Readers
// disagree on whether the halves of a UUID are signed, and a range is right for
// all of them only if its values have the same signs.
func OrderClass(partition []any) (class string) {
	for _, v := range partition {
		if id, ok := v.(uuid.UUID); ok {
			class += fmt.Sprint(id[0]>>7, id[8]>>7)
		}
		class += ","
	}
	return class
}
