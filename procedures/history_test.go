package procedures_test

import (
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

// threeCommits has the rows 1, 2 and 3, each from a snapshot of its own.
func threeCommits(t *testing.T, version int) (tbl *testkit.Table, ids [3]int64) {
	tbl = testkit.New(t).Create("t", version, testkit.ByPart)
	for i := range ids {
		tbl.Insert("a", int64(i+1))
		ids[i] = tbl.Head()
	}
	return tbl, ids
}

func refuses(t *testing.T, tbl *testkit.Table, procedure string, args procedures.Args, says string) {
	t.Helper()
	before := tbl.OnDisk()
	_, err := tbl.TryCall(t.Context(), procedure, args)
	require.ErrorContains(t, err, says)
	require.Equal(t, before, tbl.OnDisk())
}

func TestRollbackAndSetCurrent(t *testing.T) {
	tbl, ids := threeCommits(t, 2)
	tbl.Update(table.NewSetSnapshotRefUpdate("main", ids[2], table.BranchRef, 0, 0, 7))
	tbl.Tag("last", ids[2])
	first := procedures.Args{"snapshot_id": ids[0]}
	plan, err := tbl.PlanCall(t.Context(), "rollback_to_snapshot", first)
	require.NoError(t, err)
	require.Equal(t, [][]any{{"main", "move", ids[2], ids[0], "main gains 0 commits and leaves 2 behind"}}, plan.Explain().Rows)

	require.Equal(t, [][]any{{ids[2], ids[0]}}, tbl.Call("rollback_to_snapshot", first).Rows)
	tbl.RequireIDs(1)
	require.Equal(t, 7, *tbl.Metadata().Ref().MinSnapshotsToKeep)
	require.Contains(t, tbl.Call("rollback_to_snapshot", first).Message, "Nothing to do")
	refuses(t, tbl, "rollback_to_snapshot", procedures.Args{"snapshot_id": ids[1]}, "not an ancestor")
	refuses(t, tbl, "set_current_snapshot", nil, "exactly one")
	refuses(t, tbl, "set_current_snapshot", procedures.Args{"ref": "lost"}, "did you mean last?")

	tbl.Call("set_current_snapshot", procedures.Args{"ref": "last"})
	at := func(id int64) int64 { return tbl.Metadata().SnapshotByID(id).TimestampMs }
	require.Equal(t, [][]any{{ids[1], at(ids[1])}, {ids[0], at(ids[0])}}, tbl.Call("ancestors_of", procedures.Args{"snapshot_id": ids[1]}).Rows)
	refuses(t, tbl, "rollback_to_timestamp", procedures.Args{"timestamp": time.UnixMilli(at(ids[0]))}, "no ancestor")
	require.Equal(t, ids[2], tbl.Call("rollback_to_timestamp", procedures.Args{"timestamp": time.UnixMilli(at(ids[2]) + 1)}).Rows[0][1])
}

func TestFastForward(t *testing.T) {
	tbl, ids := threeCommits(t, 2)
	tbl.Branch("behind", ids[0])
	tbl.Tag("tag", ids[1])
	move := func(branch, to string) procedures.Args { return procedures.Args{"branch": branch, "to": to} }
	refuses(t, tbl, "fast_forward", move("main", "behind"), "would drop commits")
	refuses(t, tbl, "fast_forward", move("tag", "main"), "is a tag")
	require.Equal(t, [][]any{{"behind", ids[0], ids[1]}}, tbl.Call("fast_forward", move("behind", "tag")).Rows)
	require.Equal(t, [][]any{{"new", nil, ids[2]}}, tbl.Call("fast_forward", move("new", "main")).Rows)
	require.Equal(t, ids[2], tbl.Metadata().SnapshotByName("new").SnapshotID)
}

func TestCherrypick(t *testing.T) {
	for _, version := range []int{1, 2, 3} {
		tbl, ids := threeCommits(t, version)
		pick := func(id int64) procedures.Args { return procedures.Args{"snapshot_id": id} }
		tbl.Branch("main", ids[0])
		r := tbl.Call("cherrypick_snapshot", pick(ids[2]))
		require.Equal(t, [][]any{{ids[2], tbl.Head()}}, r.Rows)
		tbl.RequireIDs(1, 3)
		refuses(t, tbl, "cherrypick_snapshot", pick(ids[2]), "already picked")
		refuses(t, tbl, "cherrypick_snapshot", pick(ids[0]), "already an ancestor")

		// With the record of the pick expired, the files themselves show it.
		tbl.Tag("keep", ids[2])
		tbl.Insert("a", 4)
		tbl.Call("expire_snapshots", procedures.Args{"snapshot_ids": []int64{r.Rows[0][1].(int64)}, "only_ids": true})
		refuses(t, tbl, "cherrypick_snapshot", pick(ids[2]), "would repeat its rows")

		tbl.Branch("main", ids[0])
		require.Equal(t, [][]any{{ids[1], ids[1]}}, tbl.Call("cherrypick_snapshot", pick(ids[1])).Rows, "a fast-forward")
	}
}

func TestPickIsPlannedAgainWhenOvertaken(t *testing.T) {
	tbl, ids := threeCommits(t, 2)
	tbl.Branch("main", ids[1])
	_, err := tbl.TryCall(testkit.Racing(func() { tbl.Insert("a", 4) }), "cherrypick_snapshot", procedures.Args{"snapshot_id": ids[2]})
	require.NoError(t, err)
	tbl.RequireIDs(1, 2, 3, 4)

	tbl.Delete(1)
	deletion := tbl.Head()
	tbl.Branch("main", ids[0])
	refuses(t, tbl, "cherrypick_snapshot", procedures.Args{"snapshot_id": deletion}, "not an append")
}

func TestPublishChanges(t *testing.T) {
	tbl, _ := threeCommits(t, 2)
	before := tbl.Head()
	file := tbl.DataFile(tbl.DataFileOf(3).Path)
	stage := func(wap string) {
		tbl.Branch("main", *tbl.Metadata().SnapshotByID(before).ParentSnapshotID)
		tbl.Transact(func(tx *table.Transaction) error {
			return tx.NewRowDelta(iceberg.Properties{"wap.id": wap}).AddRows(file).Commit(t.Context())
		})
		tbl.Branch("main", *tbl.Metadata().CurrentSnapshot().ParentSnapshotID)
	}
	stage("twice")
	stage("twice")
	stage("once")
	tbl.Insert("a", 4)
	refuses(t, tbl, "publish_changes", procedures.Args{"wap_id": "never"}, "no snapshot has")
	refuses(t, tbl, "publish_changes", procedures.Args{"wap_id": "twice"}, "all have")
	tbl.Call("publish_changes", procedures.Args{"wap_id": "once"})
	require.Equal(t, "once", tbl.Metadata().CurrentSnapshot().Summary.Properties["published-wap-id"])
	tbl.RequireIDs(1, 2, 3, 4)
	refuses(t, tbl, "publish_changes", procedures.Args{"wap_id": "once"}, "already")
}

func TestRewriteOfABranchLeavesMainAlone(t *testing.T) {
	tbl, ids := threeCommits(t, 3)
	tbl.Branch("side", ids[1])
	rows := tbl.Read(ids[1])
	args := testkit.Options("rewrite-all", "true")
	args["branch"] = "side"
	require.Equal(t, int32(2), tbl.Call("rewrite_data_files", args).Rows[0][0])
	require.Equal(t, ids[2], tbl.Head())
	require.Equal(t, rows, tbl.Read(tbl.Metadata().SnapshotByName("side").SnapshotID))

	args = testkit.Options("rewrite-all", "true")
	args["table"] = "db.t.branch_side"
	require.Equal(t, int32(1), tbl.Call("rewrite_data_files", args).Rows[0][0])
	refuses(t, tbl, "rewrite_data_files", procedures.Args{"branch": "sied"}, "did you mean side?")
}

func TestOnlyIDsSaysWhetherAgeCountsToo(t *testing.T) {
	tbl, ids := threeCommits(t, 2)
	tbl.Set("history.expire.max-snapshot-age-ms", "0")
	env := tbl.Env()
	env.Now = time.Now().Add(time.Second)
	p, err := procedures.Builtin().Lookup("expire_snapshots")
	require.NoError(t, err)
	args := procedures.Args{"table": "t", "snapshot_ids": []int64{ids[1]}, "only_ids": false}
	plan, err := procedures.Request{Procedure: p, Args: args}.Plan(t.Context(), env)
	require.NoError(t, err)
	require.Contains(t, plan.Explain().Warnings[0], "the age limit takes 1 more snapshot")

	args["only_ids"] = true
	require.Empty(t, tbl.Call("expire_snapshots", args).Warnings)
	require.Len(t, tbl.Metadata().Snapshots(), 2)
	require.NotNil(t, tbl.Metadata().SnapshotByID(ids[0]))
}

func TestLookupHelps(t *testing.T) {
	_, err := procedures.Builtin().Lookup("expire_snapshot")
	require.ErrorContains(t, err, "did you mean expire_snapshots?")
	_, err = procedures.Builtin().Lookup("migrate")
	require.ErrorIs(t, err, fault.ErrUnsupported)
	require.ErrorContains(t, err, "add_files")
}
