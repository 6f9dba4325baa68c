// Package rewrite changes a table's files without changing its rows. A Change
// is written against one snapshot, and reconciled with a later one to commit.
package rewrite

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A State is a snapshot with the means to read its deltas.
type State struct {
	*snapshot.View
	Loader *deletes.Loader
	Budget *budget.Budget
}

// NewState wraps a view.
func NewState(view *snapshot.View, b *budget.Budget) *State {
	return &State{View: view, Loader: deletes.NewLoader(view, b), Budget: b}
}

// A Change is finished work that awaits a commit.
type Change interface {
	// reconcile works out what the change does to the current snapshot. It
	// fails with fault.ErrConflict if it cannot keep that snapshot's rows.
	reconcile(ctx context.Context, current *State) (effect, error)
}

// An effect is a change in terms of the current snapshot's files.
type effect struct {
	add      []*snapshot.File
	replaced []*snapshot.File // bases
	// released has a delta once for each base that stops needing it.
	released []*snapshot.File
	// removed are deltas that go whatever their bases need.
	removed []*snapshot.File
	// converted are the equality deletes that have become position deletes.
	converted []*snapshot.File
	carried   int64
}

// A Result is the edit that a set of changes makes.
type Result struct {
	snapshot.Edit
	// Dropped has, for each change in order, the conflict that ruled it out, or nil.
	Dropped []error
	// Carried counts the rows whose late deletes were mapped onto new files.
	Carried int64
}

// Reconcile combines changes that were written against planned into one edit
// of current.
func Reconcile(ctx context.Context, planned, current *State, changes []Change) (Result, error) {
	if from, to := planned.Metadata.Version(), current.Metadata.Version(); from != to {
		return Result{}, fault.Errorf(fault.ErrConflict, "the table went from format version %d to %d meanwhile; run the statement again", from, to)
	}
	r := Result{Edit: snapshot.Edit{Operation: table.OpReplace}, Dropped: make([]error, len(changes))}
	released := map[*snapshot.File]int{}
	replaces := false
	var converted []*snapshot.File
	for i, change := range changes {
		e, err := change.reconcile(ctx, current)
		// A delta that arrived meanwhile and cannot be read is a conflict too.
		if errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported) {
			r.Dropped[i] = err
			continue
		} else if err != nil {
			return Result{}, err
		}
		r.Add = append(r.Add, e.add...)
		r.Remove = append(append(r.Remove, e.replaced...), e.removed...)
		r.Carried += e.carried
		for _, d := range e.released {
			// Deltas are shared: one goes only with the last base that needs it.
			released[d]++
			if released[d] == current.Users(d) {
				r.Remove = append(r.Remove, d)
			}
		}
		converted = append(converted, e.converted...)
		replaces = replaces || len(e.replaced) > 0
	}
	if len(converted) == 0 {
		return r, nil
	}
	if replaces {
		// Java's deletes do not look for removed bases in a snapshot that says delete.
		return Result{}, fault.Errorf(fault.ErrInvalid, "a merge of equality deletes and a rewrite of data files cannot share a commit")
	}
	r.Operation = conversionOperation(current.View, converted)
	return r, nil
}

// DropDangling returns the change that removes delete files which apply to no
// base. One that has come to apply by the commit stays.
func DropDangling(files []*snapshot.File) Change {
	ids := dangling{}
	for _, f := range files {
		ids[f.ID] = true
	}
	return ids
}

type dangling map[snapshot.ID]bool

func (ids dangling) reconcile(_ context.Context, current *State) (e effect, _ error) {
	for _, d := range current.Deletes {
		if ids[d.ID] && current.Users(d) == 0 {
			e.removed = append(e.removed, d)
		}
	}
	return e, nil
}
