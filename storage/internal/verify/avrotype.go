package verify

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/avro"
)

// An avroType is a type of an Avro file, in two forms: a plain one for the library to decode, and Arrow's.
//
// The plain form has the same bytes as the file's. It has no logical types, so that no value is rounded on the way,
// and its maps are arrays of pairs, so that they keep their order.
type avroType struct {
	plain any // as JSON
	field arrow.Field
	// key is the name of a record's field in the plain form.
	key string
	// children are the fields of a record, or the element of an array.
	children []*avroType
	symbols  []any // of an enum
}

// An object is one of JSON.
type object = map[string]any

// An avroParser holds what parseAvroType has seen so far.
type avroParser struct {
	named  map[string]definition // by full name
	types  int                   // how many it has named in the plain form
	hasIDs bool
}

// A definition is the JSON of a named type, and the namespace that it stands in.
type definition struct {
	tree      object
	namespace string
}

// parseAvroType parses the schema of a file's records, and reports whether it has any of Iceberg's ids.
func parseAvroType(schema []byte) (_ *avroType, hasIDs bool, err error) {
	var tree any
	if err := json.Unmarshal(schema, &tree); err != nil {
		return nil, false, err
	}
	p := avroParser{named: map[string]definition{}}
	t, err := p.parse(tree, "")
	return t, p.hasIDs, err
}

func (t *avroType) plainSchema() (*avro.Schema, error) {
	text, err := json.Marshal(t.plain)
	if err != nil {
		return nil, err
	}
	return avro.Parse(string(text))
}

// arrowTypes has Arrow's type for each primitive type of Avro, alone or with a logical type.
var arrowTypes = map[string]arrow.DataType{
	"null":                        arrow.Null,
	"boolean":                     arrow.FixedWidthTypes.Boolean,
	"int":                         arrow.PrimitiveTypes.Int32,
	"long":                        arrow.PrimitiveTypes.Int64,
	"float":                       arrow.PrimitiveTypes.Float32,
	"double":                      arrow.PrimitiveTypes.Float64,
	"string":                      arrow.BinaryTypes.String,
	"bytes":                       arrow.BinaryTypes.Binary,
	"int date":                    arrow.FixedWidthTypes.Date32,
	"int time-millis":             arrow.FixedWidthTypes.Time32ms,
	"long time-micros":            arrow.FixedWidthTypes.Time64us,
	"long timestamp-millis":       arrow.FixedWidthTypes.Timestamp_ms,
	"long timestamp-micros":       arrow.FixedWidthTypes.Timestamp_us,
	"long timestamp-nanos":        arrow.FixedWidthTypes.Timestamp_ns,
	"long local-timestamp-millis": arrow.FixedWidthTypes.Timestamp_ms,
	"long local-timestamp-micros": arrow.FixedWidthTypes.Timestamp_us,
	"long local-timestamp-nanos":  arrow.FixedWidthTypes.Timestamp_ns,
}

func (p *avroParser) parse(tree any, namespace string) (*avroType, error) {
	switch tree := tree.(type) {
	case []any:
		return p.union(tree, namespace)
	case object:
		return p.object(tree, namespace)
	case string:
		if typ := arrowTypes[tree]; typ != nil {
			return newAvroType(tree, typ), nil
		}
		for _, name := range []string{namespace + "." + tree, tree, "." + tree} {
			if d, found := p.named[name]; found {
				return p.object(d.tree, d.namespace)
			}
		}
	}
	return nil, fmt.Errorf("its schema has the unknown type %v", tree)
}

func newAvroType(plain any, typ arrow.DataType, children ...*avroType) *avroType {
	return &avroType{plain: plain, field: arrow.Field{Type: typ, Nullable: true}, children: children}
}

// union returns the type of the one branch that is not null. No column can be read from a union of several such,
// so that has only NULLs. Each of its branches is put into a record, since two of them may have one plain form.
func (p *avroParser) union(branches []any, namespace string) (*avroType, error) {
	var plain, wrapped []any
	var present []*avroType
	for _, branch := range branches {
		t, err := p.parse(branch, namespace)
		if err != nil {
			return nil, err
		}
		plain = append(plain, t.plain)
		wrapped = append(wrapped, p.record(new(*t)).plain)
		if t.field.Type != arrow.Null {
			present = append(present, t)
		}
	}
	if len(present) != 1 {
		return newAvroType(wrapped, arrow.Null), nil
	}
	present[0].plain = plain
	return present[0], nil
}

func (p *avroParser) object(tree object, namespace string) (t *avroType, err error) {
	p.hasIDs = p.hasIDs || tree["element-id"] != nil || tree["key-id"] != nil || tree["value-id"] != nil
	switch tree["type"] {
	case "record", "error", "fixed", "enum":
		t, err = p.define(tree, namespace)
	case "array":
		t, err = p.list(tree["items"], namespace)
	case "map":
		pair := []any{object{"name": "key", "type": "string"}, object{"name": "value", "type": tree["values"]}}
		t, err = p.fields(pair, namespace)
		if err == nil {
			t = listOf(t)
		}
	default:
		t, err = p.parse(tree["type"], namespace)
	}
	if err != nil {
		return nil, err
	}

	logical := fmt.Sprint(tree["type"], " ", tree["logicalType"])
	if typ := arrowTypes[logical]; typ != nil {
		t.field.Type = typ
	}
	if logical == "bytes decimal" || logical == "fixed decimal" {
		scale, _ := tree["scale"].(float64)
		t.field.Type = &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: int32(scale)}
	}
	return t, nil
}

// define parses a named type. The name is known only afterwards, so no type can contain itself.
func (p *avroParser) define(tree object, outer string) (t *avroType, err error) {
	namespace, given := tree["namespace"].(string)
	if !given {
		namespace = outer
	}
	name, _ := tree["name"].(string)
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	}

	switch tree["type"] {
	case "fixed":
		t = newAvroType(object{"type": "fixed", "name": p.nextName(), "size": tree["size"]}, arrow.BinaryTypes.Binary)
	case "enum":
		t = newAvroType("int", arrow.BinaryTypes.String)
		t.symbols, _ = tree["symbols"].([]any)
	default:
		fields, _ := tree["fields"].([]any)
		t, err = p.fields(fields, namespace)
	}
	p.named[namespace+"."+name] = definition{tree: tree, namespace: outer}
	return t, err
}

func (p *avroParser) nextName() string {
	p.types++
	return "t" + strconv.Itoa(p.types)
}

func (p *avroParser) list(items any, namespace string) (*avroType, error) {
	element, err := p.parse(items, namespace)
	if err != nil {
		return nil, err
	}
	return listOf(element), nil
}

func listOf(element *avroType) *avroType {
	return newAvroType(object{"type": "array", "items": element.plain}, arrow.ListOf(element.field.Type), element)
}

// fields parses the fields of a record.
func (p *avroParser) fields(fields []any, namespace string) (*avroType, error) {
	var children []*avroType
	for _, tree := range fields {
		field, _ := tree.(object)
		child, err := p.parse(field["type"], namespace)
		if err != nil {
			return nil, err
		}
		child.field.Name, _ = field["name"].(string)
		if id := field["field-id"]; id != nil {
			p.hasIDs = true
			child.field.Metadata = arrow.MetadataFrom(map[string]string{fieldIDKey: formatID(id)})
		}
		children = append(children, child)
	}
	return p.record(children...), nil
}

// formatID returns an id, which may be a number or text, as text.
func formatID(id any) string {
	if n, isNumber := id.(float64); isNumber {
		return strconv.Itoa(int(n))
	}
	return fmt.Sprint(id)
}

func (p *avroParser) record(children ...*avroType) *avroType {
	plain := []any{}
	var fields []arrow.Field
	for i, child := range children {
		child.key = "f" + strconv.Itoa(i)
		plain = append(plain, object{"name": child.key, "type": child.plain})
		fields = append(fields, child.field)
	}
	record := object{"type": "record", "name": p.nextName(), "fields": plain}
	return newAvroType(record, arrow.StructOf(fields...), children...)
}

// appendTo appends a value that the library has decoded.
func (t *avroType) appendTo(b array.Builder, v any) {
	if v == nil || t.field.Type == arrow.Null {
		b.AppendNull()
		return
	}
	switch b := b.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i, child := range t.children {
			child.appendTo(b.FieldBuilder(i), v.(object)[child.key])
		}
	case *array.ListBuilder:
		b.Append(true)
		for _, element := range v.([]any) {
			t.children[0].appendTo(b.ValueBuilder(), element)
		}
	case *array.StringBuilder:
		if i, isEnum := v.(int32); isEnum {
			v = t.symbols[i]
		}
		b.Append(v.(string))
	case *array.BinaryBuilder:
		b.Append(v.([]byte))
	case *array.Decimal128Builder:
		b.Append(decimalOf(v.([]byte)))
	case *array.BooleanBuilder:
		b.Append(v.(bool))
	case *array.Int32Builder:
		b.Append(v.(int32))
	case *array.Int64Builder:
		b.Append(v.(int64))
	case *array.Float32Builder:
		b.Append(v.(float32))
	case *array.Float64Builder:
		b.Append(v.(float64))
	case *array.Date32Builder:
		b.Append(arrow.Date32(v.(int32)))
	case *array.Time32Builder:
		b.Append(arrow.Time32(v.(int32)))
	case *array.Time64Builder:
		b.Append(arrow.Time64(v.(int64)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v.(int64)))
	}
}

// decimalOf reads a big-endian number in two's complement.
func decimalOf(b []byte) decimal128.Num {
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return decimal128.FromBigInt(n)
}
