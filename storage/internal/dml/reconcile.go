package dml

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A plan says how each data file of a snapshot loses its marked rows.
type plan struct {
	// masked files stay, and get a delete file for these rows.
	masked []deletes.Want
	// copied files are copied without these rows, which include those deleted earlier.
	copied []deletes.Want
	// removed are the copied files, and those that have no rows left.
	removed []*snapshot.File
}

// prepare does the slow part of reconcile ahead of the commit, during which other
// writers have to wait.
func (d *deleter) prepare(ctx context.Context) error {
	err := d.copyAhead(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // An expiry may have overtaken the scan, which the commit will find out.
	}
	return err
}

// copyAhead writes the copies that the scanned snapshot calls for. The copier keeps them for the commit.
func (d *deleter) copyAhead(ctx context.Context) error {
	p, err := d.plan(ctx, d.scanned)
	if err != nil {
		return err
	}
	_, err = d.copier.Copy(ctx, d.scanned, p.copied)
	return err
}

// reconcile returns the files to add to the current snapshot and those to remove
// from it. It fails with fault.ErrConflict if a marked row has moved or gone.
func (d *deleter) reconcile(ctx context.Context, current *rewrite.LiveFiles) (snapshot.Edit, error) {
	if current.Metadata.Version() != d.scanned.Metadata.Version() {
		return snapshot.Edit{}, errFormatChanged
	}
	p, err := d.plan(ctx, current)
	if err != nil {
		return snapshot.Edit{}, err
	}

	copies, err := d.copier.Copy(ctx, current, p.copied)
	if err != nil {
		return snapshot.Edit{}, err
	}
	written, superseded, err := d.writeDeleteFiles(ctx, current, p.masked)
	if err != nil {
		return snapshot.Edit{}, err
	}
	return snapshot.Edit{
		Add:    slices.Concat(copies, written),
		Remove: slices.Concat(p.removed, neededOnlyBy(current, p.removed), superseded),
	}, nil
}

func (d *deleter) plan(ctx context.Context, current *rewrite.LiveFiles) (plan, error) {
	// For each want, gone has all the rows that its data file lacks afterwards, or
	// nil if there was no need to read them.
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
		case emptied && d.method >= dropEmptied:
			p.removed = append(p.removed, dataFile)
		case d.method == copyOnWrite:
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
func (d *deleter) check(ctx context.Context, current *rewrite.LiveFiles, want deletes.Want) (*roaring64.Bitmap, error) {
	dataFile := current.DataFile(want.DataFile.Path)
	if dataFile == nil || !sameFile(dataFile, want.DataFile) {
		return nil, fault.Errorf(fault.ErrConflict, "another writer moved the rows of %s meanwhile", want.DataFile.Path)
	}

	mayRemove := d.method == copyOnWrite || (d.method == dropEmptied && mayEmpty(current, dataFile, want.Positions))
	if !mayRemove && current.Since(d.scanned.View).SameDeletes(want.DataFile, dataFile) {
		return nil, nil
	}

	earlier, err := d.earlier.of(ctx, current, dataFile)
	if err != nil {
		return nil, err
	}
	if earlier.Intersects(want.Positions) {
		return nil, fault.Errorf(fault.ErrConflict,
			"another writer changed the same rows of %s meanwhile", dataFile.Path)
	}
	return roaring64.Or(earlier, want.Positions), nil
}

// mayEmpty reports whether the marked rows may be the last that a data file's
// delete files leave in it.
func mayEmpty(s *rewrite.LiveFiles, dataFile *snapshot.File, marked *roaring64.Bitmap) bool {
	if len(s.EqualityDeletes(dataFile)) > 0 {
		return true // One key can delete any number of rows.
	}
	mostDeleted := int64(marked.GetCardinality())
	for _, f := range s.PositionDeletes(dataFile) {
		mostDeleted += f.Rows
	}
	return mostDeleted >= dataFile.Rows
}

// writeDeleteFiles returns the new delete files, and the old ones that they supersede.
func (d *deleter) writeDeleteFiles(
	ctx context.Context, current *rewrite.LiveFiles, wants []deletes.Want,
) (written, superseded []*snapshot.File, err error) {
	// From format version 3 on, a data file has one deletion vector, and readers ignore its
	// other position deletes. So the new vector must take them all in.
	if current.Metadata.Version() >= 3 {
		for i, want := range wants {
			deleteFiles := current.PositionDeletes(want.DataFile)
			earlier, err := current.Loader.Positions(ctx, want.DataFile, deleteFiles)
			if err != nil {
				return nil, nil, err
			}
			wants[i].Positions = roaring64.Or(earlier, want.Positions)

			for _, f := range deleteFiles {
				// A delete file without a target may be needed by other data files.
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
func neededOnlyBy(s *rewrite.LiveFiles, dataFiles []*snapshot.File) []*snapshot.File {
	released := make([]runs.Set, len(dataFiles))
	for i, dataFile := range dataFiles {
		released[i] = s.DeleteSet(dataFile)
	}
	return s.NeededOnlyBy(released)
}
