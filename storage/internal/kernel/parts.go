package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// With very many columns, memory has room for only a few rows at a time. Row groups that small are mostly overhead,
// since each chunk has its own dictionary and metadata. So those rows become only a part of a row group.
// The sink spills the parts' chunks, and then joins those a few columns at a time.

// parts are the spilled parts of one row group.
type parts struct {
	spill  sorting.Spill
	chunks [][]spilledChunk // by leaf, and then by part
	sizes  []int64          // the bytes of each leaf's chunks
	size   int64            // their sum
	rows   int64
	count  int
}

type spilledChunk struct {
	extent  sorting.Extent
	entries int64
}

func newParts(leaves int) *parts {
	return &parts{chunks: make([][]spilledChunk, leaves), sizes: make([]int64, leaves)}
}

// add spills the chunks of a part that has so many rows.
func (p *parts) add(chunks []*column.Chunk, rows int64) error {
	for leaf, c := range chunks {
		extent, err := p.spill.Write(bytes.Join(c.Parts, nil))
		if err != nil {
			return err
		}
		p.chunks[leaf] = append(p.chunks[leaf], spilledChunk{extent: extent, entries: c.Entries})
		p.sizes[leaf] += c.Size
		p.size += c.Size
	}
	p.rows += rows
	p.count++
	return nil
}

// memory returns about the least with which the parts can be joined: their list, and the largest column.
func (p *parts) memory() int64 {
	const spilledChunkBytes = 48
	return int64(p.count*len(p.chunks)*spilledChunkBytes) + slices.Max(p.sizes)
}

// band returns the end of the leaves that begin at from and take at most so many bytes. There is at least one.
func (p *parts) band(from int, limit int64) (to int) {
	size := p.sizes[from]
	for to = from + 1; to < len(p.sizes) && size+p.sizes[to] <= limit; to++ {
		size += p.sizes[to]
	}
	return to
}

// addPart adds a part to the open row group, and writes that if it can take no more.
func (s *sink) addPart(ctx context.Context, chunks []*column.Chunk, rows int64) error {
	if s.parts == nil {
		s.parts = newParts(len(chunks))
	}
	if err := s.parts.add(chunks, rows); err != nil {
		return err
	}
	if s.parts.memory() >= s.sizes.unitMemory {
		return s.writeParts(ctx)
	}
	return nil
}

// writeParts writes the open row group, if there is one.
func (s *sink) writeParts(ctx context.Context) error {
	p := s.parts
	if p == nil {
		return nil
	}
	defer s.dropParts()

	// The size is not known beforehand, but joining makes the parts hardly any larger.
	expected := p.size + int64(len(p.sizes)*footerBytesPerChunk)
	if err := s.makeRoom(ctx, expected); err != nil {
		return err
	}

	before := s.out.size()
	g := s.out.beginGroup(p.rows)
	for from := 0; from < len(p.sizes); {
		to := p.band(from, s.sizes.unitMemory/2)
		chunks, err := s.joinBand(ctx, from, to)
		if err != nil {
			return err
		}
		if err := g.add(chunks); err != nil {
			return err
		}
		from = to
	}
	if err := g.end(); err != nil {
		return err
	}
	s.produced += s.out.size() - before - expected
	return nil
}

func (s *sink) dropParts() {
	if s.parts != nil {
		s.parts.spill.Close()
		s.parts = nil
	}
}

// joinBand returns the open row group's chunks of the leaves [from, to).
func (s *sink) joinBand(ctx context.Context, from, to int) ([]*column.Chunk, error) {
	chunks := make([]*column.Chunk, to-from)
	var started atomic.Int64
	err := parallel(ctx, s.sizes.threads, func(ctx context.Context) error {
		for i := int(started.Add(1)) - 1; i < len(chunks); i = int(started.Add(1)) - 1 {
			err := s.Budget.Compute(ctx, func() (err error) {
				chunks[i], err = s.joinChunks(from + i)
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return chunks, err
}

// joinChunks encodes the parts' chunks of one leaf anew, as one.
func (s *sink) joinChunks(leaf int) (*column.Chunk, error) {
	b := s.newBuilder(leaf)
	defer b.release()
	b.encoder.Reset(b.leaf.Type, b.settings)
	for _, c := range s.parts.chunks[leaf] {
		data, err := s.parts.spill.Read(c.extent)
		if err != nil {
			return nil, err
		}
		if err := b.addOwnChunk(data, c.entries); err != nil {
			// The error is not wrapped, because its kind would be blamed on an input.
			return nil, fmt.Errorf("join the parts of column %s: %s", b.leaf.Name, err.Error())
		}
	}
	return b.encoder.Finish()
}

// addOwnChunk appends a chunk that was built for the same leaf, and so needs no binding.
func (b *builder) addOwnChunk(data []byte, entries int64) error {
	pages := &b.scanner.pages
	decoder := &b.scanner.decoder
	pages.Reset(&meta.Column{Size: int64(len(data)), Entries: entries}, data, nil, 0)
	decoder.Reset(b.leaf.Type, b.settings.Compressor.CompressionCodec(), nil)
	for {
		page, err := pages.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := pages.Load(); err != nil {
			return err
		}
		if page.Type == format.DictionaryPage {
			decoder.SetDictionary(page)
			continue
		}
		if err := decoder.Decode(page, &b.batch); err != nil {
			return err
		}
		if err := b.encoder.Write(&b.batch); err != nil {
			return err
		}
	}
}
