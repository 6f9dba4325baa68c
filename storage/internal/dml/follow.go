package dml

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

var (
	errChanged       = fault.Errorf(fault.ErrConflict, "another writer changed the same rows meanwhile")
	errMoved         = fault.Errorf(fault.ErrConflict, "another writer moved or removed the same rows meanwhile")
	errFormatChanged = fault.Errorf(fault.ErrConflict, "the table's format version changed meanwhile")
)

// snapshotsSince returns the snapshots after from up to head, oldest first. Either may be nil,
// for a branch without snapshots. It reports false if a rollback or an expiry has broken that line.
func snapshotsSince(m table.Metadata, from, head *table.Snapshot) (line []*table.Snapshot, unbroken bool) {
	if head == nil {
		return nil, from == nil
	}
	if from != nil && from.SnapshotID == head.SnapshotID {
		return nil, true
	}

	for s := range history.Ancestors(m, head) {
		line = append(line, s)
		parent := s.ParentSnapshotID
		if parent == nil {
			slices.Reverse(line)
			return line, from == nil
		}
		if from != nil && *parent == from.SnapshotID {
			slices.Reverse(line)
			return line, true
		}
	}
	return nil, false
}

// keepsRows reports whether a snapshot only rearranges the rows of its parent, as a compaction does.
func keepsRows(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Operation == table.OpReplace
}

// sameFile reports whether two snapshots have a data file with the same rows and row ids.
func sameFile(a, b *snapshot.File) bool { return snapshot.Same(a, b) && snapshot.SameRowIDs(a, b) }

// follow returns where the marked rows are in a later version of the table, and a view with their
// data files. from has the marked files, and to those of them that the later version has. It follows
// the rows through compactions, and fails with fault.ErrConflict if any was changed or cannot be traced.
func (m marks) follow(
	ctx context.Context, later *loaded.Table, from, to *rewrite.LiveFiles,
) (marks, *rewrite.LiveFiles, error) {
	if from.Metadata.Version() != to.Metadata.Version() {
		return nil, nil, errFormatChanged
	}

	// A data file that had no rows left to mark has none to follow either.
	followed := maps.Clone(m)
	maps.DeleteFunc(followed, func(path string, positions *roaring64.Bitmap) bool {
		return positions.IsEmpty() && to.DataFile(path) == nil
	})

	if len(followed.missingFrom(to)) > 0 {
		t := &trail{later: later, marks: followed, files: followed.filesIn(from), lackedRowIDs: from.LacksRowIDs()}
		err := t.trace(ctx, from.Snapshot, to.Snapshot)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, errMoved // An expiry has removed the snapshots in between.
		}
		if err != nil {
			return nil, nil, err
		}
		followed = t.marks
		to, err = later.Holding(ctx, t.files)
		if err != nil {
			return nil, nil, err
		}
	}

	for path := range followed {
		before := from.DataFile(path)
		after := to.DataFile(path)
		if after == nil {
			return nil, nil, errMoved
		}
		if before != nil && !sameFile(before, after) {
			return nil, nil, errMoved
		}
	}
	if err := followed.checkLive(ctx, to); err != nil {
		return nil, nil, err
	}
	return followed, to, nil
}

// missingFrom returns the marks of the data files that a snapshot does not have.
func (m marks) missingFrom(s *rewrite.LiveFiles) marks {
	missing := marks{}
	for path, positions := range m {
		if s.DataFile(path) == nil {
			missing[path] = positions
		}
	}
	return missing
}

// checkLive fails unless a snapshot has all marked rows, and has deleted none of them.
func (m marks) checkLive(ctx context.Context, s *rewrite.LiveFiles) error {
	for path, positions := range m {
		dataFile := s.DataFile(path)
		if dataFile == nil {
			return errMoved
		}
		deleted, err := s.Loader.Deleted(ctx, dataFile)
		if err != nil {
			return err
		}
		if deleted.Intersects(positions) {
			return errChanged
		}
	}
	return nil
}

// A trail is where marked rows are after the compactions that it has come past.
type trail struct {
	later *loaded.Table // a version that has all these snapshots
	marks marks
	files []*snapshot.File // the data files that have marks
	// lackedRowIDs says that some rows had no ids yet when they were marked.
	lackedRowIDs bool
}

// trace carries the marks over each compaction between two snapshots.
func (t *trail) trace(ctx context.Context, from, to *table.Snapshot) error {
	line, unbroken := snapshotsSince(t.later.Metadata(), from, to)
	if !unbroken {
		return errMoved
	}
	parent := from
	for _, s := range line {
		if keepsRows(s) {
			if err := t.carry(ctx, parent, s); err != nil {
				return err
			}
		}
		parent = s
	}
	return nil
}

// carry moves the marks over one compaction. It searches the compaction's outputs for the rows that have moved.
func (t *trail) carry(ctx context.Context, parent, compaction *table.Snapshot) error {
	withOutputs := snapshot.Around(t.files)
	withOutputs.Files = func(f *snapshot.File) bool {
		isOutput := f.Entry.Status == manifest.Added && f.Entry.SnapshotID == compaction.SnapshotID
		return f.Kind == snapshot.Data && (isOutput || t.marks[f.Path] != nil)
	}
	after, err := t.read(ctx, compaction, withOutputs)
	if err != nil {
		return err
	}
	moved := t.marks.missingFrom(after)
	if len(moved) == 0 {
		return nil
	}
	if t.lackedRowIDs {
		return errMoved // The rows' updated versions would lose the ids that have been given out since.
	}

	before, err := t.read(ctx, parent, snapshot.Holding(t.files))
	if err != nil {
		return err
	}
	if err := moved.checkLive(ctx, before); err != nil {
		return err
	}
	outputs := slices.DeleteFunc(slices.Clone(after.DataFiles), func(f *snapshot.File) bool {
		return t.marks[f.Path] != nil
	})
	found, err := moved.findIn(ctx, before, after, outputs)
	if err != nil {
		return err
	}

	t.marks = union(t.marks, found)
	maps.DeleteFunc(t.marks, func(path string, _ *roaring64.Bitmap) bool { return moved[path] != nil })
	t.files = t.marks.filesIn(after)
	return nil
}

// read loads some files of a snapshot, to read their rows.
func (t *trail) read(ctx context.Context, s *table.Snapshot, sel snapshot.Selection) (*rewrite.LiveFiles, error) {
	sel.Purpose = snapshot.Reading
	view, err := t.later.Reader.View(ctx, t.later.Metadata(), s, sel)
	if err != nil {
		return nil, err
	}
	return rewrite.NewLiveFiles(view, t.later.Budget), nil
}

// findIn returns where the marked rows of a compaction's inputs are among its outputs.
func (m marks) findIn(ctx context.Context, before, after *rewrite.LiveFiles, outputs []*snapshot.File) (marks, error) {
	s := newSearch(after)
	inputs := m.filesIn(before)
	for _, input := range inputs {
		if err := s.addWanted(ctx, before, input, m[input.Path]); err != nil {
			return nil, err
		}
	}

	found := marks{}
	for _, output := range outputs {
		if !mayHoldRowsOf(output, inputs) {
			continue
		}
		err := s.searchFile(ctx, after, output, found)
		if errors.Is(err, errAllFound) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errMoved
}

// mayHoldRowsOf reports whether a compaction can have put rows of some input into an output.
// Rows stay in their partition, unless they move to another partition spec.
func mayHoldRowsOf(output *snapshot.File, inputs []*snapshot.File) bool {
	return slices.ContainsFunc(inputs, func(input *snapshot.File) bool {
		return input.Partition.Key == output.Partition.Key || input.Partition.Spec.ID != output.Partition.Spec.ID
	})
}
