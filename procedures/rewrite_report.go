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
	snapshots                  int
	removedBases, addedBases   storage.Tally
	removedDeltas, addedDeltas storage.Tally
	carriedRows                int64
	movedVectors               int
	paths                      storage.Paths
	failedGroups, failedBases  int
	executor                   string // set once Spark is called
	bySpark                    int    // bases
	warnings                   []string
}

func (r *report) add(o storage.Outcome, tasks []*task) {
	if o.SnapshotID != 0 {
		r.snapshots++
	}
	r.removedBases, r.addedBases = r.removedBases.Plus(o.RemovedBases), r.addedBases.Plus(o.AddedBases)
	r.removedDeltas, r.addedDeltas = r.removedDeltas.Plus(o.RemovedDeltas), r.addedDeltas.Plus(o.AddedDeltas)
	r.carriedRows += o.CarriedRows
	r.movedVectors += o.MovedVectors
	for i, t := range tasks {
		if o.Dropped[i] != nil {
			r.drop(t, o.Dropped[i])
			continue
		}
		r.paths.Spliced += t.change.Paths.Spliced
		r.paths.Copied += t.change.Paths.Copied
		r.paths.Reencoded += t.change.Paths.Reencoded
		r.paths.Fallback += t.change.Paths.Fallback
	}
}

func (r *report) drop(t *task, why error) {
	if errors.Is(why, fault.ErrConflict) {
		metrics.DroppedGroups.Inc()
	}
	r.failedGroups++
	r.failedBases += len(t.Bases)
	files := plan.Count(len(t.Bases), "data file")
	if len(t.Bases) == 0 {
		files = plan.Count(len(t.Deltas), "delete file")
	}
	r.warnings = append(r.warnings, fmt.Sprintf("Did not compact %s of %s: %v", files, t.Partition, why))
}

// summary says in one line what was done.
func (r *report) summary() string {
	var parts []string
	if r.snapshots == 0 {
		parts = append(parts, "Nothing was committed: other writers changed the files first")
	} else {
		parts = append(parts, fmt.Sprintf("Replaced %s with %s", describe(r.removedBases, r.removedDeltas), describe(r.addedBases, r.addedDeltas)))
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

func describe(bases, deltas storage.Tally) string {
	var parts []string
	if bases.Files > 0 {
		parts = append(parts, plan.Count(bases.Files, "data file"))
	}
	if deltas.Files > 0 {
		parts = append(parts, plan.Count(deltas.Files, "delete file"))
	}
	if len(parts) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s)", strings.Join(parts, " and "), bytes(bases.Bytes+deltas.Bytes))
}

func describePaths(p storage.Paths) string {
	var parts []string
	for _, path := range []struct {
		name  string
		bytes int64
	}{{"spliced", p.Spliced}, {"copied", p.Copied}, {"re-encoded", p.Reencoded}, {"through the fallback", p.Fallback}} {
		if path.bytes > 0 {
			parts = append(parts, bytes(path.bytes)+" "+path.name)
		}
	}
	return strings.Join(parts, ", ")
}
