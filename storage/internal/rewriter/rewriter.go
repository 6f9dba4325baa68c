// Package rewriter takes changes that keep a table's rows from a loaded table to a commit.
//
// Package rewrite does the work on the files. A [Rewriter] gives it the snapshot to work
// against, and keeps track of the files that each [Change] writes, so that none is left
// behind. [Rewriter.Commit] then commits the changes on top of whatever others have
// committed meanwhile. [Manifests] does the same for a rewrite of manifests alone.
package rewriter

import (
	"context"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Rewriter writes changes against one snapshot. It is safe for concurrent use.
type Rewriter struct {
	// Planned has the live files of that snapshot.
	Planned *rewrite.LiveFiles

	table *loaded.Table

	mu       sync.Mutex
	numbered *rewrite.LiveFiles // see withRowIDs
}

// New reads the files of the table's snapshot.
func New(ctx context.Context, t *loaded.Table) (*Rewriter, error) {
	state, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	if err := state.CheckCounts(); err != nil {
		return nil, err
	}
	return &Rewriter{Planned: state, table: t}, nil
}

// Spec returns the partition spec with an id, or nil if no id is given.
func (r *Rewriter) Spec(id *int) (*partition.Spec, error) {
	if id == nil {
		return nil, nil
	}
	spec := r.Planned.Specs[*id]
	if spec == nil {
		return nil, fault.Errorf(fault.ErrInvalid, "%s has no partition spec %d", r.table.Name(), *id)
	}
	return spec, nil
}

// Selector returns a test for the files that may hold a match of an unbound filter, and whose
// partition meets all conditions. A condition maps field ids to values, of which one must match.
func (r *Rewriter) Selector(
	where iceberg.BooleanExpression, conditions []map[int]any,
) (func(*snapshot.File) bool, error) {
	mayMatch, err := prune.New(r.Planned.Schema, where)
	if err != nil {
		return nil, err
	}
	return func(f *snapshot.File) bool {
		if !mayMatch(f) {
			return false
		}
		for _, condition := range conditions {
			if !meets(f.Partition, condition) {
				return false
			}
		}
		return true
	}, nil
}

// meets reports whether a partition has one of a condition's fields with the value that it asks for.
func meets(part partition.Tuple, condition map[int]any) bool {
	for i, field := range part.Spec.Fields {
		want, ok := condition[field.FieldID]
		if !ok || field.Void() {
			continue
		}
		want, err := primitive.As(field.Type, want)
		if err == nil && sameValue(want, part.Values[i]) {
			return true
		}
	}
	return false
}

// sameValue compares two partition values, among which NULL equals NULL.
func sameValue(a, b any) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return primitive.Compare(a, b) == 0
}
