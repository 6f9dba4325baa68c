//go:build interop

package interop

import (
	"testing"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

const inFuture = "older_than => TIMESTAMP '2100-01-01 00:00:00'"

func expire(args ...string) string  { return call("expire_snapshots", args...) }
func orphans(args ...string) string { return call("remove_orphan_files", args...) }

// In tableWithHistory the tag first is at s1, and the branch side has s3 on top of s2.
func TestTwinsExpiry(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		noRefs := []string{"ALTER TABLE $t DROP TAG first", "ALTER TABLE $t DROP BRANCH side"}
		cases := []twinCase{
			{name: "all but the refs", sql: expireAll},
			{name: "all but main", setup: noRefs, sql: expire(inFuture, "max_concurrent_deletes => 2", "stream_results => true")},
			{name: "retain_last", sql: "CALL sinter.system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00', 4)"},
		}
		if version == 2 {
			cases = append(cases, retentionCases...)
		}
		twins(t, tableWithHistory(t, version), cases)
	})
}

// These turn on the metadata alone, so one format version will do.
var retentionCases = []twinCase{
	{name: "defaults", sql: expire(), idle: true},
	{name: "retain_last alone", sql: expire("retain_last => 1"), idle: true},
	{name: "older_than is strict", sql: expire("older_than => $time5")},
	{name: "table's retention", setup: []string{set("history.expire.max-snapshot-age-ms=1", "history.expire.min-snapshots-to-keep=3")}, sql: expire()},
	{name: "branch's own count", setup: []string{"ALTER TABLE $t REPLACE BRANCH side AS OF VERSION $s3 WITH SNAPSHOT RETENTION 2 SNAPSHOTS"}, sql: expireAll},
	{name: "branch's own age", setup: []string{"ALTER TABLE $t CREATE BRANCH long AS OF VERSION $s5 WITH SNAPSHOT RETENTION 2 DAYS"}, sql: expireAll},
	{name: "refs age", setup: []string{set("history.expire.max-ref-age-ms=1"), "ALTER TABLE $t CREATE TAG kept AS OF VERSION $s4 RETAIN 1 DAYS"}, sql: expireAll},
	{name: "rolled back", setup: []string{call("rollback_to_snapshot", "snapshot_id => $s5")}, sql: expire("older_than => $time9")},
	{name: "snapshot_ids", sql: expire("snapshot_ids => array($s4, $s6)")},
	{name: "snapshot_ids and age", sql: expire("snapshot_ids => array($s7)", "older_than => $time5")},
	{name: "clean_expired_metadata", sql: expire(inFuture, "clean_expired_metadata => true"), setup: []string{
		"ALTER TABLE $t ADD COLUMN x int", "ALTER TABLE $t ADD COLUMN y int", "ALTER TABLE $t ADD PARTITION FIELD x", "ALTER TABLE $t ADD PARTITION FIELD y",
	}},
	{name: "id of a tag", sql: expire("snapshot_ids => array($s1)"), refused: "first"},
	{name: "id of a branch", sql: expire("snapshot_ids => array($s3)"), refused: "side"},
	{name: "retain none", sql: expire("retain_last => 0"), refused: "retain_last"},
	{name: "no deleters", sql: expire("max_concurrent_deletes => 0"), refused: "max_concurrent_deletes"},
	{name: "gc disabled", setup: []string{set("gc.enabled=false")}, sql: expireAll, refused: "gc.enabled"},
}

func TestTwinsOrphans(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := tableWithHistory(t, version)
		tb.spark(set("write.metadata.previous-versions-max=3"))
		tb.plant("data/stray.parquet", "data/.stray.parquet.crc", "data/p=a b%3A/é.parquet", "metadata/stray.avro", "top",
			"data/_SUCCESS", "data/.hidden", "_temporary/0/part", ".git/config", "metadata/version-hint.text")
		tb.age()
		tb.plant("data/young.parquet")
		cases := []twinCase{{name: "defaults", sql: removeOrphans}}
		if version == 2 {
			cases = append(cases, orphanCases...)
		}
		twins(t, tb, cases)
	})
}

var orphanCases = []twinCase{
	{name: "dry_run", sql: orphans("dry_run => true"), idle: true},
	{name: "none so old", sql: "CALL system.remove_orphan_files('$t', TIMESTAMP '2001-01-01 00:00:00')", idle: true},
	{name: "older_than", sql: orphans(time.Now().UTC().AddDate(0, 0, -9).Format("older_than => TIMESTAMP '2006-01-02 15:04:05'"), "max_concurrent_deletes => 2")},
	{name: "location", sql: orphans("location => '$dir/data'", "stream_results => true")},
	{name: "too recent", sql: orphans(inFuture), refused: "24"},
	{name: "too recent for a dry run", sql: orphans(inFuture, "dry_run => true"), refused: "24"},
	{name: "unknown mode", sql: orphans("prefix_mismatch_mode => 'maybe'"), refused: "maybe"},
	{name: "gc disabled", setup: []string{set("gc.enabled=false")}, sql: removeOrphans, refused: "gc.enabled"},
	{name: "another table inside", setup: []string{"CREATE TABLE $t_inner (id int) LOCATION '$dir/inner'"}, // It stays, so this is last.
		sql: orphans("dry_run => true"), refused: "overlaps", differs: onlySparkAccepts("Overlapping tables")},
}

func TestTwinsFileListView(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.insert("id", 0, 3)
	tb.plant("data/old.parquet", "data/young.parquet", "data/unlisted.parquet", "data/_hidden")
	// The view's times count, and not those on the disk.
	list := func(rows string) []string {
		return []string{"CREATE OR REPLACE TABLE $t_list AS SELECT concat('file:', path) AS file_path, now() - make_dt_interval(days) AS last_modified " +
			"FROM (SELECT file_path AS path, 9 AS days FROM $t.files UNION ALL VALUES " + rows + ")"}
	}
	const view = "file_list_view => '$t_list'"
	fromList := orphans(view, "location => 'file:$dir'")
	twins(t, tb, []twinCase{
		{name: "listed files", setup: list("('$dir/data/old.parquet', 9), ('$dir/data/young.parquet', 1), ('$dir/data/_hidden', 9)"), sql: fromList},
		{name: "a neighbour's file", setup: list("('$dir_2/data/f.parquet', 9)"), sql: orphans(view, "location => 'file:$dir'", "dry_run => true"),
			idle: true, differs: differ("`file_list_view`", facets{
				"columns": {"orphan_file_location", ""}, "orphan_file_location": {"file:" + tb.dir() + "_2/data/f.parquet", ""},
			})},
		{name: "wrong columns", sql: orphans("file_list_view => '$t'"), refused: "file_path"},
		{name: "unknown view", sql: orphans("file_list_view => 'db.nope'"), refused: "nope"},
	})
}

// The table knows data/known.parquet under another scheme and authority than the listing does.
func TestTwinsOrphanPrefixes(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.insert("id", 0, 3)
	tb.call("mention_file", peers.Args{"location": "other://localhost" + tb.dir() + "/data/known.parquet"}, nil)
	tb.plant("data/known.parquet", "data/stray.parquet")
	tb.age()
	const schemes, authorities = "equal_schemes => map('another,other', 'file')", "equal_authorities => map('localhost', '')"
	twins(t, tb, []twinCase{
		{name: "error", sql: orphans(), refused: "prefix_mismatch_mode"},
		{name: "ignore", sql: orphans("prefix_mismatch_mode => 'ignore'")},
		{name: "delete", sql: orphans("prefix_mismatch_mode => 'DELETE'")},
		{name: "equal schemes only", sql: orphans(schemes), refused: "equal_authorities"},
		{name: "equal schemes and authorities", sql: orphans(schemes, authorities, "prefix_mismatch_mode => 'DELETE'")},
	})
}
