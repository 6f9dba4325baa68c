package kernel

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// build loads a unit's pieces, and builds its chunks, with further tasks if the job has several threads.
func (r *rewriter) build(ctx context.Context, u *unit) error {
	if len(u.pieces) == 0 {
		close(u.built)
		return nil
	}
	for _, p := range u.pieces {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.load(); err != nil {
			return err
		}
	}

	n := len(r.layout.Leaves)
	u.chunks = make([]*column.Chunk, n)
	u.paths = make([]Paths, n)
	if err := r.reshred(ctx, u); err != nil {
		return err
	}
	order := u.largestFirst(n)

	// Each task takes the next leaf until none is left. The one that finishes the last chunk closes built.
	var started, finished atomic.Int64
	buildChunks := func() error {
		for i := started.Add(1); i <= int64(n); i = started.Add(1) {
			leaf := order[i-1]
			err := r.Budget.Compute(ctx, func() error { return r.buildChunk(ctx, u, leaf) })
			if err != nil {
				return err
			}
			if finished.Add(1) == int64(n) {
				close(u.built)
			}
		}
		return nil
	}
	for range r.sizes.threads - 1 {
		r.start(buildChunks)
	}
	return buildChunks()
}

// largestFirst orders the leaves so that no long task starts last.
func (u *unit) largestFirst(leaves int) []int {
	order := make([]int, leaves)
	sizes := make([]int64, leaves)
	for i := range order {
		order[i] = i
		for _, p := range u.pieces {
			if b := &p.in.bindings[i]; !b.Absent {
				sizes[i] += p.Chunks[b.Column].Column.Size
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	return order
}

// A builder builds one output chunk at a time.
type builder struct {
	opts     *Options
	leaf     *layout.Leaf
	settings column.Settings
	paths    Paths

	scanner scanner
	index   pageIndex
	filter  column.Filter
	encoder column.Encoder
	batch   column.Batch
}

var builders = sync.Pool{New: func() any { return new(builder) }}

// newBuilder returns a builder for a leaf, which must be released.
func (r *rewriter) newBuilder(leaf int) *builder {
	b := builders.Get().(*builder)
	b.opts = &r.Options
	b.leaf = &r.layout.Leaves[leaf]
	b.paths = Paths{}
	b.settings = r.Options.settings(b.leaf)
	return b
}

// release keeps the builder for another chunk, unless a huge page has made its buffers too large for that.
func (b *builder) release() {
	const mostKept = 4 * scratchBytes
	if b.scanner.decoder.Memory() <= mostKept {
		builders.Put(b)
		return
	}

	// The next page may be as large, and the collector would start only once that has its memory too.
	*b = builder{}
	runtime.GC()
}

// buildChunk builds the unit's chunk of one leaf.
func (r *rewriter) buildChunk(ctx context.Context, u *unit, leaf int) error {
	b := r.newBuilder(leaf)
	defer b.release()
	chunk, err := b.build(ctx, u, leaf, windowFor(len(r.layout.Leaves)))
	if err != nil {
		return err
	}
	u.chunks[leaf] = chunk
	u.paths[leaf].Add(b.paths)
	hasValues := chunk.Stats.Bounded || chunk.Stats.Shapes != nil
	// A chunk that was spliced, or has no values, says nothing of whether a dictionary pays.
	u.plain[leaf] = !u.splice && hasValues && !chunk.HasDictionary()
	return nil
}

// build splices a leaf's chunk if it can, and otherwise puts it together from the unit's pieces.
func (b *builder) build(ctx context.Context, u *unit, leaf, window int) (*column.Chunk, error) {
	if u.splice {
		p := u.pieces[0]
		b.scanner.reset(p.rowGroup, leaf, p.loaded, window)
		chunk, err := b.splice(ctx)
		if err != nil {
			return nil, b.scanner.wrap(err)
		}
		if chunk != nil {
			return chunk, nil
		}
	}

	if u.staysPlain(leaf) {
		b.settings.DictionaryBytes = 0
	}
	b.encoder.Reset(b.leaf.Type, b.settings)
	for _, p := range u.pieces {
		b.scanner.reset(p.rowGroup, leaf, p.loaded, window)
		if err := b.add(ctx, p); err != nil {
			return nil, b.scanner.wrap(err)
		}
	}
	return b.encoder.Finish()
}

// staysPlain reports whether a dictionary is not worth trying for a leaf: it did
// not pay in an earlier row group, and none of the inputs has one.
func (u *unit) staysPlain(leaf int) bool {
	if u.wasPlain == nil || !u.wasPlain[leaf] {
		return false
	}
	for _, p := range u.pieces {
		b := &p.in.bindings[leaf]
		if b.Absent || p.Chunks[b.Column].Column.HasDictionary() {
			return false
		}
	}
	return true
}

// add appends the surviving rows of a piece to the chunk.
func (b *builder) add(ctx context.Context, p *piece) error {
	s := &b.scanner
	b.filter.Reset(p.keep)
	if s.chunk == nil {
		return b.addAbsent(ctx, p)
	}

	b.index.reset(s, b.opts)
	copiedBefore := b.paths.Copied
	// A page that begins at the end of the piece may still finish its last row.
	for s.row <= p.to {
		page, err := s.nextPage()
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if page == nil {
			break
		}
		if page.Type == format.DictionaryPage {
			continue
		}
		if err := b.addPage(page); err != nil {
			return err
		}
	}

	copied := b.paths.Copied - copiedBefore
	b.paths.addReencoded(s.binding, max(p.part(s.chunk.Column.Size)-copied, 0))
	return nil
}

// addAbsent is add for a leaf that has no column in the input.
func (b *builder) addAbsent(ctx context.Context, p *piece) error {
	s := &b.scanner
	s.row = p.from
	for s.row < p.to {
		if err := ctx.Err(); err != nil {
			return err
		}
		row := s.row
		if err := s.fill(&b.batch, p.to-row); err != nil {
			return err
		}
		if err := b.encode(row); err != nil {
			return err
		}
	}
	return nil
}

// addPage skips, copies or re-encodes a data page.
func (b *builder) addPage(page *column.Page) error {
	s := &b.scanner
	row := s.row
	rows, err := b.index.next(page)
	if err != nil {
		return err
	}

	// A page need not be decoded if its rows are known, and are all deleted or all kept.
	kept, until := b.filter.Run(row)
	uniform := rows > 0 && until-row >= int64(rows)
	if uniform && !kept {
		return s.pass(rows)
	}
	if uniform && b.worthCopying(page, rows) {
		plain, err := b.encoder.Plain()
		if err != nil {
			return err
		}
		if plain {
			b.paths.Copied += int64(page.Length)
			return b.copyPage(page, rows, b.settings.Bloom != nil)
		}
	}

	if err := b.decode(page, rows); err != nil {
		return err
	}
	return b.encode(row)
}

// decode sets b.batch to the entries of a page. Unless rows is 0, it checks that the page holds so many rows.
func (b *builder) decode(page *column.Page, rows int) error {
	if err := b.scanner.decode(page, &b.batch); err != nil {
		return err
	}
	if rows > 0 && (!b.batch.StartsRow() || b.batch.Rows() != rows) {
		return damaged("page at offset %d does not hold the rows that the offset index says", page.Offset)
	}
	return nil
}

// encode writes what survives of b.batch. row is the number of the first row that begins in it.
func (b *builder) encode(row int64) error {
	b.filter.Apply(&b.batch, row)
	return b.encoder.Write(&b.batch)
}
