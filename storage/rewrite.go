package storage

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/rewriter"
)

// An Order is an order of rows: by each field in turn, or along a curve through
// the fields' columns. The zero value is no order.
type Order struct {
	Fields []table.SortField
	Curve  Curve
}

// A Curve combines several columns into one order in which none of them comes first,
// so that a filter on any of them can skip files.
type Curve string

// The curves.
const (
	ZOrder  Curve = "zorder"
	Hilbert Curve = "hilbert"
)

// RewriteOptions shape the outputs of [Snapshot.Rewrite].
type RewriteOptions struct {
	// TargetSize is the size near which an output ends. With 0 there is one output.
	TargetSize int64
	// MaxSize is what the last output may grow to, rather than leave a small remainder.
	MaxSize int64
	// Spec is the id of the outputs' partition spec. With nil, the inputs must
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
	// order of the inputs, oldest first.
	Order Order
	// Growth is the expected ratio of a sort's output bytes to its input bytes, by
	// which it sizes its first row group. The default is 1.
	Growth float64
	// Label becomes the outputs' File.Label. It may have only letters and digits.
	Label string
}

func (o RewriteOptions) check() error {
	curve := o.Order.Curve
	if curve != "" && curve != ZOrder && curve != Hilbert {
		return fault.Errorf(ErrInvalid, "there is no curve %q; use ZOrder or Hilbert", curve)
	}
	if o.Growth < 0 {
		return fault.Errorf(ErrInvalid, "the growth is %g; it must be above 0", o.Growth)
	}
	forbidden := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if strings.ContainsFunc(o.Label, forbidden) {
		return fault.Errorf(ErrInvalid, "the label %q must have only letters and digits", o.Label)
	}
	return nil
}

// A Change is written work that keeps the table's rows as they are. It must end
// with [Snapshot.Commit] or Discard.
type Change struct {
	// Paths says how the Parquet kernel got through the change's inputs.
	Paths KernelPaths

	change *rewriter.Change
}

// KernelPaths counts input bytes by what happened to them, from the fastest way to the slowest.
type KernelPaths struct {
	Spliced   int64 // row groups that were copied whole
	Copied    int64 // pages that were copied
	Reencoded int64 // columns that were decoded and encoded again
	Fallback  int64 // rows that took the general way, one by one
}

func wrapChange(c *rewriter.Change, err error) (*Change, error) {
	if err != nil {
		return nil, err
	}
	return &Change{Paths: KernelPaths(c.Paths), change: c}, nil
}

// Discard removes the change's files. After Commit it does nothing.
func (c *Change) Discard(ctx context.Context) { c.change.Discard(ctx) }

// Rewrite writes new data files that hold the live rows of the given ones.
func (s *Snapshot) Rewrite(ctx context.Context, dataFiles []*File, opts RewriteOptions) (*Change, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	spec, err := s.rewriter.Spec(opts.Spec)
	if err != nil {
		return nil, err
	}
	inner := rewrite.Options{
		TargetSize:  opts.TargetSize,
		MaxSize:     opts.MaxSize,
		Spec:        spec,
		NewSequence: opts.NewSequence,
		Checksum:    opts.Checksum,
		Progress:    opts.Progress,
		Label:       opts.Label,
		Order: rewrite.Order{
			Fields:  opts.Order.Fields,
			Curve:   opts.Order.Curve != "",
			Hilbert: opts.Order.Curve == Hilbert,
			Growth:  cmp.Or(opts.Growth, 1),
		},
	}
	return wrapChange(s.rewriter.Rewrite(ctx, unwrapFiles(dataFiles), inner))
}

// MergeDeletes writes, for each data file, one delete file that deletes what all of its
// delete files do. With checksum it reads their positions back, and not just their counts.
func (s *Snapshot) MergeDeletes(ctx context.Context, dataFiles []*File, checksum bool) (*Change, error) {
	return wrapChange(s.rewriter.MergeDeletes(ctx, unwrapFiles(dataFiles), checksum))
}

// RewritePositionDeletes replaces position-delete files of one partition with ones that hold
// only positions in live data files. It writes a file for each data file or, with a
// sharedSize, files of that size. On format version 3 each data file gets a deletion vector.
func (s *Snapshot) RewritePositionDeletes(ctx context.Context, files []*File, sharedSize int64) (*Change, error) {
	return wrapChange(s.rewriter.RewritePositionDeletes(ctx, unwrapFiles(files), sharedSize))
}

// DropDangling removes delete files that, at the commit, still apply to no data file.
func (s *Snapshot) DropDangling(ctx context.Context, files []*File) (*Change, error) {
	return wrapChange(s.rewriter.DropDangling(ctx, unwrapFiles(files)))
}

// Committed is what a commit did.
type Committed struct {
	// SnapshotID is 0 if there was nothing to commit.
	SnapshotID int64

	RemovedDataFiles, AddedDataFiles     Tally
	RemovedDeleteFiles, AddedDeleteFiles Tally

	// CarriedRows counts the rows that others deleted during the rewrite, whose
	// deletes now point at the new data files.
	CarriedRows int64
	// MovedVectors counts the deletion vectors that left a shared file because others in it did.
	MovedVectors int
	// Dropped has, for each change in order, nil if it was committed, or the
	// error that kept it out: another writer's commit, or a damaged file of theirs.
	Dropped []error
}

// Commit commits changes as one snapshot on top of whatever others have
// committed meanwhile. No two of the changes may share a data file.
func (s *Snapshot) Commit(ctx context.Context, changes ...*Change) (Committed, error) {
	inner := make([]*rewriter.Change, len(changes))
	for i, c := range changes {
		inner[i] = c.change
	}
	result, err := s.rewriter.Commit(ctx, inner)
	if err != nil {
		return Committed{}, err
	}

	o := Committed{
		SnapshotID:   result.SnapshotID,
		CarriedRows:  result.Carried,
		MovedVectors: result.MovedVectors,
		Dropped:      result.Dropped,
	}
	o.RemovedDataFiles, o.RemovedDeleteFiles = tally(result.Remove)
	o.AddedDataFiles, o.AddedDeleteFiles = tally(result.Add)
	return o, nil
}

// A ManifestRewrite is a plan to regroup a snapshot's manifests by partition.
type ManifestRewrite struct {
	// Rewritten and Added count the manifests that Run replaced and wrote.
	Rewritten, Added int
	// RewrittenBytes and AddedBytes are their sizes.
	RewrittenBytes, AddedBytes int64

	plan *rewriter.Manifests
}

// A ManifestGroup is the data manifests, or the delete manifests, of one partition spec.
type ManifestGroup struct {
	Deletes bool
	Tally
	// Outputs is how many manifests they fill at the target size.
	Outputs int
	// Rewrites is false if there is nothing to gain: one manifest would become one.
	Rewrites bool
}

// PlanManifests plans to rewrite the manifests of a partition spec, with their
// files in the order of the named partition fields, or of all if none is named.
func (t *Table) PlanManifests(ctx context.Context, spec int, sortBy []string) (*ManifestRewrite, error) {
	plan, err := rewriter.PlanManifests(ctx, t.loaded, spec, sortBy)
	if err != nil {
		return nil, err
	}
	return &ManifestRewrite{plan: plan}, nil
}

// Groups returns the planned manifests.
func (r *ManifestRewrite) Groups() []ManifestGroup {
	var groups []ManifestGroup
	for _, g := range r.plan.Regroup.Groups {
		groups = append(groups, ManifestGroup{
			Deletes:  g.Deletes,
			Tally:    Tally{Files: len(g.Manifests), Bytes: g.Bytes()},
			Outputs:  g.Outputs(),
			Rewrites: g.Rewrites(),
		})
	}
	return groups
}

// Without takes some manifests, given by their locations, out of the plan.
func (r *ManifestRewrite) Without(manifests map[string]bool) { r.plan.Regroup.Without(manifests) }

// Run rewrites those of the planned manifests that the table still has.
func (r *ManifestRewrite) Run(ctx context.Context) error {
	edit, err := r.plan.Run(ctx)
	r.Rewritten = len(edit.RemoveManifests)
	r.Added = len(edit.AddManifests)
	r.RewrittenBytes, r.AddedBytes = r.plan.Regroup.Bytes(edit)
	return err
}
