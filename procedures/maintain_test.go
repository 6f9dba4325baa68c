package procedures_test

import (
	"fmt"
	"strconv"
	"testing"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func manifestCount(t *testing.T, tbl *testkit.Table) int {
	manifests, err := tbl.Metadata().CurrentSnapshot().Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	return len(manifests)
}

func TestCommitsMergeManifests(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		tbl := testkit.New(t).Create("t", version)
		tbl.Set("commit.manifest.min-count-to-merge", "4")
		var (
			counts []int
			rows   []testkit.Row
		)
		for id := range int64(8) {
			tbl.Insert("a", id)
			counts = append(counts, manifestCount(t, tbl))
			now := tbl.Rows()
			require.Equal(t, fmt.Sprint(rows), fmt.Sprint(now[:id]), "earlier rows and their lineage")
			rows = now
		}
		require.Equal(t, []int{1, 2, 3, 1, 2, 3, 1, 2}, counts)
		tbl.Set("commit.manifest-merge.enabled", "false")
		tbl.Insert("a", 8)
		tbl.Insert("a", 9)
		require.Equal(t, 4, manifestCount(t, tbl))
	}
}

func TestRewriteManifests(t *testing.T) {
	tbl := messy(t, 3)
	var rows []testkit.Row
	r, err := tbl.TryCall(testkit.Racing(func() {
		tbl.Insert("c", 100)
	}, func() {
		tbl.AsRival().Compact("major", "id = 13")
		rows = tbl.Rows()
	}), "rewrite_manifests", procedures.Args{"sort_by": []string{"part"}})
	require.NoError(t, err)
	require.Contains(t, r.Message, "other commits had replaced")
	require.Equal(t, rows, tbl.Rows())
	require.Empty(t, tbl.Strays())

	before := manifestCount(t, tbl)
	require.Equal(t, [][]any{{int32(before), int32(2)}}, tbl.Call("rewrite_manifests", nil).Rows)
	require.Equal(t, rows, tbl.Rows())
	require.Contains(t, tbl.Call("rewrite_manifests", nil).Message, "Nothing to do")
	refuses(t, tbl, "rewrite_manifests", procedures.Args{"sort_by": []string{"id"}}, "are: part")
	refuses(t, tbl, "rewrite_manifests", procedures.Args{"spec_id": int32(5)}, "no partition spec 5")
}

func TestRewritePositionDeletes(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1, 2, 3, 4)
	tbl.Insert("a", 5, 6, 7, 8)
	tbl.DeleteShared(1, 5)
	tbl.Delete(2)
	tbl.Delete(6)
	tbl.DeleteKeys(nil, 3)
	rewrites := func(files, into int32, options ...string) {
		t.Helper()
		r := tbl.Call("rewrite_position_delete_files", testkit.Options(append(options, "min-input-files", "2")...))
		require.Equal(t, []any{files, into}, r.Rows[0][:2], r.Message)
		tbl.RequireIDs(4, 7, 8)
	}
	restore := tbl.Checkpoint()
	rewrites(3, 2)
	rewrites(0, 0)
	tbl.Set("write.delete.granularity", "partition")
	rewrites(2, 1)
	rewrites(0, 0)

	restore()
	tbl.Set("format-version", "3")
	rewrites(3, 2, "max-file-group-input-files", "2")
	require.Equal(t, storage.DeletionVector, tbl.DataFileOf(7).PositionDeletes[0].Kind)
	rewrites(0, 0)
}

func TestMaintain(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("heavy", span(0, 5000)...)
	tbl.Insert("light", span(10000, 5000)...)
	tbl.Insert("small", 20000)
	tbl.Insert("small", 20001)
	for id := range int64(10) {
		tbl.Insert(strconv.FormatInt(id, 10), 30000+id)
	}
	tbl.Delete(span(0, 1500)...)
	tbl.Delete(10000)
	tbl.Delete(10001)
	tbl.Set("sinter.compaction.full.small-file-bytes", "2000")
	tbl.Set("history.expire.max-snapshot-age-ms", "0")
	rows := tbl.Rows()
	head := tbl.Head()

	plan, err := tbl.PlanCall(t.Context(), "maintain", nil)
	require.NoError(t, err)
	explained := plan.Explain().Rows
	r, err := plan.Run(t.Context())
	require.NoError(t, err)
	for i, want := range [][]any{
		{"full", int32(2), "Replaced 2 data files"},
		{"major", int32(2), "Replaced 1 data file and 1 delete file"},
		{"minor", int32(2), "Replaced 2 delete files"},
		{"manifests", int32(11), "Replaced 11 manifests with 1"},
		{"expire", int32(16), "Expired 16 snapshots and deleted 16 files"},
	} {
		require.Equal(t, explained[i], r.Rows[i][:5])
		require.Equal(t, []any{want[0], "run", want[1]}, r.Rows[i][:3])
		require.Contains(t, r.Rows[i][5], want[2])
	}
	require.Equal(t, rows, tbl.Rows())
	require.NotNil(t, tbl.Metadata().SnapshotByID(head), "running queries keep their snapshot")

	tbl.Set("gc.enabled", "false")
	r = tbl.Call("maintain", nil)
	require.Equal(t, "Ran 0 of 5 steps", r.Message)
	require.Contains(t, r.Rows[4][4], "gc.enabled")
}

func TestRewriteManifestsOvertakenByAnUpgrade(t *testing.T) {
	tbl := messy(t, 1)
	rows := tbl.Rows()
	_, err := tbl.TryCall(testkit.Racing(func() { tbl.Set("format-version", "2") }), "rewrite_manifests", nil)
	require.NoError(t, err)
	require.Equal(t, rows, tbl.Rows())
	tbl.RequireWhole(true)
}
