package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A kind is one of Avro's types.
type kind int

const (
	null kind = iota
	boolean
	long // also int and enum, which are encoded alike
	float
	double
	text // Avro's string
	blob // Avro's bytes
	fixed
	record
	array
	stringMap // Avro's map
	union
)

var primitives = map[string]kind{
	"null":    null,
	"boolean": boolean,
	"int":     long,
	"long":    long,
	"float":   float,
	"double":  double,
	"string":  text,
	"bytes":   blob,
}

// A Schema is the type of a value.
type Schema struct {
	// Type is Avro's name for the type, such as "int" or "record". It is empty for a union.
	Type string
	// Logical is the logical type, which says what the values mean. Scale is that of a decimal.
	Logical string
	Scale   int
	Symbols []string // of an enum
	// Name is that of the record field that has this type.
	Name string

	kind kind
	id   int // the Iceberg field id of that field, or NoID
	size int // the number of bytes of a fixed
	// children are the fields of a record, the branches of a union, or the element of an array or map.
	children []*Schema
	// mapsTo is the kind of the values, if the type is an array of records of a number and a value.
	mapsTo kind
	// below counts the types inside this one, a named type at each of its uses.
	below int
	// hasIDs says that the type, or one inside it, has an id for a field, an element, a key or a value.
	hasIDs bool
}

// NoID is the id of a field that has none.
const NoID = -1

// maxTypes bounds the work that one value can take. By using named types again, a short
// schema could otherwise have any number of fields.
const maxTypes = 1 << 20

// MapsToLongs reports whether s is an array of records of just two numbers, neither of which
// may be null. That is how Iceberg stores a count for each field id.
func (s *Schema) MapsToLongs() bool { return s.mapsTo == long }

// MapsToBytes is like MapsToLongs for a map whose values are bytes.
func (s *Schema) MapsToBytes() bool { return s.mapsTo == blob }

// compiled caches schemas by their JSON.
var compiled, _ = lru.New[string, *Schema](128) // New fails only for a size below 1.

// Parse compiles a schema from its JSON. Its fields need not have ids.
func Parse(source []byte) (*Schema, error) {
	if s, ok := compiled.Get(string(source)); ok {
		return s, nil
	}

	var tree any
	if err := json.Unmarshal(source, &tree); err != nil {
		return nil, fmt.Errorf("its schema is not JSON: %w", err)
	}
	s, err := compiler{named: map[string]*Schema{}}.compile(tree)
	if err != nil {
		return nil, err
	}
	compiled.Add(string(source), s)
	return s, nil
}

// A compiler turns decoded JSON into a Schema. It holds the types that later parts of the schema
// may refer to by name. A type gets its name only once it is complete, so none can contain itself.
type compiler struct {
	named map[string]*Schema // by full name
	// namespace is that of the named type around the one being compiled.
	namespace string
}

func (c compiler) compile(tree any) (*Schema, error) {
	switch tree := tree.(type) {
	case string:
		if k, ok := primitives[tree]; ok {
			return &Schema{Type: tree, kind: k}, nil
		}
		if named := c.lookUp(tree); named != nil {
			return new(*named), nil // Each use gets a copy, for its own field's name and id.
		}
	case []any:
		return c.withChildren(union, tree...)
	case map[string]any:
		return c.compileObject(tree)
	}
	return nil, fmt.Errorf("its schema has the unknown type %v", tree)
}

// lookUp returns the type that a name refers to, or nil.
func (c compiler) lookUp(name string) *Schema {
	if s := c.named[c.namespace+"."+name]; s != nil {
		return s
	}
	if s := c.named[name]; s != nil {
		return s
	}
	return c.named["."+name]
}

func (c compiler) compileObject(tree map[string]any) (s *Schema, err error) {
	typ, _ := tree["type"].(string)
	switch typ {
	case "record", "error", "fixed", "enum":
		return c.compileNamed(typ, tree)
	case "array":
		s, err = c.compileArray(tree["items"])
	case "map":
		s, err = c.withChildren(stringMap, tree["values"])
	default:
		s, err = c.compile(tree["type"])
		if _, primitive := primitives[typ]; !primitive {
			return s, err
		}
	}
	if err != nil {
		return nil, err
	}
	s.describe(typ, tree)
	return s, nil
}

// compileNamed compiles a record, a fixed or an enum, and remembers it.
func (c compiler) compileNamed(typ string, tree map[string]any) (s *Schema, err error) {
	name, _ := tree["name"].(string)
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		c.namespace = name[:dot]
		name = name[dot+1:]
	} else if namespace, ok := tree["namespace"].(string); ok {
		c.namespace = namespace
	}

	switch typ {
	case "fixed":
		size, _ := tree["size"].(float64)
		s = &Schema{kind: fixed, size: int(size)}
	case "enum":
		s = &Schema{kind: long}
		symbols, _ := tree["symbols"].([]any)
		for _, symbol := range symbols {
			s.Symbols = append(s.Symbols, fmt.Sprint(symbol))
		}
	default:
		typ = "record"
		fields, _ := tree["fields"].([]any)
		s, err = c.compileRecord(fields)
	}
	if err != nil {
		return nil, err
	}
	s.describe(typ, tree)
	c.named[c.namespace+"."+name] = new(*s)
	return s, nil
}

// describe takes over the attributes of a type.
func (s *Schema) describe(typ string, tree map[string]any) {
	s.Type = typ
	s.Logical, _ = tree["logicalType"].(string)
	scale, _ := tree["scale"].(float64)
	s.Scale = int(scale)
	s.hasIDs = s.hasIDs || tree["element-id"] != nil || tree["key-id"] != nil || tree["value-id"] != nil
}

func (c compiler) compileArray(items any) (*Schema, error) {
	s, err := c.withChildren(array, items)
	if err != nil {
		return nil, err
	}
	item := s.children[0]
	if item.kind == record && len(item.children) == 2 && item.children[0].kind == long {
		s.mapsTo = item.children[1].kind
	}
	return s, nil
}

func (c compiler) compileRecord(fields []any) (*Schema, error) {
	s := &Schema{kind: record}
	for _, tree := range fields {
		field, _ := tree.(map[string]any)
		child, err := c.compile(field["type"])
		if err != nil {
			return nil, err
		}
		child.Name, _ = field["name"].(string)
		child.id = fieldID(field["field-id"])
		s.hasIDs = s.hasIDs || child.id != NoID
		if err := s.add(child); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// fieldID reads an id, which Java also takes as text.
func fieldID(attribute any) int {
	switch id := attribute.(type) {
	case float64:
		return int(id)
	case string:
		if n, err := strconv.Atoi(id); err == nil {
			return n
		}
	}
	return NoID
}

// withChildren compiles the children, and returns a schema of kind k that has them.
func (c compiler) withChildren(k kind, children ...any) (*Schema, error) {
	s := &Schema{kind: k}
	for _, tree := range children {
		child, err := c.compile(tree)
		if err != nil {
			return nil, err
		}
		if err := s.add(child); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Schema) add(child *Schema) error {
	s.children = append(s.children, child)
	s.hasIDs = s.hasIDs || child.hasIDs
	s.below += 1 + child.below
	if s.below > maxTypes {
		return errors.New("its schema is too large")
	}
	return nil
}

// ID returns the Iceberg field id of the record field that has this type, or NoID.
func (s *Schema) ID() int { return s.id }

// HasIDs reports whether anything inside the type has an Iceberg id.
func (s *Schema) HasIDs() bool { return s.hasIDs }

// Size returns the number of bytes of a fixed.
func (s *Schema) Size() int { return s.size }

// Children returns the fields of a record, the branches of a union, or the element of an array or map.
func (s *Schema) Children() []*Schema { return s.children }

// FieldIDs returns the ids of a record's fields.
func (s *Schema) FieldIDs() []int {
	var ids []int
	for _, child := range s.children {
		ids = append(ids, child.id)
	}
	return ids
}
