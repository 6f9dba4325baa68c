package kernel

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"testing"

	arrowpq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// splitFooter returns a file's bytes before its footer, and its footer's.
func splitFooter(file []byte) (body, footer []byte) {
	start := len(file) - trailerBytes - int(le.Uint32(file[len(file)-trailerBytes:]))
	return file[:start], file[start : len(file)-trailerBytes]
}

func joinFooter(body, footer []byte) []byte {
	return slices.Concat(body, footer, le.AppendUint32(nil, uint32(len(footer))), []byte(meta.Magic))
}

func editFooter(t testing.TB, file []byte, edit func(*meta.Footer)) []byte {
	t.Helper()
	body, encoded := splitFooter(file)
	var footer meta.Footer
	_, err := meta.Decode(encoded, &footer)
	require.NoError(t, err)
	edit(&footer)
	encoded, err = meta.Encode(&footer)
	require.NoError(t, err)
	return joinFooter(body, encoded)
}

// everyPath gives the properties under which events take each path.
var everyPath = map[string]iceberg.Properties{
	"spliced":   parquetProps("row-group-size-bytes", "30000"),
	"copied":    parquetProps("page-row-limit", "2000", "dict-encoding-enabled.column.id", "false"),
	"reencoded": parquetProps("compression-codec", "uncompressed"),
}

func TestDamageIsNamedOnEveryPath(t *testing.T) {
	const rows = 2000
	file, _ := write(t, eventFields, parquetProps(), events(7, rows))
	chunk := func(i int, edit func(*meta.Column)) []byte {
		return editFooter(t, file, func(f *meta.Footer) { edit(&f.Groups[0].Chunks[i].Column) })
	}
	flip := func(at int) []byte {
		b := slices.Clone(file)
		b[at] ^= 0x40
		return b
	}
	body, _ := splitFooter(file)
	for name, c := range map[string]struct {
		file       []byte
		size, rows int64 // added to what the manifest says
	}{
		"empty":             {file: nil},
		"truncated":         {file: file[:len(file)/2]},
		"shorter than said": {file: file, size: 1},
		"longer than said":  {file: file, size: -1},
		"other row count":   {file: file, rows: 1},
		"bad first magic":   {file: flip(0)},
		"bad CRC":           {file: flip(1000)},
		"huge footer":       {file: flip(len(file) - 5)},
		"bottomless footer": {file: joinFooter(body, bytes.Repeat([]byte{0x1c}, 1<<20))},
		"chunk past end":    {file: chunk(0, func(c *meta.Column) { c.Size = 1 << 60 })},
		"chunk cut short":   {file: chunk(0, func(c *meta.Column) { c.Size-- })},
		"too many values":   {file: chunk(0, func(c *meta.Column) { c.Entries++ })},
		"too few values":    {file: chunk(2, func(c *meta.Column) { c.Entries-- })},
		"other type":        {file: chunk(0, func(c *meta.Column) { c.Type = format.Double })},
		"missing chunk":     {file: editFooter(t, file, func(f *meta.Footer) { f.Groups[0].Chunks = f.Groups[0].Chunks[1:] })},
		"schema cut short":  {file: editFooter(t, file, func(f *meta.Footer) { f.Schema = f.Schema[:2] })},
		"rows that slip":    {file: editFooter(t, file, func(f *meta.Footer) { f.Rows--; f.Groups[0].Rows-- }), rows: -1},
	} {
		t.Run(name, func(t *testing.T) {
			var d disk
			src := d.source(c.file, rows)
			src.Size += c.size
			src.Rows += c.rows
			_, _, err := read(t.Context(), src, eventFields)
			require.ErrorIs(t, err, fault.ErrDamaged)
			for path, props := range everyPath {
				_, _, err := Rewrite(t.Context(), d.job(t, eventFields, props, src))
				require.ErrorIs(t, err, fault.ErrDamaged, path)
				require.ErrorContains(t, err, src.Path)
			}
			require.Zero(t, d.open.Load())
		})
	}
	for path, props := range everyPath {
		var d disk
		_, paths, err := Rewrite(t.Context(), d.job(t, eventFields, props, d.source(file, rows)))
		require.NoError(t, err)
		require.Contains(t, paths.taken(), path)
	}
}

func TestDoubtfulStatisticsAreNotCopied(t *testing.T) {
	fields := []iceberg.NestedField{field(1, "s", types.String), field(2, "d", types.Float64), field(3, "n", iceberg.DecimalTypeOf(30, 2))}
	rows := newGenerator(8).rows(fields, 500)
	file, _ := write(t, fields, parquetProps(), rows)
	narrow := func(s *meta.Statistics) { s.Max = s.Min }
	for name, edit := range map[string]func(*meta.Footer, int, *meta.Statistics){
		"no null count":   func(_ *meta.Footer, _ int, s *meta.Statistics) { s.Nulls.Reset() },
		"no bounds":       func(_ *meta.Footer, _ int, s *meta.Statistics) { s.Min.Reset(); s.Max.Reset() },
		"empty bounds":    func(_ *meta.Footer, _ int, s *meta.Statistics) { s.Min.Set([]byte{}); s.Max.Set([]byte{}) },
		"swapped bounds":  func(_ *meta.Footer, _ int, s *meta.Statistics) { s.Min, s.Max = s.Max, s.Min },
		"no column order": func(f *meta.Footer, _ int, s *meta.Statistics) { f.ColumnOrders = nil; narrow(s) },
		"another writer": func(f *meta.Footer, _ int, s *meta.Statistics) {
			f.CreatedBy = "other"
			s.Nulls.Set(0)
			narrow(s)
		},
	} {
		t.Run(name, func(t *testing.T) {
			edited := editFooter(t, file, func(f *meta.Footer) {
				for i := range f.Groups[0].Chunks {
					c := &f.Groups[0].Chunks[i]
					c.ColumnIndexOffset = 0
					edit(f, i, &c.Column.Statistics.V)
				}
			})
			var d disk
			_, paths := d.rewrite(t, d.job(t, fields, parquetProps("row-group-size-bytes", "25000"), d.source(edited, len(rows))), rows)
			require.Equal(t, []string{"spliced"}, paths.taken())
		})
	}
}

func TestUnsupportedFilesAreRefused(t *testing.T) {
	file, _ := write(t, eventFields, nil, events(9, 3))
	key := arrowpq.NewFileEncryptionProperties("0123456789abcdef")
	plain := arrowpq.NewFileEncryptionProperties("0123456789abcdef", arrowpq.WithPlaintextFooter())
	for reason, file := range map[string][]byte{
		"is encrypted":         writeArrow(t, eventFields, events(9, 3), arrowpq.WithEncryptionProperties(key)),
		"read encrypted files": writeArrow(t, eventFields, events(9, 3), arrowpq.WithEncryptionProperties(plain)),
		"LZO":                  editFooter(t, file, func(f *meta.Footer) { f.Groups[0].Chunks[0].Column.Codec = format.LZO }),
		"in another file":      editFooter(t, file, func(f *meta.Footer) { f.Groups[0].Chunks[0].FilePath = "other" }),
	} {
		var d disk
		_, _, err := Rewrite(t.Context(), d.job(t, eventFields, nil, d.source(file, 3)))
		require.ErrorIs(t, err, fault.ErrUnsupported)
		require.ErrorContains(t, err, reason)
	}
}

const fuzzRows = 40

var fuzzFields = append(slices.Clone(eventFields),
	field(5, "flag", types.Bool), field(6, "price", iceberg.DecimalTypeOf(12, 2)), field(7, "ratio", types.Float64),
	field(8, "attrs", &iceberg.MapType{KeyID: 9, KeyType: types.String, ValueID: 10, ValueType: &iceberg.StructType{
		FieldList: []iceberg.NestedField{field(11, "a", types.Int32), field(12, "b", types.Binary)},
	}}))

// fuzzSeeds mostly lack CRCs and compression, so that changes reach the decoders.
func fuzzSeeds(t testing.TB) [][]byte {
	rows := newGenerator(10).rows(fuzzFields, fuzzRows)
	own, _ := write(t, fuzzFields, parquetProps("compression-codec", "uncompressed", "page-row-limit", "15", "bloom-filter-enabled.column.id", "true"), rows)
	files := [][]byte{
		own,
		writeArrow(t, fuzzFields, rows, arrowpq.WithPageIndexEnabled(true), arrowpq.WithBatchSize(15), arrowpq.WithDataPageSize(1)),
		writeArrow(t, fuzzFields, rows, arrowpq.WithDataPageVersion(arrowpq.DataPageV2), arrowpq.WithDictionaryDefault(false),
			arrowpq.WithEncodingFor("id", arrowpq.Encodings.DeltaBinaryPacked), arrowpq.WithEncodingFor("kind", arrowpq.Encodings.DeltaByteArray),
			arrowpq.WithEncodingFor("flag", arrowpq.Encodings.RLE), arrowpq.WithEncodingFor("ratio", arrowpq.Encodings.ByteStreamSplit)),
	}
	for _, name := range slices.Sorted(maps.Keys(arrowCodecs)) {
		files = append(files, writeArrow(t, fuzzFields, rows, arrowpq.WithCompression(arrowCodecs[name])))
	}
	return files
}

// survive gives a file to the reader and to each path of Rewrite, which must
// succeed or blame the file, in little memory.
func survive(t *testing.T, file []byte) {
	var d disk
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	src := d.source(file, fuzzRows)
	_, _, err := read(context.Background(), src, fuzzFields)
	errs := []error{err}
	for _, props := range [][]string{
		{"row-group-size-bytes", "8000", "bloom-filter-enabled.column.id", "true"},
		{"page-row-limit", "15", "dict-size-bytes", "1"},
	} {
		job := d.job(t, fuzzFields, parquetProps(append(props, "compression-codec", "uncompressed")...), src, deleting(src, 3, 20))
		_, _, err := Rewrite(context.Background(), job)
		errs = append(errs, err)
	}
	for _, err := range errs {
		if err != nil && !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrUnsupported) {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20))
	require.Zero(t, d.open.Load())
}

func FuzzFooter(f *testing.F) {
	var bodies [][]byte
	for i, file := range fuzzSeeds(f) {
		body, footer := splitFooter(file)
		bodies = append(bodies, body)
		f.Add(uint(i), footer)
	}
	f.Fuzz(func(t *testing.T, i uint, footer []byte) { survive(t, joinFooter(bodies[i%uint(len(bodies))], footer)) })
}

func FuzzPages(f *testing.F) {
	files := fuzzSeeds(f)
	for i := range files {
		f.Add(uint(i), uint(20+97*i), []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, i, offset uint, patch []byte) {
		file := slices.Clone(files[i%uint(len(files))])
		body, _ := splitFooter(file)
		copy(body[offset%uint(len(body)):], patch)
		survive(t, file)
	})
}

func TestRandomDamageIsSurvived(t *testing.T) {
	g := newGenerator(11)
	files := fuzzSeeds(t)
	for range 5 * *seeds {
		file := slices.Clone(pick(g, files...))
		for range 1 + g.IntN(3) {
			at := g.IntN(len(file))
			file[at] = pick(g, 0, 0xff, file[at]+1, file[at]-2, byte(g.Uint32()))
		}
		survive(t, file)
	}
}
