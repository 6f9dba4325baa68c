package column

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A Conversion rewrites values as another type.
type Conversion struct {
	// Width is that of the new type.
	Width int
	// Append appends the new form of a value, without a length prefix, to dst.
	Append func(dst, value []byte) ([]byte, error)
}

// A Decoder turns the pages of a chunk into batches. It can be reused.
type Decoder struct {
	typ     Type
	codec   format.CompressionCodec
	convert *Conversion

	// The dictionary is decoded when the first page needs it.
	dictPage  Page
	dictReady bool
	dict      Dictionary

	dictBuf, pageBuf valueBuffers
	rep, def         []byte
	ints             []int32
}

// Reset starts on a chunk. convert may be nil.
func (d *Decoder) Reset(typ Type, c format.CompressionCodec, convert *Conversion) {
	d.typ = typ
	d.codec = c
	d.convert = convert
	d.dictPage = Page{}
	d.dictReady = false
}

// SetDictionary takes the chunk's loaded dictionary page.
func (d *Decoder) SetDictionary(p *Page) {
	d.dictPage = *p
	d.dictReady = false
}

// Decode sets b to the entries of a loaded data page. They are valid until the
// next call, and must not be changed.
func (d *Decoder) Decode(p *Page, b *Batch) error {
	rep, def, data, err := d.split(p)
	if err != nil {
		return err
	}

	*b = Batch{Len: p.Entries(), MaxDef: d.typ.MaxDef}
	if d.typ.MaxRep > 0 {
		d.rep, err = d.levels(d.rep, rep, d.typ.MaxRep, b.Len)
		if err != nil {
			return err
		}
		b.Rep = d.rep
	}
	// Most pages have no NULL. Their definition levels are one run, which need not be decoded.
	if d.typ.MaxDef > 0 && !isRun(def, d.typ.MaxDef, b.Len) {
		d.def, err = d.levels(d.def, def, d.typ.MaxDef, b.Len)
		if err != nil {
			return err
		}
		b.Def = d.def
	}

	n := b.Defined(0, b.Len)
	if p.Indexed() && n > 0 {
		return d.indexes(b, data, n)
	}
	b.Values, err = d.values(&d.pageBuf, p.Encoding(), data, n)
	return err
}

// split decompresses a page and divides it into its encoded levels and values.
func (d *Decoder) split(p *Page) (rep, def, data []byte, err error) {
	if p.Type == format.DataPageV2 {
		return d.splitV2(p)
	}

	data, err = codec.Decompress(d.codec, &d.pageBuf.raw, p.body(), int(p.UncompressedSize))
	if err != nil {
		return nil, nil, nil, err
	}
	if d.typ.MaxRep > 0 {
		rep, data, err = cutLevels(data, p.V1.V.RepEncoding, d.typ.MaxRep, p.Entries())
		if err != nil {
			return nil, nil, nil, err
		}
	}
	if d.typ.MaxDef > 0 {
		def, data, err = cutLevels(data, p.V1.V.DefEncoding, d.typ.MaxDef, p.Entries())
	}
	return rep, def, data, err
}

// splitV2 is split for a V2 page, whose levels are not compressed and have their lengths in the header.
func (d *Decoder) splitV2(p *Page) (rep, def, data []byte, err error) {
	h := &p.V2.V
	compression := d.codec
	if h.Compressed.Valid && !h.Compressed.V {
		compression = format.Uncompressed
	}

	body := p.body()
	levels := int(h.RepLength + h.DefLength)
	data, err = codec.Decompress(compression, &d.pageBuf.raw, body[levels:], int(p.UncompressedSize)-levels)
	return body[:h.RepLength], body[h.RepLength:levels], data, err
}

// cutLevels splits n levels from what follows them, and returns them as runs of the hybrid encoding.
func cutLevels(data []byte, enc format.Encoding, maxLevel byte, n int) (runs, rest []byte, err error) {
	if enc != format.BitPacked {
		return cutRuns(data, enc)
	}
	width := levelWidth(maxLevel)
	size := (n*width + 7) / 8
	if size > len(data) {
		return nil, nil, damaged("levels are longer than their page")
	}
	return bitPackedAsRun(data[:size], width, n), data[size:], nil
}

// cutRuns splits runs of the hybrid encoding, which their length precedes, from what follows them.
func cutRuns(data []byte, enc format.Encoding) (runs, rest []byte, err error) {
	if enc != format.RLE {
		return nil, nil, fault.Errorf(fault.ErrUnsupported, "levels encoded as %s are not supported", enc)
	}
	if len(data) < prefixBytes || int64(le.Uint32(data)) > int64(len(data)-prefixBytes) {
		return nil, nil, damaged("runs are longer than their page")
	}
	end := prefixBytes + int(le.Uint32(data))
	return data[prefixBytes:end], data[end:], nil
}

// levels decodes n levels from src, reusing the memory of dst.
func (d *Decoder) levels(dst, src []byte, maxLevel byte, n int) ([]byte, error) {
	var err error
	d.ints, err = decodeHybrid(d.ints, src, levelWidth(maxLevel), n)
	if err != nil {
		return nil, err
	}
	if !allBelow(d.ints, int(maxLevel)+1) {
		return nil, damaged("a level is above %d", maxLevel)
	}

	dst = resize(dst, n)
	for i, v := range d.ints {
		dst[i] = byte(v)
	}
	return dst, nil
}

// indexes gives b the n dictionary indexes in data, whose first byte is their width in bits.
func (d *Decoder) indexes(b *Batch, data []byte, n int) error {
	if err := d.loadDictionary(); err != nil {
		return err
	}
	if len(data) == 0 {
		return damaged("page lacks its dictionary indexes")
	}

	var err error
	d.ints, err = decodeHybrid(d.ints, data[1:], int(data[0]), n)
	if err != nil {
		return err
	}
	if !allBelow(d.ints, d.dict.values.Len()) {
		return damaged("an index lies outside the dictionary of %d values", d.dict.values.Len())
	}

	b.Dictionary = &d.dict
	b.Indexes = d.ints
	return nil
}

func (d *Decoder) loadDictionary() error {
	p := &d.dictPage
	if d.dictReady {
		return nil
	}
	if p.raw == nil {
		return damaged("the dictionary page is missing")
	}
	if e := p.Encoding(); e != format.Plain && e != meta.PlainDictionary {
		return fault.Errorf(fault.ErrUnsupported, "a dictionary encoded as %s is not supported", e)
	}

	data, err := codec.Decompress(d.codec, &d.dictBuf.raw, p.body(), int(p.UncompressedSize))
	if err != nil {
		return err
	}
	values, err := d.values(&d.dictBuf, format.Plain, data, p.Entries())
	if err != nil {
		return err
	}

	d.dict.reset(values)
	d.dictReady = true
	return nil
}

// values decodes and converts n values.
func (d *Decoder) values(buf *valueBuffers, enc format.Encoding, data []byte, n int) (Values, error) {
	v, err := buf.decode(d.typ, enc, data, n)
	if err != nil || d.convert == nil {
		return v, err
	}

	buf.converted.Reset(d.convert.Width)
	for i := range n {
		buf.value, err = d.convert.Append(buf.value[:0], v.At(i))
		if err != nil {
			return Values{}, err
		}
		buf.converted.Append(buf.value)
	}
	return buf.converted, nil
}
