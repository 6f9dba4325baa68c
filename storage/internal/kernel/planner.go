package kernel

import (
	"context"
	"math"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A unit is the work that makes one row group of the output. A unit without pieces makes none, and only accounts for
// inputs in which no row survives.
type unit struct {
	pieces []*piece
	// splice says that the only piece is a whole row group without deletes, whose chunks are to be copied.
	splice bool

	rows     int64 // the rows that survive
	bytes    int64 // their share of the input's chunks
	cost     int64 // about the memory that building the unit takes
	consumed int64 // the unit's share of the job's input bytes, deleted rows included

	// lastUse has the inputs that no later unit needs, and openFiles counts those whose file is still open.
	lastUse   []*input
	openFiles int

	// wasPlain is the plain of an earlier unit, or nil.
	wasPlain []bool

	// These have an element for each leaf, and are set once built is closed.
	chunks []*column.Chunk
	paths  []Paths
	plain  []bool // whether the chunk did without a dictionary
	built  chan struct{}
}

// A planner cuts the rows of the inputs into units, in order.
type planner struct {
	*rewriter
	units chan<- *unit
	unit  *unit // the open unit, which takes the next piece
	// recentPlain has the plain of the last units that were dispatched.
	recentPlain [][]bool
}

// plan turns the inputs into units, starts to build each, and sends them in order.
func (r *rewriter) plan(ctx context.Context, inputs <-chan *pendingInput, units chan<- *unit) error {
	p := planner{rewriter: r, units: units, unit: new(unit)}
	for {
		pending, err := receive(ctx, inputs)
		if err != nil {
			return err
		}
		if pending == nil {
			break
		}
		if _, err := receive(ctx, pending.ready); err != nil {
			return err
		}
		if err := p.addInput(ctx, pending.in); err != nil {
			return err
		}
	}

	if err := p.dispatch(ctx); err != nil {
		return err
	}
	close(units)
	return nil
}

func (p *planner) addInput(ctx context.Context, in *input) error {
	for _, g := range in.rowGroups() {
		if err := p.addGroup(ctx, g); err != nil {
			return err
		}
	}

	u := p.unit
	if in.src.Rows == 0 {
		u.consumed += in.src.Size // It has no piece that could account for it.
	}
	u.lastUse = append(u.lastUse, in)
	u.cost += int64(len(in.tail.data))
	if in.file != nil {
		u.openFiles++
	}

	if u.splice || u.cost >= p.sizes.unitMemory || u.openFiles >= maxOpenPerUnit {
		return p.dispatch(ctx)
	}
	return nil
}

func (p *planner) addGroup(ctx context.Context, g rowGroup) error {
	size := p.measure(g)
	if p.shouldSplice(g, size) {
		if err := p.dispatch(ctx); err != nil {
			return err
		}
		p.unit.splice = true
		size.cost -= size.bytes // Its output is the same memory as its input.
		p.add(newPiece(g, 0, g.Rows), size)
		return nil
	}

	// A row group that is too large for a unit, by any measure, is cut into equal pieces.
	count := max(1,
		ceilDiv(size.bytes, p.sizes.unitBytes),
		ceilDiv(size.cost, p.sizes.unitMemory),
		ceilDiv(g.Rows, maxGroupRows))
	step := ceilDiv(g.Rows, count)
	for from := int64(0); from < g.Rows; from += step {
		next := newPiece(g, from, from+min(step, g.Rows-from))
		if !p.fits(next, size) {
			if err := p.dispatch(ctx); err != nil {
				return err
			}
		}
		p.add(next, size)
	}
	return nil
}

func ceilDiv(a, b int64) int64 { return (a-1)/b + 1 }

// A groupSize describes the chunks that a job needs of an input's row group.
type groupSize struct {
	bytes    int64 // their size in the file
	cost     int64 // about the memory that rewriting them takes
	copyable bool  // whether the pages of any could be copied
}

func (p *planner) measure(g rowGroup) groupSize {
	// A change of codec is assumed to make a chunk no more than this many times larger.
	const maxGrowth = 16

	var size groupSize
	for i := range g.in.bindings {
		b := &g.in.bindings[i]
		if b.Absent {
			continue
		}
		m := &g.Chunks[b.Column].Column
		size.bytes += m.Size
		size.copyable = size.copyable || p.Options.canCopy(b, m)

		// The output stays in memory until it is written.
		if m.Codec == p.Options.compressor.CompressionCodec() {
			size.cost += m.Size
		} else {
			size.cost += min(max(m.UncompressedSize, m.Size), maxGrowth*m.Size)
		}
	}

	if g.in.file != nil {
		size.cost += size.bytes // The input has yet to be read.
	}
	size.cost += int64(len(g.Chunks)) * chunkBytes
	size.cost += min(g.Rows, math.MaxInt32) * rowBytes
	return size
}

// shouldSplice reports whether a row group should stay one, with its chunks copied whole.
func (p *planner) shouldSplice(g rowGroup, size groupSize) bool {
	largeEnough := g.Rows >= minSpliceRows || size.bytes >= min(minSpliceBytes, p.sizes.unitBytes/2)
	smallEnough := size.bytes <= p.sizes.maxSpliceBytes
	return size.copyable && largeEnough && smallEnough && g.deleted(0, g.Rows) == 0
}

// fits reports whether the open unit should take a piece of a row group of the given size.
func (p *planner) fits(next *piece, size groupSize) bool {
	u := p.unit
	if next.rows == 0 || u.rows == 0 {
		return true
	}
	largeEnough := u.rows >= enoughGroupRows && u.bytes >= enoughGroupBytes && !p.Options.groupBytes.set
	if u.splice || largeEnough {
		return false
	}
	return u.bytes+next.survivingPart(size.bytes) <= p.sizes.unitBytes &&
		u.cost+next.part(size.cost) <= p.sizes.unitMemory &&
		u.rows+next.rows <= maxGroupRows
}

// add gives the open unit a piece of a row group of the given size.
func (p *planner) add(next *piece, size groupSize) {
	const spanBytes = 16 // the memory of a column.Span
	u := p.unit
	u.consumed += next.fileBytes()
	if next.rows == 0 {
		return
	}

	u.pieces = append(u.pieces, next)
	u.rows += next.rows
	u.bytes += next.survivingPart(size.bytes)
	u.cost += next.part(size.cost) + int64(len(next.keep))*spanBytes
}

// dispatch starts to build the open unit, once there is memory for it, and opens the next.
func (p *planner) dispatch(ctx context.Context) error {
	u := p.unit
	if len(u.pieces) == 0 && len(u.lastUse) == 0 {
		return nil
	}
	p.unit = new(unit)

	u.built = make(chan struct{})
	u.cost = min(u.cost, p.sizes.inFlight)
	if err := p.memory.Acquire(ctx, u.cost); err != nil {
		return err
	}

	// A unit learns from an earlier one which dictionaries are not worth trying. That is the latest one that must be
	// finished, because it is older than those in the queue and the one being written. Learning from whichever had
	// happened to finish would make the output depend on timing.
	u.plain = make([]bool, len(p.layout.Leaves))
	if len(p.recentPlain) > cap(p.units)+1 {
		u.wasPlain = p.recentPlain[0]
		p.recentPlain = p.recentPlain[1:]
	}
	p.recentPlain = append(p.recentPlain, u.plain)

	p.start(func() error { return p.build(ctx, u) })
	return send(ctx, p.units, u)
}
