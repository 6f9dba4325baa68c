package deletes

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Loader reads the delete files of one view. It caches those that several data files share,
// so that they are not read once for each. It is safe for concurrent use.
type Loader struct {
	id     uint64
	view   *snapshot.View
	budget *budget.Budget
	// keySets builds the sets of equality deletes on first use.
	keySets func() keySets
}

// A cacheKey identifies an entry of a loader's in the budget's cache. It holds the loader's id
// and not a pointer, so that the cache does not keep a whole view alive.
type cacheKey struct {
	loader uint64
	of     any // a snapshot.ID or a keySetID
}

var lastLoaderID atomic.Uint64

// NewLoader returns a loader whose cache and joins count against a budget.
func NewLoader(view *snapshot.View, b *budget.Budget) *Loader {
	return &Loader{
		id:      lastLoaderID.Add(1),
		view:    view,
		budget:  b,
		keySets: sync.OnceValue(func() keySets { return buildKeySets(view) }),
	}
}

// trustedRows is the largest record count that Deleted accepts from a manifest unchecked.
// A bitmap of that many rows takes only some kilobytes.
const trustedRows = 1 << 24

// Deleted returns the positions of a data file that any of its delete files deletes. If the
// manifest gives the file no rows or very many, Deleted checks that against the file's footer,
// so that the caller can safely go on to use All.
func (l *Loader) Deleted(ctx context.Context, dataFile *snapshot.File) (*roaring64.Bitmap, error) {
	if dataFile.Rows > trustedRows || dataFile.Rows <= 0 {
		if err := l.view.CheckRows(ctx, dataFile); err != nil {
			return nil, err
		}
	}

	deleted, err := l.Positions(ctx, dataFile, l.view.PositionDeletes(dataFile))
	if err != nil {
		return nil, err
	}
	if err := l.addEquality(ctx, dataFile, deleted); err != nil {
		return nil, err
	}
	return deleted, nil
}

// Positions returns the positions of a data file that some deletion vectors and position-delete files delete.
func (l *Loader) Positions(
	ctx context.Context, dataFile *snapshot.File, deleteFiles []*snapshot.File,
) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	for _, d := range deleteFiles {
		var err error
		if d.Kind == snapshot.Vector {
			err = addVector(ctx, l.view, d, deleted)
		} else {
			err = l.addPositions(ctx, d, dataFile, deleted)
		}
		if err != nil {
			return nil, err
		}
	}
	if deleted.IsEmpty() || deleted.Maximum() < uint64(dataFile.Rows) {
		return deleted, nil
	}

	// A position past the end of the file deletes nothing, and must not count as a deleted row.
	// But if the manifest's count were too low, dropping the position would bring a row back.
	if err := l.view.CheckRows(ctx, dataFile); err != nil {
		return nil, err
	}
	deleted.And(All(dataFile))
	return deleted, nil
}

// Check reads a delete file to its end, to find out whether it is readable.
func (l *Loader) Check(ctx context.Context, d *snapshot.File) error {
	switch d.Kind {
	case snapshot.Vector:
		return addVector(ctx, l.view, d, roaring64.New())
	case snapshot.Position:
		_, _, err := l.readPositions(ctx, d)
		return err
	default:
		set := newKeySet(l.view, d.KeyFields())
		set.files = []*snapshot.File{d}
		return l.readKeys(ctx, set, d, func(int64, []byte) error { return nil })
	}
}

// All returns every position of a data file. The bitmap grows with the manifest's count of rows,
// which may be absurd in a damaged table. So the caller must have read the file, or have called
// Loader.Deleted, either of which checks the count.
func All(dataFile *snapshot.File) *roaring64.Bitmap {
	all := roaring64.New()
	all.AddRange(0, uint64(dataFile.Rows))
	return all
}

// ReadVector returns all positions of a deletion vector, whether or not its data file is live.
func ReadVector(ctx context.Context, view *snapshot.View, d *snapshot.File) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	if err := addVector(ctx, view, d, deleted); err != nil {
		return nil, err
	}
	return deleted, nil
}

// addVector adds the positions of the deletion vector d to deleted.
func addVector(ctx context.Context, view *snapshot.View, d *snapshot.File, deleted *roaring64.Bitmap) error {
	blob, err := view.ReadVector(ctx, d)
	if err != nil {
		return err
	}

	// A vector starts with its length, a magic number and a count of bitmaps. iceberg-go
	// allocates by that count without checking it, so we check it first.
	const countStart, countEnd = 8, 16
	if len(blob) >= countEnd && binary.LittleEndian.Uint64(blob[countStart:]) > uint64(len(blob)) {
		return fault.Errorf(fault.ErrDamaged,
			"%s is damaged: the deletion vector of %s counts more bitmaps than it has bytes", d.Path, d.Target)
	}

	vector, err := dv.DeserializeDV(blob, d.Rows)
	if err != nil {
		return fault.Errorf(fault.ErrDamaged, "%s is damaged: %w", d.Path, err)
	}
	for pos := range vector.Positions() {
		deleted.Add(pos)
	}
	return nil
}

// addPositions adds to deleted what the position-delete file d deletes from a data file.
func (l *Loader) addPositions(ctx context.Context, d, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	if d.Uncommitted != nil {
		deleted.Or(d.Uncommitted)
		return nil
	}
	byPath, err := l.cachedPositions(ctx, d)
	if err != nil {
		return err
	}
	if positions := byPath[dataFile.Path]; positions != nil {
		deleted.Or(positions)
	}
	return nil
}

// positionsByPath is the content of a position-delete file, by the path of the data file.
type positionsByPath map[string]*roaring64.Bitmap

// cachedPositions reads a position-delete file, through the cache if several data files need it.
func (l *Loader) cachedPositions(ctx context.Context, d *snapshot.File) (positionsByPath, error) {
	if l.view.Users(d) <= 1 {
		byPath, _, err := l.readPositions(ctx, d)
		return byPath, err
	}
	return budget.Cached(l.budget, cacheKey{loader: l.id, of: d.ID}, func() (positionsByPath, int64, error) {
		return l.readPositions(ctx, d)
	})
}

// readPositions reads a position-delete file, and also returns how many bytes the result takes.
func (l *Loader) readPositions(ctx context.Context, d *snapshot.File) (positionsByPath, int64, error) {
	src, err := l.view.Source(d)
	if err != nil {
		return nil, 0, err
	}

	// The rows are normally sorted by path, so the map is needed only when the path changes.
	var (
		lastPath string
		last     *roaring64.Bitmap
	)
	byPath := positionsByPath{}
	err = kernel.ReadPositions(ctx, src, func(path []byte, pos int64) {
		if last == nil || string(path) != lastPath {
			lastPath = string(path)
			last = byPath[lastPath]
			if last == nil {
				last = roaring64.New()
				byPath[lastPath] = last
			}
		}
		last.Add(uint64(pos))
	})
	if err != nil {
		return nil, 0, err
	}

	var size int64
	for path, positions := range byPath {
		size += int64(len(path)) + int64(positions.GetSizeInBytes())
	}
	return byPath, size, nil
}
