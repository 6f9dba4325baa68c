//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const (
	nestedDefinitions = `st struct<a: int, b: struct<c: string, d: double>>, list array<int>,
		deep array<struct<x: bigint, y: array<string>>>, m map<string, array<double>>`
	nestedExpressions = `
		if(id % 6 = 0, NULL, named_struct('a', int(id), 'b', if(id % 4 = 0, NULL, named_struct('c', string(id), 'd', id / 2)))),
		if(id % 8 = 0, NULL, slice(array(1, NULL, int(id)), 1, int(id % 4))),
		array(named_struct('x', id, 'y', if(id % 3 = 0, array(), array('a', NULL, string(id)))), NULL),
		if(id % 3 = 0, map(), map('k', array(double(id), double('NaN')), string(id), NULL))`
)

// everyType returns the definitions of a column of each type, and expressions of id that fill them.
func everyType() (definitions, expressions string) {
	definitions, expressions = oddColumns()
	return "(" + definitions + ", text string, " + nestedDefinitions + ")",
		expressions + ", concat('more than sixteen characters ', sha2(string(id), 256)), " + nestedExpressions
}

func TestEveryType(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		definitions, expressions := everyType()
		tb := createTable(t, version, definitions)
		tb.fill(expressions, 3, 200)
		tb.spark("DELETE FROM $t WHERE id % 7 = 0 AND id < 400", "UPDATE $t SET text = NULL WHERE id % 11 = 0 AND id < 400")
		tb.deleteKeys("SELECT 1L AS id", 0)
		j := tb.judge("st.b.c = '599'", "isnan(d)", "big < 0", "s > 'z'")
		j.noFalseAlarms()
		j.everyRewrite()
	})
}

func TestEvolvedSchema(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, `(id int NOT NULL, a string, b string, gone string, f float, price decimal(9, 2),
			st struct<x: int, y: string>, list array<struct<x: int>>, m map<string, struct<x: float>>)`)
		tb.fill(`id, concat('a', id), concat('b', id), 'old', id / 10, -id / 4, named_struct('x', nullif(id % 3, 0), 'y', 'y'),
			slice(array(named_struct('x', id), NULL), 1, int(id % 3)), map('k', if(id % 2 = 0, NULL, named_struct('x', id / 10)))`, 2, 10)
		for _, change := range []string{
			"RENAME COLUMN a TO swap", "RENAME COLUMN b TO a", "RENAME COLUMN swap TO b",
			"DROP COLUMN gone", "ADD COLUMN gone string", "ALTER COLUMN price FIRST",
			"ALTER COLUMN id TYPE bigint", "ALTER COLUMN id DROP NOT NULL", "ALTER COLUMN f TYPE double",
			"ALTER COLUMN price TYPE decimal(30, 2)",
			"DROP COLUMN st.y", "ADD COLUMN st.z date FIRST", "RENAME COLUMN st.x TO w", "ALTER COLUMN st.w TYPE bigint",
			"ADD COLUMN list.element.y array<int>", "ALTER COLUMN m.value.x TYPE double", "ADD COLUMN m.value.y int",
			"ADD COLUMN fresh struct<n: array<int>>",
		} {
			tb.spark("ALTER TABLE $t " + change)
		}
		tb.insert(`1e25BD + id, nullif(id, 25) + 5000000000, 'b', 'a', 1e300, named_struct('z', DATE '2024-01-01', 'w', id),
			array(named_struct('x', 1, 'y', array(2))), map('k', named_struct('x', 0.1, 'y', 1)), 'new', named_struct('n', array(1))`, 20, 30)
		tb.spark("DELETE FROM $t WHERE id IN (1, 5000000021)")
		tb.deleteKeys("SELECT 'a2' AS b", 0)
		j := tb.judge("id < 5", "id IS NULL", "price < -1", "f < 0.5", "gone IS NULL", "b = 'a3'", "st.w = 2")
		j.noFalseAlarms()
		j.everyRewrite()
	})
}

// A struct keeps its own NULLs when none of its fields is left in a file.
func TestStructWithOnlyNewFields(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, st struct<old: int>, list array<struct<old: int>>)")
	tb.fill("id, if(id % 2 = 0, NULL, named_struct('old', 1)), array_repeat(named_struct('old', 1), int(id % 3))", 2, 6)
	tb.spark("ALTER TABLE $t ADD COLUMNS (st.new string, list.element.new string)")
	const shape = "SELECT concat_ws(' ', id, st IS NULL, size(list)) FROM $t"
	want := tb.values(shape)
	tb.spark("ALTER TABLE $t DROP COLUMNS (st.old, list.element.old)")
	tb.sinter(full)
	require.Len(t, tb.dataFiles(), 1)
	require.Equal(t, want, tb.values(shape))
}

func TestInitialDefault(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint)")
	tb.fill("id", 2, 10)
	tb.call("add_column", peers.Args{"name": "colour", "default": "red"}, nil)
	tb.insert("id, if(id % 2 = 0, 'blue', NULL)", 20, 30)
	require.Equal(t, 20, tb.count("$t WHERE concat(colour) = 'red'"))
	tb.judge("concat(colour) = 'red'").full()
	require.Equal(t, 20, tb.count("$t WHERE colour = 'red'"))
}

// Files from a Hive-style folder have no field ids, and lack the partition column.
func TestImportedFiles(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, name string, st struct<a: array<int>>, p int) PARTITIONED BY (p)")
		source := t.TempDir()
		for i, partition := range []string{"p=1", "p=2"} {
			tb.spark(fmt.Sprintf(`INSERT OVERWRITE DIRECTORY '%s' USING parquet
				SELECT string(id) AS name, named_struct('a', array(int(id))) AS st, id FROM range(%d, %d, 1, 2)`,
				filepath.Join(source, partition), i*10, i*10+10))
		}
		tb.spark("CALL system.add_files('$t', '`parquet`.`"+source+"`')", "ALTER TABLE $t RENAME COLUMN name TO label")
		tb.insert("id, 'new', NULL, 1", 20, 25)
		tb.spark("DELETE FROM $t WHERE id IN (1, 11)")
		tb.deleteKeys("SELECT 2L AS id, 1 AS p", 0, 1)
		require.Equal(t, 22, tb.count("$t"))
		restore := tb.checkpoint()
		j := tb.judge("p = 2", "label = '3'")
		j.noFalseAlarms()
		j.everyRewrite()

		restore()
		tb.spark("ALTER TABLE $t UNSET TBLPROPERTIES ('schema.name-mapping.default')")
		tb.unchangedBy("a rewrite of files with neither ids nor a mapping", func() {
			answer, err := sinter.Query(t.Context(), tb.expand(full))
			_, said, _ := strings.Cut(fmt.Sprint(err), "ERROR")
			require.Contains(t, said+answer.Message, "mapping")
		})
	})
}
