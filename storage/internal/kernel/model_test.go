package kernel

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
)

// This file makes random schemas and rows, and says what reading a row under a
// later schema should give, without any of the kernel's code.

var (
	types      = iceberg.PrimitiveTypes
	primitives = []iceberg.Type{
		types.Bool, types.Int32, types.Int64, types.Float32, types.Float64, types.Date, types.Time,
		types.Timestamp, types.TimestampTz, iceberg.TimestampNsType{}, iceberg.TimestampTzNsType{},
		types.String, types.String, types.Binary, types.UUID, iceberg.FixedTypeOf(3), iceberg.FixedTypeOf(8),
		iceberg.DecimalTypeOf(7, 2), iceberg.DecimalTypeOf(15, 2), iceberg.DecimalTypeOf(25, 2),
	}
)

func field(id int, name string, t iceberg.Type) iceberg.NestedField {
	return iceberg.NestedField{ID: id, Name: name, Type: t}
}

func required(id int, name string, t iceberg.Type) iceberg.NestedField {
	return iceberg.NestedField{ID: id, Name: name, Type: t, Required: true}
}

type generator struct {
	*rand.Rand
	lastID int
	// distinct limits the different values of a column, and one in nulls is NULL.
	distinct uint64
	nulls    int
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 1)), distinct: 1 << 40, nulls: 5}
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) field(depth int) iceberg.NestedField {
	g.lastID++
	f := iceberg.NestedField{ID: g.lastID, Name: fmt.Sprintf("f%d", g.lastID), Required: g.oneIn(3)}
	switch kind := g.IntN(7); {
	case depth == 0 || kind > 2:
		f.Type = pick(g, primitives...)
	case kind == 0:
		f.Type = &iceberg.StructType{FieldList: g.fields(depth-1, 3)}
	case kind == 1:
		e := g.field(depth - 1)
		f.Type = &iceberg.ListType{ElementID: e.ID, Element: e.Type, ElementRequired: e.Required}
	default:
		k := g.field(0)
		v := g.field(depth - 1)
		f.Type = &iceberg.MapType{KeyID: k.ID, KeyType: k.Type, ValueID: v.ID, ValueType: v.Type}
	}
	return f
}

func (g *generator) fields(depth, most int) []iceberg.NestedField {
	fields := make([]iceberg.NestedField, 1+g.IntN(most))
	for i := range fields {
		fields[i] = g.field(depth)
	}
	return fields
}

// evolve drops, adds, renames, reorders, widens and relaxes fields.
func (g *generator) evolve(fields []iceberg.NestedField) []iceberg.NestedField {
	var out []iceberg.NestedField
	for _, f := range fields {
		if g.oneIn(6) {
			continue
		}
		if g.oneIn(5) {
			f.Name += "r"
		}
		f.Type = g.evolveType(f.Type, f.InitialDefault == nil)
		f.Required = f.Required && !g.oneIn(4)
		out = append(out, f)
	}
	for len(out) == 0 || g.oneIn(3) {
		f := g.field(1)
		if _, nested := f.Type.(iceberg.NestedType); !nested && g.oneIn(2) {
			f.InitialDefault = g.primitive(f.Type)
		}
		if isNaN(f.InitialDefault) || strings.Contains(fmt.Sprint(f.InitialDefault), "Inf") || f.Type.Equals(types.Binary) {
			f.InitialDefault = nil // JSON cannot hold them
		}
		f.Required = f.Required && f.InitialDefault != nil
		out = append(out, f)
	}
	g.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
	return out
}

func (g *generator) evolveType(t iceberg.Type, mayWiden bool) iceberg.Type {
	switch t := t.(type) {
	case *iceberg.StructType:
		return &iceberg.StructType{FieldList: g.evolve(t.FieldList)}
	case *iceberg.ListType:
		return &iceberg.ListType{ElementID: t.ElementID, Element: g.evolveType(t.Element, true), ElementRequired: t.ElementRequired && g.oneIn(2)}
	case *iceberg.MapType:
		return &iceberg.MapType{KeyID: t.KeyID, KeyType: t.KeyType, ValueID: t.ValueID, ValueType: g.evolveType(t.ValueType, true)}
	}
	if !mayWiden || g.oneIn(2) {
		return t
	}
	switch t := t.(type) {
	case iceberg.Int32Type:
		return types.Int64
	case iceberg.Float32Type:
		return types.Float64
	case iceberg.DateType:
		return pick[iceberg.Type](g, types.Timestamp, iceberg.TimestampNsType{})
	case iceberg.DecimalType:
		return iceberg.DecimalTypeOf(min(38, t.Precision()+pick(g, 1, 6, 20)), t.Scale())
	}
	return t
}

func (g *generator) rows(fields []iceberg.NestedField, n int) [][]any {
	rows := make([][]any, n)
	for i := range rows {
		rows[i] = g.record(fields)
	}
	return rows
}

func (g *generator) record(fields []iceberg.NestedField) []any {
	values := make([]any, len(fields))
	for i, f := range fields {
		values[i] = g.value(f)
	}
	return values
}

func (g *generator) value(f iceberg.NestedField) any {
	if !f.Required && g.oneIn(g.nulls) {
		return nil
	}
	switch t := f.Type.(type) {
	case *iceberg.StructType:
		return g.record(t.FieldList)
	case *iceberg.ListType:
		return g.record(slices.Repeat(t.Fields(), g.IntN(4)))
	case *iceberg.MapType:
		pairs := make([][2]any, g.IntN(3))
		for i := range pairs {
			pairs[i] = [2]any(g.record(t.Fields()))
		}
		return pairs
	}
	return g.primitive(f.Type)
}

func (g *generator) primitive(t iceberg.Type) any {
	r := &generator{Rand: rand.New(rand.NewPCG(g.Uint64N(g.distinct), 2))}
	n := int64(r.Uint64())
	switch t := t.(type) {
	case iceberg.BooleanType:
		return n&1 == 0
	case iceberg.Int32Type:
		return int32(n)
	case iceberg.Int64Type:
		return n
	case iceberg.Float32Type:
		return float32(r.float())
	case iceberg.Float64Type:
		return r.float()
	case iceberg.DateType:
		return iceberg.Date(n % 50_000)
	case iceberg.TimeType:
		return iceberg.Time(r.Int64N(86_400_000_000))
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.Timestamp(n >> 12)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return iceberg.TimestampNano(n)
	case iceberg.StringType:
		var s strings.Builder
		for range pick(r, 0, 1, 5, 17, 90) {
			s.WriteRune(pick(r, 'a', 'b', 'z', 'é', 0x7f, 0xd7ff, '😀', 0x10ffff))
		}
		return s.String()
	case iceberg.UUIDType:
		return uuid.UUID(r.bytes(16))
	case iceberg.FixedType:
		return r.bytes(t.Len())
	case iceberg.DecimalType:
		v := new(big.Int).Mul(big.NewInt(n), big.NewInt(r.Int64()))
		v.Rem(v, decimal128.GetScaleMultiplier(1+r.IntN(t.Precision())).BigInt())
		return iceberg.Decimal{Val: decimal128.FromBigInt(v), Scale: t.Scale()}
	}
	return r.bytes(pick(r, 0, 1, 5, 17, 90))
}

func (g *generator) float() float64 {
	if g.oneIn(20) {
		return pick(g, math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1))
	}
	return g.NormFloat64()
}

func (g *generator) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = pick[byte](g, 0, 1, 0x7f, 0x80, 0xff, 0xff)
	}
	return b
}

// project reads values of the fields from as the fields to.
func project(values []any, from, to []iceberg.NestedField) []any {
	out := make([]any, len(to))
	for i, f := range to {
		out[i] = f.InitialDefault
		if j := slices.IndexFunc(from, func(old iceberg.NestedField) bool { return old.ID == f.ID }); j >= 0 {
			out[i] = projectValue(values[j], from[j].Type, f.Type)
		}
	}
	return out
}

func projectValue(v any, from, to iceberg.Type) any {
	if v == nil {
		return nil
	}
	switch to := to.(type) {
	case *iceberg.StructType:
		return project(v.([]any), from.(iceberg.NestedType).Fields(), to.FieldList)
	case *iceberg.ListType:
		list := []any{}
		for _, e := range v.([]any) {
			list = append(list, projectValue(e, from.(*iceberg.ListType).Element, to.Element))
		}
		return list
	case *iceberg.MapType:
		pairs := [][2]any{}
		for _, p := range v.([][2]any) {
			pairs = append(pairs, [2]any(project(p[:], from.(iceberg.NestedType).Fields(), to.Fields())))
		}
		return pairs
	}
	switch v := v.(type) {
	case int32:
		if to.Equals(types.Int64) {
			return int64(v)
		}
	case float32:
		if to.Equals(types.Float64) {
			return float64(v)
		}
	case iceberg.Date:
		if to.Equals(types.Timestamp) {
			return iceberg.Timestamp(v) * 86_400e6
		} else if to.Equals(iceberg.TimestampNsType{}) {
			return iceberg.TimestampNano(v) * 86_400e9
		}
	}
	return v
}

func isNaN(v any) bool {
	switch v := v.(type) {
	case float32:
		return math.IsNaN(float64(v))
	case float64:
		return math.IsNaN(v)
	}
	return false
}

// compareValues orders two values of a type as Iceberg's bounds do.
func compareValues(a, b any) int {
	switch a := a.(type) {
	case bool:
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	case float32:
		return compareValues(float64(a), float64(b.(float32)))
	case float64:
		return cmp.Or(cmp.Compare(a, b.(float64)), compareValues(!math.Signbit(a), !math.Signbit(b.(float64))))
	case string:
		return strings.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case uuid.UUID:
		return strings.Compare(a.String(), b.(uuid.UUID).String())
	case iceberg.Decimal:
		return a.Val.Cmp(b.(iceberg.Decimal).Val)
	}
	return cmp.Compare(reflect.ValueOf(a).Int(), reflect.ValueOf(b).Int())
}
