package kernel

import (
	"context"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// This file has the two paths on which compressed pages go to the output as they are: single pages are copied, and
// whole chunks are spliced.

// worthCopying reports whether a data page, all of whose rows survive, may be copied and is large enough for that.
// Small pages compress much better when they are encoded together.
func (b *builder) worthCopying(page *column.Page, rows int) bool {
	if page.Encoding() != format.Plain || page.HasBitPackedLevels(b.leaf.Type) {
		return false
	}
	large := page.Size >= minCopyBytes || 2*rows >= b.opts.pageRows.n
	return large && b.copyable() && b.opts.admits(&page.PageHeader, rows)
}

// copyable reports whether the pages of the scanner's chunk may be copied.
func (b *builder) copyable() bool {
	s := &b.scanner
	if s.chunk == nil || !b.opts.canCopy(s.binding, &s.chunk.Column) {
		return false
	}
	if !s.inherits() {
		return true
	}
	// The NULLs of a row lineage field have to be filled in, so the chunk must be known to have none.
	nulls := s.chunk.Column.Statistics.V.Nulls
	return nulls.Valid && nulls.V == 0
}

// canCopy reports whether a chunk's pages have the type, levels and compression that the output needs.
func (o *Options) canCopy(b *layout.Binding, m *meta.Column) bool {
	return b.Verbatim && m.Codec == o.compressor.CompressionCodec() && !o.recompress
}

// admits reports whether a page keeps to what the table's properties ask for.
func (o *Options) admits(h *meta.PageHeader, rows int) bool {
	if h.Type == format.DictionaryPage {
		return o.dictionaryBytes.admits(int(h.UncompressedSize))
	}
	isV2 := h.Type == format.DataPageV2
	if o.pageVersion != "" && isV2 != (o.pageVersion == "v2") {
		return false
	}
	return o.pageRows.admits(rows) && o.pageBytes.admits(int(h.UncompressedSize))
}

// copyPage appends a data page of so many rows as it is. It still decodes the page if its statistics are not known,
// or if hash says that its values must go into a bloom filter.
func (b *builder) copyPage(page *column.Page, rows int, hash bool) error {
	stats, known, err := b.index.stats(page)
	if err != nil {
		return err
	}
	if !known || hash {
		if err := b.decode(page, rows); err != nil {
			return err
		}
		return b.encoder.Copy(page, rows, b.encoder.Observe(&b.batch))
	}

	if err := b.scanner.pages.Load(); err != nil {
		return err
	}
	if err := b.scanner.pass(rows); err != nil {
		return err
	}
	return b.encoder.Copy(page, rows, stats)
}

// splice copies the scanner's whole chunk, dictionary and all. It returns nil
// if the chunk has to be re-encoded.
func (b *builder) splice(ctx context.Context) (*column.Chunk, error) {
	if !b.copyable() {
		return nil, nil
	}

	// If the input's bloom filter will do, the encoder need not build one.
	bloom, err := b.storedBloom()
	if err != nil {
		return nil, err
	}
	settings := b.settings
	if bloom != nil {
		settings.Bloom = nil
	}

	s := &b.scanner
	b.encoder.Reset(b.leaf.Type, settings)
	b.index.reset(s, b.opts)
	for {
		page, err := s.nextPage()
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if page == nil {
			break
		}
		admitted, err := b.splicePage(page, settings.Bloom != nil)
		if err != nil || !admitted {
			return nil, err
		}
	}

	chunk, err := b.encoder.Finish()
	if err != nil {
		return nil, err
	}
	if bloom != nil {
		chunk.Bloom = bloom
	}
	b.paths.Spliced += s.chunk.Column.Size
	return chunk, nil
}

// splicePage copies a page, and reports whether the output may have it. If not, the chunk cannot be spliced.
func (b *builder) splicePage(page *column.Page, hash bool) (admitted bool, err error) {
	if page.Type == format.DictionaryPage {
		if err := b.encoder.Copy(page, 0, column.Stats{}); err != nil {
			return false, err
		}
		return b.settings.DictionaryBytes > 0 && b.opts.admits(&page.PageHeader, 0), nil
	}

	if page.HasBitPackedLevels(b.leaf.Type) {
		return false, nil // Readers disagree on the order of their bits.
	}
	rows, err := b.index.next(page)
	if err != nil {
		return false, err
	}
	if rows > 0 {
		if err := b.copyPage(page, rows, hash); err != nil {
			return false, err
		}
		return b.opts.admits(&page.PageHeader, rows), nil
	}

	// Without an offset index, only a page's levels tell how many rows it has, and whether it begins with one.
	if err := b.decode(page, 0); err != nil {
		return false, err
	}
	if !b.batch.StartsRow() {
		return false, nil
	}
	rows = b.batch.Rows()
	if err := b.encoder.Copy(page, rows, b.encoder.Observe(&b.batch)); err != nil {
		return false, err
	}
	return b.opts.admits(&page.PageHeader, rows), nil
}

// storedBloom returns the input chunk's bloom filter, or nil if the output needs none or cannot use that one.
func (b *builder) storedBloom() ([]byte, error) {
	if b.settings.Bloom == nil {
		return nil, nil
	}
	m := &b.scanner.chunk.Column
	stored, err := b.scanner.group.in.bytes(m.BloomOffset, m.BloomLength)
	if err != nil || !b.settings.Bloom.Accepts(stored) {
		return nil, err
	}
	return stored, nil
}
