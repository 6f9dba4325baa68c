package dml

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// earlierDeletes remembers the rows that were already deleted from data files, so
// that a statement and its commit read the same delete files only once. Its zero
// value is ready, and safe for concurrent use.
type earlierDeletes struct {
	byPath sync.Map // of earlierEntry
}

type earlierEntry struct {
	deleteFiles []*snapshot.File
	positions   *roaring64.Bitmap
}

// of returns the deleted rows of a data file, which the caller must not change.
func (e *earlierDeletes) of(ctx context.Context, s *rewrite.State, base *snapshot.File) (*roaring64.Bitmap, error) {
	deleteFiles := s.Deltas(base)
	if stored, ok := e.byPath.Load(base.Path); ok {
		if entry := stored.(earlierEntry); sameFiles(entry.deleteFiles, deleteFiles) {
			return entry.positions, nil
		}
	}
	positions, err := s.Loader.Deleted(ctx, base)
	if err != nil {
		return nil, err
	}
	e.byPath.Store(base.Path, earlierEntry{deleteFiles, positions})
	return positions, nil
}

func sameFiles(a, b []*snapshot.File) bool {
	return slices.EqualFunc(a, b, func(a, b *snapshot.File) bool { return a.ID == b.ID })
}
