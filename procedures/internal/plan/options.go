package plan

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
)

// Options are those of rewrite_data_files, with Spark's names and defaults.
type Options struct {
	Target, Min, Max    int64
	MinInputFiles       int64
	RewriteAll          bool
	GroupBytes          int64
	GroupFiles          int64
	DeleteFiles         int64
	DeleteRatio         float64
	MaxFiles            int64
	JobOrder            string
	Concurrency         int64
	PartialProgress     bool
	MaxCommits          int64
	MaxFailedCommits    int64
	UseStartingSequence bool
	OutputSpec          int
	RemoveDangling      bool
}

// optionReader notes which keys were asked for, so that the list of valid
// options cannot drift from the code that reads them.
type optionReader struct {
	values map[string]string
	known  []string
	err    error
}

func read[T any](r *optionReader, key string, v T, err error) T {
	r.known, r.err = append(r.known, key), errors.Join(r.err, err)
	return v
}

func (r *optionReader) int(key string, def, least int64) int64 {
	v, err := setting.Int(r.values, key, def, least)
	return read(r, key, v, err)
}

func (r *optionReader) bool(key string, def bool) bool {
	v, err := setting.Bool(r.values, key, def)
	return read(r, key, v, err)
}

func (r *optionReader) ratio(key string, def float64) float64 {
	v, err := setting.Ratio(r.values, key, def)
	return read(r, key, v, err)
}

func (r *optionReader) choice(key string, choices ...string) string {
	v, err := setting.Choice(r.values, key, choices[0], choices...)
	return read(r, key, v, err)
}

// ParseOptions reads the options of a call on a table with the given properties
// and current spec.
func ParseOptions(values, props map[string]string, currentSpec int) (Options, error) {
	target, err := targetSize(props)
	r := &optionReader{values: values, err: err}
	var o Options
	o.Target = r.int("target-file-size-bytes", target, 1)
	o.Min = r.int("min-file-size-bytes", scale(o.Target, 0.75), 0)
	o.Max = r.int("max-file-size-bytes", scale(o.Target, 1.8), 1)
	o.MinInputFiles = r.int("min-input-files", 5, 1)
	o.RewriteAll = r.bool("rewrite-all", false)
	o.GroupBytes = r.int("max-file-group-size-bytes", 100<<30, 1)
	o.GroupFiles = r.int("max-file-group-input-files", math.MaxInt64, 1)
	o.DeleteFiles = r.int("delete-file-threshold", math.MaxInt32, 0)
	o.DeleteRatio = r.ratio("delete-ratio-threshold", 0.3)
	o.MaxFiles = r.int("max-files-to-rewrite", math.MaxInt64, 1)
	o.JobOrder = r.choice("rewrite-job-order", "none", "bytes-asc", "bytes-desc", "files-asc", "files-desc")
	o.Concurrency = r.int("max-concurrent-file-group-rewrites", 5, 1)
	o.PartialProgress = r.bool("partial-progress.enabled", false)
	o.MaxCommits = r.int("partial-progress.max-commits", 10, 1)
	o.MaxFailedCommits = r.int("partial-progress.max-failed-commits", o.MaxCommits, 0)
	o.UseStartingSequence = r.bool("use-starting-sequence-number", true)
	o.OutputSpec = int(r.int("output-spec-id", int64(currentSpec), 0))
	o.RemoveDangling = r.bool("remove-dangling-deletes", false)

	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(r.known, key) {
			return o, fault.Errorf(fault.ErrInvalid, "%q is not an option of binpack; the options are %s", key, strings.Join(r.known, ", "))
		}
	}
	switch {
	case r.err != nil:
		return o, r.err
	case o.Target <= o.Min:
		return o, fault.Errorf(fault.ErrInvalid, "target-file-size-bytes (%d) must be above min-file-size-bytes (%d)", o.Target, o.Min)
	case o.Target >= o.Max:
		return o, fault.Errorf(fault.ErrInvalid, "target-file-size-bytes (%d) must be below max-file-size-bytes (%d)", o.Target, o.Max)
	}
	return o, nil
}

func scale(n int64, factor float64) int64 {
	if scaled := float64(n) * factor; scaled < math.MaxInt64 {
		return int64(scaled)
	}
	return math.MaxInt64
}
