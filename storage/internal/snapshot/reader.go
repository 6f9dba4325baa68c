package snapshot

import (
	"context"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Reader loads successive snapshots of one table for one operation. Manifests never
// change, so it keeps those it has read, and the retry of a commit reads only the new ones.
type Reader struct {
	fs fileio.FS
	// movedVectors maps a movedVectorKey to the *File that a deletion vector was copied to.
	movedVectors sync.Map

	mu         sync.Mutex
	manifests  map[manifestKey][]*File
	namedPaths map[ID]map[string]bool // the results of pathsNamedBy
}

// A manifestKey identifies what a manifest's entries decode to. It includes the first row id,
// which the entries inherit, because an upgrade to version 3 gives one to a manifest that had none.
type manifestKey struct {
	path       string
	hasRowIDs  bool
	firstRowID int64
}

func keyOf(m manifest.Manifest) manifestKey {
	return manifestKey{path: m.Path, hasRowIDs: m.FirstRowID != nil, firstRowID: orZero(m.FirstRowID)}
}

// NewReader returns a reader with nothing cached.
func NewReader(fs fileio.FS) *Reader {
	return &Reader{fs: fs, manifests: map[manifestKey][]*File{}, namedPaths: map[ID]map[string]bool{}}
}

// read is Read with the reader's cache.
func (r *Reader) read(ctx context.Context, specs partition.Specs, m manifest.Manifest) ([]*File, error) {
	key := keyOf(m)
	r.mu.Lock()
	files, ok := r.manifests[key]
	r.mu.Unlock()
	if ok {
		return files, nil
	}

	files, err := Read(ctx, r.fs, specs, m)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifests[key] = files
	return files, nil
}

// Branch loads the head of a branch.
func (r *Reader) Branch(ctx context.Context, m table.Metadata, branch string) (*View, error) {
	head, err := Head(m, branch)
	if err != nil {
		return nil, err
	}
	v, err := r.View(ctx, m, head)
	if err != nil {
		return nil, err
	}
	v.Branch = branch
	return v, nil
}

// View loads a snapshot of a table, under the table's current schema. A nil snapshot gives an empty view.
func (r *Reader) View(ctx context.Context, m table.Metadata, s *table.Snapshot) (*View, error) {
	v, err := NewView(r.fs, m)
	if err != nil {
		return nil, err
	}
	v.Snapshot = s
	v.movedVectors = &r.movedVectors

	list, _, err := List(ctx, r.fs, v.Snapshot)
	if err != nil {
		return nil, err
	}
	v.Manifests = make([]Manifest, len(list))
	err = Each(ctx, list, func(ctx context.Context, i int, m manifest.Manifest) error {
		live, err := r.read(ctx, v.Specs, m)
		v.Manifests[i] = Manifest{Manifest: m, Live: live}
		return err
	})
	if err != nil {
		return nil, err
	}

	if err := v.index(); err != nil {
		return nil, err
	}
	if err := r.dropFalseMatches(ctx, v); err != nil {
		return nil, err
	}
	return v, nil
}
