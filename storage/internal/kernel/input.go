package kernel

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

var le = binary.LittleEndian

const (
	// TailBytes is how much is first read from the end of a large file. It usually holds the footer and the page
	// indexes.
	TailBytes = 256 << 10

	magicBytes = 4 // the length of meta.Magic
	// trailerBytes follow the footer. They are its length in four bytes, and the magic.
	trailerBytes = 4 + magicBytes
)

var errEncrypted = fault.Errorf(fault.ErrUnsupported, "it is encrypted, and Sinter cannot read encrypted files")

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
	// file is nil once tail holds all of it. For an Avro source, bind replaces it with one of Parquet.
	file File
	size int64 // of that file
	// convert is what bind does that with, or nil.
	convert func(*layout.Layout) error
	// tail is the end of the file, and at least all of its footer.
	tail extent

	// These are set by bind. bindings has one for each leaf.
	footer   meta.Footer
	bindings []layout.Binding
	reshred  *reshredPlan // nil unless a binding is Reshredded

	deleted *roaring64.Bitmap // set by loadDeleted, and nil if there are none
	metrics func() Metrics    // src.Metrics, called at most once
}

// openInput opens a file and reads its footer's bytes. A file of at most wholeBytes is read at once, and closed.
// Of an Avro file nothing is read before bind, which knows the columns that are needed.
func openInput(ctx context.Context, src *Source, wholeBytes int64) (*input, error) {
	in := &input{src: src, size: src.Size}
	if src.Metrics != nil {
		in.metrics = sync.OnceValue(src.Metrics)
	} else {
		in.metrics = func() Metrics { return Metrics{} }
	}
	if !src.Avro && src.Size < magicBytes+trailerBytes {
		return nil, in.wrap(damaged("%d bytes are too few for a Parquet file", src.Size))
	}

	file, err := src.Open(ctx)
	if err != nil {
		return nil, err
	}
	in.file = file
	if src.Avro {
		in.convert = func(l *layout.Layout) error { return in.convertAvro(ctx, l, wholeBytes) }
		return in, nil
	}
	if err := in.readTail(wholeBytes); err != nil {
		_ = in.close() // The first error says more.
		return nil, in.wrap(err)
	}
	return in, nil
}

// readTail sets in.tail, and checks that the file is Parquet.
func (in *input) readTail(wholeBytes int64) (err error) {
	defer fault.Recover(&err)
	size := in.size
	n := min(size, TailBytes)
	if size <= wholeBytes {
		n = size
	}
	in.tail, err = in.load(size-n, n)
	if err != nil {
		return err
	}

	magic := string(in.tail.slice(size-magicBytes, magicBytes))
	if magic == meta.EncryptedMagic {
		return errEncrypted
	}
	if magic != meta.Magic {
		return damaged("it does not end as a Parquet file of %d bytes would", size)
	}

	footer := in.footerLength() + trailerBytes
	if footer > size-magicBytes {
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

	// The tail is the whole file.
	if string(in.tail.slice(0, magicBytes)) != meta.Magic {
		return damaged("it does not begin as a Parquet file")
	}
	return in.closeFile()
}

func (in *input) footerLength() int64 {
	trailer := in.tail.slice(in.size-trailerBytes, trailerBytes)
	return int64(le.Uint32(trailer))
}

func (in *input) footerOffset() int64 { return in.size - trailerBytes - in.footerLength() }

// footerBytes returns the footer as it is stored.
func (in *input) footerBytes() []byte { return in.tail.slice(in.footerOffset(), in.footerLength()) }

// load reads a range into memory that the caller may recycle.
func (in *input) load(offset, n int64) (extent, error) {
	e := extent{offset: offset, data: allocate(int(n))}
	err := column.ReadFull(in.file, e.data, offset)
	return e, err
}

// bytes returns a range that the footer points to, or nil if that does not lie in the file.
func (in *input) bytes(offset int64, n int32) ([]byte, error) {
	if offset <= 0 || n <= 0 || offset > in.size-int64(n) {
		return nil, nil
	}
	if b := in.tail.slice(offset, int64(n)); b != nil {
		return b, nil
	}
	b := make([]byte, n)
	err := column.ReadFull(in.file, b, offset)
	return b, err
}

// bind decodes and checks the footer, and binds its columns to a layout.
func (in *input) bind(l *layout.Layout) error {
	if in.convert != nil {
		if err := in.convert(l); err != nil {
			return in.wrap(err)
		}
	}
	if _, err := meta.Decode(in.footerBytes(), &in.footer); err != nil {
		return in.wrap(damaged("its footer cannot be decoded: %w", err))
	}
	if in.footer.Encryption.Valid {
		return in.wrap(errEncrypted)
	}

	schema, err := layout.ParseFile(in.footer.Schema)
	if err != nil {
		return in.wrap(err)
	}
	in.mendChunkSizes()
	if err := in.checkGroups(schema); err != nil {
		return in.wrap(err)
	}

	in.bindings, err = l.Bind(schema, in.src.Constants, in.src.PreferStored, in.src.Mapping)
	if err != nil {
		return in.wrap(err)
	}
	return in.wrap(in.planReshredding(l, schema))
}

// checkGroups checks the row groups against the manifest, the schema and the file's size, so that later code can
// rely on their counts and offsets.
func (in *input) checkGroups(schema *layout.File) error {
	// Java goes by the row groups, and some writers leave the footer's own count at 0.
	if rows := in.footer.CountRows(); rows != in.src.Rows {
		return damaged("its footer counts %d rows, and its manifest %d", rows, in.src.Rows)
	}

	rowsLeft := in.src.Rows
	bytesLeft := in.size
	for _, g := range in.footer.Groups {
		if g.Rows < 0 || g.Rows > rowsLeft || len(g.Chunks) != schema.Columns() {
			return damaged("a row group disagrees with the footer's rows or columns")
		}
		if g.Rows == 0 {
			continue // Its chunks are never read.
		}
		rowsLeft -= g.Rows

		for i := range g.Chunks {
			c := &g.Chunks[i]
			if err := in.checkChunk(c, g.Rows); err != nil {
				return fmt.Errorf("column %s: %w", strings.Join(c.Column.Path, "."), err)
			}
			bytesLeft -= c.Column.Size
			if bytesLeft < 0 || c.Column.Type != schema.Physical(i) {
				return damaged("its column chunks overlap, or disagree with its schema")
			}
		}
	}
	return nil
}

func (in *input) checkChunk(c *meta.Chunk, rows int64) error {
	m := &c.Column
	switch {
	case c.FilePath != "":
		return fault.Errorf(fault.ErrUnsupported, "its pages are in another file, %q", c.FilePath)
	case m.Start() < magicBytes || m.Size <= 0 || m.Size > in.footerOffset()-m.Start():
		return damaged("a chunk lies outside the file")
	case m.Entries < rows:
		return damaged("a chunk has %d values for %d rows", m.Entries, rows)
	}
	return nil
}

func (in *input) loadDeleted(ctx context.Context) error {
	if in.src.Deleted == nil {
		return nil
	}
	deleted, err := in.src.Deleted(ctx)
	if err != nil {
		return fmt.Errorf("load the deletes of %s: %w", in.src.Path, err)
	}
	in.deleted = deleted
	return nil
}

// memory returns about the bytes that a bound input holds.
func (in *input) memory() int64 {
	chunks := len(in.footer.Groups) * len(in.footer.Schema)
	return int64(len(in.tail.data) + chunks*chunkBytes)
}

// wrap names the file in an error.
func (in *input) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", in.src.Path, err)
}

func (in *input) closeFile() error {
	if in.file == nil {
		return nil
	}
	file := in.file
	in.file = nil
	return file.Close()
}

// close releases the file and its memory, which nothing may alias any more.
func (in *input) close() error {
	recycle(in.tail.data)
	in.tail = extent{}
	in.footer = meta.Footer{}
	in.bindings = nil
	in.reshred = nil
	in.deleted = nil
	return in.wrap(in.closeFile())
}
