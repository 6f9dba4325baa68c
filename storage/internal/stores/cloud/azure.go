//go:build !sinter_quick

package cloud

import (
	"cmp"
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

type azure struct{ container *container.Client }

func newAzure(files *blobfs.FileIO) (driver, bool) {
	var a azure
	ok := files.As(&a.container)
	return a, ok
}

func (a azure) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	reply, err := a.container.NewBlobClient(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: max(length, 0)}})
	if err != nil {
		return nil, 0, err
	}
	size := *cmp.Or(reply.ContentLength, new(int64))
	if offset > 0 && (reply.ContentRange == nil || !strings.HasPrefix(*reply.ContentRange, fmt.Sprintf("bytes %d-", offset))) {
		return nil, 0, errors.Join(errors.New("the reply has another range than was asked for"), reply.Body.Close())
	}
	if reply.ContentRange != nil {
		_, total, _ := strings.Cut(*reply.ContentRange, "/")
		if size, err = strconv.ParseInt(total, 10, 64); err != nil {
			return nil, 0, errors.Join(errors.New("the reply does not say how large the blob is"), reply.Body.Close())
		}
	}
	return reply.NewRetryReader(ctx, nil), size, nil
}

func (a azure) put(ctx context.Context, key string, body io.Reader, size int64, ifAbsent bool) error {
	options := &blockblob.UploadStreamOptions{BlockSize: max(2<<20, size/blockblob.MaxBlocks+1), Concurrency: 4}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	// The client takes a body that breaks off for one that has ended, and would commit it.
	_, err := a.container.NewBlockBlobClient(key).UploadStream(ctx, &exact{body, size}, options)
	return err
}

// An exact reader fails unless it yields the bytes that are left.
type exact struct {
	io.Reader
	left int64
}

func (r *exact) Read(p []byte) (int, error) {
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

func (a azure) list(ctx context.Context, prefix string) (files []fileio.Info, _ error) {
	pages := a.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}})
	for pages.More() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, b := range cmp.Or(page.Segment, &container.BlobFlatListSegment{}).BlobItems {
			if b.Name != nil && b.Properties != nil && !isFolder(b) {
				// A blob of unknown age must not pass for an old one.
				size := cmp.Or(b.Properties.ContentLength, new(int64))
				modified := cmp.Or(b.Properties.LastModified, new(time.Now()))
				files = append(files, fileio.Info{Location: *b.Name, Size: *size, Modified: *modified})
			}
		}
	}
	return files, nil
}

// isFolder knows the directories of an account with a hierarchical namespace.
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

// azureCode stands in for the text of Azure's error, which quotes the whole reply.
func azureCode(err error) string {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return fmt.Sprintf("status %d %s", reply.StatusCode, reply.ErrorCode)
	}
	return ""
}
