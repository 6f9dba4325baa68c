package kernel

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// createdBy has the form that parquet-java parses before it trusts statistics.
const createdBy = "sinter version 1.0.0 (build kernel)"

// footerBytesPerChunk is about what a chunk adds to the footer and indexes.
const footerBytesPerChunk = 150

// writeBuffers gather pages into large writes. An output borrows one for a row
// group at a time.
var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// outputLayout lays out a schema that is to be written.
func outputLayout(schema *iceberg.Schema, opts *Options) (*layout.Layout, error) {
	if opts.compressor == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "options must come from DataOptions or DeleteOptions")
	}
	l, err := layout.New(schema)
	if err == nil && len(l.Leaves) == 0 {
		err = fault.Errorf(fault.ErrUnsupported, "Parquet cannot store a schema without a column of known type")
	}
	return l, err
}

// An output places finished chunks in a file, and ends it with a footer.
type output struct {
	w      io.Writer
	layout *layout.Layout
	modes  metricsModes

	offset int64
	groups []meta.RowGroup
	totals []columnTotals
	// The encoded page indexes of every chunk so far, which go before the footer.
	columnIndexes, offsetIndexes [][]byte
}

func newOutput(w io.Writer, l *layout.Layout, opts *Options) *output {
	return &output{w: w, layout: l, modes: opts.metrics, totals: make([]columnTotals, len(l.Leaves))}
}

// size estimates the size of the file if it ended now.
func (o *output) size() int64 {
	return o.offset + int64((len(o.groups)+1)*len(o.totals)*footerBytesPerChunk)
}

// write runs f with a buffer on the file, after the magic if the file is empty.
func (o *output) write(f func(put func([]byte)) error) error {
	buf := writeBuffers.Get().(*bufio.Writer)
	buf.Reset(o.w)
	defer writeBuffers.Put(buf)
	defer buf.Reset(nil)
	put := func(b []byte) {
		_, _ = buf.Write(b) // Flush reports the error
		o.offset += int64(len(b))
	}
	if o.offset == 0 {
		put([]byte(meta.Magic))
	}
	if err := f(put); err != nil {
		return err
	}
	if err := buf.Flush(); err != nil {
		return fmt.Errorf("write Parquet file: %w", err)
	}
	return nil
}

// addGroup writes a row group of one chunk for each leaf.
func (o *output) addGroup(chunks []*column.Chunk, rows int64) error {
	for i, c := range chunks {
		if c.Rows != rows {
			return fmt.Errorf("internal error: column %s has %d rows in a row group of %d", o.layout.Leaves[i].Name, c.Rows, rows)
		}
	}
	return o.write(func(put func([]byte)) error {
		g := meta.RowGroup{Rows: rows, Offset: o.offset}
		for i, c := range chunks {
			if err := o.describe(&g, i, c); err != nil {
				return err
			}
			for _, part := range c.Parts {
				put(part)
			}
		}
		for i, c := range chunks {
			if c.Bloom != nil {
				m := &g.Chunks[i].Column
				m.BloomOffset = o.offset
				m.BloomLength = int32(len(c.Bloom))
				put(c.Bloom)
			}
		}
		o.groups = append(o.groups, g)
		return nil
	})
}

// describe records the chunk of leaf i that is about to be written.
func (o *output) describe(g *meta.RowGroup, i int, c *column.Chunk) error {
	leaf := &o.layout.Leaves[i]
	t := &o.totals[i]
	m := c.Metadata(leaf.Path, o.offset)
	g.Chunks = append(g.Chunks, meta.Chunk{Column: m})
	g.Size += m.Size
	g.UncompressedSize += m.UncompressedSize
	t.size += c.Size
	t.entries += c.Entries
	t.stats.Merge(leaf.Type, c.Stats)

	columnIndex, err := c.ColumnIndex()
	if err != nil {
		return err
	}
	offsetIndex, err := c.OffsetIndex(o.offset)
	o.columnIndexes = append(o.columnIndexes, columnIndex)
	o.offsetIndexes = append(o.offsetIndexes, offsetIndex)
	return err
}

// finish writes the page indexes and the footer.
func (o *output) finish() (Output, error) {
	keyValues, err := o.layout.KeyValues()
	if err != nil {
		return Output{}, err
	}
	footer := meta.Footer{
		Version: 1, Schema: o.layout.Elements, Groups: o.groups, KeyValues: keyValues, CreatedBy: createdBy,
		ColumnOrders: slices.Repeat([]meta.ColumnOrder{{TypeDefined: thrift.New(struct{}{})}}, len(o.totals)),
	}
	var splits []int64
	for _, g := range o.groups {
		footer.Rows += g.Rows
		splits = append(splits, g.Offset)
	}
	err = o.write(func(put func([]byte)) error {
		o.putIndexes(put)
		b, err := meta.Encode(&footer)
		put(append(le.AppendUint32(b, uint32(len(b))), meta.Magic...))
		return err
	})
	if err != nil {
		return Output{}, err
	}
	return Output{Size: o.offset, Rows: footer.Rows, SplitOffsets: splits, Metrics: newMetrics(o.layout, o.modes, o.totals)}, nil
}

func (o *output) putIndexes(put func([]byte)) {
	chunk := func(i int) *meta.Chunk { return &o.groups[i/len(o.totals)].Chunks[i%len(o.totals)] }
	for i, index := range o.columnIndexes {
		if index != nil {
			chunk(i).ColumnIndexOffset, chunk(i).ColumnIndexLength = o.offset, int32(len(index))
			put(index)
		}
	}
	for i, index := range o.offsetIndexes {
		chunk(i).OffsetIndexOffset, chunk(i).OffsetIndexLength = o.offset, int32(len(index))
		put(index)
	}
}
