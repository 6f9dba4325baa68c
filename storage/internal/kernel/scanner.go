package kernel

import (
	"bytes"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// fillRows is the size of a batch of a column that the file lacks.
const fillRows = 4096

// A rowGroup is a row group of an input.
type rowGroup struct {
	*meta.RowGroup
	in *input
	// first is the position in the file of its first row.
	first int64
}

// rowGroups returns those that have rows.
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

// A scanner reads one leaf of one row group, in the terms of the table's
// schema. It guarantees that the leaf has exactly the group's rows.
type scanner struct {
	group   rowGroup
	binding *layout.Binding
	chunk   *meta.Chunk // nil if the binding has no column
	// row counts the rows that have begun in the pages passed so far.
	row int64

	pages      column.Pages
	decoder    column.Decoder
	translator layout.Translator
	lineage    column.Values
}

// reset starts on a leaf. What loaded does not hold is read in windows.
func (s *scanner) reset(g rowGroup, leaf int, loaded []extent, window int) {
	s.group = g
	s.binding = &g.in.bindings[leaf]
	s.chunk = nil
	s.row = 0
	s.translator.Reset(s.binding)
	if s.binding.Column == layout.NoColumn {
		return
	}
	s.chunk = &g.Chunks[s.binding.Column]
	m := &s.chunk.Column
	data := g.in.tail.slice(m.Start(), m.Size)
	for i := 0; data == nil && i < len(loaded); i++ {
		data = loaded[i].slice(m.Start(), m.Size)
	}
	s.pages.Reset(m, data, g.in.file, window)
	s.decoder.Reset(s.binding.From, m.Codec, s.binding.Convert)
}

// wrap names the file and the column in an error.
func (s *scanner) wrap(err error) error {
	if err == nil {
		return nil
	}
	return s.group.in.wrap(fmt.Errorf("column %s: %w", s.binding.Leaf.Name, err))
}

// nextPage returns the chunk's next page, or nil after the last. A data page
// must then go to decode or pass.
func (s *scanner) nextPage() (*column.Page, error) {
	p, err := s.pages.Next()
	switch {
	case err == io.EOF: //nolint:errorlint // a failed read may wrap io.EOF
		if s.row != s.group.Rows {
			return nil, damaged("a chunk holds %d rows of its row group's %d", s.row, s.group.Rows)
		}
		return nil, nil
	case err != nil:
		return nil, err
	case p.Type == format.DictionaryPage:
		if p.Offset != s.chunk.Column.Start() {
			return nil, damaged("a dictionary page is not the first of its chunk")
		}
		if err := s.pages.Load(); err != nil {
			return nil, err
		}
		s.decoder.SetDictionary(p)
	}
	return p, nil
}

// pass counts the rows of a page.
func (s *scanner) pass(rows int) error {
	s.row += int64(rows)
	if s.row > s.group.Rows {
		return damaged("a chunk holds more rows than its row group's %d", s.group.Rows)
	}
	return nil
}

// decode sets b to the entries of the current page.
func (s *scanner) decode(p *column.Page, b *column.Batch) error {
	if err := s.pages.Load(); err != nil {
		return err
	}
	if err := s.decoder.Decode(p, b); err != nil {
		return err
	}
	if s.row == 0 && !b.StartsRow() {
		return damaged("a chunk begins in the middle of a row")
	}
	return s.resolve(b)
}

// fill sets b to the next rows of a binding without a column.
func (s *scanner) fill(b *column.Batch, rows int64) error {
	*b = column.Batch{Len: int(min(rows, fillRows))}
	return s.resolve(b)
}

func (s *scanner) resolve(b *column.Batch) error {
	if err := s.translator.Translate(b); err != nil {
		return err
	}
	if s.inherits() && b.Def != nil {
		s.inherit(b)
	}
	return s.pass(b.Rows())
}

func (s *scanner) inherits() bool { return s.group.inherits(s.binding.Leaf) }

// inherits reports whether a leaf's NULLs stand for inherited row lineage.
func (g rowGroup) inherits(leaf *layout.Leaf) bool {
	return g.in.src.FirstRowID != nil && leaf.Rep == 0 && leaf.Type.Physical == format.Int64 &&
		(leaf.Field.ID == iceberg.RowIDFieldID || leaf.Field.ID == iceberg.LastUpdatedSequenceNumberFieldID)
}

func (s *scanner) inherit(b *column.Batch) {
	src := s.group.in.src
	next := src.Sequence
	step := int64(0)
	if s.binding.Leaf.Field.ID == iceberg.RowIDFieldID {
		next = *src.FirstRowID + s.group.first + s.row
		step = 1
	}
	s.lineage.Reset(8)
	for entry, stored := 0, 0; entry < b.Len; entry, stored = entry+1, stored+1 {
		nulls := bytes.IndexByte(b.Def[entry:], b.MaxDef)
		if nulls < 0 {
			nulls = b.Len - entry
		}
		s.lineage.AppendSeries(next+int64(entry)*step, step, nulls)
		entry += nulls
		if entry < b.Len {
			s.lineage.Append(b.Value(stored))
		}
	}
	*b = column.Batch{Len: b.Len, MaxDef: b.MaxDef, Values: s.lineage}
}

// nextBatch sets b to the next entries, and reports whether there were any.
func (s *scanner) nextBatch(b *column.Batch) (bool, error) {
	if s.chunk == nil {
		left := s.group.Rows - s.row
		return left > 0, s.fill(b, left)
	}
	for {
		p, err := s.nextPage()
		if p == nil {
			return false, err
		}
		if p.Type == format.DictionaryPage {
			continue
		}
		if err := s.decode(p, b); err != nil || b.Len > 0 {
			return err == nil, err
		}
	}
}
