package layout

import (
	"math"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// placeholder is the field, always NULL, of a struct that would have no other. Parquet has no empty
// groups, and only the levels of a column can tell where the struct itself is NULL.
var placeholder = iceberg.NestedField{ID: math.MaxInt32, Name: "_none", Type: iceberg.PrimitiveTypes.Bool}

// An AvroMatch pairs the fields of a schema with those of an Avro file.
type AvroMatch struct {
	// Stored is the schema without the fields that the file lacks, and those that it need not supply.
	Stored *iceberg.Schema

	names     map[int][]string // by field id, and nil if the file has ids
	constants map[int]any
}

// MatchAvro finds the fields of l in the records of a file, but for those that a constant overrides. As in Java, only
// a file that has no ids at all goes by name: through the mapping, or else by the names that the fields have now.
func (l *Layout) MatchAvro(records *avro.Schema, mapping iceberg.NameMapping, constants map[int]any) *AvroMatch {
	m := &AvroMatch{constants: constants}
	if !records.HasIDs() {
		if len(mapping) == 0 {
			mapping = l.schema.NameMapping()
		}
		m.names = map[int][]string{}
		mappedNames(m.names, mapping)
	}
	m.Stored = iceberg.NewSchema(0, m.storedFields(l.schema.Fields(), records)...)
	return m
}

// Find returns the index of a field among those of a record, or -1.
func (m *AvroMatch) Find(record *avro.Schema, id int) int {
	if m.constants[id] != nil {
		return -1
	}
	return slices.IndexFunc(record.Children(), func(s *avro.Schema) bool {
		return s.ID() == id || slices.Contains(m.names[id], s.Name)
	})
}

// MustBeNull reports whether the constant of a field is NULL. Java lets that override the values of a Parquet file, but
// not those of an Avro file, so no conversion could keep them.
func (m *AvroMatch) MustBeNull(id int) bool {
	v, constant := m.constants[id]
	return constant && v == nil
}

func (m *AvroMatch) storedFields(fields []iceberg.NestedField, record *avro.Schema) []iceberg.NestedField {
	var stored []iceberg.NestedField
	for _, f := range fields {
		at := m.Find(record, f.ID)
		if at < 0 || isType[iceberg.UnknownType](f.Type) {
			continue
		}
		typ := m.storedType(f.Type, record.Children()[at])
		stored = append(stored, iceberg.NestedField{ID: f.ID, Name: f.Name, Required: f.Required, Type: typ})
	}
	if len(stored) == 0 {
		return append(stored, placeholder)
	}
	return stored
}

// storedType returns t without the fields that s lacks. If s has another shape, that is left for the reader to report.
func (m *AvroMatch) storedType(t iceberg.Type, s *avro.Schema) iceberg.Type {
	parts, fits := AvroParts(t, s.Optional())
	if !fits {
		return t
	}
	switch t := t.(type) {
	case *iceberg.StructType:
		return &iceberg.StructType{FieldList: m.storedFields(t.FieldList, s.Optional())}
	case *iceberg.ListType:
		list := *t
		list.Element = m.storedType(t.Element, parts[0])
		return &list
	case *iceberg.MapType:
		pairs := *t
		pairs.KeyType = m.storedType(t.KeyType, parts[0])
		pairs.ValueType = m.storedType(t.ValueType, parts[1])
		return &pairs
	}
	return t
}

// AvroParts returns the types that a value of s holds, if it has the shape of the nested type t. They are
// the fields of a struct, the element of a list, or the key and the value of a map. s may be nil.
func AvroParts(t iceberg.Type, s *avro.Schema) (parts []*avro.Schema, fits bool) {
	if s == nil {
		return nil, false
	}
	switch t.(type) {
	case *iceberg.StructType:
		return s.Children(), s.Type == "record"
	case *iceberg.ListType:
		return s.Children(), s.Type == "array"
	case *iceberg.MapType:
		return s.Pair()
	}
	return nil, false
}

// AvroConversion returns what turns a primitive Avro value into one of the leaf, or nil if it keeps its bytes. The
// value must be in the form in which Parquet would store that type.
func (l *Leaf) AvroConversion(s *avro.Schema) (*column.Conversion, error) {
	e, known := avroElement(s)
	b := Binding{Leaf: l}
	if known {
		b.From = columnType(&e, 0, 0)
	}
	if !known || !l.meansTheSame(s) || !b.chooseConversion(&e) || b.Rounded {
		return nil, AvroMismatch(l.Node, s)
	}
	return b.Convert, nil
}

// meansTheSame rules out two readings that Parquet has, but in which Java would show other values for Avro.
func (l *Leaf) meansTheSame(s *avro.Schema) bool {
	switch {
	case s.Logical == "uuid" && s.Type == "fixed":
		return isType[iceberg.UUIDType](l.Field.Type)
	case s.Logical == "timestamp-millis":
		return !isType[iceberg.Int64Type](l.Field.Type)
	}
	return true
}

// AvroMismatch returns the error for a field that cannot be read from values of type s.
func AvroMismatch(n *Node, s *avro.Schema) error {
	return fault.Errorf(fault.ErrUnsupported,
		"column %s is stored as %s, which cannot be read as %s", n.Name, s, n.Field.Type)
}

// avroTypes has the Parquet type of each primitive Avro type. An enum stands for its symbol.
var avroTypes = map[string]format.Type{
	"boolean": format.Boolean,
	"int":     format.Int32,
	"long":    format.Int64,
	"float":   format.Float,
	"double":  format.Double,
	"string":  format.ByteArray,
	"bytes":   format.ByteArray,
	"enum":    format.ByteArray,
	"fixed":   format.FixedLenByteArray,
}

// avroElement describes a primitive Avro type in Parquet's terms. Avro ignores a logical type that
// it does not know, or that does not suit the type.
func avroElement(s *avro.Schema) (e meta.Element, known bool) {
	physical, known := avroTypes[s.Type]
	e.Type.Set(physical)
	e.Length = thrift.New(int32(s.Size()))

	switch s.Type + " " + s.Logical {
	case "bytes decimal", "fixed decimal":
		e.Scale = thrift.New(int32(s.Scale))
		e.Converted = thrift.New(deprecated.Decimal)
	case "int date":
		e.Converted = thrift.New(deprecated.Date)
	case "int time-millis", "long timestamp-millis", "long local-timestamp-millis":
		e.Converted = thrift.New(deprecated.TimestampMillis)
	case "long time-micros", "long timestamp-micros", "long local-timestamp-micros":
		e.Converted = thrift.New(deprecated.TimestampMicros)
	case "long timestamp-nanos", "long local-timestamp-nanos":
		e.Logical.Value = &format.TimestampType{Unit: format.TimeUnit{Value: &format.NanoSeconds{}}}
	}
	return e, known && hasValidType(&e)
}
