package avro

import (
	"encoding/binary"
	"math/bits"
)

// Iceberg stores a map by field id as an array of records with a key and a value. Such maps of
// column statistics are most of a manifest's bytes, so they have loops of their own.

// FindLong reads a map to longs, and returns the value for a key. As in Java, the last of several counts.
func (d *Decoder) FindLong(key int64) (value int64, found bool) {
	for count := d.runLength(); count > 0; count = d.runLength() {
		for range count {
			if d.Varint() == key {
				value = d.Varint()
				found = true
			} else {
				d.Varint()
			}
		}
	}
	return value, found
}

// FindBytes reads a map to bytes, and returns the value for a key, or nil.
func (d *Decoder) FindBytes(key int64) (value []byte) {
	for count := d.runLength(); count > 0; count = d.runLength() {
		for range count {
			if d.Varint() == key {
				value = d.Blob()
			} else {
				d.Blob()
			}
		}
	}
	return value
}

// skipArray passes over an array.
func (d *Decoder) skipArray(s *Schema) {
	switch {
	case s.MapsToLongs():
		for count := d.runLength(); count > 0; count = d.runLength() {
			d.skipVarints(2 * count)
		}
	case s.MapsToBytes():
		for count := d.runLength(); count > 0; count = d.runLength() {
			d.skipKeysAndBytes(count)
		}
	default:
		d.Items(func() { d.Skip(s.children[0]) })
	}
}

// skipVarints passes over n numbers. A number ends at a byte whose high bit is clear,
// so we count such bytes, eight at a time.
func (d *Decoder) skipVarints(n int64) {
	const highBits = 0x8080808080808080
	rest := d.data[d.pos:]
	for n > 0 && len(rest) >= 8 {
		ends := ^binary.LittleEndian.Uint64(rest) & highBits
		if ends == 0 {
			break
		}
		count := int64(bits.OnesCount64(ends))
		for ; count > n; count-- {
			ends &^= 1 << (bits.Len64(ends) - 1) // That number is not ours to skip.
		}
		rest = rest[bits.Len64(ends)/8:]
		n -= count
	}
	d.pos = len(d.data) - len(rest)

	for ; n > 0 && d.err == nil; n-- {
		d.Varint()
	}
}

// skipKeysAndBytes passes over n pairs of a number and bytes.
func (d *Decoder) skipKeysAndBytes(n int64) {
	// Usually the key and the length take one byte each, in which a clear low bit means "not negative".
	const longestShortPair = 2 + 63
	rest := d.data[d.pos:]
	for ; n > 0 && len(rest) >= longestShortPair && rest[0]&0x80 == 0 && rest[1]&0x81 == 0; n-- {
		rest = rest[2+int(rest[1]>>1):]
	}
	d.pos = len(d.data) - len(rest)

	for ; n > 0 && d.err == nil; n-- {
		d.Varint()
		d.Blob()
	}
}
