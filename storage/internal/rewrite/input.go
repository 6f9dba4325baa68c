package rewrite

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An input is a data file that a change has read. It follows the file into later snapshots,
// to learn which of its rows have been deleted since.
//
// It compares live files and not history. So it is right whatever operation another writer
// recorded for its snapshot, and even after the planned snapshot has expired.
type input struct {
	dataFile *snapshot.File

	// deleted are the positions that the file's delete files in the planned snapshot delete.
	// The change was written without those rows.
	deleted *roaring64.Bitmap

	// seen are the file's vector and position-delete files as of the last catchUp, and late
	// are the further positions that those delete. The change was written with those rows.
	seen map[snapshot.ID]bool
	late *roaring64.Bitmap
	// fragile is set once a catchUp has had to look for some of deleted in equality deletes,
	// which may be new ones. Nothing tells when those go, so every later catchUp starts afresh.
	fragile bool
}

// noPositions is the empty bitmap of all inputs, of which a job may have very many. It must not be changed.
var noPositions = roaring64.New()

// readInputs reads the delete files of each data file.
func readInputs(ctx context.Context, s *LiveFiles, dataFiles []*snapshot.File) ([]*input, error) {
	// A data file itself is read here only to compare its keys with equality deletes.
	toRead := slices.DeleteFunc(s.WithDeleteFiles(dataFiles), func(f *snapshot.File) bool {
		return f.Kind == snapshot.Data && len(s.EqualityDeletes(f)) == 0
	})
	ctx, stop := s.ReadAhead(ctx, s.Budget, toRead, kernel.ReadWholeBytes)
	defer stop()

	inputs := make([]*input, len(dataFiles))
	err := snapshot.Each(ctx, dataFiles, func(ctx context.Context, i int, dataFile *snapshot.File) error {
		if err := checkListedOnce(ctx, s, dataFile); err != nil {
			return err
		}
		return s.Budget.Compute(ctx, func() error {
			deleted, err := s.Loader.Deleted(ctx, dataFile)
			if err != nil {
				return err
			}
			if deleted.IsEmpty() {
				deleted = noPositions
			}
			seen := idsOf(s.PositionDeletes(dataFile))
			inputs[i] = &input{dataFile: dataFile, deleted: deleted, seen: seen, late: noPositions}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return inputs, nil
}

func dataFilesOf(inputs []*input) []*snapshot.File {
	dataFiles := make([]*snapshot.File, len(inputs))
	for i, in := range inputs {
		dataFiles[i] = in.dataFile
	}
	return dataFiles
}

func checkListedOnce(ctx context.Context, s *LiveFiles, dataFile *snapshot.File) error {
	once, err := s.ListedOnce(ctx, dataFile)
	if err != nil || once {
		return err
	}
	return fault.Errorf(fault.ErrDamaged, "the snapshot lists %s more than once", dataFile.Path)
}

func idsOf(files []*snapshot.File) map[snapshot.ID]bool {
	if len(files) == 0 {
		return nil // Most inputs have no delete files.
	}
	ids := make(map[snapshot.ID]bool, len(files))
	for _, f := range files {
		ids[f.ID] = true
	}
	return ids
}

// survivors returns the positions of the rows that were not deleted when the input was read.
func (in *input) survivors() *roaring64.Bitmap {
	return roaring64.AndNot(deletes.All(in.dataFile), in.deleted)
}

// catchUp returns the input's data file as the current snapshot lists it, and brings in.late
// up to date. It fails with fault.ErrConflict if the file is gone, or a deleted row has come back.
func (in *input) catchUp(ctx context.Context, planned, current *LiveFiles) (*snapshot.File, error) {
	dataFile := current.DataFile(in.dataFile.Path)
	if dataFile == nil || !snapshot.Same(dataFile, in.dataFile) {
		return nil, fault.Errorf(fault.ErrConflict, "another writer removed or replaced %s meanwhile", in.dataFile.Path)
	}

	var (
		late *roaring64.Bitmap
		err  error
	)
	ids := idsOf(current.PositionDeletes(dataFile))
	lostEquality := current.Since(planned.View).Lost(in.dataFile)
	if containsAll(ids, in.seen) && !lostEquality && !in.fragile {
		late, err = in.extendLate(ctx, current, dataFile)
	} else {
		late, err = in.rebuildLate(ctx, current, dataFile)
	}
	if err != nil {
		return nil, err
	}
	in.seen = ids
	in.late = late
	return dataFile, nil
}

// extendLate returns the late positions when delete files have only been added.
// It reads just the new ones.
func (in *input) extendLate(
	ctx context.Context, current *LiveFiles, dataFile *snapshot.File,
) (*roaring64.Bitmap, error) {
	var unseen []*snapshot.File
	for _, d := range current.PositionDeletes(dataFile) {
		if !in.seen[d.ID] {
			unseen = append(unseen, d)
		}
	}
	if len(unseen) == 0 {
		return in.late, nil
	}

	positions, err := current.Loader.Positions(ctx, dataFile, unseen)
	if err != nil {
		return nil, err
	}
	late := roaring64.AndNot(positions, in.deleted)
	late.Or(in.late)
	return late, nil
}

// rebuildLate returns the late positions when a delete file is gone. Usually another writer
// has merged it into a new one. But it may have been rolled back, and then its rows are alive
// again, while the change has left them out.
func (in *input) rebuildLate(
	ctx context.Context, current *LiveFiles, dataFile *snapshot.File,
) (*roaring64.Bitmap, error) {
	positions, err := current.Loader.Positions(ctx, dataFile, current.PositionDeletes(dataFile))
	if err != nil {
		return nil, err
	}

	// Equality deletes cost more to apply, so we turn to them only if the positions fall short.
	if !in.stillDeletedBy(positions) {
		in.fragile = true
		deleted, err := current.Loader.Deleted(ctx, dataFile)
		if err != nil {
			return nil, err
		}
		if !in.stillDeletedBy(deleted) {
			return nil, fault.Errorf(fault.ErrConflict, "deletes from %s were rolled back meanwhile", dataFile.Path)
		}
	}
	return roaring64.AndNot(positions, in.deleted), nil
}

// stillDeletedBy reports whether positions includes every row that the change left out.
func (in *input) stillDeletedBy(positions *roaring64.Bitmap) bool {
	return roaring64.AndNot(in.deleted, positions).IsEmpty()
}

func containsAll(set, subset map[snapshot.ID]bool) bool {
	for id := range subset {
		if !set[id] {
			return false
		}
	}
	return true
}
