package kernel

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A pageIndex tells what can be known of a chunk's data pages without decoding them: their rows and their statistics.
// It reads the file's offset index and column index only when it needs them, and ignores one that is not well formed.
type pageIndex struct {
	scanner *scanner
	// exact says that the bounds of byte arrays must be real values. Stored ones may have been cut short.
	exact bool
	page  int // the index of the current data page

	locations []format.PageLocation // the offset index, or nil
	columns   format.ColumnIndex
	// These say that loading has been tried.
	triedOffsets bool
	triedColumns bool
}

// reset starts on the scanner's chunk.
func (x *pageIndex) reset(s *scanner, opts *Options) {
	mode := opts.metrics.of(s.binding.Leaf.Field.ID)
	*x = pageIndex{scanner: s, page: -1, exact: mode == fullMetrics}
}

// next moves to a data page, and returns how many rows it has, or 0 if that is not known. A page whose rows are known
// begins with a row.
func (x *pageIndex) next(p *column.Page) (int, error) {
	s := x.scanner
	x.page++
	if s.binding.From.MaxRep == 0 {
		return p.Entries(), nil
	}
	if err := x.loadOffsets(); err != nil {
		return 0, err
	}
	if x.locations == nil {
		return 0, nil
	}

	if x.page < len(x.locations) {
		at := x.locations[x.page]
		end := s.group.Rows
		if x.page+1 < len(x.locations) {
			end = x.locations[x.page+1].FirstRowIndex
		}
		if at.Offset == p.Offset && at.FirstRowIndex == s.row && end-s.row <= int64(p.Entries()) {
			return int(end - s.row), nil
		}
	}
	return 0, damaged("page at offset %d is not where the offset index says", p.Offset)
}

// loadOffsets sets x.locations, if the chunk has a valid offset index.
func (x *pageIndex) loadOffsets() error {
	if x.triedOffsets {
		return nil
	}
	x.triedOffsets = true

	s := x.scanner
	var index format.OffsetIndex
	ok, err := s.group.in.decodeAt(s.chunk.OffsetIndexOffset, s.chunk.OffsetIndexLength, &index)
	if err != nil || !ok {
		return err
	}

	// The pages must lie end to end up to the end of the chunk, and each must have rows of its own.
	end := s.chunk.Column.Start() + s.chunk.Column.Size
	row := s.group.Rows
	for _, at := range slices.Backward(index.PageLocations) {
		if at.Offset+int64(at.CompressedPageSize) != end || at.FirstRowIndex >= row {
			return nil
		}
		end = at.Offset
		row = at.FirstRowIndex
	}
	if row == 0 {
		x.locations = index.PageLocations
	}
	return nil
}

// decodeAt decodes a structure that the footer points to, and reports whether it is valid. Only a failed read is an
// error.
func (in *input) decodeAt(offset int64, n int32, v any) (bool, error) {
	b, err := in.bytes(offset, n)
	if err != nil {
		return false, err
	}
	_, invalid := meta.Decode(b, v)
	return invalid == nil, nil
}

// stats returns the statistics of the current page, and whether the file has ones that can be relied on.
func (x *pageIndex) stats(p *column.Page) (column.Stats, bool, error) {
	if !x.trusted() {
		return column.Stats{}, false, nil
	}

	// They may be in the page's header, or in the footer if this is the chunk's only page.
	m := &x.scanner.chunk.Column
	stored := p.Statistics()
	if int64(p.Entries()) == m.Entries && m.Statistics.Valid {
		stored = m.Statistics.V
	}
	if stats, ok := x.check(stored, p.Entries()); ok {
		return stats, true, nil
	}

	stored, err := x.fromColumnIndex(p)
	if err != nil {
		return column.Stats{}, false, err
	}
	stats, ok := x.check(stored, p.Entries())
	return stats, ok, nil
}

// trusted reports whether the writer's statistics mean what ours do.
func (x *pageIndex) trusted() bool {
	in := x.scanner.group.in
	b := x.scanner.binding
	if !b.SameOrder || !in.declaresOrder(b.Column) || !in.hasTrustedWriter() {
		return false
	}
	if b.Leaf.Type.Float() {
		// Parquet does not count NaNs, and its writers differ on what they do to bounds.
		return in.hasNoNaN(b.Leaf.Field.ID)
	}
	return b.Leaf.Type.Width > 0 || !x.exact
}

// loadColumns sets x.columns, if the chunk has a column index with an entry for each page of its offset index.
func (x *pageIndex) loadColumns() error {
	if x.triedColumns {
		return nil
	}
	x.triedColumns = true
	if err := x.loadOffsets(); err != nil {
		return err
	}

	s := x.scanner
	c := &x.columns
	ok, err := s.group.in.decodeAt(s.chunk.ColumnIndexOffset, s.chunk.ColumnIndexLength, c)
	n := len(x.locations)
	complete := len(c.NullPages) == n && len(c.NullCounts) == n && len(c.MinValues) == n && len(c.MaxValues) == n
	if !ok || !complete {
		*c = format.ColumnIndex{}
	}
	return err
}

// fromColumnIndex returns the column index's entry for the current page. If it has none, all fields are absent.
func (x *pageIndex) fromColumnIndex(p *column.Page) (meta.Statistics, error) {
	if err := x.loadColumns(); err != nil {
		return meta.Statistics{}, err
	}

	c := &x.columns
	i := x.page
	if i >= len(c.NullPages) || x.locations[i].Offset != p.Offset {
		return meta.Statistics{}, nil
	}
	allNull := c.NullCounts[i] == int64(p.Entries())
	if c.NullPages[i] != allNull {
		return meta.Statistics{}, nil
	}
	return meta.Statistics{
		Nulls: thrift.New(c.NullCounts[i]),
		Min:   thrift.New(c.MinValues[i]),
		Max:   thrift.New(c.MaxValues[i]),
	}, nil
}

// check turns the stored statistics of a page into ours, and reports whether they are complete and plausible.
func (x *pageIndex) check(stored meta.Statistics, entries int) (column.Stats, bool) {
	t := x.scanner.binding.Leaf.Type
	s := column.Stats{Nulls: stored.Nulls.V}

	maxNulls := int64(entries)
	if t.MaxDef == 0 {
		maxNulls = 0
	}
	if !stored.Nulls.Valid || s.Nulls < 0 || s.Nulls > maxNulls {
		return s, false
	}
	if s.Nulls == int64(entries) {
		return s, true
	}

	if !validBound(t, stored.Min) || !validBound(t, stored.Max) {
		return s, false
	}
	// Writers widen a bound of zero to both signs. Ours must be exact, since some engines answer MIN and MAX from them.
	if t.Float() && (isZero(stored.Min.V) || isZero(stored.Max.V)) {
		return s, false
	}

	s.Bounded = true
	s.Min = stored.Min.V
	s.Max = stored.Max.V
	s.Inexact = t.Width == 0 && (!stored.MinExact.V || !stored.MaxExact.V)
	// For a long byte array, some writers leave the upper bound empty, and some
	// cut it short although it is all 0xff and cannot be raised.
	if t.Width == 0 && bytes.Count(s.Max, []byte{0xff}) == len(s.Max) {
		return s, false
	}
	return s, t.Compare(s.Min, s.Max) <= 0
}

// isZero reports whether a PLAIN float or double is 0 or -0.
func isZero(float []byte) bool {
	const withoutSign = 0x7f
	last := len(float) - 1
	return float[last]&withoutSign == 0 && bytes.Count(float[:last], []byte{0}) == last
}

// validBound reports whether a stored bound is present, and is a value of type t other than NaN.
func validBound(t column.Type, bound thrift.Null[[]byte]) bool {
	if !bound.Valid {
		return false
	}
	if t.Width == 0 {
		return !t.Text || utf8.Valid(bound.V)
	}
	return len(bound.V) == t.Width && (!t.Float() || !column.IsNaN(bound.V))
}
