package predicate

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
)

// Literal reads the text of a SQL value, without quotes, as a value of a
// primitive type. A timestamp without a zone is read in loc. A value that the
// type cannot hold is an error, but a float is rounded to the nearest.
func Literal(text string, typ iceberg.Type, loc *time.Location) (iceberg.Literal, error) {
	at, err := locate(text, typ, loc)
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid, "value of type %s: %w", typ, err)
	}
	if !at.exact {
		return nil, fault.Errorf(fault.ErrInvalid, "%s does not fit the type %s", show(text), typ)
	}
	return at.floor, nil
}

// A position is where a constant falls among the values of a type. Iceberg compares a column only
// with a literal of its own type, so for an int column, "i < 2.5" must become "i <= 2".
type position struct {
	floor iceberg.Literal // the greatest value not above the constant; nil if there is none
	exact bool            // floor is the constant
}

// rows selects the rows where "col op constant" is TRUE.
func (at position) rows(col column, op iceberg.Operation) expr {
	if !at.exact {
		switch {
		case op == iceberg.OpEQ || op == iceberg.OpNEQ || at.floor == nil:
			// Every value differs from the constant, and without a floor, every value is above it.
			return notNullAnd(col, rowsIf(holds(op, +1)))
		case holds(op, +1):
			op = iceberg.OpGT
		default:
			op = iceberg.OpLTEQ
		}
	}

	var e expr = iceberg.LiteralPredicate(op, col.ref(), at.floor)
	// As in Spark, NaN is greater than every other number.
	switch {
	case op == iceberg.OpEQ:
		return e
	case isFloat(col.typ) && holds(op, +1):
		e = iceberg.NewOr(e, iceberg.IsNaN(col.ref()))
	case isFloat(col.typ):
		e = iceberg.NewAnd(e, iceberg.NotNaN(col.ref()))
	}
	return notNullAnd(col, e)
}

func isFloat(typ iceberg.Type) bool {
	return typ.Equals(iceberg.PrimitiveTypes.Float32) || typ.Equals(iceberg.PrimitiveTypes.Float64)
}

// ordered says whether values of the type can be compared.
func ordered(typ iceberg.Type) bool {
	switch typ.(type) {
	case iceberg.NestedType, iceberg.VariantType, iceberg.UnknownType, iceberg.GeometryType, iceberg.GeographyType:
		return false
	default:
		return true
	}
}

func isNaN(lit iceberg.Literal) bool {
	switch f := lit.(type) {
	case iceberg.Float32Literal:
		return math.IsNaN(float64(f))
	case iceberg.Float64Literal:
		return math.IsNaN(float64(f))
	default:
		return false
	}
}

// locate finds where a constant falls among the values of a type. Times without a zone are read in loc.
func locate(v value, typ iceberg.Type, loc *time.Location) (position, error) {
	switch typ := typ.(type) {
	case iceberg.BooleanType:
		return locateBool(v)
	case iceberg.Int32Type:
		return locateInteger[iceberg.Int32Literal](v, 32)
	case iceberg.Int64Type:
		return locateInteger[iceberg.Int64Literal](v, 64)
	case iceberg.DecimalType:
		return locateDecimal(v, typ)
	case iceberg.Float32Type:
		return locateFloat32(v)
	case iceberg.Float64Type:
		f, err := asFloat(v, 64)
		return position{floor: iceberg.Float64Literal(f), exact: true}, err
	case iceberg.DateType:
		m, err := asDateTime(v)
		return amongIntegers[iceberg.DateLiteral](ticks(m.clock(loc), 24*time.Hour), 32), err
	case iceberg.TimeType:
		d, err := asTime(v)
		return amongIntegers[iceberg.TimeLiteral](big.NewRat(int64(d), int64(time.Microsecond)), 64), err
	case iceberg.TimestampType:
		m, err := asDateTime(v)
		return amongIntegers[iceberg.TimestampLiteral](ticks(m.clock(loc), time.Microsecond), 64), err
	case iceberg.TimestampTzType:
		m, err := asDateTime(v)
		return amongIntegers[iceberg.TimestampLiteral](ticks(m.instant(loc), time.Microsecond), 64), err
	case iceberg.TimestampNsType:
		m, err := asDateTime(v)
		return amongIntegers[iceberg.TimestampNsLiteral](ticks(m.clock(loc), time.Nanosecond), 64), err
	case iceberg.TimestampTzNsType:
		m, err := asDateTime(v)
		return amongIntegers[iceberg.TimestampNsLiteral](ticks(m.instant(loc), time.Nanosecond), 64), err
	default:
		lit, err := bytesLiteral(v, typ)
		return position{floor: lit, exact: true}, err
	}
}

// ticks is the time since the epoch, in the given unit.
func ticks(t time.Time, unit time.Duration) *big.Rat {
	nanos := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(int64(time.Second)))
	nanos.Add(nanos, big.NewInt(int64(t.Nanosecond())))
	return new(big.Rat).SetFrac(nanos, big.NewInt(int64(unit)))
}

// floorWithin returns the greatest integer from low to high that is not above n, or nil.
func floorWithin(n *big.Rat, low, high *big.Int) (floor *big.Int, exact bool) {
	floor = new(big.Int).Div(n.Num(), n.Denom())
	switch {
	case floor.Cmp(low) < 0:
		return nil, false
	case floor.Cmp(high) > 0:
		return high, false
	default:
		return floor, n.IsInt()
	}
}

type integerLiteral interface {
	~int32 | ~int64
	iceberg.Literal
}

// amongIntegers locates n among the signed integers of the given width.
func amongIntegers[L integerLiteral](n *big.Rat, bits int) position {
	high := int64(math.MaxInt64) >> (64 - bits)
	floor, exact := floorWithin(n, big.NewInt(-high-1), big.NewInt(high))
	if floor == nil {
		return position{}
	}
	return position{floor: L(floor.Int64()), exact: exact}
}

func locateInteger[L integerLiteral](v value, bits int) (position, error) {
	n, err := asNumber(v)
	if err != nil {
		return position{}, err
	}
	return amongIntegers[L](n, bits), nil
}

func locateBool(v value) (position, error) {
	text, ok := v.(string)
	if !ok {
		text = show(v)
	}
	switch strings.ToLower(text) {
	case "true", "1":
		return position{floor: iceberg.BoolLiteral(true), exact: true}, nil
	case "false", "0":
		return position{floor: iceberg.BoolLiteral(false), exact: true}, nil
	default:
		return position{}, fmt.Errorf("%s is neither TRUE nor FALSE", show(v))
	}
}

func locateDecimal(v value, typ iceberg.DecimalType) (position, error) {
	n, err := asNumber(v)
	if err != nil {
		return position{}, err
	}
	high := new(big.Int).Sub(pow10(typ.Precision()), big.NewInt(1))
	unscaled := new(big.Rat).Mul(n, new(big.Rat).SetInt(pow10(typ.Scale())))
	floor, exact := floorWithin(unscaled, new(big.Int).Neg(high), high)
	if floor == nil {
		return position{}, nil
	}
	lit := iceberg.DecimalLiteral{Val: decimal128.FromBigInt(floor), Scale: typ.Scale()}
	return position{floor: lit, exact: exact}, nil
}

func pow10(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// locateFloat32 compares as doubles, like Spark and MySQL: no float equals 0.1.
// A string is read as a float, so one equals '0.1'.
func locateFloat32(v value) (position, error) {
	wide, err := asFloat(v, 32)
	if err != nil {
		return position{}, err
	}
	narrow := float32(wide)
	if float64(narrow) > wide {
		narrow = math.Nextafter32(narrow, float32(math.Inf(-1)))
	}
	exact := float64(narrow) == wide || math.IsNaN(wide)
	return position{floor: iceberg.Float32Literal(narrow), exact: exact}, nil
}

// asFloat rounds a number to a double, and a string to a float of stringBits bits.
func asFloat(v value, stringBits int) (float64, error) {
	switch v := v.(type) {
	case *big.Rat:
		if f, _ := v.Float64(); !math.IsInf(f, 0) {
			return f, nil
		}
	case string:
		if f, err := strconv.ParseFloat(strings.TrimSpace(v), stringBits); err == nil {
			return f, nil
		}
	}
	return 0, fmt.Errorf("%s is not a number in its range", show(v))
}

// bytesLiteral converts a string or bytes to a literal of a type that holds either.
func bytesLiteral(v value, typ iceberg.Type) (iceberg.Literal, error) {
	raw, isBytes := v.([]byte)
	text, isText := v.(string)
	if isText {
		raw = []byte(text)
	} else if !isBytes {
		return nil, fmt.Errorf("%s is not a string; put it in quotes", show(v))
	}

	switch typ := typ.(type) {
	case iceberg.StringType:
		return iceberg.StringLiteral(raw), nil
	case iceberg.BinaryType:
		return iceberg.BinaryLiteral(raw), nil
	case iceberg.FixedType:
		if len(raw) != typ.Len() {
			return nil, fmt.Errorf("%s has %d bytes, not %d", show(v), len(raw), typ.Len())
		}
		return iceberg.FixedLiteral(raw), nil
	case iceberg.UUIDType:
		id, err := uuid.ParseBytes(raw)
		if isBytes {
			id, err = uuid.FromBytes(raw)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is not a UUID", show(v))
		}
		return iceberg.UUIDLiteral(id), nil
	default:
		return nil, errors.New("the type has no literals")
	}
}
