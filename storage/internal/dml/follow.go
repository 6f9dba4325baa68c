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

// follow returns where the marked rows of one snapshot are in a later one. It
// follows them through compactions, and fails with fault.ErrConflict if any was
// changed or cannot be traced.
func (m marks) follow(ctx context.Context, reader *snapshot.Reader, from, to *rewrite.LiveFiles) (marks, error) {
	if from.Metadata.Version() != to.Metadata.Version() {
		return nil, errFormatChanged
	}

	// A data file that had no rows left to mark has none to follow either.
	followed := maps.Clone(m)
	maps.DeleteFunc(followed, func(path string, positions *roaring64.Bitmap) bool {
		return positions.IsEmpty() && to.DataFile(path) == nil
	})

	if len(followed.missingFrom(to)) > 0 {
		var err error
		followed, err = followed.trace(ctx, reader, from, to)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errMoved // An expiry has removed the snapshots in between.
		}
		if err != nil {
			return nil, err
		}
	}

	for path := range followed {
		before := from.DataFile(path)
		after := to.DataFile(path)
		if after == nil {
			return nil, errMoved
		}
		if before != nil && !sameFile(before, after) {
			return nil, errMoved
		}
	}
	if err := followed.checkLive(ctx, to); err != nil {
		return nil, err
	}
	return followed, nil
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

// trace carries the marks over each compaction between two snapshots.
func (m marks) trace(ctx context.Context, reader *snapshot.Reader, from, to *rewrite.LiveFiles) (marks, error) {
	line, unbroken := snapshotsSince(to.Metadata, from.Snapshot, to.Snapshot)
	if !unbroken {
		return nil, errMoved
	}
	read := func(s *table.Snapshot) (*rewrite.LiveFiles, error) {
		view, err := reader.View(ctx, to.Metadata, s)
		if err != nil {
			return nil, err
		}
		return rewrite.NewLiveFiles(view, to.Budget), nil
	}

	line = slices.Insert(line, 0, from.Snapshot)
	for i := 1; i < len(line); i++ {
		if !keepsRows(line[i]) {
			continue
		}
		before, err := read(line[i-1])
		if err != nil {
			return nil, err
		}
		after, err := read(line[i])
		if err != nil {
			return nil, err
		}
		m, err = m.carry(ctx, before, after, from.LacksRowIDs())
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

// carry returns the marks after one compaction. It searches the compaction's outputs for the rows that have moved.
func (m marks) carry(ctx context.Context, before, after *rewrite.LiveFiles, lackedRowIDs bool) (marks, error) {
	moved := m.missingFrom(after)
	if len(moved) == 0 {
		return m, nil
	}
	if lackedRowIDs {
		return nil, errMoved // The rows' updated versions would lose the ids that have been given out since.
	}
	if err := moved.checkLive(ctx, before); err != nil {
		return nil, err
	}

	s := newSearch(after)
	carried := union(m)
	var inputs []*snapshot.File
	for path, positions := range moved {
		delete(carried, path)
		input := before.DataFile(path)
		inputs = append(inputs, input)
		if err := s.addWanted(ctx, before, input, positions); err != nil {
			return nil, err
		}
	}

	for _, output := range after.DataFiles {
		isNew := before.DataFile(output.Path) == nil
		if !isNew || !mayHoldRowsOf(output, inputs) {
			continue
		}
		err := s.searchFile(ctx, after, output, carried)
		if errors.Is(err, errAllFound) {
			return carried, nil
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
