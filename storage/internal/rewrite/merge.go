package rewrite

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A merge replaces the deltas of each of its bases with one.
type merge struct {
	inputs []*input
	writer *deletes.Writer
}

// MergeDeltas writes one delta for each base, and no data file.
func MergeDeletes(ctx context.Context, s *State, fs fileio.FS, dataFiles []*snapshot.File, checksum bool) (Change, error) {
	inputs, err := readInputs(ctx, s, dataFiles)
	if err != nil {
		return nil, err
	}
	m := &merge{inputs: inputs, writer: deletes.NewWriter(s.Metadata, naming.NewNamer(fs, s.Metadata, outputPrefix))}
	// Writing now keeps the commit short: it then rewrites only what others change.
	e, err := m.reconcile(ctx, s)
	if err != nil {
		return nil, err
	}
	return m, proveDeleteFiles(ctx, s, inputs, e.add, checksum)
}

func (m *merge) reconcile(ctx context.Context, current *State) (e effect, err error) {
	var wants []deletes.Want
	newest := map[string]int64{}
	for _, in := range m.inputs {
		dataFile, err := in.catchUp(ctx, current)
		if err != nil {
			return effect{}, err
		}
		positions := roaring64.Or(in.deleted, in.late)
		merged := slices.DeleteFunc(slices.Clone(current.DeleteFiles(dataFile)), in.unapplied)
		i, err := alreadyMerged(ctx, current, dataFile, merged, positions)
		if err != nil {
			return effect{}, err
		}
		if i >= 0 {
			merged = slices.Delete(merged, i, i+1)
		} else {
			wants = append(wants, deletes.Want{DataFile: dataFile, Positions: positions})
		}
		newest[dataFile.Path] = dataFile.Sequence
		for _, d := range merged {
			newest[dataFile.Path] = max(newest[dataFile.Path], d.Sequence)
			if d.Kind == snapshot.Equality {
				e.converted = append(e.converted, d)
			}
		}
		e.released = append(e.released, merged...)
	}
	if e.add, err = m.writer.Write(ctx, wants); err != nil {
		return effect{}, err
	}
	if len(e.converted) == 0 {
		for i, f := range e.add {
			e.add[i] = f.At(newest[f.Target])
		}
	}
	return e, nil
}

// alreadyMerged returns the index of the delta that is just what a merge would
// write, or -1. That is common after equality deletes that match no row.
func alreadyMerged(ctx context.Context, s *State, dataFile *snapshot.File, deleteFiles []*snapshot.File, positions *roaring64.Bitmap) (int, error) {
	kind := snapshot.Position
	if s.Metadata.Version() >= 3 {
		kind = snapshot.Vector
	}
	i := slices.IndexFunc(deleteFiles, func(d *snapshot.File) bool {
		return d.Kind == kind && d.Target != "" && !d.Packed() && uint64(d.Rows) == positions.GetCardinality()
	})
	if i < 0 {
		return -1, nil
	}
	// The count alone proves nothing: a file may repeat a position.
	held, err := s.Loader.Positions(ctx, dataFile, deleteFiles[i:i+1])
	if err != nil || !held.Equals(positions) {
		return -1, err
	}
	return i, nil
}
