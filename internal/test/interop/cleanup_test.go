//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
		if owner, ok := sidecarOf(name); ok {
			require.Contains(t, files, owner)
		}
	}
}
