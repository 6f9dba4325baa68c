package kernel

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	arrowpq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
)

// parquetProps returns snappy, and pairs of write.parquet.* settings.
func parquetProps(pairs ...string) iceberg.Properties {
	props := iceberg.Properties{dataPrefix + "compression-codec": "snappy"}
	for pair := range slices.Chunk(pairs, 2) {
		props[dataPrefix+pair[0]] = pair[1]
	}
	return props
}

// eventFields has a column that is PLAIN, one with a dictionary, and a list.
var eventFields = []iceberg.NestedField{
	required(1, "id", types.Int64),
	field(2, "kind", types.String),
	field(3, "tags", &iceberg.ListType{ElementID: 4, Element: types.Int32}),
}

func events(seed uint64, n int) [][]any {
	g := newGenerator(seed)
	rows := make([][]any, n)
	for i := range rows {
		rows[i] = []any{g.Int64(), pick[any](g, "click", "view", nil), []any{}}
		if g.oneIn(4) {
			rows[i][2] = []any{g.Int32N(10), nil}
		}
	}
	return rows
}

func deleting(src Source, positions ...uint64) Source {
	src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return roaring64.BitmapOf(positions...), nil }
	return src
}

func (p Paths) taken() []string {
	all := map[string]int64{"spliced": p.Spliced, "copied": p.Copied, "reencoded": p.Reencoded, "fallback": p.Fallback}
	maps.DeleteFunc(all, func(_ string, n int64) bool { return n == 0 })
	return slices.Sorted(maps.Keys(all))
}

func TestEveryWriterGetsTheFastPaths(t *testing.T) {
	rows := events(1, 2000)
	for name, codec := range arrowCodecs {
		files := map[string][]byte{}
		files["kernel"], _ = write(t, eventFields, parquetProps("compression-codec", name), rows)
		for _, version := range []arrowpq.DataPageVersion{arrowpq.DataPageV1, arrowpq.DataPageV2} {
			files[fmt.Sprint("arrow-v", version+1)] = writeArrow(t, eventFields, rows,
				arrowpq.WithCompression(codec), arrowpq.WithDataPageVersion(version), arrowpq.WithDictionaryFor("id", false))
		}
		for writer, file := range files {
			t.Run(name+"/"+writer, func(t *testing.T) {
				var d disk
				src := d.source(file, len(rows))
				want := slices.Concat(rows, rows)
				_, paths := d.rewrite(t, d.job(t, eventFields, parquetProps("compression-codec", name, "row-group-size-bytes", "30000"), src, src), want)
				require.Equal(t, []string{"spliced"}, paths.taken())
				_, paths = d.rewrite(t, d.job(t, eventFields, parquetProps("compression-codec", name, "page-row-limit", "2000"), src, src), want)
				require.Equal(t, []string{"copied", "reencoded"}, paths.taken())
			})
		}
	}
}

func TestWhatKeepsARowGroupFromBeingSpliced(t *testing.T) {
	rows := events(2, minSpliceRows)
	file, _ := write(t, eventFields, parquetProps("compression-codec", "zstd"), rows)
	widened := slices.Clone(eventFields)
	widened[0].Required = false
	for name, c := range map[string]struct {
		props   []string
		fields  []iceberg.NestedField
		deleted []uint64
		want    []string
	}{
		"nothing":        {want: []string{"spliced"}},
		"bloom filter":   {props: []string{"bloom-filter-enabled.column.id", "true"}, want: []string{"spliced"}},
		"added column":   {fields: append(slices.Clone(eventFields), field(9, "new", types.Date)), want: []string{"spliced"}},
		"relaxed column": {fields: widened, want: []string{"reencoded", "spliced"}},
		"no dictionary":  {props: []string{"dict-encoding-enabled.column.kind", "false"}, want: []string{"reencoded", "spliced"}},
		"one delete":     {deleted: []uint64{50_000}, want: []string{"copied", "reencoded"}},
		"other codec":    {props: []string{"compression-codec", "snappy"}, want: []string{"reencoded"}},
		"higher level":   {props: []string{"compression-level", "5"}, want: []string{"reencoded"}},
		"other version":  {props: []string{"page-version", "v2"}, want: []string{"reencoded"}},
		"smaller pages":  {props: []string{"page-row-limit", "5000"}, want: []string{"reencoded"}},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			if c.fields == nil {
				c.fields = eventFields
			}
			props := parquetProps(append([]string{"compression-codec", "zstd"}, c.props...)...)
			outputs, paths, err := Rewrite(t.Context(), d.job(t, c.fields, props, deleting(d.source(file, len(rows)), c.deleted...)))
			require.NoError(t, err)
			require.Equal(t, c.want, paths.taken())
			require.EqualValues(t, len(rows)-len(c.deleted), outputs[0].Rows)
		})
	}
}

func TestSpliceAddsLineageAndKeepsBloomFilters(t *testing.T) {
	rows := events(3, 2000)
	file, _ := write(t, eventFields, parquetProps("bloom-filter-enabled.column.id", "true", "bloom-filter-ndv.column.id", "20000"), rows)
	var d disk
	src := d.source(file, len(rows))
	src.FirstRowID = new(int64(700))
	src.Sequence = 9
	var want [][]any
	for i, row := range rows {
		want = append(want, append(slices.Clone(row), int64(700+i), int64(9)))
	}
	props := parquetProps("row-group-size-bytes", "30000", "bloom-filter-enabled.column.id", "true", "bloom-filter-enabled.column.kind", "true")
	_, paths := d.rewrite(t, d.job(t, slices.Concat(eventFields, lineageFields), props, src), want)
	require.Equal(t, []string{"spliced"}, paths.taken())

	before := openParquet(t, file).RowGroups()[0].ColumnChunks()
	after := openParquet(t, d.outputs[0].Bytes()).RowGroups()[0].ColumnChunks()
	require.Equal(t, before[0].BloomFilter().Size(), after[0].BloomFilter().Size())
	require.NotNil(t, after[1].BloomFilter())
	require.Nil(t, after[2].BloomFilter())
}

func TestOutputsEndNearTheTarget(t *testing.T) {
	const target = 40_000
	rows := events(4, 20_000)
	for name, c := range map[string]struct {
		files     int
		groupSize string
	}{
		"one row group":   {1, "100000000"},
		"many row groups": {1, "8000"},
		"many files":      {100, "100000000"},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			job := d.job(t, eventFields, parquetProps())
			for part := range slices.Chunk(rows, len(rows)/c.files) {
				file, _ := write(t, eventFields, parquetProps("row-group-size-bytes", c.groupSize), part)
				job.Inputs = append(job.Inputs, d.source(file, len(part)))
			}
			job.TargetSize = target
			job.MaxSize = target * 9 / 5
			outputs, _ := d.rewrite(t, job, rows)
			require.Greater(t, len(outputs), 2)
			for i, out := range outputs {
				require.Greater(t, out.Size, int64(target*3/4), "output %d", i)
				require.LessOrEqual(t, out.Size, job.MaxSize, "output %d", i)
			}
		})
	}
}

func TestNoOutputWithoutRows(t *testing.T) {
	var d disk
	empty, _ := write(t, eventFields, nil, nil)
	two, _ := write(t, eventFields, nil, events(5, 2))
	outputs, _ := d.rewrite(t, d.job(t, eventFields, nil, d.source(empty, 0), deleting(d.source(two, 2), 0, 1)), nil)
	require.Empty(t, outputs)
	outputs, _ = d.rewrite(t, d.job(t, eventFields, nil), nil)
	require.Empty(t, outputs)
}

// blobs returns a file of incompressible rows, of about the given size.
func blobs(t testing.TB, size int) ([]iceberg.NestedField, [][]any, []byte) {
	fields := []iceberg.NestedField{required(1, "a", types.Binary), required(2, "b", types.Binary)}
	random := rand.NewChaCha8([32]byte{})
	rows := make([][]any, size/(8<<10))
	for i := range rows {
		b := make([]byte, 8<<10)
		_, err := random.Read(b)
		require.NoError(t, err)
		rows[i] = []any{b[:4<<10], b[4<<10:]}
	}
	file, _ := write(t, fields, parquetProps("page-size-bytes", "65536"), rows)
	return fields, rows, file
}

func TestReadsAreFew(t *testing.T) {
	for size, reads := range map[int]int64{1 << 20: 1, 6 << 20: 2} {
		fields, rows, file := blobs(t, size)
		var d disk
		d.rewrite(t, d.job(t, fields, parquetProps(), d.source(file, len(rows))), rows)
		require.Equal(t, reads, d.reads.Load())
	}
}

func TestRowGroupLargerThanTheBudgetIsStreamed(t *testing.T) {
	fields, rows, file := blobs(t, 6<<20)
	var d disk
	job := d.job(t, fields, parquetProps("page-size-bytes", "65536"), deleting(d.source(file, len(rows)), 0))
	job.Budget = budget.New(4<<20, 2)
	outputs, paths := d.rewrite(t, job, rows[1:])
	require.Greater(t, len(outputs[0].SplitOffsets), 10)
	require.Positive(t, paths.Copied)

	got, _, err := read(t.Context(), job.Inputs[0], fields)
	require.NoError(t, err)
	requireRows(t, rows[1:], got)
}

func TestOpenFilesAreBounded(t *testing.T) {
	fields, rows, file := blobs(t, 512<<10)
	var d disk
	job := d.job(t, fields, parquetProps(), slices.Repeat([]Source{d.source(file, len(rows))}, 300)...)
	job.Budget = budget.New(16<<20, 4)
	job.Create = func(context.Context) (io.WriteCloser, error) { return failingOutput{}, nil }
	_, _, err := Rewrite(t.Context(), job)
	require.NoError(t, err)
	require.Less(t, d.mostOpen.Load(), int64(20))
}

func TestJobsShareASmallBudget(t *testing.T) {
	rows := events(6, 500)
	file, _ := write(t, eventFields, parquetProps(), rows)
	shared := budget.New(256<<10, 2)
	var jobs errgroup.Group
	for i := range 20 {
		d := new(disk)
		job := d.job(t, eventFields, parquetProps(), slices.Repeat([]Source{d.source(file, len(rows))}, 1+i)...)
		job.Budget = shared
		jobs.Go(func() error {
			outputs, _, err := Rewrite(t.Context(), job)
			if err == nil && outputs[0].Rows != int64(len(rows)*(1+i)) {
				err = fmt.Errorf("job %d wrote %d rows", i, outputs[0].Rows)
			}
			return err
		})
	}
	require.NoError(t, jobs.Wait())
	release, err := shared.Reserve(t.Context(), shared.Bytes())
	require.NoError(t, err, "the jobs kept memory")
	release()
}

// A failingOutput discards what is written, after asking fail if that is set.
type failingOutput struct{ fail func() error }

func (o failingOutput) Write(b []byte) (int, error) { return len(b), o.Close() }

func (o failingOutput) Close() error {
	if o.fail == nil {
		return nil
	}
	return o.fail()
}

type failingFile struct {
	File
	fail func() error
}

func (f failingFile) ReadAt(b []byte, off int64) (int, error) {
	if err := f.fail(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(b, off)
}

// sweep runs a rewrite and a sort that spills again and again, calling trouble at
// the first call to the outside, then at the second, and so on, and check on every error.
func sweep(t *testing.T, trouble func(context.CancelFunc) error, check func(error)) {
	sweepJob(t, trouble, check, func(ctx context.Context, job Job, _ func() error) error {
		_, _, err := Rewrite(ctx, job)
		return err
	})
	sweepJob(t, trouble, check, func(ctx context.Context, job Job, fail func() error) error {
		job.Budget = budget.New(2<<20, 2)
		_, _, err := Sort(ctx, job, Order{Fields: []sorting.Field{{ID: 1}}, Growth: 1, Placed: func([]uint64) error { return fail() }})
		granted, _, _ := job.Budget.ReserveUpTo(t.Context(), 0, job.Budget.Bytes())
		require.Greater(t, granted, job.Budget.Reservable()*99/100, "the sort kept memory")
		return err
	})
}

func sweepJob(t *testing.T, trouble func(context.CancelFunc) error, check func(error), run func(context.Context, Job, func() error) error) {
	fields, rows, file := blobs(t, 512<<10)
	for n := int64(1); ; n++ {
		var d disk
		var calls atomic.Int64
		ctx, cancel := context.WithCancel(t.Context())
		fail := func() error {
			if calls.Add(1) == n {
				return trouble(cancel)
			}
			return nil
		}
		src := d.source(file, len(rows))
		open := src.Open
		src.Deleted = func(context.Context) (*roaring64.Bitmap, error) { return nil, fail() }
		src.Open = func(ctx context.Context) (File, error) {
			if err := fail(); err != nil {
				return nil, err
			}
			f, err := open(ctx)
			return failingFile{f, fail}, err
		}
		job := d.job(t, fields, parquetProps(), src, src)
		job.Budget = budget.New(4<<20, 2)
		job.TargetSize = 600 << 10
		job.Create = func(context.Context) (io.WriteCloser, error) { return failingOutput{fail}, fail() }
		err := run(ctx, job, fail)
		cancel()
		require.Zero(t, d.open.Load(), "open files after call %d", n)
		if calls.Load() < n {
			require.NoError(t, err)
			require.Greater(t, n, int64(15))
			return
		}
		check(err)
	}
}

func TestIOErrorsAreNotDamage(t *testing.T) {
	broken := fmt.Errorf("connection lost: %w", io.EOF)
	sweep(t, func(context.CancelFunc) error { return broken }, func(err error) {
		require.ErrorIs(t, err, broken)
		require.NotErrorIs(t, err, fault.ErrDamaged)
	})
}

func TestPanicsBecomeErrors(t *testing.T) {
	sweep(t, func(context.CancelFunc) error { panic("boom") }, func(err error) { require.ErrorContains(t, err, "boom") })
}

func TestCancellationEndsTheJob(t *testing.T) {
	cancelled := 0
	sweep(t, func(cancel context.CancelFunc) error { cancel(); return nil }, func(err error) {
		// A job that is ending its last file may still succeed.
		if err != nil {
			require.ErrorIs(t, err, context.Canceled)
			cancelled++
		}
	})
	require.Greater(t, cancelled, 15)
}
