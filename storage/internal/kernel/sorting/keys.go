package sorting

import (
	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// keys holds the keys of some rows, end to end.
//
// Each key ends in a trailer, which has its row's origin and size. The origin breaks ties, which makes the sort stable
// however the rows were shared among goroutines.
type keys struct {
	data []byte
	n    int
	// As long as all keys have the same width, offsets is empty. Otherwise it has where each begins, and their end.
	width   int
	offsets []uint32
}

const (
	// A trailer has five bytes for the origin and four for the size, both big-endian.
	originBytes  = 5
	trailerBytes = originBytes + 4

	// MaxRows is above every origin that a trailer can hold.
	MaxRows = 1 << (8 * originBytes)
)

func appendTrailer(key []byte, origin uint64, size uint32) []byte {
	key = append(key, byte(origin>>32))
	return be.AppendUint64(key, origin<<32|uint64(size))
}

func trailer(key []byte) (origin uint64, size uint32) {
	t := key[len(key)-trailerBytes:]
	return be.Uint64(t) >> (64 - 8*originBytes), be.Uint32(t[originBytes:])
}

func (k *keys) reset() { *k = keys{data: k.data[:0], offsets: k.offsets[:0]} }

// end makes a key of what has been appended to data since the last.
func (k *keys) end() {
	k.n++
	if k.n == 1 {
		k.width = len(k.data)
	} else if len(k.offsets) > 0 || len(k.data) != k.n*k.width {
		k.endUneven()
	}
}

// endUneven records where the last key ends. The first call also fills in the offsets of the earlier keys.
func (k *keys) endUneven() {
	for i := len(k.offsets); i < k.n; i++ {
		k.offsets = append(k.offsets, uint32(i*k.width))
	}
	k.offsets = append(k.offsets, uint32(len(k.data)))
}

// at returns the key of a row, with its trailer.
func (k *keys) at(row uint32) []byte {
	if len(k.offsets) > 0 {
		return k.data[k.offsets[row]:k.offsets[row+1]]
	}
	at := int(row) * k.width
	return k.data[at : at+k.width]
}

// gather sets k to the keys of some rows.
func (k *keys) gather(from []*block, refs []column.Ref) {
	k.reset()
	for _, r := range refs {
		k.data = append(k.data, from[r.Vector].keys.at(r.Row)...)
		k.end()
	}
}

// pack appends the numbers of keys and of offsets, the offsets, and then the keys.
func (k *keys) pack(dst []byte) []byte {
	dst = le.AppendUint32(dst, uint32(k.n))
	dst = le.AppendUint32(dst, uint32(len(k.offsets)))
	for _, offset := range k.offsets {
		dst = le.AppendUint32(dst, offset)
	}
	return append(dst, k.data...)
}

// unpackKeys reads what pack wrote. The result shares memory with src.
func unpackKeys(src []byte) keys {
	n := int(le.Uint32(src))
	offsets := make([]uint32, le.Uint32(src[4:]))
	src = src[8:]
	for i := range offsets {
		offsets[i] = le.Uint32(src[4*i:])
	}

	data := src[4*len(offsets):]
	return keys{data: data, n: n, width: len(data) / n, offsets: offsets}
}

// wordAt returns eight bytes of a key, with zeros for those past its end. Words compare as their bytes do.
func wordAt(key []byte, at int) uint64 {
	if at+8 <= len(key) {
		return be.Uint64(key[at:])
	}
	var word uint64
	for i := at; i < len(key); i++ {
		word |= uint64(key[i]) << (56 - 8*(i-at))
	}
	return word
}
