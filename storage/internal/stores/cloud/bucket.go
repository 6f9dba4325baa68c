//go:build !sinter_quick

package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

type bucket struct {
	store *Store
	root  string
	lease object.Lease
}

// Read implements object.Bucket.
func (b *bucket) Read(ctx context.Context, key string) (data []byte, _ error) {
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
func (b *bucket) ReadRange(ctx context.Context, key string, p []byte, offset int64) (size int64, _ error) {
	read := func(from, length int64) error {
		return b.call(ctx, "read", key, func(d driver) (err error) {
			var body io.ReadCloser
			if body, size, err = d.get(ctx, key, from, length); err != nil {
				return err
			}
			defer body.Close()
			if length < 0 && size > offset {
				return errBadRange
			}
			_, err = io.ReadFull(body, p[:max(min(int64(len(p)), size-offset), 0)])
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
		if err := b.call(ctx, "delete", key, func(d driver) error { return d.delete(ctx, key) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures[key] = err
		}
	}
	return failures
}

// List implements object.Bucket.
func (b *bucket) List(ctx context.Context, prefix string, _ func(string) bool) (files []fileio.Info, _ error) {
	err := b.call(ctx, "list", prefix, func(d driver) (err error) {
		files, err = d.list(ctx, prefix)
		return err
	})
	return files, err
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
	spool  object.Spool
	err    error
}

func (w *writer) Write(p []byte) (n int, _ error) {
	if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil {
		n, w.err = w.spool.Write(p)
	}
	return n, w.err
}

func (w *writer) Close() error {
	defer w.Abort()
	contents, err := w.spool.Contents()
	if err := cmp.Or(w.err, err); err != nil {
		return err
	}
	return w.bucket.call(w.ctx, "write", w.key, func(d driver) error {
		return d.put(w.ctx, w.key, io.NewSectionReader(contents, 0, w.spool.Size()), w.spool.Size(), false)
	})
}

func (w *writer) Abort() {
	w.spool.Release()
	w.err = fs.ErrClosed
}
