package avro

import (
	"bytes"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// A Writer builds a file in memory. Call Start, then encode each record and call EndRecord,
// and then call Finish.
type Writer struct {
	Encoder         // holds the records of the current block
	file    Encoder // holds the header and the finished blocks
	marker  [markerSize]byte
	records int64 // in the current block
}

// Start writes the header, with a schema in JSON and further metadata.
func (w *Writer) Start(schema string, metadata map[string]string) {
	w.file.Fixed([]byte(magic))
	_, _ = rand.Read(w.marker[:]) // It never fails.
	entries := map[string]string{"avro.schema": schema, "avro.codec": "deflate"}
	maps.Copy(entries, metadata)
	Array(&w.file, slices.Sorted(maps.Keys(entries)), func(key string) {
		w.file.String(key)
		w.file.String(entries[key])
	})
	w.file.Fixed(w.marker[:])
}

// EndRecord ends the record that has been encoded.
func (w *Writer) EndRecord() {
	w.records++
	if len(w.buf) >= targetBlock {
		w.flush()
	}
}

// Size returns the size of the file so far, without the block that is being filled.
func (w *Writer) Size() int64 { return int64(len(w.file.buf)) }

// Finish returns the file.
func (w *Writer) Finish() []byte {
	if w.records > 0 {
		w.flush()
	}
	return w.file.buf
}

var deflaters = sync.Pool{New: func() any {
	z, _ := flate.NewWriter(nil, flate.DefaultCompression) // The level is valid.
	return z
}}

// flush compresses the current block, and appends it to the file.
func (w *Writer) flush() {
	z := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(z)
	var packed bytes.Buffer
	z.Reset(&packed)
	// Writes to a bytes.Buffer do not fail.
	_, _ = z.Write(w.buf)
	_ = z.Close()

	w.file.Long(w.records)
	w.file.Bytes(packed.Bytes())
	w.file.Fixed(w.marker[:])
	w.buf = w.buf[:0]
	w.records = 0
}
