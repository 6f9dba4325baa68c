package avro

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
