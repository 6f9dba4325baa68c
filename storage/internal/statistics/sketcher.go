package statistics

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/datasketches-go/theta"
	"github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A column is a primitive field to sketch.
type column struct {
	field iceberg.NestedField
	// topLevel is the id of the field itself, or of the outermost struct around it.
	topLevel int
	// inside has the field's position in each struct around it, from the outermost.
	inside []int
}

// A sketcher adds one column's values to a sketch, on one thread.
//
// Sketches merge only if their writers hash a value alike. The Puffin spec has them hash
// its single-value serialization, which is also the form of a bound.
type sketcher struct {
	column
	sketch *theta.QuickSelectUpdateSketch

	// seen marks the entries of a dictionary that the sketch has been given, and unseen counts the others.
	dictionary uint64
	seen       []bool
	unseen     int

	// These are scratch space.
	entries []int32
	number  [8]byte
}

func newSketcher(c column) *sketcher {
	sketch, _ := theta.NewQuickSelectUpdateSketch() // Only options can be wrong, and the defaults are Java's.
	return &sketcher{column: c, sketch: sketch}
}

// addRows adds some rows of the column's top-level field.
func (s *sketcher) addRows(v *kernel.Vector, rows []int32) error {
	entries := s.newEntries(v, rows)
	switch {
	case len(s.inside) > 0:
		return s.addNested(v, entries)
	case v.Ints != nil:
		s.addInts(v.Ints, entries)
	case v.Floats != nil:
		s.addFloats(v.Floats, entries)
	default:
		s.addBytes(v.Bytes, entries)
	}
	return nil
}

// newEntries returns the entries of some rows, without NULLs. Of a dictionary it returns each entry only once.
func (s *sketcher) newEntries(v *kernel.Vector, rows []int32) []int32 {
	if v.Codes != nil {
		return s.firstUses(v, rows)
	}
	if v.Nulls == nil {
		return rows
	}
	s.entries = s.entries[:0]
	for _, row := range rows {
		if !v.Nulls[row] {
			s.entries = append(s.entries, row)
		}
	}
	return s.entries
}

// firstUses goes by the rows and not by the dictionary, which also has the values of deleted rows.
func (s *sketcher) firstUses(v *kernel.Vector, rows []int32) []int32 {
	if v.Dictionary != s.dictionary {
		s.dictionary = v.Dictionary
		s.seen = slices.Grow(s.seen[:0], v.Entries)[:v.Entries]
		clear(s.seen)
		// A dictionary's last entry stands for NULL.
		s.seen[v.Entries-1] = true
		s.unseen = v.Entries - 1
	}
	if s.unseen == 0 {
		return nil
	}

	s.entries = s.entries[:0]
	for _, row := range rows {
		if entry := v.Codes[row]; !s.seen[entry] {
			s.seen[entry] = true
			s.entries = append(s.entries, entry)
		}
	}
	s.unseen -= len(s.entries)
	return s.entries
}

func (s *sketcher) addInts(values []int64, entries []int32) {
	width := 8
	switch s.field.Type.(type) {
	case iceberg.DecimalType:
		for _, entry := range entries {
			binary.BigEndian.PutUint64(s.number[:], uint64(values[entry]))
			s.add(shortest(s.number[:]))
		}
		return
	case iceberg.BooleanType:
		width = 1
	case iceberg.Int32Type, iceberg.DateType:
		width = 4
	}

	for i, entry := range entries {
		// Booleans, partition values and sorted columns repeat themselves.
		if i == 0 || values[entry] != values[entries[i-1]] {
			s.addNumber(uint64(values[entry]), width)
		}
	}
}

// addFloats tells 0.0 from -0.0, as Java does.
func (s *sketcher) addFloats(values []float64, entries []int32) {
	_, narrow := s.field.Type.(iceberg.Float32Type)
	for _, entry := range entries {
		if narrow {
			s.addNumber(uint64(math.Float32bits(float32(values[entry]))), 4)
		} else {
			s.addNumber(math.Float64bits(values[entry]), 8)
		}
	}
}

func (s *sketcher) addBytes(values [][]byte, entries []int32) {
	for _, entry := range entries {
		s.addSerialized(values[entry])
	}
}

// addNested adds the values of a field inside some structs.
func (s *sketcher) addNested(v *kernel.Vector, entries []int32) error {
	for _, entry := range entries {
		fields, _ := v.Value(entry).([]any)
		value := primitive.At(fields, s.inside)
		if value == nil {
			continue
		}
		serialized, err := primitive.Encode(value)
		if err != nil {
			return err
		}
		s.addSerialized(serialized)
	}
	return nil
}

// addNumber adds the low bytes of a number.
func (s *sketcher) addNumber(bits uint64, width int) {
	binary.LittleEndian.PutUint64(s.number[:], bits)
	s.add(s.number[:width])
}

// addSerialized adds a value that is serialized already, except that a decimal may be padded.
func (s *sketcher) addSerialized(value []byte) {
	if _, isDecimal := s.field.Type.(iceberg.DecimalType); isDecimal {
		value = shortest(value)
	}
	// Java's sketches ignore an empty value.
	if len(value) > 0 {
		s.add(value)
	}
}

// add gives the sketch a value's bytes. Its methods for strings and for 32-bit integers hash otherwise than Java's.
func (s *sketcher) add(value []byte) {
	// A full sketch rejects nearly every hash, and this implementation of its hash function is the quicker.
	hash, _ := murmur3.SeedSum128(theta.DefaultSeed, theta.DefaultSeed, value)
	if hash>>1 < s.sketch.Theta64() {
		_ = s.sketch.UpdateBytes(value) // An error says only that the value has changed nothing.
	}
}

// shortest drops the leading bytes of a big-endian two's complement number that only repeat its sign.
func shortest(number []byte) []byte {
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	return number
}
