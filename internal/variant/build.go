package variant

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// maxShortString is the longest string whose length fits in its header.
const maxShortString = 63

// A Builder encodes a value. It can be reused.
//
// An object or array begins at a Mark. Field or Element says at which later marks its values begin.
// EndObject or EndArray then makes one value of them.
type Builder struct {
	data []byte
	// items has the fields and elements of all containers that are open.
	items  []item
	header []byte // scratch space
}

// An item is a field or an element, whose value begins at a Builder's data[start].
type item struct {
	Key
	start int
}

// A Mark is a place in a Builder.
type Mark struct{ data, items int }

// Reset starts on another value.
func (b *Builder) Reset() {
	b.data = b.data[:0]
	b.items = b.items[:0]
}

// Bytes returns the value, which is valid until Reset. It is empty if nothing was added.
func (b *Builder) Bytes() []byte { return b.data }

// Add adds a value that is already encoded.
func (b *Builder) Add(value []byte) { b.data = append(b.data, value...) }

// Primitive adds a value that has the given [Payload].
func (b *Builder) Primitive(t Type, payload []byte) {
	switch {
	case t == Boolean && payload[0] == 0:
		b.data = append(b.data, byte(booleanFalse)<<basicBits)
		return
	case t == Boolean:
		b.data = append(b.data, byte(Boolean)<<basicBits)
		return
	case t == String && len(payload) <= maxShortString:
		b.data = append(b.data, byte(len(payload))<<basicBits|basicShortString)
	case t == String || t == Binary:
		b.data = append(b.data, byte(t)<<basicBits)
		b.data = le.AppendUint32(b.data, uint32(len(payload)))
	default:
		b.data = append(b.data, byte(t)<<basicBits)
	}
	b.data = append(b.data, payload...)
}

// Mark returns the place at which the next value will begin.
func (b *Builder) Mark() Mark { return Mark{data: len(b.data), items: len(b.items)} }

// Field makes the value at a mark a field of the open object.
func (b *Builder) Field(key Key, value Mark) {
	b.items = append(b.items, item{Key: key, start: value.data})
}

// Element makes the value at a mark an element of the open array.
func (b *Builder) Element(value Mark) { b.Field(Key{}, value) }

// EndObject turns the fields since a mark, whose names must differ, into an object.
func (b *Builder) EndObject(begin Mark) {
	fields := b.items[begin.items:]
	slices.SortFunc(fields, func(x, y item) int { return compareNames(x.Name, y.Name) })
	maxID := 0
	for i := range fields {
		maxID = max(maxID, fields[i].ID)
	}
	b.end(begin, widthOf(maxID))
}

// EndArray turns the elements since a mark into an array.
func (b *Builder) EndArray(begin Mark) { b.end(begin, 0) }

// end puts a header before the values of a container. idWidth is 0 for an array.
func (b *Builder) end(begin Mark, idWidth int) {
	items := b.items[begin.items:]
	size := len(b.data) - begin.data
	offsetWidth := widthOf(size)
	large := len(items) > math.MaxUint8

	basic := basicArray
	flags := offsetWidth - 1
	largeFlag := 1 << 2
	if idWidth > 0 {
		basic = basicObject
		flags |= (idWidth - 1) << 2
		largeFlag = 1 << 4
	}
	if large {
		flags |= largeFlag
	}

	h := appendPacked(b.header[:0], flags<<basicBits|basic, 1)
	h = appendPacked(h, len(items), countWidth(large))
	for i := range items {
		h = appendPacked(h, items[i].ID, idWidth)
	}
	for i := range items {
		h = appendPacked(h, items[i].start-begin.data, offsetWidth)
	}
	b.header = appendPacked(h, size, offsetWidth)
	b.data = slices.Insert(b.data, begin.data, b.header...)
	b.items = b.items[:begin.items]
}

// compareNames orders the fields of an object as Java does, which searches them by halves. That is the order of their
// bytes, except that UTF-16 puts the characters beyond U+FFFF before those from U+E000 on.
func compareNames(a, b []byte) int {
	const (
		leadOfE000   = 0xee
		leadOfBeyond = 0xf0
	)
	for i := range min(len(a), len(b)) {
		x := a[i]
		y := b[i]
		switch {
		case x == y:
		case min(x, y) >= leadOfE000 && (x >= leadOfBeyond) != (y >= leadOfBeyond):
			return cmp.Compare(y, x)
		default:
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// widthOf returns the bytes that a number needs.
func widthOf(n int) int { return max((bits.Len(uint(n))+7)/8, 1) }

func appendPacked(dst []byte, n, width int) []byte {
	for i := range width {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// A Dictionary collects the names of a new value's fields. The zero value is empty.
type Dictionary struct {
	ids   map[string]int
	names []byte
	ends  []int // where each name ends
}

// Key returns the key of a name, which it adds if that is new.
func (d *Dictionary) Key(name string) Key {
	id, known := d.ids[name]
	if !known {
		if d.ids == nil {
			d.ids = map[string]int{}
		}
		id = len(d.ends)
		d.ids[name] = id
		d.names = append(d.names, name...)
		d.ends = append(d.ends, len(d.names))
	}
	return Key{ID: id, Name: []byte(name)}
}

// Metadata encodes the names.
func (d *Dictionary) Metadata() []byte {
	width := widthOf(max(len(d.names), len(d.ends)))
	metadata := []byte{byte((width-1)<<widthShift | version)}
	metadata = appendPacked(metadata, len(d.ends), width)
	metadata = appendPacked(metadata, 0, width)
	for _, end := range d.ends {
		metadata = appendPacked(metadata, end, width)
	}
	return append(metadata, d.names...)
}
