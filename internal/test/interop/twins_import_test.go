//go:build interop

package interop

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// writeFolder has Spark write two plain Parquet files, in a folder beside the table's.
func (tb *table) writeFolder(folder, columns string, low int) {
	tb.t.Helper()
	tb.spark(fmt.Sprintf("INSERT OVERWRITE DIRECTORY '%s_%s' USING parquet SELECT %s FROM range(%d, %d, 1, 2)", tb.dir(), folder, columns, low, low+4))
}

func addFiles(folder string, args ...string) string {
	return call("add_files", append([]string{"source_table => '`parquet`.`$dir_" + folder + "`'"}, args...)...)
}

func countsPartitions(n string) []difference {
	return differ("`changed_partition_count`", facets{"changed_partition_count": {"NULL", n}})
}

func TestTwinsAddFiles(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, name string, p int) PARTITIONED BY (p)")
	tb.insert("id, 'own', 1", 0, 2)
	for i, partition := range []string{"p=1", "p=2", "p=__HIVE_DEFAULT_PARTITION__"} {
		tb.writeFolder("source/"+partition, "string(id) AS name, id", 10*i+10)
	}
	once := []string{addFiles("source")}
	twins(t, tb, []twinCase{
		{name: "all partitions", sql: addFiles("source", "parallelism => 2"), differs: countsPartitions("3")},
		{name: "partition_filter", sql: addFiles("source", "partition_filter => map('p', '2')"), differs: countsPartitions("1")},
		{name: "duplicates", setup: once, sql: addFiles("source"), refused: "check_duplicate_files"},
		{name: "duplicates allowed", setup: once, sql: addFiles("source", "check_duplicate_files => false"), differs: countsPartitions("3")},
		{name: "filter matches nothing", setup: once, sql: addFiles("source", "partition_filter => map('p', '9')"), refused: "partition"},
		{name: "filter of another column", setup: once, sql: addFiles("source", "partition_filter => map('id', '10')"), refused: "id"},
		{name: "no parallelism", sql: addFiles("source", "parallelism => 0"), refused: "parallelism"},
		{name: "no such folder", sql: addFiles("nope"), refused: "nope", differs: differ("Name mapping", facets{
			"outcome": {"refused after a change", "refused"},
		})},
	})
}

func TestTwinsAddFilesUnpartitioned(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, name string)")
	tb.writeFolder("source", "id, string(id) AS name", 0)
	tb.writeFolder("misfit", "'text' AS id", 0)
	require.NoError(t, os.Mkdir(tb.dir()+"_empty", 0o755))
	twins(t, tb, []twinCase{
		{name: "folder", sql: addFiles("source"), differs: countsPartitions("1")},
		{name: "empty folder", setup: []string{addFiles("source")}, sql: addFiles("empty"), idle: true, differs: differ("Empty folder", facets{
			"commits": {"append on s1", ""}, "history": {"s1, new", "s1"}, "refs": {"main branch at new", "main branch at s1"},
		})},
		{name: "partition_filter", setup: []string{addFiles("source")}, sql: addFiles("source", "partition_filter => map('id', '1')"), refused: "partition"},
	})
}

func TestTwinsRegisterTable(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint)")
	tb.fill("id", 2, 3)
	tb.spark("DELETE FROM $t WHERE id = 1")
	register := call("register_table", "metadata_file => '$metadata'")
	twins(t, tb, []twinCase{
		{name: "dropped table", dropped: true, sql: register},
		{name: "name in use", sql: register, refused: "exists"},
		{name: "no such file", sql: "CALL system.register_table('$t_new', '$dir/nope.metadata.json')", refused: "nope"},
		{name: "empty path", sql: "CALL system.register_table('$t_new', '')", refused: "metadata_file"},
		{name: "second name", sql: "CALL system.register_table('$t_again', '$metadata')", refused: "already",
			undo: []string{"DROP TABLE IF EXISTS $t_again"}, differs: onlySparkAccepts("One table under two names")},
	})
}
