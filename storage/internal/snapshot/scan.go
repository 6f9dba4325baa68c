package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// Scan calls visit for each live file of a manifest, in order, and stops at the first error, which it
// returns as it is. It holds little of the manifest in memory.
//
// Every visit gets the same *File, overwritten. Its strings (so also its ID) and its Partition may be
// kept. The *File, its Entry, the entry's slices and pointers, and the bounds from Column and Metrics
// are valid only during the visit: keep a [File.Clone] instead.
//
// Some damage shows only at the end of a manifest, so what was visited counts only if Scan returns nil.
func Scan(
	ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest, visit func(*File) error,
) error {
	return scanFiles(ctx, fs, specs, m, liveOnly, visit)
}

// ScanAll is like Scan, but includes the files that the manifest records as deleted.
func ScanAll(
	ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest, visit func(*File) error,
) error {
	return scanFiles(ctx, fs, specs, m, withDeleted, visit)
}

// ScanEntries is like Scan, but leaves partitions alone, so it also reads a manifest that fits no spec.
func ScanEntries(ctx context.Context, fs fileio.FS, m manifest.Manifest, visit func(*manifest.Entry) error) error {
	return scan(ctx, fs, m, liveOnly, func(r *manifest.Reader) error { return visit(&r.Entry) })
}

// A selection says which entries a scan visits.
type selection bool

const (
	liveOnly    selection = false
	withDeleted selection = true
)

func scanFiles(
	ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest, which selection,
	visit func(*File) error,
) error {
	spec := specs[m.Spec]
	if spec == nil {
		return fault.Errorf(fault.ErrDamaged,
			"manifest %s has partition spec %d, which the table lacks", m.Path, m.Spec)
	}

	var f File
	return scan(ctx, fs, m, which, func(r *manifest.Reader) error {
		part, err := r.Partition(spec)
		if err != nil {
			return err
		}
		f.describe(&r.Entry, part)
		f.Manifest = m.Path
		f.Ordinal = r.Ordinal
		return visit(&f)
	})
}

func scan(
	ctx context.Context, fs fileio.FS, m manifest.Manifest, which selection, visit func(*manifest.Reader) error,
) error {
	in, err := openManifest(ctx, fs, m)
	if err != nil {
		return fmt.Errorf("read manifest: %w", err)
	}
	defer in.close()
	r := manifest.NewReader(in, in.size, m)
	defer r.Close()
	return in.scan(ctx, r, which, visit)
}

// scan visits the entries that r decodes from the file.
func (f *manifestFile) scan(
	ctx context.Context, r *manifest.Reader, which selection, visit func(*manifest.Reader) error,
) error {
	const entriesPerCheck = 1024
	for r.Next() {
		if r.Ordinal%entriesPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if r.Entry.Status == manifest.Deleted && which == liveOnly {
			continue
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	// To the decoder, a read that fails looks like a file that is cut short.
	if f.err != nil {
		return fmt.Errorf("read manifest %s: %w", f.path, f.err)
	}
	return r.Err()
}

const (
	// windowBytes is how much of a remote manifest one request fetches, unless it fetches all.
	windowBytes = 2 << 20
	// wholeBytes is how much the process may hold of larger manifests that it fetched by one request.
	wholeBytes = 32 << 20
)

var wholeManifests = semaphore.NewWeighted(wholeBytes)

// A manifestFile is a manifest that is open for reading.
type manifestFile struct {
	path  string
	in    io.Reader
	size  int64
	done  int64 // how many bytes have been read
	close func()
	err   error // why a read failed
}

// openManifest opens a manifest. A request to an object store costs time and money, so it fetches
// a remote one whole if the memory is free. It never waits for memory, so scans may be nested.
func openManifest(ctx context.Context, fs fileio.FS, m manifest.Manifest) (*manifestFile, error) {
	MarkIO(ctx, m.Path, m.Length)
	remote := fileio.Remote(m.Path)
	if remote && m.Length <= windowBytes {
		return fetchManifest(ctx, fs, m.Path, func() {})
	}
	if remote && wholeManifests.TryAcquire(m.Length) {
		return fetchManifest(ctx, fs, m.Path, func() { wholeManifests.Release(m.Length) })
	}

	file, err := fs.Open(ctx, m.Path)
	if err != nil {
		return nil, err
	}
	var in io.Reader = io.NewSectionReader(file, 0, file.Size())
	if remote {
		in = bufio.NewReaderSize(in, windowBytes)
	}
	closeFile := func() { _ = file.Close() } // The file was only read.
	return &manifestFile{path: m.Path, in: in, size: file.Size(), close: closeFile}, nil
}

// fetchManifest reads a whole manifest, and has release called when its memory is no longer needed.
func fetchManifest(ctx context.Context, fs fileio.FS, path string, release func()) (*manifestFile, error) {
	data, err := fs.Read(ctx, path)
	if err != nil {
		release()
		return nil, err
	}
	return &manifestFile{path: path, in: bytes.NewReader(data), size: int64(len(data)), close: release}, nil
}

func (f *manifestFile) Read(p []byte) (int, error) {
	n, err := f.in.Read(p)
	f.done += int64(n)
	// Before the end, even io.EOF is a failure, such as that of a connection.
	atEnd := errors.Is(err, io.EOF) && f.done == f.size
	if err != nil && !atEnd {
		f.err = err
	}
	return n, err
}
