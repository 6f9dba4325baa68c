package snapshot

import (
	"context"
	"maps"
	"slices"
	"sync"
	"unique"

	"github.com/sinter/sinter/storage/internal/kernel"
)

// names are the paths of the data files that a position-delete file deletes from.
type names []unique.Handle[string]

// A nameCache keeps the names in delete files for the views of one Reader.
type nameCache struct {
	byID sync.Map // maps the ID of a delete file to its names
}

// readNames reads those of the delete files of which the metadata does not say well enough what they apply to.
//
// By its metadata, a position-delete file that names several data files applies to every
// data file of its partition whose sequence number is not higher. The outputs of a rewrite
// keep an old number, so metadata alone would attach the partition's old deletes to them for
// ever. A delete file that seems to apply to a data file added after it is therefore read.
// So are all those of a partition that has many, where each data file would seem to have most of them.
func (v *View) readNames(ctx context.Context, deleteFiles []*File) (map[*File]names, error) {
	doubtful := v.doubtful(deleteFiles)
	found := make([]names, len(doubtful))
	known := make([]bool, len(doubtful))
	err := Each(ctx, doubtful, func(ctx context.Context, i int, d *File) error {
		paths, err := v.namesIn(ctx, d)
		found[i] = paths
		// A delete file that cannot be read goes on applying to every data file that it might name.
		known[i] = err == nil
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}

	named := map[*File]names{}
	for i, d := range doubtful {
		if known[i] {
			named[d] = found[i]
		}
	}
	return named, nil
}

// doubtful returns the delete files that readNames reads.
func (v *View) doubtful(deleteFiles []*File) []*File {
	shared := slices.DeleteFunc(slices.Clone(deleteFiles), func(d *File) bool {
		return d.Kind != Position || d.Target != ""
	})
	if len(shared) == 0 {
		return nil
	}

	// Only a data file that is older than the commit which added it can seem to be older than a delete file too.
	var leftOut []ages
	if v.selection.Purpose != Reading {
		for _, taken := range v.listings {
			if taken.leftOut.oldest < taken.leftOut.lastAdded {
				leftOut = append(leftOut, taken.leftOut)
			}
		}
	}
	inView := map[string][]ages{} // by partition
	for _, f := range v.DataFiles {
		inView[f.Partition.Key] = append(inView[f.Partition.Key], agesOf(f))
	}

	var doubtful []*File
	for _, files := range groupByAge(shared, (*File).Scope) {
		for _, d := range files {
			seemsToApply := func(a ages) bool { return a.oldest <= d.Sequence && a.lastAdded > d.Entry.FileSequence }
			if len(files) > mostCompared ||
				slices.ContainsFunc(inView[d.Partition.Key], seemsToApply) ||
				slices.ContainsFunc(leftOut, seemsToApply) {
				doubtful = append(doubtful, d)
			}
		}
	}
	return doubtful
}

// namesIn returns the names in a position-delete file.
func (v *View) namesIn(ctx context.Context, d *File) (names, error) {
	if cached, ok := v.names.byID.Load(d.ID); ok {
		return cached.(names), nil
	}
	src, err := v.Source(d)
	if err != nil {
		return nil, err
	}

	MarkIO(ctx, d.Path, d.Size)
	paths := map[string]unique.Handle[string]{}
	err = kernel.ReadPositions(ctx, src, func(path []byte, _ int64) {
		// A lookup does not copy the path, and an assignment does.
		if _, seen := paths[string(path)]; !seen {
			paths[string(path)] = unique.Make(string(path))
		}
	})
	if err != nil {
		return nil, err
	}
	found := names(slices.Collect(maps.Values(paths)))
	v.names.byID.Store(d.ID, found)
	return found, nil
}
