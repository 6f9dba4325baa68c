package offload

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/ordering"
	"github.com/sinter/sinter/procedures/internal/predicate"
	"github.com/sinter/sinter/storage"
)

func testSpeller() speller {
	types := iceberg.PrimitiveTypes
	schema := iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: types.Int64},
		iceberg.NestedField{ID: 2, Name: "a`b", Type: types.String},
		iceberg.NestedField{ID: 3, Name: "ts", Type: types.TimestampTz},
		iceberg.NestedField{ID: 4, Name: "wall", Type: types.Timestamp},
		iceberg.NestedField{ID: 5, Name: "day", Type: types.Date},
		iceberg.NestedField{ID: 6, Name: "price", Type: iceberg.DecimalTypeOf(9, 2)},
		iceberg.NestedField{ID: 7, Name: "x", Type: types.Float64},
		iceberg.NestedField{ID: 8, Name: "s", Type: &iceberg.StructType{FieldList: []iceberg.NestedField{{ID: 9, Name: "n", Type: types.Int32}}}},
	)
	return speller{catalog: "c", schema: schema, scanned: schema}
}

func TestQuoting(t *testing.T) {
	require.Equal(t, `'it\'s \\ \u0024{x} \u000A é'`, sqltext.SparkString("it's \\ ${x} \n é"))
	require.Equal(t, "`c`.`a`.`b`.`t.``x`", tableName("c", storage.Name{Namespace: "a.b", Table: "t.`x"}))
}

func TestFilters(t *testing.T) {
	s := testSpeller()
	now := time.Date(2024, 5, 1, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	spell := func(text string) (string, error) {
		p, err := predicate.Parse(text, sqltext.MySQL, s.schema, now)
		require.NoError(t, err)
		return s.filter(p.Rows)
	}
	for text, want := range map[string]string{
		"ID = 1 + 1 /* ' */":         "`id` = 2L",
		"`a``b` = 'x'') OR true --'": "`a``b` = 'x\\') OR true --'",
		"`a``b` LIKE '${x}%'":        "startswith(`a``b`, '\\u0024{x}')",
		"ts = NOW()":                 "`ts` = TIMESTAMP_LTZ '2024-05-01 10:00:00.000000Z'",
		"wall = NOW()":               "`wall` = TIMESTAMP_NTZ '2024-05-01 12:00:00.000000'",
		"day = CURRENT_DATE":         "`day` = DATE '2024-05-01'",
		"price = -1.5":               "`price` = CAST('-150E-2' AS DECIMAL(9, 2))",
		"s.n IN (3, 1, 2)":           "(`s`.`n` = 1 OR (`s`.`n` = 2 OR `s`.`n` = 3))",
		"id NOT IN (1, 2)":           "(`id` IS NOT NULL AND (`id` <> 1L AND `id` <> 2L))",
		"NOT (id < 5 AND x IS NULL)": "((`id` IS NOT NULL AND `id` >= 5L) OR `x` IS NOT NULL)",
	} {
		got, err := spell(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{"x > 1", "isnan(x)", "id = 1 OR x = 1"} {
		_, err := spell(text)
		require.ErrorContains(t, err, "of type double", text)
	}
	s.scanned = iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "key", Type: iceberg.PrimitiveTypes.Int64})
	_, err := spell("id = 1")
	require.ErrorContains(t, err, "renamed")
}

func TestPartitions(t *testing.T) {
	for _, c := range []struct {
		column    int
		transform iceberg.Transform
		value     any
		want      string
	}{
		{1, iceberg.IdentityTransform{}, nil, "`id` IS NULL"},
		{1, iceberg.VoidTransform{}, nil, "true"},
		{1, iceberg.BucketTransform{NumBuckets: 8}, int32(3), "`c`.system.bucket(8, `id`) = 3"},
		{1, iceberg.TruncateTransform{Width: 10}, int64(-10), "`c`.system.truncate(10, `id`) = -10L"},
		{5, iceberg.YearTransform{}, int32(54), "(`day` >= DATE '2024-01-01' AND `day` < DATE '2025-01-01')"},
		{5, iceberg.MonthTransform{}, int32(11), "(`day` >= DATE '1970-12-01' AND `day` < DATE '1971-01-01')"},
		{3, iceberg.DayTransform{}, iceberg.Date(1), "(`ts` >= TIMESTAMP_LTZ '1970-01-02 00:00:00.000000Z' AND `ts` < TIMESTAMP_LTZ '1970-01-03 00:00:00.000000Z')"},
		{3, iceberg.HourTransform{}, int32(-1), ""},
		{7, iceberg.IdentityTransform{}, 1.5, ""},
	} {
		got, err := testSpeller().field(iceberg.PartitionField{SourceIDs: []int{c.column}, Name: "p", Transform: c.transform}, c.value)
		if c.want == "" {
			require.ErrorContains(t, err, "partition field p")
			continue
		}
		require.NoError(t, err)
		require.Equal(t, c.want, got.sql)
	}
}

func TestOrders(t *testing.T) {
	s := testSpeller()
	for text, want := range map[string]string{
		"date(ts) DESC, bucket(4, s.n)": "days(`ts`) DESC NULLS LAST, bucket(4, `s`.`n`) ASC NULLS FIRST",
		"zorder(id, x)":                 "zorder(`id`, `x`)",
		"zorder(id, price)":             "",
		"hilbert(id, x)":                "",
		"`a``b`":                        "",
	} {
		order, err := ordering.Parse(text, s.schema)
		require.NoError(t, err)
		got, err := s.order(order)
		require.Equal(t, want, got)
		require.Equal(t, want == "", err != nil, text)
	}
}
