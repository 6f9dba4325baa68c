package plan

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/internal/suggest"
	"github.com/sinter/sinter/storage"
)

// Options are those of rewrite_data_files, with Spark's names and defaults.
type Options struct {
	Packing
	DeleteFiles         int64
	DeleteRatio         float64
	MaxFiles            int64
	UseStartingSequence bool
	OutputSpec          int
	RemoveDangling      bool
	// Growth is compression-factor.
	Growth float64
	// Ineffective are the given options that only tune Spark.
	Ineffective []string
	// Sorting is not an option. The caller of a sort sets it.
	Sorting Sorting
}

// optionReader notes which keys were asked for, so that the list of valid
// options cannot drift from the code that reads them.
type optionReader struct {
	values map[string]string
	known  []string
	err    error
}

func read[T any](r *optionReader, key string, v T, err error) T {
	r.known = append(r.known, key)
	r.err = errors.Join(r.err, err)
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

func (r *optionReader) factor(key string) float64 {
	text, given := r.values[key]
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case !given:
		f = 1
		err = nil
	case err != nil || math.IsNaN(f) || math.IsInf(f, 0) || f <= 0:
		f = 1
		err = fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a number above 0", key, text)
	}
	return read(r, key, f, err)
}

// ineffective checks options that only tune Spark, and returns those that are given.
func (r *optionReader) ineffective(keys ...string) (given []string) {
	for _, key := range keys {
		if r.int(key, 0, 1) > 0 {
			given = append(given, key)
		}
	}
	return given
}

// ParseOptions reads the options of a call that sorts in an order, or with none
// packs, on a table with the given properties and current spec.
func ParseOptions(values, props map[string]string, currentSpec int, order storage.Order) (Options, error) {
	target, err := targetSize(props)
	r := &optionReader{values: values, err: err}
	o := Options{Packing: r.packing(target), Growth: 1}
	o.MaxFailedCommits = r.int("partial-progress.max-failed-commits", 0, 0)
	o.DeleteFiles = r.int("delete-file-threshold", math.MaxInt32, 0)
	o.DeleteRatio = r.ratio("delete-ratio-threshold", 0.3)
	o.MaxFiles = r.int("max-files-to-rewrite", math.MaxInt64, 1)
	o.UseStartingSequence = r.bool("use-starting-sequence-number", true)
	o.OutputSpec = int(r.int("output-spec-id", int64(currentSpec), 0))
	o.RemoveDangling = r.bool("remove-dangling-deletes", false)
	if len(order.Fields) == 0 {
		return o, r.finish("binpack")
	}
	o.Growth = r.factor("compression-factor")
	o.Ineffective = r.ineffective("shuffle-partitions-per-file")
	if order.Curve != "" {
		o.Ineffective = append(o.Ineffective, r.ineffective("var-length-contribution", "max-output-size")...)
	}
	return o, r.finish(cmp.Or(string(order.Curve), "sort"))
}

func (r *optionReader) packing(target int64) (p Packing) {
	p.Target = r.int("target-file-size-bytes", target, 1)
	p.Min = r.int("min-file-size-bytes", scale(p.Target, 0.75), 0)
	p.Max = r.int("max-file-size-bytes", scale(p.Target, 1.8), 1)
	p.MinInputFiles = r.int("min-input-files", 5, 1)
	p.RewriteAll = r.bool("rewrite-all", false)
	p.GroupBytes = r.int("max-file-group-size-bytes", 100<<30, 1)
	p.GroupFiles = r.int("max-file-group-input-files", math.MaxInt64, 1)
	p.JobOrder = r.choice("rewrite-job-order", "none", "bytes-asc", "bytes-desc", "files-asc", "files-desc")
	p.Concurrency = r.int("max-concurrent-file-group-rewrites", 0, 1)
	p.Concurrency, p.ConcurrencyGiven = cmp.Or(p.Concurrency, 5), p.Concurrency > 0
	p.PartialProgress = r.bool("partial-progress.enabled", false)
	p.MaxCommits = r.int("partial-progress.max-commits", 10, 1)
	switch {
	case r.err != nil:
	case p.Target <= p.Min:
		r.err = fault.Errorf(fault.ErrInvalid, "target-file-size-bytes (%d) must be above min-file-size-bytes (%d)", p.Target, p.Min)
	case p.Target >= p.Max:
		r.err = fault.Errorf(fault.ErrInvalid, "target-file-size-bytes (%d) must be below max-file-size-bytes (%d)", p.Target, p.Max)
	}
	return p
}

// finish returns the first unknown option, or else what was wrong with the values.
func (r *optionReader) finish(of string) error {
	for _, key := range slices.Sorted(maps.Keys(r.values)) {
		if !slices.Contains(r.known, key) {
			return fault.Errorf(fault.ErrInvalid, "%q is not an option of %s%s; the options are %s", key, of, suggest.Nearest(key, r.known), strings.Join(r.known, ", "))
		}
	}
	return r.err
}

func scale(n int64, factor float64) int64 {
	if scaled := float64(n) * factor; scaled < math.MaxInt64 {
		return int64(scaled)
	}
	return math.MaxInt64
}
