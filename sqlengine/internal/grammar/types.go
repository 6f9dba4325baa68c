package grammar

import (
	"math"
	"strings"

	"github.com/apache/iceberg-go"
)

var primitives = byName(map[iceberg.Type]string{
	iceberg.BooleanType{}:       "boolean bool",
	iceberg.Int32Type{}:         "int integer mediumint smallint short tinyint byte",
	iceberg.Int64Type{}:         "bigint long",
	iceberg.Float32Type{}:       "float",
	iceberg.Float64Type{}:       "double real",
	iceberg.DateType{}:          "date",
	iceberg.TimeType{}:          "time",
	iceberg.TimestampTzType{}:   "timestamp timestamp_ltz timestamptz",
	iceberg.TimestampType{}:     "timestamp_ntz datetime",
	iceberg.TimestampNsType{}:   "timestamp_ns",
	iceberg.TimestampTzNsType{}: "timestamptz_ns",
	iceberg.StringType{}:        "string varchar char text tinytext mediumtext longtext",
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

func startsType(t token) bool {
	return primitives[strings.ToLower(t.src)] != nil || t.is("decimal", "dec", "numeric", "fixed", "struct", "array", "map")
}

func (p *parser) newFieldID() int {
	p.lastFieldID++
	return p.lastFieldID
}

// appendField parses a column, or a field of a struct.
func (p *parser) appendField(fields []iceberg.NestedField, depth int) []iceberg.NestedField {
	field := iceberg.NestedField{ID: p.newFieldID(), Name: p.name("a column's name")}
	for _, other := range fields {
		if strings.EqualFold(other.Name, field.Name) {
			p.invalid("the column %q is declared twice", field.Name)
		}
	}
	p.accept(":")
	field.Type = p.dataType(field.Name, depth)
	for {
		switch {
		case p.accept("NOT", "NULL"):
			field.Required = true
		case p.accept("NULL"), p.accept("DEFAULT", "NULL"):
		case p.accept("COMMENT"):
			field.Doc = p.quotedText("a comment")
		default:
			p.refuseConstraint()
			return append(fields, field)
		}
	}
}

func (p *parser) dataType(column string, depth int) iceberg.Type {
	if depth > maxNesting {
		p.fail(tooComplex(maxNesting, "levels of nested types"))
	}
	var t iceberg.Type
	switch {
	case p.accept("STRUCT", "<"):
		s := &iceberg.StructType{}
		p.commaList(func() { s.FieldList = p.appendField(s.FieldList, depth+1) })
		t = s
	case p.accept("ARRAY", "<"):
		t = &iceberg.ListType{ElementID: p.newFieldID(), Element: p.dataType(column, depth+1)}
	case p.accept("MAP", "<"):
		m := &iceberg.MapType{KeyID: p.newFieldID(), ValueID: p.newFieldID(), KeyType: p.dataType(column, depth+1)}
		p.expect(",")
		m.ValueType = p.dataType(column, depth+1)
		t = m
	default:
		return p.primitiveType(column)
	}
	p.expect(">")
	return t
}

func (p *parser) primitiveType(column string) iceberg.Type {
	switch {
	case p.acceptAny("DECIMAL", "DEC", "NUMERIC"):
		return p.decimalType()
	case p.accept("FIXED", "("), p.accept("BINARY", "("):
		length := p.integer("the length", 1, math.MaxInt32)
		p.expect(")")
		return iceberg.FixedTypeOf(length)
	case p.accept("DOUBLE", "PRECISION"):
		return iceberg.Float64Type{}
	}
	name := strings.ToLower(p.name("a type"))
	t := primitives[name]
	if t == nil {
		p.unsupported("the type %q of column %q is not supported; the types are boolean, int, bigint, float, double, decimal(p,s), "+
			"date, time, timestamp, timestamp_ntz, string, uuid, binary, fixed(n), struct<>, array<> and map<>", name, column)
	}
	if p.accept("(") {
		t = p.sizedType(column, name, t)
		p.expect(")")
	}
	return t
}

// sizedType parses the number in varchar(20), int(11) or timestamp(3).
func (p *parser) sizedType(column, name string, t iceberg.Type) iceberg.Type {
	switch t.(type) {
	case iceberg.StringType, iceberg.BinaryType:
		n := p.integer("the length", 0, math.MaxInt32)
		p.warn("column %q: Iceberg has no %s(%d), so it is a %s of any length", column, name, n, t)
	case iceberg.Int32Type, iceberg.Int64Type:
		if p.integer("the display width", 1, 255) == 1 && name == "tinyint" {
			return iceberg.BooleanType{}
		}
	case iceberg.TimeType, iceberg.TimestampType, iceberg.TimestampTzType:
		if n := p.integer("the precision", 0, 6); n < 6 {
			p.warn("column %q: Iceberg has no %s(%d), so it keeps microseconds", column, name, n)
		}
	default:
		p.unsupported("the type %s of column %q takes no size", name, column)
	}
	return t
}

func (p *parser) decimalType() iceberg.Type {
	precision, scale := 10, 0
	if p.accept("(") {
		precision = p.integer("a decimal's precision", 1, 38)
		if p.accept(",") {
			scale = p.integer("a decimal's scale", 0, precision)
		}
		p.expect(")")
	}
	return iceberg.DecimalTypeOf(precision, scale)
}
