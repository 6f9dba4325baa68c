package manifest

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

func decimal(n int64, scale int) any {
	return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: scale}
}

var columns = []struct {
	typ       iceberg.Type
	low, high any
}{
	{iceberg.PrimitiveTypes.String, "", "é"},
	{iceberg.PrimitiveTypes.Binary, []byte{}, []byte{0xff}},
	{iceberg.PrimitiveTypes.Bool, false, true},
	{iceberg.PrimitiveTypes.Int32, int32(math.MinInt32), int32(7)},
	{iceberg.PrimitiveTypes.Int64, int64(-1), int64(math.MaxInt64)},
	{iceberg.PrimitiveTypes.Float32, float32(-1.5), float32(2)},
	{iceberg.PrimitiveTypes.Float64, math.Copysign(0, -1), 0.0},
	{iceberg.PrimitiveTypes.Date, iceberg.Date(-1), iceberg.Date(1)},
	{iceberg.PrimitiveTypes.Time, iceberg.Time(0), iceberg.Time(1)},
	{iceberg.PrimitiveTypes.TimestampTz, iceberg.Timestamp(-1), iceberg.Timestamp(1)},
	{iceberg.PrimitiveTypes.TimestampNs, iceberg.TimestampNano(-1), iceberg.TimestampNano(1)},
	{iceberg.PrimitiveTypes.UUID, uuid.UUID{1}, uuid.UUID{2}},
	{iceberg.FixedTypeOf(2), []byte{0, 0}, []byte{0x80, 0}},
	{iceberg.DecimalTypeOf(9, 2), decimal(-999999999, 2), decimal(128, 2)},
	{iceberg.DecimalTypeOf(38, 10), decimal(-1, 10), decimal(0, 10)},
	{iceberg.DecimalTypeOf(2, 0), decimal(-99, 0), decimal(99, 0)},
}

var metrics = Metrics{ValueCounts: map[int]int64{1: 5, 2: 5}, Lower: map[int][]byte{1: {}}, Upper: map[int][]byte{1: []byte("z")}}

func add(w *Writer, e *Entry, part partition.Tuple) error {
	encoded, err := w.encoder.Encode(e, part)
	if err != nil {
		return err
	}
	return w.Add(encoded, part)
}

// readAll returns the entries of a manifest.
func readAll(file []byte, m Manifest) ([]*Entry, error) {
	r := NewReader(bytes.NewReader(file), int64(len(file)), m)
	defer r.Close()
	var entries []*Entry
	for r.Next() {
		entries = append(entries, r.Entry.Clone())
	}
	return entries, r.Err()
}

// sampleSpec returns a schema of the columns, and a spec with an identity field for each.
func sampleSpec() (*iceberg.Schema, *partition.Spec) {
	spec := &partition.Spec{ID: 4}
	var fields []iceberg.NestedField
	for i, c := range columns {
		fields = append(fields, iceberg.NestedField{ID: i + 1, Name: fmt.Sprint(i, " c.é"), Type: c.typ})
		spec.Fields = append(spec.Fields, partition.Field{Type: c.typ, PartitionField: iceberg.PartitionField{
			SourceIDs: []int{i + 1}, FieldID: 1000 + i, Name: fields[i].Name, Transform: iceberg.IdentityTransform{},
		}})
	}
	return iceberg.NewSchema(0, fields...), spec
}

// sample writes a manifest list of one manifest, whose three files have each
// column's high value, its low value and NULL as their partition.
func sample(t testing.TB, version int) (list, file []byte) {
	schema, spec := sampleSpec()
	partitions := []map[int]any{{}, {}, {}}
	for i, c := range columns {
		partitions[0][1000+i] = c.high
		partitions[1][1000+i] = c.low
		partitions[2][1000+i] = nil
	}
	w, err := NewWriter(version, schema, spec, false, 42)
	require.NoError(t, err)
	for i, values := range partitions {
		e := &Entry{
			Status: Added, SnapshotID: 42, Sequence: Unset, FileSequence: Unset, Path: fmt.Sprint("f", i), Format: Parquet,
			Rows: 5, Size: 9, SplitOffsets: []int64{4}, Stats: metrics.Encode(),
		}
		if i == 1 {
			e.Status = Existing
			e.SnapshotID = 41
			e.Sequence = 3
			e.FileSequence = 4
			e.FirstRowID = new(int64(20))
		}
		part, err := spec.Tuple(values)
		require.NoError(t, err)
		require.NoError(t, add(w, e, part))
	}
	file, m, err := w.Finish("m.avro")
	require.NoError(t, err)
	list, err = WriteList(version, &table.Snapshot{SnapshotID: 42, SequenceNumber: 7, FirstRowID: new(int64(100))}, []Manifest{m})
	require.NoError(t, err)
	return list, file
}

func TestBothReadersAgreeWithTheWriter(t *testing.T) {
	for version := 1; version <= newestVersion; version++ {
		list, file := sample(t, version)
		manifests, err := ReadList(list, nil)
		require.NoError(t, err)
		ours, err := readAll(file, manifests[0])
		require.NoError(t, err)
		require.Len(t, ours, 3)
		_, spec := sampleSpec()
		var partitions []partition.Tuple
		for r := NewReader(bytes.NewReader(file), int64(len(file)), manifests[0]); r.Next(); {
			part, err := r.Partition(spec)
			require.NoError(t, err)
			partitions = append(partitions, part)
		}
		theirManifests, err := iceberg.ReadManifestList(bytes.NewReader(list))
		require.NoError(t, err)
		theirs, err := iceberg.ReadManifest(theirManifests[0], bytes.NewReader(file), true)
		require.NoError(t, err)

		sequences := []int64{7, 3, 7}
		rowIDs := []*int64{new(int64(100)), new(int64(20)), new(int64(105))}
		if version == 1 {
			sequences = make([]int64, 3)
		}
		if version < 3 {
			rowIDs = make([]*int64, 3)
		}
		require.Equal(t, sequences[1], theirManifests[0].MinSequenceNum())
		for i, e := range ours {
			require.Equal(t, []any{sequences[i], rowIDs[i], metrics}, []any{e.Sequence, e.FirstRowID, e.Stats.Metrics()})
			f := theirs[i].DataFile()
			require.Equal(t, []any{sequences[i], rowIDs[i], metrics.Upper}, []any{theirs[i].SequenceNum(), f.FirstRowID(), f.UpperBoundValues()})
		}
		for i, c := range columns {
			for row, want := range []any{c.high, c.low, nil} {
				their := theirs[row].DataFile().Partition()[1000+i]
				if lit, ok := their.(iceberg.Literal); ok {
					their = lit.Any()
				}
				for _, raw := range []any{partitions[row].Values[i], their} {
					got, err := primitive.As(c.typ, raw)
					require.NoError(t, err)
					require.Equal(t, want, got, c.typ)
				}
			}
			summary := theirManifests[0].Partitions()[i]
			require.NotNil(t, summary.LowerBound, "Java skips a manifest whose lower bound of a %s is null", c.typ)
			require.Equal(t, fmt.Sprint(c.low, c.high), fmt.Sprint(primitive.Decode(c.typ, manifests[0].Partitions[i].Lower), primitive.Decode(c.typ, *summary.UpperBound)))
			require.True(t, summary.ContainsNull)
		}
	}
}

func TestEveryTruncationIsNoticed(t *testing.T) {
	list, file := sample(t, newestVersion)
	manifests, err := ReadList(list, nil)
	require.NoError(t, err)
	for size := range file {
		_, err := readAll(file[:size], manifests[0])
		require.Error(t, err, "cut to %d bytes", size)
	}
}

func TestWholeManifestIsReadDespiteHighCounts(t *testing.T) {
	list, file := sample(t, newestVersion)
	manifests, err := ReadList(list, nil)
	require.NoError(t, err)
	m := manifests[0]
	m.Files[Existing] += 10
	entries, err := readAll(file, m)
	require.NoError(t, err)
	require.Len(t, entries, 3)

	m.Length++
	_, err = readAll(file, m)
	require.ErrorContains(t, err, "3 live files where the manifest list counts 13")
}

func TestListCutBetweenBlocksIsNoticed(t *testing.T) {
	manifests := make([]Manifest, 1000)
	for i := range manifests {
		manifests[i] = Manifest{Path: fmt.Sprintf("%0150d", i), Files: [3]int64{Added: 1}}
	}
	list, err := WriteList(2, &table.Snapshot{}, manifests)
	require.NoError(t, err)
	totals := iceberg.Properties{totalDataFiles: "1000"}
	for size := range list {
		if bytes.HasSuffix(list[:size], list[len(list)-16:]) || size%100 == 0 {
			_, err := ReadList(list[:size], totals)
			require.Error(t, err, "cut to %d bytes", size)
		}
	}
	_, err = ReadList(list, totals)
	require.NoError(t, err)

	list, err = WriteList(2, &table.Snapshot{}, manifests[:10])
	require.NoError(t, err)
	_, err = ReadList(list, totals)
	require.NoError(t, err, "a list that ends in a short block is whole, whatever the summary says")
}

func FuzzRead(f *testing.F) {
	list, file := sample(f, newestVersion)
	f.Add(list)
	f.Add(file)
	f.Fuzz(func(t *testing.T, data []byte) {
		if manifests, err := ReadList(data, nil); err == nil {
			for _, m := range manifests {
				require.NotEmpty(t, m.Path)
			}
		}
		entries, _ := readAll(data, Manifest{})
		for _, e := range entries {
			require.GreaterOrEqual(t, e.Rows, int64(0))
			require.Equal(t, e.Stats.Metrics().Lower[1], e.Stats.Column(1).Lower)
		}
	})
}
