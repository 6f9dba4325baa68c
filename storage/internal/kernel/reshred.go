package kernel

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// Where an input shreds a part of a variant otherwise than the output does, the leaves of that part have no column of
// their own in the input. Their entries are worked out for a row group at once, before any is needed, and kept in
// segments. A scanner then reads those in place of pages.

// A segment ends once it has about segmentBytes over all leaves of its part.
const segmentBytes = 1 << 20

// A reshredPlan says how an input's Reshredded leaves are made.
type reshredPlan struct {
	// stored is the layout with the input's own shreddings, to which bindings belong.
	stored   *layout.Layout
	bindings []layout.Binding
	parts    []layout.Reshredding
	// columns are those of the input that the parts read.
	columns []int
}

// planReshredding sets in.reshred, if the input has been bound to l and any of its bindings is Reshredded.
func (in *input) planReshredding(l *layout.Layout, file *layout.File) error {
	needed := false
	for i := range in.bindings {
		needed = needed || in.bindings[i].Reshredded
	}
	if !needed {
		return nil
	}

	stored, err := layout.NewShredded(l.Schema(), l.StoredShreddings(in.bindings))
	if err != nil {
		return err
	}
	p := &reshredPlan{stored: stored, parts: l.Reshreddings(stored, in.bindings)}
	p.bindings, err = stored.Bind(file, in.src.Constants, in.src.PreferStored, in.src.Mapping)
	if err != nil {
		return err
	}
	for i := range p.parts {
		for _, leaf := range p.parts[i].Reads() {
			if c := p.bindings[leaf].Column; c != layout.NoColumn {
				p.columns = append(p.columns, c)
			}
		}
	}
	in.reshred = p
	return nil
}

// asStored binds an input that is bound to l to the layout with its own shreddings instead, and returns that. It is
// for readers of rows, which need no particular shredding.
func (in *input) asStored(l *layout.Layout) *layout.Layout {
	p := in.reshred
	if p == nil {
		return l
	}
	in.bindings = p.bindings
	in.reshred = nil
	return p.stored
}

// reshredColumns returns the columns that are read for reshredding. Some may be there twice, or be bound as well.
func (in *input) reshredColumns() []int {
	if in.reshred == nil {
		return nil
	}
	return in.reshred.columns
}

// reshredSize returns the bytes of the chunks that are read only for reshredding, and about the memory of the segments
// that they become. What turns out to be more is spilled.
func (g rowGroup) reshredSize() (stored, memory int64) {
	const (
		maxGrowth  = 4
		entryBytes = 12
	)
	if g.in.reshred == nil {
		return 0, 0
	}
	for i := range g.in.reshred.parts {
		for _, leaf := range g.in.reshred.parts[i].From.Leaves() {
			if b := &g.in.reshred.bindings[leaf]; !b.Absent {
				m := &g.Chunks[b.Column].Column
				stored += m.Size
				memory += min(max(m.UncompressedSize, 0), maxGrowth*m.Size) + min(m.Entries, maxGroupRows)*entryBytes
			}
		}
	}
	return stored, memory
}

// A segment is whole rows of a leaf.
type segment struct {
	batch column.Batch
	// spilled says that the rows are at extent in a segmentStore's spill instead.
	spilled bool
	extent  sorting.Extent
}

// A segmentStore keeps segments in memory as long as it has room, and spills the others. It is safe for concurrent use.
type segmentStore struct {
	room  atomic.Int64
	spill sorting.Spill
}

func newSegmentStore(memory int64) *segmentStore {
	s := new(segmentStore)
	s.room.Store(max(memory, segmentBytes))
	return s
}

// put returns a segment with a copy of b, which has so many rows.
func (s *segmentStore) put(t column.Type, b *column.Batch, rows int) (segment, error) {
	var v column.Vector
	v.Reset(t, nil)
	v.Append(b, &column.Offset{}, rows)
	if s.room.Add(-int64(v.Memory())) >= 0 {
		return segment{batch: v.Batch()}, nil
	}
	extent, err := s.spill.Write(v.Pack(nil))
	return segment{spilled: true, extent: extent}, err
}

// reshredded has the segments of some rows of a row group.
type reshredded struct {
	store  *segmentStore
	leaves [][]segment // by leaf
}

// next sets b to the next segment of a leaf, and lets go of that. b is empty if there is none.
func (r *reshredded) next(leaf *layout.Leaf, b *column.Batch) error {
	segments := r.leaves[leaf.First]
	if len(segments) == 0 {
		*b = column.Batch{}
		return nil
	}
	s := segments[0]
	segments[0] = segment{}
	r.leaves[leaf.First] = segments[1:]
	if !s.spilled {
		*b = s.batch
		return nil
	}

	data, err := r.store.spill.Read(s.extent)
	if err != nil {
		return err
	}
	var v column.Vector
	v.Unpack(leaf.Type, nil, data)
	*b = v.Batch()
	return nil
}

// reshred makes the segments of the piece's rows, deleted or not, for the Reshredded leaves of l.
func (p *piece) reshred(ctx context.Context, l *layout.Layout, store *segmentStore, window int) error {
	plan := p.in.reshred
	if plan == nil {
		return nil
	}
	stored := *p.in
	stored.bindings = plan.bindings
	source := p.rowGroup
	source.in = &stored

	p.reshredded = &reshredded{store: store, leaves: make([][]segment, len(l.Leaves))}
	r := reshredder{
		from:  newUnshredder(newRowCursor(&stored, plan.stored, nil)),
		to:    shredder{layout: l, columns: make([]stagedColumn, len(l.Leaves))},
		piece: p,
	}
	r.to.keys = &r.from.keys
	rows := r.from.rows
	for i := range plan.parts {
		part := &plan.parts[i]
		reads := part.Reads()
		for _, leaf := range reads {
			c := &rows.leaves[leaf]
			*c = leafCursor{rows: rows}
			c.scanner.reset(source, leaf, p.loaded, window)
			c.skipTo(p.from)
		}
		if err := r.run(ctx, part, reads); err != nil {
			return err
		}
	}
	return nil
}

// closeStore frees a unit's segments, which may be nil.
func (r *rewriter) closeStore(store *segmentStore) {
	if store == nil {
		return
	}
	r.mu.Lock()
	delete(r.stores, store)
	r.mu.Unlock()
	store.spill.Close()
}

// A reshredder turns the values of one part after another into segments.
type reshredder struct {
	from  *unshredder
	to    shredder
	piece *piece
}

// run reshreds the piece's rows of a part, which reads the given leaves.
func (r *reshredder) run(ctx context.Context, part *layout.Reshredding, reads []int) error {
	rows := r.from.rows
	writes := part.To.Leaves()
	for _, leaf := range writes {
		r.to.columns[leaf].values.Reset(r.to.layout.Leaves[leaf].Type.Width)
	}

	staged := 0
	size := 0
	for row := r.piece.from; row < r.piece.to && rows.err == nil; row++ {
		for _, leaf := range reads {
			if c := &rows.leaves[leaf]; !c.repeats(0) {
				c.fail(errMisaligned)
			}
		}
		size += r.row(part) + 2*len(writes)
		staged++
		if rows.err != nil || (size < segmentBytes && row+1 < r.piece.to) {
			continue
		}

		if err := r.flush(ctx, writes, staged); err != nil {
			return err
		}
		staged = 0
		size = 0
	}

	if r.piece.to == r.piece.Rows {
		for _, leaf := range reads {
			if c := &rows.leaves[leaf]; c.more() {
				c.fail(errMisaligned)
			}
		}
	}
	return rows.err
}

// row reshreds the values that a part has in one row, and returns about their size. There are several if the part lies
// in lists, maps or arrays.
func (r *reshredder) row(part *layout.Reshredding) (size int) {
	rows := r.from.rows
	lead := &rows.leaves[part.From.Value]
	for rep := byte(0); rows.err == nil; rep = lead.batch.Rep[lead.entry] {
		if part.NeedsKeys && rep <= part.Variant.Rep {
			r.from.takeKeys(part.Variant)
		}
		r.from.out.Reset()
		r.from.fail(part.From, r.value(part, rep))
		size += len(r.from.out.Bytes())
		if part.From.Rep == 0 || !lead.more() || lead.repeats(0) {
			break
		}
	}
	return size
}

// value reshreds the next value of a part.
func (r *reshredder) value(part *layout.Reshredding, rep byte) error {
	from := r.from
	isObject := false
	if part.Witness != layout.NoColumn {
		witness := &from.rows.leaves[part.Witness]
		isObject = witness.def() > part.From.Def
		witness.take()
	}

	if def := from.rows.leaves[part.From.Value].def(); def < part.From.Def {
		// Something around the part is NULL, empty or not shredded.
		from.skip(part.From.Value, part.From.Value+1, def)
		from.skipTyped(part.From, def)
		r.to.stageUndefined(part.To, rep, def)
		return nil
	}

	switch {
	case part.Witness != layout.NoColumn:
		// The fields that are left out say whether there is a typed_value, and the others must agree with them.
		if from.addParts(part.From, isObject) && !isObject {
			r.to.stageWhole(part.To, from.out.Bytes(), rep)
			return nil
		}
	case part.Field:
		from.add(part.From)
	default:
		from.addOrNull(part.From)
	}
	if from.rows.err != nil {
		return from.rows.err
	}
	return r.to.stage(part.To, from.out.Bytes(), rep)
}

// flush turns the staged rows of some leaves into a segment of each.
func (r *reshredder) flush(ctx context.Context, leaves []int, rows int) error {
	out := r.piece.reshredded
	for _, leaf := range leaves {
		c := &r.to.columns[leaf]
		t := r.to.layout.Leaves[leaf].Type
		b := c.batch(t)
		s, err := out.store.put(t, &b, rows)
		if err != nil {
			return err
		}
		out.leaves[leaf] = append(out.leaves[leaf], s)
		c.clear()
	}
	return ctx.Err()
}

// reshred makes the segments of a unit's pieces, if they need any.
func (r *rewriter) reshred(ctx context.Context, u *unit) error {
	var stored, memory int64
	for _, p := range u.pieces {
		groupStored, groupMemory := p.reshredSize()
		stored += p.part(groupStored)
		memory += p.part(groupMemory)
	}
	if !slices.ContainsFunc(u.pieces, func(p *piece) bool { return p.in.reshred != nil }) {
		return nil
	}
	u.paths[0].Reencoded += stored

	store := newSegmentStore(min(memory, r.sizes.unitMemory))
	u.segments = store
	r.mu.Lock()
	r.stores[store] = true
	r.mu.Unlock()

	var started atomic.Int64
	return parallel(ctx, min(r.sizes.threads, len(u.pieces)), func(ctx context.Context) error {
		for i := started.Add(1); i <= int64(len(u.pieces)); i = started.Add(1) {
			p := u.pieces[i-1]
			err := r.Budget.Compute(ctx, func() error {
				return p.reshred(ctx, r.layout, store, windowFor(len(r.layout.Leaves)))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
