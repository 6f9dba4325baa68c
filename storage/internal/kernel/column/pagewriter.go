package column

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// pageScratch is needed only while a page is put together, so the encoders of
// many open files share a few.
type pageScratch struct {
	page       []byte // the page before compression
	runs       []byte // levels or indexes as the library encodes them
	compressed []byte
}

var pageScratches = sync.Pool{New: func() any { return new(pageScratch) }}

// writePage encodes and compresses the open page.
func (e *Encoder) writePage(stats Stats) error {
	s := pageScratches.Get().(*pageScratch)
	defer pageScratches.Put(s)
	s.page = s.page[:0]

	prefixed := !e.settings.V2
	repLength, err := s.appendLevels(e.rep, e.typ.MaxRep, prefixed)
	if err != nil {
		return fmt.Errorf("encode page: %w", err)
	}
	defLength, err := s.appendLevels(e.def, e.typ.MaxDef, prefixed)
	if err != nil {
		return fmt.Errorf("encode page: %w", err)
	}
	huge := e.typ.Width == 0 && e.values.Size() >= hugeBytes
	encoding := format.Plain
	if !huge {
		encoding, err = e.encodeValues(s)
	}
	if err != nil {
		return fmt.Errorf("encode page: %w", err)
	}

	var h meta.PageHeader
	verbatim := 0
	if e.settings.V2 {
		verbatim = repLength + defLength
		h.Type = format.DataPageV2
		h.V2 = thrift.New(meta.DataPageV2{
			Entries:   int32(e.entries),
			Nulls:     int32(stats.Nulls),
			Rows:      int32(e.rows),
			Encoding:  encoding,
			RepLength: int32(repLength),
			DefLength: int32(defLength),
		})
	} else {
		h.Type = format.DataPage
		h.V1 = thrift.New(meta.DataPageV1{
			Entries:     int32(e.entries),
			Encoding:    encoding,
			RepEncoding: format.RLE,
			DefEncoding: format.RLE,
		})
	}

	var parts [][]byte
	if huge {
		parts, err = e.compressHuge(&h, s.page, verbatim, e.values.data)
	} else {
		parts, err = e.compress(s, &h, s.page, verbatim, e.values.Len())
	}
	if err != nil {
		return err
	}
	e.chunk.addPage(&h, parts, e.rows, stats)
	return nil
}

// appendLevels adds levels to the page, after their length if prefixed is set, and returns that length.
func (s *pageScratch) appendLevels(levels []byte, maxLevel byte, prefixed bool) (int, error) {
	if maxLevel == 0 {
		return 0, nil
	}
	enc := rle.Encoding{BitWidth: levelWidth(maxLevel)}
	var err error
	s.runs, err = enc.EncodeLevels(s.runs, levels)
	if err != nil {
		return 0, err
	}

	if prefixed {
		s.page = le.AppendUint32(s.page, 0)
	}
	start := len(s.page)
	s.page = appendShortRuns(s.page, s.runs, enc.BitWidth)
	length := len(s.page) - start
	if prefixed {
		le.PutUint32(s.page[start-prefixBytes:], uint32(length))
	}
	return length, nil
}

// encodeValues adds the open page's values or indexes to s.page, and returns their encoding.
func (e *Encoder) encodeValues(s *pageScratch) (format.Encoding, error) {
	if e.plain || e.dict.values.Len() == 0 {
		s.page = appendPlain(s.page, e.typ, &e.values)
		return format.Plain, nil
	}

	highest := e.dict.values.Len() - 1
	enc := rle.Encoding{BitWidth: max(bits.Len(uint(highest)), 1)}
	var err error
	s.runs, err = enc.EncodeInt32(s.runs, e.indexes)
	if err != nil {
		return 0, err
	}
	s.page = append(s.page, byte(enc.BitWidth))
	s.page = appendShortRuns(s.page, s.runs, enc.BitWidth)
	return format.RLEDictionary, nil
}

func (e *Encoder) writeDictionary() error {
	s := pageScratches.Get().(*pageScratch)
	defer pageScratches.Put(s)

	h := meta.PageHeader{
		Type:       format.DictionaryPage,
		Dictionary: thrift.New(meta.DictionaryPage{Entries: int32(e.dict.values.Len()), Encoding: format.Plain}),
	}
	parts, err := e.compress(s, &h, e.dict.values.data, 0, e.dict.values.Len())
	if err != nil {
		return err
	}
	e.chunk.addDictionary(&h, parts)
	return nil
}

// compress returns the header and body of a page as they are stored, and sets the sizes in h. The first verbatim
// bytes of the page stay uncompressed. numPlain is the number of PLAIN values with which it ends.
func (e *Encoder) compress(s *pageScratch, h *meta.PageHeader, page []byte, verbatim, numPlain int) ([][]byte, error) {
	s.compressed = s.compressed[:0]
	var err error
	switch {
	case verbatim == len(page):
		// This is a V2 page of NULLs alone. Readers disagree on how no bytes look when compressed.
		h.V2.V.Compressed.Set(false)
	case e.typ.Width == 8:
		s.compressed, err = codec.EncodeNumbers(e.settings.Compressor, s.compressed, page[verbatim:], numPlain)
	default:
		s.compressed, err = e.settings.Compressor.Encode(s.compressed, page[verbatim:])
	}
	if err != nil {
		return nil, fmt.Errorf("compress page: %w", err)
	}

	// Unlike make, Join does not clear the memory before it copies.
	body := bytes.Join([][]byte{page[:verbatim], s.compressed}, nil)
	return sealBody(h, len(page), [][]byte{body})
}

// sealBody is seal for a new page. It sets the sizes in h, of which the one before compression is given.
func sealBody(h *meta.PageHeader, uncompressed int, body [][]byte) ([][]byte, error) {
	size := 0
	for _, part := range body {
		size += len(part)
	}
	if max(uncompressed, size) > math.MaxInt32 {
		return nil, fault.Errorf(fault.ErrUnsupported, "a row of %d bytes does not fit in a Parquet page", uncompressed)
	}
	h.UncompressedSize = int32(uncompressed)
	h.Size = int32(size)
	return seal(*h, body...)
}
