package sorting

import (
	"encoding/binary"
	"sync"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

var (
	le = binary.LittleEndian
	be = binary.BigEndian
)

// A block is some rows, with their keys.
type block struct {
	keys    keys
	columns []column.Vector
	// load is set if the block was spilled. Its first call reads the columns.
	load func() error
}

func (b *block) memory() int64 {
	n := cap(b.keys.data) + 4*cap(b.keys.offsets)
	for i := range b.columns {
		n += b.columns[i].Memory()
	}
	return int64(n)
}

// A spilledBlock is where a block lies in a Spill. Its keys are stored apart, since a merge needs nothing else.
type spilledBlock struct{ keys, columns Extent }

// readBlock reads the keys of a spilled block, and leaves the columns to its load.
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

// A blockWriter spills batches.
type blockWriter struct {
	spill *Spill
	batch Batch

	gatherer column.Gatherer
	vector   column.Vector
	keys     keys
	data     []byte
}

// write spills w.batch as a block of so many columns, and returns about the memory that reading it back takes.
func (w *blockWriter) write(columns int) (spilledBlock, int64, error) {
	const vectorBytes = 384 // what a vector takes beside its rows
	if err := w.batch.load(); err != nil {
		return spilledBlock{}, 0, err
	}

	w.keys.gather(w.batch.blocks, w.batch.refs)
	w.data = w.keys.pack(w.data[:0])
	keysAt, err := w.spill.Write(w.data)
	if err != nil {
		return spilledBlock{}, 0, err
	}

	memory := int64(keysAt.length)
	w.data = w.data[:0]
	for i := range columns {
		w.batch.selectColumn(&w.gatherer, i)
		w.gatherer.Gather(&w.vector, w.batch.refs)
		w.data = w.vector.Pack(w.data)
		memory += int64(w.vector.Size() + vectorBytes)
	}
	columnsAt, err := w.spill.Write(w.data)
	if err != nil {
		return spilledBlock{}, 0, err
	}
	return spilledBlock{keys: keysAt, columns: columnsAt}, memory, nil
}
