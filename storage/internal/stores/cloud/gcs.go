//go:build !sinter_quick

package cloud

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"cloud.google.com/go/storage"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	_ "github.com/apache/iceberg-go/io/gocloud/gcs" // It registers gs://.
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/sinter/sinter/storage/internal/fileio"
)

// forGCS adds the API's path to a GCS host, which Java's property leaves out.
func forGCS(properties map[string]string) map[string]string {
	properties = maps.Clone(properties)
	host := properties[icebergio.GCSServiceHost]
	if host != "" && !strings.Contains(host, "/storage/") {
		properties[icebergio.GCSServiceHost] = strings.TrimSuffix(host, "/") + "/storage/v1/"
	}
	return properties
}

// gcs is the driver for Google Cloud Storage.
type gcs struct{ bucket *storage.BucketHandle }

// newGCS returns a driver for the bucket at root, or false if files has no client of Google's.
func newGCS(files *blobfs.FileIO, root string) (driver, bool) {
	var client *storage.Client
	if !files.As(&client) {
		return nil, false
	}
	_, name, _ := strings.Cut(strings.TrimSuffix(root, "/"), "://")
	// By default the client retries a read without end, and never retries a write or a delete.
	bucket := client.Bucket(name).Retryer(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(6))
	return gcs{bucket}, true
}

func (g gcs) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, int64, error) {
	r, err := g.bucket.Object(key).ReadCompressed(true).NewRangeReader(ctx, offset, length)
	if err != nil {
		return nil, 0, err
	}
	return r, r.Attrs.Size, nil
}

func (g gcs) put(ctx context.Context, key string, body io.Reader, size int64, ifAbsent bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // Cancelling abandons an upload that was not closed.

	o := g.bucket.Object(key)
	if ifAbsent {
		o = o.If(storage.Conditions{DoesNotExist: true})
	}
	w := o.NewWriter(ctx)
	w.ChunkSize = int(min(size+1, 8<<20))
	w.ContentType = "application/octet-stream"
	if _, err := io.Copy(w, body); err != nil {
		return err
	}
	return w.Close()
}

func (g gcs) delete(ctx context.Context, key string) error {
	return g.bucket.Object(key).Delete(ctx)
}

func (g gcs) list(ctx context.Context, prefix string, yield func(fileio.Info) bool) error {
	objects := g.bucket.Objects(ctx, &storage.Query{Prefix: prefix, Projection: storage.ProjectionNoACL})
	for {
		o, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			return nil
		}
		if err != nil {
			return err
		}
		if !yield(fileio.Info{Location: o.Name, Size: o.Size, Modified: o.Updated}) {
			return nil
		}
	}
}

func (g gcs) status(ctx context.Context, err error) (int, bool) {
	if errors.Is(err, storage.ErrObjectNotExist) {
		// The client gives this error for a missing bucket too.
		return http.StatusNotFound, g.bucketExists(ctx)
	}
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return reply.Code, false
	}
	return 0, false
}

// bucketExists tries to list the bucket. A listing that is denied also shows that the bucket is there.
func (g gcs) bucketExists(ctx context.Context) bool {
	objects := g.bucket.Objects(ctx, nil)
	objects.PageInfo().MaxSize = 1
	_, err := objects.Next()
	if err == nil || errors.Is(err, iterator.Done) {
		return true
	}
	reply, ok := errors.AsType[*googleapi.Error](err)
	return ok && reply.Code == http.StatusForbidden
}
