package rewrite

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A merge is the change that replaces the delete files of each of its data files with a single one.
type merge struct {
	planned *LiveFiles
	inputs  []*input
	writer  *deletes.Writer
}

// MergeDeletes writes one delete file for each data file, to replace all that apply to it now.
// Equality deletes thereby become position deletes, which are much cheaper to read. The data
// files stay as they are. With checksum, every new position is read back and compared.
func MergeDeletes(
	ctx context.Context, s *LiveFiles, fs fileio.FS, dataFiles []*snapshot.File, checksum bool,
) (Change, error) {
	inputs, err := readInputs(ctx, s, dataFiles)
	if err != nil {
		return nil, err
	}
	m := &merge{planned: s, inputs: inputs, writer: newDeleteWriter(s, fs)}

	// Reconciling with the planned snapshot writes the files now. That keeps the commit short,
	// because it has to write again only for data files whose deletes have changed.
	e, err := m.reconcile(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := verifyMerged(ctx, s, inputs, e.add, checksum); err != nil {
		return nil, err
	}
	return m, nil
}

func newDeleteWriter(s *LiveFiles, fs fileio.FS) *deletes.Writer {
	return deletes.NewWriter(s.Metadata, naming.NewNamer(fs, s.Metadata, outputPrefix))
}

func (m *merge) reconcile(ctx context.Context, current *LiveFiles) (effect, error) {
	var (
		e     effect
		wants []deletes.Want
	)
	difference := current.Since(m.planned.View)
	newest := map[string]int64{} // by data file, the highest sequence number of it and what is merged
	for _, in := range m.inputs {
		dataFile, err := in.catchUp(ctx, m.planned, current)
		if err != nil {
			return effect{}, err
		}
		// Late position deletes join the merge. New equality deletes stay as they are.
		positions := roaring64.Or(in.deleted, in.late)
		converted := current.EqualityDeletes(dataFile).Without(difference.Arrived(dataFile))
		merged := current.DeleteSet(dataFile).Without(current.EqualityDeletes(dataFile))

		keep, err := alreadyMerged(ctx, current, dataFile, merged, positions)
		if err != nil {
			return effect{}, err
		}
		if keep >= 0 {
			merged = merged.Without(runs.Of(runs.One(keep)))
		} else {
			wants = append(wants, deletes.Want{DataFile: dataFile, Positions: positions})
		}

		newest[dataFile.Path] = dataFile.Sequence
		for i := range merged.All() {
			newest[dataFile.Path] = max(newest[dataFile.Path], current.Deletes[i].Sequence)
		}
		if len(converted) > 0 {
			e.converted = append(e.converted, converted)
		}
		e.released = append(e.released, runs.Union([]runs.Set{merged, converted}))
	}

	added, err := m.writer.Write(ctx, wants)
	if err != nil {
		return effect{}, err
	}
	// A merge of position deletes says nothing new, so its files keep an old sequence number. Converted
	// equality deletes must look new to a racing rewrite, so they take the number of the commit.
	if len(e.converted) == 0 {
		for i, f := range added {
			added[i] = f.At(newest[f.Target])
		}
	}
	e.add = added
	return e, nil
}

// alreadyMerged returns the position of one of some delete files that is just what the merge would
// write, or -1 if there is none. There often is one, after equality deletes that match no row.
func alreadyMerged(
	ctx context.Context, s *LiveFiles, dataFile *snapshot.File, deleteFiles runs.Set, positions *roaring64.Bitmap,
) (int, error) {
	kind := snapshot.Position
	if s.Metadata.Version() >= 3 {
		kind = snapshot.Vector
	}
	for i := range deleteFiles.All() {
		d := s.Deletes[i]
		servesOneFile := d.Target != "" && !d.Packed()
		if d.Kind != kind || !servesOneFile || uint64(d.Rows) != positions.GetCardinality() {
			continue
		}

		// The count alone proves nothing, because a file may repeat a position.
		held, err := s.Loader.Positions(ctx, dataFile, []*snapshot.File{d})
		if err != nil || !held.Equals(positions) {
			return -1, err
		}
		return i, nil
	}
	return -1, nil
}
