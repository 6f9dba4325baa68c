package column

import (
	"hash/crc32"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/shape"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// The lengths to which byte arrays are cut in the page index and the footer.
const (
	pageBoundLength  = 64
	chunkBoundLength = 1024
)

// A Chunk is a finished column chunk that has no place in a file yet.
type Chunk struct {
	// Parts are its bytes, in order. Copied pages alias their input.
	Parts   [][]byte
	Size    int64
	Rows    int64
	Entries int64
	Stats   Stats
	// Bloom is a filter with its header, or nil.
	Bloom []byte

	typ              Type
	codec            format.CompressionCodec
	statistics       bool // whether the file gets them
	uncompressedSize int64
	dictionarySize   int64
	pages            []pageSummary
	encodings        []format.PageEncodingStats
}

// A pageSummary is what the page indexes say of a data page.
type pageSummary struct {
	size  int
	rows  int
	stats Stats
}

// seal returns the encoded header of a page, with the CRC of its body, and that body.
func seal(h meta.PageHeader, body ...[]byte) ([][]byte, error) {
	var crc uint32
	for _, part := range body {
		crc = crc32.Update(crc, crc32.IEEETable, part)
	}
	h.CRC = thrift.New(int32(crc))
	// The page index holds the statistics.
	h.V1.V.Statistics.Reset()
	h.V2.V.Statistics.Reset()
	header, err := meta.Encode(&h)
	return slices.Concat([][]byte{header}, body), err
}

// sealed returns the bytes of a loaded page, with a CRC. It also corrects the
// counts of a V2 header, which some writers get wrong and some readers rely on.
func (p *Page) sealed(rows int, nulls int64) ([][]byte, error) {
	h := p.PageHeader
	v2 := &h.V2.V
	countsRight := !h.V2.Valid || (int(v2.Rows) == rows && int64(v2.Nulls) == nulls)
	if h.CRC.Valid && countsRight {
		return [][]byte{p.raw}, nil
	}

	v2.Rows = int32(rows)
	v2.Nulls = int32(nulls)
	return seal(h, p.body())
}

// addDictionary puts the dictionary page first, although an encoder finishes it last.
func (c *Chunk) addDictionary(h *meta.PageHeader, parts [][]byte) {
	c.dictionarySize = int64(c.count(h, parts))
	c.Parts = slices.Insert(c.Parts, 0, parts...)
}

func (c *Chunk) addPage(h *meta.PageHeader, parts [][]byte, rows int, stats Stats) {
	size := c.count(h, parts)
	c.pages = append(c.pages, pageSummary{size: size, rows: rows, stats: stats.shorten(c.typ, pageBoundLength)})
	c.Parts = append(c.Parts, parts...)
	c.Rows += int64(rows)
	c.Entries += int64(h.Entries())
	c.Stats.Merge(c.typ, stats)
}

// count adds a page to the sizes and encodings, and returns its length.
func (c *Chunk) count(h *meta.PageHeader, parts [][]byte) int {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	c.Size += int64(size)
	c.uncompressedSize += int64(size) - int64(h.Size) + int64(h.UncompressedSize)

	for i := range c.encodings {
		if e := &c.encodings[i]; e.PageType == h.Type && e.Encoding == h.Encoding() {
			e.Count++
			return size
		}
	}
	c.encodings = append(c.encodings, format.PageEncodingStats{PageType: h.Type, Encoding: h.Encoding(), Count: 1})
	return size
}

// HasDictionary reports whether the chunk begins with a dictionary page.
func (c *Chunk) HasDictionary() bool { return c.dictionarySize > 0 }

// Metadata returns the footer's entry for the chunk, given its offset in the file.
func (c *Chunk) Metadata(path []string, offset int64) meta.Column {
	m := meta.Column{
		Type:             c.typ.Physical,
		Path:             path,
		Codec:            c.codec,
		Entries:          c.Entries,
		Size:             c.Size,
		UncompressedSize: c.uncompressedSize,
		DataOffset:       offset + c.dictionarySize,
		EncodingStats:    c.encodings,
	}
	if c.HasDictionary() {
		m.DictionaryOffset = offset
	}

	m.Encodings = []format.Encoding{format.RLE} // that of the levels
	for _, e := range c.encodings {
		m.Encodings = append(m.Encodings, e.Encoding)
	}
	slices.Sort(m.Encodings)
	m.Encodings = slices.Compact(m.Encodings)

	if !c.statistics {
		return m
	}
	m.Statistics.Set(meta.Statistics{Nulls: thrift.New(c.Stats.Nulls)})
	m.Geospatial = geospatial(c.typ.Shape, c.Stats.Shapes)
	// Bounds leave NaN out. An engine that sorts NaN last would go by them, and skip the rows that hold it.
	if c.Stats.Bounded && c.Stats.NaNs == 0 {
		s := c.Stats.shorten(c.typ, chunkBoundLength).signZeros(c.typ)
		out := &m.Statistics.V
		out.Min = thrift.New(s.Min)
		out.Max = thrift.New(s.Max)
		out.MinExact = thrift.New(!s.Inexact)
		out.MaxExact = thrift.New(!s.Inexact)
	}
	return m
}

// OffsetIndex returns the encoded list of where the data pages begin, given the chunk's offset in the file.
func (c *Chunk) OffsetIndex(offset int64) ([]byte, error) {
	var index format.OffsetIndex
	at := format.PageLocation{Offset: offset + c.dictionarySize}
	for _, p := range c.pages {
		at.CompressedPageSize = int32(p.size)
		index.PageLocations = append(index.PageLocations, at)
		at.Offset += int64(p.size)
		at.FirstRowIndex += int64(p.rows)
	}
	return meta.Encode(&index)
}

// ColumnIndex returns the encoded list of the data pages' bounds. It returns nil if statistics are off, or if the
// chunk holds a NaN or shapes, which the index cannot express.
func (c *Chunk) ColumnIndex() ([]byte, error) {
	if !c.statistics || c.Stats.NaNs > 0 || c.typ.Shape != shape.None {
		return nil, nil
	}

	var index format.ColumnIndex
	var last Stats
	ascending := true
	descending := true
	for _, p := range c.pages {
		s := p.stats.signZeros(c.typ)
		index.NullPages = append(index.NullPages, !s.Bounded)
		index.NullCounts = append(index.NullCounts, s.Nulls)
		index.MinValues = append(index.MinValues, s.Min)
		index.MaxValues = append(index.MaxValues, s.Max)
		if !s.Bounded {
			continue
		}
		if last.Bounded {
			minOrder := c.typ.Compare(last.Min, s.Min)
			maxOrder := c.typ.Compare(last.Max, s.Max)
			ascending = ascending && minOrder <= 0 && maxOrder <= 0
			descending = descending && minOrder >= 0 && maxOrder >= 0
		}
		last = s
	}

	if ascending {
		index.BoundaryOrder = format.Ascending
	} else if descending {
		index.BoundaryOrder = format.Descending
	}
	return meta.Encode(&index)
}
