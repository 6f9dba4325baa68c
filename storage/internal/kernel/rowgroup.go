package kernel

import (
	"cmp"
	"math"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A rowGroup is a row group of an input.
type rowGroup struct {
	*meta.RowGroup
	in *input
	// first is the position in the file of its first row.
	first int64
	// reshredded has the entries of the Reshredded leaves, once a piece of the group has worked them out.
	reshredded *reshredded
}

// rowGroups returns the input's row groups, without the empty ones.
func (in *input) rowGroups() []rowGroup {
	var groups []rowGroup
	var first int64
	for i := range in.footer.Groups {
		if g := &in.footer.Groups[i]; g.Rows > 0 {
			groups = append(groups, rowGroup{RowGroup: g, in: in, first: first})
			first += g.Rows
		}
	}
	return groups
}

// deleted counts the deleted rows among the group's rows [from, to).
func (g rowGroup) deleted(from, to int64) int64 {
	d := g.in.deleted
	if d == nil {
		return 0
	}

	// Rank counts the positions up to and including its argument.
	n := d.Rank(uint64(g.first + to - 1))
	if start := g.first + from; start > 0 {
		n -= d.Rank(uint64(start - 1))
	}
	return int64(n)
}

// byteRanges returns the parts of the file that hold the chunks that the leaves need. It joins those that are close,
// since another request costs more than a few bytes too many.
func (g rowGroup) byteRanges() []column.Span {
	const maxGap = 256 << 10

	columns := slices.Clone(g.in.reshredColumns())
	for i := range g.in.bindings {
		if c := g.in.bindings[i].Column; c != layout.NoColumn {
			columns = append(columns, c)
		}
	}
	chunks := make([]column.Span, len(columns))
	for i, c := range columns {
		m := &g.Chunks[c].Column
		chunks[i] = column.Span{From: m.Start(), To: m.Start() + m.Size}
	}
	slices.SortFunc(chunks, func(a, b column.Span) int { return cmp.Compare(a.From, b.From) })

	var joined []column.Span
	for _, c := range chunks {
		last := len(joined) - 1
		if last >= 0 && c.From-joined[last].To <= maxGap {
			joined[last].To = max(joined[last].To, c.To)
		} else {
			joined = append(joined, c)
		}
	}
	return joined
}

// A piece is consecutive rows of a row group, usually all of them.
type piece struct {
	rowGroup
	// The piece covers the group's rows [from, to).
	from, to int64
	// keep has those of them that are not deleted, and rows counts these.
	keep []column.Span
	rows int64
	// loaded holds the group's chunks after load, if the piece covers all of it.
	loaded []extent
}

// newPiece returns the piece of a group's rows [from, to).
func newPiece(g rowGroup, from, to int64) *piece {
	deleted := g.deleted(from, to)
	p := &piece{rowGroup: g, from: from, to: to, rows: to - from - deleted}
	if p.rows == 0 {
		return p
	}

	start := from // the row after the last deleted one
	if deleted > 0 {
		it := g.in.deleted.Iterator()
		it.AdvanceIfNeeded(uint64(g.first + from))
		for range deleted {
			row := int64(it.Next()) - g.first
			if row > start {
				p.keep = append(p.keep, column.Span{From: start, To: row})
			}
			start = row + 1
		}
	}
	if start < to {
		p.keep = append(p.keep, column.Span{From: start, To: to})
	}
	return p
}

// load reads the chunks of a piece that is a whole row group. Those of a row group that had to be cut are too large,
// and are streamed instead.
func (p *piece) load() error {
	if p.in.file == nil || p.to-p.from < p.Rows {
		return nil
	}
	for _, span := range p.byteRanges() {
		e, err := p.in.load(span.From, span.To-span.From)
		if err != nil {
			return p.in.wrap(err)
		}
		p.loaded = append(p.loaded, e)
	}
	return nil
}

// part returns the piece's share of a quantity of the whole row group. The shares of all pieces add up to it exactly.
func (p *piece) part(n int64) int64 {
	return scale(n, p.to, p.Rows) - scale(n, p.from, p.Rows)
}

// survivingPart returns the share that the piece's surviving rows have of a quantity of the whole row group.
func (p *piece) survivingPart(n int64) int64 {
	return scale(n, p.rows, p.Rows)
}

// fileBytes returns the piece's share of the file's size. The shares of all pieces add up to it exactly.
func (p *piece) fileBytes() int64 {
	src := p.in.src
	return scale(src.Size, p.first+p.to, src.Rows) - scale(src.Size, p.first+p.from, src.Rows)
}

// scale returns n*numerator/denominator, rounded, even where the product would overflow.
func scale(n, numerator, denominator int64) int64 {
	return int64(math.Round(float64(n) * (float64(numerator) / float64(denominator))))
}
