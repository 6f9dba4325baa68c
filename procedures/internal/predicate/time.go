package predicate

import (
	"fmt"
	"math/big"
	"strings"
	"time"
)

// A moment is a date or a timestamp. One without a zone is a reading of a
// clock, kept as UTC so that it survives the hour that daylight saving skips.
type moment struct {
	t     time.Time
	zoned bool
}

func (m moment) instant(loc *time.Location) time.Time {
	if m.zoned {
		return m.t
	}
	return sameClock(m.t, loc)
}

// clock is what a clock in loc shows, as UTC.
func (m moment) clock(loc *time.Location) time.Time {
	if m.zoned {
		return sameClock(m.t.In(loc), time.UTC)
	}
	return m.t
}

func (m moment) date(loc *time.Location) moment {
	return moment{t: m.clock(loc).Truncate(24 * time.Hour)}
}

func sameClock(t time.Time, loc *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), loc)
}

// A span is the length of an INTERVAL unit. Months and days follow the
// calendar, so a day ago is at the same time of day.
type span struct{ months, days, micros int64 }

var units = map[string]span{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1}, "week": {days: 7}, "day": {days: 1},
	"hour": {micros: 3600e6}, "minute": {micros: 60e6}, "second": {micros: 1e6}, "microsecond": {micros: 1},
}

func (m moment) add(count *big.Rat, unit span, loc *time.Location) (moment, error) {
	if !count.IsInt() {
		return moment{}, fmt.Errorf("the interval %s is not a whole number; use a smaller unit", show(count))
	}
	const day, tenMillennia = 86400e6, 10_000 * 366 * 86400e6
	n := count.Num().Int64()
	most := tenMillennia / ((unit.months*30+unit.days)*day + unit.micros)
	if !count.Num().IsInt64() || n > most || n < -most {
		return moment{}, fmt.Errorf("the interval %s is too long", show(count))
	}
	if micros := n * unit.micros; micros != 0 {
		return moment{time.Unix(m.t.Unix()+micros/1e6, int64(m.t.Nanosecond())+micros%1e6*1e3).UTC(), m.zoned}, nil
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
	return moment{to, m.zoned}, nil
}

func asMoment(v value) (moment, error) {
	switch v := v.(type) {
	case moment:
		return v, nil
	case string:
		if m, ok := parseMoment(v); ok {
			return m, nil
		}
	}
	return moment{}, fmt.Errorf("%s is not a date or a timestamp; write '2024-01-31' or '2024-01-31 13:45:00[.123456][+01:00]'", show(v))
}

func parseMoment(text string) (moment, bool) {
	text = strings.TrimSpace(text)
	if t, err := time.Parse("2006-1-2", text); err == nil {
		return moment{t: t}, true
	}
	if clock, ok := strings.CutSuffix(text, "UTC"); ok {
		text = clock + "Z"
	}
	for _, layout := range []string{"2006-1-2 15:4:5", "2006-1-2T15:4:5", "2006-1-2 15:4", "2006-1-2T15:4"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00", "Z07", "Z0700"} {
			if t, err := time.Parse(layout+zone, text); err == nil {
				return moment{t, zone != ""}, true
			}
		}
	}
	return moment{}, false
}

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
