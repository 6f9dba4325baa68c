//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	variantColumns = "(id bigint, v variant, s struct<v: variant>, l array<variant>, m map<string, variant>)"
	// Spark's vectorized reader fails on a file with a nested or a shredded variant, even if it needs only other columns.
	readByRow = "read.parquet.vectorization.enabled=false"

	// typedEvent has the types that JSON lacks.
	typedEvent = `to_variant_object(named_struct('n', id, 'day', date_add(DATE '2024-02-28', CAST(id AS int)),
		'at', TIMESTAMP '2024-01-01 10:00:00.000123Z', 'wall', TIMESTAMP_NTZ '1969-12-31 23:59:59.5', 'bytes', x'00ff',
		'float', 0.1F, 'double', 1.0D, 'price', 1.50BD, 'wide', 12345678901234567890.123BD, 'ok', id % 2 = 0,
		'days', array(DATE '2024-01-01', DATE '2024-01-02'), 'o', named_struct('text', concat('t', id))))`
	// jsonEvent has numbers of several widths, fields that come and go, and all kinds of nothing.
	jsonEvent = `CASE id % 10 WHEN 1 THEN NULL WHEN 2 THEN parse_json('null') ELSE parse_json(concat(
		'{"n":', id * id, ',"o":{"text":', if(id % 3 = 0, 'null', '"é"'), ',"k', id DIV 30, '":1.25},"days":[',
		if(id % 4 = 0, '', '{"x":1},null,{"x":"y"}'), ']', if(id % 5 = 0, ',"some":{}', ''), '}')) END`
)

// insertVariants adds a file of 30 rows, in which all columns hold the same variant.
func (tb *table) insertVariants(file int, shredded bool, event string) {
	tb.t.Helper()
	tb.spark(set(fmt.Sprint("write.parquet.shred-variants=", shredded)),
		fmt.Sprintf(`INSERT INTO $t SELECT id, v, if(id %% 7 = 3, NULL, named_struct('v', v)), slice(array(v, NULL, v), 1, id %% 4),
			map('k', v) FROM (SELECT id, %s AS v FROM range(%d, %d, 1, 1))`, event, 30*file, 30*file+30),
		"ALTER TABLE $t UNSET TBLPROPERTIES ('write.parquet.shred-variants')")
}

// variantRows returns the rows that Spark reads, with the types in each variant.
func (tb *table) variantRows(columns string) []string {
	tb.t.Helper()
	return tb.values("SELECT " + asJSON(columns+", v IS NULL, schema_of_variant(v), schema_of_variant(s.v), "+
		"transform(l, e -> schema_of_variant(e)), schema_of_variant(m['k'])") + " FROM $t")
}

func TestVariants(t *testing.T) {
	t.Parallel()
	for name, shredded := range map[string][]bool{
		"plain":    {false, false, false},
		"shredded": {true, true, true},
		"mixed":    {true, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb := createTable(t, 3, variantColumns, readByRow)
			tb.insertVariants(0, shredded[0], jsonEvent)
			tb.insertVariants(1, shredded[1], jsonEvent)
			tb.insertVariants(2, shredded[2], typedEvent)
			tb.spark("DELETE FROM $t WHERE id IN (4, 34, 64)", "ALTER TABLE $t ADD COLUMN later variant")
			tb.deleteKeys("SELECT explode(array(5L, 65L)) AS id", 0)

			j := tb.judgeBy(func() []string { return tb.variantRows(tb.columns()) })
			j.everyRewrite()
			require.Equal(t, name != "plain", tb.count("$t.files WHERE map_contains_key(lower_bounds, 2)") == 1,
				"the output is shredded if most inputs are")
			j.sinter(set("sinter.compaction.verify=checksum"))
			j.rewrite(call("rewrite_data_files", "strategy => 'sort'", "sort_order => 'id DESC'", options("rewrite-all", "true")))

			// These two shred a plain table, and do the reverse.
			j.sinter(set(fmt.Sprint("write.parquet.shred-variants=", name == "plain")))
			j.rewrite(binpack)
			require.Equal(t, name == "plain", tb.count("$t.files WHERE map_contains_key(lower_bounds, 2)") == 1)
			require.Equal(t, []string{"ok"}, j.sinter(call("check_table", "deep => true")).Column("status"))
		})
	}
}

// Spark reads a variant by row only if its file has bounds for it, or the table asks for shredding.
func TestVariantsThatStayShreddedAreReadByRow(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint, v variant)", "write.parquet.shred-variants=true")
	tb.insert(`id, parse_json('{"n": 1}')`, 0, 10)
	tb.spark("ALTER TABLE $t UNSET TBLPROPERTIES ('write.parquet.shred-variants')")
	tb.sinter(`INSERT INTO $t VALUES (10, '{"n": "no bounds"}')`)
	tb.judge().rewrite(binpack)
}

// Spark's own Parquet writer shreds otherwise than Iceberg's, and its files have no field ids.
func TestVariantsAreImportedAndRepartitioned(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint, v variant)", readByRow, "sinter.compaction.verify=checksum")
	tb.writeFolder("source", "id, "+typedEvent+" AS v", 0)
	tb.writeFolder("other", "id, "+jsonEvent+" AS v", 9)
	const rows = "SELECT concat_ws(' ', id, to_json(v), schema_of_variant(v)) FROM "
	var want []string
	for _, folder := range []string{"source", "other"} {
		tb.sinter(strings.ReplaceAll(addFiles(folder), "$dir", tb.dir()))
		want = append(want, tb.values(rows+"parquet.`"+tb.dir()+"_"+folder+"`")...)
	}
	j := tb.judgeBy(func() []string { return tb.values(rows + "$t") })
	require.ElementsMatch(t, want, j.want)

	tb.spark("ALTER TABLE $t ADD PARTITION FIELD bucket(4, id)")
	j.rewrite(binpack)
	j.rewrite(call("rewrite_data_files", "strategy => 'sort'", "sort_order => 'zorder(id)'", options("rewrite-all", "true")))
}

func TestVariantsInSQL(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, variantColumns, readByRow)
	tb.insertVariants(0, true, typedEvent)
	tb.insertVariants(1, true, jsonEvent)

	theirs := tb.spark("SELECT coalesce(to_json(v, map('timeZone', 'UTC')), '0') AS v FROM $t ORDER BY id").Column("v")
	ours := tb.sinter("SELECT IFNULL(CAST(v AS CHAR), '0') AS v FROM $t ORDER BY id").Column("v")
	require.JSONEq(t, "["+strings.Join(theirs, ",")+"]", "["+strings.Join(ours, ",")+"]")

	want := tb.variantRows("*")
	duplicate := nameTable(t, 3)
	duplicate.sinter(tb.expand("CREATE TABLE " + duplicate.name + " AS SELECT * FROM $t WHERE id < 20"))
	duplicate.sinter(tb.expand("INSERT INTO " + duplicate.name + " SELECT * FROM $t WHERE id >= 20"))
	require.Equal(t, want, duplicate.variantRows("*"))

	for _, mode := range []string{"merge-on-read", "copy-on-write"} {
		tb.sinter(set("write.update.mode="+mode),
			"UPDATE $t SET id = -id - 1 WHERE id % 2 = 0",
			"UPDATE $t SET v = JSON_ARRAY_INSERT(JSON_SET(v, '$.new', 1), '$.days[0]', 2), s = JSON_SET(s, '$.v.new', 1) WHERE id = 9",
			"UPDATE $t SET v = JSON_REMOVE(v, '$.new', '$.days[0]'), s = JSON_REMOVE(s, '$.v.new') WHERE id = 9",
			"UPDATE $t SET id = -id - 1 WHERE id < 0")
		require.Equal(t, want, tb.variantRows("*"), mode)
	}

	const text = `{"a":[1,300,1.50,1e2,12345678901234567890,"x",null,true],"b":{}}`
	tb.sinter("INSERT INTO $t (id, v) VALUES (100, '" + text + "')")
	describe := func(v string) string {
		return fmt.Sprintf("SELECT concat(to_json(%s), to_json(transform(variant_get(%[1]s, '$.a', 'array<variant>'), "+
			"e -> schema_of_variant(e)))) FROM $t WHERE id = 100", v)
	}
	require.Equal(t, tb.values(describe("parse_json('"+text+"')")), tb.values(describe("v")))
}
