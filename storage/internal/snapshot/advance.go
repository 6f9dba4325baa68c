package snapshot

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Advance loads the files of v as another version of the table has them on v's branch. The result
// has those of v's files that are still live, all delete files that now apply to those data files,
// and all equality deletes that have arrived since. It has no other new data files.
//
// Manifests never change, so Advance reads only those that neither v nor its last result has.
func (v *View) Advance(ctx context.Context, m table.Metadata) (*View, error) {
	later, err := NewView(v.fs, m)
	if err != nil {
		return nil, err
	}
	later.Snapshot, err = Head(m, v.Branch)
	if err != nil {
		return nil, err
	}
	later.Branch = v.Branch
	later.movedVectors = v.movedVectors
	later.names = v.names
	later.selection = v.laterSelection(later.Schema)

	list, _, err := List(ctx, v.fs, later.Snapshot)
	if err != nil {
		return nil, err
	}
	l := &loader{view: later, list: list, earlier: v, known: []listings{v.listings, v.advanced.get()}}
	if err := l.load(ctx); err != nil {
		return nil, err
	}
	v.advanced.set(later.listings)
	return later, nil
}

// laterSelection returns the selection of v's own files in a later version, which has the given schema.
func (v *View) laterSelection(schema *iceberg.Schema) Selection {
	sel := Selection{
		Partitions: v.selection.Partitions,
		Manifests:  v.selection.Manifests,
		Files:      v.has,
		Purpose:    v.selection.Purpose,
	}
	// Under another schema, the view's partition values may have other types than the manifests' ranges.
	if sel.Manifests == nil || schema.ID != v.Schema.ID {
		return sel
	}

	// A selection may know only its own snapshot's manifests. Each part of a long job
	// would then read all that the commits of the parts before it have written.
	var own PartitionSet
	for _, f := range slices.Concat(v.DataFiles, v.Deletes) {
		if !own.Has(f.Partition) && v.selection.hasPartition(f.Partition) {
			own.Add(f.Partition)
		}
	}
	sel.Partitions = own.Has
	sel.Manifests = own.MayBeIn
	return sel
}

// has reports whether the view has a data file at the path of f, or a delete file with its id.
func (v *View) has(f *File) bool {
	if f.Kind == Data {
		return len(v.byPath[f.Path]) > 0
	}
	return len(v.byID[f.ID]) > 0
}
