package storage

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Change is written work that keeps the table's rows as they are. It must end
// with Snapshot.Commit or Discard.
type Change struct {
	// Paths says how the Parquet kernel got through the change's inputs.
	Paths Paths

	change  rewrite.Change
	staging *fileio.Staging
}

// Paths counts input bytes by what happened to them: row groups spliced whole,
// pages copied, columns re-encoded, and rows that took the general fallback.
type Paths struct{ Spliced, Copied, Reencoded, Fallback int64 }

// Discard removes the change's files. After Commit it does nothing.
func (c *Change) Discard(ctx context.Context) {
	rewrite.Release(c.change)
	c.staging.Sweep(ctx)
}

// RewriteOptions shape the outputs of Rewrite.
type RewriteOptions struct {
	// TargetSize is the size near which an output ends; 0 means one output.
	// MaxSize is what the last may grow to rather than leave a small remainder.
	TargetSize, MaxSize int64
	// Spec is the id of the outputs' partition spec. With nil, the bases must
	// share a partition, and the outputs stay in it.
	Spec *int
	// NewSequence gives the outputs the commit's sequence number. Equality
	// deletes that land during the rewrite then conflict with it.
	NewSequence bool
	// Checksum reads inputs and outputs again, through another Parquet reader,
	// and compares their rows. The number of rows is always checked.
	Checksum bool
	// Progress, if set, is told of input bytes as they are finished.
	Progress func(bytes int64)
	// Order sorts the rows of each output partition. Without it they stay in the
	// order of the bases, oldest first.
	Order Order
	// Growth is the expected ratio of a sort's output to its input bytes, by which
	// it sizes its first row group; default 1.
	Growth float64
	// Label, of letters and digits, becomes the outputs' File.Label.
	Label string
}

func (o RewriteOptions) check() error {
	switch curve := o.Order.Curve; {
	case curve != "" && curve != ZOrder && curve != Hilbert:
		return fault.Errorf(ErrInvalid, "there is no curve %q; use ZOrder or Hilbert", curve)
	case o.Growth < 0:
		return fault.Errorf(ErrInvalid, "the growth is %g; it must be above 0", o.Growth)
	case strings.ContainsFunc(o.Label, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }):
		return fault.Errorf(ErrInvalid, "the label %q must have only letters and digits", o.Label)
	}
	return nil
}

// Rewrite writes new bases that hold the live rows of the given ones.
func (s *Snapshot) Rewrite(ctx context.Context, dataFiles []*File, opts RewriteOptions) (*Change, error) {
	inner := rewrite.Options{TargetSize: opts.TargetSize, MaxSize: opts.MaxSize, NewSequence: opts.NewSequence, Checksum: opts.Checksum, Progress: opts.Progress}
	inner.Label = opts.Label
	inner.Order = rewrite.Order{
		Fields: opts.Order.Fields, Curve: opts.Order.Curve != "", Hilbert: opts.Order.Curve == Hilbert, Growth: cmp.Or(opts.Growth, 1),
	}
	if err := opts.check(); err != nil {
		return nil, err
	}
	if opts.Spec != nil {
		inner.Spec = s.state.Specs[*opts.Spec]
		if inner.Spec == nil {
			return nil, fault.Errorf(ErrInvalid, "%s has no partition spec %d", s.table.Name(), *opts.Spec)
		}
	}
	state, files, err := s.inputs(ctx, dataFiles)
	if err != nil {
		return nil, err
	}
	return s.newChange(ctx, func(c *Change) error {
		change, paths, err := rewrite.Data(ctx, state, c.staging, files, inner)
		c.change = change
		c.Paths = Paths(paths)
		return err
	})
}

// inputs returns bases as the state that they are to be rewritten from has them.
func (s *Snapshot) inputs(ctx context.Context, dataFiles []*File) (*rewrite.State, []*snapshot.File, error) {
	files := unwrap(dataFiles)
	state, err := s.withRowIDs(ctx)
	if err != nil || state == s.state {
		return state, files, err
	}
	for i, f := range files {
		files[i] = state.DataFile(f.Path)
		if files[i] == nil {
			return nil, nil, fault.Errorf(ErrConflict, "another writer removed or replaced %s meanwhile", f.Path)
		}
	}
	return state, files, nil
}

// withRowIDs returns the state to rewrite bases from. After an upgrade to version
// 3 they have no row ids until the next commit, anyone's, hands those out, and
// outputs written before that would lose them. So that commit is made first.
func (s *Snapshot) withRowIDs(ctx context.Context) (_ *rewrite.State, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.numbered != nil || !s.state.LacksRowIDs() {
		return cmp.Or(s.numbered, s.state), nil
	}
	t := s.table
	_, err = t.catalog.committer.Snapshot(ctx, t.state, nil, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		current, err := t.at(ctx, m)
		if err != nil || !current.LacksRowIDs() {
			return snapshot.Pending{}, err
		}
		return current.Write(ctx, fs, snapshot.Edit{Operation: table.OpReplace})
	})
	if err != nil {
		return nil, err
	}
	now, err := t.catalog.tables.Load(ctx, t.state.Name)
	if err != nil {
		return nil, err
	}
	s.numbered, err = t.at(ctx, now.Metadata)
	return s.numbered, err
}

// MergeDeltas writes, for each base, one delta that deletes what all of its deltas
// do. With checksum it reads their positions back, and not just their counts.
func (s *Snapshot) MergeDeletes(ctx context.Context, dataFiles []*File, checksum bool) (*Change, error) {
	return s.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.MergeDeletes(ctx, s.state, c.staging, unwrap(dataFiles), checksum)
		return err
	})
}

// RewritePositions replaces position-delete files of one partition with ones that
// hold just the positions of live bases: a file for each base, or, with a
// sharedSize, files of that size. On version 3 each base gets a vector.
func (s *Snapshot) RewritePositions(ctx context.Context, files []*File, sharedSize int64) (*Change, error) {
	return s.newChange(ctx, func(c *Change) (err error) {
		c.change, err = rewrite.Positions(ctx, s.state, c.staging, unwrap(files), sharedSize)
		return err
	})
}

// DropDangling removes delete files that, at the commit, still apply to no base.
func (s *Snapshot) DropDangling(files []*File) *Change {
	return &Change{change: rewrite.DropDangling(unwrap(files)), staging: fileio.NewStaging(s.table.state.Files)}
}

func (s *Snapshot) newChange(ctx context.Context, write func(*Change) error) (_ *Change, err error) {
	c := &Change{staging: fileio.NewStaging(s.table.state.Files)}
	defer func() {
		if err != nil {
			c.Discard(ctx)
		}
	}()
	defer fault.Recover(&err)
	if err := write(c); err != nil {
		return nil, err
	}
	return c, nil
}

func unwrap(files []*File) []*snapshot.File {
	inner := make([]*snapshot.File, len(files))
	for i, f := range files {
		inner[i] = f.file
	}
	return inner
}

// A Tally counts files and their bytes.
type Tally struct {
	Files int
	Bytes int64
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally { return Tally{t.Files + other.Files, t.Bytes + other.Bytes} }

// An Outcome is what a commit did.
type Outcome struct {
	SnapshotID                           int64 // 0 if there was nothing to commit
	RemovedDataFiles, AddedDataFiles     Tally
	RemovedDeleteFiles, AddedDeleteFiles Tally
	// CarriedRows counts rows that others deleted during the rewrite, whose
	// deletes now point at the new bases.
	CarriedRows int64
	// MovedVectors counts the deletion vectors that left a shared file because others in it did.
	MovedVectors int
	// Dropped has, for each change in order, nil if it was committed, or the
	// error that kept it out: another writer's commit, or a damaged file of theirs.
	Dropped []error
}

// Commit commits changes as one snapshot on top of whatever others have
// committed meanwhile. Changes must not share a base.
func (s *Snapshot) Commit(ctx context.Context, changes ...*Change) (Outcome, error) {
	var (
		inner   []rewrite.Change
		staged  []*fileio.Staging
		result  rewrite.Result
		pending snapshot.Pending
	)
	for _, c := range changes {
		inner = append(inner, c.change)
		staged = append(staged, c.staging)
		defer rewrite.Release(c.change)
	}
	id, err := s.table.catalog.committer.Snapshot(ctx, s.table.state, staged, func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		pending = snapshot.Pending{}
		current, err := s.table.at(ctx, m)
		if err != nil {
			return snapshot.Pending{}, err
		}
		if result, err = rewrite.Reconcile(ctx, s.state, current, inner); err != nil || len(result.Add)+len(result.Remove) == 0 {
			return snapshot.Pending{}, err
		}
		result.Summary = s.table.summary
		pending, err = current.Write(ctx, fs, result.Edit)
		return pending, err
	})
	if err != nil {
		return Outcome{}, err
	}
	o := Outcome{SnapshotID: id, CarriedRows: result.Carried, MovedVectors: pending.Moved, Dropped: result.Dropped}
	o.RemovedDataFiles, o.RemovedDeleteFiles = tally(result.Remove)
	o.AddedDataFiles, o.AddedDeleteFiles = tally(result.Add)
	return o, nil
}

func tally(files []*snapshot.File) (dataFiles, deleteFiles Tally) {
	for _, f := range files {
		t := &deleteFiles
		if f.Kind == snapshot.Data {
			t = &dataFiles
		}
		t.Files++
		t.Bytes += f.Size
	}
	return dataFiles, deleteFiles
}
