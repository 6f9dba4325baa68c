package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// movedFS lists the targets of its moves.
type movedFS struct {
	fileio.FS
	targets []fileio.Info
}

func (m *movedFS) Move(_ context.Context, _, to string) error {
	m.targets = append(m.targets, fileio.Info{Location: to})
	return nil
}

func (m *movedFS) Walk(_ context.Context, _ string, _ func(string) bool, visit func(fileio.Info) error) error {
	for _, f := range m.targets {
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

func TestTrashKnowsExactOrigins(t *testing.T) {
	trash := &Trash{fs: &movedFS{}, root: "s3a://b/w//t/"}
	want := []string{"s3a://b/w//t/a/b", "s3a://b/w//t/a//b", "s3a://b/w//t/c/../a/b", "s3://other/w//t/a/b", "gs://b/a/b", "file:/nowhere/a"}
	require.Empty(t, trash.Mover(time.Now(), 1)(t.Context(), want, 1, func() {}))
	trashed, err := trash.List(t.Context(), new(fileio.Resolver))
	require.NoError(t, err)
	var origins []string
	require.NoError(t, trashed.Each(t.Context(), func(f Trashed) error {
		origins = append(origins, f.Origin)
		return nil
	}))
	require.ElementsMatch(t, want, origins)
}

// unreadable is a catalog whose other table cannot be read.
type unreadable struct {
	catalog.Catalog
	location string
	err      error
}

func (unreadable) File() string { return "" }

func (u unreadable) Others(context.Context, catalog.Name) iter.Seq2[catalog.State, error] {
	return func(yield func(catalog.State, error) bool) { yield(catalog.State{Location: u.location}, u.err) }
}

func TestOverlapWithAnUnreadableTable(t *testing.T) {
	for _, c := range []struct {
		dir     string
		err     error
		refused bool
	}{
		{"s3a://b/t/inner", fs.ErrNotExist, true},
		{"s3://b/beside", fs.ErrNotExist, false},
		{"s3://other/t", fs.ErrNotExist, false},
		{"s3://b/beside", fs.ErrPermission, true},
		{"s3://b/beside", fault.ErrUnsupported, true},
		{"s3://other/t", fs.ErrPermission, false},
		{"hdfs://b/t", fault.ErrUnsupported, false},
		{"s3://other/t", errors.New("timed out"), true},
	} {
		other := unreadable{location: "s3://b/t/inner/metadata/1.metadata.json", err: c.err}
		err := CheckOverlap(t.Context(), other, catalog.Name{}, c.dir, "removed")
		require.Equal(t, c.refused, errors.Is(err, fault.ErrRefused), "%v: %v", c, err)
	}
}

func TestAnotherFormatClaimsAllInItsFolder(t *testing.T) {
	ours, err := FileSet(t.Context(), func(add func(File) error) error { return add(File{Location: "s3a://b/hive/t/p=1/f"}) })
	require.NoError(t, err)
	for folder, refused := range map[string]bool{
		"s3://b/hive/t/p=1": true, "s3://b/hive/t/": true, "s3://b": true,
		"s3://b/hive/t2": false, "s3://b/hive/t/p=": false, "s3://other/hive/t": false,
	} {
		guard := Guard{Catalog: unreadable{location: folder, err: catalog.ErrOtherFormat}}
		err := guard.CheckUnshared(t.Context(), ours, "so nothing was done")
		require.Equal(t, refused, errors.Is(err, fault.ErrRefused), "%s: %v", folder, err)
	}
}

func TestDisposalCountsEveryBatch(t *testing.T) {
	var garbage List
	for i := range disposalBatch + 2 {
		require.NoError(t, garbage.Add(File{Kind: Data, Location: strconv.Itoa(i), Size: 2}))
	}
	last := strconv.Itoa(disposalBatch + 1)
	remove := func(_ context.Context, locations []string, _ int, _ func()) map[string]error {
		require.LessOrEqual(t, len(locations), disposalBatch)
		return map[string]error{"7": fs.ErrPermission, last: fs.ErrInvalid}
	}
	want := Disposal{Gone: map[Kind]int{Data: disposalBatch}, Bytes: 2 * disposalBatch, Left: 2, Err: fs.ErrPermission, FirstLeft: "7"}
	require.Equal(t, want, Dispose(t.Context(), &garbage, 0, remove))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	want = Disposal{Gone: map[Kind]int{}, Left: garbage.Len(), Err: context.Canceled}
	require.Equal(t, want, Dispose(cancelled, &garbage, 0, remove))
}
