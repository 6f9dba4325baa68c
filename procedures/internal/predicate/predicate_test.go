package predicate_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/predicate"
)

var types = iceberg.PrimitiveTypes

var schema = func() *iceberg.Schema {
	id := 0
	field := func(name string, typ iceberg.Type) iceberg.NestedField {
		id++
		return iceberg.NestedField{ID: id, Name: name, Type: typ}
	}
	nest := func(name string, inner iceberg.NestedField) iceberg.NestedField {
		return field(name, &iceberg.StructType{FieldList: []iceberg.NestedField{inner}})
	}
	return iceberg.NewSchema(0,
		field("i", types.Int32), field("b", types.Bool), field("s", types.String), field("f", types.Float32),
		field("price", iceberg.DecimalTypeOf(5, 2)), field("Key", types.Int64), field("day", types.Date),
		field("ts", types.TimestampTz), field("ntz", types.Timestamp), field("nanos", types.TimestampTzNs),
		field("at", types.Time), field("u", types.UUID), field("bin", types.Binary), field("fix", iceberg.FixedTypeOf(2)),
		field("d", types.Float64), field("Twin", types.Int32), field("TWIN", types.Int32), field("a b", types.Int32),
		nest("w", nest("X", nest("y", field("z", types.Int32)))),
		field("list", &iceberg.ListType{ElementID: 100, Element: types.Int32}))
}()

// now is noon on the day that New York's clocks went forward.
func now(t testing.TB) time.Time {
	loc, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	return time.Date(2024, 3, 10, 12, 0, 0, 0, loc)
}

// parse reads a predicate in MySQL's dialect.
func parse(text string, schema *iceberg.Schema, now time.Time) (iceberg.BooleanExpression, error) {
	p, err := predicate.Parse(text, sqltext.MySQL, schema, now)
	return p.Rows, err
}

type row []any

func (r row) Size() int        { return len(r) }
func (r row) Get(i int) any    { return r[i] }
func (r row) Set(i int, v any) { r[i] = v }

func cents(n int64) iceberg.Decimal { return iceberg.Decimal{Val: decimal128.FromI64(n), Scale: 2} }

func TestParseSelectsTheRowsThatSQLDoes(t *testing.T) {
	const names = "abcn"
	rows := []row{
		{int32(math.MinInt32), true, "a%c", float32(0.1), cents(-99999)},
		{int32(2), false, "abc", float32(2), cents(150)},
		{int32(3), true, "", float32(math.NaN()), cents(151)},
		{nil, nil, nil, nil, nil},
	}
	// Each predicate, with the rows for which it is TRUE and those for which it is FALSE.
	for _, tc := range [][3]string{
		{"i = 2", "b", "ac"}, {"I == 2", "b", "ac"}, {"i != 2", "ac", "b"}, {"i <> 2", "ac", "b"},
		{"i < 3", "ab", "c"}, {"i <= 2", "ab", "c"}, {"i > 2", "c", "ab"}, {"3 > i", "ab", "c"}, {"2 <= i", "bc", "a"},
		{"i <=> 2", "b", "acn"}, {"NULL <=> i", "n", "abc"}, {"i = NULL", "", ""}, {"i <=> 2.5", "", "abcn"},
		{"i IS NULL", "n", "abc"}, {"i IS NOT NULL", "abc", "n"},
		{"i < 2.5", "ab", "c"}, {"i >= 2.5", "c", "ab"}, {"i = 2.5", "", "abc"}, {"i = 2.0", "b", "ac"}, {"i = '2'", "b", "ac"},
		{"i < 1e30", "abc", ""}, {"i > -2147483649", "abc", ""}, {"i <= -2147483648", "a", "bc"},
		{"i < -2147483647.5", "a", "bc"}, {"i = 4294967298", "", "abc"}, {"i = (1 + 5) / 2 * 1 - -0", "c", "ab"},
		{"i IN (2, 3)", "bc", "a"}, {"i IN (2, NULL)", "b", ""}, {"i NOT IN (2, 2.5)", "ac", "b"}, {"i IN (0.5)", "", "abc"},
		{"i BETWEEN 2 AND 3", "bc", "a"}, {"i NOT BETWEEN 0 AND 2", "ac", "b"}, {"i BETWEEN NULL AND 2", "", "c"},
		{"b", "ac", "b"}, {"!b", "b", "ac"}, {"b = FALSE", "b", "ac"}, {"b IS TRUE", "ac", "bn"}, {"b IS NOT FALSE", "acn", "b"},
		{"b AND i > 0", "c", "ab"}, {"NOT b OR i > 2", "bc", "a"},
		{"s LIKE 'a%'", "ab", "c"}, {`s LIKE 'a\%%'`, "a", "bc"}, {"s LIKE 'a|%c' ESCAPE '|'", "a", "bc"},
		{"s NOT LIKE 'ab%'", "ac", "b"}, {"s LIKE '%'", "abc", ""}, {"s LIKE NULL", "", ""},
		{`s = "abc" -- it's (`, "b", "ac"}, {"s = /*! 'x' OR */ ''", "c", "ab"}, {"s = ');==''#'", "", "abc"},
		{"isnan(f)", "c", "abn"}, {"f > 1", "bc", "a"}, {"f <= 2", "ab", "c"}, {"f = 0.1", "", "abc"}, {"f > 0.1", "abc", ""},
		{"f = '0.1'", "a", "bc"}, {"f = CAST(0.1 AS float)", "a", "bc"}, {"f < 1e300", "ab", "c"},
		{"price = 1.5", "b", "ac"}, {"price > 1.505", "c", "ab"}, {"price > -1000", "abc", ""}, {"price < 1000", "abc", ""},
		{"price = CAST('1.51' AS decimal(5, 2))", "c", "ab"}, {"i = CAST('3' AS bigint)", "c", "ab"},
	} {
		for text, want := range map[string]string{tc[0]: tc[1], "NOT (" + tc[0] + "\n)": tc[2]} {
			expr, err := parse(text, schema, now(t))
			require.NoError(t, err)
			matches, err := iceberg.ExpressionEvaluator(schema, expr, true)
			require.NoError(t, err, text)
			got := ""
			for i, r := range rows {
				ok, err := matches(r)
				require.NoError(t, err, text)
				if ok {
					got += names[i : i+1]
				}
			}
			require.Equal(t, want, got, "%s became %s", text, expr)
		}
	}
}

func utc(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.DateTime, text)
	require.NoError(t, err)
	return at
}

func equals[T iceberg.LiteralType](name string, v T) iceberg.BooleanExpression {
	return iceberg.EqualTo(iceberg.Reference(name), v)
}

func TestParseGivesExactNamesAndTypes(t *testing.T) {
	micros := func(text string) iceberg.Timestamp { return iceberg.Timestamp(utc(t, text).UnixMicro()) }
	date := func(text string) iceberg.Date { return iceberg.Date(utc(t, text+" 00:00:00").Unix() / 86400) }
	id := uuid.New()
	for text, want := range map[string]iceberg.BooleanExpression{
		"key = 9007199254740993":     equals("Key", int64(9007199254740993)),
		"key = -9223372036854775808": equals("Key", int64(math.MinInt64)),
		"W.x.`Y`.z = 1":              equals("w.X.y.z", int32(1)),
		"TWIN = 1":                   equals("TWIN", int32(1)),
		"`a b` = 1":                  equals("a b", int32(1)),
		"d = 0.1":                    equals("d", 0.1),
		"u = '" + id.String() + "'":  equals("u", id),
		"bin = x'00ff'":              equals("bin", []byte{0, 255}),
		"at = TIME '00:00:01.5'":     equals("at", iceberg.Time(1_500_000)),

		"day = '1969-12-31'":                          equals("day", iceberg.Date(-1)),
		"day = CURRENT_DATE - INTERVAL 10 day":        equals("day", date("2024-02-29")),
		"day = DATE '2024-03-31' - INTERVAL 1 MONTH":  equals("day", date("2024-02-29")),
		"day = CAST('2024-01-02 03:00:00Z' AS date)":  equals("day", date("2024-01-01")),
		"day = TIMESTAMP '2024-01-01 00:00:01'":       iceberg.AlwaysFalse{},
		"day = NULL + INTERVAL 1 DAY":                 iceberg.AlwaysFalse{},
		"ts = NOW()":                                  equals("ts", micros("2024-03-10 16:00:00")),
		"ts = CURRENT_TIMESTAMP - INTERVAL '1' DAYS":  equals("ts", micros("2024-03-09 17:00:00")),
		"ts = now() - INTERVAL 24 HOUR":               equals("ts", micros("2024-03-09 16:00:00")),
		"ts = CURRENT_DATE()":                         equals("ts", micros("2024-03-10 05:00:00")),
		"ts = CAST('2024-01-01 10:00' AS timestamp)":  equals("ts", micros("2024-01-01 15:00:00")),
		"ts = '2024-01-01T10:00:00.25+01:00'":         equals("ts", micros("2024-01-01 09:00:00.25")),
		"ntz = NOW()":                                 equals("ntz", micros("2024-03-10 12:00:00")),
		"ntz = TIMESTAMP '2024-03-10 02:30:00'":       equals("ntz", micros("2024-03-10 02:30:00")),
		"nanos = '1970-01-01 00:00:00.000000001 UTC'": equals("nanos", iceberg.TimestampNano(1)),
		"nanos = '9999-01-01'":                        iceberg.AlwaysFalse{},
	} {
		got, err := parse(text, schema, now(t))
		require.NoError(t, err)
		require.True(t, want.Equals(got), "%s became %s, not %s", text, got, want)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		" ":                               "it is empty",
		"i =":                             "ends too early",
		"i = 1 LIMIT 1":                   `near "LIMIT 1"`,
		"i = 1 UNION SELECT 1":            "syntax error",
		"i = 1) UNION (SELECT 1":          "never opened",
		"(i = 1":                          "never closed",
		"s = 'a":                          "never closed",
		"i = 1 /* ":                       "never closed",
		"i = 1; DROP TABLE t":             "semicolon",
		"i = 1, i = 2":                    "not supported",
		"i IN (SELECT 1)":                 "not supported",
		"i = ?":                           "not supported",
		"i = @v":                          "not supported",
		"i = key":                         "stands where a constant must",
		"i + 1 = 2":                       "stands where a constant must",
		"lower(s) = 'a'":                  "LOWER(s) is not supported",
		"s LIKE '%a'":                     "LIKE 'prefix%'",
		"s ILIKE 'a%'":                    "not supported",
		"i LIKE '1%'":                     "needs a string column",
		"i":                               "not a boolean",
		`"s" <> 'west'`:                   "the condition on 's' names no column",
		`i = 1 OR NOT "s" = 'a'`:          "names no column",
		`"s" IS NOT NULL`:                 "names no column",
		`"s" NOT IN ('a')`:                "names no column",
		`"s" LIKE 'a%'`:                   "names no column",
		`"s" BETWEEN 'a' AND 'z'`:         "names no column",
		`"b" IS TRUE`:                     "names no column",
		`isnan("f")`:                      "names no column",
		`s = 'a' || 'b'`:                  "names no column",
		"b OR TRUE":                       "names no column",
		"b AND NULL":                      "names no column",
		"TRUE":                            "names no column",
		"1=1":                             "names no column",
		"1 <=> NULL":                      "names no column",
		"NOW() > '2024-03-10'":            "names no column",
		"b = 2":                           "neither TRUE nor FALSE",
		"s = 1":                           "put it in quotes",
		"i = 'x'":                         `column i is a int: "x" is not a number`,
		"i = 1/0":                         "division by zero",
		"i = CAST(2.5 AS int)":            "would round",
		"d = 'NaN'":                       "isnan(d)",
		"isnan(i)":                        "needs a float",
		"day = '2023-02-29'":              "not a date",
		"day > CURRENT_DATE - 7":          "INTERVAL 7 DAY",
		"ts > NOW() - INTERVAL 1.5 DAY":   "whole number",
		"ts > NOW() - INTERVAL 1e18 YEAR": "too long",
		"fix = 'abc'":                     "3 bytes, not 2",
		"twin = 1":                        "Twin, TWIN",
		"list IS NULL":                    "only primitive columns",

		"i = " + strings.Repeat("9", 100) + ".5":      "too many digits",
		"i = 1" + strings.Repeat("*1e300", 10):        "too many digits",
		strings.Repeat("!", 200_000) + "b":            "nests or chains",
		strings.Repeat("(", 200_000) + "b":            "nests or chains",
		"i = 1" + strings.Repeat("+1", 200_000):       "nests or chains",
		"s = '" + strings.Repeat("long", 1<<20) + "'": "longer than",
	} {
		_, err := parse(text, schema, now(t))
		require.ErrorIs(t, err, fault.ErrInvalid, want)
		require.ErrorContains(t, err, want)
		require.Less(t, len(err.Error()), 600)
	}
}

func TestFromSparkReadsNumericEscapes(t *testing.T) {
	for text, want := range map[string]string{
		`s = '\u00e9t\u00E9' `:             "été",
		`s = "\uD83D\uDE00\U0001F600"`:     "😀😀",
		`s = '\101\u0027\134n\0001'`:       "A'\\n\x001",
		`/* ' */ s = '\\u00e9 \u12 \n''' `: "\\u00e9 u12 \n'",
	} {
		got, err := parse(predicate.FromSpark(text), schema, now(t))
		require.NoError(t, err)
		require.True(t, equals("s", want).Equals(got), "%s became %s", text, got)
	}
}

func TestParseListsTheColumns(t *testing.T) {
	for _, text := range []string{"nope = 1", "s = nope", "list.element = 1"} {
		_, err := parse(text, schema, now(t))
		require.ErrorIs(t, err, fault.ErrNoColumn)
		require.ErrorContains(t, err, "the columns are i, b, s,")
	}
}

func TestParseTakesALongList(t *testing.T) {
	expr, err := parse("i IN ("+strings.Repeat("-1, ", 50_000)+"7)", schema, now(t))
	require.NoError(t, err)
	require.True(t, iceberg.IsIn(iceberg.Reference("i"), int32(-1), 7).Equals(expr))
}

func TestLiteral(t *testing.T) {
	for _, tc := range []struct {
		text string
		typ  iceberg.Type
		want iceberg.Literal // nil if refused
	}{
		{"-7", types.Int32, iceberg.Int32Literal(-7)},
		{"010", types.Int64, iceberg.Int64Literal(10)},
		{"TRUE", types.Bool, iceberg.BoolLiteral(true)},
		{"0", types.Bool, iceberg.BoolLiteral(false)},
		{"0.1", types.Float32, iceberg.Float32Literal(0.1)},
		{"-Infinity", types.Float64, iceberg.Float64Literal(math.Inf(-1))},
		{"1.5", iceberg.DecimalTypeOf(5, 2), iceberg.DecimalLiteral(cents(150))},
		{" a'b ", types.String, iceberg.StringLiteral(" a'b ")},
		{"1970-01-02 00:00:00", types.Date, iceberg.DateLiteral(1)},
		{"1970-01-01 00:00:01", types.Timestamp, iceberg.TimestampLiteral(1e6)},
		{"1969-12-31 19:00:01", types.TimestampTz, iceberg.TimestampLiteral(1e6)},
		{"ab", iceberg.FixedTypeOf(2), iceberg.FixedLiteral("ab")},
		{"2147483648", types.Int32, nil},
		{"0x10", types.Int32, nil},
		{"1.505", iceberg.DecimalTypeOf(5, 2), nil},
		{"1970-01-01 10:00:00", types.Date, nil},
		{"x", types.UUID, nil},
		{"x", &iceberg.StructType{}, nil},
	} {
		got, err := predicate.Literal(tc.text, tc.typ, now(t).Location())
		require.Equal(t, tc.want, got, "%q as %s: %v", tc.text, tc.typ, err)
		require.Equal(t, tc.want == nil, errors.Is(err, fault.ErrInvalid))
	}
}

func TestTableName(t *testing.T) {
	for text, want := range map[string][]string{
		"t":            {"t"},
		" Db.2024_é ":  {"Db", "2024_é"},
		"cat.db.`t.x`": {"cat", "db", "t.x"},
		"`a``b`.` `":   {"a`b", " "},
		"":             nil,
		"db.":          nil,
		"db..t":        nil,
		"db.``":        nil,
		"db.`t":        nil,
		"`db`t":        nil,
		`"a.b"."t""x"`: {"a.b", `t"x`},
		"db.my-table":  nil,
		"db.t -- c":    nil,
		"db. t":        nil,
		"db.1.«t»":     {"db", "1", "«t»"},
	} {
		got, err := predicate.TableName(text)
		require.Equal(t, want, got, text)
		require.Equal(t, want == nil, errors.Is(err, fault.ErrInvalid), text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"i IN (1, 2.5, NULL) AND NOT (s LIKE 'a\\%%' OR w.x.y.z <=> -3)",
		"ts BETWEEN NOW() - INTERVAL 7 DAYS AND CAST('2024-01-01' AS timestamp)",
		"price == 1e2/3 /* c */ OR isnan(f) OR bin > x'00' OR `a b` IS NULL OR b IS NOT TRUE",
	} {
		f.Add(seed)
	}
	at := now(f)
	f.Fuzz(func(t *testing.T, text string) {
		expr, err := parse(text, schema, at)
		if err != nil {
			require.True(t, errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrNoColumn), err)
			return
		}
		_, err = iceberg.BindExpr(schema, expr, true)
		require.NoError(t, err)
	})
}
