package rewrite

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// Release frees what a change holds besides its new files. The change must not be committed afterwards.
func Release(c Change) {
	if r, ok := c.(*replacement); ok {
		r.mapping.release()
	}
}

// A replacement is the change that swaps data files for new ones which hold their surviving rows.
type replacement struct {
	planned *LiveFiles
	inputs  []*input
	outputs []*snapshot.File
	mapping mapping
	writer  *deletes.Writer // writes the late deletes for the outputs
	// moved is set if rows changed their partition or their sequence number. A later equality
	// delete then does not apply to the outputs as it does to the inputs.
	moved bool
}

func (r *replacement) reconcile(ctx context.Context, current *LiveFiles) (effect, error) {
	var e effect
	var arrived []runs.Set
	difference := current.Since(r.planned.View)
	for _, in := range r.inputs {
		dataFile, err := in.catchUp(ctx, r.planned, current)
		if err != nil {
			return effect{}, err
		}
		if !snapshot.SameRowIDs(dataFile, in.dataFile) {
			return effect{}, fault.Errorf(fault.ErrConflict, "the row ids of %s changed meanwhile", dataFile.Path)
		}
		e.replaced = append(e.replaced, dataFile)
		e.carried += int64(in.late.GetCardinality())

		// The outputs still hold the rows that new equality deletes delete, so those stay.
		mine := difference.Arrived(dataFile)
		arrived = append(arrived, mine)
		e.released = append(e.released, current.DeleteSet(dataFile).Without(mine))
	}
	for i := range runs.Union(arrived).All() {
		// The outputs have the planned sequence number, and d applies only if its own is higher.
		if d := current.Deletes[i]; r.moved || d.Sequence <= r.planned.Sequence() {
			return effect{}, fault.Errorf(fault.ErrConflict,
				"the equality deletes in %s arrived meanwhile, and would not apply to the new files", d.Path)
		}
	}
	if err := r.checkOutputs(difference); err != nil {
		return effect{}, err
	}

	carried, err := r.carryOver(ctx, e.carried)
	if err != nil {
		return effect{}, err
	}
	e.add = slices.Concat(r.outputs, carried)
	return e, nil
}

// checkOutputs fails if a new equality delete would take rows from the outputs that it does
// not take from the inputs.
func (r *replacement) checkOutputs(difference *snapshot.Difference) error {
	// No existing delete applies to an output that takes the sequence number of the commit.
	scopes := map[string]bool{}
	for _, out := range r.outputs {
		if out.Sequence != snapshot.Inherit {
			scopes[out.Partition.Key] = true
			scopes[snapshot.Global] = true
		}
	}

	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		// Either rows have come into the delete's partition from another, or its key has a
		// column that the outputs do not store.
		rowsMovedIn := r.moved && scope != snapshot.Global
		for _, d := range difference.Newer(scope) {
			if rowsMovedIn || slices.ContainsFunc(d.Entry.EqualityIDs, r.omitsColumn) {
				return fault.Errorf(fault.ErrConflict,
					"the equality deletes in %s arrived meanwhile, and would match the new files differently", d.Path)
			}
		}
	}
	return nil
}

// omitsColumn reports whether the inputs may have a column that the outputs lack,
// because it was dropped before the rewrite was planned.
func (r *replacement) omitsColumn(id int) bool {
	_, written := r.planned.Schema.FindFieldByID(id)
	return !written && id <= r.planned.Metadata.LastColumnID()
}

// carryOver writes the late position deletes of the inputs as delete files of the outputs.
// It fails unless it finds exactly the expected number of rows there.
func (r *replacement) carryOver(ctx context.Context, expected int64) ([]*snapshot.File, error) {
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
	if found != expected {
		return nil, fmt.Errorf("%d rows were deleted meanwhile, but the outputs hold %d of them", expected, found)
	}
	return r.writer.Write(ctx, wants)
}
