package kernel

import (
	"context"
	"math"

	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A unit is the work that makes one row group of the output, or a part of one. A unit without pieces makes none, and
// only accounts for inputs in which no row survives.
type unit struct {
	pieces []*piece
	// splice says that the only piece is a whole row group without deletes, whose chunks are to be copied.
	splice bool
	role   role

	rows     int64 // the rows that survive
	bytes    int64 // their share of the input's chunks
	cost     int64 // about the memory that building the unit takes
	rowSize  int64 // about the size of its largest row, decoded
	consumed int64 // the unit's share of the job's input bytes, deleted rows included

	// lastUse has the inputs that no later unit needs, and openFiles counts those whose file is still open.
	lastUse   []*input
	openFiles int

	// segments is nil unless variants of the pieces have been reshredded.
	segments *segmentStore

	// wasPlain is the plain of an earlier unit, or nil.
	wasPlain []bool

	// These have an element for each leaf, and are set once built is closed.
	chunks []*column.Chunk
	paths  []Paths
	plain  []bool // whether the chunk did without a dictionary
	built  chan struct{}
}

// A role says how much of its row group a unit is. See parts.go.
type role int

const (
	wholeGroup role = iota
	firstPart
	laterPart
)

// A planner cuts the rows of the inputs into units, in order.
type planner struct {
	*rewriter
	// emit has a unit built and written.
	emit func(*unit) error
	unit *unit // the open unit, which takes the next piece
	// These count what earlier units have given to the open unit's row group.
	earlierRows, earlierBytes int64
	// recentPlain has the plain of the last units that were dispatched.
	recentPlain [][]bool
}

// plan turns the inputs into units, starts to build each, and sends them in order.
func (r *rewriter) plan(ctx context.Context, inputs <-chan *pendingInput, units chan<- *unit) error {
	p := planner{rewriter: r, unit: new(unit)}
	p.emit = func(u *unit) error {
		r.start(func() error { return r.build(ctx, u) })
		return send(ctx, units, u)
	}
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

	if err := p.endGroup(ctx); err != nil {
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
	u.cost += int64(cap(in.tail.data)) + openInputBytes
	if in.file != nil {
		u.openFiles++
	}

	if u.splice || u.openFiles >= maxOpenPerUnit {
		return p.endGroup(ctx)
	}
	if u.cost >= p.sizes.unitMemory {
		return p.endUnit(ctx)
	}
	return nil
}

func (p *planner) addGroup(ctx context.Context, g rowGroup) error {
	size := p.measure(g)
	if p.shouldSplice(g, size) {
		if err := p.endGroup(ctx); err != nil {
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
		if err := p.makeRoom(ctx, next, size); err != nil {
			return err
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
	rowSize  int64 // about the size of a row, decoded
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
		size.rowSize += min(max(m.UncompressedSize/m.Entries, 0), math.MaxInt32)
		size.copyable = size.copyable || p.Options.canCopy(b, m)

		// The output stays in memory until it is written.
		if m.Codec == p.Options.compressor.CompressionCodec() {
			size.cost += m.Size
		} else {
			size.cost += min(max(m.UncompressedSize, m.Size), maxGrowth*m.Size)
		}
	}

	// What is reshredded is in memory as segments, and then as output.
	stored, segments := g.reshredSize()
	size.bytes += stored
	size.cost += segments + stored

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

// makeRoom sees to it that the open unit can take a piece of a row group of the given size.
func (p *planner) makeRoom(ctx context.Context, next *piece, size groupSize) error {
	u := p.unit
	rows := p.earlierRows + u.rows
	bytes := p.earlierBytes + u.bytes
	if next.rows == 0 || rows == 0 {
		return nil
	}

	largeEnough := rows >= enoughGroupRows && bytes >= enoughGroupBytes && !p.Options.groupBytes.set
	tooLarge := bytes+next.survivingPart(size.bytes) > p.sizes.unitBytes || rows+next.rows > maxGroupRows
	if u.splice || largeEnough || tooLarge {
		return p.endGroup(ctx)
	}
	if u.rows > 0 && u.cost+next.part(size.cost) > p.sizes.unitMemory {
		return p.endUnit(ctx)
	}
	return nil
}

// endGroup dispatches the open unit as the last of its row group.
func (p *planner) endGroup(ctx context.Context) error {
	p.unit.role = wholeGroup
	if p.earlierRows > 0 {
		p.unit.role = laterPart
	}
	p.earlierRows = 0
	p.earlierBytes = 0
	return p.dispatch(ctx)
}

// endUnit dispatches a unit that has all the memory that it may. If its chunks are too small to
// stand alone, its row group stays open.
func (p *planner) endUnit(ctx context.Context) error {
	u := p.unit
	switch {
	case p.earlierRows > 0:
		u.role = laterPart
	case u.bytes < int64(len(p.layout.Leaves))*minChunkBytes:
		u.role = firstPart
	default:
		return p.endGroup(ctx)
	}
	p.earlierRows += u.rows
	p.earlierBytes += u.bytes
	return p.dispatch(ctx)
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
	u.rowSize = max(u.rowSize, size.rowSize)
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
	u.cost = min(u.cost+u.rowSize, p.sizes.inFlight)
	if err := p.memory.Acquire(ctx, u.cost); err != nil {
		return err
	}

	// A unit learns from an earlier one which dictionaries are not worth trying. That is the latest one that must be
	// finished, because it is older than those in the queue and the one being written. Learning from whichever had
	// happened to finish would make the output depend on timing.
	u.plain = make([]bool, len(p.layout.Leaves))
	if len(p.recentPlain) > p.sizes.queue+1 {
		u.wasPlain = p.recentPlain[0]
		p.recentPlain = p.recentPlain[1:]
	}
	p.recentPlain = append(p.recentPlain, u.plain)
	return p.emit(u)
}
