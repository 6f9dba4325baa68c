//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

// The metadata log goes on naming the files that a retention policy has deleted.
func TestSparkDoesWithoutOldMetadataFiles(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, p int)", "write.metadata.previous-versions-max=3")
	tb.fill("id, id % 2", 5, 2)
	j := tb.judge()

	tb.automatic("expire_snapshots", procedures.Retention{RetainLast: 2, KeepMetadataFiles: 1})

	require.Len(t, slices.DeleteFunc(tb.onDisk(), func(name string) bool { return !strings.HasSuffix(name, ".metadata.json") }), 2)
	j.sameRowsAfter("deleting old metadata files")
	require.Equal(t, 2, tb.count("$t.snapshots"))
	require.Equal(t, 4, tb.count("$t.metadata_log_entries"))
	tb.age()
	require.Empty(t, tb.values(removeOrphans))
	tb.spark(set("write.metadata.delete-after-commit.enabled=true"))
	tb.goesOnWriting()
	j = tb.judge()
	j.noFalseAlarms()
}
