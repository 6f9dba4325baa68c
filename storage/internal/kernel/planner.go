package kernel

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A piece is the surviving rows among some consecutive ones of a row group.
type piece struct {
	rowGroup
	// The piece covers the group's rows [from, to), and keep those that survive.
	from, to int64
	keep     []column.Span
	rows     int64
	// loaded holds the group's chunks, if the piece covers all of it.
	loaded []extent
}

func (p *piece) whole() bool { return p.to-p.from == p.Rows }

// part returns the piece's part of a quantity of the whole row group.
func (p *piece) part(n int64) int64 { return scale(n, p.to, p.Rows) - scale(n, p.from, p.Rows) }

func scale(n, numerator, denominator int64) int64 {
	return int64(math.Round(float64(n) * (float64(numerator) / float64(denominator))))
}

// A unit is the pieces that make one output row group. It may have none.
type unit struct {
	pieces []*piece
	// splice says that the only piece is a whole row group without deletes.
	splice bool
	// rows and bytes are of what survives; cost estimates the memory to build it.
	rows, bytes, cost int64
	// consumed is the unit's part of the job's input bytes, and last the inputs
	// that no later unit needs.
	consumed int64
	last     []*input
	files    int // those of last that are still open

	// wasPlain is the plain of an earlier unit, or nil.
	wasPlain []bool

	// These are set once built is closed. plain says which leaves did without a
	// dictionary.
	plain  []bool
	chunks []*column.Chunk
	paths  []Paths
	built  chan struct{}
}

// A planner cuts the rows of the inputs into units, in order.
type planner struct {
	*rewriter
	units chan<- *unit
	unit  *unit
	// recent holds the plain of the last units to be dispatched.
	recent [][]bool
}

func (r *rewriter) plan(ctx context.Context, inputs <-chan *opening, units chan<- *unit) error {
	p := planner{rewriter: r, units: units, unit: new(unit)}
	for {
		o, err := receive(ctx, inputs)
		if err != nil {
			return err
		}
		if o == nil {
			break
		}
		if _, err := receive(ctx, o.ready); err != nil {
			return err
		}
		if err := p.addInput(ctx, o.in); err != nil {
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
	if in.src.Rows == 0 {
		p.unit.consumed += in.src.Size
	}
	p.unit.last = append(p.unit.last, in)
	p.unit.cost += int64(len(in.tail.data))
	if in.file != nil {
		p.unit.files++
	}
	if p.unit.splice || p.unit.cost >= p.sizes.unitMemory || p.unit.files >= maxOpenPerUnit {
		return p.dispatch(ctx)
	}
	return nil
}

// maxOpenPerUnit bounds the files that a unit keeps open.
const maxOpenPerUnit = 64

func (p *planner) addGroup(ctx context.Context, g rowGroup) error {
	bytes, cost, copyable := p.measure(g)
	if copyable && p.splices(g, bytes) {
		if err := p.dispatch(ctx); err != nil {
			return err
		}
		p.unit.splice = true
		// Its output is the same memory as its input.
		p.add(newPiece(g, 0, g.Rows), bytes, cost-bytes)
		return nil
	}
	// A row group that is too big is cut into equal pieces.
	count := max(1, ceilDiv(bytes, p.sizes.unitBytes), ceilDiv(cost, p.sizes.unitMemory), ceilDiv(g.Rows, maxGroupRows))
	step := ceilDiv(g.Rows, count)
	for from := int64(0); from < g.Rows; from += step {
		next := newPiece(g, from, from+min(step, g.Rows-from))
		if !p.fits(next, bytes, cost) {
			if err := p.dispatch(ctx); err != nil {
				return err
			}
		}
		p.add(next, bytes, cost)
	}
	return nil
}

func ceilDiv(a, b int64) int64 { return (a-1)/b + 1 }

// measure returns the size of the chunks that the job needs of a row group, the
// memory to rewrite them, and whether any could be copied.
func (p *planner) measure(g rowGroup) (bytes, cost int64, copyable bool) {
	for i := range g.in.bindings {
		b := &g.in.bindings[i]
		if b.Absent {
			continue
		}
		m := &g.Chunks[b.Column].Column
		bytes += m.Size
		if m.Codec == p.Options.compressor.CompressionCodec() {
			cost += m.Size
		} else {
			cost += min(max(m.UncompressedSize, m.Size), 16*m.Size)
		}
		copyable = copyable || p.Options.copies(b, m)
	}
	if g.in.file != nil {
		cost += bytes
	}
	return bytes, cost + int64(len(g.Chunks))*chunkBytes + min(g.Rows, math.MaxInt32)*rowBytes, copyable
}

func (p *planner) splices(g rowGroup, bytes int64) bool {
	big := g.Rows >= spliceRows || bytes >= min(spliceBytes, p.sizes.unitBytes/2)
	return big && bytes <= p.sizes.spliceBytes && g.deleted(0, g.Rows) == 0
}

// fits reports whether the open unit should take a piece of a row group of the
// given size and cost.
func (p *planner) fits(next *piece, bytes, cost int64) bool {
	u := p.unit
	enough := u.rows >= groupRows && u.bytes >= groupBytes && !p.Options.groupBytes.set
	return next.rows == 0 || u.rows == 0 || (!u.splice && !enough &&
		u.bytes+scale(bytes, next.rows, next.Rows) <= p.sizes.unitBytes &&
		u.cost+next.part(cost) <= p.sizes.unitMemory &&
		u.rows+next.rows <= maxGroupRows)
}

func (p *planner) add(next *piece, bytes, cost int64) {
	u := p.unit
	src := next.in.src
	u.consumed += scale(src.Size, next.first+next.to, src.Rows) - scale(src.Size, next.first+next.from, src.Rows)
	if next.rows == 0 {
		return
	}
	const spanBytes = 16
	u.pieces = append(u.pieces, next)
	u.rows += next.rows
	u.bytes += scale(bytes, next.rows, next.Rows)
	u.cost += next.part(cost) + int64(len(next.keep))*spanBytes
}

// dispatch starts to build the open unit, once there is memory for it.
func (p *planner) dispatch(ctx context.Context) error {
	u := p.unit
	if len(u.pieces) == 0 && len(u.last) == 0 {
		return nil
	}
	p.unit = new(unit)
	u.built = make(chan struct{})
	u.cost = min(u.cost, p.sizes.inFlight)
	if err := p.memory.Acquire(ctx, u.cost); err != nil {
		return err
	}
	// Units beyond those in the queue and the one being written are finished.
	// Learning only from them keeps the output independent of timing.
	u.plain = make([]bool, len(p.layout.Leaves))
	if len(p.recent) > cap(p.units)+1 {
		u.wasPlain = p.recent[0]
		p.recent = p.recent[1:]
	}
	p.recent = append(p.recent, u.plain)
	p.start(func() error { return p.build(ctx, u) })
	return send(ctx, p.units, u)
}

// deleted counts the deleted rows among the group's rows [from, to).
func (g rowGroup) deleted(from, to int64) int64 {
	d := g.in.deleted
	if d == nil {
		return 0
	}
	n := d.Rank(uint64(g.first + to - 1))
	if start := g.first + from; start > 0 {
		n -= d.Rank(uint64(start - 1))
	}
	return int64(n)
}

func newPiece(g rowGroup, from, to int64) *piece {
	deleted := g.deleted(from, to)
	p := &piece{rowGroup: g, from: from, to: to, rows: to - from - deleted}
	if p.rows == 0 {
		return p
	}
	if deleted > 0 {
		it := g.in.deleted.Iterator()
		it.AdvanceIfNeeded(uint64(g.first + from))
		for range deleted {
			row := int64(it.Next()) - g.first
			if row > from {
				p.keep = append(p.keep, column.Span{From: from, To: row})
			}
			from = row + 1
		}
	}
	if from < to {
		p.keep = append(p.keep, column.Span{From: from, To: to})
	}
	return p
}

// ranges returns the parts of the file that hold the piece's chunks. It joins
// those that are close, since a request costs more than a little excess.
func (p *piece) ranges() []column.Span {
	const gap = 256 << 10
	var chunks, joined []column.Span
	for i := range p.in.bindings {
		if c := p.in.bindings[i].Column; c != layout.NoColumn {
			m := &p.Chunks[c].Column
			chunks = append(chunks, column.Span{From: m.Start(), To: m.Start() + m.Size})
		}
	}
	slices.SortFunc(chunks, func(a, b column.Span) int { return cmp.Compare(a.From, b.From) })
	for _, c := range chunks {
		if n := len(joined) - 1; n >= 0 && c.From-joined[n].To <= gap {
			joined[n].To = max(joined[n].To, c.To)
		} else {
			joined = append(joined, c)
		}
	}
	return joined
}
