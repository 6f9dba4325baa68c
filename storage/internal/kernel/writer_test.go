package kernel

import (
	"bytes"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
)

func newWriter(t *testing.T, w io.Writer, fields []iceberg.NestedField, props iceberg.Properties) *Writer {
	t.Helper()
	schema := iceberg.NewSchema(0, fields...)
	opts, err := DataOptions(props, schema, nil)
	require.NoError(t, err)
	writer, err := NewWriter(w, schema, opts)
	require.NoError(t, err)
	return writer
}

func TestRejectedRowLeavesNoTrace(t *testing.T) {
	fields := []iceberg.NestedField{
		required(1, "s", types.String), field(2, "l", &iceberg.ListType{ElementID: 5, Element: iceberg.FixedTypeOf(1), ElementRequired: true}),
		field(3, "d", iceberg.DecimalTypeOf(3, 1)), field(4, "t", types.Time),
	}
	one := []any{[]byte{1}}
	var buf bytes.Buffer
	w := newWriter(t, &buf, fields, nil)
	var want [][]any
	for _, bad := range [][]any{
		{"too few"},
		{nil, one, nil, nil},
		{int64(1), one, nil, nil},
		{"\xff", one, nil, nil},
		{"x", "not a list", nil, nil},
		{"x", []any{[]byte{1}, nil}, nil, nil},
		{"x", []any{[]byte{1}, []byte{1, 2}}, nil, nil},
		{"x", one, iceberg.Decimal{Val: decimal128.FromI64(1000), Scale: 1}, nil},
		{"x", one, iceberg.Decimal{Val: decimal128.FromI64(1), Scale: 2}, nil},
		{"x", one, nil, iceberg.Time(-1)},
	} {
		require.ErrorIs(t, w.Write(bad), fault.ErrInvalid, "%v", bad)
		want = append(want, []any{"good", one, nil, iceberg.Time(len(want))})
		require.NoError(t, w.Write(want[len(want)-1]))
	}
	out, err := w.Close()
	require.NoError(t, err)
	checkFile(t, buf.Bytes(), out, fields, want)
	require.ErrorIs(t, w.Write(want[0]), errClosed)
}

func TestWriterMemoryFollowsItsRows(t *testing.T) {
	w := newWriter(t, io.Discard, eventFields, parquetProps("row-group-size-bytes", "200000"))
	require.Zero(t, w.Buffered())
	var most int64
	for _, row := range events(1, 100_000) {
		if err := w.Write(row); err != nil {
			t.Fatal(err)
		}
		most = max(most, w.Buffered())
	}
	require.Greater(t, most, int64(150_000))
	require.Less(t, most, int64(4<<20))
	estimate := w.Size()
	out, err := w.Close()
	require.NoError(t, err)
	require.InEpsilon(t, out.Size, estimate, 0.2)
}

func TestNamesAndDecimalsFollowJava(t *testing.T) {
	file, _ := write(t, []iceberg.NestedField{
		field(1, "1st col", iceberg.DecimalTypeOf(9, 0)), field(2, "é.b", iceberg.DecimalTypeOf(18, 0)),
		field(3, "😀", iceberg.DecimalTypeOf(19, 0)), field(4, "_ok", iceberg.DecimalTypeOf(38, 0)),
	}, nil, nil)
	var got [][]any
	for _, e := range openParquet(t, file).Metadata().Schema[1:] {
		got = append(got, []any{e.Name, e.Type.V, int(e.TypeLength.V)})
	}
	require.Equal(t, [][]any{
		{"_1st_x20col", format.Int32, 0}, {"é_x2Eb", format.Int64, 0},
		{"_xD83D_xDE00", format.FixedLenByteArray, 9}, {"_ok", format.FixedLenByteArray, 16},
	}, got)
}

func TestBoundsAtTheEdges(t *testing.T) {
	pad := strings.Repeat("a", 14)
	negativeZero := math.Copysign(0, -1)
	decimal := func(n int64) any { return iceberg.Decimal{Val: decimal128.FromI64(n)} }
	for name, c := range map[string]struct {
		typ          iceberg.Type
		values       []any
		lower, upper string
	}{
		"last character": {types.String, []any{pad + "é\U0010ffffz"}, pad + "é\U0010ffff", pad + "ê"},
		"surrogates":     {types.String, []any{pad + "a\ud7ffz"}, pad + "a\ud7ff", pad + "a\ue000"},
		"no upper bound": {types.Binary, []any{bytes.Repeat([]byte{0xff}, 17)}, strings.Repeat("\xff", 16), ""},
		"unsigned bytes": {types.Binary, []any{[]byte{0x80}, []byte{0x7f}}, "\x7f", "\x80"},
		"zeros and NaN":  {types.Float32, []any{float32(math.NaN()), float32(0), float32(negativeZero)}, "\x00\x00\x00\x80", "\x00\x00\x00\x00"},
		"wide decimals":  {iceberg.DecimalTypeOf(30, 0), []any{decimal(128), decimal(-128)}, "\x80", "\x00\x80"},
	} {
		t.Run(name, func(t *testing.T) {
			var rows [][]any
			for _, v := range c.values {
				rows = append(rows, []any{v})
			}
			_, out := write(t, []iceberg.NestedField{field(1, "x", c.typ)}, nil, rows)
			require.Equal(t, c.lower, string(out.Metrics.Lower[1]))
			require.Equal(t, c.upper, string(out.Metrics.Upper[1]))
		})
	}
}
