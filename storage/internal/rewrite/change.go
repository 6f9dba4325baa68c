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

// LiveFiles are the files of one snapshot, with what it takes to read its delete files.
type LiveFiles struct {
	*snapshot.View
	Loader *deletes.Loader
	Budget *budget.Budget
}

// NewLiveFiles returns the files of a view, whose work counts against the budget b.
func NewLiveFiles(view *snapshot.View, b *budget.Budget) *LiveFiles {
	return &LiveFiles{View: view, Loader: deletes.NewLoader(view, b), Budget: b}
}

// A Change is finished work that is not yet committed.
type Change interface {
	// reconcile works out what the change does to the current snapshot. It fails with
	// fault.ErrConflict if committing the change would alter that snapshot's rows.
	reconcile(ctx context.Context, current *LiveFiles) (effect, error)
}

// An effect is what a change does to the files of the current snapshot.
type effect struct {
	add []*snapshot.File
	// replaced are the data files to remove.
	replaced []*snapshot.File
	// released lists a delete file once for each data file that no longer needs it.
	released []*snapshot.File
	// removed are delete files to remove outright, without counting who needs them.
	removed []*snapshot.File
	// converted are the equality-delete files that have become position deletes.
	converted []*snapshot.File
	// carried counts the late deletes that were carried over to new data files.
	carried int64
}

// A Result is the edit that a set of changes makes.
type Result struct {
	snapshot.Edit
	// Dropped has an element for each change: the conflict that ruled it out, or nil.
	Dropped []error
	// Carried counts the rows that were deleted during the rewrite, and so are deleted from the new files.
	Carried int64
}

// Reconcile combines changes that were written against planned into one edit of current.
// A change that conflicts with current is left out, and the others go ahead.
func Reconcile(ctx context.Context, planned, current *LiveFiles, changes []Change) (Result, error) {
	from := planned.Metadata.Version()
	to := current.Metadata.Version()
	if from != to {
		return Result{}, fault.Errorf(fault.ErrConflict,
			"the table went from format version %d to %d meanwhile; run the statement again", from, to)
	}

	r := Result{
		Edit:    snapshot.Edit{Operation: table.OpReplace},
		Dropped: make([]error, len(changes)),
	}
	released := map[*snapshot.File]int{}
	replacesData := false
	var converted []*snapshot.File
	for i, change := range changes {
		e, err := change.reconcile(ctx, current)
		if dropsChange(err) {
			r.Dropped[i] = err
			continue
		}
		if err != nil {
			return Result{}, err
		}

		r.Add = append(r.Add, e.add...)
		r.Remove = append(r.Remove, e.replaced...)
		r.Remove = append(r.Remove, e.removed...)
		r.Carried += e.carried
		for _, d := range e.released {
			// Data files share delete files, so one is removed only with the last data file that needs it.
			released[d]++
			if released[d] == current.Users(d) {
				r.Remove = append(r.Remove, d)
			}
		}
		converted = append(converted, e.converted...)
		if len(e.replaced) > 0 {
			replacesData = true
		}
	}

	if len(converted) == 0 {
		return r, nil
	}
	if replacesData {
		// The commit may have to call itself a delete. A Java writer that deletes rows at the same
		// time does not look for removed data files in such a snapshot, so its deletes would be lost.
		return Result{}, fault.Errorf(fault.ErrInvalid,
			"a merge of equality deletes and a rewrite of data files cannot share a commit")
	}
	r.Operation = conversionOperation(current.View, converted)
	return r, nil
}

// dropsChange reports whether an error of reconcile rules out just that change. A delete file
// that arrived meanwhile and cannot be read counts as a conflict.
func dropsChange(err error) bool {
	return errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported)
}

// DropDangling returns the change that removes delete files which apply to no data file.
// A file that applies to one by the time of the commit stays.
func DropDangling(files []*snapshot.File) Change {
	return dangling(idsOf(files))
}

type dangling map[snapshot.ID]bool

func (ids dangling) reconcile(_ context.Context, current *LiveFiles) (effect, error) {
	var e effect
	for _, d := range current.Deletes {
		if ids[d.ID] && current.Users(d) == 0 {
			e.removed = append(e.removed, d)
		}
	}
	return e, nil
}
