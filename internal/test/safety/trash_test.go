package safety

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

const day = 24 * time.Hour

// removeOrphansIn runs the procedure as it would run after some time.
func removeOrphansIn(t *testing.T, tbl *testkit.Table, later time.Duration) procedures.Result {
	p, err := procedures.Builtin().Lookup("remove_orphan_files")
	require.NoError(t, err)
	env := tbl.Env()
	env.Now = time.Now().Add(later)
	plan, err := procedures.Request{Procedure: p, Args: procedures.Args{"table": "t"}}.Plan(t.Context(), env)
	require.NoError(t, err)
	r, err := plan.Run(t.Context())
	require.NoError(t, err)
	return r
}

func withTrash(t *testing.T) (tbl *testkit.Table, dir string) {
	tbl = testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Set("sinter.cleanup.trash-days", "7")
	return tbl, tbl.Metadata().Location()
}

func TestTrashUndoesOrphanRemoval(t *testing.T) {
	tbl, dir := withTrash(t)
	orphan := tbl.Litter(dir, "data", "p=1%2F2", "an orphan")
	outside := tbl.Litter(tbl.Dir, "elsewhere", "file")
	sidecar := tbl.Litter(dir, "data", "p=1%2F2", ".an orphan.crc")
	tbl.Age()
	before := tbl.OnDisk()

	require.Equal(t, "Moved 1 orphan file (6 B) to the trash for 7 days", tbl.Call("remove_orphan_files", nil).Message)
	tbl.Call("remove_orphan_files", procedures.Args{"location": filepath.Dir(outside)})
	for _, gone := range []string{orphan, sidecar, outside} {
		require.NoFileExists(t, gone)
	}
	tbl.Age()
	require.Empty(t, tbl.Call("remove_orphan_files", nil).Rows, "no listing selects the trash")
	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", procedures.Args{"location": dir + "/.sinter-trash"})
	require.ErrorIs(t, err, storage.ErrRefused)

	require.Empty(t, tbl.Call("restore_files", procedures.Args{"removed_since": time.Now().Add(time.Minute)}).Rows)
	require.ElementsMatch(t, [][]any{{"file:" + orphan}, {"file:" + outside}}, tbl.Call("restore_files", nil).Rows)
	require.Equal(t, before, tbl.OnDisk())
	require.Empty(t, tbl.Call("remove_orphan_files", nil).Rows, "a restored file is fresh")
	require.Contains(t, tbl.Call("restore_files", nil).Message, "the trash is empty")
}

func TestRestoreNeverOverwrites(t *testing.T) {
	tbl, dir := withTrash(t)
	path := filepath.Join(dir, "file")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o666)) }
	holds := func(text string) {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, text, string(got))
	}
	write("older")
	removeOrphansIn(t, tbl, 4*day)
	write("newer")
	removeOrphansIn(t, tbl, 5*day)

	plan, err := tbl.PlanCall(t.Context(), "restore_files", nil)
	require.NoError(t, err)
	write("written meanwhile")
	r, err := plan.Run(t.Context())
	require.NoError(t, err)
	require.Equal(t, "Restored 0 of 2 files", r.Message)
	holds("written meanwhile")

	require.NoError(t, os.Remove(path))
	require.Len(t, tbl.Call("restore_files", nil).Warnings, 1)
	holds("newer")
}

func TestResultsListOnlyTheFilesThatMoved(t *testing.T) {
	tbl, dir := withTrash(t)
	a := tbl.Litter(dir, "a")
	stuck := tbl.Litter(dir, "stuck")
	taken := tbl.Litter(dir, "taken")
	z := tbl.Litter(dir, "z")
	tbl.Age()

	plan, err := tbl.PlanCall(t.Context(), "remove_orphan_files", nil)
	require.NoError(t, err)
	r, err := plan.Run(testkit.Before(intercept.Move, func(name string) error {
		if name == stuck {
			return os.ErrPermission
		}
		return nil
	}))
	require.NoError(t, err)
	require.Equal(t, [][]any{{"file:" + a}, {"file:" + taken}, {"file:" + z}}, tbl.AllRows(r))

	tbl.Litter(dir, "taken")
	require.Equal(t, [][]any{{"file:" + a}, {"file:" + z}}, tbl.Call("restore_files", nil).Rows)
}

func TestTrashAgesFromTheMove(t *testing.T) {
	tbl, dir := withTrash(t)
	tbl.Litter(dir, "orphan")
	tbl.Age()
	removeOrphansIn(t, tbl, 0)
	require.NoError(t, tbl.Load().SetProperties(t.Context(), nil, []string{"sinter.cleanup.trash-days"}))
	require.NotContains(t, removeOrphansIn(t, tbl, 7*day-time.Hour).Message, "purged")
	tbl.Set("sinter.cleanup.trash-days", "9")
	require.NotContains(t, removeOrphansIn(t, tbl, 8*day).Message, "purged")
	require.Contains(t, removeOrphansIn(t, tbl, 9*day).Message, "purged 1 file")
	left, err := os.ReadDir(filepath.Join(dir, ".sinter-trash"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestTrashKeepsAFileThatTheTableTurnsOutToNeed(t *testing.T) {
	tbl, dir := withTrash(t)
	source := tbl.DataFileOf(1).Path
	late := filepath.Join(dir, "data", "late.parquet")
	require.NoError(t, os.Link(source, late))
	removeOrphansIn(t, tbl, 4*day)
	addDataFile(t, tbl, source, late)

	require.Contains(t, removeOrphansIn(t, tbl, 100*day).Warnings[0], "restore_files")
	tbl.Call("restore_files", nil)
	tbl.RequireIDs(1, 1)
}

func TestOrphansGoToTheTrashByDefault(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	orphan := tbl.Litter(tbl.Metadata().Location(), "orphan")
	require.Contains(t, removeOrphansIn(t, tbl, 4*day).Message, "to the trash for 7 days")
	tbl.Call("restore_files", nil)
	require.FileExists(t, orphan)

	tbl.Age()
	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", procedures.Args{"trash_days": int32(-1)})
	require.ErrorIs(t, err, storage.ErrInvalid)
	require.Contains(t, tbl.Call("remove_orphan_files", procedures.Args{"trash_days": int32(0)}).Message, "Deleted 1 orphan file")
	require.Contains(t, tbl.Call("restore_files", nil).Message, "the trash is empty")
}

// The layout is that of the first release, spelt out so that it cannot change with the code.
func TestTrashOfTheFirstReleaseKeepsItsDays(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	dir := tbl.Metadata().Location()
	removed := time.Now().Add(-30 * day).UTC().Format("20060102T150405Z")
	tbl.Litter(dir, ".sinter-trash", removed+"-90d-1a2b3c4d", "in", "data", "kept.parquet")
	tbl.Litter(dir, ".sinter-trash", removed+"-7d-5e6f7a8b", "in", "data", "due.parquet")
	tbl.Set("sinter.cleanup.trash-days", "1")

	require.Contains(t, removeOrphansIn(t, tbl, 0).Message, "purged 1 file")
	require.Equal(t, [][]any{{"file:" + filepath.Join(dir, "data", "kept.parquet")}}, tbl.Call("restore_files", nil).Rows)
}
