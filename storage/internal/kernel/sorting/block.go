package sorting

import (
	"encoding/binary"
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

var le, be = binary.LittleEndian, binary.BigEndian

// A block is some rows, with their keys.
type block struct {
	keys    keys
	columns []column.Vector
	// load is set if the columns are spilled, and reads them once.
	load func() error
}

func (b *block) memory() int64 {
	n := cap(b.keys.data) + 4*cap(b.keys.offsets)
	for i := range b.columns {
		n += b.columns[i].Memory()
	}
	return int64(n)
}

// A spilledBlock keeps its keys apart, since a merge needs nothing else.
type spilledBlock struct{ keys, columns Extent }

func (s *Sorter) readBlock(from *Spill, at spilledBlock) (*block, error) {
	data, err := from.Read(at.keys)
	if err != nil {
		return nil, err
	}
	b := &block{keys: unpackKeys(data)}
	b.load = sync.OnceValue(func() error {
		data, err := from.Read(at.columns)
		if err != nil {
			return err
		}
		b.columns = make([]column.Vector, len(s.types))
		for i := range b.columns {
			data = b.columns[i].Unpack(s.types[i], s.books[i], data)
		}
		return nil
	})
	return b, nil
}

// keys are those of some rows. Each ends in a trailer of its row's origin and
// size. The origin breaks ties, which makes the sort stable however the rows
// were shared among goroutines.
type keys struct {
	data []byte
	n    int
	// Every key has width bytes, unless there are offsets.
	width   int
	offsets []uint32
}

const (
	// MaxRows is above every origin, since a trailer has five bytes for it.
	MaxRows      = 1 << 40
	trailerBytes = 5 + 4
)

func appendTrailer(key []byte, origin uint64, size uint32) []byte {
	return be.AppendUint64(append(key, byte(origin>>32)), origin<<32|uint64(size))
}

func trailer(key []byte) (origin uint64, size uint32) {
	t := key[len(key)-trailerBytes:]
	return be.Uint64(t) >> 24, be.Uint32(t[5:])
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

func (k *keys) endUneven() {
	for i := len(k.offsets); i < k.n; i++ {
		k.offsets = append(k.offsets, uint32(i*k.width))
	}
	k.offsets = append(k.offsets, uint32(len(k.data)))
}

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

func (k *keys) pack(dst []byte) []byte {
	dst = le.AppendUint32(le.AppendUint32(dst, uint32(k.n)), uint32(len(k.offsets)))
	for _, offset := range k.offsets {
		dst = le.AppendUint32(dst, offset)
	}
	return append(dst, k.data...)
}

func unpackKeys(src []byte) keys {
	k := keys{n: int(le.Uint32(src)), offsets: make([]uint32, le.Uint32(src[4:]))}
	for i := range k.offsets {
		k.offsets[i] = le.Uint32(src[8+4*i:])
	}
	k.data = src[8+4*len(k.offsets):]
	k.width = len(k.data) / k.n
	return k
}

// wordAt returns eight bytes of a key, with zeros for those past its end.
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

// A blockWriter spills batches.
type blockWriter struct {
	spill *Spill
	batch Batch

	gatherer column.Gatherer
	vector   column.Vector
	keys     keys
	data     []byte
}

// write spills the batch, and returns about the memory that reading it takes.
func (w *blockWriter) write(columns int) (b spilledBlock, memory int64, err error) {
	const vectorBytes = 384
	if err := w.batch.load(); err != nil {
		return b, 0, err
	}
	w.keys.gather(w.batch.blocks, w.batch.refs)
	w.data = w.keys.pack(w.data[:0])
	if b.keys, err = w.spill.Write(w.data); err != nil {
		return b, 0, err
	}
	w.data = w.data[:0]
	for i := range columns {
		w.batch.aim(&w.gatherer, i)
		w.gatherer.Gather(&w.vector, w.batch.refs)
		w.data, memory = w.vector.Pack(w.data), memory+int64(w.vector.Size()+vectorBytes)
	}
	b.columns, err = w.spill.Write(w.data)
	return b, memory + int64(b.keys.length), err
}
