package partition

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/primitive"
)

// A Tuple is one partition of one spec.
type Tuple struct {
	Spec   *Spec
	Values []any // one for each field of the spec
	// Key is the same for two tuples exactly if they are the same partition of the same spec.
	// It stays the same when a source column is widened, as from int to long.
	Key string
	// AsText says that the value of an untyped field has been turned into text, and so cannot be written back.
	AsText bool
}

// Tuple returns the partition with the given values by partition field id.
func (s *Spec) Tuple(byID map[int]any) (Tuple, error) {
	values := make([]any, len(s.Fields))
	asText := false
	for i, f := range s.Fields {
		v, ok := byID[f.FieldID]
		if !ok && !f.Void() {
			return Tuple{}, fmt.Errorf("partition field %s has no value", f.Name)
		}
		converted, err := primitive.As(f.Type, v)
		if err != nil && f.Untyped {
			asText = true
			converted, err = primitive.As(f.Type, fmt.Sprint(v))
		}
		if err != nil {
			return Tuple{}, fmt.Errorf("partition field %s: %w", f.Name, err)
		}
		values[i] = converted
	}
	t := s.tuple(values)
	t.AsText = asText
	return t, nil
}

func (s *Spec) tuple(values []any) Tuple {
	key := strconv.AppendInt(nil, int64(s.ID), 10)
	for _, v := range values {
		key = append(key, '/')
		key = appendKey(key, v)
	}
	return Tuple{Spec: s, Values: values, Key: string(key)}
}

// appendKey appends a value as text that does not depend on the width of its type.
func appendKey(key []byte, v any) []byte {
	if n, ok := primitive.Int(v); ok {
		return strconv.AppendInt(key, n, 10)
	}
	if f, ok := primitive.Float(v); ok {
		return strconv.AppendFloat(key, f, 'g', -1, 64)
	}
	switch v := v.(type) {
	case string:
		return strconv.AppendQuote(key, v)
	case iceberg.Decimal:
		return v.Val.BigInt().Append(key, 10)
	}
	return fmt.Append(key, v)
}

// ByID returns the values by partition field id.
func (t Tuple) ByID() map[int]any {
	byID := make(map[int]any, len(t.Values))
	for i, f := range t.Spec.Fields {
		byID[f.FieldID] = t.Values[i]
	}
	return byID
}

// Constants returns, by column id, the values that all rows of the partition share.
// Those are the values of its identity fields.
func (t Tuple) Constants() map[int]any {
	constants := map[int]any{}
	for i, f := range t.Spec.Fields {
		if f.Identity() {
			constants[f.Source.ID] = t.Values[i]
		}
	}
	return constants
}

// String names the partition for people: "day=2024-05-01/region=eu".
func (t Tuple) String() string {
	return t.join(func(s string) string { return s })
}

// Dir returns the partition's directory below the data directory. Nothing reads values
// back from a path, so a value that is too long for a file name is cut short.
func (t Tuple) Dir() string {
	const longest = 120
	return t.join(func(s string) string {
		s = url.QueryEscape(s)
		return s[:min(len(s), longest)]
	})
}

func (t Tuple) join(escape func(string) string) string {
	if t.Spec.Unpartitioned() {
		return ""
	}
	parts := make([]string, len(t.Values))
	for i, f := range t.Spec.Fields {
		parts[i] = escape(f.Name) + "=" + escape(f.Text(t.Values[i]))
	}
	return strings.Join(parts, "/")
}

// Text formats a value of the field for people.
func (f Field) Text(v any) string {
	if x, ok := primitive.Float(v); ok && (math.IsNaN(x) || math.IsInf(x, 0)) {
		return fmt.Sprint(x)
	}
	if d, ok := v.(iceberg.Date); ok && !f.Identity() {
		v = int32(d)
	}
	return f.Transform.ToHumanStrType(f.Type, v)
}
