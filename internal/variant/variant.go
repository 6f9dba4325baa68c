// Package variant reads and writes Parquet's binary encoding of semi-structured values, which Iceberg's variant type
// has.
//
// A value is a header byte and what follows it. It is a primitive, an array of values, or an object. An object refers
// to the names of its fields by number, and the names are in the value's metadata, which [Keys] reads.
//
// Arrow and parquet-go have packages for this too. Both allocate for each value that they read, and Arrow's narrows the
// integers that it writes. A rewrite can afford neither.
package variant

import (
	"encoding/binary"

	"github.com/sinter/sinter/internal/fault"
)

var le = binary.LittleEndian

// A Value is a variant in its stored form.
type Value struct {
	// Metadata has the names of the fields of all objects in Data.
	Metadata []byte
	Data     []byte
}

// A Type is the type of a value. Those of primitives have the numbers that the encoding gives them.
type Type uint8

// The types. A value of type Boolean is stored as one of two types, for true and for false.
const (
	Null Type = iota
	Boolean
	booleanFalse
	Int8
	Int16
	Int32
	Int64
	Double
	Decimal4
	Decimal8
	Decimal16
	Date
	TimestampTz
	Timestamp
	Float
	Binary
	String
	Time
	TimestampTzNano
	TimestampNano
	UUID

	Object Type = 64
	Array  Type = 65
)

// payloadSizes has the bytes that follow the header of each primitive type. For Binary and String, those are a length.
var payloadSizes = [...]int{
	Int8: 1, Int16: 2, Int32: 4, Int64: 8, Float: 4, Double: 8, Decimal4: 5, Decimal8: 9, Decimal16: 17,
	Date: 4, Time: 8, Timestamp: 8, TimestampTz: 8, TimestampNano: 8, TimestampTzNano: 8,
	Binary: 4, String: 4, UUID: 16,
}

// Size returns the length of the payload of a number, a date, a time or a UUID.
func (t Type) Size() int { return payloadSizes[t] }

// The low bits of a header are one of these basic types, and the other bits depend on that.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray

	basicBits = 2
	basicMask = 1<<basicBits - 1
)

// maxDepth bounds the recursion over a value.
const maxDepth = 1000

var (
	errMalformed = fault.Errorf(fault.ErrDamaged, "a variant is malformed")
	errTooDeep   = fault.Errorf(fault.ErrUnsupported, "a variant is nested more than %d levels deep", maxDepth)
)

// TypeOf returns the type of the value that data, which must not be empty, begins with.
func TypeOf(data []byte) Type {
	switch data[0] & basicMask {
	case basicShortString:
		return String
	case basicObject:
		return Object
	case basicArray:
		return Array
	}
	if t := Type(data[0] >> basicBits); t != booleanFalse {
		return t
	}
	return Boolean
}

// Cut returns the value that data begins with, which is not empty.
func Cut(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errMalformed
	}

	size := 1
	switch t := TypeOf(data); {
	case data[0]&basicMask == basicShortString:
		size += int(data[0] >> basicBits)
	case t == Object || t == Array:
		c, err := Open(data)
		return data[:c.size], err
	case t > UUID:
		return nil, fault.Errorf(fault.ErrUnsupported, "a variant holds a value of type %d, which is not known", t)
	case (t == Binary || t == String) && len(data) > t.Size():
		size += t.Size() + int(le.Uint32(data[1:]))
	default:
		size += t.Size()
	}
	if size > len(data) {
		return nil, errMalformed
	}
	return data[:size], nil
}

var truth = []byte{0, 1}

// Payload returns the content of a primitive that Cut has returned. Numbers are little-endian, a decimal begins with a
// byte for its scale, a Boolean is one byte, and a Binary or String comes without its length.
func Payload(value []byte) []byte {
	if value[0]&basicMask == basicShortString {
		return value[1:]
	}
	switch Type(value[0] >> basicBits) {
	case Boolean:
		return truth[1:]
	case booleanFalse:
		return truth[:1]
	case Binary, String:
		return value[1+String.Size():]
	default:
		return value[1:]
	}
}

// A Container is an object or an array.
type Container struct {
	// Len is the number of fields or elements.
	Len int

	ids, offsets packed
	values       []byte
	size         int // with the header
}

// Open reads the header of the object or array that data begins with.
func Open(data []byte) (Container, error) {
	header := int(data[0] >> basicBits)
	offsetWidth := 1 + header&3
	idWidth := 0
	large := header&(1<<2) != 0
	if data[0]&basicMask == basicObject {
		idWidth = 1 + header>>2&3
		large = header&(1<<4) != 0
	}

	count := packed{data: data[1:], width: countWidth(large)}
	if len(count.data) < count.width {
		return Container{}, errMalformed
	}
	n := count.at(0)
	idsAt := 1 + count.width
	offsetsAt := idsAt + n*idWidth
	valuesAt := offsetsAt + (n+1)*offsetWidth
	if valuesAt > len(data) {
		return Container{}, errMalformed
	}

	offsets := packed{data: data[offsetsAt:], width: offsetWidth}
	size := valuesAt + offsets.at(n)
	if size > len(data) {
		return Container{}, errMalformed
	}
	ids := packed{data: data[idsAt:], width: idWidth}
	return Container{Len: n, ids: ids, offsets: offsets, values: data[valuesAt:size], size: size}, nil
}

func countWidth(large bool) int {
	if large {
		return 4
	}
	return 1
}

// At returns the value of the i-th field or element.
func (c *Container) At(i int) ([]byte, error) {
	// The values of an object need not be in the order of its fields, so the next offset is not the end of this one.
	return Cut(c.values[min(c.offsets.at(i), len(c.values)):])
}

// Field returns the i-th field of an object.
func (c *Container) Field(i int, keys *Keys) (key Key, value []byte, err error) {
	key.ID = c.ids.at(i)
	key.Name, err = keys.name(key.ID)
	if err != nil {
		return Key{}, nil, err
	}
	value, err = c.At(i)
	return key, value, err
}

// A Key is the name of a field, and its number in the metadata.
type Key struct {
	ID   int
	Name []byte
}

// Keys are the names in a value's metadata.
type Keys struct {
	count   int
	offsets packed
	names   []byte
}

// The first byte of the metadata has the version, and the width of the numbers that follow.
const (
	version     = 1
	versionMask = 0x0f
	widthShift  = 6
)

// ParseKeys reads the header of a value's metadata.
func ParseKeys(metadata []byte) (Keys, error) {
	if len(metadata) == 0 {
		return Keys{}, errMalformed
	}
	if v := metadata[0] & versionMask; v != version {
		return Keys{}, fault.Errorf(fault.ErrUnsupported, "a variant has version %d, and only version 1 is known", v)
	}

	numbers := packed{data: metadata[1:], width: 1 + int(metadata[0]>>widthShift)}
	if len(numbers.data) < numbers.width {
		return Keys{}, errMalformed
	}
	count := numbers.at(0)
	if count == 0 {
		return Keys{}, nil // Some writers leave out the one offset.
	}
	namesAt := (count + 2) * numbers.width
	if namesAt > len(numbers.data) {
		return Keys{}, errMalformed
	}
	offsets := packed{data: numbers.data[numbers.width:], width: numbers.width}
	return Keys{count: count, offsets: offsets, names: numbers.data[namesAt:]}, nil
}

func (k *Keys) name(id int) ([]byte, error) {
	if id >= k.count {
		return nil, errMalformed
	}
	from := k.offsets.at(id)
	to := k.offsets.at(id + 1)
	if from > to || to > len(k.names) {
		return nil, errMalformed
	}
	return k.names[from:to], nil
}

// Find returns the key that has a name. It looks from the number hint on, since most rows of a column have the same
// metadata, or nearly.
func (k *Keys) Find(name string, hint int) (Key, error) {
	for i := range k.count {
		id := (hint + i) % k.count
		found, err := k.name(id)
		if err != nil || string(found) == name {
			return Key{ID: id, Name: found}, err
		}
	}
	return Key{}, fault.Errorf(fault.ErrDamaged, "the metadata of a variant lacks the name of its field %.64q", name)
}

// packed is a list of little-endian numbers of one to four bytes each.
type packed struct {
	data  []byte
	width int
}

func (p packed) at(i int) int {
	if p.width == 1 {
		return int(p.data[i])
	}
	n := 0
	for j, b := range p.data[i*p.width : (i+1)*p.width] {
		n |= int(b) << (8 * j)
	}
	return n
}

// Check reports what is wrong with a value, if anything. Decode succeeds on a value that passes.
func (v Value) Check() error {
	keys, data, err := v.open()
	if err != nil {
		return err
	}
	return check(data, &keys, 0)
}

func (v Value) open() (keys Keys, data []byte, err error) {
	keys, err = ParseKeys(v.Metadata)
	if err != nil {
		return Keys{}, nil, err
	}
	data, err = Cut(v.Data)
	return keys, data, err
}

func check(value []byte, keys *Keys, depth int) error {
	t := TypeOf(value)
	if t != Object && t != Array {
		return nil
	}
	if depth == maxDepth {
		return errTooDeep
	}

	c, err := Open(value)
	for i := 0; i < c.Len && err == nil; i++ {
		var item []byte
		if t == Object {
			_, item, err = c.Field(i, keys)
		} else {
			item, err = c.At(i)
		}
		if err == nil {
			err = check(item, keys, depth+1)
		}
	}
	return err
}
