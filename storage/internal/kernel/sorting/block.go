package sorting

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

var le, be = binary.LittleEndian, binary.BigEndian

// A block is some rows: a vector for each column, and a last one of their keys.
//
// A key ends in its row's origin and size. The origin breaks ties, which makes
// the sort stable however the rows were shared among goroutines.
type block []column.Vector

var keyType = column.Type{Physical: format.ByteArray}

func appendTrailer(key []byte, origin uint64, size uint32) []byte {
	return be.AppendUint32(be.AppendUint64(key, origin), size)
}

func trailer(key []byte) (origin uint64, size uint32) {
	return be.Uint64(key[len(key)-12:]), be.Uint32(key[len(key)-4:])
}

func (b block) keys() *column.Vector { return &b[len(b)-1] }

func (b block) key(row uint32) []byte {
	key, _ := b.keys().Value(int(row))
	return key
}

func (b block) size() (n int64) {
	const header = 200
	for i := range b {
		n += int64(b[i].Size()) + header
	}
	return n
}

func (b block) pack(dst []byte) []byte {
	size := 0
	for i := range b {
		size += b[i].PackedSize()
	}
	dst = slices.Grow(dst, size)
	for i := range b {
		dst = b[i].Pack(dst)
	}
	return dst
}

func unpack(types []column.Type, data []byte) block {
	b := make(block, len(types))
	for i, t := range types {
		b[i], data = column.Unpack(t, data)
	}
	return b
}

// An entry is a row, with the eight bytes of its key that it is being sorted by.
type entry struct {
	word uint64
	ref  column.Ref
}

// entryBytes is the memory that sortRows needs for a row.
const entryBytes = 2 * 16

// sortRows returns the rows of blocks in the order of their keys.
func sortRows(blocks []block) []entry {
	rows := 0
	for _, b := range blocks {
		rows += b.keys().Rows()
	}
	entries := make([]entry, 0, rows)
	for i, b := range blocks {
		for row := range b.keys().Rows() {
			entries = append(entries, entry{ref: column.Ref{Vector: uint32(i), Row: uint32(row)}})
		}
	}
	sortFrom(0, blocks, entries, make([]entry, rows))
	return entries
}

// sortFrom sorts entries whose keys agree in their first depth bytes.
func sortFrom(depth int, blocks []block, entries, spare []entry) {
	const few, deep = 48, 256
	key := func(e entry) []byte { return blocks[e.ref.Vector].key(e.ref.Row) }
	if len(entries) <= few || depth >= deep {
		slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(key(a), key(b)) })
		return
	}
	for i, e := range entries {
		var word [8]byte
		k := key(e)
		copy(word[:], k[min(depth, len(k)):])
		entries[i].word = be.Uint64(word[:])
	}
	sortWords(entries, spare[:len(entries)])
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].word == entries[0].word {
			n++
		}
		if n > 1 {
			sortFrom(depth+8, blocks, entries[:n], spare)
		}
		entries = entries[n:]
	}
}

// sortWords is a radix sort that skips the bytes in which all words agree.
func sortWords(entries, spare []entry) {
	var differ uint64
	for _, e := range entries {
		differ |= e.word ^ entries[0].word
	}
	from, to := entries, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var places [math.MaxUint8 + 1]int
		for _, e := range from {
			places[byte(e.word>>shift)]++
		}
		next := 0
		for digit, count := range places {
			places[digit], next = next, next+count
		}
		for _, e := range from {
			place := &places[byte(e.word>>shift)]
			to[*place] = e
			*place++
		}
		from, to = to, from
	}
	copy(entries, from)
}
