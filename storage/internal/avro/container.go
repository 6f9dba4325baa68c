// Package avro reads and writes Avro container files whose record fields carry
// Iceberg field ids.
//
// A streaming table has thousands of tiny manifests with one schema between
// them. General Avro libraries spend most of their time compiling that schema
// for every file; this package compiles it once.
package avro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

const (
	magic      = "Obj\x01"
	markerSize = 16
	// maxBlock bounds what a damaged block can make us allocate.
	maxBlock    = 256 << 20
	targetBlock = 64 << 10
	// leastFullBlock is the smallest size at which common writers end a block.
	leastFullBlock = 16000
)

var errTooBig = errors.New("a block is too large")

// Read calls record for each record of a file, which record must consume.
// Slices that the decoder returns stay valid.
//
// A file has no end mark, so one cut between blocks looks like a shorter file.
// Read reports whether that may have happened: a writer ends a block early only
// at the end of the file.
func Read(file []byte, record func(*Decoder, *Schema)) (mayBeCut bool, _ error) {
	d := NewDecoder(file)
	if string(d.take(len(magic))) != magic {
		return false, errors.New("it is not an Avro file")
	}
	header := map[string][]byte{}
	d.blocks(func() {
		key := d.bytes()
		header[string(key)] = d.bytes()
	})
	marker := d.take(markerSize)
	if d.err != nil {
		return false, d.err
	}
	schema, err := Parse(header["avro.schema"])
	if err != nil {
		return false, err
	}
	for mayBeCut = true; len(d.rest) > 0; {
		count := d.varint()
		packed := d.bytes()
		if !bytes.Equal(d.take(markerSize), marker) {
			return false, errors.New("a block is cut short")
		}
		block, err := decompress(string(header["avro.codec"]), packed)
		if err != nil {
			return false, err
		}
		mayBeCut = len(block) >= leastFullBlock
		b := NewDecoder(block)
		b.repeat(count, func() { record(b, schema) })
		if len(b.rest) > 0 {
			b.Fail("a block has bytes beyond its records")
		}
		if b.err != nil {
			return false, b.err
		}
	}
	return mayBeCut, nil
}

var (
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
	unzstd    = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlock)) })
)

func decompress(codec string, packed []byte) ([]byte, error) {
	switch codec {
	case "", "null":
		return packed, nil
	case "deflate":
		return inflate(packed)
	case "snappy":
		return unsnappy(packed)
	case "zstandard":
		z, err := unzstd()
		if err != nil {
			return nil, err
		}
		return z.DecodeAll(packed, nil)
	}
	return nil, fmt.Errorf("its codec, %q, is not one of null, deflate, snappy and zstandard", codec)
}

func inflate(packed []byte) ([]byte, error) {
	r := inflaters.Get().(io.Reader)
	defer inflaters.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	block, err := io.ReadAll(io.LimitReader(r, maxBlock))
	if len(block) == maxBlock {
		return nil, errTooBig
	}
	return block, err
}

func unsnappy(packed []byte) ([]byte, error) {
	end := max(0, len(packed)-crc32.Size)
	if n, err := snappy.DecodedLen(packed[:end]); err != nil {
		return nil, err
	} else if n > maxBlock {
		return nil, errTooBig
	}
	block, err := snappy.Decode(nil, packed[:end])
	if err == nil && crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		err = errors.New("a block fails its checksum")
	}
	return block, err
}

// A Writer builds a file in memory. After Start, encode each record and call EndRecord.
type Writer struct {
	Encoder
	file    Encoder
	marker  [markerSize]byte
	records int64
}

// Start begins a file with a schema, in JSON, and more metadata.
func (w *Writer) Start(schema string, metadata map[string]string) {
	w.file.Fixed([]byte(magic))
	_, _ = rand.Read(w.marker[:]) // It never fails.
	header := map[string]string{"avro.schema": schema, "avro.codec": "deflate"}
	maps.Copy(header, metadata)
	Array(&w.file, slices.Sorted(maps.Keys(header)), func(key string) {
		w.file.String(key)
		w.file.String(header[key])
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

// Size returns the bytes of the blocks finished so far.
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
