// Package stores sends each location to the store that its scheme names: the
// local disk, S3, GCS or Azure.
//
// [Stores] is the fileio.FS that the rest of Sinter uses. It hands local paths to
// fileio.Local. For any other location it finds an object.Bucket, which the
// packages s3 and cloud implement, and builds files, listings and moves on that.
//
// A REST catalog may send credentials along with a table, which Iceberg calls
// vending them. [Stores.With] returns an FS that uses such credentials, and renews
// them before they expire.
package stores

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/cloud"
	"github.com/sinter/sinter/storage/internal/stores/object"
	"github.com/sinter/sinter/storage/internal/stores/s3"
)

// Stores is a fileio.FS for every scheme. It is safe for concurrent use.
type Stores struct {
	local  fileio.Local
	s3     *s3.Store
	cloud  *cloud.Store
	leases *leases
}

// New reads the stores' properties. It opens no connection and looks for no
// credential until a scheme is used.
func New(p *props.Set) (*Stores, error) {
	s3Store, err := s3.New(p)
	if err != nil {
		return nil, err
	}
	cloudStore, err := cloud.New(p)
	if err != nil {
		return nil, err
	}
	return &Stores{s3: s3Store, cloud: cloudStore, leases: newLeases(nil, nil)}, nil
}

// With returns an FS that uses a catalog's grants, whose properties override the
// user's. It calls renew, unless that is nil, before the grants expire and when a
// store refuses them. The FS is cheap, because it shares the connections of s.
func (s *Stores) With(first []Grant, renew func(context.Context) ([]Grant, error)) fileio.FS {
	return &Stores{s3: s.s3, cloud: s.cloud, leases: newLeases(first, renew)}
}

// Close drops the idle connections.
func (s *Stores) Close() { s.s3.Close() }

// Check refuses a location that no store serves.
func Check(location string) error {
	u := fileio.Parse(location)
	switch {
	case u.Local():
		return nil
	case !slices.Contains([]string{"s3", "gs", "abfss"}, u.Scheme):
		return fault.Errorf(fault.ErrUnsupported,
			"%s is on a store that is not supported; Sinter works on local paths, s3://, gs:// and abfss://", location)
	case u.Authority == "":
		return fault.Errorf(fault.ErrInvalid, "%s names no bucket; write %s://BUCKET/PATH", location, u.Scheme)
	case u.Scheme != "s3":
		return cloud.Check(location)
	}
	return nil
}

// bucket returns the bucket that holds a remote location.
func (s *Stores) bucket(ctx context.Context, location string) (object.Bucket, error) {
	if err := Check(location); err != nil {
		return nil, err
	}
	root, _ := fileio.Split(location)
	lease := s.leases.of(location)
	if fileio.Parse(root).Scheme == "s3" {
		return s.s3.Bucket(ctx, root, lease)
	}
	return s.cloud.Bucket(root, lease)
}

// object returns the bucket and the key of a remote file.
func (s *Stores) object(ctx context.Context, location string) (object.Bucket, string, error) {
	b, err := s.bucket(ctx, location)
	if err != nil {
		return nil, "", err
	}
	key, err := keyOf(location)
	if err != nil {
		return nil, "", err
	}
	return b, key, nil
}

// keyOf returns the key of a remote file. It refuses an empty key, because a
// request with one would act on the bucket itself.
func keyOf(location string) (string, error) {
	_, key := fileio.Split(location)
	if path.Clean("/"+key) == "/" {
		return "", fault.Errorf(fault.ErrInvalid, "%s is a bucket, not a file", location)
	}
	return key, nil
}

// Open implements fileio.FS.
func (s *Stores) Open(ctx context.Context, location string) (fileio.File, error) {
	if !fileio.Remote(location) {
		return s.local.Open(ctx, location)
	}
	b, key, err := s.object(ctx, location)
	if err != nil {
		return nil, err
	}
	return object.Open(ctx, b, location, key)
}

// OpenSized implements fileio.FS.
func (s *Stores) OpenSized(ctx context.Context, location string, size int64) (fileio.File, error) {
	if !fileio.Remote(location) {
		return s.local.OpenSized(ctx, location, size)
	}
	b, key, err := s.object(ctx, location)
	if err != nil {
		return nil, err
	}
	return object.OpenSized(ctx, b, location, key, size), nil
}

// Read implements fileio.FS.
func (s *Stores) Read(ctx context.Context, location string) ([]byte, error) {
	if !fileio.Remote(location) {
		return s.local.Read(ctx, location)
	}
	b, key, err := s.object(ctx, location)
	if err != nil {
		return nil, err
	}
	return b.Read(ctx, key)
}

// Create implements fileio.FS.
func (s *Stores) Create(ctx context.Context, location string) (fileio.Writer, error) {
	if !fileio.Remote(location) {
		return s.local.Create(ctx, location)
	}
	b, key, err := s.object(ctx, location)
	if err != nil {
		return nil, err
	}
	return b.Create(ctx, key), nil
}

// RemoveEmptyDirs implements fileio.FS. A bucket has no directories.
func (s *Stores) RemoveEmptyDirs(dir string) { s.local.RemoveEmptyDirs(dir) }

// Walk implements fileio.FS. It spells an object's location as dir is spelled, and
// leaves out the empty objects that stand for directories.
func (s *Stores) Walk(ctx context.Context, dir string, skip func(string) bool, visit func(fileio.Info) error) error {
	if !fileio.Remote(dir) {
		return s.local.Walk(ctx, dir, skip, visit)
	}
	dir = strings.TrimRight(dir, "/") + "/"
	b, err := s.bucket(ctx, dir)
	if err != nil {
		return err
	}

	_, prefix := fileio.Split(dir)
	skipped := func(key string) bool {
		below, ok := strings.CutPrefix(key, prefix)
		if !ok {
			return true
		}
		names := strings.Split(strings.TrimSuffix(below, "/"), "/")
		return slices.ContainsFunc(names, skip)
	}
	return b.Walk(ctx, prefix, skipped, func(f fileio.Info) error {
		key := f.Location
		if isDirMarker(f) {
			return nil
		}
		if !strings.HasPrefix(key, prefix) {
			return fmt.Errorf("cannot list %s: the store answers with %q, which is not below it; "+
				"it may escape keys, or fold doubled slashes", dir, key)
		}
		if skipped(key) {
			return nil
		}
		f.Location = dir + key[len(prefix):]
		return visit(f)
	})
}

// isDirMarker reports whether an object only stands for a directory. Web consoles and
// Hadoop's S3A end such a key with "/", and Amazon EMR ends it with "_$folder$".
func isDirMarker(f fileio.Info) bool {
	if strings.HasSuffix(f.Location, "/") {
		return true
	}
	return f.Size == 0 && strings.HasSuffix(f.Location, "_$folder$")
}
