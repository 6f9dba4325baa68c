package column

import "math"

// A Span is the range [From, To).
type Span struct{ From, To int64 }

// A Filter drops the deleted rows of a chunk, whose batches it must see in order.
type Filter struct {
	spans []Span // the rows to keep, less those that have been passed
	// keeping says whether the current row is kept. A row of a list may go on in the next batch.
	keeping bool

	// These hold what is kept of the last batch.
	rep, def []byte
	indexes  []int32
	values   Values
	entries  int
}

// Reset starts on a chunk. spans are the rows to keep, in order and with gaps between them.
func (f *Filter) Reset(spans []Span) {
	f.spans = spans
	f.keeping = false
}

// Run reports whether a row is kept, and returns the first later row for which the answer differs.
// Rows must be asked about in order.
func (f *Filter) Run(row int64) (kept bool, until int64) {
	for len(f.spans) > 0 && f.spans[0].To <= row {
		f.spans = f.spans[1:]
	}
	switch {
	case len(f.spans) == 0:
		return false, math.MaxInt64
	case row < f.spans[0].From:
		return false, f.spans[0].From
	default:
		return true, f.spans[0].To
	}
}

// Apply removes the entries of dropped rows from b. row is the number of the first row that begins in b. The result
// is valid until the next call.
func (f *Filter) Apply(b *Batch, row int64) {
	kept, until := f.Run(row)
	keepsNewRows := kept && until-row >= int64(b.Rows())
	if keepsNewRows && (f.keeping || b.StartsRow()) {
		f.keeping = f.keeping || b.Rows() > 0
		return
	}

	f.rep = f.rep[:0]
	f.def = f.def[:0]
	f.indexes = f.indexes[:0]
	f.entries = 0
	f.values.Reset(b.Values.width)
	if b.Rep == nil && b.Def == nil {
		f.applyFlat(b, row)
		return
	}

	// Finish the row that began in the last batch. Then take runs of rows that are all kept or all dropped.
	entry, _ := b.advance(0, 0, 0)
	value := f.take(b, 0, entry, 0)
	for entry < b.Len {
		f.keeping, until = f.Run(row)
		end, begun := b.advance(entry, int(min(until-row, int64(b.Len))), b.Len)
		value = f.take(b, entry, end, value)
		entry = end
		row += int64(begun)
	}

	b.Len = f.entries
	b.Indexes = f.indexes
	b.Values = f.values
	if b.Rep != nil {
		b.Rep = f.rep
	}
	if b.Def != nil {
		b.Def = f.def
	}
}

// applyFlat is Apply for a batch with a value for each row.
func (f *Filter) applyFlat(b *Batch, row int64) {
	end := row + int64(b.Len)
	for _, s := range f.spans {
		if s.From >= end {
			break
		}
		from := int(max(s.From, row) - row)
		to := int(min(s.To, end) - row)
		f.entries += to - from
		if b.Dictionary != nil {
			f.indexes = append(f.indexes, b.Indexes[from:to]...)
		} else {
			f.values.appendRange(&b.Values, from, to)
		}
	}

	b.Len = f.entries
	b.Indexes = f.indexes
	b.Values = f.values
}

// take passes over the entries [from, to), whose values begin at value, and
// copies them if their rows are kept. It returns where their values end.
func (f *Filter) take(b *Batch, from, to, value int) int {
	end := value + b.Defined(from, to)
	if !f.keeping {
		return end
	}

	f.entries += to - from
	if b.Rep != nil {
		f.rep = append(f.rep, b.Rep[from:to]...)
	}
	if b.Def != nil {
		f.def = append(f.def, b.Def[from:to]...)
	}
	if b.Dictionary != nil {
		f.indexes = append(f.indexes, b.Indexes[value:end]...)
	} else if end > value {
		f.values.appendRange(&b.Values, value, end)
	}
	return end
}
