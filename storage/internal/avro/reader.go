// Package avro reads and writes the Avro container files in which Iceberg keeps manifests, and reads those in which
// some tables keep their rows.
//
// Such a file has a header with its schema, and then compressed blocks of records. A record has no
// tags or lengths, so it can be read only by following the schema. A [Reader] holds one block at a
// time, and offers each record as a [Decoder] and a [Schema]. Fields are known by the ids that Iceberg
// adds to the schema. A [Writer] builds a file from values that an [Encoder] appends.
//
// A streaming table has thousands of tiny manifests with the same schema. General Avro libraries
// spend most of their time compiling that schema for every file. This package compiles it once.
package avro

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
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

var errCutShort = errors.New("it is cut short")

// A Reader reads the records of a file in order. After each call of Next, the caller consumes
// one record from the Decoder. Slices that the decoder returns are valid until the next call.
type Reader struct {
	Decoder         // of the current block
	Schema  *Schema // of the records
	SpecID  string  // the header's partition-spec-id, if it has one

	*buffers
	size     int64 // of the file
	codec    string
	marker   string
	left     int64 // how many records of the block are still to come
	start    int   // where the current record starts in the block, or -1 before the first
	mayBeCut bool

	byJava bool // whether the header has a key that only Java writes
	// These are the two candidates for Schema, if there is a choice: see ReadFixedAsJava.
	declared, withLengths *Schema
}

// buffers are the memory of a Reader, which the next one reuses.
type buffers struct {
	decompressor
	in   *bufio.Reader
	read []byte // the result of the last call of take
}

var spareBuffers = sync.Pool{New: func() any { return &buffers{in: bufio.NewReaderSize(nil, targetBlock)} }}

// NewReader reads the header of a file of the given size. A failure is reported by Err.
func NewReader(in io.Reader, size int64) *Reader {
	r := &Reader{buffers: spareBuffers.Get().(*buffers), size: size, start: -1, mayBeCut: true}
	r.in.Reset(in)
	r.err = r.readHeader()
	return r
}

// Close gives up the reader's memory. It does not close the file.
func (r *Reader) Close() {
	const worthKeeping = 1 << 20
	r.in.Reset(nil)
	if cap(r.read)+cap(r.block) <= worthKeeping {
		spareBuffers.Put(r.buffers)
	}
	r.buffers = nil
	r.data = nil
}

func (r *Reader) readHeader() error {
	start, err := r.take(int64(len(magic)))
	if err != nil || string(start) != magic {
		return errors.New("it is not an Avro file")
	}

	// The header is a map, which Avro writes in runs: see Decoder.runLength.
	for {
		count, err := r.readVarint()
		if count < 0 {
			count = -count
			_, err = r.readVarint()
		}
		if err != nil {
			return err
		}
		if count == 0 {
			break
		}
		for range count {
			if err := r.readHeaderEntry(); err != nil {
				return err
			}
		}
	}

	marker, err := r.take(markerSize)
	if err != nil {
		return err
	}
	r.marker = string(marker)
	if r.Schema == nil {
		return errors.New("it has no schema")
	}
	return nil
}

func (r *Reader) readHeaderEntry() error {
	value, err := r.readBytes(0)
	if err != nil {
		return err
	}
	key := string(value)
	value, err = r.readBytes(0)
	if err != nil {
		return err
	}

	switch key {
	case "avro.schema":
		r.Schema, err = Parse(value)
	case "avro.codec":
		r.codec = string(value)
	case "partition-spec-id":
		r.SpecID = string(value)
	case "iceberg.schema":
		r.byJava = true
	}
	return err
}

// Next moves to the next record. It returns false at the end of the file, or after an error.
func (r *Reader) Next() bool {
	if r.pos == r.start {
		r.Fail("it has an item of no bytes")
	}
	for r.err == nil && r.left == 0 {
		if r.More() {
			r.Fail("a block has bytes beyond its records")
			break
		}
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) {
			return false
		}
		r.err = r.readBlock()
	}
	r.left--
	r.start = r.pos
	return r.err == nil
}

// RecordBytes returns how many bytes of the current record have been consumed.
func (r *Reader) RecordBytes() int { return r.pos - r.start }

func (r *Reader) readBlock() error {
	count, err := r.readVarint()
	if err != nil {
		return err
	}
	packed, err := r.readBytes(markerSize)
	if err != nil {
		return err
	}
	end := len(packed) - markerSize
	if string(packed[end:]) != r.marker {
		return errors.New("a block is cut short, or does not end with the file's sync marker")
	}
	block, err := r.decompress(r.codec, packed[:end])
	if err != nil {
		return err
	}

	r.Decoder = Decoder{data: block}
	r.left = r.checkCount(count)
	r.start = -1
	r.mayBeCut = len(block) >= leastFullBlock
	if r.withLengths != nil {
		r.chooseSchema()
	}
	return r.err
}

// MayBeCut reports, at the end of the file, whether it may have lost blocks. A file has no end mark,
// so one that is cut between two blocks looks like a shorter file. That cannot have happened if the
// last block is small, because a writer ends a block early only at the end of the file.
func (r *Reader) MayBeCut() bool { return r.mayBeCut }

func (r *Reader) readVarint() (int64, error) {
	n, err := binary.ReadVarint(r.in)
	if err != nil {
		return 0, errCutShort
	}
	return n, nil
}

// readBytes reads a length, and then takes that many bytes and so many more.
func (r *Reader) readBytes(more int64) ([]byte, error) {
	n, err := r.readVarint()
	if err != nil || n < 0 || n > r.size {
		return nil, errCutShort
	}
	if n > maxBlock {
		return nil, errTooBig
	}
	return r.take(n + more)
}

// take returns the next n bytes of the file, which are valid until the next call.
func (r *Reader) take(n int64) ([]byte, error) {
	r.read = slices.Grow(r.read[:0], int(n))[:n]
	if _, err := io.ReadFull(r.in, r.read); err != nil {
		return nil, errCutShort
	}
	return r.read, nil
}
