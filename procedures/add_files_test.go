package procedures_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

type plainRow struct {
	ID int64 `parquet:"id"`
}

func writeParquet[R any](t *testing.T, path string, rows ...R) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, parquet.WriteFile(path, rows))
	return path
}

func from(dir string) procedures.Args {
	return procedures.Args{"source_table": "`parquet`.`" + dir + "`"}
}

func TestAddFiles(t *testing.T) {
	for version := 1; version <= 3; version++ {
		tbl := testkit.New(t).Create("t", version, testkit.ByPart)
		dir := t.TempDir()
		writeParquet(t, dir+"/part=a%2Fb+c%/0.parquet", plainRow{3}, plainRow{1})
		writeParquet(t, dir+"/part=a%2Fb+c%/1", plainRow{2})
		writeParquet(t, dir+"/part=__HIVE_DEFAULT_PARTITION__/0.parquet", plainRow{4})
		writeParquet(t, dir+"/part=x/old/0.parquet", plainRow{5})
		tbl.Litter(dir, "_SUCCESS")
		tbl.Litter(dir, "part=x", ".0.parquet.crc")

		args := from(dir)
		args["partition_filter"] = map[string]string{"part": "a/b+c%"}
		p, err := tbl.PlanCall(t.Context(), "add_files", args)
		require.NoError(t, err)
		require.Equal(t, []any{"add", "part=a/b+c%", int64(2)}, p.Explain().Rows[0][1:4])
		require.Zero(t, tbl.Head())
		r, err := p.Run(testkit.Quick())
		require.NoError(t, err)
		require.Equal(t, [][]any{{int64(2), int64(1)}}, r.Rows)
		require.Contains(t, r.Warnings[0], "old/0.parquet")
		require.NotEmpty(t, tbl.Metadata().NameMapping())

		_, err = tbl.TryCall(t.Context(), "add_files", from(dir))
		require.ErrorIs(t, err, fault.ErrRefused)
		args["partition_filter"] = map[string]string{"part": "__HIVE_DEFAULT_PARTITION__"}
		tbl.Call("add_files", args)
		tbl.RequireWhole(true)

		files, err := tbl.Load().Inspect("files")
		require.NoError(t, err)
		var metrics []string
		partition, _ := files.Schema.FindFieldByName("partition")
		readable, _ := files.Schema.FindFieldByName("readable_metrics")
		for row, err := range files.Scan(t.Context(), []int{readable.ID, partition.ID}) {
			require.NoError(t, err)
			columns := row[0].([]any)
			require.Equal(t, make([]any, 6), columns[2], "val is in no file")
			metrics = append(metrics, fmt.Sprint(row[1], columns[0].([]any)[1:]))
		}
		require.ElementsMatch(t, []string{"[a/b+c%] [2 0 <nil> 1 3]", "[a/b+c%] [1 0 <nil> 2 2]", "[<nil>] [1 0 <nil> 4 4]"}, metrics)

		args["check_duplicate_files"] = false
		require.Equal(t, int64(1), tbl.Call("add_files", args).Rows[0][0])
	}
}

func TestAddFilesReadsPartitionValuesOfEveryType(t *testing.T) {
	for text, typ := range map[string]iceberg.Type{
		"007": iceberg.Int32Type{}, "-1": iceberg.Int64Type{}, "true": iceberg.BooleanType{}, "2024-02-29": iceberg.DateType{},
		"1.5": iceberg.DecimalTypeOf(9, 2), "0.1": iceberg.Float32Type{}, "2024-02-29 10%3A00%3A00": iceberg.TimestampTzType{},
	} {
		tbl := testkit.New(t).Table("t")
		dir := t.TempDir()
		require.NoError(t, tbl.Rival.CreateTable(testkit.Quick(), tbl.Name, storage.Definition{
			Schema:      iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.Int64Type{}}, iceberg.NestedField{ID: 2, Name: "part", Type: typ}),
			PartitionBy: []storage.PartitionField{testkit.ByPart},
		}))
		writeParquet(t, dir+"/PART="+text+"/0.parquet", plainRow{1})
		require.Equal(t, int64(1), tbl.Call("add_files", from(dir)).Rows[0][0])
		tbl.RequireWhole(true)

		writeParquet(t, dir+"/PART=word/0.parquet", plainRow{1})
		_, err := tbl.TryCall(t.Context(), "add_files", from(dir))
		require.ErrorIs(t, err, fault.ErrInvalid)
	}
}

func TestAddFilesRefusesWhatDoesNotFit(t *testing.T) {
	type (
		text struct {
			ID string `parquet:"id"`
		}
		upper struct {
			ID int64 `parquet:"ID"`
		}
		unrelated struct {
			X int64 `parquet:"x"`
		}
		renumbered struct {
			ID int64 `parquet:"id,id(7)"`
		}
		elsewhere struct {
			Part string `parquet:"part,id(2)"`
		}
	)
	w := testkit.New(t)
	tbl := w.Create("t", 2, testkit.ByPart)
	for want, write := range map[string]func(dir string){
		"cannot be read as":   func(dir string) { writeParquet(t, dir+"/part=a/1", text{"1"}) },
		"column ID would not": func(dir string) { writeParquet(t, dir+"/part=a/1", upper{1}) },
		"column id would not": func(dir string) { writeParquet(t, dir+"/part=a/1", renumbered{1}) },
		"none of its columns": func(dir string) { writeParquet(t, dir+"/part=a/1", unrelated{1}) },
		"whose part is b":     func(dir string) { writeParquet(t, dir+"/part=a/1", elsewhere{"b"}) },
		"the same columns":    func(dir string) { writeParquet(t, dir+"/1", plainRow{1}) },
		"Parquet file":        func(dir string) { w.Litter(dir, "part=a", "1") },
	} {
		dir := t.TempDir()
		writeParquet(t, dir+"/part=a/0", plainRow{0})
		write(dir)
		_, err := tbl.TryCall(t.Context(), "add_files", from(dir))
		require.ErrorContains(t, err, want)
	}
	other := w.Create("other", 2, testkit.ByPart)
	other.Insert("a", 1)
	for want, args := range map[string]procedures.Args{
		"where table db.other": from(other.Metadata().Location() + "/data"),
		"is partitioned by ()": from(writeParquet(t, t.TempDir()+"/0", plainRow{0})),
		"there is no folder":   from(t.TempDir() + "/gone"),
		"absolute":             from("here"),
		"must be Parquet":      {"source_table": "`orc`.`/x`"},
	} {
		_, err := tbl.TryCall(t.Context(), "add_files", args)
		require.ErrorContains(t, err, want)
	}
	require.Zero(t, tbl.Head())
	require.Empty(t, tbl.Metadata().NameMapping())
}

func TestAddFilesNeverDeletesTheUsersFiles(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	file := writeParquet(t, t.TempDir()+"/0.parquet", plainRow{1})
	for _, op := range []intercept.Op{intercept.Create, intercept.Write, intercept.Swap} {
		_, err := tbl.TryCall(testkit.Before(op, func(string) error { return errors.New("no luck") }), "add_files", from(file))
		require.ErrorContains(t, err, "no luck")
		require.FileExists(t, file)
		require.Zero(t, tbl.Head())
	}
	rival := func() {
		im, err := tbl.Load().PlanImport(testkit.Quick(), storage.ImportOptions{Location: file})
		require.NoError(t, err)
		require.NoError(t, im.Run(testkit.Quick()))
	}
	_, err := tbl.TryCall(testkit.Racing(rival), "add_files", from(file))
	require.ErrorIs(t, err, fault.ErrRefused)
	tbl.RequireFiles(1, 0)
	tbl.RequireWhole(true)
}

func TestRegisterTable(t *testing.T) {
	w := testkit.New(t)
	old := w.Create("old", 2)
	tbl := w.Table("t")
	old.Insert("a", 1, 2)
	head := old.Head()
	files, err := filepath.Glob(w.Dir + "/db/old/metadata/00001-*.json")
	require.NoError(t, err)
	refuses := func(tbl *testkit.Table, file string, kind error) {
		t.Helper()
		_, err := tbl.PlanCall(t.Context(), "register_table", procedures.Args{"metadata_file": file})
		require.ErrorIs(t, err, kind)
	}
	refuses(old, files[0], fault.ErrTableExists)
	refuses(tbl, files[0], fault.ErrRefused)
	require.NoError(t, w.Rival.DropTable(t.Context(), old.Name))
	refuses(tbl, "", fault.ErrInvalid)
	refuses(tbl, files[0]+".gone", fault.ErrInvalid)
	refuses(tbl, w.Litter(t.TempDir(), "x.metadata.json"), fault.ErrDamaged)

	require.Equal(t, [][]any{{head, int64(2), int64(1)}}, tbl.Call("register_table", procedures.Args{"metadata_file": files[0]}).Rows)
	tbl.Insert("a", 3)
	tbl.RequireIDs(1, 2, 3)
}

func TestReplacingABranchKeepsARivalsCommit(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	change := procedures.RefChange{Table: tbl.Name, Name: "main", Replace: true, Snapshot: new(tbl.Head()), MaxSnapshotAgeMs: time.Hour.Milliseconds()}
	_, err := procedures.ChangeRef(testkit.Racing(func() { tbl.Insert("a", 2) }), tbl.Env(), change)
	require.ErrorIs(t, err, fault.ErrConflict)
	tbl.RequireIDs(1, 2)
}

func TestAddFilesKnowsFilesThatACompactionReplaced(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	dir := t.TempDir()
	writeParquet(t, dir+"/1", plainRow{1})
	writeParquet(t, dir+"/2", plainRow{2})
	tbl.Call("add_files", from(dir))
	tbl.Compact("full", "")
	refuses(t, tbl, "add_files", from(dir), "in a retained snapshot")

	args := from(dir)
	args["check_duplicate_files"] = false
	expiry := testkit.AllHistory()
	expiry["delete_imported"] = true
	_, err := tbl.TryCall(testkit.Racing(func() { tbl.AsRival().Call("expire_snapshots", expiry) }), "add_files", args)
	require.ErrorIs(t, err, os.ErrNotExist)
	tbl.RequireIDs(1, 2)
}

func TestAddFilesRefusesAFileThatAVectorNames(t *testing.T) {
	tbl := testkit.New(t).Create("t", 3)
	dir := t.TempDir()
	writeParquet(t, dir+"/1", plainRow{1}, plainRow{2})
	args := from(dir)
	args["check_duplicate_files"] = false
	tbl.Call("add_files", args)
	tbl.Delete(1)
	refuses(t, tbl, "add_files", args, "a deletion vector still names")
}

func TestAddFilesRefusesNanosecondsForMicroseconds(t *testing.T) {
	type row struct {
		At int64 `parquet:"at,timestamp(nanosecond)"`
	}
	tbl := testkit.New(t).Create("t", 2)
	dir := t.TempDir()
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.UpdateSchema(true, false).AddColumn([]string{"at"}, iceberg.PrimitiveTypes.TimestampTz, "", false, nil).Commit()
	})
	writeParquet(t, dir+"/1", row{1500})
	refuses(t, tbl, "add_files", from(dir), "in nanoseconds")
}

func TestRegisterTableKnowsATableThatMoved(t *testing.T) {
	tbl, _ := threeCommits(t, 2)
	old := tbl.Other().MetadataLocation()
	tbl.Update(table.NewSetLocationUpdate(tbl.Dir + "/moved"))
	refuses(t, tbl, "register_table", procedures.Args{"table": "again", "metadata_file": old}, "already has this table")
}
