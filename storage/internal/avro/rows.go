package avro

import (
	"fmt"
	"strings"
)

// These methods serve a caller that has checked the schema once, and then reads many rows.

// IsNull starts a value of any type, and reports whether it is null. If s is a union, it reads which branch that is.
func (d *Decoder) IsNull(s *Schema) bool { return d.branch(s).kind == null }

// Fixed reads n bytes, which are a boolean, a float, a double or a fixed. It returns nil after an error.
func (d *Decoder) Fixed(n int) []byte { return d.take(n) }

// Optional returns the type that a value of s has when it is not null. That is s itself unless
// it is a union, and nil for a union of several such types, which Iceberg does not allow.
func (s *Schema) Optional() *Schema {
	if s.kind != union {
		return s
	}
	only := &Schema{Type: "null", kind: null}
	for _, branch := range s.children {
		if branch.kind == null {
			continue
		}
		if only.kind != null || branch.kind == union {
			return nil
		}
		only = branch
	}
	return only
}

// Pair returns the types of the key and the value of a map. Avro's own maps have only strings
// as keys, so Iceberg stores others as an array of records with two fields.
func (s *Schema) Pair() (keyAndValue []*Schema, isMap bool) {
	switch {
	case s.kind == stringMap:
		return []*Schema{{Type: "string", kind: text}, s.children[0]}, true
	case s.kind == array && s.children[0].kind == record:
		return s.children[0].children, len(s.children[0].children) == 2
	}
	return nil, false
}

// String names the type, for a message.
func (s *Schema) String() string {
	switch {
	case s.kind == union:
		var branches []string
		for _, branch := range s.children {
			branches = append(branches, branch.String())
		}
		return "a union of " + strings.Join(branches, ", ")
	case s.Logical == "decimal":
		return fmt.Sprintf("%s (decimal of scale %d)", s.Type, s.Scale)
	case s.Logical != "":
		return fmt.Sprintf("%s (%s)", s.Type, s.Logical)
	case s.kind == fixed:
		return fmt.Sprintf("fixed[%d]", s.size)
	}
	return s.Type
}
