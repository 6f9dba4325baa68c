//go:build interop

package interop

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
)

// history has Spark read every snapshot.
func (tb *table) history() map[string][]string {
	columns := "*"
	if tb.version >= 3 {
		columns += ", _row_id, _last_updated_sequence_number"
	}
	rows := map[string][]string{}
	for _, id := range tb.values("SELECT snapshot_id FROM $t.snapshots") {
		rows[id] = tb.values(fmt.Sprintf("SELECT %s FROM $t VERSION AS OF %s", asText(columns), id))
	}
	return rows
}

func TestSparkReadsACopy(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, part string) PARTITIONED BY (part)", sharedDeletes)
		tb.fill("id, IF(id % 2 = 0, 'a', 'b')", 2, 10)
		tb.spark("DELETE FROM $t WHERE id IN (1, 2, 12)")
		tb.spark("CALL system.compute_table_stats('$t')", "CALL system.compute_partition_stats('$t')")

		target := t.TempDir() + "/copy"
		source := tb.values("SELECT regexp_replace(file, '/metadata/[^/]*$', '') FROM $t.metadata_log_entries")[0]
		call := func(more string) string {
			return fmt.Sprintf("CALL system.rewrite_table_path(table => '$t', source_prefix => '%s', target_prefix => '%s', "+
				"staging_location => '%s'%s)", source, target, t.TempDir(), more)
		}
		theirs := tb.spark(call(""))
		listed := testkit.CopyListed(t, theirs.Rows[0][1])
		require.NoError(t, os.RemoveAll(target))
		ours := tb.sinter(call(""))
		require.Equal(t, theirs.Columns, ours.Columns)
		require.Equal(t, theirs.Rows[0][0], ours.Rows[0][0])
		require.Equal(t, theirs.Rows[0][2:], ours.Rows[0][2:])
		require.ElementsMatch(t, listed, testkit.CopyListed(t, ours.Rows[0][1]))

		tb.spark(set("write.delete.granularity=file"), "DELETE FROM $t WHERE id = 3")
		tb.spark(set("write.delete.format.default=avro"), "DELETE FROM $t WHERE id = 14")
		tb.deleteKeys("SELECT 4L AS id", 0, "a") // Its path has a scheme, unlike the others.
		tb.spark("CALL system.rewrite_manifests('$t')")
		tb.insert("id, 'c'", 20, 25)
		ours = tb.sinter(call(", start_version => '" + ours.Rows[0][0] + "'"))
		testkit.CopyListed(t, ours.Rows[0][1])

		want := tb.history()
		tb.spark("DROP TABLE $t")
		require.NoError(t, os.RemoveAll(tb.dir()))
		copied := nameTable(t, version)
		copied.spark("CALL system.register_table('$t', '" + target + "/metadata/" + ours.Rows[0][0] + "')")
		defer copied.spark("DROP TABLE $t")
		require.Equal(t, want, copied.history())
		require.NotContains(t, copied.sinter("CALL check_table('$t', true)").Column("status"), "error")
		j := copied.judge()
		copied.spark("CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))")
		j.sameRowsAfter("Spark's rewrite of the copy")
	})
}
