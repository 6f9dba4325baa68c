package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// doubles encodes coordinates as both WKB and a manifest's bounds have them.
func doubles(values ...float64) (b []byte) {
	for _, v := range values {
		b = le.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func wkbPoint(x, y float64) []byte { return append([]byte{1, 1, 0, 0, 0}, doubles(x, y)...) }

func wkbEdge(x1, y1, x2, y2 float64) []byte {
	return append([]byte{1, 2, 0, 0, 0, 2, 0, 0, 0}, doubles(x1, y1, x2, y2)...)
}

// askForBounds has the property by which the column g gets bounds although no input has any.
var askForBounds = iceberg.Properties{"write.metadata.metrics.column.g": "full"}

// rewriteToOne returns the one file that inputs become, and checks its rows.
func rewriteToOne(
	t *testing.T, d *disk, fields []iceberg.NestedField, want [][]any, inputs ...Source,
) (meta.Footer, Metrics, Paths) {
	t.Helper()
	outputs, paths, err := Rewrite(t.Context(), d.job(t, fields, nil, inputs...))
	require.NoError(t, err)
	require.Len(t, outputs, 1)
	file := d.outputs[len(d.outputs)-1].Bytes()
	got, _, err := read(t.Context(), d.source(file, len(want)), fields)
	require.NoError(t, err)
	requireRows(t, want, got)

	var footer meta.Footer
	_, stored := splitFooter(file)
	_, err = meta.Decode(stored, &footer)
	require.NoError(t, err)
	return footer, outputs[0].Metrics, paths
}

func TestGeometriesAreCopiedAndBounded(t *testing.T) {
	mercator, err := iceberg.GeometryTypeOf("EPSG:3857")
	require.NoError(t, err)
	fields := []iceberg.NestedField{field(1, "g", mercator)}
	random := rand.New(rand.NewPCG(1, 2))
	rows := [][]any{{wkbPoint(-999, 999)}, {nil}, {wkbEdge(-3, 0, 0, 700)}}
	for range 30_000 {
		rows = append(rows, []any{wkbPoint(random.Float64(), random.Float64())})
	}
	rows = append(rows, []any{wkbPoint(500, -4)}) // This one lies in a page that is copied.

	var d disk
	first, _ := write(t, fields, nil, rows[:10_000])
	second, bounded := write(t, fields, askForBounds, rows[10_000:25_000])
	third, unbounded := write(t, fields, nil, rows[25_000:])
	require.Empty(t, unbounded.Metrics.Lower)
	last := d.source(third, len(rows)-25_000)
	last.Metrics = func() Metrics { return unbounded.Metrics }
	_, metrics, _ := rewriteToOne(t, &d, fields, rows[25_000:], last)
	require.Empty(t, metrics.Lower, "a rewrite wrote a table's first bounds")

	middle := d.source(second, 15_000)
	middle.Metrics = func() Metrics { return bounded.Metrics }
	footer, metrics, paths := rewriteToOne(t, &d, fields, rows[1:],
		deleting(d.source(first, 10_000), 0), middle, last)

	require.Positive(t, paths.Copied)
	require.Equal(t, doubles(-3, -4), metrics.Lower[1])
	require.Equal(t, doubles(500, 700), metrics.Upper[1])
	require.EqualValues(t, 1, metrics.NullCounts[1])
	require.Equal(t, &format.GeometryType{CRS: "EPSG:3857"}, footer.Schema[1].Logical.Value)

	chunk := footer.Groups[0].Chunks[0]
	require.Equal(t, format.BoundingBox{XMin: -3, XMax: 500, YMin: -4, YMax: 700}, chunk.Column.Geospatial.V.Box.V)
	require.Equal(t, []int32{1, 2}, chunk.Column.Geospatial.V.Types)
	require.False(t, chunk.Column.Statistics.V.Min.Valid)
	require.Zero(t, chunk.ColumnIndexLength)
}

func TestGeographiesWithEdgesInheritBounds(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "g", iceberg.GeographyType{})}
	rows := [][]any{{wkbEdge(170, 60, -170, 60)}, {wkbPoint(160, 10)}, {nil}}
	for name, c := range map[string]struct{ lower, upper, wantLower, wantUpper []byte }{
		"across the antimeridian": {doubles(170, 60), doubles(-170, 61), doubles(160, 10), doubles(-170, 61)},
		"an input has none":       {},
		"an input's are wrong":    {lower: doubles(170, 20), upper: doubles(-170, 30)},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			var inputs []Source
			for row := range slices.Chunk(rows, 1) {
				file, out := write(t, fields, askForBounds, row)
				if len(inputs) == 0 {
					require.Empty(t, out.Metrics.Lower)
					out.Metrics.Lower[1], out.Metrics.Upper[1] = c.lower, c.upper
				}
				src := d.source(file, 1)
				src.Metrics = func() Metrics { return out.Metrics }
				inputs = append(inputs, src)
			}

			footer, metrics, _ := rewriteToOne(t, &d, fields, rows, inputs...)
			require.Equal(t, c.wantLower, metrics.Lower[1])
			require.Equal(t, c.wantUpper, metrics.Upper[1])
			require.False(t, footer.Groups[0].Chunks[0].Column.Geospatial.V.Box.Valid)
		})
	}
}
