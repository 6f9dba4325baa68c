package kernel

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// sort runs a job, checks that the outputs hold the rows that it says it placed
// there, and returns those. rows are the live ones by origin.
func (d *disk) sort(t *testing.T, job Job, order Order, rows map[uint64][]any) (sorted [][]any) {
	t.Helper()
	placed := map[uint64]bool{}
	order.Growth = 1
	order.Placed = func(origins []uint64) error {
		for _, origin := range origins {
			placed[origin] = true
			sorted = append(sorted, rows[origin])
		}
		return nil
	}
	outputs, _, err := Sort(t.Context(), job, order)
	require.NoError(t, err)
	require.Zero(t, d.open.Load(), "open files")
	require.Len(t, placed, len(rows))
	require.Len(t, sorted, len(rows))
	rest := sorted
	for i, out := range outputs {
		require.True(t, d.outputs[i].closed)
		checkFile(t, d.outputs[i].Bytes(), out, job.Schema.Fields(), rest[:out.Rows])
		rest = rest[out.Rows:]
	}
	require.Empty(t, rest, "rows are missing")
	return sorted
}

func byOrigin(t *testing.T, job Job) map[uint64][]any {
	all := map[uint64][]any{}
	first := int64(0)
	for _, src := range job.Inputs {
		rows, positions, err := read(t.Context(), src, job.Schema.Fields())
		require.NoError(t, err)
		for i, row := range rows {
			all[uint64(first+positions[i])] = row
		}
		first += src.Rows
	}
	return all
}

// A sortColumn is a field that rows can be sorted by, and its place in them.
type sortColumn struct {
	sorting.Field
	path []int
}

func sortColumns(fields []iceberg.NestedField, path []int) (columns []sortColumn) {
	for i, f := range fields {
		switch t := f.Type.(type) {
		case *iceberg.StructType:
			columns = append(columns, sortColumns(t.FieldList, append(slices.Clip(path), i))...)
		case iceberg.NestedType, iceberg.UnknownType:
		default:
			columns = append(columns, sortColumn{sorting.Field{ID: f.ID}, append(slices.Clip(path), i)})
		}
	}
	return columns
}

func (c sortColumn) compare(x, y []any) int {
	flag := func(b bool) int { return map[bool]int{true: 1}[b] }
	a := primitive.At(x, c.path)
	b := primitive.At(y, c.path)
	if a == nil || b == nil {
		return flag((a == nil) == c.NullsLast) - flag((b == nil) == c.NullsLast)
	}
	if c.Descending {
		a, b = b, a
	}
	return cmp.Or(flag(primitive.IsNaN(a))-flag(primitive.IsNaN(b)), primitive.Compare(a, b))
}

func TestRandomSorts(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			table := newRandomTable(seed)
			for range 1 + table.IntN(5) {
				table.addFile(t)
			}
			job := table.job(t, table.fields(), table.properties(), table.inputs...)
			job.Budget = budget.New(pick[int64](table.generator, 1<<17, 1<<20, 1<<30), 1+table.IntN(4))
			job.TargetSize = pick[int64](table.generator, 0, 20_000)

			by := sortColumns(table.fields(), nil)
			table.Shuffle(len(by), func(i, j int) { by[i], by[j] = by[j], by[i] })
			by = by[:min(len(by), 1+table.IntN(3))]
			order := Order{Curve: table.oneIn(4), Hilbert: table.oneIn(2)}
			for i := range by {
				by[i].Descending = table.oneIn(2)
				by[i].NullsLast = table.oneIn(2)
				order.Fields = append(order.Fields, by[i].Field)
			}
			got := table.sort(t, job, order, byOrigin(t, job))
			if !order.Curve {
				slices.SortStableFunc(table.want, func(a, b []any) (c int) {
					for _, column := range by {
						c = cmp.Or(c, column.compare(a, b))
					}
					return c
				})
				requireRows(t, table.want, got)
			}
		})
	}
}

// Sorted by either column alone, all 16 parts would hold the other's median.
func TestCurvesClusterEveryType(t *testing.T) {
	const rows, parts = 2048, 16
	for i, typ := range primitives {
		t.Run(typ.String(), func(t *testing.T) {
			g := newGenerator(uint64(i))
			d := new(disk)
			g.distinct = 1 << 40
			g.nulls = 20
			fields := []iceberg.NestedField{field(1, "a", typ), field(2, "url", types.String)}
			data := g.rows(fields, rows)
			for _, row := range data {
				row[1] = "https://example.com/a/long/shared/prefix/" + strconv.Itoa(g.IntN(1e6))
			}
			file, _ := write(t, fields, nil, data)
			job := d.job(t, fields, nil, d.source(file, rows))
			sorted := d.sort(t, job, Order{Fields: []sorting.Field{{ID: 1}, {ID: 2}}, Curve: true, Hilbert: i%2 == 0}, byOrigin(t, job))
			for _, c := range sortColumns(fields, nil) {
				slices.SortFunc(data, c.compare)
				median := data[rows/2]
				hits := 0
				for part := range slices.Chunk(sorted, rows/parts) {
					if c.compare(slices.MinFunc(part, c.compare), median) <= 0 && c.compare(median, slices.MaxFunc(part, c.compare)) <= 0 {
						hits++
					}
				}
				require.LessOrEqual(t, hits, 12, "column %d", c.ID)
			}
		})
	}
}

func TestSortSpillsAndLeavesNothing(t *testing.T) {
	const rows, limit = 60_000, 128 << 10
	d := new(disk)
	fields := []iceberg.NestedField{required(1, "n", types.Int64), field(2, "text", types.String)}
	var data [][]any
	for i := range int64(rows) {
		data = append(data, []any{i * 7919 % rows, strconv.FormatInt(i*i*i, 7)})
	}
	file, _ := write(t, fields, iceberg.Properties{"write.parquet.compression-codec": "uncompressed"}, data)
	require.Greater(t, len(file), 10*limit)
	job := d.job(t, fields, iceberg.Properties{"write.parquet.compression-codec": "snappy"}, d.source(file, rows))
	job.Budget = budget.New(limit, 2)
	order := Order{Fields: []sorting.Field{{ID: 1}}, Growth: 1}
	dir := t.TempDir()

	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	_, _, err := Sort(t.Context(), job, order)
	require.ErrorContains(t, err, "spill to "+dir)
	require.NotErrorIs(t, err, os.ErrNotExist, "which would blame an input")

	// The spill has no name while it is in use, so a kill leaves nothing.
	t.Setenv("TMPDIR", dir)
	ctx, cancel := context.WithCancel(t.Context())
	names := []os.DirEntry{nil}
	order.Placed = func([]uint64) (err error) {
		cancel()
		names, err = os.ReadDir(dir)
		return err
	}
	_, _, err = Sort(ctx, job, order)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, names)

	for i, row := range d.sort(t, job, order, byOrigin(t, job)) {
		require.Equal(t, int64(i), row[0])
	}
}

// The first runs hold codes and no NULL, and the later ones neither.
func TestSortMergesRunsOfEveryForm(t *testing.T) {
	const rows = 12_000
	list := &iceberg.ListType{ElementID: 5, Element: types.String}
	fields := []iceberg.NestedField{required(1, "key", types.Int32), field(2, "n", types.Int64), field(3, "text", types.String), field(4, "list", list)}
	var data [][]any
	for i := range rows {
		text := strconv.Itoa(i % 10)
		row := []any{int32(i * 7919 % 101), int64(i % 10), text, []any{text, nil, "x"}[:i%4]}
		if i > rows/2 {
			row[1] = int64(i)
			row[2] = strconv.Itoa(i)
			row[3] = []any{strconv.Itoa(i)}
			row[1+i%3] = nil
		}
		data = append(data, row)
	}
	file, _ := write(t, fields, parquetProps("page-row-limit", "500"), data)
	slices.SortStableFunc(data, sortColumn{path: []int{0}}.compare)
	for _, limit := range []int64{1 << 19, 1 << 22} {
		d := new(disk)
		job := d.job(t, fields, nil, d.source(file, rows))
		job.Budget = budget.New(limit, 2)
		requireRows(t, data, d.sort(t, job, Order{Fields: []sorting.Field{{ID: 1}}}, byOrigin(t, job)))
	}
}

func TestSortKeepsToTheTargetAfterABadGuess(t *testing.T) {
	const rows, target = 4000, 100_000
	d := new(disk)
	fields := []iceberg.NestedField{required(1, "text", types.String)}
	var data [][]any
	for i := range rows {
		data = append(data, []any{strings.Repeat("x", 100) + strconv.Itoa(i)})
	}
	file, _ := write(t, fields, parquetProps("compression-codec", "zstd"), data)
	require.Less(t, len(file), target/4)
	job := d.job(t, fields, parquetProps("compression-codec", "uncompressed"), d.source(file, rows))
	job.TargetSize = target
	job.MaxSize = target * 3 / 2
	d.sort(t, job, Order{Fields: []sorting.Field{{ID: 1}}}, byOrigin(t, job))
	for _, out := range d.outputs {
		require.LessOrEqual(t, int64(out.Len()), job.MaxSize)
	}
}

func TestBlocksStaySmallWhenRowsGrow(t *testing.T) {
	const limit, large = 1 << 20, 100_000
	d := new(disk)
	fields := []iceberg.NestedField{field(1, "text", types.String)}
	data := slices.Repeat([][]any{{"small"}}, 10_000)
	data = append(data, slices.Repeat([][]any{{strings.Repeat("x", large)}}, 100)...)
	file, _ := write(t, fields, nil, data)
	j := &sortJob{Job: d.job(t, fields, nil, d.source(file, len(data))), firstOrigins: []uint64{0}, memory: limit, readerMemory: limit, readers: 1}
	l, err := outputLayout(j.Schema, &j.Options)
	require.NoError(t, err)
	var rows, most int
	pass := readPass{job: j, layout: l}
	pass.prepare = func(_ context.Context, r *blockReader) {
		r.blockBytes = func() int64 { return limit }
		r.emit = func(columns []column.Vector, origins []uint64) error {
			rows += len(origins)
			most = max(most, columns[0].Size())
			return nil
		}
	}
	_, err = pass.run(t.Context())
	require.NoError(t, err)
	require.Len(t, data, rows)
	require.Less(t, most, 2*limit)
}

// The leaves' dictionaries come to several times the reader's memory.
func TestWideRowGroupsAreShelved(t *testing.T) {
	const columns, rows, memory = 20, 1500, 128 << 10
	d := new(disk)
	fields := []iceberg.NestedField{required(1, "key", types.Int32)}
	for id := 2; id <= columns; id += 2 {
		list := &iceberg.ListType{ElementID: 100 + id, Element: types.String}
		fields = append(fields, field(id, "s"+strconv.Itoa(id), types.String), field(id+1, "l"+strconv.Itoa(id), list))
	}
	var data [][]any
	for i := range rows {
		row := []any{int32(i * 7919 % rows)}
		for c := range columns / 2 {
			text := strings.Repeat("x", 40) + strconv.Itoa((i+c)%400)
			row = append(row, []any{text, text, nil}[i%3], []any{text, nil, "y"}[:(i+c)%4])
		}
		data = append(data, row)
	}
	file, _ := write(t, fields, parquetProps("page-row-limit", "600"), data)
	job := d.job(t, fields, nil, deleting(d.source(file, rows), 0, 599, 600, rows-1))
	j := &sortJob{Job: job, firstOrigins: []uint64{0}, memory: 2 * memory, readerMemory: memory, readers: 1}
	l, err := outputLayout(j.Schema, &j.Options)
	require.NoError(t, err)
	var most, spilled int
	pass := readPass{job: j, layout: l}
	pass.prepare = func(_ context.Context, r *blockReader) {
		r.blockBytes = func() int64 { return memory }
		r.emit = func([]column.Vector, []uint64) error {
			var held int
			for i := range r.leaves {
				held += r.leaves[i].scanner.decoder.Memory()
				spilled += len(r.leaves[i].segments)
			}
			most = max(most, held)
			return nil
		}
	}
	_, err = pass.run(t.Context())
	require.NoError(t, err)
	require.Positive(t, spilled)
	require.Less(t, most, memory)

	job.Budget = budget.New(4*memory, 2)
	require.True(t, slices.IsSortedFunc(d.sort(t, job, Order{Fields: []sorting.Field{{ID: 1}}}, byOrigin(t, job)), sortColumn{path: []int{0}}.compare))
}

// A sample of all 200,000 rows would hold next to none of those that survive.
func TestCurveSamplesTheSurvivors(t *testing.T) {
	const rows, side = 200_000, 16
	d := new(disk)
	fields := []iceberg.NestedField{required(1, "x", types.Int32), required(2, "y", types.Int32)}
	data := slices.Repeat([][]any{{int32(0), int32(0)}}, rows)
	live := map[uint64][]any{}
	for i := range int32(side * side) {
		data[i] = []any{i % side, i / side}
		live[uint64(i)] = data[i]
	}
	file, _ := write(t, fields, nil, data)
	src := d.source(file, rows)
	src.DeletedRows = rows - side*side
	src.Deleted = func(context.Context) (*roaring64.Bitmap, error) {
		return roaring64.FlipInt(roaring64.New(), side*side, rows), nil
	}
	job := d.job(t, fields, nil, src)
	job.Budget = budget.New(4<<20, 2)
	for square := range slices.Chunk(d.sort(t, job, Order{Fields: []sorting.Field{{ID: 1}, {ID: 2}}, Curve: true}, live), 4) {
		for _, row := range square {
			require.Equal(t, []int32{square[0][0].(int32) / 2, square[0][1].(int32) / 2}, []int32{row[0].(int32) / 2, row[1].(int32) / 2})
		}
	}
}
