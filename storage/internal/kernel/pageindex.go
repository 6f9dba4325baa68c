package kernel

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// A pageIndex tells what can be known of a chunk's data pages without decoding
// them. It reads the file's page indexes only when it needs them, and ignores
// those that are not well formed.
type pageIndex struct {
	scanner *scanner
	// exact says that bounds of byte arrays must be values, not abbreviations.
	exact bool
	page  int // the number of the current one

	locations              []format.PageLocation
	columns                format.ColumnIndex
	hasOffsets, hasColumns bool // whether they have been looked for
}

func (x *pageIndex) reset(s *scanner, opts *Options) {
	*x = pageIndex{scanner: s, page: -1, exact: opts.metrics.of(s.binding.Leaf.Field.ID) == fullMetrics}
}

// next moves to a data page and returns its rows, or 0 if they are not known.
// A page with known rows begins with one.
func (x *pageIndex) next(p *column.Page) (int, error) {
	s := x.scanner
	x.page++
	if s.binding.From.MaxRep == 0 {
		return p.Entries(), nil
	}
	if err := x.loadOffsets(); err != nil || x.locations == nil {
		return 0, err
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

func (x *pageIndex) loadOffsets() error {
	if x.hasOffsets {
		return nil
	}
	x.hasOffsets = true
	s := x.scanner
	var index format.OffsetIndex
	if ok, err := s.group.in.decodeAt(s.chunk.OffsetIndexOffset, s.chunk.OffsetIndexLength, &index); !ok {
		return err
	}
	// The pages must tile the rest of the chunk, each with rows of its own.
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

// decodeAt decodes a structure that the footer points to, if it is valid.
func (in *input) decodeAt(offset int64, n int32, v any) (bool, error) {
	b, err := in.bytes(offset, n)
	if err != nil {
		return false, err
	}
	_, invalid := meta.Decode(b, v)
	return invalid == nil, nil
}

// stats returns the statistics of the current page, if they are provably valid.
func (x *pageIndex) stats(p *column.Page) (column.Stats, bool, error) {
	if !x.trusted() {
		return column.Stats{}, false, nil
	}
	m := &x.scanner.chunk.Column
	stored := p.Statistics()
	if int64(p.Entries()) == m.Entries && m.Statistics.Valid {
		stored = m.Statistics.V
	}
	if stats, ok := x.check(stored, p.Entries()); ok {
		return stats, true, nil
	}
	stored, err := x.indexed(p)
	stats, ok := x.check(stored, p.Entries())
	return stats, ok, err
}

// trusted reports whether the writer's statistics mean what ours do.
func (x *pageIndex) trusted() bool {
	in := x.scanner.group.in
	b := x.scanner.binding
	orders := in.footer.ColumnOrders
	t := b.Leaf.Type
	switch {
	case !b.SameOrder || b.Column >= len(orders) || !orders[b.Column].TypeDefined.Valid:
		return false
	case !strings.HasPrefix(in.footer.CreatedBy, "parquet-mr") && in.footer.CreatedBy != createdBy:
		// Other writers have miscounted NULLs, and compared decimals as unsigned bytes.
		return false
	case t.Float():
		// Parquet has no count of NaNs, and its writers differ over them.
		nans, known := in.metrics().NaNCounts[b.Leaf.Field.ID]
		return known && nans == 0
	default:
		return t.Width > 0 || !x.exact
	}
}

// indexed returns the column index's entry for the current page, if it has one.
func (x *pageIndex) indexed(p *column.Page) (meta.Statistics, error) {
	s := x.scanner
	c := &x.columns
	if !x.hasColumns {
		x.hasColumns = true
		if err := x.loadOffsets(); err != nil {
			return meta.Statistics{}, err
		}
		ok, err := s.group.in.decodeAt(s.chunk.ColumnIndexOffset, s.chunk.ColumnIndexLength, c)
		if n := len(x.locations); !ok || len(c.NullPages) != n || len(c.NullCounts) != n || len(c.MinValues) != n || len(c.MaxValues) != n {
			*c = format.ColumnIndex{}
			return meta.Statistics{}, err
		}
	}
	i := x.page
	if i >= len(c.NullPages) || x.locations[i].Offset != p.Offset || c.NullPages[i] != (c.NullCounts[i] == int64(p.Entries())) {
		return meta.Statistics{}, nil
	}
	return meta.Statistics{Nulls: thrift.New(c.NullCounts[i]), Min: thrift.New(c.MinValues[i]), Max: thrift.New(c.MaxValues[i])}, nil
}

// check turns the stored statistics of a page into ours, if they are complete.
func (x *pageIndex) check(stored meta.Statistics, entries int) (column.Stats, bool) {
	t := x.scanner.binding.Leaf.Type
	s := column.Stats{Nulls: stored.Nulls.V}
	switch {
	case !stored.Nulls.Valid || s.Nulls < 0 || s.Nulls > int64(entries) || (s.Nulls > 0 && t.MaxDef == 0):
		return s, false
	case s.Nulls == int64(entries):
		return s, true
	case !stored.Min.Valid || !stored.Max.Valid || !validBound(t, stored.Min.V) || !validBound(t, stored.Max.V):
		return s, false
	}
	// Writers widen a zero to both signs, and some engines answer MIN and MAX from bounds.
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

func isZero(float []byte) bool {
	last := len(float) - 1
	return float[last]&0x7f == 0 && bytes.Count(float[:last], []byte{0}) == last
}

func validBound(t column.Type, v []byte) bool {
	if t.Width == 0 {
		return !t.Text || utf8.Valid(v)
	}
	return len(v) == t.Width && (!t.Float() || !column.IsNaN(v))
}
