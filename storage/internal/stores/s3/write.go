package s3

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A writer sends a small file in one request, and a large one in parts as they fill.
// All parts but the last have one size, as R2 demands.
type writer struct {
	ctx    context.Context
	bucket *bucket
	key    string
	spool  *object.Spool
	upload *upload // nil until a second part begins
	size   int64
	err    error // fs.ErrClosed once it has ended well
}

// Create implements object.Bucket. It does not look whether the key is taken:
// names are unique, and a condition would fail a retry whose first try had landed.
func (b *bucket) Create(ctx context.Context, key string) fileio.Writer {
	return &writer{ctx: ctx, bucket: b, key: key, spool: &object.Spool{Dir: b.store.stagingDir}}
}

func (w *writer) Write(p []byte) (written int, _ error) {
	for w.err == nil && written < len(p) {
		room := w.bucket.partBytes - w.spool.Size()
		if room == 0 {
			w.end(w.sendPart())
			continue
		}
		n, err := w.spool.Write(p[written:][:min(room, int64(len(p)-written))])
		written += n
		w.size = w.size + int64(n)
		w.end(err)
	}
	w.end(w.ctx.Err())
	return written, w.err
}

// sendPart waits if too many parts are under way.
func (w *writer) sendPart() error {
	b := w.bucket
	spool := w.spool
	if w.upload == nil {
		w.upload = b.startUpload(w.ctx, w.key, description{})
	}
	if len(w.upload.parts) == maxParts {
		return fmt.Errorf("cannot write %s%s: it has more than %d parts; raise s3.multipart.part-size-bytes", b.root, w.key, maxParts)
	}
	contents, err := spool.Contents()
	if err != nil {
		return err
	}
	w.spool = &object.Spool{Dir: spool.Dir}
	return w.upload.add(spool.Release, func(ctx context.Context, c *s3.Client, o option, id *string, number *int32) (*string, error) {
		e := b.encryption
		out, err := c.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: b.name, Key: &w.key, UploadId: id, PartNumber: number, Body: io.NewSectionReader(contents, 0, spool.Size()),
			SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
		}, o, b.checked)
		if err != nil {
			return nil, err
		}
		return out.ETag, nil
	})
}

func (w *writer) put() error {
	contents, err := w.spool.Contents()
	if err != nil {
		return err
	}
	b := w.bucket
	e := w.bucket.encryption
	return b.call(w.ctx, "write", w.key, func(c *s3.Client, o option) error {
		out, err := c.PutObject(w.ctx, &s3.PutObjectInput{
			Bucket: b.name, Key: &w.key, Body: io.NewSectionReader(contents, 0, w.size),
			ACL: types.ObjectCannedACL(b.acl), StorageClass: types.StorageClass(b.storageClass), Tagging: optional(b.tags),
			ServerSideEncryption: e.kind, SSEKMSKeyId: e.kmsKey, SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
		}, o, b.checked)
		// Any server can say 200, such as a proxy with its login page.
		if err == nil && out.ETag == nil && !b.holds(w.ctx, w.key, w.size, "") {
			return errForeign
		}
		return err
	})
}

func (w *writer) Close() error {
	switch {
	case w.err != nil:
	case w.upload == nil:
		w.end(w.put())
	default:
		w.end(w.sendPart())
		if w.err == nil {
			w.end(w.upload.finish(w.size, nil))
		}
	}
	defer w.Abort() // It finds nothing to undo after a success.
	return w.err
}

func (w *writer) Abort() { w.end(fs.ErrClosed) }

// end, given its first error, releases all that the writer holds here and in the store.
func (w *writer) end(err error) {
	if err == nil || w.err != nil {
		return
	}
	w.err = err
	w.spool.Release()
	if w.upload != nil {
		w.upload.release()
	}
}
