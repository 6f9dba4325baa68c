package safety

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// spoil changes a file, and returns the function that mends it.
func spoil(t *testing.T, path string, change func([]byte) []byte) (mend func()) {
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	if changed := change([]byte(string(whole))); changed != nil {
		require.NoError(t, os.WriteFile(path, changed, 0o666))
	}
	return func() { require.NoError(t, os.WriteFile(path, whole, 0o666)) }
}

func remove([]byte) []byte     { return nil }
func truncate(b []byte) []byte { return b[:len(b)/2] }

func garbleFooter(b []byte) []byte { return append(b[:len(b)-8], "\xff\xff\x00\x00PAR1"...) }

// swapText changes the first stored copy of a string, which is the one in its page.
func swapText(old, replacement string) func([]byte) []byte {
	return func(b []byte) []byte { return []byte(strings.Replace(string(b), old, replacement, 1)) }
}

func threePartitions(t *testing.T) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	for id := range int64(6) {
		tbl.Insert([]string{"east", "north", "west"}[id/2], id)
	}
	return tbl
}

func TestOneUnreadableGroupOfThree(t *testing.T) {
	const id2, id9 = "\x02\x00\x00\x00\x00\x00\x00\x00", "\x09\x00\x00\x00\x00\x00\x00\x00"
	for name, damage := range map[string]func([]byte) []byte{
		"missing": remove, "truncated": truncate, "footer": garbleFooter, "page checksum": swapText(id2, id9),
	} {
		t.Run(name, func(t *testing.T) {
			tbl := threePartitions(t)
			path := tbl.DataFileOf(2).Path
			mend := spoil(t, path, damage)
			restore := tbl.Checkpoint()
			before := tbl.OnDisk()

			_, err := tbl.TryCompact(t.Context(), "full", "part = 'north'")
			require.ErrorContains(t, err, "1 group failed. Nothing was committed")
			require.Equal(t, before, tbl.OnDisk())

			r := tbl.Call("rewrite_data_files", testkit.Options("rewrite-all", "true", "partial-progress.enabled", "true"))
			require.Equal(t, []any{int32(4), int32(2), int32(2)}, []any{r.Rows[0][0], r.Rows[0][1], r.Rows[0][3]})
			restore()

			_, err = binpack.run(t.Context(), tbl)
			require.ErrorIs(t, err, procedures.ErrIncomplete)
			require.Regexp(t, "^1 group failed. Committed: 2 data files .* in place of 4 data files .*"+
				"Did not compact 2 data files of part=north: .*"+path, err.Error())
			tbl.RequireFiles(4, 0)
			restore()

			r = tbl.Compact("full", "")
			require.EqualValues(t, 4, r.Replaced)
			require.Len(t, r.Warnings, 1)
			require.Contains(t, r.Warnings[0], path)
			mend()
			tbl.RequireIDs(0, 1, 2, 3, 4, 5)
			require.Empty(t, tbl.Strays())
		})
	}
}

// spoiling returns a context in which each new Parquet file is changed just
// before it is first read, as a faulty kernel or disk would have it.
func spoiling(t *testing.T, change func([]byte) []byte) context.Context {
	var unread sync.Map
	return intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
		switch {
		case op == intercept.Sync || op == intercept.SyncDir:
			return nil
		case op == intercept.Create && strings.HasSuffix(name, ".parquet"):
			unread.Store(name, true)
		case op == intercept.Open && unread.CompareAndDelete(name, true):
			spoil(t, name, change)
		}
		return do()
	})
}

func TestWrongOutputIsNeverCommitted(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("north", 1, 2, 3)
	tbl.Insert("north", 4)
	tbl.Delete(1)
	tbl.Delete(2)
	restore := tbl.Checkpoint()
	before := tbl.OnDisk()
	refused := func(_ procedures.Result, err error) {
		t.Helper()
		require.ErrorContains(t, err, "verification failed")
		require.Equal(t, before, tbl.OnDisk())
	}
	refused(tbl.TryCompact(spoiling(t, garbleFooter), "full", ""))
	refused(tbl.TryCompact(spoiling(t, garbleFooter), "minor", ""))
	// In Thrift, a row group's count of 2 follows its size and precedes its offset.
	refused(tbl.TryCompact(spoiling(t, func(b []byte) []byte {
		at := strings.LastIndex(string(b), "\x16\x04\x26")
		require.Positive(t, at)
		b[at+1] = 2
		return b
	}), "full", ""))

	args := testkit.Options("rewrite-all", "true")
	args["verify"] = "checksum"
	refused(tbl.TryCall(spoiling(t, swapText("north", "south")), "rewrite_data_files", args))
	require.Contains(t, tbl.Call("rewrite_data_files", args).Message, "verified by checksum")

	restore()
	tbl.Set("sinter.compaction.verify", "checksum")
	before = tbl.OnDisk()
	refused(tbl.TryCompact(spoiling(t, swapText("north", "south")), "major", ""))
	refused(tbl.TryCompact(spoiling(t, swapText("/data/", "/atad/")), "minor", ""))
}

// findings returns "status problem name" for each row of check_table.
func findings(tbl *testkit.Table, deep bool) (found []string) {
	for _, row := range tbl.Call("check_table", procedures.Args{"deep": deep}).Rows {
		found = append(found, fmt.Sprint(row[0], " ", row[3], " ", row[2]))
	}
	return found
}

func TestCheckTableNamesDamageAndTheNewestWholeSnapshot(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tbl := testkit.New(t).Create("t", version)
		tbl.Insert("east", 1, 2)
		first := tbl.Head()
		tbl.Insert("north", 3, 4)
		second := tbl.Head()
		tbl.Delete(1)
		dataFile := tbl.DataFileOf(3).Path
		deleteFile := tbl.DataFileOf(2).PositionDeletes[0].Path
		list := tbl.Metadata().CurrentSnapshot().ManifestList
		manifests, err := tbl.Metadata().CurrentSnapshot().Manifests(icebergio.LocalFS{})
		require.NoError(t, err)
		ok := []string{fmt.Sprint("ok <nil> ", tbl.Head())}
		require.Equal(t, ok, findings(tbl, true))

		for _, c := range []struct {
			path    string
			damage  func([]byte) []byte
			problem string
			whole   int64
		}{
			{dataFile, remove, "missing", first},
			{dataFile, truncate, "truncated", first},
			{dataFile, garbleFooter, "unreadable", first},
			{deleteFile, truncate, "truncated", second},
			{list, truncate, "unreadable", second},
			{manifests[0].FilePath(), remove, "missing", second},
		} {
			mend := spoil(t, c.path, c.damage)
			require.Equal(t, []string{"error " + c.problem + " " + c.path, fmt.Sprint("error damaged ", c.whole)}, findings(tbl, false))
			mend()
		}

		spoil(t, dataFile, swapText("north", "south"))
		require.Equal(t, ok, findings(tbl, false), "only deep reads pages")
		require.Equal(t, "error unreadable "+dataFile, findings(tbl, true)[0])
	})
}

func TestCheckTableHoldsFilesToTheirManifests(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1, 2)
	tbl.DeleteKeys(tbl.DataFileOf(1), 100)
	_, dangling := tbl.Files()
	require.Equal(t, []string{"warning dangling " + dangling[0].Path, fmt.Sprint("ok <nil> ", tbl.Head())}, findings(tbl, false))

	source := tbl.DataFileOf(1)
	restore := tbl.Checkpoint()
	claim := func(part string, rows int64, more func(*iceberg.DataFileBuilder)) string {
		restore()
		path := source.Path + ".copy"
		require.NoError(t, os.Link(source.Path, path))
		b, err := iceberg.NewDataFileBuilder(tbl.Metadata().PartitionSpec(), iceberg.EntryContentData, path, iceberg.ParquetFile, map[int]any{1000: part}, nil, nil, rows, source.Size)
		require.NoError(t, err)
		more(b)
		tbl.Transact(func(tx *table.Transaction) error { return tx.NewRowDelta(nil).AddRows(b.Build()).Commit(t.Context()) })
		return strings.TrimSuffix(findings(tbl, true)[0], " "+path)
	}
	nothing := func(*iceberg.DataFileBuilder) {}
	require.Equal(t, "error wrong count", claim("a", 3, nothing))
	require.Equal(t, "error wrong bounds", claim("b", 2, nothing))
	require.Equal(t, "error wrong count", claim("a", 2, func(b *iceberg.DataFileBuilder) { b.NullValueCounts(map[int]int64{testkit.ValField: 1}) }))
	require.Equal(t, "error wrong bounds", claim("a", 2, func(b *iceberg.DataFileBuilder) {
		b.UpperBoundValues(map[int][]byte{testkit.ValField: {1, 0, 0, 0}})
	}))
}

func TestTwoVectorsOnOneDataFileStopEverything(t *testing.T) {
	tbl := testkit.New(t).Create("t", 3)
	tbl.Insert("a", 1, 2, 3)
	tbl.Delete(1)
	old := tbl.DataFile(tbl.DataFileOf(2).PositionDeletes[0].Path)
	tbl.Delete(2)
	whole := tbl.Head()
	tbl.AddDeletes(old)

	_, err := tbl.TryCompact(t.Context(), "full", "")
	require.ErrorIs(t, err, storage.ErrDamaged)
	require.Contains(t, findings(tbl, false), fmt.Sprint("error damaged ", whole))
}
