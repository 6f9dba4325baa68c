package rewrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A mapping knows where a rewrite put each row. Every order of rows brings its own.
type mapping interface {
	// add takes the next stream, once that is written.
	add(*stream)
	// locate finds the rows that were deleted from the streams' inputs since.
	locate(ctx context.Context, found func(out *snapshot.File, pos uint64)) error
	release()
}

// Release frees what a change holds beside its files. It must not be committed after.
func Release(c Change) {
	if r, ok := c.(*replacement); ok {
		r.mapping.release()
	}
}

// A replacement swaps bases for new ones that hold their surviving rows.
type replacement struct {
	planned *State
	inputs  []*input
	outputs []*snapshot.File
	mapping mapping
	writer  *deletes.Writer
	// moved says that rows changed partition or sequence number, so that later
	// equality deletes would not treat the outputs as they do the inputs.
	moved bool
}

func (r *replacement) reconcile(ctx context.Context, current *State) (e effect, err error) {
	for _, in := range r.inputs {
		dataFile, err := in.catchUp(ctx, current)
		if err != nil {
			return effect{}, err
		}
		if !snapshot.SameRowIDs(dataFile, in.dataFile) {
			return effect{}, fault.Errorf(fault.ErrConflict, "the row ids of %s changed meanwhile", dataFile.Path)
		}
		e.replaced = append(e.replaced, dataFile)
		e.carried += int64(in.late.GetCardinality())
		for _, d := range current.DeleteFiles(dataFile) {
			if !in.unapplied(d) {
				e.released = append(e.released, d)
			} else if r.moved || d.Sequence <= r.planned.Sequence() {
				return effect{}, fault.Errorf(fault.ErrConflict, "the equality deletes in %s arrived meanwhile, and would not apply to the new files", d.Path)
			}
		}
	}
	if err := r.checkOutputs(current); err != nil {
		return effect{}, err
	}
	carried, err := r.carryOver(ctx, e.carried)
	e.add = slices.Concat(r.outputs, carried)
	return e, err
}

// checkOutputs looks for new equality deletes that would take rows from the
// outputs which they do not take from the inputs.
func (r *replacement) checkOutputs(current *State) error {
	scopes := map[string]bool{}
	for _, out := range r.outputs {
		if out.Sequence != snapshot.Inherit {
			scopes[out.Partition.Key], scopes[snapshot.Global] = true, true
		}
	}
	for _, d := range current.Deletes {
		if d.Kind != snapshot.Equality || d.Sequence <= r.planned.Sequence() || !scopes[d.Scope()] {
			continue
		}
		if r.moved && d.Scope() != snapshot.Global || slices.ContainsFunc(d.Entry.EqualityIDs, r.leftOut) {
			return fault.Errorf(fault.ErrConflict, "the equality deletes in %s arrived meanwhile, and would match the new files differently", d.Path)
		}
	}
	return nil
}

// leftOut reports whether the inputs may have a column that the outputs lack.
func (r *replacement) leftOut(id int) bool {
	_, written := r.planned.Schema.FindFieldByID(id)
	return !written && id <= r.planned.Metadata.LastColumnID()
}

// carryOver writes the late position deletes, which landed on the inputs, as
// deltas of the outputs.
func (r *replacement) carryOver(ctx context.Context, late int64) ([]*snapshot.File, error) {
	var (
		wants []deletes.Want
		found int64
	)
	positions := map[*snapshot.File]*roaring64.Bitmap{}
	err := r.mapping.locate(ctx, func(out *snapshot.File, pos uint64) {
		if positions[out] == nil {
			positions[out] = roaring64.New()
			wants = append(wants, deletes.Want{DataFile: out, Positions: positions[out]})
		}
		positions[out].Add(pos)
		found++
	})
	if err != nil {
		return nil, err
	}
	if found != late {
		return nil, fmt.Errorf("%d rows were deleted meanwhile, but the outputs hold %d of them", late, found)
	}
	return r.writer.Write(ctx, wants)
}
