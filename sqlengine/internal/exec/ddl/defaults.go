package ddl

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/sqlengine/internal/exec"
	"github.com/sinter/sinter/sqlengine/internal/exec/query"
	"github.com/sinter/sinter/sqlengine/internal/grammar"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// withDefaults returns a copy of fields in which they, and the fields inside them, have their write
// defaults. That is Iceberg's name for the value that a new row gets if it leaves a column out.
func withDefaults(
	env *exec.Env, fields []iceberg.NestedField, defaults map[int]grammar.Expr,
) ([]iceberg.NestedField, error) {
	fields = slices.Clone(fields)
	for i, f := range fields {
		v, err := defaultValue(env, f, defaults[f.ID])
		if err != nil {
			return nil, err
		}
		fields[i].WriteDefault = v

		if nested, ok := f.Type.(iceberg.NestedType); ok {
			inner, err := withDefaults(env, nested.Fields(), defaults)
			if err != nil {
				return nil, err
			}
			fields[i].Type = withFields(nested, inner)
		}
	}
	return fields, nil
}

// withFields returns a copy of a list, map or struct type that has other fields inside.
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
	default:
		return &iceberg.StructType{FieldList: fields}
	}
}

// defaultValue evaluates a field's DEFAULT, if it has one, to the form that a metadata file holds.
func defaultValue(env *exec.Env, f iceberg.NestedField, constant grammar.Expr) (any, error) {
	if constant == "" {
		return nil, nil
	}
	switch f.Type.(type) {
	case iceberg.NestedType, iceberg.VariantType:
		return nil, exec.Unsupported("column %s: a struct, array, map or variant cannot have a DEFAULT", f.Name)
	}
	if shape.KindOf(f.Type) != shape.None {
		return nil, exec.Unsupported("column %s: a geometry or geography cannot have a DEFAULT", f.Name)
	}

	v, err := query.Evaluate(env, constant)
	if err != nil {
		return nil, err
	}
	stored, err := value.FromSQL(env.Ctx, f.Type, v, env.Zone)
	if err != nil {
		return nil, fmt.Errorf("the DEFAULT of column %s: %w", f.Name, err)
	}
	encoded := jsonValue(f.Type, stored)
	if n, ok := encoded.(float64); ok && (math.IsNaN(n) || math.IsInf(n, 0)) {
		return nil, fault.Errorf(fault.ErrInvalid, "the DEFAULT of column %s must be a finite number", f.Name)
	}
	return encoded, nil
}

// jsonValue returns a stored value in Iceberg's JSON form for single values, as encoding/json would decode it.
func jsonValue(t iceberg.Type, v any) any {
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
		if math.Abs(float64(v)) >= 1<<53 {
			return strconv.FormatInt(v, 10) // A float64 would round it.
		}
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
