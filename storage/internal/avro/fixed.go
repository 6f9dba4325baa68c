package avro

import "slices"

// ReadFixedAsJava serves manifests. Where a partition value is a fixed, recent versions of Iceberg's Java
// library put a length before it, which the file's own schema does not allow. Earlier ones do not. So each
// block of such a file is read with lengths if it can be, as Java would read it.
func (r *Reader) ReadFixedAsJava() {
	if !r.byJava || r.Schema == nil {
		return
	}
	if withLengths := r.Schema.fixedAsBytes(); withLengths != r.Schema {
		r.declared = r.Schema
		r.withLengths = withLengths
	}
}

// chooseSchema sets the schema for a block that has just been read.
func (r *Reader) chooseSchema() {
	trial := r.Decoder
	for i := int64(0); i < r.left && trial.err == nil; i++ {
		trial.Skip(r.withLengths)
	}
	r.Schema = r.declared
	if trial.err == nil && !trial.More() {
		r.Schema = r.withLengths
	}
}

// fixedAsBytes returns s with bytes in place of each fixed that has no logical type. Without any, it returns s itself.
func (s *Schema) fixedAsBytes() *Schema {
	if s.kind == fixed && s.Logical == "" {
		changed := *s
		changed.kind = blob
		return &changed
	}

	result := s
	for i, child := range s.children {
		changed := child.fixedAsBytes()
		if changed == child {
			continue
		}
		if result == s {
			result = new(*s)
			result.children = slices.Clone(s.children)
		}
		result.children[i] = changed
	}
	return result
}
