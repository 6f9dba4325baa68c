package manifest

import (
	"maps"
	"slices"

	"github.com/sinter/sinter/storage/internal/avro"
)

// Stats are a file's column statistics, still encoded, because most operations never need them.
// They are the fields of statsFields, as a Writer writes them. A nil value has no statistics.
type Stats []byte

// A statsField is one field of column statistics, which is an optional map by field id.
type statsField struct {
	name      string
	id, keyID int
	valueType string
}

var statsFields = [...]statsField{
	{"column_sizes", columnSizesID, 117, longType},
	{"value_counts", valueCountsID, 119, longType},
	{"null_value_counts", nullCountsID, 121, longType},
	{"nan_value_counts", nanCountsID, 138, longType},
	{"lower_bounds", lowerID, 126, bytesType},
	{"upper_bounds", upperID, 129, bytesType},
}

// nullStats have every field null, which Avro encodes as a zero.
var nullStats = make(Stats, len(statsFields))

func (s Stats) orNulls() Stats {
	if s == nil {
		return nullStats
	}
	return s
}

// Metrics are a file's column statistics, by field id. Any of them may be missing.
type Metrics struct {
	ColumnSizes  map[int]int64
	ValueCounts  map[int]int64 // including NULLs and NaNs
	NullCounts   map[int]int64
	NaNCounts    map[int]int64
	Lower, Upper map[int][]byte // see primitive.Decode
}

// Encode returns the metrics in the form in which an Entry holds them.
func (m Metrics) Encode() Stats {
	var out avro.Encoder
	for _, counts := range []map[int]int64{m.ColumnSizes, m.ValueCounts, m.NullCounts, m.NaNCounts} {
		encodeMap(&out, counts, out.Long)
	}
	encodeMap(&out, m.Lower, out.Bytes)
	encodeMap(&out, m.Upper, out.Bytes)
	return out.Encoded()
}

func encodeMap[V any](out *avro.Encoder, m map[int]V, value func(V)) {
	if out.Present(m != nil) {
		avro.Array(out, slices.Sorted(maps.Keys(m)), func(id int) {
			out.Long(int64(id))
			value(m[id])
		})
	}
}

// Metrics decodes the statistics of all columns. The bounds point into s.
func (s Stats) Metrics() Metrics {
	var m Metrics
	d := avro.NewDecoder(s.orNulls())
	for _, counts := range []*map[int]int64{&m.ColumnSizes, &m.ValueCounts, &m.NullCounts, &m.NaNCounts} {
		*counts = decodeMap(d, d.Varint)
	}
	m.Lower = decodeMap(d, d.Blob)
	m.Upper = decodeMap(d, d.Blob)
	return m
}

func decodeMap[V any](d *avro.Decoder, value func() V) map[int]V {
	if !d.Present() {
		return nil
	}
	m := map[int]V{}
	d.Items(func() {
		id := int(d.Varint())
		m[id] = value()
	})
	return m
}

// A Column is the statistics of one column of a file.
type Column struct {
	Size         Count // in bytes
	Values       Count // including NULLs and NaNs
	Nulls, NaNs  Count
	Lower, Upper []byte // nil if unknown; see primitive.Decode
}

// A Count is a number that a writer may have left out. N is then 0.
type Count struct {
	N     int64
	Known bool
}

// Column finds the statistics of the column with a field id. The bounds point into s.
func (s Stats) Column(id int) Column {
	var c Column
	d := avro.NewDecoder(s.orNulls())
	c.Size = findCount(d, id)
	c.Values = findCount(d, id)
	c.Nulls = findCount(d, id)
	c.NaNs = findCount(d, id)
	c.Lower = findBound(d, id)
	c.Upper = findBound(d, id)
	return c
}

func findCount(d *avro.Decoder, id int) Count {
	if !d.Present() {
		return Count{}
	}
	n, known := d.FindLong(int64(id))
	return Count{N: n, Known: known}
}

func findBound(d *avro.Decoder, id int) []byte {
	if !d.Present() {
		return nil
	}
	return d.FindBytes(int64(id))
}

// A statsBuilder makes Stats from the fields of an entry, which may come in any order or be missing.
type statsBuilder struct {
	fields [len(statsFields)]encodedField
	out    avro.Encoder
}

// An encodedField is a value as a file has it. The schema is nil if the value is null.
type encodedField struct {
	schema *avro.Schema
	data   []byte
}

func (b *statsBuilder) set(id int, s *avro.Schema, data []byte) {
	for i := range statsFields {
		if statsFields[i].id == id {
			b.fields[i] = encodedField{schema: s, data: data}
		}
	}
}

// finish returns the statistics that were set since the last call. They are valid until the next.
func (b *statsBuilder) finish() Stats {
	out := &b.out
	out.Reset()
	for i, f := range b.fields {
		counts := statsFields[i].valueType == longType
		switch {
		case f.schema == nil:
			out.Present(false)
		case counts && f.schema.MapsToLongs(), !counts && f.schema.MapsToBytes():
			out.Present(true)
			out.Fixed(f.data)
		case counts:
			encodeMap(out, decodeOddMap(f, (*avro.Decoder).Long), out.Long)
		default:
			encodeMap(out, decodeOddMap(f, (*avro.Decoder).Bytes), out.Bytes)
		}
	}
	clear(b.fields[:])
	return out.Encoded()
}

// decodeOddMap decodes a map by field id whose schema is not the usual one, as when its values may
// be null. Statistics are optional, so a map of the wrong shape gives nil and not an error.
func decodeOddMap[V any](f encodedField, value func(*avro.Decoder, *avro.Schema) V) map[int]V {
	d := avro.NewDecoder(f.data)
	m := map[int]V{}
	d.Array(f.schema, func(s *avro.Schema) {
		key := Unset
		d.Record(s, func(_ int, s *avro.Schema) {
			if key == Unset {
				key = int(d.Long(s))
			} else {
				m[key] = value(d, s)
			}
		})
	})
	if d.Err() != nil {
		return nil
	}
	return m
}
