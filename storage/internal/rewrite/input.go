package rewrite

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An input is a base that a change has read, followed into later snapshots.
//
// It compares live files, not history, so it holds whatever operation a writer
// gave its snapshot, and after the planned snapshot has expired.
type input struct {
	dataFile *snapshot.File
	planned  map[snapshot.ID]bool // the deltas that were read
	deleted  *roaring64.Bitmap    // by those

	seen map[snapshot.ID]bool // the deltas that deleted and late account for
	late *roaring64.Bitmap    // deleted by position since
}

// readInputs reads the deltas of bases.
func readInputs(ctx context.Context, s *State, dataFiles []*snapshot.File) ([]*input, error) {
	// A base itself is read only for the keys of equality deletes.
	files := slices.DeleteFunc(s.WithDeleteFiles(dataFiles), func(f *snapshot.File) bool {
		return f.Kind == snapshot.Data && !slices.ContainsFunc(s.DeleteFiles(f), func(d *snapshot.File) bool { return d.Kind == snapshot.Equality })
	})
	ctx, stop := s.ReadAhead(ctx, s.Budget, files, kernel.ReadWholeBytes)
	defer stop()
	inputs := make([]*input, len(dataFiles))
	return inputs, snapshot.Each(ctx, dataFiles, func(ctx context.Context, i int, dataFile *snapshot.File) error {
		if s.DataFile(dataFile.Path) != dataFile {
			return listedTwice(dataFile)
		}
		ids := idsOf(s.DeleteFiles(dataFile))
		inputs[i] = &input{dataFile: dataFile, planned: ids, seen: ids, late: roaring64.New()}
		return s.Budget.Compute(ctx, func() (err error) {
			inputs[i].deleted, err = s.Loader.Deleted(ctx, dataFile)
			return err
		})
	})
}

func dataFilesOf(inputs []*input) []*snapshot.File {
	dataFiles := make([]*snapshot.File, len(inputs))
	for i, in := range inputs {
		dataFiles[i] = in.dataFile
	}
	return dataFiles
}

func listedTwice(dataFile *snapshot.File) error {
	return fault.Errorf(fault.ErrDamaged, "the snapshot lists %s more than once", dataFile.Path)
}

func idsOf(files []*snapshot.File) map[snapshot.ID]bool {
	ids := make(map[snapshot.ID]bool, len(files))
	for _, f := range files {
		ids[f.ID] = true
	}
	return ids
}

// catchUp finds the base in the current snapshot and brings late up to date.
func (in *input) catchUp(ctx context.Context, current *State) (*snapshot.File, error) {
	dataFile := current.DataFile(in.dataFile.Path)
	if dataFile == nil || !snapshot.Same(dataFile, in.dataFile) {
		return nil, fault.Errorf(fault.ErrConflict, "another writer removed or replaced %s meanwhile", in.dataFile.Path)
	}
	deleteFiles := current.DeleteFiles(dataFile)
	ids := idsOf(deleteFiles)
	unread := deleteFiles
	late := roaring64.New()
	onlyAdded := containsAll(ids, in.seen)
	if onlyAdded {
		unread = slices.DeleteFunc(slices.Clone(deleteFiles), func(d *snapshot.File) bool { return in.seen[d.ID] })
		if len(unread) == 0 {
			return dataFile, nil
		}
		late = in.late.Clone()
	}
	positions, err := current.Loader.Positions(ctx, dataFile, unread)
	if err != nil {
		return nil, err
	}
	if !onlyAdded {
		if err := in.checkStillDeleted(ctx, current, dataFile, positions); err != nil {
			return nil, err
		}
	}
	late.Or(roaring64.AndNot(positions, in.deleted))
	in.seen = ids
	in.late = late
	return dataFile, nil
}

// checkStillDeleted tells a delta that a writer merged into another, which is
// usual, from one that was rolled back, whose rows the change would lose.
func (in *input) checkStillDeleted(ctx context.Context, current *State, dataFile *snapshot.File, positions *roaring64.Bitmap) error {
	if roaring64.AndNot(in.deleted, positions).IsEmpty() {
		return nil
	}
	deleted, err := current.Loader.Deleted(ctx, dataFile)
	if err != nil || roaring64.AndNot(in.deleted, deleted).IsEmpty() {
		return err
	}
	return fault.Errorf(fault.ErrConflict, "deletes from %s were rolled back meanwhile", dataFile.Path)
}

func containsAll(set, subset map[snapshot.ID]bool) bool {
	for id := range subset {
		if !set[id] {
			return false
		}
	}
	return true
}

// unapplied reports whether d is an equality delete that the change has not read.
func (in *input) unapplied(d *snapshot.File) bool {
	return d.Kind == snapshot.Equality && !in.planned[d.ID]
}
