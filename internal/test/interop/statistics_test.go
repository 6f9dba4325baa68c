//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// A merger is what Java makes of two sketches of a column.
type merger struct{ First, Second, Merged, Unshared int }

func (tb *table) mergeSketches(first, second string) (columns map[string]merger) {
	tb.t.Helper()
	tb.call("merge_sketches", peers.Args{"first": first, "second": second}, &columns)
	return columns
}

func (tb *table) plannedDistinct() (columns map[string]int) {
	tb.t.Helper()
	tb.call("planned_distinct", peers.Args{}, &columns)
	return columns
}

// edgeValues returns a table to which Sinter has written the values at the edges of some types.
func edgeValues(t *testing.T, types []primitive, partitioned bool) (*table, []column) {
	columns := columnsOf(types, false)
	definition := "(id int, " + strings.Join(each(columns, func(c column) string { return c.title() + " " + c.typ }), ", ") + ")"
	if partitioned {
		definition += " PARTITIONED BY (" + strings.Join(each(columns, column.title), ", ") + ")"
	}
	tb := nameTable(t, 2)
	tb.sinter("CREATE TABLE $t " + definition)
	rows := make([]object, valueRows+1)
	for i := range rows {
		rows[i] = object{"id": strconv.Itoa(i)}
		for _, c := range columns {
			rows[i][c.title()] = c.value(i)
		}
	}
	bySinter.write(tb, columns, rows)
	return tb, columns
}

func TestSketchesOfEveryTypeAreSparks(t *testing.T) {
	t.Parallel()
	tb, columns := edgeValues(t, primitives, false)
	tb.spark("ALTER TABLE $t ADD COLUMNS (s struct<d: decimal(9, 2), t: string>, nothing int, one int)",
		"INSERT INTO $t (id, s, one) VALUES (100, (-1.28, 'x'), 1), (101, (1.28, ''), 1), (102, (NULL, NULL), 1)")

	names := append(each(columns, column.title), "s.d", "s.t", "nothing", "one")
	statement := call("compute_table_stats", "columns => array('"+strings.Join(names, "', '")+"')")
	theirs := tb.spark(statement)
	ours := tb.sinter(statement)
	require.Equal(t, theirs.Columns, ours.Columns)
	merged := tb.mergeSketches(theirs.Rows[0][0], ours.Rows[0][0])
	require.Len(t, merged, len(names))
	for name, m := range merged {
		want := merger{First: m.First, Second: m.First, Merged: m.First}
		if name == "c_uuid" {
			// Spark hashes a UUID's text, against the spec.
			want.Merged = 2 * m.First
			want.Unshared = 2 * m.First
		}
		assert.Equal(t, want, m, name)
	}

	// Our sketch of UUIDs is Java's of their bytes.
	uuids := primitives[slices.IndexFunc(primitives, func(p primitive) bool { return p.typ == "uuid" })].values
	asBytes := createTable(t, 2, "(id int, c_uuid binary)")
	asUUIDs := nameTable(t, 2)
	asUUIDs.sinter("CREATE TABLE $t (id int, c_uuid uuid)", "INSERT INTO $t VALUES (0, '"+uuids[2]+"')")
	asBytes.spark(fmt.Sprintf("INSERT INTO $t VALUES (0, unhex('%s'))", strings.ReplaceAll(uuids[2], "-", "")))
	merged = asBytes.mergeSketches(asBytes.spark(call("compute_table_stats")).Rows[0][0], asUUIDs.sinter(call("compute_table_stats")).Rows[0][0])
	require.Equal(t, merger{First: 1, Second: 1, Merged: 1}, merged["c_uuid"])
}

func TestSparksPlannerKeepsItsStatistics(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		const columns = "id, CAST(id % 2 AS int), concat('s', id % 1000)"
		tb := createTable(t, version, "(id bigint, p int, s string) PARTITIONED BY (p)")
		tb.fill(columns, 2, 10_000)
		tb.spark("DELETE FROM $t WHERE id % 10 = 3")
		theirs := tb.spark(call("compute_table_stats")).Rows[0][0]
		ours := tb.sinter(call("compute_table_stats")).Rows[0][0]
		agree := func(theirs, ours string) {
			t.Helper()
			for name, m := range tb.mergeSketches(theirs, ours) {
				// Each keeps the hashes below a threshold of its own, and a merge those below both.
				require.Zero(t, m.Unshared, name)
				require.Contains(t, []int{m.First, m.Second}, m.Merged, name)
			}
		}
		agree(theirs, ours)
		want := tb.plannedDistinct()
		require.Equal(t, 900, want["s"])
		require.InEpsilon(t, 18_000, want["id"], 0.05)

		for _, step := range []struct {
			rewrite string
			expire  func()
		}{
			{call("rewrite_manifests"), func() { tb.spark(expireAll) }},
			{full, func() { tb.call("expire_with_java", peers.Args{}, nil) }},
			{call("rewrite_data_files", options("rewrite-all=true")), func() { tb.sinter(expireAll) }},
		} {
			tb.sinter(step.rewrite)
			require.Equal(t, want, tb.plannedDistinct(), step.rewrite)
			step.expire()
			require.Len(t, tb.state().Statistics, 1, step.rewrite)
			require.Equal(t, want, tb.plannedDistinct(), step.rewrite)
			require.FileExists(t, strings.TrimPrefix(ours, "file:"), step.rewrite)
		}

		// Sinter adds appended rows to Spark's compressed sketches.
		tb.spark(call("compute_table_stats"))
		tb.insert(columns, 19_000, 25_000)
		require.Contains(t, fmt.Sprint(tb.sinter("EXPLAIN "+call("maintain")).Rows), "are added to the statistics")
		tb.sinter(call("maintain"))
		require.Equal(t, 1000, tb.plannedDistinct()["s"])
		refreshed, err := filepath.Glob(fmt.Sprintf("%s/metadata/%d-*.stats", tb.dir(), tb.state().Refs["main"].Snapshot))
		require.NoError(t, err)
		require.Len(t, refreshed, 1)
		agree(tb.spark(call("compute_table_stats")).Rows[0][0], refreshed[0])

		tb.spark("ALTER TABLE $t DROP COLUMN s")
		tb.sinter(call("rewrite_data_files", options("rewrite-all=true")))
		require.Len(t, tb.plannedDistinct(), 2)
	})
}

type partitionStatistics struct {
	Counts []string
	Schema string
	Rows   []object
}

// partitionTwins has Spark compute the partition statistics, and then Sinter in its place. They must be the same.
func (tb *table) partitionTwins() {
	tb.t.Helper()
	read := func(location string) (s partitionStatistics) {
		tb.call("partition_statistics", peers.Args{"location": location}, &s)
		return s
	}
	restore := tb.checkpoint()
	theirs := tb.spark(call("compute_partition_stats"))
	want := read(theirs.Rows[0][0])
	require.NotEmpty(tb.t, want.Counts)
	restore()
	ours := tb.sinter(call("compute_partition_stats"))
	require.Equal(tb.t, theirs.Columns, ours.Columns)
	require.Equal(tb.t, want, read(ours.Rows[0][0]))
}

func TestPartitionStatisticsAreSparks(t *testing.T) {
	t.Parallel()
	const columns = "id, CAST(id % 3 AS int), timestamp_seconds(id * 10000)"
	tb := createTable(t, 2, "(id bigint, p int, ts timestamp) PARTITIONED BY (p)")
	tb.fill(columns, 2, 10)
	tb.spark("DELETE FROM $t WHERE id = 4")
	tb.deleteKeys("SELECT 6L AS id", 0, 0)
	tb.partitionTwins()

	// From here on each engine starts from Sinter's last file, whose times outlive their snapshots.
	tb.spark(expireAll, "DELETE FROM $t WHERE p = 2", "ALTER TABLE $t SET TBLPROPERTIES ('format-version' = '3')")
	tb.spark("DELETE FROM $t WHERE id = 7")
	tb.partitionTwins()

	// A rewrite brings the statistics up to date itself.
	tb.sinter(full, expireAll)
	tb.spark("ALTER TABLE $t ADD PARTITION FIELD days(ts)")
	tb.insert(columns, 20, 30)
	tb.partitionTwins()

	// Sinter starts from Spark's file.
	tb.insert(columns, 30, 35)
	tb.spark(call("compute_partition_stats"), expireAll)
	tb.insert(columns, 35, 40)
	tb.partitionTwins()
}

func TestPartitionStatisticsOfEveryTypeAreSparks(t *testing.T) {
	t.Parallel()
	tb, _ := edgeValues(t, primitives, true)
	tb.partitionTwins()
}

// Version 1 keeps a dropped partition field, as one that is always NULL.
func TestPartitionStatisticsOfVersion1AreSparks(t *testing.T) {
	t.Parallel()
	const columns = "id, concat('p', id % 2), timestamp_seconds(id * 10000)"
	tb := createTable(t, 1, "(id bigint, p string, ts timestamp) PARTITIONED BY (days(ts), p)")
	tb.insert(columns, 0, 10)
	tb.spark("ALTER TABLE $t DROP PARTITION FIELD days(ts)", "ALTER TABLE $t ADD PARTITION FIELD bucket(2, id)")
	tb.insert(columns, 10, 20)
	tb.partitionTwins()
}
