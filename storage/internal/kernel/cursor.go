package kernel

import (
	"cmp"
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
	// The columns of a reader share readAheadBytes, within limits for each.
	readAheadBytes       = 16 << 20
	minWindow, maxWindow = 32 << 10, 1 << 20
)

var errMisaligned = damaged("its levels disagree with those of its neighbours")

func windowFor(columns int) int {
	return min(max(readAheadBytes/max(columns, 1), minWindow), maxWindow)
}

// A rowCursor steps through the rows of a file. Its user takes the entries of
// each row from the leaves. Errors gather in err, and end the walk.
type rowCursor struct {
	in     *input
	layout *layout.Layout
	leaves []leafCursor
	groups []rowGroup // those yet to begin
	// pos is the position of the current row, and end that of its group's end.
	pos, end int64
	err      error
}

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
		_ = in.close() // the first error says more
		return nil, err
	}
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
	r.pos++
	if r.err == nil && r.pos%256 == 0 {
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

func (r *rowCursor) nextGroup() bool {
	for i := 0; r.pos > 0 && i < len(r.leaves); i++ {
		if c := &r.leaves[i]; c.more() {
			c.fail(errMisaligned)
		}
	}
	if len(r.groups) == 0 {
		return false
	}
	loaded, err := r.coalesce(r.groups[0])
	if err != nil {
		r.err = cmp.Or(r.err, r.in.wrap(err))
		return false
	}
	for i := range r.leaves {
		r.leaves[i].scanner.reset(r.groups[0], i, loaded, windowFor(len(r.leaves)))
		r.leaves[i].ended = false
	}
	r.end += r.groups[0].Rows
	r.groups = r.groups[1:]
	return true
}

// coalesce fetches the chunks of a remote row group at once, if they take no more than
// their windows might. Else each column would wait for its own requests, one after another.
func (r *rowCursor) coalesce(g rowGroup) ([]extent, error) {
	if !r.in.src.Remote || r.in.file == nil {
		return nil, nil
	}
	spans := (&piece{rowGroup: g}).ranges()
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
		if r.in.tail.slice(s.From, s.To-s.From) == nil {
			loaded[i] = extent{offset: s.From, data: make([]byte, s.To-s.From)}
			reads.Go(func() error { return column.ReadFull(r.in.file, loaded[i].data, s.From) })
		}
	}
	return loaded, reads.Wait()
}

// A leafCursor steps through the entries of one leaf.
type leafCursor struct {
	rows         *rowCursor
	scanner      scanner
	batch        column.Batch
	entry, value int
	ended        bool
}

func (c *leafCursor) fail(err error) {
	if c.rows.err == nil {
		c.rows.err = c.scanner.wrap(err)
	}
}

// more reports whether the row group has another entry.
func (c *leafCursor) more() bool { return c.entry < c.batch.Len || c.refill() }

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

// take passes the next entry. It returns its value, which is valid until the
// cursor is used again, or nil if it has none.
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

// skipRow passes the entries of the current row.
func (c *leafCursor) skipRow() {
	c.take()
	for c.rows.err == nil && c.more() && !c.repeats(0) {
		c.take()
	}
}
