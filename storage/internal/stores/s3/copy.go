package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/stores/object"
)

const (
	// copyMarkKey names the object metadata that holds a copy's random mark. By the
	// mark, a copy whose reply was lost can tell its own work from another writer's.
	copyMarkKey = "sinter-copy"
	// A part of a copy is copyPartFactor times as large as a part of an upload. The
	// store still finishes it long before the silent connection seems to have stalled.
	copyPartFactor = 16
)

// Copy implements object.Bucket. It asks the store not to replace an existing
// object, but also looks first, because some stores ignore that condition.
func (b *bucket) Copy(ctx context.Context, from, to string) error {
	_, err := b.stat(ctx, to)
	if err == nil {
		return object.Taken(b.root + to)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	info, err := b.stat(ctx, from)
	if err != nil {
		return err
	}
	metadata := map[string]string{}
	maps.Copy(metadata, info.metadata)
	metadata[copyMarkKey] = uuid.NewString()
	info.metadata = metadata

	copyObject := b.copyWhole
	if info.size > b.copyPartBytes() {
		copyObject = b.copyInParts
	}
	source := new(httpbinding.EscapePath(*b.name+"/"+from, false))
	err = copyObject(ctx, source, to, info, new("*"))
	if failureOf(err).status == http.StatusNotImplemented {
		err = copyObject(ctx, source, to, info, nil) // The store does not know If-None-Match.
	}
	// The condition also fails if an earlier attempt has made the copy, which the mark will show.
	if err != nil && failureOf(err).status != http.StatusPreconditionFailed {
		return err
	}

	if err := b.checkCopy(ctx, from, to, info); err != nil {
		return err
	}
	// Some stores give a copy its source's tags even when they are told to replace them.
	return b.removeDeleteTags(ctx, to)
}

// checkCopy makes sure that the object at to is our copy, and whole. The source is
// about to be deleted, so the store's reply is not taken on trust.
func (b *bucket) checkCopy(ctx context.Context, from, to string, want objectInfo) error {
	got, err := b.stat(ctx, to)
	switch {
	case err != nil:
		return fmt.Errorf("cannot find the copy of %s%s: %s", b.root, from, err.Error())
	case got.metadata[copyMarkKey] != want.metadata[copyMarkKey]:
		return object.Taken(b.root + to)
	case got.size != want.size:
		return fmt.Errorf("the copy of %s%s has %d of its %d bytes", b.root, from, got.size, want.size)
	}
	return nil
}

func (b *bucket) copyPartBytes() int64 { return min(copyPartFactor*b.partBytes, maxPartBytes) }

// copyWhole copies an object by one request.
func (b *bucket) copyWhole(ctx context.Context, source *string, to string, info objectInfo, ifNoneMatch *string) error {
	// A copy inherits its source's tags by default. If those include the delete
	// tags, a lifecycle rule would remove a file that has just been restored.
	var (
		directive types.TaggingDirective
		tags      *string
	)
	if len(b.deleteTags) > 0 {
		directive = types.TaggingDirectiveReplace
		tags = optional(b.tags)
	}

	e := b.encryption
	return b.call(ctx, "copy to", to, func(c *s3.Client, o option) error {
		_, err := c.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket:            b.name,
			Key:               &to,
			CopySource:        source,
			IfNoneMatch:       ifNoneMatch,
			TaggingDirective:  directive,
			Tagging:           tags,
			MetadataDirective: types.MetadataDirectiveReplace,
			Metadata:          info.metadata,
			ContentType:       info.contentType,
			ACL:               types.ObjectCannedACL(b.acl),
			StorageClass:      types.StorageClass(b.storageClass),

			ServerSideEncryption:           e.kind,
			SSEKMSKeyId:                    e.kmsKey,
			SSECustomerAlgorithm:           e.algorithm,
			SSECustomerKey:                 e.key,
			SSECustomerKeyMD5:              e.keyMD5,
			CopySourceSSECustomerAlgorithm: e.algorithm,
			CopySourceSSECustomerKey:       e.key,
			CopySourceSSECustomerKeyMD5:    e.keyMD5,
		}, o)
		return err
	})
}

// copyInParts copies a large object by a multipart upload, whose parts are ranges of the source.
func (b *bucket) copyInParts(
	ctx context.Context, source *string, to string, info objectInfo, ifNoneMatch *string,
) error {
	u := b.startUpload(ctx, to, info)
	defer u.release()

	step := max(b.copyPartBytes(), info.size/maxParts+1)
	for start := int64(0); start < info.size; start += step {
		end := min(start+step, info.size)
		if err := u.add(b.rangeCopier(source, to, start, end), func() {}); err != nil {
			return err
		}
	}
	return u.finish(info.size, ifNoneMatch)
}

// rangeCopier returns the sender of a part that is the bytes [start, end) of the source.
func (b *bucket) rangeCopier(source *string, to string, start, end int64) partSender {
	e := b.encryption
	return func(ctx context.Context, c *s3.Client, o option, uploadID *string, number *int32) (*string, error) {
		out, err := c.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
			Bucket:          b.name,
			Key:             &to,
			UploadId:        uploadID,
			PartNumber:      number,
			CopySource:      source,
			CopySourceRange: byteRange(start, end),

			SSECustomerAlgorithm:           e.algorithm,
			SSECustomerKey:                 e.key,
			SSECustomerKeyMD5:              e.keyMD5,
			CopySourceSSECustomerAlgorithm: e.algorithm,
			CopySourceSSECustomerKey:       e.key,
			CopySourceSSECustomerKeyMD5:    e.keyMD5,
		}, o)
		if err != nil {
			return nil, err
		}
		if out.CopyPartResult == nil {
			return nil, errBrokenOff
		}
		return out.CopyPartResult.ETag, nil
	}
}
