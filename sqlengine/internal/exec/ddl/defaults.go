package session

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// withDefaults returns a copy of fields in which they, and the fields inside them, have their write defaults.
func (x *execution) withDefaults(fields []iceberg.NestedField, defaults map[int]grammar.Expr) ([]iceberg.NestedField, error) {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		var err error
		if f.WriteDefault, err = x.defaultValue(*f, defaults[f.ID]); err != nil {
			return nil, err
		}
		nested, ok := f.Type.(iceberg.NestedType)
		if !ok {
			continue
		}
		inner, err := x.withDefaults(nested.Fields(), defaults)
		if err != nil {
			return nil, err
		}
		f.Type = withFields(nested, inner)
	}
	return fields, nil
}

func withFields(t iceberg.NestedType, fields []iceberg.NestedField) iceberg.Type {
	switch t := t.(type) {
	case *iceberg.ListType:
		list := *t
		list.Element = fields[0].Type
		return &list
	case *iceberg.MapType:
		m := *t
		m.KeyType = fields[0].Type
		m.ValueType = fields[1].Type
		return &m
	}
	return &iceberg.StructType{FieldList: fields}
}

// defaultValue returns a constant as a metadata file holds it for a field.
func (x *execution) defaultValue(f iceberg.NestedField, constant grammar.Expr) (any, error) {
	if constant == "" {
		return nil, nil
	}
	if _, nested := f.Type.(iceberg.NestedType); nested {
		return nil, unsupported("column %s: a struct, array or map cannot have a DEFAULT", f.Name)
	}
	v, err := x.evaluate(constant)
	if err != nil {
		return nil, err
	}
	stored, err := value.FromSQL(x.ctx, f.Type, v[0], x.zone)
	if err != nil {
		return nil, fmt.Errorf("the DEFAULT of column %s: %w", f.Name, err)
	}
	encoded := singleValue(f.Type, stored)
	if n, ok := encoded.(float64); ok && (math.IsNaN(n) || math.IsInf(n, 0)) {
		return nil, fault.Errorf(fault.ErrInvalid, "the DEFAULT of column %s must be a finite number", f.Name)
	}
	return encoded, nil
}

// singleValue is Iceberg's JSON form of a stored value, as encoding/json would decode it.
func singleValue(t iceberg.Type, v any) any {
	layout := "2006-01-02T15:04:05.999999999"
	if value.Zoned(t) {
		layout += "-07:00"
	}
	switch v := v.(type) {
	case nil, bool, float64, string:
		return v
	case int32:
		return float64(v)
	case int64:
		return float64(v)
	case float32:
		return float64(v)
	case []byte:
		return strings.ToUpper(hex.EncodeToString(v))
	case iceberg.Date:
		return v.ToTime().Format(time.DateOnly)
	case iceberg.Time:
		return time.UnixMicro(int64(v)).UTC().Format("15:04:05.999999")
	case iceberg.Timestamp:
		return time.UnixMicro(int64(v)).UTC().Format(layout)
	case iceberg.TimestampNano:
		return time.Unix(0, int64(v)).UTC().Format(layout)
	}
	return value.Text(value.ToSQL(t, v, time.UTC))
}

// defaultText undoes defaultValue.
func defaultText(f iceberg.NestedField) grammar.Expr {
	switch f.Type.(type) {
	case iceberg.BinaryType, iceberg.FixedType:
		if b, err := hex.DecodeString(value.Text(f.WriteDefault)); err == nil {
			return grammar.Expr("x'" + hex.EncodeToString(b) + "'")
		}
	case iceberg.BooleanType:
		if f.WriteDefault == true {
			return "'1'"
		}
		return "'0'"
	}
	return grammar.Expr(sqltext.OneLineString(value.Text(f.WriteDefault)))
}
