package kernel

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

var le = binary.LittleEndian

const (
	// TailBytes of a big file usually hold its footer and page indexes.
	TailBytes = 256 << 10
	// trailerBytes are the footer's length and the magic.
	trailerBytes = 8
)

func damaged(format string, args ...any) error {
	return fault.Errorf(fault.ErrDamaged, format, args...)
}

// An extent is bytes of a file that are in memory.
type extent struct {
	offset int64
	data   []byte
}

// slice returns n bytes at an offset, or nil unless it holds them all.
func (e extent) slice(offset, n int64) []byte {
	if at := offset - e.offset; at >= 0 && n <= int64(len(e.data))-at {
		return e.data[at : at+n]
	}
	return nil
}

// An input is an open Source.
type input struct {
	src *Source
	// file is nil once tail holds all of it.
	file File
	tail extent

	footer   meta.Footer
	bindings []layout.Binding
	deleted  *roaring64.Bitmap
	metrics  func() Metrics
}

// openInput opens a file and reads its footer's bytes. A file of at most whole
// bytes is read at once, and closed.
func openInput(ctx context.Context, src *Source, whole int64) (*input, error) {
	in := &input{src: src, metrics: func() Metrics { return Metrics{} }}
	if src.Metrics != nil {
		in.metrics = sync.OnceValue(src.Metrics)
	}
	if src.Size < int64(len(meta.Magic))+trailerBytes {
		return nil, in.wrap(damaged("%d bytes are too few for a Parquet file", src.Size))
	}
	var err error
	if in.file, err = src.Open(ctx); err != nil {
		return nil, fmt.Errorf("open %s: %w", src.Path, err)
	}
	if err := in.readTail(whole); err != nil {
		_ = in.close() // the first error says more
		return nil, in.wrap(err)
	}
	return in, nil
}

func (in *input) readTail(whole int64) (err error) {
	defer fault.Recover(&err)
	size := in.src.Size
	n := min(size, TailBytes)
	if size <= whole {
		n = size
	}
	if in.tail, err = in.load(size-n, n); err != nil {
		return err
	}
	switch string(in.tail.slice(size-4, 4)) {
	case meta.Magic:
	case meta.EncryptedMagic:
		return errEncrypted
	default:
		return damaged("it does not end as a Parquet file of %d bytes would", size)
	}
	footer := in.footerLength() + trailerBytes
	if footer > size-int64(len(meta.Magic)) {
		return damaged("its footer claims %d of its %d bytes", footer, size)
	}
	if footer > n {
		recycle(in.tail.data)
		in.tail, err = in.load(size-footer, footer)
		return err
	}
	if n < size {
		return nil
	}
	if string(in.tail.slice(0, 4)) != meta.Magic {
		return damaged("it does not begin as a Parquet file")
	}
	return in.closeFile()
}

var errEncrypted = fault.Errorf(fault.ErrUnsupported, "it is encrypted, and Sinter cannot read encrypted files")

func (in *input) footerLength() int64 {
	return int64(le.Uint32(in.tail.slice(in.src.Size-trailerBytes, 4)))
}

// load reads a range into memory that the caller may recycle.
func (in *input) load(offset, n int64) (extent, error) {
	e := extent{offset: offset, data: allocate(int(n))}
	return e, column.ReadFull(in.file, e.data, offset)
}

// bytes returns a range that the footer points to, or nil if it is not valid.
func (in *input) bytes(offset int64, n int32) ([]byte, error) {
	if offset <= 0 || n <= 0 || offset > in.src.Size-int64(n) {
		return nil, nil
	}
	if b := in.tail.slice(offset, int64(n)); b != nil {
		return b, nil
	}
	b := make([]byte, n)
	return b, column.ReadFull(in.file, b, offset)
}

// bind decodes and checks the footer, and binds its columns to a layout.
func (in *input) bind(l *layout.Layout) error {
	n := in.footerLength()
	if _, err := meta.Decode(in.tail.slice(in.src.Size-trailerBytes-n, n), &in.footer); err != nil {
		return in.wrap(damaged("its footer cannot be decoded: %w", err))
	}
	if in.footer.Encryption.Valid {
		return in.wrap(errEncrypted)
	}
	schema, err := layout.ParseFile(in.footer.Schema)
	if err != nil {
		return in.wrap(err)
	}
	if err := in.checkGroups(schema); err != nil {
		return in.wrap(err)
	}
	in.bindings, err = l.Bind(schema, in.src.Constants, in.src.PreferStored, in.src.Mapping)
	return in.wrap(err)
}

func (in *input) checkGroups(schema *layout.File) error {
	if in.footer.Rows != in.src.Rows {
		return damaged("its footer counts %d rows, and its manifest %d", in.footer.Rows, in.src.Rows)
	}
	left := in.footer.Rows
	room := in.src.Size
	for _, g := range in.footer.Groups {
		if g.Rows < 0 || g.Rows > left || len(g.Chunks) != schema.Columns() {
			return damaged("a row group disagrees with the footer's rows or columns")
		}
		left -= g.Rows
		for i := 0; i < len(g.Chunks) && g.Rows > 0; i++ {
			c := &g.Chunks[i]
			if err := in.checkChunk(c, g.Rows); err != nil {
				return fmt.Errorf("column %s: %w", strings.Join(c.Column.Path, "."), err)
			}
			room -= c.Column.Size
			if room < 0 || c.Column.Type != schema.Physical(i) {
				return damaged("its column chunks overlap, or disagree with its schema")
			}
		}
	}
	if left != 0 {
		return damaged("its row groups hold %d of its %d rows", in.footer.Rows-left, in.footer.Rows)
	}
	return nil
}

func (in *input) checkChunk(c *meta.Chunk, rows int64) error {
	m := &c.Column
	switch end := in.src.Size - trailerBytes - in.footerLength(); {
	case c.FilePath != "":
		return fault.Errorf(fault.ErrUnsupported, "its pages are in another file, %q", c.FilePath)
	case m.Start() < int64(len(meta.Magic)) || m.Size <= 0 || m.Size > end-m.Start():
		return damaged("a chunk lies outside the file")
	case m.Entries < rows:
		return damaged("a chunk has %d values for %d rows", m.Entries, rows)
	case !codec.Readable(m.Codec):
		return fault.Errorf(fault.ErrUnsupported, "compression %s is not supported", m.Codec)
	}
	return nil
}

func (in *input) loadDeleted(ctx context.Context) (err error) {
	if in.src.Deleted == nil {
		return nil
	}
	if in.deleted, err = in.src.Deleted(ctx); err != nil {
		return fmt.Errorf("load the deletes of %s: %w", in.src.Path, err)
	}
	return nil
}

// wrap names the file in an error.
func (in *input) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", in.src.Path, err)
}

func (in *input) closeFile() error {
	var f io.Closer
	f = in.file
	in.file = nil
	if f == nil {
		return nil
	}
	return f.Close()
}

// close releases the file and its memory, which nothing may alias any more.
func (in *input) close() error {
	recycle(in.tail.data)
	in.tail = extent{}
	in.footer = meta.Footer{}
	in.bindings = nil
	in.deleted = nil
	return in.wrap(in.closeFile())
}
