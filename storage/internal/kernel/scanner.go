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

// A scanner reads one leaf of one row group, with the levels and values that the table's schema gives it. It checks
// that the leaf has exactly the group's rows.
type scanner struct {
	group   rowGroup
	binding *layout.Binding
	chunk   *meta.Chunk // nil if the binding has no column
	// row counts the rows that have begun in the pages passed so far.
	row int64
	// firstNeeded makes nextBatch leave out the pages before this row. It is only for a column that does not repeat.
	firstNeeded int64

	pages      column.Pages
	decoder    column.Decoder
	translator layout.Translator
	lineage    column.Values // the values of a batch after inherit
}

// reset starts on a leaf. Unless loaded or the input's tail holds its chunk, that is read window bytes at a time.
func (s *scanner) reset(g rowGroup, leaf int, loaded []extent, window int) {
	s.group = g
	s.binding = &g.in.bindings[leaf]
	s.chunk = nil
	s.row = 0
	s.firstNeeded = 0
	if s.binding.Reshredded {
		return
	}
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

// nextPage returns the chunk's next page, or nil after the last. The caller must then give a data page to decode,
// or its rows to pass. A dictionary page needs nothing more.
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

// pass counts the rows that begin in a page, and moves on by them.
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

// fill sets b to some of the next rows of a binding that has no column.
func (s *scanner) fill(b *column.Batch, rows int64) error {
	if s.binding.Reshredded {
		if err := s.group.reshredded.next(s.binding.Leaf, b); err != nil {
			return err
		}
		if b.Len == 0 && rows > 0 {
			return errMisaligned
		}
		return s.pass(b.Rows())
	}
	*b = column.Batch{Len: int(min(rows, fillRows))}
	return s.resolve(b)
}

// resolve turns a batch of the file's column into one of the leaf, and counts its rows.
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

// inherits reports whether a leaf is a row lineage field whose NULLs stand for values that follow from the file's
// manifest entry. A row's first file leaves them NULL, because they are assigned only when it is committed.
func (g rowGroup) inherits(leaf *layout.Leaf) bool {
	id := leaf.Field.ID
	isLineage := id == iceberg.RowIDFieldID || id == iceberg.LastUpdatedSequenceNumberFieldID
	return isLineage && g.in.src.FirstRowID != nil && leaf.Rep == 0 && leaf.Type.Physical == format.Int64
}

// inherit replaces the NULLs in a batch of a row lineage field. A row id is the file's first plus the row's position,
// and a sequence number is the file's own.
func (s *scanner) inherit(b *column.Batch) {
	src := s.group.in.src
	first := src.Sequence
	step := int64(0)
	if s.binding.Leaf.Field.ID == iceberg.RowIDFieldID {
		first = *src.FirstRowID + s.group.first + s.row
		step = 1
	}

	// Each round takes a run of NULLs, and the stored value that ends it.
	s.lineage.Reset(s.binding.Leaf.Type.Width)
	stored := 0
	for entry := 0; entry < b.Len; entry++ {
		nulls := bytes.IndexByte(b.Def[entry:], b.MaxDef)
		if nulls < 0 {
			nulls = b.Len - entry
		}
		s.lineage.AppendSeries(first+int64(entry)*step, step, nulls)
		entry += nulls
		if entry < b.Len {
			s.lineage.Append(b.Value(stored))
			stored++
		}
	}
	*b = column.Batch{Len: b.Len, MaxDef: b.MaxDef, Values: s.lineage}
}

// nextBatch sets b to the next entries, and reports whether there were any.
func (s *scanner) nextBatch(b *column.Batch) (bool, error) {
	if s.chunk == nil {
		left := s.group.Rows - s.row
		err := s.fill(b, left)
		return left > 0, err
	}

	for {
		p, err := s.nextPage()
		if p == nil {
			return false, err
		}
		if p.Type == format.DictionaryPage {
			continue
		}
		if s.row+int64(p.Entries()) <= s.firstNeeded {
			s.row += int64(p.Entries())
			continue
		}
		if err := s.decode(p, b); err != nil {
			return false, err
		}
		if b.Len > 0 {
			return true, nil
		}
	}
}
