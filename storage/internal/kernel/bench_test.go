package kernel

import (
	"context"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
)

// orderLines returns rows with the kinds of column that TPC-H's lineitem has.
func orderLines(n int) ([]iceberg.NestedField, [][]any) {
	money := iceberg.DecimalTypeOf(15, 2)
	fields := []iceberg.NestedField{
		field(1, "order", types.Int64), field(2, "part", types.Int64), field(3, "supplier", types.Int64),
		field(4, "quantity", money), field(5, "price", money), field(6, "shipped", types.Date),
		field(7, "received", types.Date), field(8, "mode", types.String), field(9, "comment", types.String),
	}
	g := newGenerator(1)
	words := strings.Fields("quick final regular ironic pending bold deposits packages accounts requests sleep wake above the")
	cents := func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(g.Int64N(n)), Scale: 2} }
	rows := make([][]any, n)
	for i := range rows {
		rows[i] = []any{
			int64(i / 4), g.Int64N(200_000), g.Int64N(10_000), cents(50), cents(1e7), iceberg.Date(g.IntN(2500)), iceberg.Date(g.IntN(2500)),
			pick(g, "AIR", "RAIL", "SHIP", "TRUCK"), pick(g, words...) + " " + pick(g, words...) + " " + pick(g, words...) + " " + pick(g, words...),
		}
	}
	return fields, rows
}

func BenchmarkRewrite(b *testing.B) {
	fields, rows := orderLines(600_000)
	props := parquetProps("compression-codec", "zstd")
	for _, c := range []struct {
		name              string
		rows, deleteEvery int
	}{{"small files", 4000, 0}, {"big files", 200_000, 0}, {"deletes", 100_000, 20}} {
		b.Run(c.name, func(b *testing.B) {
			var d disk
			job := d.job(b, fields, props)
			job.Budget = budget.New(1<<30, runtime.GOMAXPROCS(0))
			job.Create = func(context.Context) (io.WriteCloser, error) { return failingOutput{}, nil }
			var deleted []uint64
			for pos := 0; c.deleteEvery > 0 && pos < c.rows; pos += c.deleteEvery {
				deleted = append(deleted, uint64(pos))
			}
			var size int64
			for part := range slices.Chunk(rows, c.rows) {
				file, _ := write(b, fields, props, part)
				job.Inputs = append(job.Inputs, deleting(d.source(file, len(part)), deleted...))
				size += int64(len(file))
			}
			b.SetBytes(size)
			for b.Loop() {
				outputs, _, err := Rewrite(b.Context(), job)
				require.NoError(b, err)
				b.ReportMetric(float64(outputs[0].Size)/float64(size), "out/in")
			}
		})
	}
}
