//go:build !sinter_quick

package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// A driver wraps Google's or Microsoft's client for one bucket. The client makes its own retries.
type driver interface {
	// get returns up to length bytes of an object, or all of them if length is -1.
	// It also returns the size of the whole object.
	get(ctx context.Context, key string, offset, length int64) (body io.ReadCloser, size int64, err error)
	// put writes an object. With ifAbsent, it fails with status 412 or 409 if the key is taken.
	put(ctx context.Context, key string, body io.Reader, size int64, ifAbsent bool) error
	delete(ctx context.Context, key string) error
	// list yields the objects below a prefix, until yield returns false.
	list(ctx context.Context, prefix string, yield func(fileio.Info) bool) error
	// status returns the HTTP status of a failed request, or 0 if there was no reply.
	// noKey is true if the bucket exists and lacks the key.
	status(ctx context.Context, err error) (status int, noKey bool)
}

// A Store holds the user's properties and the clients made so far. It is safe for concurrent use.
type Store struct {
	properties map[string]string
	drivers    *lru.Cache[string, driver] // by bucket and properties
}

// New reads the properties of GCS and Azure.
func New(p *props.Set) (*Store, error) {
	properties, err := readProperties(p)
	if err != nil {
		return nil, err
	}

	const cachedDrivers = 64
	drivers, err := lru.New[string, driver](cachedDrivers)
	if err != nil {
		return nil, err
	}
	return &Store{properties: properties, drivers: drivers}, nil
}

// Check refuses a location on GCS or Azure if this binary lacks their clients. This one has them.
func Check(string) error { return nil }

// Bucket returns the bucket at a root such as gs://name/ or abfss://container@account.dfs.core.windows.net/.
func (s *Store) Bucket(root string, lease object.Lease) (object.Bucket, error) {
	return &bucket{store: s, root: root, lease: lease}, nil
}

// driver returns a client for a bucket with the given properties, from the cache if it can.
func (s *Store) driver(ctx context.Context, root string, properties map[string]string) (driver, error) {
	id := fmt.Sprintf("%s %q", root, properties)
	if d, ok := s.drivers.Get(id); ok {
		return d, nil
	}

	d, err := newDriver(ctx, root, properties)
	if err != nil {
		return nil, err
	}
	s.drivers.Add(id, d)
	return d, nil
}

// newDriver has iceberg-go set up a client, and takes that client out of its wrapper.
func newDriver(ctx context.Context, root string, properties map[string]string) (driver, error) {
	properties, err := forClient(root, properties)
	if err != nil {
		return nil, err
	}

	// The client keeps its context for fetching tokens, so the context must outlive this request.
	opened, err := icebergio.LoadFS(context.WithoutCancel(ctx), properties, root)
	if err != nil {
		return nil, err
	}
	files, ok := opened.(*blobfs.FileIO)
	if !ok {
		return nil, fmt.Errorf("iceberg-go's back end is a %T", opened)
	}

	if d, ok := newGCS(files, root); ok {
		return d, nil
	}
	if d, ok := newAzure(files); ok {
		return d, nil
	}
	return nil, errors.New("iceberg-go's back end has no client that Sinter knows")
}

// forClient returns the properties as iceberg-go needs them for a bucket.
func forClient(root string, properties map[string]string) (map[string]string, error) {
	if fileio.Parse(root).Scheme == "gs" {
		return forGCS(properties), nil
	}
	return forAzure(root, properties)
}

// propertiesWith returns the user's properties, overridden by those that a catalog has granted.
func (s *Store) propertiesWith(grant *object.Grant) map[string]string {
	properties := maps.Clone(s.properties)
	maps.Copy(properties, grant.Properties)
	return properties
}
