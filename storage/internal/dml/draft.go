package dml

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Marks are the positions of rows, by the path of their base.
type Marks map[string]*roaring64.Bitmap

// A Draft is what a transaction has written. It never changes, so undoing a
// statement is a return to an earlier one.
type Draft struct {
	Added     []*snapshot.File
	Deleted   Marks  // of committed bases
	Method    Method // that serves for all of Deleted
	withdrawn Marks  // of Added
}

// Empty reports whether nothing was written.
func (d Draft) Empty() bool { return len(d.Added) == 0 && len(d.Deleted) == 0 }

// With returns the draft after one more statement, whose deleter may be nil.
func (d Draft) With(added []*snapshot.File, deleter *Deleter) Draft {
	if deleter != nil {
		own := map[string]bool{}
		for _, f := range d.Added {
			own[f.Path] = true
		}
		d.Deleted = union(d.Deleted)
		d.withdrawn = union(d.withdrawn)
		for dataFile, positions := range deleter.byDataFile {
			marks := d.Deleted
			if own[dataFile.Path] {
				marks = d.withdrawn
			} else {
				d.Method = max(d.Method, deleter.method)
			}
			if earlier := marks[dataFile.Path]; earlier != nil {
				positions = roaring64.Or(earlier, positions)
			}
			marks[dataFile.Path] = positions
		}
	}
	d.Added = slices.Concat(d.Added, added)
	return d
}

// union joins marks that share no base.
func union(all ...Marks) Marks {
	joined := Marks{}
	for _, m := range all {
		maps.Copy(joined, m)
	}
	return joined
}

// Over returns a snapshot as the transaction reads it.
func (d Draft) Over(s *rewrite.State) *rewrite.State {
	return rewrite.NewState(s.Overlay(d.Added, union(d.Deleted, d.withdrawn)), s.Budget)
}

// smallFile is the size below which a transaction's files are worth merging.
const smallFile = 1 << 20

// Settle returns the bases to commit. It writes again those that lost rows, and
// the small ones that share a partition, as many single-row INSERTs leave them.
func (d Draft) Settle(ctx context.Context, view *snapshot.View, namer *naming.Namer, memory int64) ([]*snapshot.File, error) {
	small := map[string]int{}
	for _, f := range d.Added {
		if f.Size < smallFile {
			small[f.Partition.Key]++
		}
	}
	schema := view.Schema
	lineage := view.Metadata.Version() >= 3 && len(d.Deleted) > 0
	if lineage {
		schema = iceberg.SchemaWithRowLineage(schema)
	}
	inserter, err := NewInserter(view.Metadata, schema, namer, memory)
	if err != nil {
		return nil, err
	}
	var kept []*snapshot.File
	for _, f := range d.Added {
		if d.withdrawn[f.Path] == nil && (f.Size >= smallFile || small[f.Partition.Key] == 1) {
			kept = append(kept, f)
			continue
		}
		err := view.Rows(ctx, f, schema, d.withdrawn[f.Path], func(_ int64, row []any) error {
			if lineage {
				row[len(row)-1] = nil // A NULL sequence number takes that of the commit.
			}
			return inserter.Insert(ctx, row)
		})
		if err != nil {
			return nil, err
		}
	}
	merged, err := inserter.Finish()
	return append(kept, merged...), err
}
