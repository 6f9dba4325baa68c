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
	snapshots                            int
	removedDataFiles, addedDataFiles     storage.Tally
	removedDeleteFiles, addedDeleteFiles storage.Tally
	carriedRows                          int64
	movedVectors                         int
	paths                                storage.Paths
	failedGroups, failedDataFiles        int
	executor                             string // set once Spark is called
	bySpark                              int    // bases
	warnings                             []string
}

func (r *report) add(o storage.Outcome, tasks []*task) {
	if o.SnapshotID != 0 {
		r.snapshots++
	}
	r.removedDataFiles, r.addedDataFiles = r.removedDataFiles.Plus(o.RemovedDataFiles), r.addedDataFiles.Plus(o.AddedDataFiles)
	r.removedDeleteFiles, r.addedDeleteFiles = r.removedDeleteFiles.Plus(o.RemovedDeleteFiles), r.addedDeleteFiles.Plus(o.AddedDeleteFiles)
	r.carriedRows += o.CarriedRows
	r.movedVectors += o.MovedVectors
	for i, t := range tasks {
		if o.Dropped[i] != nil {
			r.drop(t.Group, o.Dropped[i])
			continue
		}
		r.paths.Spliced += t.change.Paths.Spliced
		r.paths.Copied += t.change.Paths.Copied
		r.paths.Reencoded += t.change.Paths.Reencoded
		r.paths.Fallback += t.change.Paths.Fallback
	}
}

func (r *report) drop(g plan.Group, why error) {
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
	var parts []string
	if r.snapshots == 0 {
		parts = append(parts, "Nothing was committed: other writers changed the files first")
	} else {
		parts = append(parts, fmt.Sprintf("Replaced %s with %s", describe(r.removedDataFiles, r.removedDeleteFiles), describe(r.addedDataFiles, r.addedDeleteFiles)))
	}
	if r.bySpark > 0 {
		parts = append(parts, "Spark rewrote "+plan.Count(r.bySpark, "data file")+", with no carry-over or checksum")
	}
	if paths := describePaths(r.paths); paths != "" {
		parts = append(parts, paths)
	}
	if r.carriedRows > 0 {
		parts = append(parts, "carried over the deletes of "+plan.Count(r.carriedRows, "row")+" that arrived meanwhile")
	}
	if r.movedVectors > 0 {
		parts = append(parts, "moved "+plan.Count(r.movedVectors, "deletion vector")+" out of shared files")
	}
	if r.failedGroups > 0 {
		parts = append(parts, "left out "+plan.Count(r.failedGroups, "group")+" (see the warnings)")
	}
	return strings.Join(parts, "; ")
}

func describe(dataFiles, deleteFiles storage.Tally) string {
	var parts []string
	if dataFiles.Files > 0 {
		parts = append(parts, plan.Count(dataFiles.Files, "data file"))
	}
	if deleteFiles.Files > 0 {
		parts = append(parts, plan.Count(deleteFiles.Files, "delete file"))
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s)", strings.Join(parts, " and "), plan.Bytes(dataFiles.Bytes+deleteFiles.Bytes))
}

func describePaths(p storage.Paths) string {
	var parts []string
	for _, path := range []struct {
		name  string
		bytes int64
	}{{"spliced", p.Spliced}, {"copied", p.Copied}, {"re-encoded", p.Reencoded}, {"through the fallback", p.Fallback}} {
		if path.bytes > 0 {
			parts = append(parts, plan.Bytes(path.bytes)+" "+path.name)
		}
	}
	return strings.Join(parts, ", ")
}
