package dml

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// maxFollowed bounds the memory that it takes to find rows again.
const maxFollowed = 1 << 20

var (
	errChanged  = fault.Errorf(fault.ErrConflict, "another writer changed the same rows meanwhile")
	errMoved    = fault.Errorf(fault.ErrConflict, "another writer moved or removed the same rows meanwhile")
	errAllFound = errors.New("all rows are found")
)

// Since returns the snapshots after from, which may be nil, up to head, oldest
// first. It reports false if a rollback or an expiry has broken that line.
func Since(m table.Metadata, from, head *table.Snapshot) (line []*table.Snapshot, ok bool) {
	if head == nil || from != nil && from.SnapshotID == head.SnapshotID {
		return nil, head != nil || from == nil
	}
	for s := range history.Ancestors(m, head) {
		line = append(line, s)
		if parent := s.ParentSnapshotID; parent == nil || from != nil && *parent == from.SnapshotID {
			slices.Reverse(line)
			return line, (parent == nil) == (from == nil)
		}
	}
	return nil, false
}

// KeepsRows reports whether a snapshot only rearranges those of its parent.
func KeepsRows(s *table.Snapshot) bool {
	return s.Summary != nil && s.Summary.Operation == table.OpReplace
}

// Follow returns where the marked rows of one snapshot are in a later one. It
// follows them through compactions, and fails with fault.ErrConflict if any was
// changed or cannot be traced.
func (m Marks) Follow(ctx context.Context, reader *snapshot.Reader, from, to *rewrite.State) (_ Marks, err error) {
	if from.Metadata.Version() != to.Metadata.Version() {
		return nil, fault.Errorf(fault.ErrConflict, "the table's format version changed meanwhile")
	}
	// A data file that had no rows left to mark has none to follow either.
	m = maps.Clone(m)
	maps.DeleteFunc(m, func(path string, positions *roaring64.Bitmap) bool {
		return positions.IsEmpty() && to.DataFile(path) == nil
	})
	if len(m.missingFrom(to)) > 0 {
		if m, err = m.trace(ctx, reader, from, to); errors.Is(err, fs.ErrNotExist) {
			return nil, errMoved // An expiry has removed the trail.
		} else if err != nil {
			return nil, err
		}
	}
	for path := range m {
		was := from.DataFile(path)
		is := to.DataFile(path)
		if is == nil || was != nil && (!snapshot.Same(was, is) || !snapshot.SameRowIDs(was, is)) {
			return nil, errMoved
		}
	}
	return m, m.checkLive(ctx, to)
}

func (m Marks) missingFrom(s *rewrite.State) Marks {
	missing := Marks{}
	for path, positions := range m {
		if s.DataFile(path) == nil {
			missing[path] = positions
		}
	}
	return missing
}

func (m Marks) checkLive(ctx context.Context, s *rewrite.State) error {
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
func (m Marks) trace(ctx context.Context, reader *snapshot.Reader, from, to *rewrite.State) (Marks, error) {
	line, ok := Since(to.Metadata, from.Snapshot, to.Snapshot)
	if !ok {
		return nil, errMoved
	}
	line = slices.Insert(line, 0, from.Snapshot)
	for i := 1; i < len(line); i++ {
		if !KeepsRows(line[i]) {
			continue
		}
		var states [2]*rewrite.State
		for j, s := range line[i-1 : i+1] {
			view, err := reader.View(ctx, to.Metadata, s)
			if err != nil {
				return nil, err
			}
			states[j] = rewrite.NewState(view, to.Budget)
		}
		var err error
		if m, err = m.carry(ctx, states[0], states[1], from.LacksRowIDs()); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// carry finds the rows that a compaction moved among its outputs: by row id or,
// before version 3, by all their values. A compaction keeps the rows as they
// are, and nothing tells two equal ones apart.
func (m Marks) carry(ctx context.Context, before, after *rewrite.State, lackedRowIDs bool) (Marks, error) {
	moved := m.missingFrom(after)
	if len(moved) == 0 {
		return m, nil
	}
	if lackedRowIDs {
		return nil, errMoved // Their updated versions would lose the ids given out since.
	}
	if err := moved.checkLive(ctx, before); err != nil {
		return nil, err
	}
	s := &search{key: after.Schema, wanted: map[digest]int{}, found: union(m)}
	if after.Metadata.Version() >= 3 {
		s.key = iceberg.NewSchema(0, iceberg.RowID())
	}
	var sources []*snapshot.File
	for path, positions := range moved {
		delete(s.found, path)
		sources = append(sources, before.DataFile(path))
		if err := s.want(ctx, before, before.DataFile(path), positions); err != nil {
			return nil, err
		}
	}
	for _, out := range after.DataFiles {
		mayHold := func(in *snapshot.File) bool {
			return in.Partition.Key == out.Partition.Key || in.Partition.Spec.ID != out.Partition.Spec.ID
		}
		if before.DataFile(out.Path) != nil || !slices.ContainsFunc(sources, mayHold) {
			continue
		}
		if err := s.look(ctx, after, out); errors.Is(err, errAllFound) {
			return s.found, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errMoved
}

type digest [sha256.Size]byte

func digestOf(row []any) digest { return sha256.Sum256(fmt.Appendf(nil, "%#v", row)) }

// A search looks for rows by the columns of key.
type search struct {
	key    *iceberg.Schema
	wanted map[digest]int
	left   uint64
	found  Marks
}

func (s *search) want(ctx context.Context, state *rewrite.State, dataFile *snapshot.File, positions *roaring64.Bitmap) error {
	s.left += positions.GetCardinality()
	if s.left > maxFollowed {
		return errMoved
	}
	return state.Rows(ctx, dataFile, s.key, roaring64.AndNot(deletes.All(dataFile), positions), func(_ int64, row []any) error {
		s.wanted[digestOf(row)]++
		return nil
	})
}

func (s *search) look(ctx context.Context, state *rewrite.State, dataFile *snapshot.File) error {
	deleted, err := state.Loader.Deleted(ctx, dataFile)
	if err != nil {
		return err
	}
	return state.Rows(ctx, dataFile, s.key, deleted, func(pos int64, row []any) error {
		d := digestOf(row)
		if s.wanted[d] == 0 {
			return nil
		}
		s.wanted[d]--
		if s.found[dataFile.Path] == nil {
			s.found[dataFile.Path] = roaring64.New()
		}
		s.found[dataFile.Path].Add(uint64(pos))
		s.left--
		if s.left == 0 {
			return errAllFound
		}
		return nil
	})
}
