package kernel

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/value"
)

// sort runs a job, checks that the outputs hold the rows that it says it placed
// there, and returns those. rows are the live ones by origin.
func (d *disk) sort(t *testing.T, job Job, order Order, rows map[uint64][]any) (sorted [][]any) {
	t.Helper()
	placed := map[uint64]bool{}
	order.Growth, order.Placed = 1, func(origins []uint64) error {
		for _, origin := range origins {
			placed[origin], sorted = true, append(sorted, rows[origin])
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
	all, first := map[uint64][]any{}, int64(0)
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
	a, b := value.At(x, c.path), value.At(y, c.path)
	if a == nil || b == nil {
		return flag((a == nil) == c.NullsLast) - flag((b == nil) == c.NullsLast)
	}
	if c.Descending {
		a, b = b, a
	}
	return cmp.Or(flag(value.IsNaN(a))-flag(value.IsNaN(b)), value.Compare(a, b))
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
				by[i].Descending, by[i].NullsLast = table.oneIn(2), table.oneIn(2)
				order.Fields = append(order.Fields, by[i].Field)
			}
			if got := table.sort(t, job, order, byOrigin(t, job)); !order.Curve {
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
			g, d := newGenerator(uint64(i)), new(disk)
			g.distinct, g.nulls = 1<<40, 20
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
				median, hits := data[rows/2], 0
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
	d, fields := new(disk), []iceberg.NestedField{required(1, "n", types.Int64), field(2, "text", types.String)}
	var data [][]any
	for i := range int64(rows) {
		data = append(data, []any{i * 7919 % rows, strconv.FormatInt(i*i*i, 7)})
	}
	file, _ := write(t, fields, iceberg.Properties{"write.parquet.compression-codec": "uncompressed"}, data)
	require.Greater(t, len(file), 10*limit)
	job := d.job(t, fields, iceberg.Properties{"write.parquet.compression-codec": "snappy"}, d.source(file, rows))
	job.Budget = budget.New(limit, 2)
	order, dir := Order{Fields: []sorting.Field{{ID: 1}}, Growth: 1}, t.TempDir()

	t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
	_, _, err := Sort(t.Context(), job, order)
	require.ErrorContains(t, err, "spill a sort to "+dir)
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
