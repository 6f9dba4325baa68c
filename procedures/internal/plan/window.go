package plan

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/fault"
)

// windowPattern captures the hour and minute of the start, those of the end, and the time zone.
var windowPattern = regexp.MustCompile(`^([01]?\d|2[0-3]):([0-5]\d)\s*-\s*([01]?\d|2[0-4]):([0-5]\d)(?:\s+(\S+))?$`)

// InWindow reports whether now lies in a daily window such as "22:00-06:00",
// which is in UTC, or "22:00-06:00 Europe/Berlin". A window includes its start
// and not its end. The empty one is always open.
func InWindow(window string, now time.Time) (bool, error) {
	if strings.TrimSpace(window) == "" {
		return true, nil
	}
	invalid := func(why string) error {
		return fault.Errorf(fault.ErrInvalid, "%s is %q; %s", Window, window, why)
	}

	parts := windowPattern.FindStringSubmatch(strings.TrimSpace(window))
	if parts == nil || minuteOfDay(parts[3], parts[4]) > 24*60 {
		return false, invalid("write it as '22:00-06:00', which is in UTC, or as '22:00-06:00 Europe/Berlin'")
	}
	// Local would differ between the hosts that share a policy.
	zone, err := time.LoadLocation(parts[5])
	if err != nil || zone == time.Local {
		return false, invalid("its time zone must be a name such as Europe/Berlin")
	}
	start := minuteOfDay(parts[1], parts[2])
	end := minuteOfDay(parts[3], parts[4])
	if start == end {
		return false, invalid("it must end at another time than it starts, and '' is always open")
	}

	hour, minute, _ := now.In(zone).Clock()
	at := hour*60 + minute
	if start < end {
		return start <= at && at < end, nil
	}
	// The window spans midnight.
	return start <= at || at < end, nil
}

// minuteOfDay converts digits that windowPattern has matched, and so cannot fail.
func minuteOfDay(hour, minute string) int {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}
