// Package stores sends each location to the store that its scheme names: the
// local disk, S3, GCS or Azure.
package stores

import (
	"cmp"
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
	s3Store, errS3 := s3.New(p)
	cloudStore, errCloud := cloud.New(p)
	return &Stores{s3: s3Store, cloud: cloudStore, leases: newLeases(nil, nil)}, cmp.Or(errS3, errCloud)
}

// With returns the stores as a catalog has granted them, whose properties go over
// the user's. It calls renew, unless that is nil, before the grants expire and when
// a store refuses them. It is cheap, and shares the connections.
func (s *Stores) With(first []Grant, renew func(context.Context) ([]Grant, error)) fileio.FS {
	return &Stores{s3: s.s3, cloud: s.cloud, leases: newLeases(first, renew)}
}

// Close drops the idle connections.
func (s *Stores) Close() { s.s3.Close() }

// Check refuses a location that no store serves.
func Check(location string) error {
	if !fileio.Remote(location) {
		return nil
	}
	switch u := fileio.Parse(location); {
	case !slices.Contains([]string{"s3", "gs", "abfss"}, u.Scheme):
		return fault.Errorf(fault.ErrUnsupported, "%s is on a store that is not supported; Sinter works on local paths, s3://, gs:// and abfss://", location)
	case u.Authority == "":
		return fault.Errorf(fault.ErrInvalid, "%s names no bucket; write %s://BUCKET/PATH", location, u.Scheme)
	case u.Scheme != "s3":
		return cloud.Check(location)
	}
	return nil
}

// bucket finds where a remote location is.
func (s *Stores) bucket(ctx context.Context, location string) (b object.Bucket, key string, err error) {
	if err := Check(location); err != nil {
		return nil, "", err
	}
	root, key := fileio.Split(location)
	if fileio.Parse(root).Scheme == "s3" {
		b, err = s.s3.Bucket(ctx, root, s.leases.of(location))
		return b, key, err
	}
	b, err = s.cloud.Bucket(root, s.leases.of(location))
	return b, key, err
}

// object is bucket for a file.
func (s *Stores) object(ctx context.Context, location string) (object.Bucket, string, error) {
	b, _, errBucket := s.bucket(ctx, location)
	key, errKey := keyOf(location)
	return b, key, cmp.Or(errBucket, errKey)
}

// keyOf refuses an empty key, with which a request would be about the bucket itself.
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

// List implements fileio.FS. It spells an object's location as dir is spelled, and
// leaves out the empty objects that stand for directories.
func (s *Stores) List(ctx context.Context, dir string, skip func(name string) bool) ([]fileio.Info, error) {
	if !fileio.Remote(dir) {
		return s.local.List(ctx, dir, skip)
	}
	dir = strings.TrimRight(dir, "/") + "/"
	b, prefix, err := s.bucket(ctx, dir)
	if err != nil {
		return nil, err
	}
	skipped := func(key string) bool {
		below, ok := strings.CutPrefix(key, prefix)
		return !ok || slices.ContainsFunc(strings.Split(strings.TrimSuffix(below, "/"), "/"), skip)
	}
	files, err := b.List(ctx, prefix, skipped)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(files, func(f fileio.Info) bool { return !isMarker(f) && !strings.HasPrefix(f.Location, prefix) }); i >= 0 {
		return nil, fmt.Errorf("cannot list %s: the store answers with %q, which is not below it; it may escape keys, or fold doubled slashes", dir, files[i].Location)
	}
	files = slices.DeleteFunc(files, func(f fileio.Info) bool { return isMarker(f) || skipped(f.Location) })
	for i, f := range files {
		files[i].Location = dir + f.Location[len(prefix):]
	}
	slices.SortFunc(files, func(a, b fileio.Info) int { return cmp.Compare(a.Location, b.Location) })
	return files, nil
}

// isMarker knows the directories of consoles and S3A, and those of EMR.
func isMarker(f fileio.Info) bool {
	return strings.HasSuffix(f.Location, "/") || f.Size == 0 && strings.HasSuffix(f.Location, "_$folder$")
}
