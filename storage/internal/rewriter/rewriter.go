package rewriter

import (
	"context"
	"slices"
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

type Rewriter struct {
	table   *loaded.Table
	Planned *rewrite.State

	mu       sync.Mutex
	numbered *rewrite.State // see withRowIDs
}

func New(ctx context.Context, t *loaded.Table) (*Rewriter, error) {
	state, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	if err := state.CheckCounts(); err != nil {
		return nil, err
	}
	return &Rewriter{table: t, Planned: state}, nil
}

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

func (r *Rewriter) Selector(where iceberg.BooleanExpression, partitions []map[int]any) (func(*snapshot.File) bool, error) {
	mayMatch, err := prune.New(r.Planned.Schema, where)
	if err != nil {
		return nil, err
	}
	return func(f *snapshot.File) bool {
		return mayMatch(f) && !slices.ContainsFunc(partitions, func(want map[int]any) bool { return !has(f.Partition, want) })
	}, nil
}

// has reports whether a partition has one of the wanted fields with its value.
func has(t partition.Tuple, want map[int]any) bool {
	for i, f := range t.Spec.Fields {
		v, ok := want[f.FieldID]
		if !ok || f.Void() {
			continue
		}
		if v, err := primitive.As(f.Type, v); err == nil && (v == nil) == (t.Values[i] == nil) && (v == nil || primitive.Compare(v, t.Values[i]) == 0) {
			return true
		}
	}
	return false
}
