package sorting

import (
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// A Spill is scratch space in the temporary directory. Its file is made on first
// use and unlinked at once, so it goes with the process, however that ends. The
// zero value is ready, and safe for concurrent use.
type Spill struct {
	once sync.Once
	file *os.File
	err  error
	size atomic.Int64
}

// An Extent is where a Spill holds some bytes.
type Extent struct {
	offset int64
	stored int // their length in the file, where they are compressed
	length int
	sum    uint32 // the CRC of what is stored
}

// spillError describes err, but does not wrap it. Its kind, such as a missing file, would be blamed on an input.
func spillError(err error) error {
	return fmt.Errorf("spill to %s (TMPDIR names another directory): %s", os.TempDir(), err.Error())
}

func (s *Spill) create() {
	s.file, s.err = os.CreateTemp("", "sinter-sort-")
	if s.err == nil {
		s.err = os.Remove(s.file.Name())
	}
}

var compressedBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Write stores data, which must not be empty.
func (s *Spill) Write(data []byte) (Extent, error) {
	s.once.Do(s.create)
	if s.err != nil {
		return Extent{}, spillError(s.err)
	}

	buf := compressedBuffers.Get().(*[]byte)
	defer compressedBuffers.Put(buf)
	size := s2.MaxEncodedLen(len(data))
	if size < 0 {
		return Extent{}, spillError(s2.ErrTooLarge)
	}
	*buf = s2.Encode(resize(*buf, size), data)

	e := Extent{stored: len(*buf), length: len(data), sum: crc32.ChecksumIEEE(*buf)}
	e.offset = s.size.Add(int64(e.stored)) - int64(e.stored)
	if _, err := s.file.WriteAt(*buf, e.offset); err != nil {
		return Extent{}, spillError(err)
	}
	return e, nil
}

// Read returns what Write stored, in fresh memory.
func (s *Spill) Read(e Extent) ([]byte, error) {
	buf := compressedBuffers.Get().(*[]byte)
	defer compressedBuffers.Put(buf)
	*buf = resize(*buf, e.stored)
	if _, err := s.file.ReadAt(*buf, e.offset); err != nil {
		return nil, spillError(err)
	}
	if crc32.ChecksumIEEE(*buf) != e.sum {
		err := fmt.Errorf("the %d bytes at offset %d are not those that were written", e.stored, e.offset)
		return nil, spillError(err)
	}

	data, err := s2.Decode(nil, *buf)
	if err != nil {
		return nil, spillError(err)
	}
	return data, nil
}

// Close frees the space. It may be called again.
func (s *Spill) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing will read it.
	}
}
