package object

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/storage/internal/fileio"
)

const (
	// headBytes is how much Open fetches along with an object's size.
	headBytes = 4 << 10
	// A read of less than blockBytes fetches that many, since the next read is usually close by.
	blockBytes = 128 << 10
	// A read of more than rangeBytes is split among up to maxRanges connections,
	// because a single connection is slow.
	rangeBytes = 8 << 20
	maxRanges  = 4
)

// A file is an object that is open for reading.
type file struct {
	ctx      context.Context // held because io's interfaces take none
	bucket   Bucket
	location string
	key      string
	size     int64
	last     atomic.Pointer[fileio.Extent] // the block that was fetched last
}

// Open opens an object whose size is not known. One request gets the size and the first bytes.
func Open(ctx context.Context, b Bucket, location, key string) (fileio.File, error) {
	head := make([]byte, headBytes)
	size, err := b.ReadRange(ctx, key, head, 0)
	if err != nil {
		return nil, err
	}
	f := &file{ctx: ctx, bucket: b, location: location, key: key, size: size}
	f.last.Store(&fileio.Extent{Data: head[:min(size, int64(len(head)))]})
	return f, nil
}

// OpenSized opens an object without a request. Each read checks that it has the given size.
func OpenSized(ctx context.Context, b Bucket, location, key string, size int64) fileio.File {
	f := &file{ctx: ctx, bucket: b, location: location, key: key, size: size}
	f.last.Store(&fileio.Extent{})
	return f
}

func (f *file) Size() int64  { return f.size }
func (f *file) Close() error { return nil }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fmt.Errorf("read %s: offset %d is negative", f.location, offset)
	}
	n := int(max(min(int64(len(p)), f.size-offset), 0)) // as much of p as the file can fill
	if err := f.read(p[:n], offset); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// read fills p, which lies wholly within the file.
func (f *file) read(p []byte, offset int64) error {
	if len(p) == 0 || f.last.Load().Fill(p, offset) {
		return nil
	}
	length := min(blockBytes, f.size)
	if int64(len(p)) >= length {
		return f.fetchRanges(p, offset)
	}

	block := &fileio.Extent{Offset: min(offset, f.size-length), Data: make([]byte, length)}
	if err := f.fetch(f.ctx, block.Data, block.Offset); err != nil {
		return err
	}
	f.last.Store(block)
	block.Fill(p, offset)
	return nil
}

// fetchRanges fills p, by parallel requests if it is large.
func (f *file) fetchRanges(p []byte, offset int64) error {
	if len(p) <= rangeBytes {
		return f.fetch(f.ctx, p, offset)
	}

	ranges := min(len(p)/rangeBytes+1, maxRanges)
	step := len(p)/ranges + 1
	g, ctx := errgroup.WithContext(f.ctx)
	for from := 0; from < len(p); from += step {
		part := p[from:min(from+step, len(p))]
		g.Go(func() error { return f.fetch(ctx, part, offset+int64(from)) })
	}
	return g.Wait()
}

// fetch fills p by one request, and checks the size that the store reports.
func (f *file) fetch(ctx context.Context, p []byte, offset int64) error {
	size, err := f.bucket.ReadRange(ctx, f.key, p, offset)
	if err != nil {
		return err
	}
	return fileio.CheckSize(f.location, size, f.size)
}
