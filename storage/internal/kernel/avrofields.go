package kernel

import (
	"fmt"
	"math"

	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A shredFunc consumes one Avro value, and stages its entries. rep is the repetition level of the first of them in
// each leaf. A failure is left in the decoder.
type shredFunc func(rep byte)

// An avroShredder compiles the schema of an Avro file into functions that take its rows apart, straight into the
// columns of a Writer.
type avroShredder struct {
	in    *avro.Decoder
	out   *Writer
	match *layout.AvroMatch

	// These are scratch space.
	number    [8]byte
	converted []byte
}

// record returns the function for a record that holds some fields. It passes over the record's other fields.
func (s *avroShredder) record(fields []*layout.Node, record *avro.Schema) (shredFunc, error) {
	var steps []shredFunc
	for _, stored := range record.Children() {
		steps = append(steps, func(byte) { s.in.Skip(stored) })
	}

	taken := map[int]bool{}
	for _, n := range fields {
		at := s.match.Find(record, n.Field.ID)
		if at < 0 {
			steps = append(steps, s.null(n)) // It is the placeholder.
			continue
		}
		if taken[at] {
			return nil, damaged("the name mapping gives its field %q to two columns", record.Children()[at].Name)
		}
		taken[at] = true

		var err error
		steps[at], err = s.field(n, record.Children()[at])
		if err != nil {
			return nil, err
		}
	}
	return inTurn(steps), nil
}

func inTurn(steps []shredFunc) shredFunc {
	return func(rep byte) {
		for _, step := range steps {
			step(rep)
		}
	}
}

// field returns the function for a value that may be NULL.
func (s *avroShredder) field(n *layout.Node, stored *avro.Schema) (shredFunc, error) {
	present := stored.Optional()
	if present == nil {
		return nil, layout.AvroMismatch(n, stored)
	}
	null := s.null(n)
	value := null
	if present.Type != "null" {
		var err error
		value, err = s.value(n, present)
		if err != nil {
			return nil, err
		}
	}
	if present == stored {
		return value, nil
	}

	return func(rep byte) {
		if s.in.IsNull(stored) {
			null(rep)
		} else {
			value(rep)
		}
	}, nil
}

func (s *avroShredder) null(n *layout.Node) shredFunc {
	if n.Field.Required {
		return func(byte) { s.in.Fail("column " + n.Name + " is required, but holds NULL") }
	}
	return func(rep byte) { s.out.stageLevels(n, rep, n.Def-1) }
}

// value returns the function for a value that is not NULL.
func (s *avroShredder) value(n *layout.Node, stored *avro.Schema) (shredFunc, error) {
	if s.match.MustBeNull(n.Field.ID) {
		why := "column " + n.Name + " holds a value, but its manifest has NULL for that partition field; " +
			"copy the rows into a new table with Spark"
		return func(byte) { s.in.Fail(why) }, nil
	}
	switch n.Kind {
	case layout.Primitive:
		return s.leaf(n.First, stored)
	case layout.Variant:
		return s.variant(n, stored)
	}
	parts, fits := layout.AvroParts(n.Field.Type, stored)
	switch {
	case !fits:
		return nil, layout.AvroMismatch(n, stored)
	case n.Kind == layout.Struct:
		return s.record(n.Children, stored)
	default:
		return s.items(n, parts)
	}
}

// variant returns the function for a record of metadata and a value. Avro has no shredding, and neither has the Writer.
func (s *avroShredder) variant(n *layout.Node, stored *avro.Schema) (shredFunc, error) {
	leaves := map[string]int{"metadata": n.First, "value": n.Pair.Value}
	if stored.Type != "record" || len(stored.Children()) != len(leaves) {
		return nil, layout.AvroMismatch(n, stored)
	}

	var steps []shredFunc
	for _, part := range stored.Children() {
		leaf, known := leaves[part.Name]
		if !known {
			return nil, layout.AvroMismatch(n, stored)
		}
		delete(leaves, part.Name)
		step, err := s.leaf(leaf, part)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return inTurn(steps), nil
}

// items returns the function for a list or a map. parts are the types of the element, or of the key and the value.
func (s *avroShredder) items(n *layout.Node, parts []*avro.Schema) (shredFunc, error) {
	steps := make([]shredFunc, len(parts))
	for i, part := range parts {
		var err error
		steps[i], err = s.field(n.Children[i], part)
		if err != nil {
			return nil, err
		}
	}

	item := inTurn(steps)
	return func(rep byte) {
		s.in.Items(func() {
			item(rep)
			rep = n.Rep + 1 // The later items go on with the same list.
		})
		if empty := rep <= n.Rep; empty {
			s.out.stageLevels(n, rep, n.Def)
		}
	}, nil
}

// leaf returns the function for a primitive value of the i-th leaf.
func (s *avroShredder) leaf(i int, stored *avro.Schema) (shredFunc, error) {
	leaf := &s.out.layout.Leaves[i]
	conversion, err := leaf.AvroConversion(stored)
	if err != nil {
		return nil, err
	}
	read := s.plain(stored)
	staged := &s.out.columns[i]

	return func(rep byte) {
		value := read()
		if s.in.Err() != nil {
			return
		}
		if conversion != nil {
			var err error
			s.converted, err = conversion.Append(s.converted[:0], value)
			if err != nil {
				s.in.Fail(fmt.Sprintf("column %s: %v", leaf.Name, err))
				return
			}
			value = s.converted
		}
		staged.values.Append(value)
		staged.rep = append(staged.rep, rep)
		staged.def = append(staged.def, leaf.Def)
	}, nil
}

// plain returns what reads a primitive value in the form that Parquet has for its type.
func (s *avroShredder) plain(stored *avro.Schema) func() []byte {
	switch stored.Type {
	case "boolean":
		return s.boolean
	case "int":
		return s.int
	case "long":
		return func() []byte { return le.AppendUint64(s.number[:0], uint64(s.in.Varint())) }
	case "float":
		return func() []byte { return s.in.Fixed(4) }
	case "double":
		return func() []byte { return s.in.Fixed(8) }
	case "fixed":
		return func() []byte { return s.in.Fixed(stored.Size()) }
	case "enum":
		return func() []byte { return s.in.Text(stored) }
	default:
		return s.in.Blob
	}
}

func (s *avroShredder) boolean() []byte {
	b := s.in.Fixed(1)
	if b != nil && b[0] > 1 {
		s.in.Fail("a boolean is neither true nor false")
	}
	return b
}

func (s *avroShredder) int() []byte {
	n := s.in.Varint()
	if n < math.MinInt32 || n > math.MaxInt32 {
		s.in.Fail("an int has more than 32 bits")
	}
	return le.AppendUint32(s.number[:0], uint32(n))
}
