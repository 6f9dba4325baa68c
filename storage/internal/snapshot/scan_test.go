package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

var (
	dayColumn = iceberg.NestedField{ID: 1, Name: "day", Type: iceberg.PrimitiveTypes.Int32}
	dayField  = iceberg.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "day", Transform: iceberg.IdentityTransform{}}
	daySpecs  = partition.Specs{0: {Fields: []partition.Field{{PartitionField: dayField, Source: dayColumn, Type: dayColumn.Type}}}}
)

func day(t require.TestingT, n int) partition.Tuple {
	part, err := daySpecs[0].Tuple(map[int]any{1000: n})
	require.NoError(t, err)
	return part
}

// A servedManifest is a store that has one manifest, and records how it is read.
type servedManifest struct {
	fileio.FS
	data     []byte
	requests int
	largest  int   // of the requests, in bytes
	failure  error // of every read but the first
}

func (s *servedManifest) Open(context.Context, string) (fileio.File, error) { return s, nil }
func (s *servedManifest) Size() int64                                       { return int64(len(s.data)) }
func (s *servedManifest) Close() error                                      { return nil }

func (s *servedManifest) Read(context.Context, string) ([]byte, error) {
	s.requests++
	s.largest = len(s.data)
	return s.data, nil
}

func (s *servedManifest) ReadAt(p []byte, offset int64) (int, error) {
	s.requests++
	s.largest = max(s.largest, len(p))
	if s.failure != nil && offset > 0 {
		return 0, s.failure
	}
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

// serveManifest returns a manifest of n entries, with 100 in each partition and every tenth deleted.
// Each has statistics for 11 columns, with bounds of the given length.
func serveManifest(t testing.TB, path string, n, boundBytes int) (*servedManifest, manifest.Manifest) {
	w, err := manifest.NewWriter(3, iceberg.NewSchema(0, dayColumn), daySpecs[0], false, 1)
	require.NoError(t, err)
	encoder, err := manifest.NewEncoder(3, daySpecs[0])
	require.NoError(t, err)
	random := rand.NewChaCha8([32]byte{})
	for i := range n {
		counts := map[int]int64{}
		bounds := map[int][]byte{}
		for id := 2; id <= 12; id++ {
			counts[id] = int64(i)
			bounds[id] = make([]byte, boundBytes)
			_, _ = random.Read(bounds[id])
		}
		e := &manifest.Entry{
			Path: fmt.Sprint("f", i), Format: manifest.Parquet, Rows: 2, SplitOffsets: []int64{int64(i)}, SortOrderID: new(int64(i)),
			Stats: manifest.Metrics{ColumnSizes: counts, ValueCounts: counts, Lower: bounds, Upper: bounds}.Encode(),
		}
		if i%10 == 0 {
			e.Status = manifest.Deleted
		}
		encoded, err := encoder.Encode(e, day(t, i/100))
		require.NoError(t, err)
		require.NoError(t, w.Add(encoded, day(t, i/100)))
	}
	data, m, err := w.Finish(path)
	require.NoError(t, err)
	m.FirstRowID = new(int64(1000))
	return &servedManifest{data: data}, m
}

func clones(t *testing.T, fs fileio.FS, m manifest.Manifest) ([]*File, error) {
	var files []*File
	err := Scan(t.Context(), fs, daySpecs, m, func(f *File) error {
		files = append(files, f.Clone())
		return nil
	})
	return files, err
}

func TestClonesOutlastAScan(t *testing.T) {
	fs, m := serveManifest(t, "/m.avro", 2000, 8)
	files, err := clones(t, fs, m)
	require.NoError(t, err)
	require.Len(t, files, 1800)
	for live, f := range files {
		i := int64(f.Ordinal)
		require.Equal(t,
			[]any{fmt.Sprint("f", i), m.Path, day(t, f.Ordinal/100), []int64{i}, i, i, int64(1000 + 2*live)},
			[]any{f.Path, f.Manifest, f.Partition, f.Entry.SplitOffsets, *f.Entry.SortOrderID, f.Column(12).Values.N, *f.Entry.FirstRowID})
	}
}

func TestScanAllocatesOnlyPaths(t *testing.T) {
	const entries = 5000
	fs, m := serveManifest(t, "/m.avro", entries, 8)
	var values int64
	allocations := testing.AllocsPerRun(3, func() {
		require.NoError(t, ScanAll(t.Context(), fs, daySpecs, m, func(f *File) error {
			values += f.Column(5).Values.N
			return nil
		}))
	})
	require.Positive(t, values)
	require.Less(t, allocations, 1.3*entries)
}

func TestRemoteManifestIsFetchedWholeOnlyIfMemoryIsFree(t *testing.T) {
	fs, m := serveManifest(t, "s3://b/m.avro", 500, 1000)
	require.Greater(t, m.Length, int64(2*windowBytes))
	_, err := clones(t, fs, m)
	require.NoError(t, err)
	require.Equal(t, 1, fs.requests)

	require.True(t, wholeManifests.TryAcquire(wholeBytes), "the scan has given its memory back")
	defer wholeManifests.Release(wholeBytes)
	fs.largest = 0
	entries, err := clones(t, fs, m)
	require.NoError(t, err)
	require.Len(t, entries, 450)
	require.Equal(t, windowBytes, fs.largest)
}

func TestFailedReadIsNotDamage(t *testing.T) {
	fs, m := serveManifest(t, "/m.avro", 2000, 8)
	for _, fs.failure = range []error{errors.New("the disk is gone"), fmt.Errorf("the connection closed: %w", io.EOF)} {
		_, err := clones(t, fs, m)
		require.ErrorIs(t, err, fs.failure)
		require.NotErrorIs(t, err, fault.ErrDamaged)
	}
}

func BenchmarkScan(b *testing.B) {
	fs, m := serveManifest(b, "/m.avro", 10000, 8)
	for b.Loop() {
		require.NoError(b, Scan(b.Context(), fs, daySpecs, m, func(*File) error { return nil }))
	}
}
