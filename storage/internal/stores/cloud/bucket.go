//go:build !sinter_quick

package cloud

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A bucket is a GCS bucket or an Azure container.
type bucket struct {
	store *Store
	root  string
	lease object.Lease
}

// Read implements object.Bucket.
func (b *bucket) Read(ctx context.Context, key string) ([]byte, error) {
	var data []byte
	err := b.call(ctx, "read", key, func(d driver) error {
		body, _, err := d.get(ctx, key, 0, -1)
		if err != nil {
			return err
		}
		defer body.Close()
		data, err = io.ReadAll(body)
		return err
	})
	return data, err
}

// ReadRange implements object.Bucket.
func (b *bucket) ReadRange(ctx context.Context, key string, p []byte, offset int64) (int64, error) {
	var size int64
	read := func(from, length int64) error {
		return b.call(ctx, "read", key, func(d driver) error {
			body, total, err := d.get(ctx, key, from, length)
			size = total
			if err != nil {
				return err
			}
			defer body.Close()
			if length < 0 && size > offset {
				return errBadRange // The store refused a range that the object does have.
			}
			n := max(min(int64(len(p)), size-offset), 0)
			_, err = io.ReadFull(body, p[:n])
			return err
		})
	}

	err := read(offset, int64(len(p)))
	if errors.Is(err, errBadRange) {
		err = read(0, -1) // The object ends before the range, so only its size is wanted.
	}
	return size, err
}

// Copy implements object.Bucket. The bytes pass through this process.
func (b *bucket) Copy(ctx context.Context, from, to string) error {
	err := b.call(ctx, "copy", from, func(d driver) error {
		body, size, err := d.get(ctx, from, 0, -1)
		if err != nil {
			return err
		}
		defer body.Close()
		return d.put(ctx, to, body, size, true)
	})
	if errors.Is(err, errCondition) {
		return object.Taken(b.root + to)
	}
	return err
}

// BatchSize implements object.Bucket.
func (b *bucket) BatchSize() int { return 1 }

// Delete implements object.Bucket.
func (b *bucket) Delete(ctx context.Context, keys []string) map[string]error {
	failures := map[string]error{}
	for _, key := range keys {
		err := b.call(ctx, "delete", key, func(d driver) error { return d.delete(ctx, key) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures[key] = err
		}
	}
	return failures
}

// Walk implements object.Bucket.
func (b *bucket) Walk(ctx context.Context, prefix string, _ func(string) bool, visit func(fileio.Info) error) error {
	// The error of visit is kept apart, or call would take it for a failure of the store.
	var visitErr error
	yield := func(f fileio.Info) bool {
		visitErr = visit(f)
		return visitErr == nil
	}
	if err := b.call(ctx, "list", prefix, func(d driver) error { return d.list(ctx, prefix, yield) }); err != nil {
		return err
	}
	return visitErr
}

// Create implements object.Bucket.
func (b *bucket) Create(ctx context.Context, key string) fileio.Writer {
	return &writer{ctx: ctx, bucket: b, key: key}
}

// A writer sends nothing before Close, so it can start again with newer credentials.
type writer struct {
	ctx    context.Context
	bucket *bucket
	key    string
	spool  fileio.Spool
	err    error
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.spool.Write(p)
	w.err = err
	return n, err
}

func (w *writer) Close() error {
	defer w.Abort()
	if w.err != nil {
		return w.err
	}
	contents, err := w.spool.Contents()
	if err != nil {
		return err
	}

	size := w.spool.Size()
	return w.bucket.call(w.ctx, "write", w.key, func(d driver) error {
		return d.put(w.ctx, w.key, io.NewSectionReader(contents, 0, size), size, false)
	})
}

func (w *writer) Abort() {
	w.spool.Release()
	w.err = fs.ErrClosed
}
