package kernel

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// build loads a unit's pieces, and starts the tasks that build its chunks.
func (r *rewriter) build(ctx context.Context, u *unit) error {
	if len(u.pieces) == 0 {
		close(u.built)
		return nil
	}
	for _, p := range u.pieces {
		if err := cmp.Or(ctx.Err(), p.load()); err != nil {
			return err
		}
	}
	n := len(r.layout.Leaves)
	u.chunks = make([]*column.Chunk, n)
	u.paths = make([]Paths, n)
	order := u.largestFirst(n)
	var started, finished atomic.Int64
	for range r.sizes.threads {
		r.start(func() error {
			for i := started.Add(1); i <= int64(n); i = started.Add(1) {
				if err := r.Budget.Compute(ctx, func() error { return r.buildChunk(ctx, u, order[i-1]) }); err != nil {
					return err
				}
				if finished.Add(1) == int64(n) {
					close(u.built)
				}
			}
			return nil
		})
	}
	return nil
}

// load reads the chunks of a whole row group. Those of a row group that had to
// be cut are streamed instead.
func (p *piece) load() error {
	if p.in.file == nil || !p.whole() {
		return nil
	}
	for _, span := range p.ranges() {
		e, err := p.in.load(span.From, span.To-span.From)
		if err != nil {
			return p.in.wrap(err)
		}
		p.loaded = append(p.loaded, e)
	}
	return nil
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

func (r *rewriter) buildChunk(ctx context.Context, u *unit, leaf int) (err error) {
	b := builders.Get().(*builder)
	defer builders.Put(b)
	b.opts = &r.Options
	b.leaf = &r.layout.Leaves[leaf]
	b.paths = Paths{}
	b.settings = r.Options.settings(b.leaf)
	window := windowFor(len(r.layout.Leaves))

	var chunk *column.Chunk
	if u.splice {
		b.scanner.reset(u.pieces[0].rowGroup, leaf, u.pieces[0].loaded, window)
		if chunk, err = b.splice(ctx); err != nil {
			return b.scanner.wrap(err)
		}
	}
	if chunk == nil {
		if u.staysPlain(leaf) {
			b.settings.DictionaryBytes = 0
		}
		b.encoder.Reset(b.leaf.Type, b.settings)
		for _, p := range u.pieces {
			b.scanner.reset(p.rowGroup, leaf, p.loaded, window)
			if err := b.add(ctx, p); err != nil {
				return b.scanner.wrap(err)
			}
		}
		if chunk, err = b.encoder.Finish(); err != nil {
			return err
		}
	}
	u.chunks[leaf], u.paths[leaf], u.plain[leaf] = chunk, b.paths, !u.splice && chunk.Stats.Bounded && !chunk.HasDictionary()
	return nil
}

// staysPlain reports whether a dictionary is not worth trying for a leaf: it did
// not pay in an earlier row group, and none of the inputs has one.
func (u *unit) staysPlain(leaf int) bool {
	return u.wasPlain != nil && u.wasPlain[leaf] && !slices.ContainsFunc(u.pieces, func(p *piece) bool {
		b := &p.in.bindings[leaf]
		return b.Absent || p.Chunks[b.Column].Column.HasDictionary()
	})
}

// add appends the surviving rows of a piece to the chunk.
func (b *builder) add(ctx context.Context, p *piece) error {
	s := &b.scanner
	b.filter.Reset(p.keep)
	if s.chunk == nil {
		return b.addAbsent(ctx, p)
	}
	b.index.reset(s, b.opts)
	copied := b.paths.Copied
	// A page that begins at the end of the piece may still finish its last row.
	for s.row <= p.to {
		page, err := s.nextPage()
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if page == nil {
			break
		}
		if page.Type != format.DictionaryPage {
			if err := b.addPage(page); err != nil {
				return err
			}
		}
	}
	switch rest := max(p.part(s.chunk.Column.Size)-(b.paths.Copied-copied), 0); {
	case s.binding.Legacy:
		b.paths.Fallback += rest
	case !s.binding.Absent:
		b.paths.Reencoded += rest
	}
	return nil
}

func (b *builder) addAbsent(ctx context.Context, p *piece) error {
	s := &b.scanner
	for s.row = p.from; s.row < p.to; {
		row := s.row
		if err := cmp.Or(ctx.Err(), s.fill(&b.batch, p.to-row)); err != nil {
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
	kept, until := b.filter.Run(row)
	switch uniform := rows > 0 && until-row >= int64(rows); {
	case uniform && !kept:
		return s.pass(rows)
	case uniform && b.worthCopying(page, rows):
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

// decode decodes a page, which must hold the given number of rows, unless 0.
func (b *builder) decode(page *column.Page, rows int) error {
	if err := b.scanner.decode(page, &b.batch); err != nil {
		return err
	}
	if rows > 0 && (!b.batch.StartsRow() || b.batch.Rows() != rows) {
		return damaged("page at offset %d does not hold the rows that the offset index says", page.Offset)
	}
	return nil
}

// encode writes what survives of the batch, in which row is the first to begin.
func (b *builder) encode(row int64) error {
	b.filter.Apply(&b.batch, row)
	return b.encoder.Write(&b.batch)
}
