package dates

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/sinter/sinter/sqlengine/internal/fixes/dates/civil"
	"github.com/sinter/sinter/sqlengine/internal/value"
)

// clockFunctions tell the time, and go between instants and what the clocks of a zone show.
var clockFunctions = map[string]function{
	"now":               {0, 1, current(civil.Datetime)},
	"current_timestamp": {0, 1, current(civil.Datetime)},
	"localtime":         {0, 1, current(civil.Datetime)},
	"localtimestamp":    {0, 1, current(civil.Datetime)},
	"curdate":           {0, 0, current(civil.Date)},
	"current_date":      {0, 0, current(civil.Date)},
	"curtime":           {0, 1, current(civil.Time)},
	"current_time":      {0, 1, current(civil.Time)},
	"utc_timestamp":     {0, 1, inUTC(current(civil.Datetime))},
	"utc_date":          {0, 0, inUTC(current(civil.Date))},
	"utc_time":          {0, 1, inUTC(current(civil.Time))},
	"sysdate":           {0, 1, makeSysdate},

	"unix_timestamp": {0, 1, makeUnixTimestamp},
	"from_unixtime":  {1, 2, makeFromUnixtime},
	"convert_tz":     {3, 3, makeConvertTZ},
}

// lastUnixSecond is 3001-01-18 23:59:59 UTC. MySQL knows no instant after it, and none before 1970.
const lastUnixSecond = 32536771199

func isUnixTime(instant time.Time) bool {
	return 0 < instant.Unix() && instant.Unix() <= lastUnixSecond
}

// current makes a constant of the statement's start.
func current(kind civil.Kind) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		digits, err := c.precision(ctx, 0)
		if err != nil {
			return nil, err
		}
		wall := value.Wall(cut(ctx.QueryTime(), digits), c.zone)
		midnight := wall.UTC().Truncate(24 * time.Hour)
		t := typeOf(kind, digits)
		switch kind {
		case civil.Date:
			return expression.NewLiteral(midnight, t), nil
		case civil.Time:
			return expression.NewLiteral(types.Timespan(wall.Sub(midnight).Microseconds()), t), nil
		default:
			return expression.NewLiteral(wall, t), nil
		}
	}
}

// cut drops digits of a second. No clock rounds, because drivers subtract one from another to learn the zone.
func cut(t time.Time, digits int) time.Time { return t.Truncate(time.Duration(math.Pow10(9 - digits))) }

func inUTC(next maker) maker {
	return func(ctx *sql.Context, c *Call) (sql.Expression, error) {
		c.zone = time.UTC
		return next(ctx, c)
	}
}

func makeSysdate(ctx *sql.Context, c *Call) (sql.Expression, error) {
	digits, err := c.precision(ctx, 0)
	if err != nil {
		return nil, err
	}
	c.volatile = true
	return c.returns(typeOf(civil.Datetime, digits), func(*input) any {
		return value.Wall(cut(time.Now(), digits), c.zone)
	})
}

func makeUnixTimestamp(ctx *sql.Context, c *Call) (sql.Expression, error) {
	if len(c.args) == 0 {
		return expression.NewLiteral(ctx.QueryTime().Unix(), types.Int64), nil
	}
	digits := c.digits(ctx, 0, civil.ReadDate)
	return c.returns(numberType(digits), func(in *input) any {
		micros := in.unixMicros(0)
		if digits == 0 {
			return micros / civil.Second
		}
		return apd.New(micros/int64(math.Pow10(civil.MaxDigits-digits)), int32(-digits))
	})
}

// unixMicros reads an argument as an instant. As in MySQL, it is 0 if it is no date, or is out of range.
func (in *input) unixMicros(i int) int64 {
	v := in.eval(i)
	if v == nil {
		in.null()
		return 0
	}
	wall, isTime := v.(time.Time) // A stored timestamp says which instant it is in an hour that repeats.
	if !isTime {
		wall = in.complete(in.toDate(in.simplify(i, v))).Time()
	}
	instant := firstInstant(wall, in.call.zone).Round(time.Microsecond)
	if in.failed || !isUnixTime(instant) {
		in.failed = in.err != nil
		return 0
	}
	return instant.UnixMicro()
}

// firstInstant returns when the clocks of a zone show a time, or else when they skip it.
func firstInstant(wall time.Time, zone *time.Location) time.Time {
	instant, _ := value.Instant(wall, zone) // It fails only before the year 0.
	if value.Wall(instant, zone).Equal(wall) {
		return instant
	}
	change, _ := instant.ZoneBounds()
	return change.Add(time.Duration(wall.Nanosecond()))
}

func makeFromUnixtime(ctx *sql.Context, c *Call) (sql.Expression, error) {
	instant := func(in *input) time.Time {
		micros := in.number(0).Seconds()
		if micros < 0 || micros/civil.Second > lastUnixSecond {
			in.null()
		}
		return time.UnixMicro(micros)
	}
	if len(c.args) == 2 {
		return c.writes(ctx, func(in *input) civil.Value { return in.wall(instant(in), c.zone) })
	}
	digits := digitsOf(c.args[0].Type(ctx))
	return c.returns(typeOf(civil.Datetime, digits), func(in *input) any { return in.wall(instant(in), c.zone) })
}

// makeConvertTZ makes CONVERT_TZ. As in MySQL, a time that is out of the range of instants stays as it is.
func makeConvertTZ(ctx *sql.Context, c *Call) (sql.Expression, error) {
	return c.returns(typeOf(civil.Datetime, c.digits(ctx, 0, civil.ReadDate)), func(in *input) any {
		v := in.date(0)
		from := in.zone(1)
		to := in.zone(2)
		instant := firstInstant(v.Time(), from)
		if !isUnixTime(instant) {
			return v
		}
		return in.wall(instant, to)
	})
}

// zones keeps each *time.Location that a name has been found to stand for, since loading one reads a file.
var zones sync.Map

// zone reads an argument as an offset from UTC, or as the name of a zone.
func (in *input) zone(i int) *time.Location {
	name := in.text(i)
	if offset, ok := civil.ReadOffset(name); ok {
		return time.FixedZone(name, int(offset/civil.Second))
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location)
	}
	if strings.EqualFold(name, "UTC") {
		return time.UTC
	}

	zone, err := value.Zone(name)
	if err != nil || !zoneName.MatchString(name) {
		in.reject(mysql.ERUnknownTimeZone, "Unknown or incorrect time zone: %s", value.Describe(name))
		return time.UTC
	}
	zones.Store(name, zone)
	return zone
}

// zoneName matches one spelling of each zone, and so bounds what zones keeps.
var zoneName = regexp.MustCompile(`^[A-Za-z][\w+-]*(/[\w+-]+)*$`)
