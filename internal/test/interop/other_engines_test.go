//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// Java's own expiry, which Flink's maintenance calls, deletes the Puffin file of
// a vector that was replaced, whatever else that file holds.
func TestJavaExpiryAfterOneVectorIsReplaced(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint)")
	tb.fill("id", 2, 10)
	restore := tb.checkpoint()
	byMinor := func(ids string) {
		tb.deleteKeys("SELECT id FROM $t WHERE id IN "+ids, 0)
		tb.sinter(minor)
	}
	bySinter := func(ids string) { tb.sinter("DELETE FROM $t WHERE id IN " + ids) }
	bySpark := func(ids string) { tb.spark("DELETE FROM $t WHERE id IN " + ids) }

	for _, c := range []struct {
		name          string
		first, second func(ids string)
	}{
		{"two minors", byMinor, byMinor},
		{"Sinter's delete and then Spark's", bySinter, bySpark},
		{"Spark's delete and then a minor", bySpark, byMinor},
	} {
		c.first("(1, 11)")
		c.second("(2)")
		tb.sinter("INSERT INTO $t VALUES (100)")
		tb.call("expire_with_java", peers.Args{}, nil)
		require.Len(t, tb.values("SELECT id FROM $t"), 18, c.name)
		restore()
	}
}

// A stream that skips upserts, and no more than those, must outlive a minor.
func TestSparkStreamOutlivesAMinor(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.insert("id", 0, 3)
	tb.call("upsert", peers.Args{"query": "SELECT 1L AS id"}, nil)
	tb.sinter(minor, "INSERT INTO $t VALUES (9)")

	folder := t.TempDir()
	tb.call("stream_into", peers.Args{"folder": folder, "options": map[string]string{"streaming-skip-overwrite-snapshots": "true"}}, nil)
	require.Equal(t, []string{"0", "1", "2", "9"}, tb.values("SELECT id FROM parquet.`"+folder+"`"))
}

// Spark's add_files takes a partition value from a folder's name without decoding it
// as Iceberg encoded it. Spark then reads that value, and not the one in the file.
func TestPartitionValueThatDiffersFromTheFile(t *testing.T) {
	t.Parallel()
	const definition = "(id bigint, town string) PARTITIONED BY (town)"
	source := createTable(t, 2, definition)
	source.fill("id, 'Old Town'", 2, 2)
	tb := createTable(t, 2, definition)
	tb.spark("CALL system.add_files('$t', '`parquet`.`" + source.dir() + "/data`')")
	require.Equal(t, []string{"Old+Town"}, tb.values("SELECT DISTINCT town FROM $t"))
	const query = "SELECT id, town FROM $t ORDER BY id"
	require.Equal(t, tb.spark(query).Rows, tb.sinter(query).Rows)

	j := tb.judge()
	tb.spark("ALTER TABLE $t DROP PARTITION FIELD town")
	tb.sinter(set("sinter.compaction.verify=checksum"))
	j.rewrite(binpack)
	require.Equal(t, 4, tb.count("$t WHERE town = 'Old+Town'"))
}
