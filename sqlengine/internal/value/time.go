package value

import (
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Named zones must work in an empty container too.

	"github.com/apache/iceberg-go"
	"github.com/dolthub/go-mysql-server/sql"
)

const (
	secondsPerDay = 24 * 60 * 60
	wallLayout    = "2006-01-02 15:04:05.999999999"
	// offsetMark starts the name of a location in which Wall notes a time's offset from UTC.
	offsetMark = "offset "
)

// Zone resolves a value of the time_zone variable.
func Zone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "SYSTEM") {
		return time.Local, nil
	}
	if offset, err := sql.MySQLOffsetToDuration(name); err == nil {
		return time.FixedZone(name, int(offset.Seconds())), nil
	}
	return time.LoadLocation(name)
}

// Wall returns what a clock in zone shows at an instant, labelled UTC: that is
// how the SQL engine holds a DATETIME. When clocks go back, two instants show
// the same time. The name of the result's location then says which it was, so
// that Instant gets it back if a statement only copies the value.
func Wall(instant time.Time, zone *time.Location) time.Time {
	_, offset := instant.In(zone).Zone()
	wall := instant.UTC().Add(time.Duration(offset) * time.Second)
	if zone == time.UTC || inZone(wall, zone).Equal(instant) {
		return wall
	}
	return wall.In(time.FixedZone(offsetMark+strconv.Itoa(offset), 0))
}

// inZone returns the instant at which a clock in zone shows wall. If the clocks show
// it twice or skip it, the offset from before their change applies, as in Spark.
func inZone(wall time.Time, zone *time.Location) time.Time {
	_, before := wall.Add(-secondsPerDay * time.Second).In(zone).Zone()
	early := wall.Add(-time.Duration(before) * time.Second).In(zone)
	_, after := early.Zone()
	if after == before {
		return early
	}
	late := wall.Add(-time.Duration(after) * time.Second).In(zone)
	if _, offset := late.Zone(); offset == after {
		return late
	}
	return early
}

// Instant reads a DATETIME or its text, in zone unless the text names another.
func Instant(v any, zone *time.Location) (time.Time, error) {
	t, zoned, err := readTime(v)
	if err != nil || zoned {
		return t.In(zone), err
	}

	// If Wall noted an offset, and the zone has that offset then, it settles which instant is meant.
	if mark, ok := strings.CutPrefix(t.Location().String(), offsetMark); ok {
		offset, _ := strconv.Atoi(mark)
		instant := t.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := instant.Zone(); actual == offset {
			return instant, nil
		}
	}
	return inZone(t, zone), nil
}

// WallOf reads a DATETIME or its text. Text that names a zone is moved to
// the given one, as in MySQL, and zoned says so.
func WallOf(v any, zone *time.Location) (wall time.Time, zoned bool, err error) {
	t, zoned, err := readTime(v)
	if zoned {
		t = Wall(t, zone)
	}
	return t.UTC(), zoned, err
}

var (
	localLayouts = []string{"2006-1-2 15:4:5", "2006-1-2", "2006-1-2T15:4:5", "2006-1-2 15:4", "2006-1-2T15:4"}
	zoneLayouts  = []string{"Z07:00", " Z07:00", "Z0700", " Z0700", "Z07"}
)

// readTime reads a DATETIME or its text, and reports whether the text named a zone.
func readTime(v any) (t time.Time, zoned bool, err error) {
	switch v := v.(type) {
	case time.Time:
		if v.Year() < 0 { // This is how the engine holds 0000-00-00.
			return t, false, ErrWrongType
		}
		return v, false, nil
	case string, []byte:
		return parseTime(strings.TrimSpace(Text(v)))
	default:
		return t, false, ErrWrongType
	}
}

// parseTime reads a time without a zone, with an offset, or with the name of a zone.
func parseTime(s string) (t time.Time, zoned bool, err error) {
	if t, ok := parseLocal(s); ok {
		return t, false, nil
	}
	for _, local := range localLayouts {
		for _, suffix := range zoneLayouts {
			if t, err := time.Parse(local+suffix, s); err == nil {
				return t, true, nil
			}
		}
	}

	i := strings.LastIndexByte(s, ' ')
	if i < 0 {
		return time.Time{}, false, ErrWrongType
	}
	wall, ok := parseLocal(s[:i])
	if !ok {
		return time.Time{}, false, ErrWrongType
	}
	zone, err := time.LoadLocation(s[i+1:])
	if err != nil {
		return time.Time{}, false, ErrWrongType
	}
	return inZone(wall, zone), true, nil
}

func parseLocal(s string) (time.Time, bool) {
	for _, layout := range localLayouts {
		if t, err := time.Parse(layout, s); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// toTemporal converts a value to a date, a time or a timestamp.
func toTemporal(t iceberg.Type, v any, zone *time.Location) (any, error) {
	if _, ok := t.(iceberg.TimeType); ok {
		return timeOfDay(v)
	}

	var when time.Time
	var err error
	if Zoned(t) {
		when, err = Instant(v, zone)
	} else {
		when, _, err = WallOf(v, zone)
	}

	switch t.(type) {
	case iceberg.DateType:
		return iceberg.Date(when.Truncate(24*time.Hour).Unix() / secondsPerDay), err
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.Timestamp(when.Round(time.Microsecond).UnixMicro()), err
	case iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		fits := !when.Before(time.Unix(0, math.MinInt64)) && !when.After(time.Unix(0, math.MaxInt64))
		return iceberg.TimestampNano(when.UnixNano()), inRange(err, fits)
	default:
		return nil, ErrWrongType
	}
}

func timeOfDay(v any) (any, error) {
	t, ok := v.(time.Time)
	if !ok {
		t, ok = parseLocal("1970-01-01 " + strings.TrimSpace(Text(v)))
	}
	if !ok {
		return nil, ErrWrongType
	}
	sinceMidnight := t.Sub(t.Truncate(24 * time.Hour))
	return iceberg.Time(sinceMidnight.Microseconds()), nil
}
