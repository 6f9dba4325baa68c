package avro

import (
	"encoding/json"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

type kind int

const (
	null kind = iota
	boolean
	long // and int, which is encoded alike
	float
	double
	text
	blob
	fixed
	record
	array
	stringMap
	union
)

var primitives = map[string]kind{
	"null": null, "boolean": boolean, "int": long, "long": long, "enum": long, "float": float, "double": double, "string": text, "bytes": blob,
}

// A Schema is the type of a value.
type Schema struct {
	kind     kind
	id       int // of the record field that has this type
	size     int // of a fixed
	children []*Schema
}

var parsed, _ = lru.New[string, *Schema](128) // The size is valid.

// Parse compiles a schema from its JSON.
func Parse(source []byte) (*Schema, error) {
	if s, ok := parsed.Get(string(source)); ok {
		return s, nil
	}
	var tree any
	if err := json.Unmarshal(source, &tree); err != nil {
		return nil, fmt.Errorf("its schema is not JSON: %w", err)
	}
	s, err := compiler{}.compile(tree)
	if err == nil {
		parsed.Add(string(source), s)
	}
	return s, err
}

// A compiler knows the named types that are complete, so a schema cannot recurse.
type compiler map[string]*Schema

func (c compiler) compile(tree any) (*Schema, error) {
	switch tree := tree.(type) {
	case string:
		if k, ok := primitives[tree]; ok {
			return &Schema{kind: k}, nil
		}
		// Only a fixed may repeat: nested records could multiply without bound.
		if s := c[simpleName(tree)]; s != nil {
			return new(*s), nil
		}
	case []any:
		return c.parent(union, tree...)
	case map[string]any:
		return c.complex(tree)
	}
	return nil, fmt.Errorf("its schema has the unknown type %v", tree)
}

func simpleName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (c compiler) complex(tree map[string]any) (*Schema, error) {
	switch tree["type"] {
	case "array":
		return c.parent(array, tree["items"])
	case "map":
		return c.parent(stringMap, tree["values"])
	case "fixed":
		name, _ := tree["name"].(string)
		size, _ := tree["size"].(float64)
		c[simpleName(name)] = &Schema{kind: fixed, size: int(size)}
		return &Schema{kind: fixed, size: int(size)}, nil
	case "record":
		fields, _ := tree["fields"].([]any)
		s, err := c.parent(record, fields...)
		for i := 0; err == nil && i < len(fields); i++ {
			field, _ := fields[i].(map[string]any)
			id, ok := field["field-id"].(float64)
			if !ok {
				return nil, fmt.Errorf("its field %v has no field id", field["name"])
			}
			s.children[i].id = int(id)
		}
		return s, err
	}
	// A record's field, or a primitive with attributes.
	return c.compile(tree["type"])
}

func (c compiler) parent(k kind, children ...any) (*Schema, error) {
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
func (s *Schema) FieldIDs() (ids []int) {
	for _, child := range s.children {
		ids = append(ids, child.id)
	}
	return ids
}
