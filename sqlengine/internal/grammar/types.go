package grammar

import (
	"math"
	"strings"

	"github.com/apache/iceberg-go"
)

// primitives maps the names that MySQL, Spark and Iceberg have for a type to the Iceberg type.
var primitives = byName(map[iceberg.Type]string{
	iceberg.BooleanType{}:       "boolean bool",
	iceberg.Int32Type{}:         "int integer mediumint smallint short tinyint byte year",
	iceberg.Int64Type{}:         "bigint long",
	iceberg.Float32Type{}:       "float float4",
	iceberg.Float64Type{}:       "double real float8",
	iceberg.DateType{}:          "date",
	iceberg.TimeType{}:          "time",
	iceberg.TimestampTzType{}:   "timestamp timestamp_ltz timestamptz",
	iceberg.TimestampType{}:     "timestamp_ntz datetime",
	iceberg.TimestampNsType{}:   "timestamp_ns",
	iceberg.TimestampTzNsType{}: "timestamptz_ns",
	iceberg.StringType{}:        "string varchar char character nvarchar nchar text tinytext mediumtext longtext",
	iceberg.VariantType{}:       "variant",
	iceberg.UUIDType{}:          "uuid",
	iceberg.BinaryType{}:        "binary varbinary blob tinyblob mediumblob longblob",
})

func byName(spellings map[iceberg.Type]string) map[string]iceberg.Type {
	types := map[string]iceberg.Type{}
	for t, names := range spellings {
		for name := range strings.FieldsSeq(names) {
			types[name] = t
		}
	}
	return types
}

// otherTypeWords start the types that primitives lacks.
var otherTypeWords = []string{
	"decimal", "dec", "numeric", "fixed", "struct", "array", "map", "enum", "set", "json", "bit",
	"geometry", "geography",
}

func startsType(t token) bool {
	return primitives[strings.ToLower(t.Text)] != nil || t.Is(otherTypeWords...)
}

// dataType parses the type of a column. The depth is the number of types that enclose it.
func (p *parser) dataType(column string, depth int) iceberg.Type {
	if depth > maxNesting {
		p.fail(tooComplex(maxNesting, "levels of nested types"))
	}
	switch {
	case p.accept("STRUCT", "<"):
		return p.structType(depth + 1)
	case p.accept("ARRAY", "<"):
		return p.listType(column, depth+1)
	case p.accept("MAP", "<"):
		return p.mapType(column, depth+1)
	default:
		return p.primitiveType(column)
	}
}

// structType parses what follows "STRUCT<".
func (p *parser) structType(depth int) iceberg.Type {
	t := &iceberg.StructType{}
	if !p.peek(0).Is(">") {
		p.commaList(func() {
			field := p.field(depth)
			t.FieldList = p.appendField(t.FieldList, field.NestedField)
		})
	}
	p.expect(">")
	return t
}

// listType parses what follows "ARRAY<".
func (p *parser) listType(column string, depth int) iceberg.Type {
	t := &iceberg.ListType{ElementID: p.newFieldID()}
	t.Element = p.dataType(column, depth)
	t.ElementRequired = p.accept("NOT", "NULL")
	p.expect(">")
	return t
}

// mapType parses what follows "MAP<".
func (p *parser) mapType(column string, depth int) iceberg.Type {
	t := &iceberg.MapType{KeyID: p.newFieldID(), ValueID: p.newFieldID()}
	t.KeyType = p.dataType(column, depth)
	p.expect(",")
	t.ValueType = p.dataType(column, depth)
	t.ValueRequired = p.accept("NOT", "NULL")
	p.expect(">")
	return t
}

func (p *parser) primitiveType(column string) iceberg.Type {
	switch {
	case p.acceptAny("DECIMAL", "DEC", "NUMERIC"):
		return p.signedness(column, "decimal", p.decimalType())
	case p.accept("FIXED", "("), p.accept("BINARY", "("):
		length := p.integer("the length", 1, math.MaxInt32)
		p.expect(")")
		return iceberg.FixedTypeOf(length)
	case p.accept("BIT"):
		return p.bitType(column)
	case p.accept("GEOMETRY"):
		return p.geometryType(column)
	case p.accept("GEOGRAPHY"):
		return p.geographyType(column)
	case p.accept("JSON"):
		p.warn("column %q: Iceberg has no json, so it is a string that takes any text", column)
		return iceberg.StringType{}
	case p.acceptAny("ENUM", "SET"):
		p.list(func() { p.quotedText("a value") })
		p.warn("column %q: Iceberg has no enum or set, so it is a string that takes any text and sorts as text",
			column)
		return iceberg.StringType{}
	}

	name := strings.ToLower(p.name("a type"))
	t := primitives[name]
	if t == nil {
		p.unsupported("the type %q of column %q is not supported; the types are boolean, int, bigint, "+
			"float, double, decimal(p,s), date, time, timestamp, timestamp_ntz, string, uuid, binary, "+
			"fixed(n), variant, geometry, geography, struct<>, array<> and map<>", name, column)
	}
	p.acceptAny("PRECISION", "VARYING")
	if p.accept("(") {
		t = p.sizedType(column, name, t)
		p.expect(")")
	}

	if name == "timestamp" {
		switch {
		case p.accept("WITHOUT", "TIME", "ZONE"):
			return iceberg.TimestampType{}
		case p.accept("WITH", "TIME", "ZONE"), p.accept("WITH", "LOCAL", "TIME", "ZONE"):
			return t
		}
	}
	return p.signedness(column, name, t)
}

// signedness parses SIGNED, UNSIGNED and ZEROFILL. It widens an unsigned type to the next that holds all its values.
func (p *parser) signedness(column, name string, t iceberg.Type) iceberg.Type {
	unsigned := !p.accept("SIGNED") && p.accept("UNSIGNED")
	if p.accept("ZEROFILL") {
		p.warn("column %q: ZEROFILL is ignored", column)
		unsigned = true // In MySQL, ZEROFILL implies UNSIGNED.
	}
	if !unsigned {
		return t
	}

	switch name {
	case "int", "integer":
		t = iceberg.Int64Type{}
	case "bigint", "long":
		t = unsignedLong
	}
	p.warn("column %q: Iceberg has no unsigned types, so it is a %s that also takes negative numbers", column, t)
	return t
}

// unsignedLong is the smallest Iceberg type that holds every unsigned 64-bit number.
var unsignedLong = iceberg.DecimalTypeOf(20, 0)

// bitType parses what follows BIT.
func (p *parser) bitType(column string) iceberg.Type {
	bits := 1
	if p.accept("(") {
		bits = p.integer("the number of bits", 1, 64)
		p.expect(")")
	}

	var t iceberg.Type
	switch bits {
	case 1:
		return iceberg.BooleanType{}
	case 64:
		t = unsignedLong
	default:
		t = iceberg.Int64Type{}
	}
	p.warn("column %q: Iceberg has no bit(%d), so it is a %s", column, bits, t)
	return t
}

// sizedType parses the number in varchar(20), int(11) or timestamp(3).
func (p *parser) sizedType(column, name string, t iceberg.Type) iceberg.Type {
	switch t.(type) {
	case iceberg.StringType, iceberg.BinaryType:
		n := p.integer("the length", 0, math.MaxInt32)
		p.warn("column %q: Iceberg has no %s(%d), so it is a %s of any length", column, name, n, t)
	case iceberg.Int32Type, iceberg.Int64Type:
		width := p.integer("the display width", 1, 255)
		if name == "tinyint" && width == 1 { // This is how MySQL spells a boolean.
			return iceberg.BooleanType{}
		}
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType:
		if n := p.integer("the precision", 0, 6); n < 6 {
			p.warn("column %q: Iceberg has no %s(%d), so it keeps microseconds", column, name, n)
		}
	case iceberg.Float32Type, iceberg.Float64Type:
		const floatBits = 24
		n := p.integer("the precision", 0, 255)
		if p.accept(",") {
			scale := p.integer("the scale", 0, n)
			p.warn("column %q: Iceberg has no %s(%d,%d), so values are not rounded", column, name, n, scale)
		} else if n > floatBits {
			return iceberg.Float64Type{}
		}
	default:
		p.unsupported("the type %s of column %q takes no size", name, column)
	}
	return t
}

// decimalType parses "[(precision [, scale])]", with MySQL's defaults.
func (p *parser) decimalType() iceberg.Type {
	precision := 10
	scale := 0
	if p.accept("(") {
		precision = p.integer("a decimal's precision", 1, 38)
		if p.accept(",") {
			scale = p.integer("a decimal's scale", 0, precision)
		}
		p.expect(")")
	}
	return iceberg.DecimalTypeOf(precision, scale)
}
