// Package object has what the object stores share. [Bucket] is the little that
// each store must implement, and [Open] makes a file that is read by range requests.
package object

import (
	"context"
	"io/fs"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// A Bucket holds objects under literal keys. Its errors hold no secret. They match
// fs.ErrNotExist only if the store has said that the bucket exists and lacks the key.
type Bucket interface {
	// Read returns a whole object.
	Read(ctx context.Context, key string) ([]byte, error)
	// ReadRange fills p from an offset, as far as the object goes, and returns the
	// size of the whole object. p must not be empty.
	ReadRange(ctx context.Context, key string, p []byte, offset int64) (size int64, err error)
	// Create starts an object, which appears whole when its writer is closed.
	Create(ctx context.Context, key string) fileio.Writer
	// Copy copies an object. It fails with fs.ErrExist rather than replace one.
	Copy(ctx context.Context, from, to string) error
	// Delete removes up to BatchSize keys, and returns the failures by key. A missing key
	// is no failure. A store may be set to leave the objects: see fileio.FS.KeepsDeleted.
	Delete(ctx context.Context, keys []string) map[string]error
	// BatchSize returns how many keys one call of Delete may take.
	BatchSize() int
	// Walk visits the objects below a prefix, as fileio.FS.Walk does. The Location of each
	// is its key. Walk may leave out the objects below a prefix that prune accepts.
	Walk(ctx context.Context, prefix string, prune func(prefix string) bool, visit func(fileio.Info) error) error
}

// A Grant is the properties, such as credentials, that a catalog has sent for some
// locations. It never changes: renewed credentials come in a new Grant.
type Grant struct{ Properties map[string]string }

// A Lease returns the grant in force, which has no properties if the catalog sent none.
// A caller whose grant the store has refused passes it in, and gets a newer one if possible.
type Lease func(ctx context.Context, refused *Grant) (*Grant, error)

// Missing returns the error for a key that a bucket lacks.
func Missing(location string) error {
	return fault.Errorf(fs.ErrNotExist, "%s does not exist", location)
}

// Taken returns the error for a key that exists and must not be replaced.
func Taken(location string) error {
	return fault.Errorf(fs.ErrExist, "%s exists already", location)
}
