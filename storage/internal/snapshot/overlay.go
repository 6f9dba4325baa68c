package snapshot

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// Overlay returns a copy of the view with changes that are not committed: new data files, and
// deleted positions by the path of their data file. A transaction reads its own changes through
// it. The result is for reading only.
func (v *View) Overlay(added []*File, deleted map[string]*roaring64.Bitmap) *View {
	o := *v
	o.DataFiles = slices.Clone(v.DataFiles)
	o.Deletes = slices.Clone(v.Deletes)
	o.byPath = cloned(v.byPath)
	o.deleteFiles = cloned(v.deleteFiles)
	o.users = cloned(v.users)

	next := v.Metadata.LastSequenceNumber() + 1
	for _, f := range added {
		dataFile := f.At(next)
		o.DataFiles = append(o.DataFiles, dataFile)
		o.byPath[dataFile.Path] = []*File{dataFile}
	}

	for path, positions := range deleted {
		dataFile := o.DataFile(path)
		d := uncommittedDeletes(dataFile, positions, next)
		o.Deletes = append(o.Deletes, d)
		// Clip makes append copy the slice, which v still uses.
		o.deleteFiles[dataFile] = append(slices.Clip(o.deleteFiles[dataFile]), d)
		o.users[d] = 1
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
		Metrics:            func() manifest.Metrics { return manifest.Metrics{} },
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
