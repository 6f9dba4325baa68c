package avro

import (
	"bytes"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// A Writer builds a file. Call Start, then encode each record and call EndRecord, and then call Finish.
type Writer struct {
	Encoder // holds the records of the current block
	// Background is how many blocks may be compressed while the next is being filled.
	Background int

	file    Encoder // holds the header and the finished blocks, or what Take has left of them
	taken   int64   // in bytes
	marker  [markerSize]byte
	records int64    // in the current block
	pending []*block // in order; the finished blocks come before them
}

// A block is some records that are being compressed.
type block struct {
	records int64
	plain   []byte
	packed  bytes.Buffer
	done    sync.WaitGroup
}

var spareBlocks = sync.Pool{New: func() any { return new(block) }}

// Start writes the header, with a schema in JSON and further metadata.
func (w *Writer) Start(schema string, metadata map[string]string) {
	_, _ = rand.Read(w.marker[:]) // It never fails.
	entries := map[string]string{"avro.schema": schema}
	maps.Copy(entries, metadata)
	w.writeHeader(entries)
}

func (w *Writer) writeHeader(entries map[string]string) {
	entries["avro.codec"] = "deflate"
	w.file.Fixed([]byte(magic))
	Array(&w.file, slices.Sorted(maps.Keys(entries)), func(key string) {
		w.file.String(key)
		w.file.String(entries[key])
	})
	w.file.Fixed(w.marker[:])
}

// EndRecord ends the record that has been encoded.
func (w *Writer) EndRecord() {
	w.records++
	if len(w.buf) < targetBlock {
		return
	}
	w.endBlock()
	// Size leaves out the pending blocks, so they must be a small part of the file.
	w.collect(min(w.Background, int(w.Size()/(8*targetBlock))))
}

// Size returns the size of the file so far, without the blocks that are being filled or compressed.
func (w *Writer) Size() int64 { return w.taken + int64(len(w.file.buf)) }

// Take returns the next bytes of the file if at least so many are ready, and otherwise nil.
// They are valid until the writer is used again.
func (w *Writer) Take(least int) []byte {
	ready := w.file.buf
	if len(ready) < least {
		return nil
	}
	w.taken += int64(len(ready))
	w.file.Reset()
	return ready
}

// Finish returns the file, or the rest of it if Take has returned a part.
func (w *Writer) Finish() []byte {
	if w.records > 0 {
		w.endBlock()
	}
	w.collect(0)
	return w.file.buf
}

// endBlock starts to compress the current block.
func (w *Writer) endBlock() {
	b := spareBlocks.Get().(*block)
	b.records = w.records
	b.plain, w.buf = w.buf, b.plain[:0]
	w.records = 0
	w.pending = append(w.pending, b)
	if w.Background > 0 {
		b.done.Go(b.compress)
	} else {
		b.compress()
	}
}

var deflaters = sync.Pool{New: func() any {
	z, _ := flate.NewWriter(nil, flate.DefaultCompression) // The level is valid.
	return z
}}

func (b *block) compress() {
	z := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(z)
	b.packed.Reset()
	z.Reset(&b.packed)
	// Writes to a bytes.Buffer do not fail.
	_, _ = z.Write(b.plain)
	_ = z.Close()
}

// collect appends pending blocks to the file, until only so many are left.
func (w *Writer) collect(left int) {
	for len(w.pending) > left {
		b := w.pending[0]
		w.pending = slices.Delete(w.pending, 0, 1)
		b.done.Wait()
		w.file.Long(b.records)
		w.file.Bytes(b.packed.Bytes())
		w.file.Fixed(w.marker[:])
		spareBlocks.Put(b)
	}
}
