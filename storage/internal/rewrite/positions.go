package rewrite

import (
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A positionRewrite is the change that replaces position-delete files of one partition with
// new ones, which hold only the positions of data files that are still live.
//
// It takes nothing from the planned snapshot but the ids of the files, so no other writer
// can conflict with it. It replaces whichever of the files are still live at the commit,
// except those that a data file outside the view needs.
type positionRewrite struct {
	files []snapshot.ID
	// If sharedSize is above 0, an output serves several data files, and has about that size.
	sharedSize int64
	writer     *deletes.Writer
	loaded     map[string]loadedPositions // by the path of the data file
}

// loadedPositions are what some delete files delete from one data file. They are kept
// so that the retry of a commit does not read the same files again.
type loadedPositions struct {
	deleteFiles []snapshot.ID
	want        deletes.Want
}

// Positions rewrites position-delete files, into one for each data file. On version 2, a sharedSize
// above 0 asks instead for files of that size. On version 3, the files become deletion vectors.
func Positions(
	ctx context.Context, s *LiveFiles, fs fileio.FS, files []*snapshot.File, sharedSize int64,
) (Change, error) {
	ids, err := removableIDs(ctx, s, files)
	if err != nil {
		return nil, err
	}
	r := &positionRewrite{
		files:  ids,
		writer: newDeleteWriter(s, fs),
		loaded: map[string]loadedPositions{},
	}
	if s.Metadata.Version() < 3 {
		r.sharedSize = sharedSize
	}

	// Reconciling with the planned snapshot writes the files now, which keeps the commit short.
	e, err := r.reconcile(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := r.verify(ctx, s, e.add); err != nil {
		return nil, err
	}
	return r, nil
}

// verify checks that the outputs can be read, and hold as many positions as were loaded.
func (r *positionRewrite) verify(ctx context.Context, s *LiveFiles, outputs []*snapshot.File) error {
	var read, written int64
	for _, loaded := range r.loaded {
		read += int64(loaded.want.Positions.GetCardinality())
	}
	for _, f := range outputs {
		written += f.Rows
	}
	if written != read {
		return mismatch("%d positions were read, but %d written", read, written)
	}

	return readBack(ctx, outputs, func(ctx context.Context, f *snapshot.File) error {
		if f.Kind == snapshot.Vector {
			return s.Loader.Check(ctx, f)
		}
		return checkFooter(ctx, s, f, f.Rows)
	})
}

func (r *positionRewrite) reconcile(ctx context.Context, current *LiveFiles) (effect, error) {
	var (
		e      effect
		newest int64
	)
	for _, id := range r.files {
		for _, d := range current.DeleteFiles(id) {
			if !current.UsedElsewhere(d) {
				e.removed = append(e.removed, d)
				newest = max(newest, d.Sequence)
			}
		}
	}

	wants, err := r.wants(ctx, current, e.removed)
	if err != nil {
		return effect{}, err
	}
	if r.sharedSize > 0 {
		e.add, err = r.writer.WriteShared(ctx, wants, r.sharedSize)
	} else {
		e.add, err = r.writer.Write(ctx, wants)
	}
	if err != nil {
		return effect{}, err
	}

	// The outputs delete nothing new, so they keep the highest sequence number of what they replace.
	for i, f := range e.add {
		e.add[i] = f.At(newest)
	}
	return e, nil
}

// wants returns the positions to write for each live data file that the replaced files apply to.
func (r *positionRewrite) wants(
	ctx context.Context, current *LiveFiles, replaced []*snapshot.File,
) ([]deletes.Want, error) {
	var dataFiles []*snapshot.File
	byDataFile := map[*snapshot.File][]*snapshot.File{}
	for _, d := range replaced {
		for _, dataFile := range current.positionUsers()[d] {
			if byDataFile[dataFile] == nil {
				dataFiles = append(dataFiles, dataFile)
			}
			byDataFile[dataFile] = append(byDataFile[dataFile], d)
		}
	}

	var wants []deletes.Want
	for _, dataFile := range dataFiles {
		deleteFiles := byDataFile[dataFile]
		if err := checkListedOnce(ctx, current, dataFile); err != nil {
			return nil, err
		}
		if current.Metadata.Version() >= 3 {
			// A vector supersedes all position deletes of its data file, so it must hold them all.
			deleteFiles = current.PositionDeletes(dataFile)
		}

		want, err := r.load(ctx, current, dataFile, deleteFiles)
		if err != nil {
			return nil, err
		}
		wants = append(wants, want)
	}
	return wants, nil
}

// load returns the positions that deleteFiles delete from a data file.
func (r *positionRewrite) load(
	ctx context.Context, s *LiveFiles, dataFile *snapshot.File, deleteFiles []*snapshot.File,
) (deletes.Want, error) {
	var ids []snapshot.ID
	for _, d := range deleteFiles {
		ids = append(ids, d.ID)
	}
	if earlier := r.loaded[dataFile.Path]; slices.Equal(earlier.deleteFiles, ids) {
		return earlier.want, nil
	}

	positions, err := s.Loader.Positions(ctx, dataFile, deleteFiles)
	if err != nil {
		return deletes.Want{}, err
	}
	want := deletes.Want{DataFile: dataFile, Positions: positions}
	r.loaded[dataFile.Path] = loadedPositions{deleteFiles: ids, want: want}
	return want, nil
}
