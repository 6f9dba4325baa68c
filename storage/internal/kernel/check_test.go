package kernel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
)

// A disk holds files in memory, and counts those that are open.
type disk struct {
	open, mostOpen, reads atomic.Int64
	outputs               []*memoryOutput
}

type memoryFile struct {
	*bytes.Reader
	disk *disk
}

func (f memoryFile) ReadAt(b []byte, off int64) (int, error) {
	f.disk.reads.Add(1)
	return f.Reader.ReadAt(b, off)
}

func (f memoryFile) Close() error {
	f.disk.open.Add(-1)
	return nil
}

type memoryOutput struct {
	bytes.Buffer
	closed bool
}

func (o *memoryOutput) Close() error {
	o.closed = true
	return nil
}

func (d *disk) source(file []byte, rows int) Source {
	return Source{Path: "input.parquet", Size: int64(len(file)), Rows: int64(rows), Open: func(context.Context) (File, error) {
		for n, most := d.open.Add(1), d.mostOpen.Load(); n > most && !d.mostOpen.CompareAndSwap(most, n); {
			most = d.mostOpen.Load()
		}
		return memoryFile{bytes.NewReader(file), d}, nil
	}}
}

func (d *disk) job(t testing.TB, fields []iceberg.NestedField, props iceberg.Properties, inputs ...Source) Job {
	t.Helper()
	schema := iceberg.NewSchema(0, fields...)
	opts, err := DataOptions(props, schema, nil)
	require.NoError(t, err)
	d.outputs = nil
	return Job{Schema: schema, Options: opts, Inputs: inputs, Budget: budget.New(1<<30, 3), Create: func(context.Context) (io.WriteCloser, error) {
		d.outputs = append(d.outputs, new(memoryOutput))
		return d.outputs[len(d.outputs)-1], nil
	}}
}

// rewrite runs a job, and checks all that can be checked of its outputs.
func (d *disk) rewrite(t *testing.T, job Job, want [][]any) ([]Output, Paths) {
	t.Helper()
	var progress, size int64
	job.Progress = func(n int64) { progress += n }
	outputs, paths, err := Rewrite(t.Context(), job)
	require.NoError(t, err)
	for _, src := range job.Inputs {
		size += src.Size
	}
	require.Equal(t, size, progress)
	require.Zero(t, d.open.Load(), "open files")
	require.Len(t, d.outputs, len(outputs))
	for i, out := range outputs {
		require.True(t, d.outputs[i].closed)
		require.Positive(t, out.Rows)
		require.LessOrEqual(t, out.Rows, int64(len(want)))
		checkFile(t, d.outputs[i].Bytes(), out, job.Schema.Fields(), want[:out.Rows])
		want = want[out.Rows:]
	}
	require.Empty(t, want, "rows are missing")
	return outputs, paths
}

func write(t testing.TB, fields []iceberg.NestedField, props iceberg.Properties, rows [][]any) ([]byte, Output) {
	t.Helper()
	schema := iceberg.NewSchema(0, fields...)
	opts, err := DataOptions(props, schema, nil)
	require.NoError(t, err)
	var buf bytes.Buffer
	w, err := NewWriter(&buf, schema, opts)
	require.NoError(t, err)
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	out, err := w.Close()
	require.NoError(t, err)
	return buf.Bytes(), out
}

func read(ctx context.Context, src Source, fields []iceberg.NestedField) (rows [][]any, positions []int64, err error) {
	r, err := NewReader(ctx, src, iceberg.NewSchema(0, fields...))
	if err != nil {
		return nil, nil, err
	}
	for {
		row, pos, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return rows, positions, r.Close()
		} else if err != nil {
			return nil, nil, errors.Join(err, r.Close())
		}
		rows = append(rows, row)
		positions = append(positions, pos)
	}
}

// requireRows compares rows in a way that lets NaN equal NaN.
func requireRows(t testing.TB, want, got [][]any) {
	t.Helper()
	require.Equal(t, len(want), len(got), "rows")
	for i := range want {
		if !same(want[i], got[i]) {
			t.Fatalf("row %d:\nwant %#v\n got %#v", i, want[i], got[i])
		}
	}
}

func same(a, b any) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	switch a := a.(type) {
	case nil:
		return true
	case []any:
		return slices.EqualFunc(a, b.([]any), same)
	case [][2]any:
		return slices.EqualFunc(a, b.([][2]any), func(a, b [2]any) bool { return same(a[:], b[:]) })
	}
	return (isNaN(a) && isNaN(b)) || compareValues(a, b) == 0
}

func checkFile(t *testing.T, file []byte, out Output, fields []iceberg.NestedField, rows [][]any) {
	t.Helper()
	require.EqualValues(t, len(file), out.Size)
	requireRows(t, rows, readArrow(t, file, fields))
	checkMetrics(t, out.Metrics, fields, rows)

	f := openParquet(t, file)
	_, ok := f.Lookup("iceberg.schema")
	require.True(t, ok)
	require.Len(t, out.SplitOffsets, len(f.RowGroups()))
	for i, g := range f.RowGroups() {
		first := f.Metadata().RowGroups[i].Columns[0].MetaData
		require.Equal(t, cmp.Or(first.DictionaryPageOffset, first.DataPageOffset), out.SplitOffsets[i])
		for _, c := range g.ColumnChunks() {
			checkChunk(t, c.(*parquet.FileColumnChunk))
		}
	}
}

func openParquet(t testing.TB, file []byte) *parquet.File {
	t.Helper()
	f, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	require.NoError(t, err)
	return f
}

// checkChunk has parquet-go compare a chunk's pages with its CRCs, statistics,
// page indexes and bloom filter.
func checkChunk(t *testing.T, c *parquet.FileColumnChunk) {
	t.Helper()
	offsets, err := c.OffsetIndex()
	require.NoError(t, err)
	index, indexErr := c.ColumnIndex()
	lo, hi, bounded := c.Bounds()
	pages := c.Pages()
	filter := c.BloomFilter()
	var row, nulls int64
	nan := false
	for i := range offsets.NumPages() {
		require.Equal(t, row, offsets.FirstRowIndex(i))
		require.NoError(t, pages.SeekToRow(row))
		page, err := pages.ReadPage()
		require.NoError(t, err)
		values := make([]parquet.Value, page.NumValues())
		n, _ := page.Values().ReadValues(values)
		require.Len(t, values, n)
		require.Zero(t, values[0].RepetitionLevel(), "a page begins inside a row")
		for _, v := range slices.DeleteFunc(values, parquet.Value.IsNull) {
			nan = nan || (v.Kind() == parquet.Float && isNaN(v.Float())) || (v.Kind() == parquet.Double && isNaN(v.Double()))
			within := func(lo, hi parquet.Value) bool { return c.Type().Compare(lo, v) <= 0 && c.Type().Compare(v, hi) <= 0 }
			if (bounded && !within(lo, hi)) || (indexErr == nil && !within(index.MinValue(i), index.MaxValue(i))) {
				t.Fatalf("column %d, page %d: %v is out of bounds", c.Column(), i, v)
			}
			if filter != nil {
				if found, err := filter.Check(v); err != nil || !found {
					t.Fatalf("column %d: the bloom filter lacks %v: %v", c.Column(), v, err)
				}
			}
		}
		if indexErr == nil {
			require.Equal(t, page.NumNulls(), index.NullCount(i))
			require.Equal(t, page.NumNulls() == page.NumValues(), index.NullPage(i))
		}
		row += page.NumRows()
		nulls += page.NumNulls()
	}
	_, err = pages.ReadPage()
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, pages.Close())
	if c.Type().String() == "UUID" {
		require.False(t, bounded || indexErr == nil, "readers disagree on the order of UUIDs")
		return
	}
	require.Equal(t, nulls, c.NullCount())
	require.Equal(t, nan, indexErr != nil, "only a chunk with NaN lacks a column index")
}

// checkMetrics expects those of the default mode, truncate(16).
func checkMetrics(t *testing.T, m Metrics, fields []iceberg.NestedField, rows [][]any) {
	t.Helper()
	for i, f := range fields {
		values := make([]any, len(rows))
		for r, row := range rows {
			if row != nil {
				values[r] = row[i]
			}
		}
		switch typ := f.Type.(type) {
		case *iceberg.StructType:
			records := make([][]any, len(values))
			for r, v := range values {
				records[r], _ = v.([]any)
			}
			checkMetrics(t, m, typ.FieldList, records)
		case iceberg.NestedType:
			for _, id := range primitiveIDs(nil, typ.Fields()) {
				require.Positive(t, m.ColumnSizes[id])
				require.NotContains(t, m.Lower, id)
				require.NotContains(t, m.ValueCounts, id)
			}
		default:
			checkColumnMetrics(t, m, f, values)
		}
	}
}

func checkColumnMetrics(t *testing.T, m Metrics, f iceberg.NestedField, all []any) {
	t.Helper()
	present := slices.DeleteFunc(slices.Clone(all), func(v any) bool { return v == nil })
	values := slices.DeleteFunc(slices.Clone(present), isNaN)
	require.Positive(t, m.ColumnSizes[f.ID])
	require.Equal(t, fmt.Sprint(len(all), len(all)-len(present), len(present)-len(values)),
		fmt.Sprint(m.ValueCounts[f.ID], m.NullCounts[f.ID], m.NaNCounts[f.ID]), "counts of %v", f)
	if len(values) == 0 || f.Type.Equals(types.UUID) {
		require.NotContains(t, m.Lower, f.ID)
		require.NotContains(t, m.Upper, f.ID)
		return
	}
	require.Contains(t, m.Lower, f.ID)
	checkBound(t, f, m.Lower[f.ID], slices.MinFunc(values, compareValues), -1)
	highest := slices.MaxFunc(values, compareValues)
	if upper, ok := m.Upper[f.ID]; ok {
		checkBound(t, f, upper, highest, 1)
	} else {
		require.Greater(t, length(highest), 16, "%v lacks an upper bound", f)
	}
}

// checkBound expects the value itself, unless that is too long, or a zero, for
// which the bound may lie to the given side.
func checkBound(t *testing.T, f iceberg.NestedField, encoded []byte, value any, side int) {
	t.Helper()
	literal, err := iceberg.LiteralFromBytes(f.Type, encoded)
	require.NoError(t, err)
	bound := literal.Any()
	order := compareValues(bound, value)
	if order != 0 && (order != side || (length(value) <= 16 && bound != value)) {
		t.Fatalf("%v: bound %#v for %#v", f, bound, value)
	}
	require.LessOrEqual(t, length(bound), 16)
	if s, ok := bound.(string); ok {
		require.True(t, utf8.ValidString(s))
	}
}

func length(v any) int {
	switch v := v.(type) {
	case string:
		return utf8.RuneCountInString(v)
	case []byte:
		return len(v)
	}
	return 0
}
