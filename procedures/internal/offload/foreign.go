package offload

import (
	"math"
	"slices"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// Work that is merely large stays on this machine unless Spark would do exactly what was planned. Work on a
// file with a storage.File.ForeignFormat has no such choice. So there Spark may take other files along.

// NeedsSpark reports whether a group is work that only Spark can do.
func NeedsSpark(g plan.Group) bool { return len(foreignFiles(g)) > 0 }

func foreignFiles(g plan.Group) []*storage.File {
	var candidates []*storage.File
	switch {
	case Rewrites(g):
		candidates = g.DataFiles
	case g.Action == plan.RewriteDeleteFiles:
		candidates = g.DeleteFiles
	}

	var foreign []*storage.File
	for _, f := range candidates {
		if f.ForeignFormat {
			foreign = append(foreign, f)
		}
	}
	return foreign
}

// neededPartitions returns those in which a group needs Spark. It cannot pick files by
// their format, so it gets the other groups of those partitions too.
func (j Job) neededPartitions() map[storage.Partition]bool {
	needed := map[storage.Partition]bool{}
	for _, g := range j.Groups {
		if NeedsSpark(g) {
			needed[g.First().Partition] = true
		}
	}
	return needed
}

// isLimited reports whether the job is a call with max-files-to-rewrite, which Spark must not exceed.
func (j Job) isLimited() bool { return j.Options != nil && j.Options.MaxFiles < math.MaxInt64 }

// handsOverWhole reports whether Spark gets a call of rewrite_data_files just as it was made. That is the way
// to have it repartition foreign files of an older spec, since no filter tells those from the others.
func (j Job) handsOverWhole() bool {
	if j.Options == nil || j.isLimited() || j.Snapshot.Coverage != storage.AllFiles {
		return false
	}
	return slices.ContainsFunc(j.Groups, func(g plan.Group) bool { return NeedsSpark(g) && j.hasOlderSpec(g.First()) })
}

// wholeCall returns the call of a job that handsOverWhole.
func (r *router) wholeCall(where condition) *Call {
	call := r.newCall(where)
	call.options = *r.Options
	call.repartitions = true
	for _, g := range r.candidates {
		call.partitions[g.First().Partition] = true
	}
	return call
}

// serves reports whether Spark's picks in a partition that needs it get the planned work done.
func (r *router) serves(options plan.Options, picks, planned []*storage.File) bool {
	extra := without(picks, planned)
	if len(picks)-len(extra) < len(planned) || r.isLimited() && len(extra) > 0 {
		return false
	}
	if !r.isFull() {
		return true
	}

	// A full compaction is cheap because it leaves large files alone. One without rows costs nothing.
	isLarge := func(f *storage.File) bool { return f.Size >= options.Min && plan.SparkRatio(f) < 1 }
	if options.Min >= r.candidates[0].TargetSize || slices.ContainsFunc(extra, isLarge) {
		return false
	}
	// A merge that applies no deletes must lower the number of files, or it would be due for ever.
	if len(plan.DeletesOf(picks)) > 0 {
		return true
	}
	if len(r.Write.Order.Fields) > 0 {
		return options.SparkOutputs(picks) < len(picks)
	}
	return neighboursFit(picks, options.Target)
}

// without returns the files of a that are not in b.
func without(a, b []*storage.File) []*storage.File {
	inB := plan.SetOf(b)
	return slices.DeleteFunc(slices.Clone(a), func(f *storage.File) bool { return inB[f] })
}
