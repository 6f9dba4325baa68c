package plan

import (
	"math"

	"github.com/sinter/sinter/storage"
)

// Options are those of rewrite_data_files, with Spark's names and defaults.
type Options struct {
	Packing
	DeleteFiles         int64   // delete-file-threshold
	DeleteRatio         float64 // delete-ratio-threshold
	MaxFiles            int64   // max-files-to-rewrite
	UseStartingSequence bool    // use-starting-sequence-number
	OutputSpec          int     // output-spec-id
	RemoveDangling      bool    // remove-dangling-deletes
	Growth              float64 // compression-factor
	// Ineffective are the given options that only tune Spark.
	Ineffective []string
	// FilesTaken is not an option. It counts the data files that the same call takes from other Files.
	FilesTaken int64
	// Sorting is not an option. The caller of a sort sets it.
	Sorting Sorting
}

// ParseOptions reads the options of a call on a table with the given properties and current
// partition spec. order is what the call sorts by. It has no fields for the binpack strategy.
func ParseOptions(values, props map[string]string, currentSpec int, order storage.Order) (Options, error) {
	target, err := targetSize(props)
	r := &optionReader{values: values, err: err}

	// The options are read in the order in which an error lists them.
	packing := r.packing(target)
	packing.MaxFailedCommits = r.int("partial-progress.max-failed-commits", 0, 0)
	o := Options{
		Packing:             packing,
		DeleteFiles:         r.int("delete-file-threshold", math.MaxInt32, 0),
		DeleteRatio:         r.ratio("delete-ratio-threshold", 0.3),
		MaxFiles:            r.int("max-files-to-rewrite", math.MaxInt64, 1),
		UseStartingSequence: r.bool("use-starting-sequence-number", true),
		OutputSpec:          int(r.int("output-spec-id", int64(currentSpec), 0)),
		RemoveDangling:      r.bool("remove-dangling-deletes", false),
		Growth:              1,
	}
	if len(order.Fields) == 0 {
		return o, r.finish("binpack")
	}

	o.Growth = r.factor("compression-factor")
	o.Ineffective = r.ineffective("shuffle-partitions-per-file")
	if order.Curve == "" {
		return o, r.finish("sort")
	}

	o.Ineffective = append(o.Ineffective, r.ineffective("var-length-contribution", "max-output-size")...)
	return o, r.finish(string(order.Curve))
}

// sparkConcurrency is Spark's default for max-concurrent-file-group-rewrites.
const sparkConcurrency = 5

// packing reads the options that both of Spark's rewrites have. target is the table's target size.
func (r *optionReader) packing(target int64) Packing {
	target = r.int("target-file-size-bytes", target, 1)
	p := Packing{
		Target:          target,
		Min:             r.int("min-file-size-bytes", scale(target, 0.75), 0),
		Max:             r.int("max-file-size-bytes", scale(target, 1.8), 1),
		MinInputFiles:   r.int("min-input-files", 5, 1),
		RewriteAll:      r.bool("rewrite-all", false),
		GroupBytes:      r.int("max-file-group-size-bytes", 100<<30, 1),
		GroupFiles:      r.int("max-file-group-input-files", math.MaxInt64, 1),
		JobOrder:        r.choice("rewrite-job-order", "none", "bytes-asc", "bytes-desc", "files-asc", "files-desc"),
		Concurrency:     r.int("max-concurrent-file-group-rewrites", 0, 1),
		PartialProgress: r.bool("partial-progress.enabled", false),
		MaxCommits:      r.int("partial-progress.max-commits", 10, 1),
	}
	p.ConcurrencyGiven = p.Concurrency > 0
	if !p.ConcurrencyGiven {
		p.Concurrency = sparkConcurrency
	}
	if r.err == nil {
		r.err = p.checkSizes()
	}
	return p
}

// scale multiplies n by a factor, and stops at the largest int64.
func scale(n int64, factor float64) int64 {
	if scaled := float64(n) * factor; scaled < math.MaxInt64 {
		return int64(scaled)
	}
	return math.MaxInt64
}
