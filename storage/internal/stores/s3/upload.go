package s3

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// beginGrace is how long a cancelled upload waits to learn the id that it must abort.
	beginGrace = 5 * time.Second
	// abortTimeout limits how long a job waits for a store that is away to drop its uploads.
	abortTimeout = 30 * time.Second
)

// An upload is a multipart upload, whose parts go in the background. One goroutine
// uses it, and must release it.
type upload struct {
	ctx      context.Context
	fail     context.CancelCauseFunc
	bucket   *bucket
	key      string
	metadata map[string]string
	running  sync.WaitGroup
	slots    chan struct{}
	parts    []*types.CompletedPart
	complete bool

	begun chan struct{}
	id    *string // nil if it could not begin
	// strays says that the store may have begun uploads whose ids never came.
	strays bool
}

func (b *bucket) startUpload(ctx context.Context, key string, like description) *upload {
	u := &upload{bucket: b, key: key, metadata: like.metadata, slots: make(chan struct{}, b.uploaders), begun: make(chan struct{})}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	u.running.Go(func() {
		defer close(u.begun)
		if err := u.begin(like); err != nil {
			u.fail(err)
		}
	})
	return u
}

func (u *upload) begin(like description) error {
	patient, stop := context.WithCancel(context.WithoutCancel(u.ctx))
	defer stop()
	defer context.AfterFunc(u.ctx, func() { time.AfterFunc(beginGrace, stop) })()
	b := u.bucket
	e := u.bucket.encryption
	return b.call(u.ctx, "write", u.key, func(c *s3.Client, o option) error {
		out, err := c.CreateMultipartUpload(patient, &s3.CreateMultipartUploadInput{
			Bucket: b.name, Key: &u.key, ContentType: like.contentType, Metadata: like.metadata,
			ACL: types.ObjectCannedACL(b.acl), StorageClass: types.StorageClass(b.storageClass), Tagging: optional(b.tags),
			ServerSideEncryption: e.kind, SSEKMSKeyId: e.kmsKey, SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
		}, o)
		if err == nil && aws.ToString(out.UploadId) == "" {
			err = errBrokenOff
		}
		if err != nil {
			u.strays = u.strays || mayHaveActed(err)
			return err
		}
		u.id = out.UploadId
		return nil
	})
}

// A sender makes one attempt at a part.
type sender func(ctx context.Context, c *s3.Client, o option, id *string, number *int32) (etag *string, _ error)

// add starts the next part, and calls done when it has no more use for send.
// It returns the error of any part so far.
func (u *upload) add(done func(), send sender) error {
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.slots <- struct{}{}
	u.running.Go(func() {
		defer func() { <-u.slots }()
		defer done()
		<-u.begun
		if u.ctx.Err() != nil {
			return
		}
		err := u.bucket.call(u.ctx, "write", u.key, func(c *s3.Client, o option) (err error) {
			part.ETag, err = send(u.ctx, c, o, u.id, part.PartNumber)
			return err
		})
		if err != nil {
			u.fail(err)
		}
	})
	return context.Cause(u.ctx)
}

// finish makes the parts an object, which is to have the given size.
func (u *upload) finish(size int64, ifNoneMatch *string) error {
	u.running.Wait()
	if u.ctx.Err() != nil {
		return context.Cause(u.ctx)
	}
	all := &types.CompletedMultipartUpload{}
	for _, part := range u.parts {
		all.Parts = append(all.Parts, *part)
	}
	b := u.bucket
	e := u.bucket.encryption
	doubt := false
	err := b.call(u.ctx, "write", u.key, func(c *s3.Client, o option) error {
		out, err := c.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: b.name, Key: &u.key, UploadId: u.id, MultipartUpload: all, IfNoneMatch: ifNoneMatch,
			SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
		}, o)
		// S3 says 200 before it begins, and the SDK takes a reply that ends there for a success.
		if err == nil && aws.ToString(out.ETag) == "" {
			err = errBrokenOff
		}
		doubt = doubt || err != nil && mayHaveActed(err)
		return err
	})
	// An attempt whose reply was lost leaves no upload for the next to complete.
	if err != nil && doubt && b.holds(u.ctx, u.key, size, u.metadata[moveMark]) {
		err = nil
	}
	u.complete = err == nil
	return err
}

// release stops the parts, and leaves the store with no open upload of the key.
func (u *upload) release() {
	u.fail(nil)
	u.running.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	// However soon the user wants a job to give up, what it leaves behind is paid for.
	patient := *u.bucket
	patient.retries = max(patient.retries, defaults.retries)
	u.bucket = &patient
	var err error
	if u.id != nil && !u.complete {
		err = u.abort(ctx, u.id)
	}
	if u.strays {
		err = errors.Join(err, u.abortStrays(ctx))
	}
	if err != nil {
		slog.Warn("an unfinished upload may be left; a lifecycle rule that aborts incomplete multipart uploads removes it", "location", u.bucket.root+u.key, "error", err)
	}
}

func (u *upload) abort(ctx context.Context, id *string) error {
	err := u.bucket.call(ctx, "abort the upload of", u.key, func(c *s3.Client, o option) error {
		_, err := c.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.bucket.name, Key: &u.key, UploadId: id}, o)
		return err
	})
	if failed(err).code == "NoSuchUpload" {
		return nil
	}
	return err
}

// abortStrays takes every upload of the key for ours, since nobody else knows it.
func (u *upload) abortStrays(ctx context.Context) error {
	var open *s3.ListMultipartUploadsOutput
	err := u.bucket.call(ctx, "list the uploads of", u.key, func(c *s3.Client, o option) (err error) {
		open, err = c.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: u.bucket.name, Prefix: &u.key}, o)
		return err
	})
	if err != nil {
		return err
	}
	for _, stray := range open.Uploads {
		if aws.ToString(stray.Key) == u.key && aws.ToString(stray.UploadId) != aws.ToString(u.id) {
			err = errors.Join(err, u.abort(ctx, stray.UploadId))
		}
	}
	return err
}
