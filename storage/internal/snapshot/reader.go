package snapshot

import (
	"context"
	"fmt"
	"sync"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A Manifest is a manifest with its live files.
type Manifest struct {
	manifest.Manifest
	Live []*File // nil if it has not been read
}

// List reads a snapshot's manifest list, and also returns its size in bytes. A nil snapshot has no manifests.
func List(ctx context.Context, fs fileio.FS, s *table.Snapshot) ([]manifest.Manifest, int64, error) {
	if s == nil {
		return nil, 0, nil
	}
	if s.ManifestList == "" {
		return nil, 0, fault.Errorf(fault.ErrUnsupported,
			"snapshot %d has no manifest list; that early form of version 1 is not supported", s.SnapshotID)
	}

	Await(ctx, s.ManifestList, 0)
	data, err := fs.Read(ctx, s.ManifestList)
	if err != nil {
		return nil, 0, fmt.Errorf("read the manifest list of snapshot %d: %w", s.SnapshotID, err)
	}

	var totals map[string]string
	if s.Summary != nil {
		totals = s.Summary.Properties
	}
	list, err := manifest.ReadList(data, totals)
	if err != nil {
		return nil, 0, fault.Errorf(fault.ErrDamaged, "manifest list %s is damaged: %w", s.ManifestList, err)
	}
	return list, int64(len(data)), nil
}

// Entries reads the live entries of a manifest.
func Entries(ctx context.Context, fs fileio.FS, m manifest.Manifest) ([]*manifest.Entry, error) {
	return readEntries(ctx, fs, m, manifest.Read)
}

// An entryDecoder is manifest.Read or manifest.ReadAll.
type entryDecoder func([]byte, manifest.Manifest) ([]*manifest.Entry, error)

func readEntries(
	ctx context.Context, fs fileio.FS, m manifest.Manifest, decode entryDecoder,
) ([]*manifest.Entry, error) {
	Await(ctx, m.Path, m.Length)
	data, err := fs.Read(ctx, m.Path)
	if err != nil {
		return nil, fmt.Errorf("read manifest: %w", err)
	}
	entries, err := decode(data, m)
	if err != nil {
		return nil, fault.Errorf(fault.ErrDamaged, "manifest %s is damaged: %w", m.Path, err)
	}
	return entries, nil
}

// Read reads the live files of a manifest, with their partitions.
func Read(ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest) ([]*File, error) {
	return readFiles(ctx, fs, specs, m, manifest.Read)
}

// ReadAll is like Read, but includes the files that the manifest records as deleted.
func ReadAll(ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest) ([]*File, error) {
	return readFiles(ctx, fs, specs, m, manifest.ReadAll)
}

func readFiles(
	ctx context.Context, fs fileio.FS, specs partition.Specs, m manifest.Manifest, decode entryDecoder,
) ([]*File, error) {
	spec := specs[m.Spec]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrDamaged,
			"manifest %s has partition spec %d, which the table lacks", m.Path, m.Spec)
	}
	entries, err := readEntries(ctx, fs, m, decode)
	if err != nil {
		return nil, err
	}

	files := make([]*File, len(entries))
	for i, e := range entries {
		part, err := spec.Tuple(e.Partition)
		if err != nil {
			// Replacing a table can give an old partition field a new type.
			return nil, fault.Errorf(fault.ErrUnsupported,
				"manifest %s does not fit the table's schema: %w", m.Path, err)
		}
		files[i] = newFile(e, part)
	}
	return files, nil
}

// Each calls f for every item, a few at a time, and returns the first error.
// A call that only waits for an object store can make room for more with Await.
func Each[T any](ctx context.Context, items []T, f func(ctx context.Context, i int, item T) error) error {
	g, ctx := errgroup.WithContext(ctx)
	crew := budget.NewCrew(ctx)
	advance := progress.Start(ctx, progress.Any, len(items))
	for i, item := range items {
		ctx, leave, err := crew.Join(ctx)
		if err != nil {
			// If a call has failed, its error is why the context ended.
			if failed := g.Wait(); failed != nil {
				return failed
			}
			return err
		}
		g.Go(func() (err error) {
			defer leave()
			defer fault.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			defer advance()
			return f(ctx, i, item)
		})
	}
	return g.Wait()
}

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
