package offload

import (
	"math"
	"slices"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// huge is above the size of any file, and leaves room for Spark's arithmetic.
const huge = 1 << 50

// tierOptions returns the options from which those of each tier are derived. They take no data
// file but one that is wholly deleted, which no option can prevent.
func tierOptions() plan.Options {
	return plan.Options{
		Packing: plan.Packing{
			Target:        huge,
			Max:           2 * huge,
			MinInputFiles: 2,
			GroupBytes:    math.MaxInt64,
			GroupFiles:    math.MaxInt64,
			JobOrder:      "none",
			// A group may be a single task, and Spark's default of 5 would leave a cluster idle.
			Concurrency: 32,
		},
		DeleteFiles:         math.MaxInt32,
		DeleteRatio:         1,
		UseStartingSequence: true,
		Growth:              1,
	}
}

// attempts returns sets of options with which Spark may pick the data files of groups
// from among all. The groups share an action.
func (j Job) attempts(groups []plan.Group, all []*storage.File) []plan.Options {
	if j.Options != nil {
		// Sinter also picks data files for their order and for their equality deletes.
		everything := *j.Options
		everything.RewriteAll = true
		withDeletes := *j.Options
		withDeletes.DeleteFiles = 1
		return []plan.Options{*j.Options, everything, withDeletes}
	}
	if groups[0].Action == plan.RewriteEach {
		return majorOptions(groups)
	}
	bySize := fullOptions(groups, all)
	if !slices.ContainsFunc(groups, NeedsSpark) {
		return []plan.Options{bySize}
	}
	// Spark takes a small file that has nothing to merge with only for its deletes.
	withDeletes := bySize
	withDeletes.DeleteFiles = 1
	return []plan.Options{bySize, withDeletes}
}

// majorOptions returns two sets of options that take each data file by itself. The first takes any
// that has delete files. The second takes those with as large a share deleted as a planned one has.
func majorOptions(groups []plan.Group) []plan.Options {
	every := tierOptions()
	every.GroupFiles = 1
	every.DeleteFiles = 1

	heavy := tierOptions()
	heavy.GroupFiles = 1
	for _, g := range groups {
		for _, dataFile := range g.DataFiles {
			if ratio := plan.SparkRatio(dataFile); ratio > 0 {
				heavy.DeleteRatio = min(heavy.DeleteRatio, ratio)
			}
		}
	}
	return []plan.Options{every, heavy}
}

// fullOptions returns options that take no data file that is larger than the planned ones,
// and no fewer files than a group has.
func fullOptions(groups []plan.Group, all []*storage.File) plan.Options {
	o := tierOptions()
	o.Target = groups[0].TargetSize
	o.MinInputFiles = math.MaxInt32
	for _, g := range groups {
		if len(g.DataFiles) > 1 {
			o.Min = max(o.Min, largest(g.DataFiles)+1)
			o.MinInputFiles = min(o.MinInputFiles, int64(len(g.DataFiles)))
		}
	}

	// Spark splits any file above the maximum, so that has to cover the largest one. A higher
	// maximum also lets Spark write a tenth over the target, which is lowered to make up for it.
	o.Max = max(o.Target+1, largest(all))
	if o.Max > o.Target+1 {
		o.Target = max(o.Target-o.Target/11, o.Min+1)
	}
	return o
}

// largest returns the size of the largest file.
func largest(files []*storage.File) int64 {
	var size int64
	for _, f := range files {
		size = max(size, f.Size)
	}
	return size
}

// sparkOptions returns the options under Spark's names. Its remove-dangling-deletes is
// not among them: that works only on main, and skips unpartitioned tables.
func sparkOptions(o plan.Options, sorts bool) map[string]any {
	const most = math.MaxInt32
	options := map[string]any{
		"target-file-size-bytes":             o.Target,
		"min-file-size-bytes":                o.Min,
		"max-file-size-bytes":                o.Max,
		"min-input-files":                    min(o.MinInputFiles, most),
		"rewrite-all":                        o.RewriteAll,
		"max-file-group-size-bytes":          o.GroupBytes,
		"delete-file-threshold":              min(o.DeleteFiles, most),
		"delete-ratio-threshold":             o.DeleteRatio,
		"rewrite-job-order":                  o.JobOrder,
		"max-concurrent-file-group-rewrites": min(o.Concurrency, most),
		"use-starting-sequence-number":       o.UseStartingSequence,
	}
	if o.GroupFiles < math.MaxInt64 {
		options["max-file-group-input-files"] = o.GroupFiles
	}
	if sorts {
		options["compression-factor"] = o.Growth
	}
	return options
}
