package snapshot

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/manifest"
)

// Overlay returns the view with bases and deleted positions, by path, that are
// not committed. It is for reading only.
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
		d := newFile(&manifest.Entry{
			Content: manifest.PositionDeletes, Format: manifest.Parquet, Path: path + "#uncommitted", Sequence: next,
			ReferencedDataFile: &dataFile.Path, Rows: int64(positions.GetCardinality()),
			Metrics: func() manifest.Metrics { return manifest.Metrics{} },
		}, dataFile.Partition)
		d.Held = positions
		o.Deletes, o.deleteFiles[dataFile], o.users[d] = append(o.Deletes, d), append(slices.Clip(o.deleteFiles[dataFile]), d), 1
	}
	return &o
}

// cloned is maps.Clone with a result that is never nil.
func cloned[K comparable, V any](m map[K]V) map[K]V {
	c := make(map[K]V, len(m))
	maps.Copy(c, m)
	return c
}
