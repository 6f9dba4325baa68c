package avro

import (
	"encoding/json"
	"fmt"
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
	"enum":    long,
	"float":   float,
	"double":  double,
	"string":  text,
	"bytes":   blob,
}

// A Schema is the type of a value.
type Schema struct {
	kind kind
	id   int // the Iceberg field id of the record field that has this type
	size int // the number of bytes of a fixed
	// children are the fields of a record, the branches of a union, or the element of an array or map.
	children []*Schema
	// mapsTo is the kind of the values, if the type is an array of records of a number and a value.
	mapsTo kind
}

// MapsToLongs reports whether s is an array of records of just two numbers, neither of which
// may be null. That is how Iceberg stores a count for each field id.
func (s *Schema) MapsToLongs() bool { return s.mapsTo == long }

// MapsToBytes is like MapsToLongs for a map whose values are bytes.
func (s *Schema) MapsToBytes() bool { return s.mapsTo == blob }

// compiled caches schemas by their JSON.
var compiled, _ = lru.New[string, *Schema](128) // New fails only for a size below 1.

// Parse compiles a schema from its JSON.
func Parse(source []byte) (*Schema, error) {
	if s, ok := compiled.Get(string(source)); ok {
		return s, nil
	}

	var tree any
	if err := json.Unmarshal(source, &tree); err != nil {
		return nil, fmt.Errorf("its schema is not JSON: %w", err)
	}
	s, err := compiler{}.compile(tree)
	if err != nil {
		return nil, err
	}
	compiled.Add(string(source), s)
	return s, nil
}

// A compiler turns decoded JSON into a Schema. It holds the types that later parts of the schema
// may refer to by name. We allow that only for a fixed: with records, a small hostile schema
// could recurse, or multiply without bound.
type compiler map[string]*Schema

func (c compiler) compile(tree any) (*Schema, error) {
	switch tree := tree.(type) {
	case string:
		if k, ok := primitives[tree]; ok {
			return &Schema{kind: k}, nil
		}
		if named := c[simpleName(tree)]; named != nil {
			return new(*named), nil // Each use gets a copy, for its own field id.
		}
	case []any:
		return c.withChildren(union, tree...)
	case map[string]any:
		return c.compileObject(tree)
	}
	return nil, fmt.Errorf("its schema has the unknown type %v", tree)
}

// simpleName returns a name without its namespace.
func simpleName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (c compiler) compileObject(tree map[string]any) (*Schema, error) {
	switch tree["type"] {
	case "array":
		return c.compileArray(tree["items"])
	case "map":
		return c.withChildren(stringMap, tree["values"])
	case "fixed":
		name, _ := tree["name"].(string)
		size, _ := tree["size"].(float64)
		c[simpleName(name)] = &Schema{kind: fixed, size: int(size)}
		return &Schema{kind: fixed, size: int(size)}, nil
	case "record":
		fields, _ := tree["fields"].([]any)
		return c.compileRecord(fields)
	}
	// The object is a record's field, or a primitive type with attributes.
	return c.compile(tree["type"])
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
	s, err := c.withChildren(record, fields...)
	if err != nil {
		return nil, err
	}
	for i, tree := range fields {
		field, _ := tree.(map[string]any)
		id, ok := field["field-id"].(float64)
		if !ok {
			return nil, fmt.Errorf("its field %v has no field id", field["name"])
		}
		s.children[i].id = int(id)
	}
	return s, nil
}

// withChildren compiles the children, and returns a schema of kind k that has them.
func (c compiler) withChildren(k kind, children ...any) (*Schema, error) {
	s := &Schema{kind: k}
	for _, tree := range children {
		child, err := c.compile(tree)
		if err != nil {
			return nil, err
		}
		s.children = append(s.children, child)
	}
	return s, nil
}

// FieldIDs returns the ids of a record's fields.
func (s *Schema) FieldIDs() []int {
	var ids []int
	for _, child := range s.children {
		ids = append(ids, child.id)
	}
	return ids
}
