//go:build interop

package interop

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// The data is the flights table of nycflights13 (Hadley Wickham, CC0, from the
// US Bureau of Transportation Statistics): every departure from New York in 2013.
const (
	flightCount   = 336_776
	flightAppends = 200
)

var loadFlights = sync.OnceValue(func() error {
	ctx := context.Background()
	file := ""
	if err := spark.Call(ctx, "flights", peers.Args{}, &file); err != nil {
		return err
	}
	_, err := spark.Query(ctx, "CACHE TABLE flights AS SELECT * FROM parquet.`"+file+"`")
	return err
})

var flightFilters = []string{
	"true",
	"dep_delay > 600",
	"time_hour >= TIMESTAMP '2013-07-04 00:00:00' AND time_hour < TIMESTAMP '2013-07-05 00:00:00'",
	"flight = 1545 AND tailnum IS NOT NULL",
	"dest >= 'XNA' OR tailnum IS NULL",
}

// flightValues adds as text the columns that have NULLs or floats. Whole rows as text take several times as long.
func flightValues(columns string) string {
	return columns + ", " + asText("dep_time, dep_delay, arr_time, arr_delay, tailnum, air_time")
}

// Spark writes a year of flights in small appends, then deletes and updates
// some. Every kind of maintenance must leave it the same rows.
func TestFlights(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		t.Run("unpartitioned", func(t *testing.T) {
			t.Parallel()
			maintainFlights(writeFlights(t, version, ""))
		})
		t.Run("partitioned", func(t *testing.T) {
			t.Parallel()
			const march2013 = (2013-1970)*12 + 2
			maintainFlights(writeFlights(t, version, "PARTITIONED BY (months(time_hour), bucket(2, flight))", march2013, 1))
		})
	})
}

func writeFlights(t *testing.T, version int, partitioning string, keyPartition ...any) *table {
	require.NoError(t, loadFlights())
	tb := createTable(t, version, `(year int, month int, day int, dep_time int, sched_dep_time int, dep_delay double,
		arr_time int, sched_arr_time int, arr_delay double, carrier string, flight int, tailnum string, origin string,
		dest string, air_time float, distance bigint, hour int, minute int, time_hour timestamp, n bigint) `+partitioning,
		sharedDeletes)
	for i := range flightAppends {
		tb.spark(fmt.Sprintf("INSERT INTO $t SELECT * FROM flights WHERE n >= %d AND n < %d",
			i*flightCount/flightAppends, (i+1)*flightCount/flightAppends))
		if i == flightAppends/2 { // Later appends must not feel it.
			tb.deleteKeys("SELECT 'MQ' AS carrier", 0, keyPartition...)
		}
	}
	tb.spark(
		"DELETE FROM $t WHERE dep_time IS NULL AND month <= 4",
		"UPDATE $t SET dep_delay = 0 WHERE dep_delay < -10 AND month BETWEEN 3 AND 6",
		"DELETE FROM $t WHERE dest = 'BOS' AND month BETWEEN 2 AND 5")
	return tb
}

func maintainFlights(tb *table) {
	j := tb.judgeBy(func() []string { return tb.digestsOf(flightValues(tb.columns()), flightFilters) })
	restore := tb.checkpoint()
	want := keepWriting(tb)

	restore()
	explained(tb, major, j.major)
	restore()
	explained(tb, full, j.full)
	restore()
	const rewrite = "CALL sinter.system.rewrite_data_files(table => '$t')"
	explained(tb, rewrite, func() outcome { return j.rewrite(rewrite) })
	tb.unchangedBy("a second rewrite", func() { tb.sinter(rewrite) })

	restore()
	explained(tb, minor, j.minor)
	j.major()
	j.full()
	tb.sinter(expireAll)
	tb.plant("data/stray.parquet")
	tb.age()
	require.Contains(tb.t, tb.sinter(removeOrphans).Rows[0][0], "stray.parquet")
	j.sameRowsAfter("cleaning up")
	var live []string
	for _, b := range tb.dataFiles() {
		dir, name := path.Split(strings.TrimPrefix(b.Path, tb.dir()+"/"))
		live = append(live, dir+name, dir+"."+name+".crc")
	}
	require.Empty(tb.t, without(tb.dataOnDisk(), live), "cleaning up left dead files")

	require.Equal(tb.t, want, keepWriting(tb), "Spark's writes have another effect after maintenance")
}

// keepWriting has Spark change the table, and returns a digest of the result.
func keepWriting(tb *table) string {
	tb.spark(
		"INSERT INTO $t SELECT * FROM flights WHERE n < 100",
		"DELETE FROM $t WHERE origin = 'JFK' AND month = 3",
		"UPDATE $t SET tailnum = 'N0' WHERE carrier = 'HA' AND month = 4")
	if tb.version >= 3 {
		require.Equal(tb.t, []string{"0"}, tb.values("SELECT count(*) - count(DISTINCT _row_id) FROM $t"), "row ids repeat")
	}
	return tb.digest(flightValues("*"), "true")
}

// explained requires that EXPLAIN changes nothing, and announces what run then does.
func explained(tb *table, sql string, run func() outcome) {
	t := tb.t
	t.Helper()
	var plan peers.Result
	tb.unchangedBy("EXPLAIN", func() { plan = tb.sinter("EXPLAIN " + sql).Result })
	require.Equal(t, []string{"partition", "action", "data_files", "delete_files", "input_bytes", "output_files", "reason"},
		plan.Columns)
	plan.Rows = slices.DeleteFunc(plan.Rows, func(row []string) bool { return row[1] == "skip" })
	total := func(column string) int { return sum(t, plan.Column(column)) }

	// Deletion vectors share a path, and differ by offset.
	const deleteFiles = "SELECT concat_ws('@', file_path, content_offset) FROM $t.delete_files"
	deleteFilesBefore := tb.values(deleteFiles)
	// The plan reads no delete files, so it also counts an output for a data file with no row left.
	emptied := 0
	if sql == major {
		emptied = tb.count("$t.data_files") - len(tb.values("SELECT DISTINCT _file FROM $t"))
	}
	o := run()
	deleteFilesAfter := tb.values(deleteFiles)
	removed := without(paths(o.before), paths(o.after))
	added := without(paths(o.after), paths(o.before))
	deleteFilesRemoved := without(deleteFilesBefore, deleteFilesAfter)

	if sql == minor {
		require.Equal(t, len(deleteFilesRemoved)+keptInMerges(o, deleteFilesAfter), total("delete_files"), "delete files in the plan of %s", sql)
	} else {
		require.Equal(t, len(removed), total("data_files"), "data files in the plan of %s", sql)
		require.Equal(t, len(added)+emptied, total("output_files"), "output files in the plan of %s", sql)
	}
	if o.Columns == nil {
		require.Equal(t, len(removed)+len(deleteFilesRemoved), o.Affected, "affected rows of %s", sql)
	} else {
		require.Equal(t, len(removed), sum(t, o.Column("rewritten_data_files_count")))
		require.Equal(t, len(added), sum(t, o.Column("added_data_files_count")))
	}
}

// keptInMerges counts the delete files that a minor merged with others and then kept, because the others
// deleted no further row, and the vectors that so stayed in one file with them. No plan can know
// that beforehand.
func keptInMerges(o outcome, deleteFilesAfter []string) (kept int) {
	keptFiles := map[string]bool{}
	for i, b := range o.before {
		after := o.after[i].DeleteFiles
		if len(b.DeleteFiles) > 1 && len(after) == 1 && slices.Contains(b.DeleteFiles, after[0]) {
			keptFiles[after[0]] = true
		}
	}
	for _, deleteFile := range deleteFilesAfter {
		file, _, _ := strings.Cut(deleteFile, "@")
		if keptFiles[file] {
			kept++
		}
	}
	return kept
}
