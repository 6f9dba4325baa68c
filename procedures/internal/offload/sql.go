package offload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
)

// settings returns the session settings under which Spark reads this package's SQL as it is meant.
func settings() map[string]string {
	return map[string]string{
		"spark.sql.variable.substitute":          "false", // It replaces ${...} even in a quoted name.
		"spark.sql.parser.escapedStringLiterals": "false",
		"spark.sql.caseSensitive":                "true",
	}
}

// mapLiteral spells a map of strings, in order of key.
func mapLiteral(m map[string]any) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		items = append(items, sqltext.SparkString(key), sqltext.SparkString(fmt.Sprint(m[key])))
	}
	return "map(" + strings.Join(items, ", ") + ")"
}

// literal spells a value of a type, whatever the session's time zone. Floats are
// left out, since Spark's filters order NaN otherwise than ours.
func literal(typ iceberg.Type, v any) (string, error) {
	switch v := v.(type) {
	case bool, int32:
		return fmt.Sprint(v), nil
	case int64:
		return fmt.Sprintf("%dL", v), nil
	case string:
		if utf8.ValidString(v) {
			return sqltext.SparkString(v), nil
		}
	case []byte:
		return fmt.Sprintf("X'%X'", v), nil
	case iceberg.Decimal:
		if typ, ok := typ.(iceberg.DecimalType); ok {
			number := fmt.Sprintf("%sE-%d", v.Val.BigInt(), v.Scale)
			return fmt.Sprintf("CAST('%s' AS DECIMAL(%d, %d))", number, typ.Precision(), typ.Scale()), nil
		}
	case iceberg.Date:
		return moment(v.ToTime(), "DATE", time.DateOnly)
	case iceberg.Timestamp:
		const layout = "2006-01-02 15:04:05.000000"
		if typ.Equals(iceberg.PrimitiveTypes.TimestampTz) {
			return moment(v.ToTime(), "TIMESTAMP_LTZ", layout+"Z07:00")
		}
		return moment(v.ToTime(), "TIMESTAMP_NTZ", layout)
	}
	return "", fmt.Errorf("this value of type %s", typ)
}

// moment spells a date or a timestamp. Spark reads only years of four digits.
func moment(t time.Time, typ, layout string) (string, error) {
	t = t.UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return "", fmt.Errorf("the year %d", t.Year())
	}
	return typ + " " + sqltext.SparkString(t.Format(layout)), nil
}

// balanced joins terms in a tree of the least depth, since Spark recurses over it.
func balanced[T any](terms []T, join func(a, b T) T) T {
	if len(terms) == 1 {
		return terms[0]
	}
	half := len(terms) / 2
	return join(balanced(terms[:half], join), balanced(terms[half:], join))
}

func and(a, b string) string { return "(" + a + " AND " + b + ")" }

func or(a, b string) string { return "(" + a + " OR " + b + ")" }
