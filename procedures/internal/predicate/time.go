package predicate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/sqltext"
)

const day = 24 * time.Hour

// A dateTime is a date or a timestamp. If it is zoned, t is an instant. Otherwise t is the reading of
// a clock, labelled UTC so that it can also lie in the hour that daylight saving time skips.
type dateTime struct {
	t      time.Time
	zoned  bool
	isDate bool
	// zone, if not nil, gives an instant its calendar. Only Trino has values that carry a zone.
	zone *time.Location
}

// instant returns the instant at which a clock in loc shows m.
func (m dateTime) instant(loc *time.Location) time.Time {
	if m.zoned {
		return m.t
	}
	return whenClockShows(m.t, loc)
}

// clock returns what a clock in loc shows at m, labelled UTC.
func (m dateTime) clock(loc *time.Location) time.Time {
	if m.zoned {
		return m.t.UTC().Add(offsetAt(m.t, loc))
	}
	return m.t
}

func dateOf(clock time.Time) dateTime { return dateTime{t: clock.Truncate(day), isDate: true} }

func offsetAt(instant time.Time, loc *time.Location) time.Duration {
	_, seconds := instant.In(loc).Zone()
	return time.Duration(seconds) * time.Second
}

// whenClockShows finds the instant of a clock's reading as Java does, where Go leaves it open.
// Of two such instants it takes the earlier, and a reading that the clock skips moves on by the gap.
func whenClockShows(clock time.Time, loc *time.Location) time.Time {
	before := offsetAt(clock.Add(-day), loc)
	after := offsetAt(clock.Add(day), loc)
	if offsetAt(clock.Add(-before), loc) != before && offsetAt(clock.Add(-after), loc) == after {
		return clock.Add(-after)
	}
	return clock.Add(-before)
}

// zoneOf returns the zone whose calendar a value follows.
func (tr translator) zoneOf(m dateTime) *time.Location { return cmp.Or(m.zone, tr.now.Location()) }

// clockOf returns the date and the time of day of a value, labelled UTC.
func (tr translator) clockOf(m dateTime) time.Time { return m.clock(tr.zoneOf(m)) }

// withClock moves a value to another reading of its clock. In the hour that repeats, it keeps its offset if it can.
func (tr translator) withClock(m dateTime, clock time.Time) dateTime {
	if !m.zoned {
		m.t = clock
		return m
	}
	loc := tr.zoneOf(m)
	offset := offsetAt(m.t, loc)
	m.t = clock.Add(-offset)
	if offsetAt(m.t, loc) != offset {
		m.t = whenClockShows(clock, loc)
	}
	return m
}

// toDate is CAST(v AS DATE).
func (tr translator) toDate(v value) (dateTime, error) {
	m, err := tr.read(v)
	if _, isText := v.(string); isText && m.zoned && tr.dialect == sqltext.Spark {
		m.zone = m.t.Location() // Spark takes the date as it is written, whatever offset follows.
	}
	return dateOf(tr.clockOf(m)), err
}

// toTimestamp is TIMESTAMP 'v'. In Spark that is always an instant, and elsewhere only if v names a zone.
func (tr translator) toTimestamp(v value) (dateTime, error) {
	m, err := tr.read(v)
	if tr.dialect == sqltext.Spark {
		return tr.zoned(m), err
	}
	m.isDate = false
	return m, err
}

// zoned makes an instant of a date or of a clock's reading, in the session's zone.
func (tr translator) zoned(m dateTime) dateTime {
	return dateTime{t: m.instant(tr.now.Location()), zoned: true, zone: m.zone}
}

// specialDays are the words that Spark takes for a date, each with its distance from today.
var specialDays = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}

// read is asDateTime with what a dialect adds to it.
func (tr translator) read(v value) (dateTime, error) {
	text, isText := v.(string)
	if isText && tr.dialect == sqltext.Spark {
		word := strings.ToLower(strings.TrimSpace(text))
		if days, ok := specialDays[word]; ok {
			return dateOf(tr.clockOf(tr.present()).AddDate(0, 0, days)), nil
		}
		if word == "now" {
			return tr.present(), nil
		}
	}
	m, err := asDateTime(v)
	if isText && m.zoned && tr.dialect == sqltext.Trino {
		m.zone = m.t.Location()
	}
	return m, err
}

func (tr translator) present() dateTime {
	return dateTime{t: tr.now.Truncate(time.Microsecond), zoned: true}
}

func asDateTime(v value) (dateTime, error) {
	switch v := v.(type) {
	case dateTime:
		return v, nil
	case string:
		if m, ok := parseDateTime(strings.TrimSpace(v)); ok {
			return m, nil
		}
	}
	return dateTime{}, fmt.Errorf("%s is not a date or a timestamp; "+
		"write '2024-01-31' or '2024-01-31 13:45:00[.123456][+01:00]'", show(v))
}

var (
	dateLayouts   = []string{"2006-1-2", "2006-1"}
	clockLayouts  = []string{"2006-1-2 15:4:5", "2006-1-2T15:4:5", "2006-1-2 15:4", "2006-1-2T15:4"}
	offsetLayouts = []string{"", "Z07:00", " Z07:00", "Z07", "Z0700", " Z0700"}
)

func parseDateTime(text string) (dateTime, bool) {
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return dateOf(t), true
		}
	}
	if clock, ok := strings.CutSuffix(text, "UTC"); ok && !strings.HasSuffix(clock, " ") {
		text = clock + "Z"
	}
	for _, layout := range clockLayouts {
		for _, offset := range offsetLayouts {
			if t, err := time.ParseInLocation(layout+offset, text, time.UTC); err == nil {
				return dateTime{t: t, zoned: offset != ""}, true
			}
		}
	}
	return parseWithZoneName(text)
}

// parseWithZoneName reads a time such as 2024-01-31 12:00 Europe/Berlin.
func parseWithZoneName(text string) (dateTime, bool) {
	i := strings.LastIndexByte(text, ' ')
	if i < 0 {
		return dateTime{}, false
	}
	loc, err := asZone(text[i+1:])
	if err != nil {
		return dateTime{}, false
	}
	for _, layout := range append(dateLayouts[:1:1], clockLayouts...) {
		if clock, err := time.Parse(layout, text[:i]); err == nil {
			return dateTime{t: whenClockShows(clock, loc).In(loc), zoned: true}, true
		}
	}
	return dateTime{}, false
}

// asZone reads the name of a zone, or an offset.
func asZone(v value) (*time.Location, error) {
	name, _ := v.(string)
	if t, err := time.ParseInLocation("Z07:00", name, time.UTC); err == nil {
		return t.Location(), nil
	}
	loc, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%s is not a time zone; write 'UTC', 'Europe/Berlin' or '+01:00'", show(v))
	}
	return loc, nil
}

// asTime returns a time of day as the time since midnight.
func asTime(v value) (time.Duration, error) {
	switch v := v.(type) {
	case time.Duration:
		return v, nil
	case string:
		for _, layout := range []string{"15:4:5", "15:4"} {
			if t, err := time.Parse(layout, strings.TrimSpace(v)); err == nil {
				return t.Sub(t.Truncate(day)), nil
			}
		}
	}
	return 0, fmt.Errorf("%s is not a time; write '13:45:00[.123456]'", show(v))
}
