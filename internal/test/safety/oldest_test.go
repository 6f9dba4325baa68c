package safety

import (
	"bytes"
	"os"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
)

// mergeOverlookingZero merges a table's manifests as earlier releases of PyIceberg and iceberg-go do. They take the
// sequence number 0 of files from version 1 for none, and so give the new manifests a minimum that is too high.
func mergeOverlookingZero(t *testing.T, tbl *testkit.Table, minimum int64) {
	tbl.Call("rewrite_manifests", nil)
	s := tbl.Metadata().CurrentSnapshot()
	list, err := s.Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	for i, m := range list {
		if m.MinSequenceNum() > 0 {
			continue
		}
		require.Equal(t, s.SnapshotID, m.SnapshotID())
		list[i] = iceberg.NewManifestFile(2, m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
			SequenceNum(m.SequenceNum(), minimum).
			ExistingFiles(m.ExistingDataFiles()).
			ExistingRows(m.ExistingRows()).
			Partitions(m.Partitions()).
			Build()
	}

	var out bytes.Buffer
	require.NoError(t, iceberg.WriteManifestList(2, &out, s.SnapshotID, s.ParentSnapshotID, &s.SequenceNumber, 0, list))
	require.NoError(t, os.WriteFile(s.ManifestList, out.Bytes(), 0o666))
}

// requireLive checks the rows as Sinter reads them, which is by the sequence numbers of the entries, as in Java.
func requireLive(t *testing.T, tbl *testkit.Table, want ...int64) {
	t.Helper()
	var live []int64
	for _, p := range tbl.Places() {
		live = append(live, p.Row.ID())
	}
	require.ElementsMatch(t, want, live)
}

func TestAGlobalDeleteStaysForFilesOlderThanTheirManifestSays(t *testing.T) {
	// PyIceberg records the number of the merging commit, and iceberg-go the lowest above 0.
	for writer, minimum := range map[string]int64{"PyIceberg": 3, "iceberg-go": 2} {
		t.Run(writer, func(t *testing.T) {
			tbl := testkit.New(t).Create("t", 1)
			tbl.Repartition(iceberg.PartitionField{
				SourceIDs: []int{testkit.PartField},
				FieldID:   1000,
				Name:      "part",
				Transform: iceberg.IdentityTransform{},
			})
			tbl.Insert("a", 1, 2)
			tbl.Insert("b", 3, 4)
			tbl.Set("format-version", "2")
			tbl.DeleteKeys(nil, 1, 3)
			tbl.Insert("a", 5)
			mergeOverlookingZero(t, tbl, minimum)
			requireLive(t, tbl, 2, 4, 5)

			tbl.Compact("full", "part = 'a'")
			requireLive(t, tbl, 2, 4, 5)
		})
	}
}

func TestAPositionDeleteStaysForAFileOlderThanItsManifestSays(t *testing.T) {
	tbl := testkit.New(t).Create("t", 1)
	tbl.Set("sinter.compaction.full.small-file-bytes", "1")
	tbl.Insert("a", 1, 2)
	tbl.Insert("a", 3)
	tbl.Set("format-version", "2")
	tbl.Delete(1)
	mergeOverlookingZero(t, tbl, 2)
	requireLive(t, tbl, 2, 3)

	// Each file is a part of its own, so the one with the delete file has to look for its data file.
	_, err := tbl.TryCompact(intercept.WithListBytes(testkit.Quick(), 1), "full", "")
	require.NoError(t, err)
	requireLive(t, tbl, 2, 3)
}
