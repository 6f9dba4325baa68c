package procedures

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
)

// A unit is one that Trino's commands take after a number.
type unit struct {
	name string
	size float64 // in bytes or in nanoseconds
}

var sizeUnits = []unit{
	{"B", 1},
	{"kB", 1 << 10},
	{"MB", 1 << 20},
	{"GB", 1 << 30},
	{"TB", 1 << 40},
	{"PB", 1 << 50},
}

var durationUnits = []unit{
	{"ns", float64(time.Nanosecond)},
	{"us", float64(time.Microsecond)},
	{"ms", float64(time.Millisecond)},
	{"s", float64(time.Second)},
	{"m", float64(time.Minute)},
	{"h", float64(time.Hour)},
	{"d", float64(24 * time.Hour)},
}

// quantityPattern captures a number and its unit.
var quantityPattern = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(\w+)\s*$`)

// quantity reads an argument such as '1.5GB' or '7d', or else its default.
// One that is too large for an int64 reads as the largest.
func quantity(args Args, param Param, units []unit) (int64, error) {
	text, given := args[param.Name].(string)
	if !given {
		text = strings.Trim(param.Default, "'")
	}
	names := make([]string, len(units))
	for i, u := range units {
		names[i] = u.name
	}
	parts := quantityPattern.FindStringSubmatch(text)
	if parts == nil || !slices.Contains(names, parts[2]) {
		return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; write a number and one of the units %s, as in %s",
			param.Name, text, strings.Join(names, ", "), param.Default)
	}

	// The pattern has matched, so the only error is a number out of range, which parses as infinity.
	number, _ := strconv.ParseFloat(parts[1], 64)
	amount := number * units[slices.Index(names, parts[2])].size
	if amount >= math.MaxInt64 {
		return math.MaxInt64, nil
	}
	return int64(amount), nil
}
