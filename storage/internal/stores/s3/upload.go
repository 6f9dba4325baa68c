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
	// abortTimeout limits how long a job waits for an unresponsive store to drop its uploads.
	abortTimeout = 30 * time.Second
)

// An upload is an S3 multipart upload: one request begins it and returns an id, the
// parts are sent in the background, and a last request makes them an object.
// One goroutine uses an upload, and must release it.
type upload struct {
	ctx      context.Context
	fail     context.CancelCauseFunc
	bucket   *bucket
	key      string
	metadata map[string]string

	running  sync.WaitGroup
	slots    chan struct{} // limits the parts that are under way
	parts    []*types.CompletedPart
	complete bool

	begun chan struct{} // closed once id and strays are final
	id    *string       // nil if the upload could not begin
	// strays says that the store may have begun uploads whose ids never reached us.
	strays bool
}

// startUpload begins an upload in the background. The object gets the content type and metadata of info.
func (b *bucket) startUpload(ctx context.Context, key string, info objectInfo) *upload {
	ctx, fail := context.WithCancelCause(ctx)
	u := &upload{
		ctx:      ctx,
		fail:     fail,
		bucket:   b,
		key:      key,
		metadata: info.metadata,
		slots:    make(chan struct{}, b.uploaders),
		begun:    make(chan struct{}),
	}
	u.running.Go(func() {
		defer close(u.begun)
		if err := u.begin(info); err != nil {
			u.fail(err)
		}
	})
	return u
}

// begin asks the store for the upload's id.
func (u *upload) begin(info objectInfo) error {
	// The request outlives a cancellation by beginGrace, because only its reply has the id to abort.
	requestCtx, cancel := context.WithCancel(context.WithoutCancel(u.ctx))
	defer cancel()
	stop := context.AfterFunc(u.ctx, func() { time.AfterFunc(beginGrace, cancel) })
	defer stop()

	b := u.bucket
	e := b.encryption
	return b.call(u.ctx, "write", u.key, func(c *s3.Client, o option) error {
		out, err := c.CreateMultipartUpload(requestCtx, &s3.CreateMultipartUploadInput{
			Bucket:       b.name,
			Key:          &u.key,
			ContentType:  info.contentType,
			Metadata:     info.metadata,
			ACL:          types.ObjectCannedACL(b.acl),
			StorageClass: types.StorageClass(b.storageClass),
			Tagging:      optional(b.tags),

			ServerSideEncryption: e.kind,
			SSEKMSKeyId:          e.kmsKey,
			SSECustomerAlgorithm: e.algorithm,
			SSECustomerKey:       e.key,
			SSECustomerKeyMD5:    e.keyMD5,
		}, o)
		if err == nil && aws.ToString(out.UploadId) == "" {
			err = errBrokenOff
		}
		if err != nil {
			if mayHaveActed(err) {
				u.strays = true
			}
			return err
		}
		u.id = out.UploadId
		return nil
	})
}

// A partSender makes one attempt to send a part, and returns the part's ETag.
type partSender func(ctx context.Context, c *s3.Client, o option, uploadID *string, number *int32) (*string, error)

// add starts the next part, after waiting if too many are under way. It calls done
// when it has no more use for send. It returns the error of any part so far.
func (u *upload) add(send partSender, done func()) error {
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

// finish waits for the parts, and makes them an object, which is to have the given size.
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
	inDoubt := false
	err := b.call(u.ctx, "write", u.key, func(c *s3.Client, o option) error {
		out, err := c.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket:          b.name,
			Key:             &u.key,
			UploadId:        u.id,
			MultipartUpload: all,
			IfNoneMatch:     ifNoneMatch,

			SSECustomerAlgorithm: b.encryption.algorithm,
			SSECustomerKey:       b.encryption.key,
			SSECustomerKeyMD5:    b.encryption.keyMD5,
		}, o)
		// S3 sends status 200 before it begins the work, and the SDK mistakes a reply that ends there for a success.
		if err == nil && aws.ToString(out.ETag) == "" {
			err = errBrokenOff
		}
		if err != nil && mayHaveActed(err) {
			inDoubt = true
		}
		return err
	})

	// If an attempt succeeded but its reply was lost, the next found no upload to complete.
	if err != nil && inDoubt && b.holds(u.ctx, u.key, size, u.metadata[copyMarkKey]) {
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

	// The store charges for abandoned parts, so aborting gets the default number
	// of retries even if the user has asked for fewer.
	persistent := *u.bucket
	persistent.retries = max(persistent.retries, defaults.retries)
	u.bucket = &persistent

	var errs []error
	if u.id != nil && !u.complete {
		errs = append(errs, u.abort(ctx, u.id))
	}
	if u.strays {
		errs = append(errs, u.abortStrays(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		slog.Warn(
			"an unfinished upload may be left; a lifecycle rule that aborts incomplete multipart uploads removes it",
			"location", u.bucket.root+u.key, "error", err)
	}
}

func (u *upload) abort(ctx context.Context, id *string) error {
	err := u.bucket.call(ctx, "abort the upload of", u.key, func(c *s3.Client, o option) error {
		in := &s3.AbortMultipartUploadInput{Bucket: u.bucket.name, Key: &u.key, UploadId: id}
		_, err := c.AbortMultipartUpload(ctx, in, o)
		return err
	})
	if failureOf(err).code == "NoSuchUpload" {
		return nil
	}
	return err
}

// abortStrays aborts the other open uploads of the key. They must be ours, since nobody else knows the key.
func (u *upload) abortStrays(ctx context.Context) error {
	var open *s3.ListMultipartUploadsOutput
	err := u.bucket.call(ctx, "list the uploads of", u.key, func(c *s3.Client, o option) (err error) {
		open, err = c.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: u.bucket.name, Prefix: &u.key}, o)
		return err
	})
	if err != nil {
		return err
	}

	var errs []error
	for _, stray := range open.Uploads {
		if aws.ToString(stray.Key) == u.key && aws.ToString(stray.UploadId) != aws.ToString(u.id) {
			errs = append(errs, u.abort(ctx, stray.UploadId))
		}
	}
	return errors.Join(errs...)
}
