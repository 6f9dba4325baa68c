package s3

import (
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// A writer sends a small file in one request, and a large one in parts as they fill.
// All parts but the last have the same size, as R2 demands.
type writer struct {
	ctx    context.Context
	bucket *bucket
	key    string
	spool  *fileio.Spool // the part that is being filled
	upload *upload       // nil until a second part begins
	size   int64
	err    error // why the writer has stopped; fs.ErrClosed after a successful Close
}

// Create implements object.Bucket. It does not check whether the key is taken. Names
// are unique, and a conditional write would fail a retry whose first try had landed.
func (b *bucket) Create(ctx context.Context, key string) fileio.Writer {
	return &writer{ctx: ctx, bucket: b, key: key, spool: &fileio.Spool{Dir: b.store.stagingDir}}
}

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(p) {
		room := w.bucket.partBytes - w.spool.Size()
		if room == 0 {
			w.stopOn(w.sendPart())
			continue
		}
		rest := p[written:]
		n, err := w.spool.Write(rest[:min(room, int64(len(rest)))])
		written += n
		w.size += int64(n)
		w.stopOn(err)
	}
	w.stopOn(w.ctx.Err())
	return written, w.err
}

// sendPart hands the spool to the upload, and starts a new one. It waits if too many parts are under way.
func (w *writer) sendPart() error {
	b := w.bucket
	if w.upload == nil {
		w.upload = b.startUpload(w.ctx, w.key, objectInfo{})
	}
	if len(w.upload.parts) == maxParts {
		return fmt.Errorf("cannot write %s%s: it has more than %d parts; raise s3.multipart.part-size-bytes",
			b.root, w.key, maxParts)
	}

	spool := w.spool
	contents, err := spool.Contents()
	if err != nil {
		return err
	}
	w.spool = &fileio.Spool{Dir: spool.Dir}

	send := func(ctx context.Context, c *s3.Client, o option, uploadID *string, number *int32) (*string, error) {
		out, err := c.UploadPart(ctx, &s3.UploadPartInput{
			Bucket:     b.name,
			Key:        &w.key,
			UploadId:   uploadID,
			PartNumber: number,
			Body:       io.NewSectionReader(contents, 0, spool.Size()),

			SSECustomerAlgorithm: b.encryption.algorithm,
			SSECustomerKey:       b.encryption.key,
			SSECustomerKeyMD5:    b.encryption.keyMD5,
		}, o, b.withChecksum)
		if err != nil {
			return nil, err
		}
		return out.ETag, nil
	}
	return w.upload.add(send, spool.Release)
}

// put sends the whole file in one request.
func (w *writer) put() error {
	contents, err := w.spool.Contents()
	if err != nil {
		return err
	}

	b := w.bucket
	e := b.encryption
	return b.call(w.ctx, "write", w.key, func(c *s3.Client, o option) error {
		out, err := c.PutObject(w.ctx, &s3.PutObjectInput{
			Bucket:       b.name,
			Key:          &w.key,
			Body:         io.NewSectionReader(contents, 0, w.size),
			ACL:          types.ObjectCannedACL(b.acl),
			StorageClass: types.StorageClass(b.storageClass),
			Tagging:      optional(b.tags),

			ServerSideEncryption: e.kind,
			SSEKMSKeyId:          e.kmsKey,
			SSECustomerAlgorithm: e.algorithm,
			SSECustomerKey:       e.key,
			SSECustomerKeyMD5:    e.keyMD5,
		}, o, b.withChecksum)
		if err != nil {
			return err
		}
		// Any server can answer with status 200, such as a proxy with its login page.
		if out.ETag == nil && !b.holds(w.ctx, w.key, w.size, "") {
			return errForeign
		}
		return nil
	})
}

func (w *writer) Close() error {
	defer w.Abort() // After a success it only frees the spool.
	if w.err == nil {
		w.stopOn(w.finish())
	}
	return w.err
}

// finish sends what is left, and makes the object appear.
func (w *writer) finish() error {
	if w.upload == nil {
		return w.put()
	}
	if err := w.sendPart(); err != nil {
		return err
	}
	return w.upload.finish(w.size, nil)
}

func (w *writer) Abort() { w.stopOn(fs.ErrClosed) }

// stopOn stops the writer if err is its first error, and releases all that the
// writer holds, both here and in the store.
func (w *writer) stopOn(err error) {
	if err == nil || w.err != nil {
		return
	}
	w.err = err
	w.spool.Release()
	if w.upload != nil {
		w.upload.release()
	}
}
