// Package avro reads and writes the Avro container files in which Iceberg keeps manifests.
//
// Such a file has a header with its schema, and then compressed blocks of records. A record has no
// tags or lengths, so it can be read only by following the schema. [Read] calls back for each
// record with a [Decoder] and the [Schema]. Fields are known by the ids that Iceberg adds to the
// schema, and never by name. A [Writer] builds a file from values that an [Encoder] appends.
//
// A streaming table has thousands of tiny manifests with the same schema. General Avro libraries
// spend most of their time compiling that schema for every file. This package compiles it once.
package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

const (
	magic = "Obj\x01"
	// markerSize is the length of the random marker that ends the header and every block.
	markerSize = 16
	// maxBlock bounds what a damaged block can make us allocate.
	maxBlock = 256 << 20
	// targetBlock is the uncompressed size at which we end a block.
	targetBlock = 64 << 10
	// leastFullBlock is the smallest size at which common writers end a block.
	leastFullBlock = 16000
)

var errTooBig = errors.New("a block is too large")

// Read calls record for each record of a file, and record must consume it from the decoder.
// Slices that the decoder returns stay valid.
//
// A file has no end mark, so one that is cut between two blocks looks like a shorter file.
// Read reports whether that may have happened. It cannot have if the last block is small,
// because a writer ends a block early only at the end of the file.
func Read(file []byte, record func(*Decoder, *Schema)) (mayBeCut bool, err error) {
	d := NewDecoder(file)
	h, err := readHeader(d)
	if err != nil {
		return false, err
	}

	mayBeCut = true
	for len(d.rest) > 0 {
		count := d.varint()
		packed := d.bytes()
		if !bytes.Equal(d.take(markerSize), h.marker) {
			return false, errors.New("a block is cut short")
		}
		block, err := decompress(h.codec, packed)
		if err != nil {
			return false, err
		}
		mayBeCut = len(block) >= leastFullBlock

		records := NewDecoder(block)
		records.repeat(count, func() { record(records, h.schema) })
		if len(records.rest) > 0 {
			records.Fail("a block has bytes beyond its records")
		}
		if records.err != nil {
			return false, records.err
		}
	}
	return mayBeCut, nil
}

type header struct {
	schema *Schema
	codec  string
	marker []byte
}

func readHeader(d *Decoder) (header, error) {
	if string(d.take(len(magic))) != magic {
		return header{}, errors.New("it is not an Avro file")
	}
	metadata := map[string][]byte{}
	d.items(func() {
		key := d.bytes()
		metadata[string(key)] = d.bytes()
	})
	marker := d.take(markerSize)
	if d.err != nil {
		return header{}, d.err
	}

	schema, err := Parse(metadata["avro.schema"])
	if err != nil {
		return header{}, err
	}
	return header{schema: schema, codec: string(metadata["avro.codec"]), marker: marker}, nil
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlock))
})

func decompress(codec string, packed []byte) ([]byte, error) {
	switch codec {
	case "", "null":
		return packed, nil
	case "deflate":
		return inflate(packed)
	case "snappy":
		return decodeSnappy(packed)
	case "zstandard":
		z, err := zstdDecoder()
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

// decodeSnappy decodes a Snappy block, which Avro follows with a checksum of the decoded bytes.
func decodeSnappy(packed []byte) ([]byte, error) {
	end := max(0, len(packed)-crc32.Size)
	size, err := snappy.DecodedLen(packed[:end])
	if err != nil {
		return nil, err
	}
	if size > maxBlock {
		return nil, errTooBig
	}

	block, err := snappy.Decode(nil, packed[:end])
	if err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, errors.New("a block fails its checksum")
	}
	return block, nil
}
