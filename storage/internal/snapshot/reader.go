package snapshot

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// A Reader loads snapshots of one table for one operation.
type Reader struct {
	fs fileio.FS
	// movedVectors maps a movedVectorKey to the *File that a deletion vector was copied to.
	movedVectors sync.Map
	names        nameCache
	// whole has the manifests of the last view that had all files.
	whole latestListings
	// lastList is the manifest list that List read last.
	lastList atomic.Pointer[manifestList]
}

type manifestList struct {
	snapshot  int64
	path      string // empty if the snapshot names its manifests itself
	manifests []manifest.Manifest
}

// NewReader returns a reader of the tables in fs.
func NewReader(fs fileio.FS) *Reader { return &Reader{fs: fs} }

// List returns the manifests of a snapshot, which may be nil. The caller must not change them.
// Choosing a Selection and loading it both need the list, so the last one is kept.
func (r *Reader) List(ctx context.Context, s *table.Snapshot) ([]manifest.Manifest, error) {
	if s == nil {
		return nil, nil
	}
	if last := r.lastList.Load(); last != nil && last.snapshot == s.SnapshotID && last.path == s.ManifestList {
		return last.manifests, nil
	}
	manifests, _, err := List(ctx, r.fs, s)
	if err != nil {
		return nil, err
	}
	r.lastList.Store(&manifestList{snapshot: s.SnapshotID, path: s.ManifestList, manifests: manifests})
	return manifests, nil
}

// Branch loads the selected files at the head of a branch.
func (r *Reader) Branch(ctx context.Context, m table.Metadata, branch string, sel Selection) (*View, error) {
	head, err := Head(m, branch)
	if err != nil {
		return nil, err
	}
	v, err := r.View(ctx, m, head, sel)
	if err != nil {
		return nil, err
	}
	v.Branch = branch
	return v, nil
}

// View loads the selected files of a snapshot, under the table's current schema.
// A nil snapshot gives an empty view.
func (r *Reader) View(ctx context.Context, m table.Metadata, s *table.Snapshot, sel Selection) (*View, error) {
	v, err := NewView(r.fs, m)
	if err != nil {
		return nil, err
	}
	v.Snapshot = s
	v.selection = sel
	v.movedVectors = &r.movedVectors
	v.names = &r.names

	list, err := r.List(ctx, s)
	if err != nil {
		return nil, err
	}
	l := &loader{view: v, list: list}
	if sel.isWhole() {
		l.known = []listings{r.whole.get()}
	}
	if err := l.load(ctx); err != nil {
		return nil, err
	}
	if sel.isWhole() {
		r.whole.set(v.listings)
	}
	return v, nil
}

// Unread returns a view of the head of a branch that has its manifests, but none of their files.
func (r *Reader) Unread(ctx context.Context, m table.Metadata, branch string) (*View, error) {
	v, err := NewView(r.fs, m)
	if err != nil {
		return nil, err
	}
	v.Branch = branch
	v.Snapshot, err = Head(m, branch)
	if err != nil {
		return nil, err
	}

	list, err := r.List(ctx, v.Snapshot)
	if err != nil {
		return nil, err
	}
	for _, m := range list {
		v.Manifests = append(v.Manifests, Manifest{Manifest: m})
	}
	return v, nil
}
