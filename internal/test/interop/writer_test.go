//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

func (tb *table) rowsByPyIceberg() []string {
	tb.t.Helper()
	var path string
	tb.call("pyiceberg_scan", peers.Args{}, &path)
	return tb.values("SELECT " + asJSON("*") + " FROM parquet.`" + path + "`")
}

// Sinter and Spark run the same statements, each on a table that it created.
func TestOthersReadWhatSinterWrites(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		const definition = `(id bigint NOT NULL, p string, b boolean, i int, f float, d double, price decimal(12, 2),
			day date, ts timestamp, bin binary) PARTITIONED BY (p, bucket(2, id))`
		ours := nameTable(t, version)
		theirs := createTable(t, version, definition)
		ours.sinter(fmt.Sprintf("CREATE TABLE $t %s TBLPROPERTIES ('format-version'='%d')", definition, version))
		require.Equal(t, theirs.spark("DESCRIBE $t"), ours.spark("DESCRIBE $t"))

		agree := func(after string) {
			const placed = "*, _partition"
			require.Equal(t, theirs.values("SELECT "+asJSON(placed)+" FROM $t"), ours.values("SELECT "+asJSON(placed)+" FROM $t"), after)
			require.Equal(t, theirs.values("SELECT "+asJSON("*")+" FROM $t"), ours.rowsByPyIceberg(), "PyIceberg, %s", after)
		}
		for _, sql := range []string{
			`INSERT INTO $t VALUES
				(1, '10:00', true, -1, 0.5, -1e300, -0.01, DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.999999', X'00ff'),
				(2, '10:00', false, 2147483647, NULL, 0.1, 12.3, DATE '2024-02-29', TIMESTAMP '2024-01-01 10:00:00', X''),
				(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), (4, 'é /%41', true, 4, 4, 4, 4, NULL, NULL, NULL)`,
			"INSERT INTO $t SELECT id + 4, p, b, i, f, d, price, day, ts, bin FROM $t",
			"INSERT INTO $t SELECT id + 8, p, b, i, f, d, price, day, ts, bin FROM $t",
			"DELETE FROM $t WHERE id IN (1, 9, 11)",
			"DELETE FROM $t WHERE id IN (10, 13, 15)",
			"UPDATE $t SET price = price + 1, p = 'moved' WHERE id IN (2, 14)",
		} {
			theirs.spark(sql)
			ours.sinter(sql)
			agree(sql)
		}
		ours.judge().full()
		agree(full)
		for _, tb := range []*table{ours, theirs} {
			tb.spark("DELETE FROM $t WHERE id = 4", "INSERT INTO $t SELECT * FROM $t WHERE id = 5")
		}
		agree("Spark's own writes")
	})
}

// An update keeps a row's id, and stamps only that row with the new sequence number.
func TestUpdateKeepsLineageLikeSpark(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint, s string)")
	tb.fill("id, 'old'", 2, 5)
	statements := []string{"UPDATE $t SET s = 'new' WHERE id IN (1, 7)", "UPDATE $t SET s = 'newer' WHERE id IN (2, 7)"}
	restore := tb.checkpoint()
	tb.spark(statements...)
	j := tb.judge()
	restore()
	tb.sinter(statements...)
	j.sameRowsAfter("Sinter's updates")
}

// In a file: location, "p=10%3A00" names a folder of just that name. Decoding it
// hides files from other engines, and makes orphans of live ones.
func TestFileURIsAreLiteral(t *testing.T) {
	t.Parallel()
	tb := nameTable(t, 2)
	tb.spark("CREATE TABLE $t (id bigint, p string) PARTITIONED BY (p) LOCATION 'file://" + tb.dir() + "'")
	tb.call("pyiceberg_append", peers.Args{"query": "SELECT id, '10:00' AS p FROM range(3)"}, nil)
	tb.sinter("INSERT INTO $t VALUES (3, '10:00'), (4, '10:00')", "DELETE FROM $t WHERE id IN (0, 3)")
	j := tb.judge()
	require.Len(t, j.want, 3)

	tb.age()
	require.Empty(t, tb.sinter(removeOrphans).Rows)
	require.Equal(t, j.want, tb.rowsByPyIceberg())
	j.full()
	tb.sinter(expireAll)
	require.Len(t, tb.dataOnDisk(), 1)
	require.Equal(t, j.want, tb.rowsByPyIceberg())
}

func TestSelectReadsLikeSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := tableWithHistory(t, version)
		tb.deleteKeys("SELECT 33L AS id", 0, "p 1:%")
		for _, sql := range []string{
			"SELECT id, p FROM $t ORDER BY id",
			"SELECT p, count(*), min(id) FROM $t WHERE id > 10 GROUP BY p ORDER BY p",
			"SELECT count(*) FROM $t WHERE p = 'p 1:%'",
		} {
			require.Equal(t, tb.spark(sql).Rows, tb.sinter(sql).Rows, sql)
		}
	})
}

func TestMetadataTablesAgreeWithSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := tableWithHistory(t, version)
		tb.deleteKeys("SELECT 33L AS id", 0, "p 1:%")
		for name, columns := range map[string]string{
			"snapshots": "snapshot_id, parent_id, operation, manifest_list",
			"files":     "content, file_path, file_format, spec_id, record_count, file_size_in_bytes",
			"partitions": "spec_id, record_count, file_count, total_data_file_size_in_bytes, position_delete_record_count, " +
				"position_delete_file_count, equality_delete_record_count, equality_delete_file_count, last_updated_snapshot_id",
		} {
			sql := "SELECT " + columns + " FROM $t." + name
			require.ElementsMatch(t, tb.spark(sql).Rows, tb.sinter(sql).Rows, sql)
			all := "SELECT * FROM $t." + name
			require.Subset(t, tb.spark(all+" LIMIT 0").Columns, tb.sinter(all).Columns, "columns of %s", name)
		}
	})
}

// Spark answers some queries from the totals in a snapshot's summary.
func TestSnapshotSummaries(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint)", sharedDeletes)
		tb.fill("id", 3, 10)
		tb.spark("DELETE FROM $t WHERE id % 10 = 1")
		tb.deleteKeys("SELECT 2L AS id", 0)
		for _, sql := range []string{"INSERT INTO $t VALUES (100)", "UPDATE $t SET id = -id WHERE id = 13", minor, major, full} {
			tb.sinter(sql)
			require.Equal(t, tb.spark(`SELECT count_if(content = 0), count_if(content > 0), sum(if(content = 0, record_count, 0)),
					sum(if(content = 1, record_count, 0)), sum(if(content = 2, record_count, 0)),
					sum(coalesce(content_size_in_bytes, file_size_in_bytes)) FROM $t.files`).Rows,
				tb.spark(`SELECT summary['total-data-files'], summary['total-delete-files'], summary['total-records'],
					summary['total-position-deletes'], summary['total-equality-deletes'], summary['total-files-size']
					FROM $t.snapshots JOIN $t.refs USING (snapshot_id)`).Rows, sql)
		}
	})
}
