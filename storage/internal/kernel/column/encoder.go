package column

import (
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/codec"
)

// Settings say how a column is encoded.
type Settings struct {
	Compressor codec.Compressor
	// A page ends at PageBytes before compression, or at PageRows.
	PageBytes int
	PageRows  int
	// DictionaryBytes is the size at which the dictionary takes no more values,
	// and later pages are PLAIN. With 0 there is no dictionary.
	DictionaryBytes int
	// V2 chooses the second version of data pages, whose levels are not compressed.
	V2 bool
	// Statistics puts bounds and null counts in the footer and the page index.
	Statistics bool
	// BoundLength is how many characters or bytes of a chunk's bounds the caller needs.
	BoundLength int
	// Bloom is nil for a column without bloom filters.
	Bloom *Bloom
}

// An Encoder builds a chunk from batches, and from pages that it copies. Every page begins with a row. It starts
// with a dictionary, and turns to PLAIN values for good if that fills up or does not pay. It can be reused.
type Encoder struct {
	typ      Type
	settings Settings
	chunk    *Chunk
	plain    bool // whether the dictionary has been given up
	dict     interner
	hashes   []uint64 // of the PLAIN values, for the bloom filter

	// These describe the open page. Its values are in indexes until the encoder turns plain.
	entries     int
	rows        int
	rep, def    []byte
	indexes     []int32
	values      Values
	dictAtStart int // the dictionary's size when the page began

	// These are scratch space for distinct.
	used     []bool
	gathered Values
}

// Reset starts a chunk.
func (e *Encoder) Reset(t Type, s Settings) {
	e.typ = t
	e.settings = s
	e.hashes = e.hashes[:0]
	e.chunk = &Chunk{typ: t, codec: s.Compressor.CompressionCodec(), statistics: s.Statistics}
	e.plain = s.DictionaryBytes == 0 || t.Physical == format.Boolean
	e.dict.reset(t.Width)
	e.startPage()
}

func (e *Encoder) startPage() {
	e.entries = 0
	e.rows = 0
	e.dictAtStart = e.dict.values.Size()
	e.rep = e.rep[:0]
	e.def = e.def[:0]
	e.indexes = e.indexes[:0]
	e.values.Reset(e.typ.Width)
}

// Plain reports whether the encoder has given up on a dictionary, so that pages
// can be copied. It may end a page, so the last row must be complete.
func (e *Encoder) Plain() (bool, error) {
	if e.plain {
		return true, nil
	}
	if e.room() > 0 && !e.dictionaryIsHopeless() {
		return false, nil
	}
	err := e.flush()
	return e.plain, err
}

// dictionaryIsHopeless reports whether the first page shows, before it is full, that a dictionary will not pay.
//
// A dictionary pays only if the column has fewer distinct values than a few pages have rows. Among n values drawn
// from k distinct ones, about n*n/2k are repeats. So few repeats mean a large k.
func (e *Encoder) dictionaryIsHopeless() bool {
	const (
		minSample = 1024
		fewPages  = 3
	)
	n := len(e.indexes)
	if e.dictAtStart > 0 || n < minSample {
		return false
	}
	repeats := n - e.dict.values.Len()
	tooManyDistinct := 2*repeats*fewPages*e.settings.PageRows < n*n
	return tooManyDistinct && !e.dictionaryPays()
}

// Size returns the bytes of finished pages, and of those not yet compressed.
func (e *Encoder) Size() (finished, open int64) {
	return e.chunk.Size, int64(e.pageSize() + e.dictAtStart)
}

// pageSize estimates the open page, with what it has added to the dictionary.
func (e *Encoder) pageSize() int {
	return e.entries/8 + e.values.Size() + e.indexSize() + e.dict.values.Size() - e.dictAtStart
}

// indexSize returns the bytes that the open page's indexes take when bit-packed.
func (e *Encoder) indexSize() int {
	return len(e.indexes) * bits.Len(uint(e.dict.values.Len())) / 8
}

// room returns how many more bytes the open page should take.
func (e *Encoder) room() int {
	if e.rows >= e.settings.PageRows {
		return 0
	}
	room := e.settings.PageBytes - e.pageSize()
	if !e.plain {
		room = min(room, e.settings.DictionaryBytes-e.dict.values.Size())
	}
	return max(room, 0)
}

// Write appends the entries of b.
func (e *Encoder) Write(b *Batch) error {
	size := b.valueSize()
	for entry, value := 0, 0; entry < b.Len; {
		if size >= hugeBytes && e.typ.Width == 0 && b.isHuge(entry, value) {
			if err := e.writeHuge(b, entry, value); err != nil {
				return err
			}
			entry++
			value++
			continue
		}

		room := e.room()
		rows := e.settings.PageRows - e.rows
		if room == 0 {
			if b.Rep == nil || b.Rep[entry] == 0 {
				if err := e.flush(); err != nil {
					return err
				}
				continue
			}
			rows = 0 // The page is full, but must take the rest of its last row.
		}

		end, begun := b.advance(entry, rows, max(room/size, 1))
		n := b.Defined(entry, end)
		e.appendLevels(b, entry, end)
		if n > 0 {
			e.appendValues(b, value, value+n)
		}

		e.rows += begun
		entry = end
		value += n
	}
	return nil
}

func (e *Encoder) appendLevels(b *Batch, from, to int) {
	e.entries += to - from
	if e.typ.MaxRep > 0 {
		e.rep = append(e.rep, b.Rep[from:to]...)
	}
	if b.Def != nil {
		e.def = append(e.def, b.Def[from:to]...)
	} else if e.typ.MaxDef > 0 {
		e.def = appendRun(e.def, e.typ.MaxDef, to-from)
	}
}

func (e *Encoder) appendValues(b *Batch, from, to int) {
	switch {
	case e.plain && b.Dictionary != nil:
		e.values.gather(&b.Dictionary.values, b.Indexes[from:to])
	case e.plain:
		e.values.appendRange(&b.Values, from, to)
	case b.Dictionary != nil:
		start := len(e.indexes)
		e.indexes = slices.Grow(e.indexes, to-from)[:start+to-from]
		e.dict.translate(e.indexes[start:], b.Dictionary, b.Indexes[from:to])
	default:
		e.indexes = e.dict.appendIndexes(e.indexes, &b.Values, from, to)
	}
}

// flush ends the open page. It gives up on the dictionary if that is full, or did not pay on the first page.
func (e *Encoder) flush() error {
	if e.entries == 0 {
		return nil
	}

	firstIndexedPage := len(e.indexes) > 0 && e.dictAtStart == 0
	if firstIndexedPage && !e.dictionaryPays() {
		e.values.gather(&e.dict.values, e.indexes)
		e.indexes = e.indexes[:0]
		e.plain = true
		e.dict.reset(e.typ.Width)
	}

	values := &e.values
	defined := e.values.Len()
	if len(e.indexes) > 0 {
		values = e.distinct(&e.dict.values, e.indexes)
		defined = len(e.indexes)
	} else if e.settings.Bloom != nil {
		e.hashes = appendHashes(e.hashes, values)
	}
	stats := e.limitBounds(measure(e.typ, values))
	stats.Nulls = int64(e.entries - defined)

	if err := e.writePage(stats); err != nil {
		return err
	}
	if e.dict.values.Size() >= e.settings.DictionaryBytes {
		e.plain = true
	}
	e.startPage()
	return nil
}

// dictionaryPays reports whether the open page and the dictionary are smaller than the page's PLAIN values.
func (e *Encoder) dictionaryPays() bool {
	const (
		shortRun  = 16
		fewValues = 256
	)
	dict := &e.dict.values

	// Numbers that recur only in short runs, as a sorted key does, compress to less than their ever wider indexes
	// take. The indexes are in order exactly if no number comes back after its run.
	zstdNumbers := dict.width == 8 && e.chunk.codec == format.Zstd
	shortRuns := dict.Len() > max(len(e.indexes)/shortRun, fewValues)
	if zstdNumbers && shortRuns && slices.IsSorted(e.indexes) {
		return false
	}

	plainSize := len(e.indexes) * dict.width
	if dict.width == 0 {
		for _, i := range e.indexes {
			plainSize += int(dict.offsets[i+1] - dict.offsets[i])
		}
	}
	return dict.Size()+e.indexSize() < plainSize
}

// distinct returns the values at the indexes, each once, which is enough to find their bounds. Floats keep their
// repeats, because NaNs have to be counted.
func (e *Encoder) distinct(dict *Values, indexes []int32) *Values {
	e.gathered.Reset(dict.width)
	if e.typ.Float() {
		e.gathered.gather(dict, indexes)
		return &e.gathered
	}

	e.used = resize(e.used, dict.Len())
	used := e.used
	clear(used)
	for _, i := range indexes {
		used[i] = true
	}

	if !slices.Contains(used, false) {
		return dict
	}

	// Copy each run of used values at once.
	for from := 0; from < len(used); from++ {
		to := from
		for to < len(used) && used[to] {
			to++
		}
		if to > from {
			e.gathered.appendRange(dict, from, to)
			from = to
		}
	}
	return &e.gathered
}

// Observe returns the statistics of a decoded page that is about to be copied,
// and adds its values to the bloom filter.
func (e *Encoder) Observe(b *Batch) Stats {
	values := &b.Values
	if b.Dictionary != nil {
		values = e.distinct(&b.Dictionary.values, b.Indexes)
	}
	if e.settings.Bloom != nil {
		e.hashes = appendHashes(e.hashes, values)
	}

	stats := e.limitBounds(measure(e.typ, values))
	stats.Nulls = int64(b.Len - b.Defined(0, b.Len))
	stats.Min = slices.Clone(stats.Min)
	stats.Max = slices.Clone(stats.Max)
	return stats
}

// Copy appends a loaded page as it is. The page must have the chunk's type and codec, and a data page must hold
// whole rows. Two dictionaries cannot be mixed, so either the encoder is plain and the page uses no dictionary, or
// all pages of the chunk are copied from one other chunk.
func (e *Encoder) Copy(p *Page, rows int, stats Stats) error {
	if err := e.flush(); err != nil {
		return err
	}
	parts, err := p.sealed(rows, stats.Nulls)
	if err != nil {
		return err
	}
	if p.Type == format.DictionaryPage {
		e.chunk.addDictionary(&p.PageHeader, parts)
	} else {
		e.chunk.addPage(&p.PageHeader, parts, rows, stats)
	}
	return nil
}

// Finish returns the chunk.
func (e *Encoder) Finish() (*Chunk, error) {
	if err := e.flush(); err != nil {
		return nil, err
	}
	if e.dict.values.Len() > 0 {
		if err := e.writeDictionary(); err != nil {
			return nil, err
		}
	}

	c := e.chunk
	e.chunk = nil
	if e.settings.Bloom == nil {
		return c, nil
	}

	var err error
	e.hashes = appendHashes(e.hashes, &e.dict.values)
	c.Bloom, err = e.settings.Bloom.build(e.hashes)
	return c, err
}
