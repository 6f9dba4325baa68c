// Package deletes turns a base's deltas, of every kind, into the positions that
// they delete, and writes positions back as deltas.
package deletes

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Loader reads the deltas of one view. It keeps those that bases share, so
// that they are not read once for each base. It is safe for concurrent use.
type Loader struct {
	id     uint64
	view   *snapshot.View
	budget *budget.Budget
	sets   func() map[*snapshot.File][]*keySet
}

// A cacheKey names what a loader made of delete files, without keeping its view alive.
type cacheKey struct {
	loader uint64
	of     any // a snapshot.ID or an equalityKey
}

var lastLoader atomic.Uint64

// NewLoader returns a loader whose shared deltas count against a budget.
func NewLoader(view *snapshot.View, b *budget.Budget) *Loader {
	sets := sync.OnceValue(func() map[*snapshot.File][]*keySet { return keySets(view) })
	return &Loader{id: lastLoader.Add(1), view: view, budget: b, sets: sets}
}

// trustedRows are few enough for a bitmap of them all to take some kilobytes.
const trustedRows = 1 << 24

// Deleted returns the positions of base that any of its deltas deletes. It holds a
// large or empty record count to the file's footer, so that the caller can go on to use All.
func (l *Loader) Deleted(ctx context.Context, dataFile *snapshot.File) (*roaring64.Bitmap, error) {
	if dataFile.Rows > trustedRows || dataFile.Rows <= 0 {
		if err := l.view.CheckRows(ctx, dataFile); err != nil {
			return nil, err
		}
	}
	deleted, err := l.Positions(ctx, dataFile, l.view.DeleteFiles(dataFile))
	if err != nil {
		return nil, err
	}
	return deleted, l.addEquality(ctx, dataFile, deleted)
}

// Positions returns the positions of base that the vectors and position-delete
// files among deltas delete.
func (l *Loader) Positions(ctx context.Context, dataFile *snapshot.File, deleteFiles []*snapshot.File) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	for _, d := range deleteFiles {
		var err error
		switch d.Kind {
		case snapshot.Vector:
			err = l.addVector(ctx, d, deleted)
		case snapshot.Position:
			err = l.addPositions(ctx, d, dataFile, deleted)
		}
		if err != nil {
			return nil, err
		}
	}
	if deleted.IsEmpty() || deleted.Maximum() < uint64(dataFile.Rows) {
		return deleted, nil
	}
	// A position past the end deletes nothing, and must not count as a row. But if
	// the manifest's count is too low, to drop the position would bring a row back.
	if err := l.view.CheckRows(ctx, dataFile); err != nil {
		return nil, err
	}
	deleted.And(All(dataFile))
	return deleted, nil
}

// Check reads a delete file to its end.
func (l *Loader) Check(ctx context.Context, d *snapshot.File) (err error) {
	switch d.Kind {
	case snapshot.Vector:
		err = l.addVector(ctx, d, roaring64.New())
	case snapshot.Position:
		_, _, err = l.readPositions(ctx, d)
	default:
		err = l.readKeys(ctx, &keySet{ids: fieldsOf(d), files: []*snapshot.File{d}}, d, func(int64, []byte) error { return nil })
	}
	return err
}

// All returns every position of a base. Its memory follows the manifest's count
// of rows, so the caller must have read the file, or have called Loader.Deleted.
func All(dataFile *snapshot.File) *roaring64.Bitmap {
	all := roaring64.New()
	all.AddRange(0, uint64(dataFile.Rows))
	return all
}

// ReadVector returns all that a deletion vector holds, whether or not its base is live.
func ReadVector(ctx context.Context, view *snapshot.View, d *snapshot.File) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	return deleted, (&Loader{view: view}).addVector(ctx, d, deleted)
}

func (l *Loader) addVector(ctx context.Context, d *snapshot.File, deleted *roaring64.Bitmap) error {
	blob, err := l.view.ReadVector(ctx, d)
	if err != nil {
		return err
	}
	// iceberg-go allocates by the count of bitmaps, which follows the length and the magic.
	const countAt, countEnd = 8, 16
	if len(blob) >= countEnd && le.Uint64(blob[countAt:]) > uint64(len(blob)) {
		return fault.Errorf(fault.ErrDamaged, "%s is damaged: the deletion vector of %s counts more bitmaps than it has bytes", d.Path, d.Target)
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

func (l *Loader) addPositions(ctx context.Context, d, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	if d.Uncommitted != nil {
		deleted.Or(d.Uncommitted)
		return nil
	}
	read := func() (map[string]*roaring64.Bitmap, int64, error) { return l.readPositions(ctx, d) }
	var (
		byPath map[string]*roaring64.Bitmap
		err    error
	)
	if l.view.Users(d) > 1 {
		byPath, err = budget.Cached(l.budget, cacheKey{l.id, d.ID}, read)
	} else {
		byPath, _, err = read()
	}
	if positions := byPath[dataFile.Path]; positions != nil {
		deleted.Or(positions)
	}
	return err
}

func (l *Loader) readPositions(ctx context.Context, d *snapshot.File) (byPath map[string]*roaring64.Bitmap, size int64, err error) {
	src, err := l.view.Source(d)
	if err != nil {
		return nil, 0, err
	}
	byPath = map[string]*roaring64.Bitmap{}
	var (
		lastPath string
		last     *roaring64.Bitmap
	)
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
	for path, positions := range byPath {
		size += int64(len(path)) + int64(positions.GetSizeInBytes())
	}
	return byPath, size, nil
}
