package procedures

import (
	"errors"
	"fmt"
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

	// failedGroups and failedDataFiles count the failures, and also what was lost to other writers.
	failedGroups    int
	failedDataFiles int
	failures        groupFailures
	warnings        []string

	// executor is set once Spark is called.
	executor           string
	dataFilesBySpark   int
	deleteFilesBySpark int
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
		// Losing a group to another writer is an outcome, not a failure.
		metrics.DroppedGroups.Inc()
	} else {
		r.failures.add(g, why)
	}
	r.failedGroups++
	r.failedDataFiles += len(g.DataFiles)

	files := describeGroup(len(g.DataFiles), len(g.DeleteFiles))
	r.warnings = append(r.warnings, fmt.Sprintf("Did not compact %s of %s: %v", files, g.Partition, why))
}

// summary says in one line what was done.
func (r *report) summary() string {
	line := "Nothing was committed: other writers changed the files first"
	if r.snapshots > 0 {
		line = fmt.Sprintf("Replaced %s with %s", r.describeRemoved(), r.describeAdded())
	}
	if r.snapshots > 1 {
		line += " in " + plan.Count(r.snapshots, "commit")
	}
	if r.dataFilesBySpark > 0 {
		line += "; Spark rewrote " + plan.Count(r.dataFilesBySpark, "data file") + ", with no carry-over or checksum"
	}
	if r.deleteFilesBySpark > 0 {
		line += "; Spark rewrote " + plan.Count(r.deleteFilesBySpark, "delete file")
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
	if int64(r.failedCommits.count) > r.maxFailedCommits {
		return r.committed(), r.tooManyFailedCommits()
	}
	tolerated := r.warnsOfFailures && r.snapshots > 0 && !r.failures.severe
	if r.failures.count > 0 && !tolerated {
		return r.committed(), r.incomplete()
	}
	message := r.summary()
	if r.output.Checksum && r.snapshots > 0 {
		message += "; verified by checksum"
	}
	return r.result(message), nil
}

// fail ends a run that has met an error or was stopped. The result and the error both say what it had committed.
func (r *run) fail(err error) (Result, error) {
	if r.snapshots > 0 {
		err = fmt.Errorf("%w (before that: %s)", err, r.summary())
	}
	return r.committed(), err
}

// committed returns a result that only counts what the commits so far did, and has the warnings.
func (r *run) committed() Result {
	before := r.removedDataFiles.Plus(r.removedDeleteFiles)
	return Result{
		Replaced: int64(before.Files + r.movedVectors),
		Before:   before,
		After:    r.addedDataFiles.Plus(r.addedDeleteFiles),
		Executor: r.executor,
		Warnings: r.warnings,
	}
}

func (r *run) result(message string) Result {
	result := r.committed()
	result.Message = message
	if r.resultRow != nil {
		result.Rows = [][]any{r.resultRow(&r.report)}
	}
	return result
}
