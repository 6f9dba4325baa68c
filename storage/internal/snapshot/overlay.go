package snapshot

import (
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/manifest"
)

// Overlay returns a copy of the view with changes that are not committed: new data files, and
// deleted positions by the path of their data file, which the view need not have. A transaction reads
// its own changes through it. The result is for reading only.
func (v *View) Overlay(added []*File, deleted map[string]*roaring64.Bitmap) *View {
	o := *v
	o.DataFiles = slices.Clone(v.DataFiles)
	o.Deletes = slices.Clone(v.Deletes)
	o.byPath = cloned(v.byPath)
	o.byID = cloned(v.byID)
	o.deleteSets = cloned(v.deleteSets)
	o.users = slices.Clone(v.users)
	o.differences = &sync.Map{}

	next := v.Metadata.LastSequenceNumber() + 1
	for _, f := range added {
		dataFile := f.At(next)
		o.DataFiles = append(o.DataFiles, dataFile)
		o.byPath[dataFile.Path] = []*File{dataFile}
	}

	for path, positions := range deleted {
		for _, dataFile := range o.byPath[path] {
			d := uncommittedDeletes(dataFile, positions, next)
			at := len(o.Deletes)
			o.Deletes = append(o.Deletes, d)
			o.byID[d.ID] = []int{at}
			o.users = append(o.users, 1)
			// The set is cloned because v still uses it.
			o.deleteSets[dataFile] = slices.Clone(o.deleteSets[dataFile]).With(runs.One(at))
		}
	}
	return &o
}

// uncommittedDeletes returns a position-delete file that exists only in memory.
func uncommittedDeletes(dataFile *File, positions *roaring64.Bitmap, sequence int64) *File {
	entry := &manifest.Entry{
		Content:            manifest.PositionDeletes,
		Format:             manifest.Parquet,
		Path:               dataFile.Path + "#uncommitted",
		Sequence:           sequence,
		ReferencedDataFile: &dataFile.Path,
		Rows:               int64(positions.GetCardinality()),
	}
	d := newFile(entry, dataFile.Partition)
	d.Uncommitted = positions
	return d
}

// cloned is maps.Clone with a result that is never nil.
func cloned[K comparable, V any](m map[K]V) map[K]V {
	c := make(map[K]V, len(m))
	maps.Copy(c, m)
	return c
}
