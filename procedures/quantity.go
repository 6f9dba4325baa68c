package procedures

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

type unit struct {
	name string
	size float64
}

var (
	sizeUnits     = []unit{{"B", 1}, {"kB", 1 << 10}, {"MB", 1 << 20}, {"GB", 1 << 30}, {"TB", 1 << 40}, {"PB", 1 << 50}}
	durationUnits = []unit{{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}}

	quantityPattern = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(\w+)\s*$`)
)

// quantity reads an argument such as '1.5GB' or '7d', or else its default.
func quantity(args Args, param Param, units []unit) (int64, error) {
	text, given := args[param.Name].(string)
	if !given {
		text = strings.Trim(param.Default, "'")
	}
	parts := quantityPattern.FindStringSubmatch(text)
	var names []string
	for _, u := range units {
		names = append(names, u.name)
		if parts == nil || parts[2] != u.name {
			continue
		}
		if n, err := strconv.ParseFloat(parts[1], 64); err == nil && n*u.size < math.MaxInt64 {
			return int64(n * u.size), nil
		}
		return math.MaxInt64, nil
	}
	return 0, fault.Errorf(fault.ErrInvalid, "%s is %q; write a number and one of the units %s, as in %s", param.Name, text, strings.Join(names, ", "), param.Default)
}
