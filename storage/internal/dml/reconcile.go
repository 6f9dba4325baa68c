package dml

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A plan says how each data file of a snapshot loses its marked rows.
type plan struct {
	masked  []deletes.Want   // get a delete file for these rows
	copied  []deletes.Want   // are copied without these rows, which include those deleted earlier
	removed []*snapshot.File // are the copied files, and those that have no rows left
}

// Prepare does the slow part of Reconcile ahead of the commit, during which other
// writers have to wait.
func (d *Deleter) Prepare(ctx context.Context) error {
	p, err := d.plan(ctx, d.scanned)
	if err == nil {
		_, err = d.copier.Copy(ctx, d.scanned, p.copied)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // An expiry may have overtaken the scan, which the commit will find out.
	}
	return err
}

// Reconcile returns the files to add to the current snapshot and those to remove
// from it. It fails with fault.ErrConflict if a marked row has moved or gone.
func (d *Deleter) Reconcile(ctx context.Context, current *rewrite.State) (snapshot.Edit, error) {
	if current.Metadata.Version() != d.scanned.Metadata.Version() {
		return snapshot.Edit{}, fault.Errorf(fault.ErrConflict, "the table's format version changed meanwhile")
	}
	p, err := d.plan(ctx, current)
	if err != nil {
		return snapshot.Edit{}, err
	}
	copies, err := d.copier.Copy(ctx, current, p.copied)
	if err != nil {
		return snapshot.Edit{}, err
	}
	written, superseded, err := d.writeDeletes(ctx, current, p.masked)
	if err != nil {
		return snapshot.Edit{}, err
	}
	return snapshot.Edit{
		Add:    slices.Concat(copies, written),
		Remove: slices.Concat(p.removed, neededOnlyBy(current, p.removed), superseded),
	}, nil
}

func (d *Deleter) plan(ctx context.Context, current *rewrite.State) (plan, error) {
	// For each want, gone has all the rows that its data file lacks afterwards, or
	// nil if they were not needed.
	gone := make([]*roaring64.Bitmap, len(d.wants))
	err := snapshot.Each(ctx, d.wants, func(ctx context.Context, i int, want deletes.Want) (err error) {
		gone[i], err = d.check(ctx, current, want)
		return err
	})
	if err != nil {
		return plan{}, err
	}
	var p plan
	for i, want := range d.wants {
		dataFile := current.DataFile(want.DataFile.Path)
		emptied := gone[i] != nil && gone[i].GetCardinality() == uint64(dataFile.Rows)
		switch {
		case emptied && d.method >= DropEmptied:
			p.removed = append(p.removed, dataFile)
		case d.method == CopyOnWrite:
			p.removed = append(p.removed, dataFile)
			p.copied = append(p.copied, deletes.Want{DataFile: dataFile, Positions: gone[i]})
		default:
			p.masked = append(p.masked, deletes.Want{DataFile: dataFile, Positions: want.Positions})
		}
	}
	return p, nil
}

// check requires that the marked rows of a data file are live in the current
// snapshot, and returns them together with those deleted earlier. It returns nil
// if neither the check nor the method calls for reading the file's deletes.
func (d *Deleter) check(ctx context.Context, current *rewrite.State, want deletes.Want) (*roaring64.Bitmap, error) {
	dataFile := current.DataFile(want.DataFile.Path)
	if dataFile == nil || !snapshot.Same(dataFile, want.DataFile) || !snapshot.SameRowIDs(dataFile, want.DataFile) {
		return nil, fault.Errorf(fault.ErrConflict, "another writer moved the rows of %s meanwhile", want.DataFile.Path)
	}
	deleteFiles := current.DeleteFiles(dataFile)
	mayRemove := d.method == CopyOnWrite || d.method == DropEmptied && mayEmpty(want, deleteFiles)
	if !mayRemove && sameFiles(deleteFiles, d.scanned.DeleteFiles(want.DataFile)) {
		return nil, nil
	}
	earlier, err := d.earlier.of(ctx, current, dataFile)
	if err != nil {
		return nil, err
	}
	if earlier.Intersects(want.Positions) {
		return nil, fault.Errorf(fault.ErrConflict, "another writer changed the same rows of %s meanwhile", dataFile.Path)
	}
	return roaring64.Or(earlier, want.Positions), nil
}

// mayEmpty reports whether the marked rows may be the last that a data file's
// delete files leave in it.
func mayEmpty(want deletes.Want, deleteFiles []*snapshot.File) bool {
	most := int64(want.Positions.GetCardinality())
	for _, f := range deleteFiles {
		if f.Kind == snapshot.Equality {
			return true // One key can delete any number of rows.
		}
		most += f.Rows
	}
	return most >= want.DataFile.Rows
}

// writeDeletes returns the new delete files, and the old ones that they supersede.
func (d *Deleter) writeDeletes(ctx context.Context, current *rewrite.State, wants []deletes.Want) (written, superseded []*snapshot.File, err error) {
	if current.Metadata.Version() >= 3 {
		// A data file has one vector, and readers ignore its other position deletes.
		for i, want := range wants {
			earlier, err := current.Loader.Positions(ctx, want.DataFile, current.DeleteFiles(want.DataFile))
			if err != nil {
				return nil, nil, err
			}
			wants[i].Positions = roaring64.Or(earlier, want.Positions)
			for _, f := range current.DeleteFiles(want.DataFile) {
				if f.Target != "" {
					superseded = append(superseded, f)
				}
			}
		}
	}
	written, err = d.writer.Write(ctx, wants)
	return written, superseded, err
}

// neededOnlyBy returns the delete files that apply to the given data files and to no others.
func neededOnlyBy(s *rewrite.State, dataFiles []*snapshot.File) (unneeded []*snapshot.File) {
	uses := map[*snapshot.File]int{}
	for _, dataFile := range dataFiles {
		for _, f := range s.DeleteFiles(dataFile) {
			uses[f]++
			if uses[f] == s.Users(f) {
				unneeded = append(unneeded, f)
			}
		}
	}
	return unneeded
}
