package sorting

import (
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/codec"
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
	offset         int64
	stored, length int
	sum            uint32
}

// spillError hides the kind of err, which would otherwise be blamed on an input.
func spillError(err error) error {
	return fmt.Errorf("spill a sort to %s (TMPDIR names another directory): %s", os.TempDir(), err.Error())
}

func (s *Spill) create() {
	if s.file, s.err = os.CreateTemp("", "sinter-sort-"); s.err == nil {
		s.err = os.Remove(s.file.Name())
	}
}

var (
	spillCodec = codec.New(format.Snappy, 0)
	compressed = sync.Pool{New: func() any { return new([]byte) }}
)

// Write stores data, which must not be empty.
func (s *Spill) Write(data []byte) (_ Extent, err error) {
	if s.once.Do(s.create); s.err != nil {
		return Extent{}, spillError(s.err)
	}
	buf := compressed.Get().(*[]byte)
	defer compressed.Put(buf)
	if *buf, err = spillCodec.Encode(*buf, data); err != nil {
		return Extent{}, spillError(err)
	}
	e := Extent{stored: len(*buf), length: len(data), sum: crc32.ChecksumIEEE(*buf)}
	e.offset = s.size.Add(int64(e.stored)) - int64(e.stored)
	if _, err := s.file.WriteAt(*buf, e.offset); err != nil {
		return Extent{}, spillError(err)
	}
	return e, nil
}

// Read returns what Write stored, in fresh memory.
func (s *Spill) Read(e Extent) ([]byte, error) {
	buf := compressed.Get().(*[]byte)
	defer compressed.Put(buf)
	*buf = append((*buf)[:0], make([]byte, e.stored)...)
	if _, err := s.file.ReadAt(*buf, e.offset); err != nil {
		return nil, spillError(err)
	}
	if crc32.ChecksumIEEE(*buf) != e.sum {
		return nil, spillError(fmt.Errorf("the %d bytes at offset %d are not those that were written", e.stored, e.offset))
	}
	data, err := codec.Decompress(format.Snappy, new([]byte), *buf, e.length)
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
