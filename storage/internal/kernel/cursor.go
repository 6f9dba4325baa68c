package kernel

import (
	"context"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

const (
	// ReadWholeBytes is the size up to which a reader fetches a file at once,
	// whichever columns it needs.
	ReadWholeBytes = 1 << 20
	// readAheadBytes is how much the columns of a reader fetch at a time, all together.
	readAheadBytes = 16 << 20
	// A column's share of that is its window, which lies between these sizes.
	minWindow = 32 << 10
	maxWindow = 1 << 20
)

// errMisaligned means that the columns of a row group disagree on where a row or a nested value ends.
var errMisaligned = damaged("its levels disagree with those of its neighbours")

// windowFor returns how many bytes each of so many columns reads at a time.
func windowFor(columns int) int {
	return min(max(readAheadBytes/max(columns, 1), minWindow), maxWindow)
}

// A rowCursor steps through the rows of a file, deleted or not. After each step, its user takes that row's entries
// from the leaves. The first error is kept in err, and ends the walk.
type rowCursor struct {
	in     *input
	layout *layout.Layout
	leaves []leafCursor
	groups []rowGroup // the row groups that are yet to begin
	pos    int64      // the position in the file of the current row
	end    int64      // the position at which its row group ends
	err    error

	loadedBytes int64 // what prefetch has read of that row group
}

// withRows opens src as schema, passes it to f, and closes it.
func withRows(ctx context.Context, src *Source, schema *iceberg.Schema, f func(*rowCursor) error) (err error) {
	rows, err := openRows(ctx, src, schema)
	if err != nil {
		return err
	}
	defer func() {
		closeErr := rows.in.close()
		if err == nil {
			err = closeErr
		}
	}()
	defer fault.Recover(&err)
	return f(rows)
}

// openRows opens src as schema. The caller must close the cursor's input.
func openRows(ctx context.Context, src *Source, schema *iceberg.Schema) (_ *rowCursor, err error) {
	defer fault.Recover(&err)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l, err := layout.New(schema)
	if err != nil {
		return nil, err
	}

	in, err := openInput(ctx, src, ReadWholeBytes)
	if err != nil {
		return nil, err
	}
	if err := in.bind(l); err != nil {
		_ = in.close() // The first error says more.
		return nil, err
	}
	l = in.asStored(l)
	return newRowCursor(in, l, in.rowGroups()), nil
}

func newRowCursor(in *input, l *layout.Layout, groups []rowGroup) *rowCursor {
	r := &rowCursor{in: in, layout: l, leaves: make([]leafCursor, len(l.Leaves)), groups: groups, pos: -1}
	for i := range r.leaves {
		r.leaves[i].rows = r
	}
	return r
}

// next moves to the next row, and reports whether there is one.
func (r *rowCursor) next(ctx context.Context) bool {
	const rowsPerCheck = 256
	r.pos++
	if r.err == nil && r.pos%rowsPerCheck == 0 {
		r.err = ctx.Err()
	}
	if r.pos == r.end && !r.nextGroup() {
		return false
	}

	for i := range r.leaves {
		if c := &r.leaves[i]; !c.repeats(0) {
			c.fail(errMisaligned)
		}
	}
	return r.err == nil
}

// nextGroup checks that every leaf has reached the end of its row group. It then starts on the next row group, and
// reports whether there is one.
func (r *rowCursor) nextGroup() bool {
	if r.pos > 0 {
		for i := range r.leaves {
			if c := &r.leaves[i]; c.more() {
				c.fail(errMisaligned)
			}
		}
	}
	if len(r.groups) == 0 {
		return false
	}

	g := r.groups[0]
	loaded, err := r.prefetch(g)
	if err != nil {
		if r.err == nil {
			r.err = r.in.wrap(err)
		}
		return false
	}
	for i := range r.leaves {
		r.leaves[i].scanner.reset(g, i, loaded, windowFor(len(r.leaves)))
		r.leaves[i].ended = false
	}
	r.loadedBytes = 0
	for _, e := range loaded {
		r.loadedBytes += int64(len(e.data))
	}
	r.end += g.Rows
	r.groups = r.groups[1:]
	return true
}

// prefetch reads all chunks of a remote row group concurrently, if they take no more memory than the columns' windows
// might. Otherwise each column waits for its own requests, one after another.
func (r *rowCursor) prefetch(g rowGroup) ([]extent, error) {
	if !r.in.src.Remote || r.in.file == nil {
		return nil, nil
	}
	spans := g.byteRanges()
	total := int64(0)
	for _, s := range spans {
		total += s.To - s.From
	}
	if total > readAheadBytes {
		return nil, nil
	}

	var reads errgroup.Group
	loaded := make([]extent, len(spans))
	for i, s := range spans {
		if r.in.tail.slice(s.From, s.To-s.From) != nil {
			continue
		}
		data := make([]byte, s.To-s.From)
		loaded[i] = extent{offset: s.From, data: data}
		reads.Go(func() error { return column.ReadFull(r.in.file, data, s.From) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return loaded, nil
}

// A leafCursor steps through the entries of one leaf.
type leafCursor struct {
	rows    *rowCursor
	scanner scanner
	batch   column.Batch
	entry   int  // the index in batch of the next entry
	value   int  // the index in batch of the next value
	ended   bool // whether the row group has no more batches
}

// fail records an error, which may be nil, unless the rowCursor has one already.
func (c *leafCursor) fail(err error) {
	if c.rows.err == nil {
		c.rows.err = c.scanner.wrap(err)
	}
}

// more reports whether the row group has another entry.
func (c *leafCursor) more() bool { return c.entry < c.batch.Len || c.refill() }

// refill moves to the next batch, and reports whether there is one.
func (c *leafCursor) refill() bool {
	if c.ended || c.rows.err != nil {
		return false
	}
	ok, err := c.scanner.nextBatch(&c.batch)
	c.fail(err)

	c.entry = 0
	c.value = 0
	c.ended = !ok || err != nil
	if c.ended {
		c.batch = column.Batch{}
	}
	return !c.ended
}

// repeats reports whether there is a next entry, of the given repetition level.
func (c *leafCursor) repeats(rep byte) bool {
	if c.rows.err != nil || !c.more() {
		return false
	}
	if c.batch.Rep == nil {
		return rep == 0
	}
	return c.batch.Rep[c.entry] == rep
}

// def returns the definition level of the next entry, which must exist.
func (c *leafCursor) def() byte {
	switch {
	case !c.more():
		c.fail(errMisaligned)
		return 0
	case c.batch.Def == nil:
		return c.batch.MaxDef
	default:
		return c.batch.Def[c.entry]
	}
}

// take moves past the next entry. It returns its value, which is valid until the cursor is used again, or nil if it
// has none.
func (c *leafCursor) take() []byte {
	def := c.def()
	if c.ended || c.entry == c.batch.Len {
		return nil
	}
	c.entry++
	if def < c.batch.MaxDef {
		return nil
	}
	c.value++
	return c.batch.Value(c.value - 1)
}

// skipTo moves a cursor that is at the start of its row group to one of its rows.
func (c *leafCursor) skipTo(row int64) {
	at := int64(0)
	if s := &c.scanner; s.chunk != nil && s.binding.From.MaxRep == 0 {
		// Each entry is a row, so whole pages can be passed over without decoding them.
		s.firstNeeded = row
		if c.more() {
			at = s.row - int64(c.batch.Rows())
		}
	}
	for ; at < row && c.rows.err == nil; at++ {
		c.skipRow()
	}
}

// skipRow moves past the entries of the current row.
func (c *leafCursor) skipRow() {
	c.take()
	for c.rows.err == nil && c.more() && !c.repeats(0) {
		c.take()
	}
}
