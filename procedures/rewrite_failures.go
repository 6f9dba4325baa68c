package procedures

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures/internal/plan"
)

// ErrIncomplete is the error of a rewrite that left out the groups which failed, and committed any others.
// It also matches what those groups failed with, such as storage.ErrDamaged.
var ErrIncomplete = fault.ErrIncomplete

// isGroupsOwn tells trouble with one group's files from trouble that the next group
// would meet too, such as a cancellation, a full disk or a store that does not answer.
func isGroupsOwn(err error) bool {
	if errors.Is(err, fault.ErrUnknownOutcome) {
		return false
	}
	return errors.Is(err, fault.ErrConflict) || errors.Is(err, fault.ErrUnverified) || isBadInput(err)
}

// isBadInput reports whether an error says that a file cannot be read.
func isBadInput(err error) bool {
	kinds := []error{fault.ErrDamaged, fault.ErrUnsupported, fault.ErrInvalid, fs.ErrNotExist, fs.ErrPermission}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// groupFailures adds up the groups that could not be done. One that loses to another writer is not among them.
type groupFailures struct {
	count int
	// severe says that one failed for another reason than a bad input, as in its verification or on Spark.
	severe bool
	// causes are the first few that differ, and unnamed counts the groups that had yet another.
	causes  []*failureCause
	unnamed int
}

// A failureCause is an error, and the groups that have met it.
type failureCause struct {
	err                    error
	dataFiles, deleteFiles int
	partitions             []string
}

func (f *groupFailures) add(g plan.Group, err error) {
	const mostNamed = 5
	f.count++
	if errors.Is(err, fault.ErrUnverified) || !isBadInput(err) {
		f.severe = true
	}

	i := slices.IndexFunc(f.causes, func(c *failureCause) bool { return c.err.Error() == err.Error() })
	if i < 0 && len(f.causes) == mostNamed {
		f.unnamed++
		return
	}
	if i < 0 {
		i = len(f.causes)
		f.causes = append(f.causes, &failureCause{err: err})
	}
	cause := f.causes[i]
	cause.dataFiles += len(g.DataFiles)
	cause.deleteFiles += len(g.DeleteFiles)
	cause.partitions = append(cause.partitions, g.Partition)
}

// incomplete returns the error of a run in which groups have failed.
func (r *run) incomplete() error {
	err := fault.Errorf(ErrIncomplete, "%s failed. %s", plan.Count(r.failures.count, "group"), r.describeCommitted())
	for _, c := range r.failures.causes {
		files := describeGroup(c.dataFiles, c.deleteFiles)
		err = fmt.Errorf("%w. Did not compact %s of %s: %w", err, files, namePartitions(c.partitions), c.err)
	}
	if n := r.failures.unnamed; n > 0 {
		err = fmt.Errorf("%w. The warnings have the causes of %s", err, plan.Count(n, "more group"))
	}
	return err
}

// describeCommitted says what a run that ends in an error has done all the same.
func (r *run) describeCommitted() string {
	if r.snapshots == 0 {
		return "Nothing was committed"
	}
	return fmt.Sprintf("Committed: %s in place of %s", r.describeAdded(), r.describeRemoved())
}

// failedCommits adds up the batches that were written, but could not commit.
type failedCommits struct {
	count      int
	files      int
	partitions []string
	firstCause error
}

func (f *failedCommits) add(tasks []*task, cause error) {
	f.count++
	f.firstCause = cmp.Or(f.firstCause, cause)
	for _, t := range tasks {
		f.partitions = append(f.partitions, t.Partition)
		f.files += len(t.DataFiles) + len(t.DeleteFiles)
	}
}

// tooManyFailedCommits returns the error of a run that committed only some of its batches.
func (r *run) tooManyFailedCommits() error {
	failed := r.failedCommits
	return fmt.Errorf("%s failed, and partial-progress.max-failed-commits is %d. %s. "+
		"Not committed: %s of %s; run the call again. "+
		"The first cause: %w",
		plan.Count(failed.count, "commit"), r.maxFailedCommits, r.describeCommitted(),
		plan.Count(failed.files, "file"), namePartitions(failed.partitions),
		failed.firstCause)
}

// namePartitions lists the first few of some partitions, each once.
func namePartitions(names []string) string {
	const mostNamed = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "others")
	}
	return strings.Join(names, ", ")
}
