package dml

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// earlierDeletes remembers the rows that were already deleted from data files, so
// that a statement and its commit read the same delete files only once. Its zero
// value is ready, and safe for concurrent use.
type earlierDeletes struct {
	byPath sync.Map // maps the path of a data file to an earlierEntry
}

// An earlierEntry holds for as long as its data file has the same delete files as in that view.
type earlierEntry struct {
	view      *snapshot.View
	dataFile  *snapshot.File
	positions *roaring64.Bitmap
}

// of returns the deleted rows of a data file, which the caller must not change.
func (e *earlierDeletes) of(
	ctx context.Context, s *rewrite.LiveFiles, dataFile *snapshot.File,
) (*roaring64.Bitmap, error) {
	if stored, ok := e.byPath.Load(dataFile.Path); ok {
		entry := stored.(earlierEntry)
		if s.Since(entry.view).SameDeletes(entry.dataFile, dataFile) {
			return entry.positions, nil
		}
	}

	positions, err := s.Loader.Deleted(ctx, dataFile)
	if err != nil {
		return nil, err
	}
	e.byPath.Store(dataFile.Path, earlierEntry{view: s.View, dataFile: dataFile, positions: positions})
	return positions, nil
}
