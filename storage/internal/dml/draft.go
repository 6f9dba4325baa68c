package dml

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// marks are the positions of rows, by the path of their data file.
type marks map[string]*roaring64.Bitmap

// union joins marks that share no data file, in a new map.
func union(all ...marks) marks {
	joined := marks{}
	for _, m := range all {
		maps.Copy(joined, m)
	}
	return joined
}

// filesIn returns those data files of a view that have marks.
func (m marks) filesIn(s *rewrite.LiveFiles) []*snapshot.File {
	var files []*snapshot.File
	for path := range m {
		if f := s.DataFile(path); f != nil {
			files = append(files, f)
		}
	}
	return files
}

// add marks more rows of a data file. It changes no bitmap, since earlier drafts share them.
func (m marks) add(path string, positions *roaring64.Bitmap) {
	if earlier := m[path]; earlier != nil {
		positions = roaring64.Or(earlier, positions)
	}
	m[path] = positions
}

// A draft is what a transaction has written. It never changes, so undoing a
// statement is a return to an earlier draft.
type draft struct {
	// added are the new data files.
	added []*snapshot.File
	// withdrawn are the rows of added that later statements have deleted.
	withdrawn marks
	// deleted are the rows of committed data files that are to go, and method serves for all of them.
	deleted marks
	method  method
	// held has those data files, as they are in the version that the draft lies on.
	held *rewrite.LiveFiles
}

func (d draft) empty() bool { return len(d.added) == 0 && len(d.deleted) == 0 }

// with returns the draft on a version of a table after one more statement, whose deleter may be nil.
func (d draft) with(ctx context.Context, committed *loaded.Table, added []*snapshot.File, del *deleter) (draft, error) {
	next := d
	next.added = slices.Concat(d.added, added)
	if del == nil {
		return next, nil
	}

	uncommitted := snapshot.Paths(d.added)
	next.deleted = union(d.deleted)
	next.withdrawn = union(d.withdrawn)
	var firstMarked []*snapshot.File
	for path, positions := range del.marks {
		if uncommitted[path] {
			next.withdrawn.add(path, positions)
			continue
		}
		if d.deleted[path] == nil {
			firstMarked = append(firstMarked, del.files[path])
		}
		next.deleted.add(path, positions)
		next.method = max(next.method, del.method)
	}
	if len(firstMarked) == 0 {
		return next, nil
	}

	var err error
	next.held, err = hold(ctx, committed, append(d.deleted.filesIn(d.held), firstMarked...))
	return next, err
}

// over returns a piece of the table as the transaction reads it.
func (d draft) over(piece *rewrite.LiveFiles, last bool) *rewrite.LiveFiles {
	if !last {
		return rewrite.NewLiveFiles(piece.Overlay(nil, d.deleted), piece.Budget)
	}
	return rewrite.NewLiveFiles(piece.Overlay(d.added, union(d.deleted, d.withdrawn)), piece.Budget)
}

// smallFile is the size below which a transaction's files are worth merging.
const smallFile = 1 << 20

// consolidate returns the data files to commit. It writes again those that have lost rows, and
// the small ones that share a partition, as many single-row INSERTs leave them.
func (d draft) consolidate(
	ctx context.Context, view *snapshot.View, namer *naming.Namer, memory int64,
) ([]*snapshot.File, error) {
	kept, rewritten := d.splitAdded()

	// An update of a committed row has put that row's id into a new file, and the copy must keep it.
	lineage := view.Metadata.Version() >= 3 && len(d.deleted) > 0
	schema := view.Schema
	if lineage {
		schema = iceberg.SchemaWithRowLineage(schema)
	}
	in, err := newInserter(view.Metadata, schema, namer, memory)
	if err != nil {
		return nil, err
	}

	insert := func(_ int64, row []any) error {
		if lineage {
			row[len(row)-1] = nil // A NULL sequence number takes that of the commit.
		}
		return in.insert(ctx, row)
	}
	for _, f := range rewritten {
		if err := view.Rows(ctx, f, schema, d.withdrawn[f.Path], insert); err != nil {
			return nil, err
		}
	}
	merged, err := in.finish()
	if err != nil {
		return nil, err
	}
	return append(kept, merged...), nil
}

// splitAdded returns the new data files that can be committed as they are, and those to write again.
func (d draft) splitAdded() (kept, rewritten []*snapshot.File) {
	smallFiles := map[string]int{} // by partition
	for _, f := range d.added {
		if f.Size < smallFile {
			smallFiles[f.Partition.Key]++
		}
	}
	for _, f := range d.added {
		lostRows := d.withdrawn[f.Path] != nil
		mergeable := f.Size < smallFile && smallFiles[f.Partition.Key] > 1
		if lostRows || mergeable {
			rewritten = append(rewritten, f)
		} else {
			kept = append(kept, f)
		}
	}
	return kept, rewritten
}
