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

// createdBy names the writer in a footer. parquet-java distrusts statistics unless it can parse this.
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
	if l := opts.lastLayout.Load(); l != nil && l.Schema() == schema {
		return l, nil
	}
	l, err := layout.New(schema)
	if err != nil {
		return nil, err
	}
	if len(l.Leaves) == 0 {
		return nil, fault.Errorf(fault.ErrUnsupported, "Parquet cannot store a schema without a column of known type")
	}
	opts.lastLayout.Store(l)
	return l, nil
}

// shreddedLayout is outputLayout with variants that are shredded as given.
func shreddedLayout(schema *iceberg.Schema, shreddings layout.Shreddings, opts *Options) (*layout.Layout, error) {
	l, err := outputLayout(schema, opts)
	if err != nil || len(shreddings) == 0 {
		return l, err
	}
	return layout.NewShredded(schema, shreddings)
}

// An output places finished chunks in a file, and ends it with a footer.
type output struct {
	w      io.Writer
	layout *layout.Layout
	modes  metricsModes

	offset int64 // the bytes written so far
	groups []meta.RowGroup
	totals []columnTotals // by leaf
	// These are the encoded page indexes of every chunk so far, which go before the footer.
	columnIndexes [][]byte
	offsetIndexes [][]byte
}

func newOutput(w io.Writer, l *layout.Layout, opts *Options) *output {
	return &output{w: w, layout: l, modes: opts.metrics, totals: make([]columnTotals, len(l.Leaves))}
}

// size estimates the size of the file if it ended now.
func (o *output) size() int64 {
	return o.offset + int64((len(o.groups)+1)*len(o.totals)*footerBytesPerChunk)
}

// write runs f, which adds bytes to the file by calling put. An empty file first gets the magic.
func (o *output) write(f func(put func([]byte)) error) error {
	buf := writeBuffers.Get().(*bufio.Writer)
	buf.Reset(o.w)
	defer writeBuffers.Put(buf)
	defer buf.Reset(nil)

	put := func(b []byte) {
		_, _ = buf.Write(b) // Flush reports the error.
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
	g := o.beginGroup(rows)
	if err := g.add(chunks); err != nil {
		return err
	}
	return g.end()
}

// An openGroup is a row group that is being written.
type openGroup struct {
	meta.RowGroup
	out    *output
	blooms [][]byte // by leaf, and nil for a chunk without a bloom filter
}

func (o *output) beginGroup(rows int64) *openGroup {
	g := &openGroup{out: o}
	g.Rows = rows
	g.Offset = max(o.offset, magicBytes)
	g.Chunks = make([]meta.Chunk, 0, len(o.totals))
	return g
}

// add writes the chunks of the next leaves.
func (g *openGroup) add(chunks []*column.Chunk) error {
	return g.out.write(func(put func([]byte)) error {
		for _, c := range chunks {
			leaf := len(g.Chunks)
			if c.Rows != g.Rows {
				return fmt.Errorf("internal error: column %s has %d rows in a row group of %d",
					g.out.layout.Leaves[leaf].Name, c.Rows, g.Rows)
			}
			if err := g.out.recordChunk(&g.RowGroup, leaf, c); err != nil {
				return err
			}
			for _, part := range c.Parts {
				put(part)
			}
			g.blooms = append(g.blooms, c.Bloom)
		}
		return nil
	})
}

// end writes the bloom filters. They follow the chunks, which must lie end to end.
func (g *openGroup) end() error {
	o := g.out
	return o.write(func(put func([]byte)) error {
		for i, bloom := range g.blooms {
			if bloom != nil {
				m := &g.Chunks[i].Column
				m.BloomOffset = o.offset
				m.BloomLength = int32(len(bloom))
				put(bloom)
			}
		}
		o.groups = append(o.groups, g.RowGroup)
		return nil
	})
}

// recordChunk adds the chunk of leaf i, which is about to be written, to g, the totals and the page indexes.
func (o *output) recordChunk(g *meta.RowGroup, i int, c *column.Chunk) error {
	leaf := &o.layout.Leaves[i]
	m := c.Metadata(leaf.Path, o.offset)
	g.Chunks = append(g.Chunks, meta.Chunk{Column: m})
	g.Size += m.Size
	g.UncompressedSize += m.UncompressedSize

	t := &o.totals[i]
	t.size += c.Size
	t.entries += c.Entries
	t.stats.Merge(leaf.Type, c.Stats)

	columnIndex, err := c.ColumnIndex()
	if err != nil {
		return err
	}
	offsetIndex, err := c.OffsetIndex(o.offset)
	if err != nil {
		return err
	}
	o.columnIndexes = append(o.columnIndexes, columnIndex)
	o.offsetIndexes = append(o.offsetIndexes, offsetIndex)
	return nil
}

// finish writes the page indexes and the footer. inputs are the files that the rows came from, if any.
func (o *output) finish(inputs []Source) (Output, error) {
	keyValues, err := o.layout.KeyValues()
	if err != nil {
		return Output{}, err
	}
	typeDefined := meta.ColumnOrder{TypeDefined: thrift.New(struct{}{})}
	footer := meta.Footer{
		Version:      1,
		Schema:       o.layout.Elements,
		Groups:       o.groups,
		KeyValues:    keyValues,
		CreatedBy:    createdBy,
		ColumnOrders: slices.Repeat([]meta.ColumnOrder{typeDefined}, len(o.totals)),
	}
	var splits []int64
	for _, g := range o.groups {
		footer.Rows += g.Rows
		splits = append(splits, g.Offset)
	}

	err = o.write(func(put func([]byte)) error {
		o.putIndexes(put)
		b, err := meta.Encode(&footer)
		if err != nil {
			return err
		}
		b = le.AppendUint32(b, uint32(len(b)))
		put(append(b, meta.Magic...))
		return nil
	})
	if err != nil {
		return Output{}, err
	}

	metrics := newMetrics(o.layout, o.modes, o.totals)
	o.addShapeBounds(metrics, inputs)
	return Output{Size: o.offset, Rows: footer.Rows, SplitOffsets: splits, Metrics: metrics}, nil
}

// putIndexes writes the page indexes, and records in each chunk's metadata where its own are.
func (o *output) putIndexes(put func([]byte)) {
	for i, index := range o.columnIndexes {
		if index == nil {
			continue
		}
		c := o.chunk(i)
		c.ColumnIndexOffset = o.offset
		c.ColumnIndexLength = int32(len(index))
		put(index)
	}
	for i, index := range o.offsetIndexes {
		c := o.chunk(i)
		c.OffsetIndexOffset = o.offset
		c.OffsetIndexLength = int32(len(index))
		put(index)
	}
}

// chunk returns the metadata of the i-th chunk, counted across all row groups.
func (o *output) chunk(i int) *meta.Chunk {
	leaves := len(o.totals)
	return &o.groups[i/leaves].Chunks[i%leaves]
}
