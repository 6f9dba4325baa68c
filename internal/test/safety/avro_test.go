package safety

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

const convertToParquet = "sinter.compaction.convert-to-parquet"

type avroRecord = map[string]any

// writeAvro writes an Avro file, of two records to a block, into an unpartitioned table's folder.
func writeAvro(
	tbl *testkit.Table, content iceberg.ManifestEntryContent, fields string, codec ocf.Codec, records ...avroRecord,
) *iceberg.DataFileBuilder {
	var file bytes.Buffer
	schema := `{"type": "record", "name": "r", "fields": [` + fields + `]}`
	w, err := ocf.NewWriter(&file, avro.MustParse(schema), ocf.WithSchema(schema), ocf.WithBlockCount(2), ocf.WithCodec(codec))
	require.NoError(tbl.T, err)
	for _, r := range records {
		require.NoError(tbl.T, w.Encode(r))
	}
	require.NoError(tbl.T, w.Close())

	path := filepath.Join(tbl.Metadata().Location(), "data", uuid.NewString()+".avro")
	require.NoError(tbl.T, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(tbl.T, os.WriteFile(path, file.Bytes(), 0o666))
	b, err := iceberg.NewDataFileBuilder(
		*iceberg.UnpartitionedSpec, content, path, iceberg.AvroFile, nil, nil, nil, int64(len(records)), int64(file.Len()))
	require.NoError(tbl.T, err)
	return b
}

func commitRows(tbl *testkit.Table, file iceberg.DataFile) {
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddRows(file).Commit(context.Background())
	})
}

const avroID = `{"name": "id", "field-id": 1, "type": ["null", "long"]}`

// insertAvro commits a data file with a row for each id, and returns its path.
func insertAvro(tbl *testkit.Table, ids ...int64) string {
	var records []avroRecord
	for _, id := range ids {
		records = append(records, avroRecord{"id": id})
	}
	file := writeAvro(tbl, iceberg.EntryContentData, avroID, ocf.DeflateCodec(1), records...).Build()
	commitRows(tbl, file)
	return file.FilePath()
}

// avroTable has the rows 2, 4, 6 and 8 in two Avro files and a Parquet file, with Avro deletes of both kinds.
func avroTable(t *testing.T) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2)
	first := insertAvro(tbl, 1, 2, 3, 4)
	insertAvro(tbl, 5, 6)
	tbl.Insert("a", 7, 8)
	const positions = `{"name": "file_path", "field-id": 2147483546, "type": "string"},
		{"name": "pos", "field-id": 2147483545, "type": "long"}`
	tbl.AddDeletes(writeAvro(tbl, iceberg.EntryContentPosDeletes, positions, ocf.SnappyCodec(),
		avroRecord{"file_path": first, "pos": 0}, avroRecord{"file_path": first, "pos": 2}).Build())
	tbl.AddDeletes(writeAvro(tbl, iceberg.EntryContentEqDeletes, avroID, ocf.SnappyCodec(),
		avroRecord{"id": 5}, avroRecord{"id": 7}).EqualityFieldIDs([]int{testkit.IDField}).Build())
	return tbl
}

// requireRead checks the ids that Sinter reads. The other reader of the test kit knows no Avro.
func requireRead(tbl *testkit.Table, want ...int64) {
	var ids []int64
	for _, p := range tbl.Places() {
		ids = append(ids, p.Row.ID())
	}
	require.ElementsMatch(tbl.T, want, ids)
}

func TestAvroIsRewritten(t *testing.T) {
	tbl := avroTable(t)
	tbl.Set("sinter.compaction.verify", "checksum")
	requireRead(tbl, 2, 4, 6, 8)
	tbl.RequireWhole(true)
	restore := tbl.Checkpoint()

	tbl.Compact("minor", "")
	tbl.RequireFiles(3, 3)
	requireRead(tbl, 2, 4, 6, 8)
	restore()

	for tier, files := range map[string]int{"major": 3, "full": 1} {
		tbl.Compact(tier, "")
		tbl.RequireFiles(files, 0)
		tbl.RequireIDs(2, 4, 6, 8)
		restore()
	}

	for _, mode := range []string{"merge-on-read", "copy-on-write"} {
		tbl.SetMode(mode)
		require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), nil, testkit.Without(4)))
		requireRead(tbl, 2, 6, 8)
		restore()
	}
}

// This covers the hazard H13 of safety.md.
func TestAvroTableIsConvertedOnlyOnRequest(t *testing.T) {
	tbl := avroTable(t)
	tbl.Set("write.format.default", "AVRO")
	head := tbl.Head()
	for _, tier := range []string{"minor", "major", "full"} {
		require.Contains(t, fmt.Sprint(tbl.Compact(tier, "").Warnings), convertToParquet, tier)
	}
	tbl.Call("rewrite_data_files", testkit.Options("rewrite-all", "true"))
	tbl.Call("rewrite_position_delete_files", testkit.Options("rewrite-all", "true"))
	require.Equal(t, head, tbl.Head())

	tbl.Insert("a", 9)
	tbl.Insert("a", 10)
	require.EqualValues(t, 2, tbl.Compact("full", "").Replaced, "merging Parquet files converts nothing")

	tbl.Set(convertToParquet, "true")
	tbl.Compact("full", "")
	tbl.RequireFiles(1, 0)
	tbl.RequireIDs(2, 4, 6, 8, 9, 10)
}

func TestWellSizedAvroIsConverted(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Set("sinter.compaction.full.small-file-bytes", "1")
	insertAvro(tbl, 1, 2)
	assess := func() *procedures.Health {
		h, err := procedures.Assess(t.Context(), tbl.Env(), tbl.Load())
		require.NoError(t, err)
		require.Zero(t, h.SmallFiles)
		return h
	}
	require.Empty(t, assess().Due)
	require.Zero(t, tbl.Compact("full", "").Replaced)

	tbl.Set(convertToParquet, "true")
	require.Len(t, assess().Due, 1)
	require.EqualValues(t, 1, tbl.Compact("full", "").Replaced)
	tbl.RequireIDs(1, 2)
	require.Empty(t, assess().Due)
}

func TestDamagedAvroLosesNothing(t *testing.T) {
	lastByte := func(b []byte) []byte { return append(b[:len(b)-1], ^b[len(b)-1]) }
	for _, damage := range []func([]byte) []byte{remove, truncate, lastByte} {
		tbl := avroTable(t)
		dataFiles, deleteFiles := tbl.Files()
		for _, f := range append(dataFiles, deleteFiles...) {
			if f.Format != storage.Avro {
				continue
			}
			mend := spoil(t, f.Path, damage)
			before := tbl.OnDisk()
			_, err := tbl.TryCompact(t.Context(), "full", "")
			require.ErrorContains(t, err, f.Path)
			require.Equal(t, before, tbl.OnDisk())
			require.Contains(t, fmt.Sprint(tbl.AllRows(tbl.Call("check_table", nil))), f.Path)
			mend()
		}
	}
}

type xzCodec struct{}

func (xzCodec) Name() string                      { return "xz" }
func (xzCodec) Close() error                      { return nil }
func (xzCodec) Decompress([]byte) ([]byte, error) { return nil, os.ErrInvalid }

func (xzCodec) Compress(block []byte) ([]byte, error) {
	var packed bytes.Buffer
	w, err := xz.NewWriter(&packed)
	if err != nil {
		return nil, err
	}
	if _, err := w.Write(block); err != nil {
		return nil, err
	}
	err = w.Close()
	return packed.Bytes(), err
}

// The kernel and the checksum each read the file with code of their own, and must agree.
func TestImportedAvroPassesTheChecksum(t *testing.T) {
	w := testkit.New(t)
	tbl := w.Table("t")
	types := iceberg.PrimitiveTypes
	place := func(id int) iceberg.Type {
		return &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: id, Name: "x", Type: types.Float64}}}
	}
	require.NoError(t, w.Catalog.CreateTable(testkit.Quick(), tbl.Name, storage.Definition{
		Schema: iceberg.NewSchema(0,
			iceberg.NestedField{ID: 1, Name: "id", Type: types.Int64},
			iceberg.NestedField{ID: 2, Name: "mood", Type: types.String},
			iceberg.NestedField{ID: 3, Name: "seen", Type: types.TimestampTz},
			iceberg.NestedField{ID: 4, Name: "price", Type: iceberg.DecimalTypeOf(20, 2)},
			iceberg.NestedField{ID: 5, Name: "origin", Type: place(8)},
			iceberg.NestedField{ID: 6, Name: "stops", Type: &iceberg.MapType{
				KeyID: 9, KeyType: types.String, ValueID: 10, ValueType: place(11),
			}},
			iceberg.NestedField{ID: 7, Name: "added", Type: types.Date},
		),
		Properties: map[string]string{"sinter.compaction.verify": "checksum", convertToParquet: "true"},
	}))

	const fields = `{"name": "extra", "type": ["int", "string", {"type": "enum", "name": "e", "symbols": ["a"]}]},
		{"name": "id", "type": ["int", "null"]},
		{"name": "mood", "type": {"type": "enum", "name": "mood", "symbols": ["sad", "glad"]}},
		{"name": "seen", "type": {"type": "long", "logicalType": "timestamp-millis"}},
		{"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}},
		{"name": "origin", "type": {"type": "record", "name": "geo.place", "fields": [{"name": "x", "type": "float"}]}},
		{"name": "stops", "type": {"type": "map", "values": ["null", "geo.place"]}}`
	var records []avroRecord
	for id := range 5 {
		here := avroRecord{"x": float32(id) / 2}
		records = append(records, avroRecord{
			"extra": "text", "id": id, "mood": "glad", "seen": time.UnixMilli(-int64(id)), "price": "-1.25",
			"origin": here, "stops": avroRecord{"z": here, "a": nil, "m": here, "b": here},
		})
	}
	commitRows(tbl, writeAvro(tbl, iceberg.EntryContentData, fields, xzCodec{}, records...).Build())

	require.EqualValues(t, 1, tbl.Compact("full", "").Replaced)
	last := tbl.Places()[4].Row
	require.Equal(t, []any{int64(4), "glad", iceberg.Timestamp(-4000), "-1.25", []any{2.0}},
		[]any{last[1], last[2], last[3], fmt.Sprint(last[4]), last[5]})
	stops, _ := tbl.Load().Schema().FindFieldByName("stops")
	require.Len(t, last[stops.ID], 4)
}
