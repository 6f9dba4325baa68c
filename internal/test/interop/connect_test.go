//go:build interop

package interop

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const alwaysOnSpark = "sinter.compaction.spark-above-bytes=0"

// An offloader is a server that hands large rewrites to a Spark Connect URI.
type offloader struct {
	server *peers.Sinter
	*table
}

func startOffloader(t *testing.T, uri string) *peers.Sinter {
	t.Helper()
	server, err := peers.StartSinter(t.Context(), "../../../bin/sinter", warehouse, "--spark-connect", uri, "--state", t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func (o offloader) try(sql string) (peers.Answer, error) {
	return o.server.Query(o.t.Context(), o.expand(sql))
}

func (o offloader) run(sql string) peers.Answer {
	o.t.Helper()
	answer, err := o.try(sql)
	require.NoError(o.t, err)
	return answer
}

// job returns a column of the table's latest job.
func (o offloader) job(column string) string {
	o.t.Helper()
	return o.run("SELECT " + column + " FROM sinter.jobs WHERE table_name = '$t' ORDER BY id DESC LIMIT 1").Rows[0][0]
}

// A handover is what a statement did, and which engines committed it, in order.
type handover struct {
	outcome
	engines []string
}

func (h handover) removed() []string { return without(paths(h.before), paths(h.after)) }

// rewrite runs a statement that must keep the rows.
func (o offloader) rewrite(sql string) handover {
	o.t.Helper()
	const engines = "SELECT summary['engine-name'] AS engine FROM $t.snapshots ORDER BY committed_at"
	j := o.judge()
	old := len(o.spark(engines).Rows)
	h := handover{outcome: outcome{before: o.dataFiles(), Answer: o.run(sql), after: o.dataFiles()}}
	j.sameRowsAfter(sql)
	h.engines = o.spark(engines).Column("engine")[old:]
	require.NotContains(o.t, h.Message, "passed them over")
	require.NotContains(o.t, h.Message, "of the plan alone")
	return h
}

func matching(dataFiles []dataFile, match func(dataFile) bool) []string {
	return paths(slices.DeleteFunc(slices.Clone(dataFiles), func(b dataFile) bool { return !match(b) }))
}

func TestSparkConnect(t *testing.T) {
	t.Parallel()
	uri, err := spark.Connect(t.Context())
	require.NoError(t, err)
	server := startOffloader(t, uri)
	for name, test := range map[string]func(*testing.T, *peers.Sinter){
		"full": offloadFull, "major": offloadMajor, "names": offloadOddNames, "partitions": offloadPartitions,
		"specs": offloadOlderSpec, "sort": offloadSort,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func offloadFull(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, part string, pad string) PARTITIONED BY (part)", "sinter.compaction.full.small-file-bytes=20000")}
	const columns = "id, IF(id % 2 = 0, 'a', 'b'), sha2(string(id), 256)"
	o.fill(columns, 3, 10)
	o.insert("id, 'a', sha2(string(id), 256)", 1000, 4000)
	o.spark("DELETE FROM $t WHERE id = 3 OR id > 2000")
	require.NotContains(t, o.run("EXPLAIN " + full).Column("reason")[0], "Spark", "the table is below the default threshold")

	o.run(set(alwaysOnSpark, "write.target-file-size-bytes=40000"))
	require.Contains(t, o.run("EXPLAIN " + full).Column("reason")[0], "on Spark at sc://127.0.0.1:")
	h := o.rewrite(full)
	require.Equal(t, "spark", h.engines[0])
	require.Contains(t, h.Message, "Spark rewrote 6 data files, with no carry-over or checksum")
	require.Equal(t, matching(h.before, func(b dataFile) bool { return b.Bytes <= 20000 }), h.removed(), "the large data file stays, mostly deleted and above the target")
	require.ElementsMatch(t, []string{"0/part=a", "0/part=a", "0/part=b"}, partitionsOf(h.after))
	require.Equal(t, 1, o.count("$t.delete_files"), "only the large data file has a delete file left")
	require.Equal(t, 7, h.Affected)
	require.Regexp(t, `^spark sc://127.0.0.1:\d+ 7 2$`, o.job("concat_ws(' ', executor, files_before, files_after)"))
}

func offloadMajor(t *testing.T, server *peers.Sinter) {
	for _, version := range []int{2, 3} {
		o := offloader{server, createTable(t, version, "(id bigint)", alwaysOnSpark, sharedDeletes)}
		o.fill("id", 3, 10)
		o.spark("DELETE FROM $t WHERE id IN (1, 11)")
		o.deleteKeys("SELECT 12L AS id", 0)
		o.insert("id", 30, 35)
		restore := o.checkpoint()
		h := o.rewrite(minor)
		require.Equal(t, []string{"sinter"}, h.engines)
		require.Contains(t, h.Message, "not on Spark, since it has no minor compaction")
		restore()

		h = o.rewrite(major)
		require.Equal(t, "spark", h.engines[0], h.Message)
		require.Equal(t, matching(h.before, func(b dataFile) bool { return len(b.DeleteFiles) > 0 }), h.removed())
		require.Equal(t, []string{"10", "5", "8", "9"}, o.values("SELECT count(*) FROM $t GROUP BY _file"))
		require.Zero(t, o.count("$t.delete_files"))
	}
}

func offloadOddNames(t *testing.T, server *peers.Sinter) {
	const (
		name   = "db.`it's ``odd``.ü`"
		column = "`o'k ${env:HOME}`"
	)
	o := offloader{server, &table{t: t, name: name, version: 2}}
	o.run("CREATE TABLE $t (id BIGINT, " + column + " STRING) TBLPROPERTIES " + propertyList([]string{alwaysOnSpark}))
	for i, value := range []string{`'\\'' ${x} é'`, `'\\'' ${x} é'`, `'z'`, `'z'`} {
		o.run(fmt.Sprintf("INSERT INTO $t VALUES (%d, %s)", i, value))
	}
	before := o.run("SELECT * FROM $t ORDER BY id").Rows
	answer := o.run(full + " WHERE " + column + ` IN ('\\'' ${x} é', 'a'') OR true --')`)
	require.Contains(t, answer.Message, "Spark rewrote 2 data files")
	require.Equal(t, before, o.run("SELECT * FROM $t ORDER BY id").Rows)
	require.Equal(t, [][]string{{"3"}}, o.run("SELECT count(*) FROM $t.files").Rows)
}

// Each selection reaches Spark as a filter that must pick one partition of two.
func offloadPartitions(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, ts timestamp, local timestamp_ntz, day date, price decimal(9, 2), name string, ok boolean, raw binary, s struct<n: int>) "+
		"PARTITIONED BY (hours(ts), months(local), day, price, truncate(2, name), bucket(16, s.n), ok, raw)", alwaysOnSpark)}
	o.fill("id, timestamp_seconds(1700000000 + id % 2 * 3600), TIMESTAMP_NTZ '2024-02-29 23:00:00', DATE '2024-05-01', -1.5, 'a\\'b', true, "+
		"IF(id % 2 = 0, NULL, X'00FF'), struct(7)", 2, 2)
	restore := o.checkpoint()
	for _, selection := range []string{
		"PARTITION (raw = NULL) COMPACT 'full'",
		`EXECUTE optimize WHERE "raw" IS NOT NULL AND "name" = 'a''b'`,
		"COMPACT 'full' WHERE ts >= TIMESTAMP '2023-11-14 23:00:00' AND ts < NOW() AND name LIKE 'a%' AND name NOT LIKE 'b%' AND raw = X'00FF' AND ok AND s.n NOT IN (1, 2)",
	} {
		h := o.rewrite("ALTER TABLE $t " + selection)
		require.Equal(t, []string{"spark"}, h.engines, h.Message)
		require.Len(t, h.removed(), 2)
		require.Len(t, h.after, 3)
		restore()
	}
}

func offloadOlderSpec(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, part string)", alwaysOnSpark)}
	const columns = "id, IF(id % 2 = 0, 'a', 'b')"
	o.fill(columns, 2, 4)
	o.spark("ALTER TABLE $t ADD PARTITION FIELD part")
	o.insert(columns, 10, 14)
	o.insert(columns, 14, 18)
	h := o.rewrite(full)
	require.Equal(t, []string{"sinter", "spark"}, h.engines)
	require.Contains(t, h.Message, "The work on 2 data files stays local, not on Spark, since it would repartition files of an older partition spec")
	require.ElementsMatch(t, []string{"0/", "1/part=a", "1/part=b"}, partitionsOf(h.after))
}

func offloadSort(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, `a b` string, ts timestamp)", alwaysOnSpark)}
	o.fill("id, string(id % 3), timestamp_seconds(id)", 2, 5)
	o.spark("ALTER TABLE $t CREATE BRANCH audit")
	const everything = "options => map('rewrite-all', 'true'), "
	h := o.rewrite(call("rewrite_data_files", everything+"branch => 'audit', sort_order => 'days(ts), truncate(5, `a b`) DESC, id DESC NULLS FIRST'"))
	require.Equal(t, []string{"spark"}, h.engines, "one call runs once")
	require.Empty(t, h.removed(), "main is as it was")
	require.Equal(t, [][]string{{"2", "1", fmt.Sprint(h.before[0].Bytes + h.before[1].Bytes), "0", "0"}}, h.Rows)
	require.Equal(t, strings.Fields("8 5 2 7 4 1 9 6 3 0"), o.spark("SELECT id FROM $t.branch_audit ORDER BY _pos").Column("id"))

	require.Equal(t, []string{"spark"}, o.rewrite(call("rewrite_data_files", everything+"sort_order => 'zorder(id, `a b`)'")).engines)
}

// It is not parallel, so that any Spark job that runs is its own.
func TestSparkConnectAbort(t *testing.T) {
	uri, err := spark.Connect(t.Context())
	require.NoError(t, err)
	o := offloader{startOffloader(t, uri), createTable(t, 2, "(id bigint)", alwaysOnSpark)}
	const dataFiles = 150 // Each is a Spark job of its own.
	o.spark(fmt.Sprintf("INSERT INTO $t SELECT id FROM range(0, %d, 1, %d)", 2*dataFiles, dataFiles))
	o.deleteKeys(fmt.Sprintf("SELECT id FROM range(0, %d, 2)", 2*dataFiles), 0)
	before := o.footprint()
	jobs := func() (n int) {
		require.NoError(t, spark.Call(t.Context(), "active_jobs", peers.Args{}, &n))
		return n
	}
	waitFor := func(what string, done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "waited in vain until %s: %s", what, o.job("concat_ws(' ', state, message)"))
		}
	}

	o.run(major + " ASYNC")
	id := o.job("id")
	waitFor("Spark writes", func() bool { return jobs() > 1 })
	o.run("ABORT COMPACTIONS " + id)
	waitFor("the job ends", func() bool { return o.job("state") != "running" })
	shown := o.run("SHOW COMPACTIONS $t")
	require.Equal(t, []string{"aborted"}, shown.Column("state"))
	require.Equal(t, []string{"spark " + uri}, shown.Column("executor"))
	require.Contains(t, shown.Column("message")[0], "which committed nothing")

	// A rewrite that went on would start a job every moment, until it committed.
	quiet := time.Now()
	waitFor("Spark is idle", func() bool {
		if jobs() > 0 {
			quiet = time.Now()
		}
		return time.Since(quiet) > 2*time.Second
	})
	after := o.footprint()
	require.Equal(t, before.location, after.location, "Spark committed after the abort")
	require.Less(t, len(after.disk)-len(before.disk), dataFiles, "Spark went on writing")
}

func TestSparkConnectFailsClearly(t *testing.T) {
	t.Parallel()
	uri, err := spark.Connect(t.Context())
	require.NoError(t, err)
	// This port is ours, and hangs up on everyone.
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { require.NoError(t, deaf.Close()) }()
	go func() {
		for conn, err := deaf.Accept(); err == nil; conn, err = deaf.Accept() {
			_ = conn.Close()
		}
	}()
	tb := createTable(t, 2, "(id bigint)", alwaysOnSpark)
	tb.fill("id", 2, 2)
	for uri, want := range map[string]string{
		"sc://" + deaf.Addr().String() + "/;token=hunter2": "cannot reach Spark at sc://" + deaf.Addr().String(),
		uri + "/;catalog=elsewhere":                        "the URI must end in /;catalog=NAME",
	} {
		o := offloader{startOffloader(t, uri), tb}
		tb.unchangedBy("a failed job", func() {
			_, err := o.try(full)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error()+o.job("concat_ws(' ', executor, message)"), "hunter2")
		})
		require.Equal(t, "failed", o.job("state"))
	}
}
