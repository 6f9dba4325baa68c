package rewrite

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// LiveFiles are the files of one snapshot, with what it takes to read its delete files.
type LiveFiles struct {
	*snapshot.View
	Loader *deletes.Loader
	Budget *budget.Budget

	// positionUsers returns the data files of each vector and position-delete file. It finds them on first use.
	positionUsers func() map[*snapshot.File][]*snapshot.File
	// outputFormat returns the format that all rewrites of these files share. It finds it on first use.
	outputFormat func() (dataFormat, error)
}

// NewLiveFiles returns the files of a view, whose work counts against the budget b.
func NewLiveFiles(view *snapshot.View, b *budget.Budget) *LiveFiles {
	s := &LiveFiles{View: view, Loader: deletes.NewLoader(view, b), Budget: b}
	s.positionUsers = sync.OnceValue(s.findPositionUsers)
	s.outputFormat = sync.OnceValues(s.findOutputFormat)
	return s
}

func (s *LiveFiles) findPositionUsers() map[*snapshot.File][]*snapshot.File {
	users := map[*snapshot.File][]*snapshot.File{}
	for _, dataFile := range s.DataFiles {
		for _, d := range s.PositionDeletes(dataFile) {
			users[d] = append(users[d], dataFile)
		}
	}
	return users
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
	// released has, for each of some data files, the delete files that it no longer needs.
	released []runs.Set
	// removed are delete files to remove outright, without counting who needs them.
	removed []*snapshot.File
	// converted are the equality-delete files that have become position deletes.
	converted []runs.Set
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
	replacesData := false
	var released, converted []runs.Set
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
		released = append(released, e.released...)
		converted = append(converted, e.converted...)
		if len(e.replaced) > 0 {
			replacesData = true
		}
	}

	// Data files share delete files, so one is removed only with the last data file that needs it.
	r.Remove = append(r.Remove, current.NeededOnlyBy(released)...)

	if len(converted) == 0 {
		return r, nil
	}
	if replacesData {
		// The commit may have to call itself a delete. A Java writer that deletes rows at the same
		// time does not look for removed data files in such a snapshot, so its deletes would be lost.
		return Result{}, fault.Errorf(fault.ErrInvalid,
			"a merge of equality deletes and a rewrite of data files cannot share a commit")
	}
	var err error
	r.Operation, err = conversionOperation(ctx, current.View, runs.Pick(current.Deletes, runs.Union(converted)))
	return r, err
}

// dropsChange reports whether an error of reconcile rules out just that change. A delete file
// that arrived meanwhile and cannot be read counts as a conflict.
func dropsChange(err error) bool {
	return errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported)
}

// DropDangling returns the change that removes delete files which apply to no data file.
// A file that applies to one by the time of the commit stays.
func DropDangling(ctx context.Context, s *LiveFiles, files []*snapshot.File) (Change, error) {
	ids, err := removableIDs(ctx, s, files)
	return dangling(ids), err
}

// removableIDs returns the ids of some delete files in order, without repeats. It leaves out
// any that names a data file of another partition, which a change of s would not see.
func removableIDs(ctx context.Context, s *LiveFiles, files []*snapshot.File) ([]snapshot.ID, error) {
	var ids []snapshot.ID
	seen := map[snapshot.ID]bool{}
	for _, f := range files {
		misplaced, err := s.Misplaced(ctx, f)
		if err != nil {
			return nil, err
		}
		if !misplaced && !seen[f.ID] {
			seen[f.ID] = true
			ids = append(ids, f.ID)
		}
	}
	return ids, nil
}

type dangling []snapshot.ID

func (ids dangling) reconcile(_ context.Context, current *LiveFiles) (effect, error) {
	var e effect
	for _, id := range ids {
		for _, d := range current.DeleteFiles(id) {
			if current.Dangling(d) {
				e.removed = append(e.removed, d)
			}
		}
	}
	return e, nil
}
