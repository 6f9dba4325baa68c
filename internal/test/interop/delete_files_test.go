//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// One position-delete file (v3: one Puffin file) serves three data files. Work on
// one data file must not bring back the others' rows, now or after an expiry.
func TestSharedDeleteFilesOutliveOneDataFile(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint)", sharedDeletes)
		tb.fill("id", 3, 10)
		tb.spark("DELETE FROM $t WHERE id % 10 = 1")
		require.Len(t, tb.values("SELECT DISTINCT file_path FROM $t.delete_files"), 1)
		tb.deleteKeys("SELECT explode(array(2L, 22L)) AS id", 0)

		j := tb.judge()
		restore := tb.checkpoint()
		for _, sql := range []string{
			minor + " WHERE id < 10",
			major + " WHERE id < 10",
			full + " WHERE id < 10",
			"CALL system.rewrite_data_files(table => '$t', where => 'id = 5', options => map('rewrite-all', 'true'))",
		} {
			o := j.rewrite(sql)
			require.LessOrEqual(t, len(without(paths(o.before), paths(o.after))), 1, "%s took other data files", sql)
			tb.sinter(expireAll)
			tb.age()
			tb.sinter(removeOrphans)
			j.sameRowsAfter("cleaning up after " + sql)
			restore()
		}
		j.everyRewrite()
	})
}

// The same keys are in both partitions, and come again after the delete.
func TestEqualityDeleteInOnePartition(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(k bigint, p string, id bigint) PARTITIONED BY (p)")
		const columns = "id % 5, if(id % 2 = 0, 'a', 'b'), id"
		tb.fill(columns, 2, 10)
		tb.deleteKeys("SELECT explode(array(1L, 2L)) AS k", 0, "a")
		tb.insert(columns, 20, 30)
		require.Equal(t, 26, tb.count("$t"))
		tb.judge().everyRewrite()
	})
}

// A delete under an unpartitioned spec applies to all partitions, even though
// that spec has no data.
func TestGlobalEqualityDelete(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(k bigint, p string, id bigint)")
		tb.spark("ALTER TABLE $t ADD PARTITION FIELD p")
		const columns = "id % 5, if(id % 2 = 0, 'a', 'b'), id"
		tb.fill(columns, 2, 10)
		tb.deleteKeys("SELECT 1L AS k", 0)
		tb.insert(columns, 20, 30)
		require.Equal(t, 26, tb.count("$t"))

		j := tb.judge()
		restore := tb.checkpoint()
		tb.unchangedBy("a minor that cannot remove the delete file", func() {
			require.Contains(t, tb.sinter("ALTER TABLE $t PARTITION (p = 'a') COMPACT 'minor'").Message, "must stay")
		})
		for _, tier := range []string{"major", "full"} {
			j.rewrite("ALTER TABLE $t PARTITION (p = 'a') COMPACT '" + tier + "'")
			j.rewrite("ALTER TABLE $t PARTITION (p = 'b') COMPACT '" + tier + "'")
			restore()
		}
		j.everyRewrite()
	})
}

// In an equality delete NULL equals NULL, and a key may have any type and several columns.
func TestEqualityDeleteKeys(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id int, s string, n int, price decimal(20, 2), day date, ts timestamp, bin binary)")
		tb.fill(`id, element_at(array('', 'é', NULL), int(id % 3) + 1), nullif(id % 4, 0), id / 4 - 5,
			date_add(DATE '1969-12-20', int(id)), timestamp_micros(id - 20), CAST(string(id) AS binary)`, 2, 24)
		tb.deleteKeys("SELECT * FROM VALUES (NULL, NULL), ('', 1), ('é', NULL) AS keys(s, n)", 0)
		tb.deleteKeys("SELECT price FROM $t WHERE id IN (1, 47)", 0)
		tb.deleteKeys("SELECT ts, day FROM $t WHERE id IN (2, 46)", 0)
		tb.deleteKeys("SELECT bin FROM $t WHERE id = 3", 0)
		tb.deleteKeys("SELECT 5 AS id", 0)
		tb.spark("ALTER TABLE $t ALTER COLUMN id TYPE bigint")
		require.Equal(t, 48-12-6, tb.count("$t"))
		tb.judge().everyRewrite()
	})
}

func TestEqualityDeleteOnADroppedColumn(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, k string)")
		tb.fill("id, string(id % 5)", 2, 10)
		tb.deleteKeys("SELECT '1' AS k", 0)
		j := tb.judgeBy(func() []string { return tb.values("SELECT id FROM $t") })
		require.Len(t, j.want, 16)
		tb.spark("ALTER TABLE $t DROP COLUMN k", "ALTER TABLE $t ADD COLUMN k string")
		j.everyRewrite()
	})
}

func TestDataFileWithEveryRowDeleted(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p int) PARTITIONED BY (p)")
		tb.fill("id, id % 2", 2, 10)
		tb.deleteKeys("SELECT explode(array(1L, 3L, 5L, 7L, 9L, 11L)) AS id", 0, 1)
		tb.spark("DELETE FROM $t WHERE id % 2 = 1")
		require.Equal(t, 10, tb.count("$t"))
		tb.judge().everyRewrite()
		require.Equal(t, []string{"0/p=0"}, partitionsOf(tb.dataFiles()))
	})
}

func TestVersion1(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 1, "(id bigint, p string, q int) PARTITIONED BY (p, q)")
	const columns = "id, string(id % 2), 7"
	tb.fill(columns, 2, 10)
	tb.spark("ALTER TABLE $t DROP PARTITION FIELD q") // In v1 it stays, as a void field.
	tb.insert(columns, 20, 30)
	tb.insert(columns, 30, 40)
	tb.spark("DELETE FROM $t WHERE id = 3")

	j := tb.judge("p = '1'", "q = 7 AND id > 25")
	restore := tb.checkpoint()
	tb.nothingLeftFor(minor)
	tb.nothingLeftFor(major)
	j.rewrite(binpack)
	restore()
	j.full()
	tb.sinter(expireAll)
	tb.insert(columns, 40, 50)
	require.Equal(t, 49, tb.count("$t"))
}

// Files of all three versions meet in one table. A deletion vector must take
// over a data file's older position deletes, since Java ignores them from then on.
func TestUpgradedTable(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 1, "(id bigint)")
	tb.fill("id", 2, 10)
	tb.spark("ALTER TABLE $t SET TBLPROPERTIES " + propertyList(append([]string{"format-version=2", sharedDeletes}, mergeOnRead...)))
	tb.insert("id", 20, 30)
	tb.spark("DELETE FROM $t WHERE id % 10 = 1", "DELETE FROM $t WHERE id % 10 = 2")
	restore := tb.checkpoint()
	tb.judge().everyRewrite()

	restore()
	tb.spark("ALTER TABLE $t SET TBLPROPERTIES ('format-version'='3')")
	restore = tb.checkpoint()
	tb.judge().everyRewrite() // The rows have no ids until the first v3 commit.
	require.Equal(t, []string{"24"}, tb.values("SELECT count(DISTINCT _row_id) FROM $t"))

	restore()
	tb.version = 3
	tb.insert("id", 30, 40)
	tb.spark("DELETE FROM $t WHERE id IN (3, 33)")
	tb.sinter("DELETE FROM $t WHERE id = 14")
	require.Equal(t, 31, tb.count("$t"))
	tb.judge().everyRewrite()
}
