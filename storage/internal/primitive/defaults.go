package primitive

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
)

// MaxExactInteger is where a float64 stops being able to hold every integer.
const MaxExactInteger = 1 << 53

var errWrongShape = errors.New("it has the wrong shape")

// Absent returns the value that a field of any type has in the rows of a file that lacks it. That is its value in
// constants, which has the file's partition values by field id, or else its initial default, or else NULL.
func Absent(f iceberg.NestedField, constants map[int]any) (any, error) {
	if v, constant := constants[f.ID]; constant {
		return v, nil
	}
	stored := f.InitialDefault
	if stored == nil && holdsConstant(f, constants) {
		stored = map[string]any{} // A struct is not NULL if a field in it has a value.
	}

	v, err := parseDefault(f.Type, stored, constants)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "initial default %v is not a valid %s: %w", stored, f.Type, err)
	}
	return v, nil
}

// holdsConstant reports whether f, or a field under it, has a constant that is not NULL.
func holdsConstant(f iceberg.NestedField, constants map[int]any) bool {
	s, isStruct := f.Type.(*iceberg.StructType)
	if !isStruct {
		return constants[f.ID] != nil
	}
	return slices.ContainsFunc(s.FieldList, func(f iceberg.NestedField) bool { return holdsConstant(f, constants) })
}

// parseDefault reads what encoding/json made of a value in the form that the Iceberg spec calls JSON single-value
// serialization. A primitive may also be a Go value already.
func parseDefault(t iceberg.Type, stored any, constants map[int]any) (any, error) {
	if stored == nil {
		return nil, nil
	}
	switch t := t.(type) {
	case *iceberg.StructType:
		return parseStruct(t, stored, constants)
	case *iceberg.ListType:
		return parseList(t.Element, stored)
	case *iceberg.MapType:
		return parseMap(t, stored)
	}

	switch v := stored.(type) {
	case string:
		return parseText(t, v)
	case json.Number, int:
		return parseNumber(t, fmt.Sprint(v))
	case float64:
		return fromFloat(t, v)
	}
	return stored, nil
}

// parseStruct reads an object whose keys are field ids. The fields that it leaves out have their own defaults.
func parseStruct(t *iceberg.StructType, stored any, constants map[int]any) ([]any, error) {
	byID, ok := stored.(map[string]any)
	if !ok {
		return nil, errWrongShape
	}
	values := make([]any, len(t.FieldList))
	for i, f := range t.FieldList {
		if v, given := byID[strconv.Itoa(f.ID)]; given {
			f.InitialDefault = v
		}
		var err error
		values[i], err = Absent(f, constants)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func parseList(element iceberg.Type, stored any) ([]any, error) {
	items, ok := stored.([]any)
	if !ok {
		return nil, errWrongShape
	}
	values := make([]any, len(items))
	for i, item := range items {
		var err error
		values[i], err = parseDefault(element, item, nil)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// parseMap reads an object that has a list of keys and one of values.
func parseMap(t *iceberg.MapType, stored any) ([][2]any, error) {
	lists, _ := stored.(map[string]any) // Anything else lacks the lists.
	keys, err := parseList(t.KeyType, lists["keys"])
	if err != nil {
		return nil, err
	}
	values, err := parseList(t.ValueType, lists["values"])
	if err != nil {
		return nil, err
	}
	if len(keys) != len(values) {
		return nil, errWrongShape
	}

	pairs := make([][2]any, len(keys))
	for i := range pairs {
		pairs[i] = [2]any{keys[i], values[i]}
	}
	return pairs, nil
}

// fromFloat reads a JSON number that has been decoded as a float64.
func fromFloat(t iceberg.Type, v float64) (any, error) {
	switch t.(type) {
	case iceberg.Float32Type:
		return float32(v), nil
	case iceberg.Float64Type:
		return v, nil
	}
	if math.Abs(v) >= MaxExactInteger {
		return nil, errors.New("it is too large to be read exactly")
	}
	return parseNumber(t, strconv.FormatFloat(v, 'f', -1, 64))
}

// parseNumber reads a JSON number. For dates and times that is a count of days or time units, as iceberg-go writes.
func parseNumber(t iceberg.Type, s string) (any, error) {
	if fromInt(t, 0) == nil {
		return parseText(t, s)
	}
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return nil, err
	}
	return exactInt(t, n)
}

// exactInt is fromInt, but fails if the type is too narrow for n.
func exactInt(t iceberg.Type, n int64) (any, error) {
	v := fromInt(t, n)
	if kept, _ := Int(v); kept != n {
		return nil, strconv.ErrRange
	}
	return v, nil
}

// parseText reads a JSON string. A long that a float64 cannot hold is kept as one, too.
func parseText(t iceberg.Type, s string) (any, error) {
	switch t := t.(type) {
	case iceberg.Int64Type:
		return strconv.ParseInt(s, 10, 64)
	case iceberg.Float32Type:
		f, err := strconv.ParseFloat(s, 32)
		return float32(f), err
	case iceberg.Float64Type:
		return strconv.ParseFloat(s, 64)
	case iceberg.DateType:
		return parseTime(t, s, 24*time.Hour)
	case iceberg.TimeType:
		return parseTime(t, "1970-01-01T"+s, time.Microsecond)
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return parseTime(t, s, time.Microsecond)
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return parseTime(t, s, time.Nanosecond)
	case iceberg.UUIDType:
		return uuid.Parse(s)
	case iceberg.BinaryType, iceberg.FixedType:
		return hex.DecodeString(s)
	case iceberg.DecimalType:
		return parseDecimal(t, s)
	default:
		return s, nil
	}
}

func parseDecimal(t iceberg.DecimalType, s string) (any, error) {
	const decimalBits = 128
	r, ok := new(big.Rat).SetString(s)
	if !ok {
		return nil, strconv.ErrSyntax
	}
	multiplier := decimal128.GetScaleMultiplier(t.Scale()).BigInt()
	r.Mul(r, new(big.Rat).SetInt(multiplier))
	if !r.IsInt() || r.Num().BitLen() >= decimalBits {
		return nil, strconv.ErrRange
	}
	return iceberg.Decimal{Val: decimal128.FromBigInt(r.Num()), Scale: t.Scale()}, nil
}

// parseTime reads a date or a timestamp, as a value of type t that counts in unit.
func parseTime(t iceberg.Type, s string, unit time.Duration) (any, error) {
	at, err := parseISO(s)
	if err != nil {
		return nil, err
	}
	n := big.NewInt(at.Unix())
	n.Mul(n, big.NewInt(int64(time.Second)))
	n.Add(n, big.NewInt(int64(at.Nanosecond())))
	n.Div(n, big.NewInt(int64(unit)))
	if !n.IsInt64() {
		return nil, strconv.ErrRange
	}
	return exactInt(t, n.Int64())
}

// isoLayouts are forms of ISO 8601. Java leaves out seconds that are zero.
var isoLayouts = []string{
	time.DateOnly,
	"2006-01-02T15:04",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05",
	time.RFC3339,
}

// signedYear begins a date before the year 0 or after 9999.
var signedYear = regexp.MustCompile(`^[+-]\d{4,9}`)

// parseISO reads a time in any of isoLayouts. If none fits, it returns the error of the last.
func parseISO(s string) (at time.Time, err error) {
	// Go parses only years of four digits, so another is replaced by one that has the same calendar.
	const cycleYears = 400
	shift := 0
	if text := signedYear.FindString(s); text != "" {
		year, _ := strconv.Atoi(text) // The pattern admits only numbers.
		twin := 2000 + year%cycleYears
		shift = year - twin
		s = strconv.Itoa(twin) + s[len(text):]
	}

	for _, layout := range isoLayouts {
		at, err = time.Parse(layout, s)
		if err == nil {
			break
		}
	}
	return at.UTC().AddDate(shift, 0, 0), err
}
