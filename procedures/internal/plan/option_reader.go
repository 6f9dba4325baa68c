package plan

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/setting"
	"github.com/sinter/sinter/internal/suggest"
)

// An optionReader reads a call's options, and collects their errors. It notes which keys were
// asked for, so that the list of valid options cannot drift from the code that reads them.
type optionReader struct {
	values map[string]string
	known  []string
	err    error
}

// record notes that a key is valid, and what was wrong with its value, if anything.
func (r *optionReader) record(key string, err error) {
	r.known = append(r.known, key)
	r.err = errors.Join(r.err, err)
}

func (r *optionReader) int(key string, def, least int64) int64 {
	v, err := setting.Int(r.values, key, def, least)
	r.record(key, err)
	return v
}

func (r *optionReader) bool(key string, def bool) bool {
	v, err := setting.Bool(r.values, key, def)
	r.record(key, err)
	return v
}

func (r *optionReader) ratio(key string, def float64) float64 {
	v, err := setting.Ratio(r.values, key, def)
	r.record(key, err)
	return v
}

// choice reads one of some words. The first is the default.
func (r *optionReader) choice(key string, choices ...string) string {
	v, err := setting.Choice(r.values, key, choices[0], choices...)
	r.record(key, err)
	return v
}

// factor reads a number above 0. The default is 1.
func (r *optionReader) factor(key string) float64 {
	text, given := r.values[key]
	if !given {
		r.record(key, nil)
		return 1
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) || f <= 0 {
		r.record(key, fault.Errorf(fault.ErrInvalid, "%s is %q; it must be a number above 0", key, text))
		return 1
	}
	r.record(key, nil)
	return f
}

// ineffective checks options that only tune Spark, and returns those that are given.
func (r *optionReader) ineffective(keys ...string) []string {
	var given []string
	for _, key := range keys {
		if r.int(key, 0, 1) > 0 {
			given = append(given, key)
		}
	}
	return given
}

// finish returns an error for the first unknown option, or else what was wrong with the values.
// owner names the strategy or the procedure whose options these are.
func (r *optionReader) finish(owner string) error {
	for _, key := range slices.Sorted(maps.Keys(r.values)) {
		if !slices.Contains(r.known, key) {
			return fault.Errorf(fault.ErrInvalid, "%q is not an option of %s%s; the options are %s",
				key, owner, suggest.Nearest(key, r.known), strings.Join(r.known, ", "))
		}
	}
	return r.err
}
