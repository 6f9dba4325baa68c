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
	// moveMark is the metadata by which a copy whose reply was lost knows its own work.
	moveMark = "sinter-copy"
	// A copy goes in parts of so many times an upload's, each of which ends long before a connection seems to stall.
	copyParts = 16
)

// Copy implements object.Bucket. It looks first, since some stores ignore the condition that closes the gap.
func (b *bucket) Copy(ctx context.Context, from, to string) error {
	if _, err := b.stat(ctx, to); err == nil {
		return object.Taken(b.root + to)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	like, err := b.stat(ctx, from)
	if err != nil {
		return err
	}
	mark := uuid.NewString()
	metadata := map[string]string{}
	maps.Copy(metadata, like.metadata)
	metadata[moveMark], like.metadata = mark, metadata
	copyObject := b.copyWhole
	if like.size > b.copyBytes() {
		copyObject = b.copyInParts
	}
	source := new(httpbinding.EscapePath(*b.name+"/"+from, false))
	if err = copyObject(ctx, source, to, like, new("*")); failed(err).status == http.StatusNotImplemented {
		err = copyObject(ctx, source, to, like, nil)
	}
	if err != nil && failed(err).status != http.StatusPreconditionFailed {
		return err
	}
	// The source is about to be deleted, so the copy is looked at whatever the reply was.
	switch made, errStat := b.stat(ctx, to); {
	case errStat != nil:
		return fmt.Errorf("cannot find the copy of %s%s: %s", b.root, from, errStat.Error())
	case made.metadata[moveMark] != mark:
		return object.Taken(b.root + to)
	case made.size != like.size:
		return fmt.Errorf("the copy of %s%s has %d of its %d bytes", b.root, from, made.size, like.size)
	}
	// Some stores give a copy its source's tags even when they are told to replace them.
	return b.removeDeleteTags(ctx, to)
}

func (b *bucket) copyBytes() int64 { return min(copyParts*b.partBytes, maxPartBytes) }

func (b *bucket) copyWhole(ctx context.Context, source *string, to string, like description, ifNoneMatch *string) error {
	e := b.encryption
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
	return b.call(ctx, "copy to", to, func(c *s3.Client, o option) error {
		_, err := c.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: b.name, Key: &to, CopySource: source, IfNoneMatch: ifNoneMatch, TaggingDirective: directive, Tagging: tags,
			MetadataDirective: types.MetadataDirectiveReplace, Metadata: like.metadata, ContentType: like.contentType,
			ACL: types.ObjectCannedACL(b.acl), StorageClass: types.StorageClass(b.storageClass),
			ServerSideEncryption: e.kind, SSEKMSKeyId: e.kmsKey, SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
			CopySourceSSECustomerAlgorithm: e.algorithm, CopySourceSSECustomerKey: e.key, CopySourceSSECustomerKeyMD5: e.keyMD5,
		}, o)
		return err
	})
}

func (b *bucket) copyInParts(ctx context.Context, source *string, to string, like description, ifNoneMatch *string) error {
	u := b.startUpload(ctx, to, like)
	e := b.encryption
	defer u.release()
	step := max(b.copyBytes(), like.size/maxParts+1)
	for at := int64(0); at < like.size; at += step {
		span := new(fmt.Sprintf("bytes=%d-%d", at, min(at+step, like.size)-1))
		err := u.add(func() {}, func(ctx context.Context, c *s3.Client, o option, id *string, number *int32) (*string, error) {
			out, err := c.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
				Bucket: b.name, Key: &to, UploadId: id, PartNumber: number, CopySource: source, CopySourceRange: span,
				SSECustomerAlgorithm: e.algorithm, SSECustomerKey: e.key, SSECustomerKeyMD5: e.keyMD5,
				CopySourceSSECustomerAlgorithm: e.algorithm, CopySourceSSECustomerKey: e.key, CopySourceSSECustomerKeyMD5: e.keyMD5,
			}, o)
			if err != nil {
				return nil, err
			} else if out.CopyPartResult == nil {
				return nil, errBrokenOff
			}
			return out.CopyPartResult.ETag, nil
		})
		if err != nil {
			return err
		}
	}
	return u.finish(like.size, ifNoneMatch)
}
