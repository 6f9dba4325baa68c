package snapshot

import (
	"math/rand/v2"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// Attempts is the FS through which all attempts at one commit write their manifests, one attempt
// at a time. Given it, [View.Write] reuses the manifests that its last call wrote, wherever they
// would come out the same. That keeps a retry short, so that it can win against a busy writer.
// No file that was created through it may be removed until the commit has ended.
type Attempts struct {
	fileio.FS

	// snapshotID is the same for all attempts, as in Java, because the entries of manifests name it.
	snapshotID int64
	// batches are those that the last attempt wrote or reused, under this format version and schema.
	batches           []*batch
	version, schemaID int
	// recounted has, by path, the true counts of the manifests that were read to check the list's.
	recounted map[string]manifest.Manifest
}

// NewAttempts starts a commit that writes to fs.
func NewAttempts(fs fileio.FS) *Attempts {
	return &Attempts{FS: fs, recounted: map[string]manifest.Manifest{}}
}

// attemptOn returns the state of the commit that writes to fs, ready for an attempt on a view.
func attemptOn(v *View, fs fileio.FS) *Attempts {
	a, ok := fs.(*Attempts)
	if !ok {
		a = NewAttempts(fs)
	}
	idIsTaken := v.Metadata.SnapshotByID(a.snapshotID) != nil
	if idIsTaken || a.version != v.Metadata.Version() || a.schemaID != v.Schema.ID {
		a.snapshotID = rand.Int64()
		a.version = v.Metadata.Version()
		a.schemaID = v.Schema.ID
		a.batches = nil
	}
	return a
}
