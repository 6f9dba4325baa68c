package predicate

import (
	"fmt"
	"math/big"
	"strings"
	"time"
)

// A dateTime is a date or a timestamp. If it is zoned, t is an instant. Otherwise t is the reading of
// a clock, labelled UTC so that it can also lie in the hour that daylight saving time skips.
type dateTime struct {
	t     time.Time
	zoned bool
}

// instant returns the instant at which a clock in loc shows m.
func (m dateTime) instant(loc *time.Location) time.Time {
	if m.zoned {
		return m.t
	}
	return sameClock(m.t, loc)
}

// clock returns what a clock in loc shows at m, labelled UTC.
func (m dateTime) clock(loc *time.Location) time.Time {
	if m.zoned {
		return sameClock(m.t.In(loc), time.UTC)
	}
	return m.t
}

// date returns the day on which m falls in loc.
func (m dateTime) date(loc *time.Location) dateTime {
	return dateTime{t: m.clock(loc).Truncate(24 * time.Hour)}
}

// sameClock returns the time at which a clock in loc shows what t's own clock does.
func sameClock(t time.Time, loc *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), loc)
}

// A span is the length of an INTERVAL unit. Months and days follow the
// calendar, so a day ago is at the same time of day.
type span struct {
	months int64
	days   int64
	micros int64
}

var units = map[string]span{
	"year":        {months: 12},
	"quarter":     {months: 3},
	"month":       {months: 1},
	"week":        {days: 7},
	"day":         {days: 1},
	"hour":        {micros: 3600e6},
	"minute":      {micros: 60e6},
	"second":      {micros: 1e6},
	"microsecond": {micros: 1},
}

const (
	microsPerDay = 86400e6
	// maxIntervalMicros, about 10,000 years, keeps the arithmetic on intervals within 64 bits.
	maxIntervalMicros = 10_000 * 366 * microsPerDay
)

// add returns m moved by count units, on the calendar of loc.
func (m dateTime) add(count *big.Rat, unit span, loc *time.Location) (dateTime, error) {
	if !count.IsInt() {
		return dateTime{}, fmt.Errorf("the interval %s is not a whole number; use a smaller unit", show(count))
	}
	n := count.Num().Int64()
	unitMicros := (unit.months*30+unit.days)*microsPerDay + unit.micros
	limit := maxIntervalMicros / unitMicros
	if !count.Num().IsInt64() || n > limit || n < -limit {
		return dateTime{}, fmt.Errorf("the interval %s is too long", show(count))
	}

	if micros := n * unit.micros; micros != 0 {
		// A time.Duration would hold only 292 years.
		seconds := m.t.Unix() + micros/1e6
		nanos := int64(m.t.Nanosecond()) + micros%1e6*1e3
		return dateTime{t: time.Unix(seconds, nanos).UTC(), zoned: m.zoned}, nil
	}

	from := m.clock(loc)
	to := from.AddDate(0, int(n*unit.months), 0)
	if to.Day() != from.Day() { // A month after 31 January is the end of February.
		to = to.AddDate(0, 0, -to.Day())
	}
	to = to.AddDate(0, 0, int(n*unit.days))
	if m.zoned {
		to = sameClock(to, loc)
	}
	return dateTime{t: to, zoned: m.zoned}, nil
}

func asDateTime(v value) (dateTime, error) {
	switch v := v.(type) {
	case dateTime:
		return v, nil
	case string:
		if m, ok := parseDateTime(v); ok {
			return m, nil
		}
	}
	return dateTime{}, fmt.Errorf("%s is not a date or a timestamp; "+
		"write '2024-01-31' or '2024-01-31 13:45:00[.123456][+01:00]'", show(v))
}

func parseDateTime(text string) (dateTime, bool) {
	text = strings.TrimSpace(text)
	if t, err := time.Parse("2006-1-2", text); err == nil {
		return dateTime{t: t}, true
	}
	if clock, ok := strings.CutSuffix(text, "UTC"); ok {
		text = clock + "Z"
	}
	for _, layout := range []string{"2006-1-2 15:4:5", "2006-1-2T15:4:5", "2006-1-2 15:4", "2006-1-2T15:4"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00", "Z07", "Z0700"} {
			if t, err := time.Parse(layout+zone, text); err == nil {
				return dateTime{t: t, zoned: zone != ""}, true
			}
		}
	}
	return dateTime{}, false
}

// asTime returns a time of day as the time since midnight.
func asTime(v value) (time.Duration, error) {
	switch v := v.(type) {
	case time.Duration:
		return v, nil
	case string:
		for _, layout := range []string{"15:4:5", "15:4"} {
			if t, err := time.Parse(layout, strings.TrimSpace(v)); err == nil {
				return t.Sub(t.Truncate(24 * time.Hour)), nil
			}
		}
	}
	return 0, fmt.Errorf("%s is not a time; write '13:45:00[.123456]'", show(v))
}
