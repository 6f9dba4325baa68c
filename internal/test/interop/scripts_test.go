//go:build interop

package interop

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inZone gives a zone to Spark's shared session and to Sinter's new ones, so its test must not be parallel.
func (tb *table) inZone(zone string) (restore func()) {
	set := func(theirs, ours string) {
		tb.spark("SET TIME ZONE '" + theirs + "'")
		tb.sinter("SET GLOBAL time_zone = '" + ours + "'")
	}
	theirs := tb.values("SELECT current_timezone()")[0]
	ours := tb.sinter("SELECT @@global.time_zone").Rows[0][0]
	set(zone, zone)
	return func() { set(theirs, ours) }
}

// Each starts just after a change of Berlin's clocks, or within the hour that they repeat.
var timeStarts = []string{"2024-03-31 12:00:00", "2024-04-01 02:30:00", "2024-10-28 02:30:00", "2024-10-27 02:30:00+01:00"}

var timeExpressions = strings.Split(`TIMESTAMP @
TIMESTAMP @ - INTERVAL 1 DAY
TIMESTAMP @ - INTERVAL 24 HOURS
TIMESTAMP @ - INTERVAL '23' HOUR
TIMESTAMP @ - INTERVAL '1 day 2 hours'
TIMESTAMP @ - INTERVAL 1 WEEK -6 DAYS 1.5 SECONDS
TIMESTAMP @ - INTERVAL '-1 02:03' DAY TO MINUTE
TIMESTAMP @ - INTERVAL '1-1' YEAR TO MONTH
TIMESTAMP @ - 3 * INTERVAL 8 HOURS
TIMESTAMP @ - make_interval(0, 1, 0, 0, 24)
TIMESTAMP @ - make_dt_interval(0, 24)
TIMESTAMP_NTZ @ - INTERVAL 12 HOURS
date(@) + INTERVAL 5 HOURS
date(@) - 7
date_sub(@, 7)
date_add(TIMESTAMP @, -30)
dateadd(DAY, -1, TIMESTAMP @)
timestampadd(HOUR, -24, TIMESTAMP @)
timestampadd(QUARTER, -1, date(@))
add_months(@, -1)
last_day(@)
date_trunc('HOUR', @)
date_trunc('DAY', @)
date_trunc('week', @)
trunc(@, 'MM')
CAST(TIMESTAMP @ AS DATE)
to_timestamp(date_format(@, 'dd/MM/yyyy HH:mm'), 'dd/MM/yyyy HH:mm')
from_unixtime(unix_timestamp(TIMESTAMP @) - 86400)
timestamp_millis(unix_timestamp(TIMESTAMP @) * 1000 + 1)
to_utc_timestamp(@, 'Asia/Tokyo')
from_utc_timestamp(@, 'America/New_York')
concat(date_sub(@, 1), ' 02:30:00')`, "\n")

func TestTimesAreSparks(t *testing.T) {
	tb := createTable(t, 2, "(id int)")
	tb.plant("data/stray")
	defer tb.inZone("Europe/Berlin")()
	cutoff := regexp.MustCompile(`older than (.*) \(see`)
	for _, start := range timeStarts {
		expressions := each(timeExpressions, func(e string) string { return strings.ReplaceAll(e, "@", "'"+start+"'") })
		asMillis := each(expressions, func(e string) string { return "unix_millis(CAST(" + e + " AS TIMESTAMP))" })
		theirs := tb.spark("SELECT " + strings.Join(asMillis, ", ")).Rows[0]
		for i, e := range expressions {
			reason := tb.sinter("EXPLAIN " + orphans("older_than => "+e)).Rows[0][4]
			ours, err := time.Parse("2006-01-02 15:04:05.999 -07:00", cutoff.FindStringSubmatch(reason)[1])
			require.NoError(t, err)
			assert.EqualValues(t, sum(t, theirs[i:i+1]), ours.UnixMilli(), "%s is %s here", e, ours)
		}
	}
}

// Each row has a file of its own, so a predicate must pick the files of just the rows that Spark selects.
func TestFunctionsOfColumnsAreSparks(t *testing.T) {
	tb := createTable(t, 2, "(id bigint, ts timestamp, wall timestamp_ntz, day date) PARTITIONED BY (id)")
	defer tb.inZone("America/New_York")()
	const at = "timestampadd(MICROSECOND, -int(id % 2), timestampadd(HOUR, int(id / 2) % 6 * 5 - 1, " +
		"if(id < 12, TIMESTAMP '2023-12-31 20:00:00', TIMESTAMP '2024-03-10 01:00:00')))"
	tb.insert("id, "+at+", CAST("+at+" AS timestamp_ntz), date("+at+")", 0, 24)
	for _, where := range []string{
		"date(ts) = '2024-03-10'",
		"to_date(ts) <> DATE '2024-01-01'",
		"CAST(ts AS DATE) > '2024-03-10 12:00:00'",
		"date(wall) IN ('2023-12-31', '2024-03-11')",
		"day = '2024-01-01 12:00:00'",
		"date_trunc('day', ts) >= '2024-03-10 00:00:01'",
		"date_trunc('HOUR', ts) BETWEEN '2024-01-01' AND '2024-03-10 05:00:00'",
		"NOT trunc(ts, 'YEAR') < date_sub('2024-01-08', 7)",
		"year(ts) = 2023 OR EXTRACT(YEAR FROM day) > 2024",
		"sinter.system.days(ts) = DATE '2024-01-01'",
		"sinter.system.hours(ts) < 473357",
		"sinter.system.months(day) = 648 AND sinter.system.years(wall) = 54",
		"ts >= TIMESTAMP '2024-03-11 00:00:00' - INTERVAL 24 HOURS",
	} {
		theirs := tb.values("SELECT concat('id=', id) FROM $t WHERE " + where)
		plan := tb.sinter("EXPLAIN " + rewriteData(`where => "`+where+`"`, options(rewriteAll)))
		assert.NotEmpty(t, theirs, where)
		assert.ElementsMatch(t, theirs, each(plan.Rows, func(row []string) string { return row[0] }), where)
	}
}

func TestTwinsDates(t *testing.T) {
	t.Parallel()
	where := func(predicate string) string { return rewriteData(`where => "`+predicate+`"`, options(rewriteAll)) }
	tb := createTable(t, 2, "(id bigint, ts timestamp) PARTITIONED BY (days(ts))")
	for range 2 {
		tb.insert("id, timestampadd(DAY, -10 * int(id), now())", 0, 3)
	}
	twins(t, tb, []twinCase{
		{name: "date_sub", sql: where("ts >= date_sub(current_date(), 15)")},
		{name: "interval", sql: where("ts < current_timestamp() - INTERVAL 2 WEEKS")},
		{name: "date of a column", sql: where("date(ts) < current_date - 5")},
		{name: "cast of a column", sql: where("CAST(ts AS DATE) >= add_months(current_date(), -1)")},
		{name: "expire all", sql: expire("older_than => date_add(current_date(), 2)")},
		{name: "expire none", sql: expire("older_than => date_sub(current_date(), 7)"), idle: true},
	})
}

func TestFileAndPositionAreSparks(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)", "write.parquet.row-group-size-bytes=100")
		tb.insert("id, if(id % 3 = 0, 'a b', 'é')", 0, 900)
		tb.spark("ALTER TABLE $t CREATE TAG first", "DELETE FROM $t WHERE id % 7 = 0")
		tb.sinter("INSERT INTO $t VALUES (1000, 'c'), (1001, 'c')", "DELETE FROM $t WHERE _pos = 1")
		for _, query := range []string{
			"SELECT *, _file, _pos FROM $t ORDER BY id",
			"SELECT id, _pos FROM $t WHERE id > 700 ORDER BY id",
			"SELECT _file, COUNT(*), MAX(_pos) FROM $t VERSION AS OF 'first' WHERE _pos > 5 GROUP BY _file ORDER BY _file",
		} {
			assert.Equal(t, tb.spark(query).Rows, tb.sinter(query).Rows, query)
		}
	})
}
