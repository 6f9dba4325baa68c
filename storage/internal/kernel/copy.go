package kernel

import (
	"cmp"
	"context"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

func (b *builder) worthCopying(page *column.Page, rows int) bool {
	return page.Encoding() == format.Plain &&
		(page.Size >= copyBytes || 2*rows >= b.opts.pageRows.n) &&
		b.copyable() && b.opts.admits(&page.PageHeader, rows)
}

// copyable reports whether the pages of the scanner's chunk may be copied.
func (b *builder) copyable() bool {
	s := &b.scanner
	if s.chunk == nil || !b.opts.copies(s.binding, &s.chunk.Column) {
		return false
	}
	return !s.inherits() || s.chunk.Column.Statistics.V.Nulls == thrift.New[int64](0)
}

// copies reports whether a chunk's pages are pages of the output as they are.
func (o *Options) copies(b *layout.Binding, m *meta.Column) bool {
	return b.Verbatim && m.Codec == o.compressor.CompressionCodec() && !o.recompress
}

// admits reports whether a page keeps to what the table's properties ask for.
func (o *Options) admits(h *meta.PageHeader, rows int) bool {
	if h.Type == format.DictionaryPage {
		return o.dictionaryBytes.admits(int(h.UncompressedSize))
	}
	return (o.pageVersion == "" || (o.pageVersion == "v2") == (h.Type == format.DataPageV2)) &&
		o.pageRows.admits(rows) && o.pageBytes.admits(int(h.UncompressedSize))
}

// copyPage appends a data page of the given rows as it is. It decodes the page
// if its values are to be hashed, or its statistics are not known.
func (b *builder) copyPage(page *column.Page, rows int, hash bool) error {
	stats, known, err := b.index.stats(page)
	if err != nil {
		return err
	}
	if known && !hash {
		err = cmp.Or(b.scanner.pages.Load(), b.scanner.pass(rows))
	} else if err = b.decode(page, rows); err == nil {
		stats = b.encoder.Observe(&b.batch)
	}
	if err != nil {
		return err
	}
	return b.encoder.Copy(page, rows, stats)
}

// splice copies the scanner's whole chunk, dictionary and all. It returns nil
// if the chunk has to be re-encoded.
func (b *builder) splice(ctx context.Context) (*column.Chunk, error) {
	s := &b.scanner
	settings := b.settings
	if !b.copyable() {
		return nil, nil
	}
	bloom, err := b.storedBloom()
	if err != nil {
		return nil, err
	}
	if bloom != nil {
		settings.Bloom = nil
	}
	b.encoder.Reset(b.leaf.Type, settings)
	b.index.reset(s, b.opts)
	for {
		page, err := s.nextPage()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if page == nil {
			break
		}
		if ok, err := b.splicePage(page, settings.Bloom != nil); !ok || err != nil {
			return nil, err
		}
	}
	chunk, err := b.encoder.Finish()
	if err == nil && bloom != nil {
		chunk.Bloom = bloom
	}
	b.paths.Spliced += s.chunk.Column.Size
	return chunk, err
}

func (b *builder) splicePage(page *column.Page, hash bool) (bool, error) {
	if page.Type == format.DictionaryPage {
		return b.settings.DictionaryBytes > 0 && b.opts.admits(&page.PageHeader, 0), b.encoder.Copy(page, 0, column.Stats{})
	}
	rows, err := b.index.next(page)
	if err != nil {
		return false, err
	}
	if rows > 0 {
		return b.opts.admits(&page.PageHeader, rows), b.copyPage(page, rows, hash)
	}
	// Without an offset index, only its levels tell whether a page begins a row.
	if err := b.decode(page, 0); err != nil || !b.batch.StartsRow() {
		return false, err
	}
	rows = b.batch.Rows()
	return b.opts.admits(&page.PageHeader, rows), b.encoder.Copy(page, rows, b.encoder.Observe(&b.batch))
}

// storedBloom returns the chunk's bloom filter, if it is wanted and will do.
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
