// Package object has what the object stores share: the little that a bucket
// must do, files that are read by range, and a spool for what is being written.
package object

import (
	"context"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Bucket holds objects under literal keys. Its errors match fs.ErrNotExist only
// if the store has said that the bucket lacks the key, and hold no secret.
type Bucket interface {
	// Read returns a whole object.
	Read(ctx context.Context, key string) ([]byte, error)
	// ReadRange fills p, which is not empty, as far as the object goes, and returns the object's size.
	ReadRange(ctx context.Context, key string, p []byte, offset int64) (size int64, _ error)
	// Create starts an object, which appears whole when its writer is closed.
	Create(ctx context.Context, key string) fileio.Writer
	// Copy fails with fs.ErrExist rather than replace an object.
	Copy(ctx context.Context, from, to string) error
	// Delete removes up to BatchSize keys, and returns the failures by key. A missing key is none.
	// A store may be set to leave the objects: see fileio.FS.KeepsDeleted.
	Delete(ctx context.Context, keys []string) map[string]error
	BatchSize() int
	// List returns, in any order, the objects below a prefix, with their keys
	// for locations. It may leave out those below a prefix that prune accepts.
	List(ctx context.Context, prefix string, prune func(prefix string) bool) ([]fileio.Info, error)
}

// A Grant is a catalog's properties for some locations, as of one time. It never changes.
type Grant struct{ Properties map[string]string }

// A Lease returns the grant in force, which has no properties if there is none.
// Given one that the store has refused, it returns a newer one if it can.
type Lease func(ctx context.Context, refused *Grant) (*Grant, error)

// Missing is the error for a key that a bucket lacks.
func Missing(location string) error {
	return fault.Errorf(fs.ErrNotExist, "%s does not exist", location)
}

// Taken is the error for a key that must not be replaced.
func Taken(location string) error { return fault.Errorf(fs.ErrExist, "%s exists already", location) }
