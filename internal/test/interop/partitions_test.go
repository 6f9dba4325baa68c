//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// oddValues are, for each type that Spark can partition by, values that paths,
// manifests and transforms tend to get wrong. NULL comes on top.
var oddValues = []struct{ column, typ, values string }{
	{"b", "boolean", "true, false"},
	{"i", "int", "-2147483647, -1, 2147483647"},
	{"l", "bigint", "-9007199254740993L, 0L, 9223372036854775807L"},
	{"f", "float", "float('NaN'), float(-0.1), float('Infinity')"},
	{"d", "double", "double('NaN'), 0D, 1e300"},
	{"small", "decimal(9, 2)", "-0.01, 0, 9999999.99"},
	{"big", "decimal(38, 10)", "-1234567890123456789012345678.0123456789, 1.28, 0"},
	{"day", "date", "DATE '1969-12-31', DATE '1900-02-28', DATE '2024-02-29'"},
	{"ts", "timestamp", "TIMESTAMP '1969-12-31 23:59:59.999999', TIMESTAMP '2024-03-10 10:00:00'"},
	{"ntz", "timestamp_ntz", "TIMESTAMP_NTZ '1969-12-31 23:00:00', TIMESTAMP_NTZ '2024-01-01 00:00:00.000001'"},
	{"s", "string", "'', 'a b+c', '100%', '%41', '10:00', 'a/../b', 'é日本😀', 'null', '_x=y?#'"},
	{"bin", "binary", "X'', X'00ff2f', X'fbff'"},
}

// oddColumns returns the definitions of id and those columns, and expressions of id that fill them.
func oddColumns() (definitions, expressions string) {
	definitions = "id bigint"
	expressions = "id"
	for _, c := range oddValues {
		definitions += ", " + c.column + " " + c.typ
		expressions += fmt.Sprintf(", try_element_at(array(%s), int(id %% %d) + 1)", c.values, strings.Count(c.values, ",")+2)
	}
	return definitions, expressions
}

func TestPartitionTransforms(t *testing.T) {
	t.Parallel()
	definitions, expressions := oddColumns()
	filters := []string{
		"s = '10:00' OR s = 'é日本😀' OR s = '%41'", "day < DATE '1970-01-01' AND ts IS NOT NULL OR ntz IS NULL",
		"i = -1 OR small < 0 OR big = 1.28", "isnan(f) OR d > 1 OR bin = X'00ff2f' OR l = 0",
	}
	for name, fields := range map[string]string{
		"identity of numbers": "b, i, l, f, d, small, big",
		"identity of others":  "day, ts, ntz, s, bin",
		"bucket":              "bucket(3, i), bucket(3, l), bucket(3, big), bucket(3, day), bucket(3, ts), bucket(3, ntz), bucket(3, s), bucket(3, bin)",
		"truncate":            "truncate(10, i), truncate(1000, l), truncate(50, small), truncate(2, s), truncate(2, bin)",
		"year and hour":       "years(day), hours(ts), years(ntz)",
		"month and day":       "months(day), days(ts), months(ntz)",
		"day and hour":        "days(day), months(ts), hours(ntz)",
	} {
		t.Run(name, func(t *testing.T) {
			eachVersion(t, func(t *testing.T, version int) {
				tb := createTable(t, version, "("+definitions+") PARTITIONED BY ("+fields+")")
				tb.insert(expressions, 0, 12)
				tb.insert(expressions, 60, 72) // The same values again.
				tb.spark("DELETE FROM $t WHERE id % 7 = 0")
				j := tb.judge(filters...)
				restore := tb.checkpoint()
				j.rewrite(binpack)
				restore()
				j.full()
				sinterWritesIntoSparksPartitions(tb)
				j = tb.judge()
				tb.sinter(expireAll)
				tb.age()
				require.Empty(t, tb.sinter(removeOrphans).Rows)
				j.sameRowsAfter("cleaning up")
			})
		})
	}
}

// An UPDATE makes Sinter work out partition values itself, and they must be Spark's.
func sinterWritesIntoSparksPartitions(tb *table) {
	const placed = "SELECT concat(id, ' ', to_json(_partition)) FROM $t"
	want := tb.values(placed)
	tb.sinter("UPDATE $t SET id = id + 1000", "UPDATE $t SET id = id - 1000")
	require.Equal(tb.t, want, tb.values(placed))
}

func TestEvolvedSpec(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string, ts timestamp)")
		next := 0
		for _, change := range []string{
			"SET TBLPROPERTIES ('comment'='unpartitioned')",
			"ADD PARTITION FIELD p",
			"ADD PARTITION FIELD days(ts) AS `when`",
			"REPLACE PARTITION FIELD p WITH bucket(2, id)",
		} {
			tb.spark("ALTER TABLE $t " + change)
			for range 2 {
				tb.insert("id, string(id % 2), timestamp_seconds(id % 3 * 86400 - 1)", next, next+12)
				next += 12
			}
		}
		tb.spark("DELETE FROM $t WHERE id % 5 = 0")
		tb.deleteKeys("SELECT explode(array(26L, 27L)) AS id", 1, "0")
		j := tb.judge("p = '1'", "ts < TIMESTAMP '1970-01-01 00:00:00'", "id = 26 OR id = 27")
		restore := tb.checkpoint()
		j.everyRewrite()
		require.Equal(t, []string{"0", "1", "2", "3"}, tb.values("SELECT DISTINCT spec_id FROM $t.files"), "a tier keeps specs")

		restore()
		j.rewrite(binpack)
		require.Equal(t, []string{"3"}, tb.values("SELECT DISTINCT spec_id FROM $t.data_files"), "binpack moves to the current spec")
	})
}

func TestDroppedPartitionSource(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)")
		tb.fill("id, string(id % 2)", 2, 10)
		tb.spark("DELETE FROM $t WHERE id = 1", "ALTER TABLE $t DROP PARTITION FIELD p")
		tb.insert("id, 'x'", 20, 30)
		want := tb.values("SELECT id FROM $t")
		tb.spark("ALTER TABLE $t DROP COLUMN p")

		restore := tb.checkpoint()
		for _, sql := range []string{major, full, binpack} {
			before := tb.dataOnDisk()
			tb.sinter(sql, expireAll)
			require.NotEmpty(t, without(before, tb.dataOnDisk()), "%s replaced nothing", sql)
			require.Equal(t, want, tb.values("SELECT id FROM $t"), sql)
			restore()
		}
	})
}
