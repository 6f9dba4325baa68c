package manifest

import (
	"fmt"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/partition"
)

func TestStatisticsSurviveAManifest(t *testing.T) {
	ids := rapid.OneOf(rapid.IntRange(1, 70), rapid.IntRange(1, 2147483646))
	counts := rapid.OneOf(rapid.Just(map[int]int64(nil)), rapid.MapOf(ids, rapid.Int64()))
	bound := rapid.Map(rapid.IntRange(0, 130), func(n int) []byte { return fmt.Appendf(nil, "%0200d", n)[200-n:] })
	bounds := rapid.OneOf(rapid.Just(map[int][]byte(nil)), rapid.MapOf(ids, bound))
	anyMetrics := rapid.Custom(func(t *rapid.T) Metrics {
		return Metrics{
			counts.Draw(t, "sizes"), counts.Draw(t, "values"), counts.Draw(t, "nulls"), counts.Draw(t, "nans"),
			bounds.Draw(t, "lower"), bounds.Draw(t, "upper"),
		}
	})
	count := func(m map[int]int64, id int) Count {
		n, known := m[id]
		return Count{N: n, Known: known}
	}

	seeded.Check(t, 100, func(t *rapid.T) {
		files := rapid.SliceOfN(anyMetrics, 1, 4).Draw(t, "files")
		spec := &partition.Spec{}
		part, err := spec.Tuple(nil)
		require.NoError(t, err)
		w, err := NewWriter(2, iceberg.NewSchema(0), spec, false, 1)
		require.NoError(t, err)
		for _, m := range files {
			require.NoError(t, add(w, &Entry{Path: "f", Stats: m.Encode()}, part))
		}
		file, listed, err := w.Finish("m.avro")
		require.NoError(t, err)

		entries, err := readAll(file, listed)
		require.NoError(t, err)
		for i, m := range files {
			require.Equal(t, m, entries[i].Stats.Metrics())
			for id := range 70 {
				want := Column{
					count(m.ColumnSizes, id), count(m.ValueCounts, id), count(m.NullCounts, id), count(m.NaNCounts, id),
					m.Lower[id], m.Upper[id],
				}
				require.Equal(t, want, entries[i].Stats.Column(id))
			}
		}
	})
}

func TestStatisticsInAnotherOrderAndShape(t *testing.T) {
	nullableCounts := listOf(1, record("kv", required("key", 119, intType), optional("value", 120, longType)))
	file := record("file",
		required("upper", upperID, mapOf(129, bytesType)),
		required("lower", lowerID, mapOf(126, longType)),
		required("values", valueCountsID, nullableCounts),
		required("path", pathID, stringType), required("rows", rowsID, longType), required("size", sizeID, longType))
	var out avro.Writer
	out.Start(record("entry", required("status", statusID, intType), required("file", dataFileID, file)), nil)
	numbers := func(all ...int64) {
		for _, n := range all {
			out.Long(n)
		}
	}
	numbers(int64(Added))
	numbers(-1, 3, 7) // The upper bounds are a run that gives its size.
	out.String("z")
	numbers(0)
	numbers(1, 7, 5, 0)          // The lower bound has the wrong type.
	numbers(2, 7, 1, 9, 8, 0, 0) // Column 7 has 9 values, and the count of column 8 is null.
	out.String("f")
	numbers(9, 100)
	out.EndRecord()

	entries, err := readAll(out.Finish(), Manifest{})
	require.NoError(t, err)
	want := Metrics{ValueCounts: map[int]int64{7: 9}, Upper: map[int][]byte{7: []byte("z")}}
	require.Equal(t, want, entries[0].Stats.Metrics())
}
