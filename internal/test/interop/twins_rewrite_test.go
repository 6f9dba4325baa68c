//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"
)

const rewriteAll = "rewrite-all=true"

// oneManifest fixes the order in which Spark meets the files, since it reads several manifests at once.
const oneManifest = "CALL system.rewrite_manifests('$t')"

func rewriteData(args ...string) string { return call("rewrite_data_files", args...) }

// smallFiles has six small files in partition a, three in b, one in c, and two of about 35 kB under NULL.
func smallFiles(t *testing.T, version int) *table {
	tb := createTable(t, version, "(id bigint, p string, day date, noise string) PARTITIONED BY (p)")
	const columns = "id, %s, date_add(DATE '2024-01-01', int(id / 10)), sha2(string(id), 256) || %s"
	for i := range 6 {
		tb.insert(fmt.Sprintf(columns, []string{"if(id % 2 = 0, 'a', 'b')", "'a'"}[i/3], "''"), i*10, i*10+10)
	}
	tb.insert(fmt.Sprintf(columns, "'c'", "''"), 60, 70)
	const long = "array_join(transform(sequence(1, 10), n -> sha2(concat(id, '/', n), 256)), '')"
	tb.insert(fmt.Sprintf(columns, "NULL", long), 100, 200)
	tb.insert(fmt.Sprintf(columns, "NULL", long), 200, 300)
	return tb
}

func TestTwinsBinpack(t *testing.T) {
	t.Parallel()
	branch := []string{"ALTER TABLE $t CREATE BRANCH side", "INSERT INTO $t.branch_side VALUES (-1, 'a', NULL, '')"}
	outputs := func(theirs, ours string) []difference {
		return differ("Where outputs are cut", facets{"added_data_files_count": {theirs, ours}})
	}
	twins(t, smallFiles(t, 2), []twinCase{
		{name: "defaults", sql: "CALL sinter.system.rewrite_data_files('$t')"},
		{name: "min-input-files", sql: rewriteData(options("min-input-files=2"))},
		{name: "too few files", sql: rewriteData(options("min-input-files=7")), idle: true},
		{name: "rewrite-all", sql: rewriteData("strategy => 'BinPack'", options(rewriteAll))},
		{name: "min size", sql: rewriteData(options("min-file-size-bytes=20000", "min-input-files=2"))},
		{name: "group above the target", sql: rewriteData(options("target-file-size-bytes=60000")), differs: outputs("3", "2")},
		{name: "target from the table", setup: []string{set("write.target-file-size-bytes=60000")}, sql: rewriteData(), differs: outputs("3", "2")},
		{name: "files above the max size", sql: rewriteData(`where => 'p IS NULL'`,
			options("target-file-size-bytes=20000", "max-file-size-bytes=30000")), differs: outputs("2", "5")},
		{name: "files in a group", sql: rewriteData(options("max-file-group-input-files=3", "min-input-files=3"))},
		{name: "bytes in a group", sql: rewriteData(options("max-file-group-size-bytes=50000", "min-input-files=2"))},
		{name: "max-files-to-rewrite", setup: []string{oneManifest}, sql: rewriteData(options("max-files-to-rewrite=4"))},
		{name: "job order", sql: rewriteData(options("min-input-files=2", "rewrite-job-order=bytes-desc", "max-concurrent-file-group-rewrites=1"))},
		{name: "partial progress", sql: rewriteData(options("min-input-files=2", "partial-progress.enabled=true",
			"partial-progress.max-commits=2", "partial-progress.max-failed-commits=0"))},
		{name: "new sequence number", sql: rewriteData(options("use-starting-sequence-number=false"))},
		{name: "where a partition", sql: rewriteData(`where => 'p = "b"'`, options(rewriteAll))},
		{name: "where bounds", sql: rewriteData(`where => 'p != "a" AND id < 65'`, options(rewriteAll))},
		{name: "where null or between", sql: rewriteData(`where => 'p IS NULL OR day BETWEEN "2024-01-02" AND DATE "2024-01-04"'`, options("min-input-files=2"))},
		{name: "where in and like", sql: rewriteData(`where => 'id IN (15, 45) AND NOT p LIKE "b%"'`, options(rewriteAll))},
		{name: "where nothing", sql: rewriteData("where => 'id > 1000000'"), idle: true},
		{name: "branch", setup: branch, sql: rewriteData("branch => 'side'")},
		{name: "branch in the name", setup: branch, sql: "CALL system.rewrite_data_files('$t.branch_side')"},

		{name: "unknown branch", sql: rewriteData("branch => 'nope'"), refused: "nope"},
		{name: "unknown option", sql: rewriteData(options("no-such=1")), refused: "no-such"},
		{name: "unknown strategy", sql: rewriteData("strategy => 'shuffle'"), refused: "shuffle"},
		{name: "unknown column", sql: rewriteData("where => 'nope = 1'"), refused: "nope"},
		{name: "unknown spec", sql: rewriteData(options("output-spec-id=9")), refused: "output-spec-id"},
		{name: "unknown job order", sql: rewriteData(options("rewrite-job-order=random")), refused: "rewrite-job-order"},
		{name: "no input files", sql: rewriteData(options("min-input-files=0")), refused: "min-input-files"},
		{name: "min above target", sql: rewriteData(options("target-file-size-bytes=10", "min-file-size-bytes=20")), refused: "min-file-size-bytes"},
		{name: "ratio above one", sql: rewriteData(options("delete-ratio-threshold=1.5")), refused: "delete-ratio-threshold"},
		{name: "no commits", sql: rewriteData(options("partial-progress.enabled=true", "partial-progress.max-commits=0")), refused: "max-commits"},
		{name: "unknown table", sql: "CALL system.rewrite_data_files('db.nope')", refused: "nope"},
		{name: "no table", sql: "CALL system.rewrite_data_files()", refused: "table"},
		{name: "unknown parameter", sql: rewriteData("colour => 'red'"), refused: "colour"},
		{name: "parameter twice", sql: rewriteData("where => 'id = 1'", "where => 'id = 2'"), refused: "where"},
		{name: "positional after named", sql: rewriteData("'binpack'"), refused: "positional"},
		{name: "unknown procedure", sql: call("rewrite_files"), refused: "rewrite_files"},
	})
}

func deleteFilesLeave(f facets) []difference { return differ("Delete files of rewritten files", f) }

func TestTwinsBinpackWithDeletes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)")
		tb.fill("id, if(id % 2 = 0, 'a', 'b')", 2, 20)
		tb.spark("DELETE FROM $t WHERE id IN (0, 2, 4, 6, 21)") // 40% of a file in a, and 10% of one in b
		var threshold, dangling []difference                    // Spark does drop a data file's vector.
		// The DELETE has put both vectors into one file.
		ratio := differ("Shared Puffin files", facets{"added delete files": {"", "vector 0/p=b@3 of 1"}, "removed delete files": {"vector 0/p=a@3", "vector 0/p=a@3, vector 0/p=b@3"}})
		equality := slices.Concat(
			deleteFilesLeave(facets{"removed delete files": {"vector 0/p=b@3", "equality 0/p=b@4, vector 0/p=a@3, vector 0/p=b@3"}, "removed_delete_files_count": {"1", "2"}}),
			differ("Shared Puffin files", facets{"added delete files": {"", "vector 0/p=a@3 of 4"}}))
		if version == 2 {
			ratio = deleteFilesLeave(facets{"removed delete files": {"", "position 0/p=a@3"}, "removed_delete_files_count": {"0", "1"}})
			threshold = deleteFilesLeave(facets{"removed delete files": {"", "position 0/p=a@3, position 0/p=b@3"}, "removed_delete_files_count": {"0", "2"}})
			dangling = deleteFilesLeave(facets{"commits": {"replace on s3, replace on new", "replace on s3"}, "history": {"s1, s2, s3, new, new", "s1, s2, s3, new"}})
			equality = deleteFilesLeave(facets{"removed delete files": {"", "equality 0/p=b@4, position 0/p=b@3"}, "removed_delete_files_count": {"0", "2"}})
		}
		twins(t, tb, []twinCase{
			{name: "delete ratio", sql: rewriteData(), differs: ratio},
			{name: "higher ratio", sql: rewriteData(options("delete-ratio-threshold=0.5")), idle: true},
			{name: "delete-file-threshold", sql: rewriteData(options("delete-file-threshold=1", "min-file-size-bytes=0")), differs: threshold},
			{name: "remove-dangling-deletes", sql: rewriteData(options(rewriteAll, "remove-dangling-deletes=true")), differs: dangling},
			{name: "equality deletes", prepare: func(tb *table) { tb.deleteKeys("SELECT 23L AS id", 0, "b") },
				sql: rewriteData(`where => 'p = "b"'`, options("delete-file-threshold=2")), differs: equality},
		})
	})
}

// evolvedSpec has two files under no partitioning, four by p, and eight by p and q.
func evolvedSpec(t *testing.T, version int) *table {
	const columns = "id, string(id % 2), int(id / 2) % 2"
	tb := createTable(t, version, "(id bigint, p string, q int)", "commit.manifest-merge.enabled=false")
	for i, field := range []string{"", "p", "q"} {
		if field != "" {
			tb.spark("ALTER TABLE $t ADD PARTITION FIELD " + field)
		}
		tb.insert(columns, i*16, i*16+8)
		tb.insert(columns, i*16+8, i*16+16)
	}
	return tb
}

func TestTwinsEvolvedSpec(t *testing.T) {
	t.Parallel()
	manifests := func(args ...string) string { return call("rewrite_manifests", args...) }
	twins(t, evolvedSpec(t, 3), []twinCase{
		{name: "old specs share a group", sql: rewriteData()},
		{name: "everything", sql: rewriteData(options(rewriteAll))},
		{name: "output-spec-id", sql: rewriteData(options(rewriteAll, "output-spec-id=1"))},
		{name: "where", sql: rewriteData(`where => 'p = "1" AND id >= 16'`, options("min-input-files=2"))},

		{name: "manifests", sql: manifests()},
		{name: "manifests of an old spec", sql: manifests("spec_id => 1", "use_caching => true")},
		{name: "manifests of no partitioning", sql: "CALL system.rewrite_manifests('$t', false, 0)"},
		{name: "manifests with vectors", setup: []string{"DELETE FROM $t WHERE id = 32", "DELETE FROM $t WHERE id = 41"}, sql: manifests()},
		{name: "one manifest", setup: []string{manifests()}, sql: manifests(), idle: true},
		{name: "manifests sorted", sql: manifests("sort_by => array('q', 'p')")},
		{name: "manifests of a target size", setup: []string{set("commit.manifest.target-size-bytes=10000")}, sql: manifests("sort_by => array('q')"),
			probe: "SELECT to_json(partition_summaries) FROM $t.manifests WHERE partition_spec_id = 2 ORDER BY 1"},
		{name: "manifests of an unknown spec", sql: manifests("spec_id => 9"), refused: "9"},
		{name: "manifests by an unknown field", sql: manifests("sort_by => array('id')"), refused: "id"},
		{name: "manifests by no field", sql: manifests("sort_by => array()"), refused: "sort_by"},
	})
}

func TestTwinsVersion1(t *testing.T) {
	t.Parallel()
	twins(t, evolvedSpec(t, 1), []twinCase{
		{name: "data files", sql: rewriteData(options("min-input-files=2"))},
		{name: "manifests", sql: call("rewrite_manifests")},
		{name: "expiry", setup: []string{rewriteData()}, sql: expireAll},
		{name: "rollback", sql: call("rollback_to_snapshot", "snapshot_id => $s2")},
	})
}

func TestTwinsPositionDeletes(t *testing.T) {
	t.Parallel()
	// Each partition has two data files. Five delete files in a and two in b serve both of them.
	tb := createTable(t, 2, "(id bigint, p string) PARTITIONED BY (p)", sharedDeletes)
	tb.fill("id, if(id % 2 = 0, 'a', 'b')", 2, 20)
	for _, ids := range []string{"0, 1", "2, 3", "4", "6", "8"} {
		tb.spark("DELETE FROM $t WHERE id % 20 IN (" + ids + ")")
	}
	positions := func(args ...string) string { return call("rewrite_position_delete_files", args...) }
	byFile := set("write.delete.granularity=file")
	upgrade := set("format-version=3")
	twins(t, tb, []twinCase{
		{name: "by partition", sql: positions()},
		{name: "by file", setup: []string{byFile}, sql: positions()},
		{name: "min-input-files", sql: positions(options("min-input-files=2"))},
		{name: "sizes are fine", sql: positions(options("min-file-size-bytes=1")), idle: true},
		{name: "files in a group", sql: positions(options("max-file-group-input-files=1", rewriteAll))},
		{name: "where", sql: positions(`where => 'p = "b"'`, options(rewriteAll))},
		{name: "partial progress", sql: positions(options(rewriteAll, "partial-progress.enabled=true", "rewrite-job-order=files-asc"))},
		{name: "some rows dangle", setup: []string{rewriteData("where => 'id < 20'", options(rewriteAll))}, sql: positions(options(rewriteAll))},
		{name: "all rows dangle", setup: []string{rewriteData(`where => 'p = "a"'`, options(rewriteAll))}, sql: positions()},
		{name: "equality deletes stay", prepare: func(tb *table) { tb.deleteKeys("SELECT 10L AS id", 0, "a") }, sql: positions(options(rewriteAll))},
		{name: "one file per data file", setup: []string{byFile, positions()}, sql: positions(`where => 'p = "a"'`, options("min-input-files=2")), idle: true,
			differs: differ("One delete file for each data file", facets{
				"removed delete files":         {"position 0/p=a@7#1, position 0/p=a@7#2", ""},
				"added delete files":           {"position 0/p=a@7 of 5, position 0/p=a@7 of 5", ""},
				"rewritten_delete_files_count": {"2", "0"},
				"added_delete_files_count":     {"2", "0"},
				"commits":                      {"replace on s8", ""},
				"history":                      {"s1, s2, s3, s4, s5, s6, s7, s8, new", "s1, s2, s3, s4, s5, s6, s7, s8"},
				"refs":                         {"main branch at new", "main branch at s8"},
			})},
		{name: "upgraded", setup: []string{upgrade, "INSERT INTO $t VALUES (100, 'c')"}, sql: positions(options(rewriteAll))},
		{name: "just upgraded", setup: []string{upgrade}, sql: positions()},
		{name: "only vectors", setup: []string{upgrade, positions(options(rewriteAll))}, sql: positions(options(rewriteAll)), idle: true},
		{name: "vectors and files", setup: []string{upgrade, positions()}, sql: positions(options(rewriteAll)),
			differs: differ("Deletion vectors", facets{
				"removed delete files":         {"position 0/p=b@3, position 0/p=b@4, vector 0/p=a@7#1, vector 0/p=a@7#2", "position 0/p=b@3, position 0/p=b@4"},
				"added delete files":           {"vector 0/p=a@7 of 5, vector 0/p=a@7 of 5, vector 0/p=b@4 of 2, vector 0/p=b@4 of 2", "vector 0/p=b@4 of 2, vector 0/p=b@4 of 2"},
				"rewritten_delete_files_count": {"4", "2"},
				"added_delete_files_count":     {"4", "2"},
			})},
		{name: "delete manifests", sql: call("rewrite_manifests")},
		{name: "option of data files", sql: positions(options("delete-file-threshold=1")), refused: "delete-file-threshold"},
		{name: "unknown column", sql: positions("where => 'nope = 1'"), refused: "nope"},
	})
}

func TestTwinsEmptyTable(t *testing.T) {
	t.Parallel()
	twins(t, createTable(t, 2, "(id bigint)"), []twinCase{
		{name: "data files", sql: rewriteData(), idle: true},
		{name: "unknown option", sql: rewriteData(options("no-such=1")), refused: "no-such", differs: onlySparkAccepts("Options on an empty table")},
		{name: "position deletes", sql: call("rewrite_position_delete_files"), idle: true},
		{name: "manifests", sql: call("rewrite_manifests"), idle: true},
		{name: "expiry", sql: expireAll, idle: true},
		{name: "ancestors", sql: call("ancestors_of"), idle: true, differs: differ("Ancestors of an empty table", facets{"outcome": {"refused", "done"}})},
		{name: "rollback", sql: call("rollback_to_snapshot", "snapshot_id => 1"), refused: "no snapshot 1"},
	})
}
