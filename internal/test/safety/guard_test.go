package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// importable writes a folder of three Parquet files that no table has.
func importable(t *testing.T) (dir string) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	dir = t.TempDir()
	for id := range int64(3) {
		require.NoError(t, parquet.WriteFile(filepath.Join(dir, fmt.Sprint(id, ".parquet")), []row{{id}}))
	}
	return dir
}

func importInto(tbl *testkit.Table, dir string) *testkit.Table {
	tbl.Call("add_files", procedures.Args{"source_table": "`parquet`.`" + dir + "`"})
	return tbl
}

func filesIn(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	require.NoError(t, err)
	return files
}

// expirable returns a table in which every kind of cleanup has something to delete.
func expirable(t *testing.T) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Set("history.expire.max-snapshot-age-ms", "0")
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Compact("full", "")
	tbl.Litter(tbl.Metadata().Location(), "data", "orphan")
	return tbl
}

// requireNoCleanup requires that everything which deletes files refuses, and gives a reason.
func requireNoCleanup(t *testing.T, tbl *testkit.Table, reason string) {
	t.Helper()
	tbl.Age()
	before := tbl.OnDisk()
	for _, name := range []string{"expire_snapshots", "remove_orphan_files"} {
		_, err := tbl.TryCall(t.Context(), name, nil)
		require.ErrorIs(t, err, storage.ErrRefused, name)
		require.ErrorContains(t, err, reason, name)
	}
	maintained, err := tbl.TryCall(procedures.AsRoot(t.Context()), "maintain", nil)
	require.NoError(t, err)
	require.Contains(t, maintained.Rows[len(maintained.Rows)-1][4], reason)
	_, err = tbl.Load().RemoveOldMetadata(t.Context(), 1)
	require.ErrorContains(t, err, reason)
	_, err = tbl.Load().Purge(t.Context())
	require.ErrorContains(t, err, reason)
	require.Equal(t, before, tbl.OnDisk())
}

func TestExpiryLeavesImportedFiles(t *testing.T) {
	for _, procedure := range []string{"expire_snapshots", "maintain"} {
		w := testkit.New(t)
		dir := importable(t)
		first := importInto(w.Create("first", 2), dir)
		second := importInto(w.Create("second", 2), dir)
		first.Set("history.expire.max-snapshot-age-ms", "0")
		first.Compact("full", "")

		result := first.Call(procedure, nil)
		require.Contains(t, fmt.Sprint(result.Message, result.Rows), "leaving 3 imported files")
		require.Len(t, first.Metadata().Snapshots(), 1)
		require.Len(t, filesIn(t, dir), 3)
		require.Len(t, second.Places(), 3)
	}
}

func TestExpiryLeavesFilesBehindALink(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	dir := importable(t)
	link := filepath.Join(tbl.Metadata().Location(), "linked")
	require.NoError(t, os.Symlink(dir, link))
	importInto(tbl, link).Compact("full", "")
	tbl.Call("expire_snapshots", testkit.AllHistory())
	require.Len(t, filesIn(t, dir), 3)
}

func TestExpirySparesAnImportFromASharedWritePath(t *testing.T) {
	for _, hashed := range []string{"true", "false"} {
		w := testkit.New(t)
		dir := importable(t)
		first := importInto(w.Create("first", 2), dir)
		second := importInto(w.Create("second", 2), dir)
		first.Set("write.data.path", filepath.Dir(dir))
		first.Set("write.object-storage.enabled", hashed)
		first.Compact("full", "")
		result, err := first.TryCall(t.Context(), "expire_snapshots", testkit.AllHistory())
		require.Regexp(t, "leaving 3 imported files|db.second also uses", fmt.Sprint(result.Message, err))
		require.Len(t, second.Places(), 3)
	}
}

func TestDeleteImported(t *testing.T) {
	w := testkit.New(t)
	dir := importable(t)
	first := importInto(w.Create("first", 2), dir)
	second := importInto(w.Create("second", 2), dir)
	first.Compact("full", "")
	args := testkit.AllHistory()
	args["delete_imported"] = true

	_, err := first.TryCall(t.Context(), "expire_snapshots", args)
	require.ErrorContains(t, err, "db.second also uses")
	require.NoError(t, w.Rival.DropTable(t.Context(), second.Name))

	log := w.Litter(filepath.Dir(dir), "_delta_log", "0.json")
	_, err = first.TryCall(t.Context(), "expire_snapshots", args)
	require.ErrorContains(t, err, "Delta Lake")
	require.Len(t, filesIn(t, dir), 3)
	require.NoError(t, os.Remove(log))

	require.Equal(t, int64(3), first.Call("expire_snapshots", args).Rows[0][0])
	require.Empty(t, filesIn(t, dir))
}

func TestExpiryDeletesUnderTheWritePaths(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	data := t.TempDir()
	tbl.Set("write.data.path", data)
	tbl.Set("write.metadata.path", t.TempDir())
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Compact("full", "")
	require.NotContains(t, tbl.Call("expire_snapshots", testkit.AllHistory()).Message, "imported")
	require.Len(t, filesIn(t, data), 1)
}

// Spark's register_table gives a table a second name without a word.
func TestNoCleanupUnderASecondName(t *testing.T) {
	for name, moved := range map[string]bool{"beside it": false, "moved on": true} {
		t.Run(name, func(t *testing.T) {
			tbl := expirable(t)
			tbl.EnterAgainAs("backup")
			if moved {
				tbl.Table("backup").Update(table.NewSetLocationUpdate(t.TempDir()))
			}
			requireNoCleanup(t, tbl, "db.backup")

			before := tbl.OnDisk()
			tbl.Set("write.metadata.previous-versions-max", "1")
			tbl.Set("write.metadata.delete-after-commit.enabled", "true")
			tbl.Insert("a", 3)
			require.Subset(t, tbl.OnDisk(), before, "a commit deleted metadata that the other name needs")
		})
	}
}

func TestLookingForASecondNameReadsEachTableOnce(t *testing.T) {
	tbl := expirable(t)
	const others = 20
	for i := range others {
		tbl.Create(fmt.Sprint("other", i), 2)
	}
	for _, want := range []int64{others, 0} {
		var calls atomic.Int64
		ctx := intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
			if strings.Contains(name, "/other") && op == intercept.Open {
				calls.Add(1)
			}
			return do()
		})
		_, err := tbl.PlanCall(ctx, "expire_snapshots", nil)
		require.NoError(t, err)
		require.Equal(t, want, calls.Load())
	}
}

func TestNoCleanupInAnotherFormatsFolder(t *testing.T) {
	for file, format := range map[string]string{
		"_delta_log/00000000000000000000.json":      "Delta Lake",
		"data/_delta_log/00000000000000000000.json": "Delta Lake",
		".hoodie/hoodie.properties":                 "Hudi",
		"schema/schema-0":                           "Paimon",
	} {
		tbl := expirable(t)
		tbl.Litter(tbl.Metadata().Location(), file)
		requireNoCleanup(t, tbl, format)
	}
}

func TestOrphanRemovalFindsAnotherFormatAboveAndBelow(t *testing.T) {
	tbl := expirable(t)
	deleteFile := t.TempDir()
	tbl.Litter(deleteFile, "_delta_log", "0.json")
	part := filepath.Dir(tbl.Litter(deleteFile, "day=1", "live.parquet"))
	_, err := tbl.TryCall(t.Context(), "remove_orphan_files", procedures.Args{"location": part})
	require.ErrorContains(t, err, "Delta Lake")

	tbl.Litter(tbl.Metadata().Location(), "data", "nested", ".hoodie", "hoodie.properties")
	_, err = tbl.TryCall(t.Context(), "remove_orphan_files", nil)
	require.ErrorContains(t, err, "Hudi")
}

func TestNoCleanupOfATableFromNessie(t *testing.T) {
	tbl := expirable(t)
	tbl.Set("nessie.commit.id", "2e1cfa82")
	requireNoCleanup(t, tbl, "nessie-gc")
}

func TestOrphanRemovalSparesAFormerTenantOfADirectory(t *testing.T) {
	w := testkit.New(t)
	shared := filepath.Join(w.Dir, "shared")
	former := w.Create("former", 2)
	former.Set("write.data.path", shared)
	former.Insert("a", 1)
	require.NoError(t, former.Load().SetProperties(t.Context(), nil, []string{"write.data.path"}))
	w.Age()
	_, err := w.Create("t", 2).TryCall(t.Context(), "remove_orphan_files", procedures.Args{"location": shared})
	require.ErrorContains(t, err, "db.former also uses")
	former.RequireIDs(1)
}
