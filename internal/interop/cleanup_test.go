//go:build interop

package interop

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/peers"
)

const removeOrphans = "CALL system.remove_orphan_files(table => '$t')"

// plant writes files that no metadata names.
func (tb *table) plant(names ...string) {
	tb.t.Helper()
	for _, name := range names {
		file := filepath.Join(tb.dir(), name)
		require.NoError(tb.t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(tb.t, os.WriteFile(file, []byte("stray"), 0o644))
	}
}

// age makes all the table's files old enough to be taken for orphans.
func (tb *table) age() {
	tb.t.Helper()
	old := time.Now().AddDate(0, 0, -10)
	for _, name := range tb.onDisk() {
		require.NoError(tb.t, os.Chtimes(filepath.Join(tb.dir(), name), old, old))
	}
}

// dataOnDisk lists the data and delete files, live or dead, and their sidecars.
func (tb *table) dataOnDisk() []string {
	tb.t.Helper()
	return slices.DeleteFunc(tb.onDisk(), func(name string) bool { return !strings.HasPrefix(name, "data/") })
}

// An effect is all that can be seen of a cleanup.
type effect struct {
	Result             peers.Result
	Deleted            []string
	Snapshots, RefList []string
}

// cleanLikeSpark runs a call in each engine from the same start, and requires the same effect.
func (j *judge) cleanLikeSpark(call string) effect {
	j.t.Helper()
	restore, before := j.checkpoint(), j.onDisk()
	observe := func(result peers.Result) effect {
		for _, row := range result.Rows {
			row[0] = strings.TrimPrefix(row[0], "file:") // Hadoop's listing adds the scheme.
		}
		slices.SortFunc(result.Rows, slices.Compare)
		if len(result.Rows) == 0 { // The client prints no header then.
			result = peers.Result{}
		}
		return effect{result, without(before, j.onDisk()),
			j.values("SELECT snapshot_id FROM $t.snapshots"), j.values("SELECT name FROM $t.refs")}
	}
	want := observe(j.spark(call))
	restore()
	j.unchangedBy("EXPLAIN", func() { j.sinter("EXPLAIN " + call) })
	require.Equal(j.t, want, observe(j.sinter(call).Result), call)
	j.sameRowsAfter(call)
	restore()
	return want
}

// tableWithHistory has dead files of every kind: data, position deletes,
// equality deletes and statistics. It also has a tag and a branch.
func tableWithHistory(t *testing.T, version int) *table {
	const columns = "id, concat('p ', id % 2, ':%')"
	tb := createTable(t, version, "(id bigint, p string) PARTITIONED BY (p)")
	tb.insert(columns, 0, 10)
	tb.spark("ALTER TABLE $t CREATE TAG first")
	tb.insert(columns, 10, 20)
	tb.spark(
		"ALTER TABLE $t CREATE BRANCH side",
		"INSERT INTO $t.branch_side VALUES (100, 'side')",
		"CALL system.compute_table_stats('$t')")
	tb.insert(columns, 20, 30)
	tb.spark("DELETE FROM $t WHERE id % 5 = 0", "UPDATE $t SET id = -id WHERE id % 7 = 0")
	tb.deleteKeys("SELECT 3L AS id", 0, "p 1:%")
	tb.sinter(full)
	tb.insert(columns, 30, 40)
	tb.spark("DELETE FROM $t WHERE id IN (31, 32)")
	return tb
}

func TestExpireSnapshotsLikeSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		j := tableWithHistory(t, version).judge()
		require.Empty(t, j.cleanLikeSpark("CALL system.expire_snapshots('$t')").Deleted)

		counts := j.cleanLikeSpark(expireAll).Result
		require.NotContains(t, counts.Rows[0], "0", "some kind of file was not expired: %v", counts)

		j.cleanLikeSpark("CALL sinter.system.expire_snapshots('$t', TIMESTAMP '2100-01-01 00:00:00', 4)")
		fifth := j.values("SELECT CAST(committed_at AS string) FROM $t.snapshots")[4]
		j.cleanLikeSpark("CALL system.expire_snapshots(older_than => TIMESTAMP '" + fifth + "', table => '$t')")

		j.spark("ALTER TABLE $t DROP TAG first", "ALTER TABLE $t DROP BRANCH side")
		require.Len(t, j.cleanLikeSpark(expireAll).Snapshots, 1)
	})
}

func TestRemoveOrphanFilesLikeSpark(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		j := tableWithHistory(t, version).judge()
		j.spark("ALTER TABLE $t SET TBLPROPERTIES ('write.metadata.previous-versions-max'='3')")
		j.plant("data/stray.parquet", "data/.stray.parquet.crc", "data/p=a b%3A/é.parquet", "metadata/stray.avro", "top",
			"data/_SUCCESS", "data/.hidden", "_temporary/0/part", ".git/config", "metadata/version-hint.text")
		j.age()
		j.plant("data/young.parquet")

		deleted := j.cleanLikeSpark(removeOrphans).Deleted
		require.Subset(t, deleted, []string{"data/stray.parquet", "data/.stray.parquet.crc", "metadata/stray.avro", "top"})
		require.Empty(t, j.cleanLikeSpark("CALL system.remove_orphan_files(table => '$t', dry_run => true)").Deleted)
		require.Empty(t, j.cleanLikeSpark("CALL system.remove_orphan_files('$t', TIMESTAMP '2001-01-01 00:00:00')").Deleted)
		j.cleanLikeSpark("CALL system.remove_orphan_files(table => '$t', location => '" + j.dir() + "/data')")
	})
}

func TestRefusesWhatSparkRefuses(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.fill("id", 2, 5)
	tb.plant("data/stray.parquet")
	tb.age()
	refused := func(call, cause string) {
		tb.unchangedBy(call, func() {
			_, err := spark.Query(t.Context(), tb.expand(call))
			require.Error(t, err, "Spark accepts %s", call)
			_, err = sinter.Query(t.Context(), tb.expand(call))
			require.Error(t, err, call)
			require.Regexp(t, `ERROR \d+ .*`+cause, err.Error())
		})
	}
	refused("CALL system.remove_orphan_files('$t', TIMESTAMP '2100-01-01 00:00:00')", "24")
	refused("CALL system.expire_snapshots(table => '$t', retain_last => 0)", "retain_last")
	refused("CALL system.rewrite_data_files(table => '$t', options => map('no-such', '1'))", "no-such")
	refused("CALL system.rewrite_data_files(table => '$t', options => map('min-input-files', '0'))", "min-input-files")
	refused("CALL system.rewrite_data_files(table => '$t', where => 'nope = 1')", "nope")
	tb.spark("ALTER TABLE $t SET TBLPROPERTIES ('gc.enabled'='false')")
	refused(expireAll, "gc.enabled")
	refused(removeOrphans, "gc.enabled")
}

// Hadoop writes .NAME.crc beside each file, and no listing ever selects it.
func TestChecksumSidecarsGoWithTheirFiles(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.fill("id", 3, 5)
	require.Len(t, tb.dataOnDisk(), 6, "Spark wrote no sidecars")
	tb.sinter(full, expireAll)
	require.Len(t, tb.dataOnDisk(), 1)
	files := tb.onDisk()
	for _, name := range files {
		if owner, ok := strings.CutSuffix(path.Base(name), ".crc"); ok {
			require.Contains(t, files, path.Join(path.Dir(name), owner[1:]))
		}
	}
}
