//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// forked has the appends s1, s2 and s3 on main, and a tag first at s1. The branch
// behind is at s2, side has s4 on top of s2, and ahead has the delete s5 on top of s3.
func forked(t *testing.T, version int) *table {
	const columns = "id, string(id % 2)"
	tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)")
	tb.insert(columns, 0, 4)
	tb.spark("ALTER TABLE $t CREATE TAG first")
	tb.insert(columns, 4, 8)
	tb.spark("ALTER TABLE $t CREATE BRANCH behind RETAIN 9 DAYS WITH SNAPSHOT RETENTION 2 SNAPSHOTS", "ALTER TABLE $t CREATE BRANCH side")
	tb.insert(columns, 8, 12)
	tb.spark("INSERT INTO $t.branch_side VALUES (100, 'side')", "ALTER TABLE $t CREATE BRANCH ahead", "DELETE FROM $t.branch_ahead WHERE id = 1")
	return tb
}

func TestTwinsHistory(t *testing.T) {
	t.Parallel()
	rollback := func(id string) string { return call("rollback_to_snapshot", "snapshot_id => "+id) }
	toTime := func(at string) string { return call("rollback_to_timestamp", "timestamp => "+at) }
	current := func(args ...string) string { return call("set_current_snapshot", args...) }
	forward := func(branch, to string) string {
		return "CALL system.fast_forward('$t', '" + branch + "', '" + to + "')"
	}
	twins(t, forked(t, 3), []twinCase{
		{name: "rollback", sql: rollback("$s1")},
		{name: "rollback to the head", sql: rollback("$s3"), idle: true},
		{name: "rollback to another branch", sql: rollback("$s4"), refused: "not an ancestor"},
		{name: "rollback to nothing", sql: rollback("42"), refused: "no snapshot 42"},
		{name: "rollback without an id", sql: call("rollback_to_snapshot"), refused: "snapshot_id"},
		{name: "time is strict", sql: toTime("$time3")},
		{name: "time after the head", sql: toTime("TIMESTAMP '2100-01-01 00:00:00'"), idle: true},
		{name: "time before the first", sql: toTime("$time1"), refused: "older than"},
		{name: "current by id", sql: current("snapshot_id => $s4")},
		{name: "current by tag", sql: current("ref => 'first'")},
		{name: "current by branch", sql: current("ref => 'ahead'")},
		{name: "current by both", sql: current("snapshot_id => $s1", "ref => 'first'"), refused: "exactly one"},
		{name: "current by neither", sql: current(), refused: "exactly one"},
		{name: "current by an unknown ref", sql: current("ref => 'frist'"), refused: "frist"},
		{name: "forward main", sql: forward("main", "ahead")},
		{name: "forward keeps retention", sql: forward("behind", "side")},
		{name: "forward creates", sql: call("fast_forward", "to => 'first'", "branch => 'fresh'")},
		{name: "forward to itself", sql: forward("main", "main"), idle: true},
		{name: "forward across a fork", sql: forward("side", "main"), refused: "not an ancestor"},
		{name: "forward a tag", sql: forward("first", "main"), refused: "is a tag"},
		{name: "forward to nothing", sql: forward("main", "nope"), refused: "nope"},
		{name: "ancestors", sql: call("ancestors_of"), idle: true},
		{name: "ancestors of a branch", sql: "CALL system.ancestors_of('$t', $s4)", idle: true},
		{name: "ancestors of nothing", sql: call("ancestors_of", "snapshot_id => 42"), refused: "no snapshot 42"},
	})
}

// staged has s1 on main, and on top of it five commits that are not: an append
// (s2), dynamic overwrites of partitions 0 (s3) and 1 (s4), a delete (s5), and
// another append (s6) with the WAP id of s5. Then main gains s7, in partition 1.
func staged(t *testing.T, version int) *table {
	tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)", "write.wap.enabled=true")
	tb.insert("id, string(id % 2)", 0, 6)
	for _, commit := range [][2]string{
		{"append", "INSERT INTO $t VALUES (100, '1')"},
		{"overwrite", "INSERT OVERWRITE $t VALUES (101, '0')"},
		{"stale", "INSERT OVERWRITE $t VALUES (102, '1')"},
		{"shared", "DELETE FROM $t WHERE id = 2"},
		{"shared", "INSERT INTO $t VALUES (103, '0')"},
	} {
		settings := map[string]string{"spark.wap.id": commit[0], "spark.sql.sources.partitionOverwriteMode": "dynamic"}
		require.NoError(t, spark.Call(t.Context(), "sql_with", peers.Args{"text": tb.expand(commit[1]), "settings": settings}, nil))
	}
	tb.insert("id, '1'", 6, 8)
	return tb
}

func TestTwinsCherrypick(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		pick := func(id string) string { return call("cherrypick_snapshot", "snapshot_id => "+id) }
		publish := func(id string) string { return call("publish_changes", "wap_id => '"+id+"'") }
		back := []string{call("rollback_to_snapshot", "snapshot_id => $s1")}
		cases := []twinCase{
			{name: "append", sql: pick("$s2")},
			{name: "dynamic overwrite", sql: pick("$s3")},
			{name: "fast-forward", setup: back, sql: pick("$s5")},
		}
		if version == 2 {
			cases = append(cases, []twinCase{
				{name: "overwrite of a changed partition", sql: pick("$s4"), refused: "partition"},
				{name: "delete", sql: pick("$s5"), refused: "append"},
				{name: "ancestor", sql: pick("$s1"), refused: "already"},
				{name: "twice", setup: []string{pick("$s2")}, sql: pick("$s2"), refused: "already"},
				{name: "unknown snapshot", sql: pick("42"), refused: "42"},
				{name: "publish", sql: publish("append")},
				{name: "publish an overwrite", sql: publish("overwrite")},
				{name: "publish by fast-forward", setup: back, sql: publish("append")},
				{name: "publish twice", setup: []string{publish("append")}, sql: publish("append"), refused: "already"},
				{name: "publish an unknown id", sql: publish("nope"), refused: "nope"},
				{name: "publish a shared id", sql: publish("shared"), refused: "shared"},
			}...)
		}
		twins(t, staged(t, version), cases)
	})
}
