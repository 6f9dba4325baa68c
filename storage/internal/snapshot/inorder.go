package snapshot

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A scanFunc visits the live files of one manifest, on the terms of Scan.
type scanFunc func(visit func(*File) error) error

// scanInOrder calls use for each manifest in turn, with its index and a function that scans it.
func (w *writer) scanInOrder(ctx context.Context, manifests []Manifest, use func(int, scanFunc) error) error {
	const fetchedAtOnce = 32
	next := 0
	for some := range slices.Chunk(manifests, fetchedAtOnce) {
		fs, err := fetchSmall(ctx, w.fs, some)
		if err != nil {
			return err
		}
		for _, m := range some {
			scan := func(visit func(*File) error) error { return w.scan(ctx, fs, m, visit) }
			if err := use(next, scan); err != nil {
				return err
			}
			next++
		}
	}
	return nil
}

// scan visits all live files of a manifest. It reads the manifest unless the view has them all.
func (w *writer) scan(ctx context.Context, fs fileio.FS, m Manifest, visit func(*File) error) error {
	if !m.Whole {
		return Scan(ctx, fs, w.view.Specs, m.Manifest, visit)
	}
	for _, f := range m.Live {
		if err := visit(f); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A fetchedFS is an FS whose method Read serves some files from memory.
type fetchedFS struct {
	fileio.FS
	fetched map[string][]byte
}

func (fs fetchedFS) Read(ctx context.Context, location string) ([]byte, error) {
	if data, ok := fs.fetched[location]; ok {
		return data, nil
	}
	return fs.FS.Read(ctx, location)
}

// fetchSmall reads, all at once, those of some manifests that take longer to ask for than to decode.
func fetchSmall(ctx context.Context, fs fileio.FS, manifests []Manifest) (fileio.FS, error) {
	const smallBytes = 128 << 10
	small := filter(manifests, func(m Manifest) bool {
		return !m.Whole && m.Length <= smallBytes && fileio.Remote(m.Path)
	})
	contents := make([][]byte, len(small))
	err := inParallel(ctx, len(small), len(small), func(ctx context.Context, i int) (err error) {
		contents[i], err = fs.Read(ctx, small[i].Path)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read manifest: %w", err)
	}

	fetched := map[string][]byte{}
	for i, m := range small {
		fetched[m.Path] = contents[i]
	}
	return fetchedFS{FS: fs, fetched: fetched}, nil
}

// inParallel calls f with each number below n, and returns the first error. Unlike Each, it never has
// more than limit calls running, so it suits calls that hold memory beyond what they read.
func inParallel(ctx context.Context, n, limit int, f func(context.Context, int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(limit)
	for i := range n {
		g.Go(func() (err error) {
			defer fault.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return f(ctx, i)
		})
	}
	return g.Wait()
}
