package column

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// maxPageEntries bounds what a few bytes of run-length encoding can make us
// allocate. Writers end their pages hundreds of times sooner.
const maxPageEntries = 1 << 25

// A Page is a page as it is stored.
type Page struct {
	meta.PageHeader
	// Offset and Length locate the header and body together.
	Offset int64
	Length int
	// raw holds them both once the page is loaded.
	raw []byte
}

// body returns the bytes after the header of a loaded page.
func (p *Page) body() []byte { return p.raw[p.Length-int(p.Size):] }

// HasBitPackedLevels reports whether a data page of a column has levels in the encoding that RLE replaced.
func (p *Page) HasBitPackedLevels(t Type) bool {
	h := &p.V1.V
	return (t.MaxRep > 0 && h.RepEncoding == format.BitPacked) || (t.MaxDef > 0 && h.DefEncoding == format.BitPacked)
}

// Pages walks over the pages of a chunk. It never overwrites the bytes of a
// page that it has returned.
type Pages struct {
	r       io.ReaderAt
	window  int    // about how many bytes to read at a time
	buf     []byte // the bytes that have been read from off on
	off     int64  // where the current page begins
	end     int64  // where the chunk ends
	entries int64  // how many the footer promises beyond the pages seen so far
	page    Page
	// allocated is the size of the last read, all of which buf keeps in memory.
	allocated int
}

// Reset starts on a chunk. loaded holds any number of its first bytes; the
// rest is read from r, about window bytes at a time.
func (ps *Pages) Reset(c *meta.Column, loaded []byte, r io.ReaderAt, window int) {
	*ps = Pages{
		r:       r,
		window:  window,
		buf:     loaded,
		off:     c.Start(),
		end:     c.Start() + c.Size,
		entries: c.Entries,
	}
}

// Next returns the next dictionary page or non-empty data page, or io.EOF. Only its header has been read, until
// Load is called. The page is valid until the next call.
func (ps *Pages) Next() (*Page, error) {
	p := &ps.page
	for {
		ps.off += int64(p.Length)
		ps.buf = ps.buf[min(p.Length, len(ps.buf)):]
		*p = Page{Offset: ps.off}

		if ps.off == ps.end {
			if ps.entries != 0 {
				return nil, damaged("its pages hold %d values fewer than the footer says", ps.entries)
			}
			return nil, io.EOF
		}
		if err := ps.readHeader(); err != nil {
			return nil, err
		}
		if p.Type == format.DictionaryPage || (p.Type != format.IndexPage && p.Entries() > 0) {
			return p, nil
		}
	}
}

func (ps *Pages) readHeader() error {
	p := &ps.page
	left := ps.end - ps.off

	// A header's length is known only once it is decoded, so read more until that succeeds.
	n, err := meta.Decode(ps.buf, &p.PageHeader)
	for errors.Is(err, meta.ErrShort) && int64(len(ps.buf)) < left {
		if err := ps.fill(2*len(ps.buf) + 1); err != nil {
			return err
		}
		n, err = meta.Decode(ps.buf, &p.PageHeader)
	}
	if err != nil {
		return damaged("page header at offset %d: %w", ps.off, err)
	}

	if p.Size < 0 || p.UncompressedSize < 0 || int64(n)+int64(p.Size) > left {
		return damaged("page at offset %d does not fit in its column chunk", ps.off)
	}
	p.Length = n + int(p.Size)
	return ps.checkHeader()
}

// checkHeader checks the current page's header, and counts its entries against the footer's.
func (ps *Pages) checkHeader() error {
	p := &ps.page
	v2 := &p.V2.V
	valid := false
	switch p.Type {
	case format.IndexPage:
		return nil // Parquet has never said what is in one, and readers pass over it.
	case format.DictionaryPage:
		valid = p.Dictionary.Valid
	case format.DataPage:
		valid = p.V1.Valid
	case format.DataPageV2:
		levelBytes := int64(v2.RepLength) + int64(v2.DefLength)
		levelsFit := v2.RepLength >= 0 && v2.DefLength >= 0 && levelBytes <= int64(min(p.Size, p.UncompressedSize))
		valid = p.V2.Valid && levelsFit
	}
	if !valid || p.Entries() < 0 {
		return damaged("page at offset %d has an invalid header", ps.off)
	}
	if p.Type == format.DictionaryPage {
		return nil
	}

	ps.entries -= int64(p.Entries())
	if ps.entries < 0 {
		return damaged("its pages hold more values than the footer says")
	}
	if p.Entries() > maxPageEntries {
		return fault.Errorf(fault.ErrUnsupported,
			"a page holds %d values, and at most %d are supported", p.Entries(), maxPageEntries)
	}
	return nil
}

// Load reads the body of the current page, and checks its CRC if it has one.
func (ps *Pages) Load() error {
	p := &ps.page
	if p.raw != nil {
		return nil
	}
	if len(ps.buf) < p.Length {
		if err := ps.fill(p.Length); err != nil {
			return err
		}
	}

	p.raw = ps.buf[:p.Length]
	if p.CRC.Valid && crc32.ChecksumIEEE(p.body()) != uint32(p.CRC.V) {
		return damaged("page at offset %d fails its CRC check", p.Offset)
	}
	return nil
}

// fill extends buf to at least n bytes, or to the end of the chunk.
func (ps *Pages) fill(n int) error {
	want := max(n, len(ps.buf)+ps.window)
	buf := make([]byte, min(int64(want), ps.end-ps.off))
	have := copy(buf, ps.buf)
	if err := ReadFull(ps.r, buf[have:], ps.off+int64(have)); err != nil {
		return err
	}
	ps.buf = buf
	ps.allocated = len(buf)
	return nil
}

// ReadFull fills b from an offset. A file that ends too soon is damaged; any
// other error is returned as it is.
func ReadFull(r io.ReaderAt, b []byte, off int64) error {
	n, err := r.ReadAt(b, off)
	switch {
	case n == len(b):
		return nil
	case err == nil || err == io.EOF: // A wrapped EOF is a failed connection, not the file's end.
		return damaged("file is truncated: it has no byte at offset %d", off+int64(n))
	default:
		return err
	}
}
