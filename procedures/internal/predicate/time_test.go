package predicate_test

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/predicate"
)

// Spark itself judges its dialect in the interop tests. Now is noon on the day that New York's clocks went forward.
func TestTimeMeansWhatItsEngineMeans(t *testing.T) {
	for dialect, cases := range map[sqltext.Dialect]map[string]string{
		sqltext.Spark: {
			"date_sub(current_date(), 7)":                            "2024-03-03 00:00:00 -05",
			"date_sub(now(), 1)":                                     "2024-03-09 00:00:00 -05",
			"date_sub(now(), INTERVAL 12 HOUR)":                      "2024-03-10 00:00:00 -05",
			"current_date - 7":                                       "2024-03-03 00:00:00 -05",
			"current_timestamp() - INTERVAL 7 DAYS":                  "2024-03-03 12:00:00 -05",
			"now() - INTERVAL 24 HOURS":                              "2024-03-09 12:00:00 -05",
			"now() - INTERVAL 12 HOURS":                              "2024-03-09 23:00:00 -05",
			"now() - INTERVAL '1 day 2 hours'":                       "2024-03-09 10:00:00 -05",
			"now() - INTERVAL 2 DAYS -22 HOURS":                      "2024-03-09 10:00:00 -05",
			"now() - INTERVAL '1 02:03:04' DAY TO SECOND":            "2024-03-09 09:56:56 -05",
			"now() - INTERVAL 2 * (3 + 1) DAY":                       "2024-03-02 12:00:00 -05",
			"-INTERVAL 1 DAY / 2 + now()":                            "2024-03-09 23:00:00 -05",
			"timestampadd(HOUR, -24, now())":                         "2024-03-09 11:00:00 -05",
			"add_months(DATE '2024-03-31', -1)":                      "2024-02-29 00:00:00 -05",
			"date_trunc('WEEK', now())":                              "2024-03-04 00:00:00 -05",
			"trunc(current_date, 'quarter')":                         "2024-01-01 00:00:00 -05",
			"to_date('2024-03-10 23:00:00-10:00')":                   "2024-03-10 00:00:00 -05",
			"to_timestamp('10/03/2024 13:04', 'dd/MM/yyyy HH:mm')":   "2024-03-10 13:04:00 -04",
			"date_format(now(), '%Y-%m-01')":                         "2024-03-01 00:00:00 -05",
			"timestamp(1700000000)":                                  "2023-11-14 17:13:20 -05",
			"TIMESTAMP '2024-03-10 02:30:00'":                        "2024-03-10 03:30:00 -04",
			"TIMESTAMP '2024-11-03 01:30:00'":                        "2024-11-03 01:30:00 -04",
			"TIMESTAMP '2024-11-04 01:30:00' - INTERVAL 1 DAY":       "2024-11-03 01:30:00 -05",
			"TIMESTAMP_NTZ '2024-03-10 12:00' - INTERVAL 12 HOURS":   "2024-03-10 00:00:00 -05",
			"'2024-10-27 02:30:00 Europe/Berlin'::timestamp":         "2024-10-26 20:30:00 -04",
			"concat(date_sub(DATE 'yesterday', 1), ' 06:00:00 UTC')": "2024-03-08 01:00:00 -05",
		},
		sqltext.Trino: {
			"date_add('day', -7, current_date)":                              "2024-03-03 00:00:00 -05",
			"date_add('day', -1, now())":                                     "2024-03-09 12:00:00 -05",
			"current_timestamp - INTERVAL '1' DAY":                           "2024-03-09 11:00:00 -05",
			"current_date - INTERVAL '1' DAY":                                "2024-03-09 00:00:00 -05",
			"date_trunc('day', now() AT TIME ZONE 'Asia/Tokyo')":             "2024-03-10 11:00:00 -04",
			"date_trunc('day', TIMESTAMP '2024-01-02 03:00 UTC')":            "2024-01-01 19:00:00 -05",
			"CAST(TIMESTAMP '2024-01-02 03:00 UTC' AS timestamp)":            "2024-01-02 03:00:00 -05",
			"CAST('2024-01-02 03:00 +01:00' AS timestamp(6) with time zone)": "2024-01-01 21:00:00 -05",
			"from_iso8601_timestamp('2024-01-02T03:00:00Z')":                 "2024-01-01 22:00:00 -05",
		},
	} {
		for text, want := range cases {
			got, err := predicate.Time(text, dialect, now(t))
			require.NoError(t, err, text)
			require.Equal(t, want, got.Format("2006-01-02 15:04:05.999999 -07"), text)
		}
	}
}

func TestTimeTellsWhatIsWrongFromWhatItLacks(t *testing.T) {
	for text, want := range map[string]error{
		"timestamp(20240131)":                  predicate.ErrAmbiguous,
		"date_trunc('fortnight', now())":       fault.ErrInvalid,
		"trunc(now(), 'day')":                  fault.ErrInvalid,
		"now() - 7":                            fault.ErrInvalid,
		"now() - INTERVAL 7":                   fault.ErrInvalid,
		"now() - INTERVAL '1 2' DAY TO SECOND": fault.ErrInvalid,
		"date_sub(now())":                      fault.ErrInvalid,
		"to_date('12-31', 'MM-dd')":            fault.ErrInvalid,
		"1700000000000":                        fault.ErrInvalid,
		"greatest(now(), now())":               fault.ErrUnsupported,
		"date_format(now(), 'YYYY-MM-dd')":     fault.ErrUnsupported,
		"now() - INTERVAL '1 2' DAY_HOUR":      fault.ErrUnsupported,
		"CAST(":                                fault.ErrUnsupported,
	} {
		_, err := predicate.Time(text, sqltext.Spark, now(t))
		require.ErrorIs(t, err, want, text)
	}
}

// Each function of a column must select the same values as a condition on the column itself, and so must its negation.
func TestFunctionOfAColumnSelectsItsRange(t *testing.T) {
	const newYorkDay = "ts >= '2024-03-10 05:00:00Z' AND ts < '2024-03-11 04:00:00Z'"
	const utcDay = "ts >= '2024-03-10 00:00:00Z' AND ts < '2024-03-11 00:00:00Z'"
	for _, tc := range []struct {
		dialect    sqltext.Dialect
		text, same string
	}{
		{sqltext.Spark, "date(ts) = '2024-03-10'", newYorkDay},
		{sqltext.Spark, "current_date = to_date(ts)", newYorkDay},
		{sqltext.Spark, "date(ts) = '2024-03-10 12:00:00'", newYorkDay},
		{sqltext.MySQL, "date(ts) = '2024-03-10 12:00:00'", "ts > '9999-01-01' AND ts < '9999-01-01'"},
		{sqltext.Spark, "date_trunc('DD', ts) = '2024-03-10'", newYorkDay},
		{sqltext.Spark, "lake.system.days(ts) = DATE '2024-03-10'", utcDay},
		{sqltext.Trino, "CAST(ts AS DATE) = DATE '2024-03-10'", utcDay},
		{sqltext.Trino, "date_trunc('day', ts) = TIMESTAMP '2024-03-10 00:00 UTC'", utcDay},
		{sqltext.Trino, "date(ts AT TIME ZONE 'America/New_York') = current_date", newYorkDay},
		{sqltext.Spark, "CAST(ts AS DATE) > DATE '2024-03-09'", "ts >= '2024-03-10 05:00:00Z'"},
		{sqltext.Spark, "date_trunc('hour', ts) <= '2024-03-10 00:30:00'", "ts < '2024-03-10 06:00:00Z'"},
		{sqltext.Spark, "year(ts) = 2024", "ts >= '2024-01-01' AND ts < '2025-01-01'"},
		{sqltext.Spark, "EXTRACT(YEAR FROM day) < 2023.5", "day < '2024-01-01'"},
		{sqltext.Spark, "date(ntz) BETWEEN '2024-03-09' AND '2024-03-10'", "ntz >= '2024-03-09' AND ntz < '2024-03-11'"},
		{sqltext.Spark, "date(nanos) IN ('2024-03-10', '2024-01-01', '9999-01-01')",
			"nanos >= '2024-03-10' AND nanos < '2024-03-11' OR nanos >= '2024-01-01' AND nanos < '2024-01-02'"},
		{sqltext.Spark, "trunc(date(ts), 'MM') <> '2024-03-01'", "ts < '2024-03-01' OR ts >= '2024-04-01'"},
		{sqltext.Spark, "date(ts) IS NULL", "ts IS NULL"},
		{sqltext.Spark, "s = date_format(date_sub(current_date, 1), 'yyyyMMdd')", "s = '20240309'"},
	} {
		for _, not := range []string{"", "NOT "} {
			got, err := predicate.Parse(not+"("+tc.text+")", tc.dialect, schema, now(t))
			require.NoError(t, err)
			want, err := parse(not+"("+tc.same+")", schema, now(t))
			require.NoError(t, err)
			require.Equal(t, hoursOfRows(t, want), hoursOfRows(t, got.Rows), "%s%s became %s", not, tc.text, got.Rows)
		}
	}

	for _, text := range []string{"month(ts) = 3", "date(s) = '2024-03-10'", "add_months(day, year(day)) > now()"} {
		_, err := predicate.Parse(text, sqltext.Spark, schema, now(t))
		require.ErrorIs(t, err, fault.ErrInvalid, text)
	}
}

// hoursOfRows evaluates an expression for NULL, and for the first and the last microsecond of some hours.
func hoursOfRows(t *testing.T, e iceberg.BooleanExpression) []bool {
	matches, err := iceberg.ExpressionEvaluator(schema, e, true)
	require.NoError(t, err)
	rows := []row{make(row, schema.NumFields())}
	for _, day := range []string{"2023-12-31", "2024-02-29", "2024-03-09", "2024-03-31", "2024-12-31"} {
		for hour := range 72 {
			start := utc(t, day+" 00:00:00").Add(time.Duration(hour) * time.Hour)
			for _, at := range []time.Time{start.Add(-time.Microsecond), start} {
				micros := iceberg.Timestamp(at.UnixMicro())
				rows = append(rows, row{
					2: at.Format("20060102"), 6: iceberg.Date(at.Unix() / 86400), 7: micros, 8: micros,
					9: iceberg.TimestampNano(at.UnixNano()),
				})
			}
		}
	}
	results := make([]bool, len(rows))
	for i, r := range rows {
		results[i], err = matches(r)
		require.NoError(t, err)
	}
	return results
}

func TestConditionsOnFiles(t *testing.T) {
	const text = "`$file_modified_time` > date_trunc('day', now()) AND i = 1 AND (`$path` LIKE 's3:%' OR `$partition` = 'p=a')"
	p, err := predicate.Parse(text, sqltext.Trino, schema, now(t))
	require.NoError(t, err)
	require.True(t, equals("i", int32(1)).Equals(p.Rows), p.Rows)
	require.True(t, p.Files.NeedsTime)
	midnight := utc(t, "2024-03-10 05:00:00")
	for file, want := range map[predicate.File]bool{
		{Path: "s3://b/f", Modified: now(t)}:                         true,
		{Path: "/f", Partition: "p=a", Modified: now(t)}:             true,
		{Path: "/f", Partition: "p=b", Modified: now(t)}:             false,
		{Path: "s3://b/f", Modified: midnight.Add(time.Microsecond)}: false,
	} {
		got, err := p.Files.Holds(file)
		require.NoError(t, err)
		require.Equal(t, want, got, file)
	}

	_, err = predicate.Parse("`$path` = 'a' OR i = 1", sqltext.Trino, schema, now(t))
	require.ErrorContains(t, err, "only by AND")
	_, err = predicate.Parse("`$path` = 'a'", sqltext.Spark, schema, now(t))
	require.ErrorIs(t, err, fault.ErrNoColumn)
}
