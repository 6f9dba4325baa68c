package rewrite

import (
	"context"
	"slices"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A positionRewrite replaces position-delete files of one partition with new
// ones that hold just the positions of live bases.
//
// It relies on nothing from the planned snapshot but the files' ids, so no other
// writer can conflict with it: whichever of them are still live get replaced.
type positionRewrite struct {
	files map[snapshot.ID]bool
	// sharedSize, if above 0, is the size of outputs that serve several bases.
	sharedSize int64
	writer     *deletes.Writer
	read       map[string]readPositions
}

// readPositions spares a retry from reading the same deltas again.
type readPositions struct {
	deleteFiles []snapshot.ID
	want        deletes.Want
}

// Positions rewrites position-delete files: into one for each base, or, with a
// sharedSize on version 2, into files of that size. On version 3 they become vectors.
func Positions(ctx context.Context, s *State, fs fileio.FS, files []*snapshot.File, sharedSize int64) (Change, error) {
	r := &positionRewrite{
		files: idsOf(files), read: map[string]readPositions{},
		writer: deletes.NewWriter(s.Metadata, naming.NewNamer(fs, s.Metadata, outputPrefix)),
	}
	if s.Metadata.Version() < 3 {
		r.sharedSize = sharedSize
	}
	e, err := r.reconcile(ctx, s)
	if err != nil {
		return nil, err
	}
	var want, got int64
	for _, read := range r.read {
		want += int64(read.want.Positions.GetCardinality())
	}
	for _, f := range e.add {
		got += f.Rows
	}
	if got != want {
		return nil, mismatch("%d positions were read, but %d written", want, got)
	}
	return r, readBack(ctx, e.add, func(ctx context.Context, f *snapshot.File) error {
		if f.Kind == snapshot.Vector {
			return s.Loader.Check(ctx, f)
		}
		return checkFooter(ctx, s, f, f.Rows)
	})
}

func (r *positionRewrite) reconcile(ctx context.Context, current *State) (e effect, err error) {
	var newest int64
	for _, d := range current.Deletes {
		if r.files[d.ID] {
			e.removed = append(e.removed, d)
			newest = max(newest, d.Sequence)
		}
	}
	var wants []deletes.Want
	for _, dataFile := range current.DataFiles {
		deleteFiles := slices.DeleteFunc(slices.Clone(current.DeleteFiles(dataFile)), func(d *snapshot.File) bool { return !r.files[d.ID] })
		if len(deleteFiles) == 0 {
			continue
		}
		if current.DataFile(dataFile.Path) == nil {
			return effect{}, listedTwice(dataFile)
		}
		if current.Metadata.Version() >= 3 {
			deleteFiles = current.DeleteFiles(dataFile) // A vector must hold all of a base's positions.
		}
		want, err := r.positions(ctx, current, dataFile, deleteFiles)
		if err != nil {
			return effect{}, err
		}
		wants = append(wants, want)
	}
	if r.sharedSize > 0 {
		e.add, err = r.writer.WriteShared(ctx, wants, r.sharedSize)
	} else {
		e.add, err = r.writer.Write(ctx, wants)
	}
	for i, f := range e.add {
		e.add[i] = f.At(newest)
	}
	return e, err
}

func (r *positionRewrite) positions(ctx context.Context, s *State, dataFile *snapshot.File, deleteFiles []*snapshot.File) (_ deletes.Want, err error) {
	now := readPositions{want: deletes.Want{DataFile: dataFile}}
	for _, d := range deleteFiles {
		now.deleteFiles = append(now.deleteFiles, d.ID)
	}
	if before := r.read[dataFile.Path]; slices.Equal(before.deleteFiles, now.deleteFiles) {
		return before.want, nil
	}
	if now.want.Positions, err = s.Loader.Positions(ctx, dataFile, deleteFiles); err == nil {
		r.read[dataFile.Path] = now
	}
	return now.want, err
}
