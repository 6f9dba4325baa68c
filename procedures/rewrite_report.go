package procedures

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/metrics"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A report adds up what the commits of a rewrite did.
type report struct {
	snapshots          int
	removedDataFiles   storage.Tally
	addedDataFiles     storage.Tally
	removedDeleteFiles storage.Tally
	addedDeleteFiles   storage.Tally
	// carriedRows counts the rows that other writers deleted meanwhile, and that stay deleted in the new files.
	carriedRows  int64
	movedVectors int
	paths        storage.KernelPaths

	failedGroups    int
	failedDataFiles int
	warnings        []string

	// executor is set once Spark is called.
	executor         string
	dataFilesBySpark int
}

func (r *report) addCommit(o storage.Committed) {
	if o.SnapshotID != 0 {
		r.snapshots++
	}
	r.removedDataFiles = r.removedDataFiles.Plus(o.RemovedDataFiles)
	r.addedDataFiles = r.addedDataFiles.Plus(o.AddedDataFiles)
	r.removedDeleteFiles = r.removedDeleteFiles.Plus(o.RemovedDeleteFiles)
	r.addedDeleteFiles = r.addedDeleteFiles.Plus(o.AddedDeleteFiles)
	r.carriedRows += o.CarriedRows
	r.movedVectors += o.MovedVectors
}

// addPaths counts the bytes of a committed change by the way in which they were written.
func (r *report) addPaths(p storage.KernelPaths) {
	r.paths.Spliced += p.Spliced
	r.paths.Copied += p.Copied
	r.paths.Reencoded += p.Reencoded
	r.paths.Fallback += p.Fallback
}

// leaveOut records a group that was planned, but is not in any commit.
func (r *report) leaveOut(g plan.Group, why error) {
	if errors.Is(why, fault.ErrConflict) {
		metrics.DroppedGroups.Inc()
	}
	r.failedGroups++
	r.failedDataFiles += len(g.DataFiles)

	files := plan.Count(len(g.DataFiles), "data file")
	if len(g.DataFiles) == 0 {
		files = plan.Count(len(g.DeleteFiles), "delete file")
	}
	r.warnings = append(r.warnings, fmt.Sprintf("Did not compact %s of %s: %v", files, g.Partition, why))
}

// summary says in one line what was done.
func (r *report) summary() string {
	line := "Nothing was committed: other writers changed the files first"
	if r.snapshots > 0 {
		line = fmt.Sprintf("Replaced %s with %s", r.describeRemoved(), r.describeAdded())
	}
	if r.dataFilesBySpark > 0 {
		line += "; Spark rewrote " + plan.Count(r.dataFilesBySpark, "data file") + ", with no carry-over or checksum"
	}
	if paths := describePaths(r.paths); paths != "" {
		line += "; " + paths
	}
	if r.carriedRows > 0 {
		line += "; carried over the deletes of " + plan.Count(r.carriedRows, "row") + " that arrived meanwhile"
	}
	if r.movedVectors > 0 {
		line += "; moved " + plan.Count(r.movedVectors, "deletion vector") + " out of shared files"
	}
	if r.failedGroups > 0 {
		line += "; left out " + plan.Count(r.failedGroups, "group") + " (see the warnings)"
	}
	return line
}

func (r *report) describeRemoved() string {
	return describeFiles(r.removedDataFiles, r.removedDeleteFiles)
}

func (r *report) describeAdded() string {
	return describeFiles(r.addedDataFiles, r.addedDeleteFiles)
}

// describeFiles returns words such as "3 data files and 1 delete file (2.0 MiB)".
func describeFiles(dataFiles, deleteFiles storage.Tally) string {
	var parts []string
	parts = appendCount(parts, dataFiles.Files, "data file")
	parts = appendCount(parts, deleteFiles.Files, "delete file")
	if len(parts) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s)", strings.Join(parts, " and "), plan.Bytes(dataFiles.Bytes+deleteFiles.Bytes))
}

// describePaths returns words such as "2.0 MiB spliced, 12 KiB re-encoded".
func describePaths(p storage.KernelPaths) string {
	var parts []string
	add := func(bytes int64, how string) {
		if bytes > 0 {
			parts = append(parts, plan.Bytes(bytes)+" "+how)
		}
	}
	add(p.Spliced, "spliced")
	add(p.Copied, "copied")
	add(p.Reencoded, "re-encoded")
	add(p.Fallback, "through the fallback")
	return strings.Join(parts, ", ")
}

// finish returns the result of a run whose batches have all been tried.
func (r *run) finish() (Result, error) {
	if int64(len(r.failedCommits)) > r.maxFailedCommits {
		return Result{}, r.tooManyFailedCommits()
	}
	if r.snapshots == 0 && r.firstBadInput != nil {
		return Result{}, r.firstBadInput
	}
	message := r.summary()
	if r.output.Checksum && r.snapshots > 0 {
		message += "; verified by checksum"
	}
	return r.result(message), nil
}

func (r *run) result(message string) Result {
	before := r.removedDataFiles.Plus(r.removedDeleteFiles)
	result := Result{
		Replaced: int64(before.Files + r.movedVectors),
		Message:  message,
		Warnings: r.warnings,
		Before:   before,
		After:    r.addedDataFiles.Plus(r.addedDeleteFiles),
		Executor: r.executor,
	}
	if r.resultRow != nil {
		result.Rows = [][]any{r.resultRow(&r.report)}
	}
	return result
}

// tooManyFailedCommits returns the error of a run that committed only some of its batches.
func (r *run) tooManyFailedCommits() error {
	var partitions []string
	files := 0
	for _, failed := range r.failedCommits {
		for _, t := range failed.tasks {
			partitions = append(partitions, t.Partition)
			files += len(t.DataFiles) + len(t.DeleteFiles)
		}
	}
	const mostNamed = 10
	slices.Sort(partitions)
	partitions = slices.Compact(partitions)
	if len(partitions) > mostNamed {
		partitions = append(partitions[:mostNamed], "others")
	}

	return fmt.Errorf("%s failed, and partial-progress.max-failed-commits is %d. "+
		"Committed: %s in place of %s. "+
		"Not committed: %s of %s; run the call again. "+
		"The first cause: %w",
		plan.Count(len(r.failedCommits), "commit"), r.maxFailedCommits,
		r.describeAdded(), r.describeRemoved(),
		plan.Count(files, "file"), strings.Join(partitions, ", "),
		r.failedCommits[0].err)
}
