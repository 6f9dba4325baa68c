package snapshot

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// The tests run on a fake clock, on which each request takes one round trip.
const trip = time.Second

// A distantFS is a slow store that counts its reads. The content of each file is its own location.
type distantFS struct {
	fileio.FS
	mu           sync.Mutex
	reads        int
	active, most int
}

type distantFile struct {
	*strings.Reader
	store *distantFS
}

func (d *distantFS) OpenSized(_ context.Context, location string, _ int64) (fileio.File, error) {
	return distantFile{strings.NewReader(location), d}, nil
}

func (distantFile) Close() error { return nil }

func (f distantFile) ReadAt(p []byte, offset int64) (int, error) {
	d := f.store
	d.mu.Lock()
	d.reads++
	d.active++
	d.most = max(d.most, d.active)
	d.mu.Unlock()
	time.Sleep(trip)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.active--
	return f.Reader.ReadAt(p, offset)
}

const distantBytes = len("s3://b/0000")

func distantFiles(n int) (files []*File) {
	for i := range n {
		e := &manifest.Entry{Path: fmt.Sprintf("s3://b/%04d", i), Size: int64(distantBytes), Format: "PARQUET"}
		files = append(files, &File{ID: ID{Path: e.Path}, Entry: e})
	}
	return files
}

func readInOrder(ctx context.Context, t *testing.T, v *View, files []*File) {
	for _, f := range files {
		in, err := v.Open(ctx, f)
		require.NoError(t, err)
		data := make([]byte, distantBytes)
		_, err = in.ReadAt(data, 0)
		require.NoError(t, err)
		require.Equal(t, f.Path, string(data))
		require.NoError(t, in.Close())
	}
}

func TestReadAheadHidesLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &distantFS{}
		files := distantFiles(640)
		v := &View{fs: store}
		ctx, stop := v.ReadAhead(t.Context(), budget.New(1<<30, 2), files, 1<<20)
		defer stop()
		for pass := 1; pass <= 2; pass++ {
			start := time.Now()
			readInOrder(ctx, t, v, files)
			require.LessOrEqual(t, time.Since(start), 12*trip)
			require.Equal(t, pass*len(files), store.reads)
		}
	})
}

func TestReadAheadKeepsToItsLoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 5 // files
		store := &distantFS{}
		files := distantFiles(100)
		b := budget.New(int64(32*room*distantBytes), 2)
		v := &View{fs: store}
		ctx, stop := v.ReadAhead(t.Context(), b, files, 1<<20)
		readInOrder(ctx, t, v, files[:50])
		stop()
		require.Equal(t, room+1, store.most)
		require.NotNil(t, b.Ahead(b.Spare()/2), "some of the loan was not returned")
		require.Nil(t, b.Ahead(1))
	})
}

func TestEachWidensOnlyForWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := budget.WithThreads(t.Context(), 1)
		trips := func(location string, bytes int64) time.Duration {
			start := time.Now()
			require.NoError(t, Each(ctx, make([]int, 128), func(ctx context.Context, _, _ int) error {
				MarkIO(ctx, location, bytes)
				time.Sleep(trip)
				return nil
			}))
			return time.Since(start) / trip
		}
		narrow := time.Duration(128 / budget.Workers(ctx))
		require.Equal(t, narrow, trips("/local", 0))
		require.Equal(t, narrow, trips("s3://b/large", 1<<30))
		require.LessOrEqual(t, trips("s3://b/small", 0), time.Duration(3))
	})
}
