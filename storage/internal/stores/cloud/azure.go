//go:build !sinter_quick

package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	_ "github.com/apache/iceberg-go/io/gocloud/azure" // It registers abfs(s):// and wasb(s)://.
	"github.com/apache/iceberg-go/io/gocloud/blobfs"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// azure is the driver for Azure's blob service.
type azure struct{ container *container.Client }

// newAzure returns a driver, or false if files has no client of Microsoft's.
func newAzure(files *blobfs.FileIO) (driver, bool) {
	var a azure
	ok := files.As(&a.container)
	return a, ok
}

func (a azure) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(length, 0)}}
	reply, err := a.container.NewBlobClient(key).DownloadStream(ctx, options)
	if err != nil {
		return nil, 0, err
	}
	size, err := blobSize(reply, offset)
	if err != nil {
		return nil, 0, errors.Join(err, reply.Body.Close())
	}
	return reply.NewRetryReader(ctx, nil), size, nil
}

// blobSize returns the size of the whole blob, and checks that the reply begins at offset.
func blobSize(reply blob.DownloadStreamResponse, offset int64) (int64, error) {
	contentRange := valueOr(reply.ContentRange, "")
	if offset > 0 && !strings.HasPrefix(contentRange, fmt.Sprintf("bytes %d-", offset)) {
		return 0, errors.New("the reply has another range than was asked for")
	}
	if reply.ContentRange == nil {
		return valueOr(reply.ContentLength, 0), nil
	}

	_, total, _ := strings.Cut(contentRange, "/")
	size, err := strconv.ParseInt(total, 10, 64)
	if err != nil {
		return 0, errors.New("the reply does not say how large the blob is")
	}
	return size, nil
}

func (a azure) put(ctx context.Context, key string, body io.Reader, size int64, ifAbsent bool) error {
	options := &blockblob.UploadStreamOptions{BlockSize: max(2<<20, size/blockblob.MaxBlocks+1), Concurrency: 4}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{
			ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)},
		}
	}
	// The client mistakes a body that breaks off for one that has ended, and would commit it.
	whole := &exactReader{Reader: body, left: size}
	_, err := a.container.NewBlockBlobClient(key).UploadStream(ctx, whole, options)
	return err
}

// An exactReader fails if its source ends before or after the expected number of bytes.
type exactReader struct {
	io.Reader
	left int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.left -= int64(n)
	if err != nil && r.left != 0 {
		return n, fmt.Errorf("the source broke off: %s", err.Error())
	}
	return n, err
}

func (a azure) delete(ctx context.Context, key string) error {
	_, err := a.container.NewBlobClient(key).Delete(ctx, nil)
	return err
}

func (a azure) list(ctx context.Context, prefix string, yield func(fileio.Info) bool) error {
	pages := a.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{
		Prefix:  &prefix,
		Include: container.ListBlobsInclude{Metadata: true},
	})

	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		if page.Segment == nil {
			continue
		}
		for _, b := range page.Segment.BlobItems {
			if b.Name == nil || b.Properties == nil || isFolder(b) {
				continue
			}
			f := fileio.Info{
				Location: *b.Name,
				Size:     valueOr(b.Properties.ContentLength, 0),
				// A blob of unknown age counts as new, so that orphan removal spares it.
				Modified: valueOr(b.Properties.LastModified, time.Now()),
			}
			if !yield(f) {
				return nil
			}
		}
	}
	return nil
}

// isFolder reports whether a blob is a directory, in an account with a hierarchical namespace.
func isFolder(b *container.BlobItem) bool {
	for name := range b.Metadata {
		if strings.EqualFold(name, "hdi_isfolder") {
			return true
		}
	}
	return false
}

func (azure) status(_ context.Context, err error) (int, bool) {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return reply.StatusCode, bloberror.HasCode(err, bloberror.BlobNotFound)
	}
	return 0, false
}

// azureCode returns the status and code of an error from Azure, or "" for any other
// error. It stands in for the error's own text, which quotes the whole reply.
func azureCode(err error) string {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return fmt.Sprintf("status %d %s", reply.StatusCode, reply.ErrorCode)
	}
	return ""
}

// valueOr returns what p points to, or fallback if p is nil.
func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
