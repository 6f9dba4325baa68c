package kernel

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/variant"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// stageBytes is how many bytes of entries a Writer gathers before it encodes them.
const stageBytes = 32 << 10

var errClosed = errors.New("the Parquet file is closed")

// A Writer encodes rows as one file. Its memory grows with what is written, up to one row group, so that many can be
// open at once.
//
// It first shreds a row, which is Parquet's word for splitting it into the entries of each leaf. Those are staged
// until there are enough to encode.
type Writer struct {
	opts     Options
	layout   *layout.Layout
	out      *output
	columns  []stagedColumn // one for each leaf
	rows     int64          // the rows in the open row group
	staged   int            // the bytes in columns that are not encoded yet
	encoding encodingSizes
	variants shredder
	value    []byte // scratch space
	err      error
}

// encodingSizes are the sums over a Writer's encoders, as of the last time that they were fed.
type encodingSizes struct {
	finished int64 // the bytes of finished pages
	open     int64 // the bytes that are not compressed yet
	memory   int64
}

// A stagedColumn holds a leaf's entries until their rows are known to be valid.
type stagedColumn struct {
	rep, def []byte
	values   column.Values
	// These are the lengths of def and values after the last valid row.
	validEntries int
	validValues  int
	encoder      column.Encoder
}

func (c *stagedColumn) addLevels(rep, def byte) {
	c.rep = append(c.rep, rep)
	c.def = append(c.def, def)
}

// batch returns the staged entries of a column of type t.
func (c *stagedColumn) batch(t column.Type) column.Batch {
	b := column.Batch{Len: len(c.def), MaxDef: t.MaxDef, Values: c.values}
	if t.MaxRep > 0 {
		b.Rep = c.rep
	}
	if t.MaxDef > 0 {
		b.Def = c.def
	}
	return b
}

// clear drops the staged entries.
func (c *stagedColumn) clear() {
	c.rep = c.rep[:0]
	c.def = c.def[:0]
	c.validEntries = 0
	c.validValues = 0
	c.values.Truncate(0)
}

// NewWriter starts a file on w, which it does not close. Its variants are plain.
func NewWriter(w io.Writer, schema *iceberg.Schema, opts Options) (*Writer, error) {
	return newShreddingWriter(w, schema, nil, opts)
}

func newShreddingWriter(
	w io.Writer, schema *iceberg.Schema, shreddings layout.Shreddings, opts Options,
) (*Writer, error) {
	l, err := shreddedLayout(schema, shreddings, &opts)
	if err != nil {
		return nil, err
	}
	wr := &Writer{
		opts:    opts,
		layout:  l,
		out:     newOutput(w, l, &opts),
		columns: make([]stagedColumn, len(l.Leaves)),
	}
	wr.variants = shredder{layout: l, columns: wr.columns}
	wr.startGroup()
	return wr, nil
}

func (w *Writer) startGroup() {
	w.rows = 0
	w.encoding = encodingSizes{}
	for i := range w.columns {
		leaf := &w.layout.Leaves[i]
		w.columns[i] = stagedColumn{}
		w.columns[i].values.Reset(leaf.Type.Width)
		w.columns[i].encoder.Reset(leaf.Type, w.opts.settings(leaf))
	}
}

// Write adds a row. A value that does not fit its field is fault.ErrInvalid,
// and leaves the file as it was.
func (w *Writer) Write(row []any) error {
	if w.err != nil {
		return w.err
	}
	if err := w.shredFields(w.layout.Fields, row, 0, "a row"); err != nil {
		w.dropPartialRow()
		return err
	}

	w.rows++
	w.staged = 0
	for i := range w.columns {
		c := &w.columns[i]
		c.validEntries = len(c.def)
		c.validValues = c.values.Len()
		w.staged += len(c.def) + c.values.Size()
	}

	if w.staged >= min(stageBytes, w.opts.groupBytes.n/4) {
		w.err = w.encode()
	}
	if w.err == nil && w.encoding.finished+w.encoding.open >= int64(w.opts.groupBytes.n) {
		w.err = w.flush()
	}
	return w.err
}

// dropPartialRow removes what has been staged of a row that turned out to be invalid.
func (w *Writer) dropPartialRow() {
	for i := range w.columns {
		c := &w.columns[i]
		c.rep = c.rep[:c.validEntries]
		c.def = c.def[:c.validEntries]
		c.values.Truncate(c.validValues)
	}
}

// shredFields stages one value for each field. what names their struct in an error.
func (w *Writer) shredFields(fields []*layout.Node, values []any, rep byte, what string) error {
	if len(values) != len(fields) {
		return fault.Errorf(fault.ErrInvalid, "%s needs %d values, but has %d", what, len(fields), len(values))
	}
	for i, n := range fields {
		if err := w.shred(n, values[i], rep); err != nil {
			return err
		}
	}
	return nil
}

// shred stages the entries of one value. rep is the repetition level of the first of them in each leaf.
func (w *Writer) shred(n *layout.Node, value any, rep byte) error {
	if value == nil {
		if n.Field.Required {
			return fault.Errorf(fault.ErrInvalid, "column %s is required, but its value is NULL", n.Name)
		}
		w.stageLevels(n, rep, n.Def-1)
		return nil
	}
	if n.Kind == layout.Primitive && n.First < n.End {
		return w.shredLeaf(n, value, rep)
	}

	switch v := value.(type) {
	case []any:
		if n.Kind == layout.Struct {
			return w.shredFields(n.Children, v, rep, n.Name)
		}
		if n.Kind == layout.List {
			return w.shredItems(n, len(v), rep, func(i int) []any { return v[i : i+1] })
		}
	case variant.Value:
		if n.Kind == layout.Variant {
			return w.shredVariant(n, v, rep)
		}
	case [][2]any:
		if n.Kind == layout.Map {
			return w.shredItems(n, len(v), rep, func(i int) []any { return v[i][:] })
		}
	}
	return fault.Errorf(fault.ErrInvalid, "column %s: a %T value does not fit type %s", n.Name, value, n.Field.Type)
}

// shredItems stages a list or map of count items. item returns an element, or a key and its value.
func (w *Writer) shredItems(n *layout.Node, count int, rep byte, item func(int) []any) error {
	if count == 0 {
		w.stageLevels(n, rep, n.Def)
	}
	for i := range count {
		if err := w.shredFields(n.Children, item(i), rep, n.Name); err != nil {
			return err
		}
		rep = n.Rep + 1 // The later items go on with the same list.
	}
	return nil
}

func (w *Writer) shredLeaf(n *layout.Node, value any, rep byte) error {
	var err error
	w.value, err = w.layout.Leaves[n.First].AppendValue(w.value[:0], value)
	if err != nil {
		return fmt.Errorf("column %s: %w", n.Name, err)
	}
	w.columns[n.First].values.Append(w.value)
	w.stageLevels(n, rep, n.Def)
	return nil
}

func (w *Writer) shredVariant(n *layout.Node, v variant.Value, rep byte) error {
	if err := w.variants.whole(n, v, rep); err != nil {
		// The error is not wrapped, because it is the row that is at fault, and no file.
		return fault.Errorf(fault.ErrInvalid, "column %s: %s", n.Name, err.Error())
	}
	return nil
}

// stageLevels adds one entry to every leaf under n.
func (w *Writer) stageLevels(n *layout.Node, rep, def byte) {
	for i := n.First; i < n.End; i++ {
		w.columns[i].addLevels(rep, def)
	}
}

// encode hands the staged rows to the encoders.
func (w *Writer) encode() error {
	w.staged = 0
	w.encoding = encodingSizes{}
	for i := range w.columns {
		c := &w.columns[i]
		b := c.batch(w.layout.Leaves[i].Type)
		if err := c.encoder.Write(&b); err != nil {
			return err
		}
		c.clear()

		finished, open := c.encoder.Size()
		w.encoding.finished += finished
		w.encoding.open += open
		w.encoding.memory += c.encoder.Memory()
	}
	return nil
}

// flush writes the open row group.
func (w *Writer) flush() error {
	if w.rows == 0 {
		return nil
	}
	if err := w.encode(); err != nil {
		return err
	}

	chunks := make([]*column.Chunk, len(w.columns))
	for i := range w.columns {
		chunk, err := w.columns[i].encoder.Finish()
		if err != nil {
			return err
		}
		chunks[i] = chunk
	}

	err := w.out.addGroup(chunks, w.rows)
	w.startGroup()
	return err
}

// Size estimates the size of the file if it ended now.
func (w *Writer) Size() int64 {
	return w.out.size() + w.encoding.finished + w.encoding.open + int64(w.staged)
}

// Buffered returns the bytes of memory that unflushed rows hold.
func (w *Writer) Buffered() int64 { return w.encoding.memory + int64(w.staged) }

// Close writes the footer.
func (w *Writer) Close() (Output, error) {
	err := w.err
	if err == nil {
		err = w.flush()
	}
	w.err = errClosed
	if err != nil {
		return Output{}, err
	}
	return w.out.finish(nil)
}
