package procedures_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sinter/sinter/internal/test/seeded"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// scatterRows commits files of as many rows each, whose ids count up from first and whose vals are random.
func scatterRows(tbl *testkit.Table, first int64, files, rows int) {
	random := rand.New(rand.NewPCG(uint64(first), 1))
	for range files {
		var batch []testkit.Row
		for range rows {
			row := testkit.Row{testkit.IDField: first, testkit.PartField: fmt.Sprint("a prefix longer than any bound ", random.IntN(1e6))}
			first++
			if random.IntN(20) > 0 {
				row[testkit.ValField] = random.Int64N(2e6) - 1e6
			}
			batch = append(batch, row)
		}
		require.NoError(tbl.T, testkit.Change(testkit.Quick(), tbl.Load(), batch, nil))
	}
}

func sortedBy(order string, options ...string) procedures.Args {
	args := testkit.Options(options...)
	args["sort_order"] = order
	return args
}

// byVal is the order "val DESC NULLS FIRST".
func byVal(a, b testkit.Row) int {
	val := func(r testkit.Row) int64 { return cmp.Or[any](r[testkit.ValField], int64(1<<40)).(int64) }
	return cmp.Compare(val(b), val(a))
}

// requireSorted checks that the data files of each partition can be laid end to end in order.
func requireSorted(tbl *testkit.Table, compare func(a, b testkit.Row) int) {
	tbl.T.Helper()
	files := map[*storage.File][]testkit.Row{}
	for _, p := range tbl.Places() {
		files[p.DataFile] = append(files[p.DataFile], p.Row)
	}
	partitions := map[storage.Partition][]testkit.Row{}
	for _, dataFile := range slices.SortedFunc(maps.Keys(files), func(a, b *storage.File) int {
		x, y := files[a], files[b]
		return cmp.Or(compare(x[0], y[0]), compare(x[len(x)-1], y[len(y)-1]))
	}) {
		partitions[dataFile.Partition] = append(partitions[dataFile.Partition], files[dataFile]...)
	}
	for _, rows := range partitions {
		require.True(tbl.T, slices.IsSortedFunc(rows, compare), "the rows are out of order")
	}
}

func requireOrderID(tbl *testkit.Table, want int) {
	tbl.T.Helper()
	dataFiles, _ := tbl.Files()
	for _, dataFile := range dataFiles {
		require.Equal(tbl.T, want, *tbl.DataFile(dataFile.Path).SortOrderID())
	}
}

func TestSortKeepsRowsWhileOthersDelete(t *testing.T) {
	seeded.Check(t, 12, func(t *rapid.T) {
		w := testkit.New(t)
		var err error
		w.Catalog, err = storage.Open(context.Background(), storage.Config{Warehouse: w.Dir, MemoryLimit: rapid.SampledFrom([]int64{1 << 18, 1 << 30}).Draw(t, "memory")})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, w.Catalog.Close()) })

		tbl := w.Create("t", rapid.IntRange(2, 3).Draw(t, "version"))
		rows := rapid.SampledFrom([]int{30, 2000}).Draw(t, "rows")
		scatterRows(tbl, 0, 3, rows)
		ids := rapid.SliceOfN(rapid.Int64Range(0, int64(3*rows-1)), 3, 20)
		tbl.Delete(ids.Draw(t, "deleted")...)
		tbl.DeleteKeys(nil, ids.Draw(t, "keys")...)
		if rapid.Bool().Draw(t, "repartition") {
			tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "b", Transform: iceberg.BucketTransform{NumBuckets: 3}})
		}
		order := rapid.SampledFrom([]string{"val DESC NULLS FIRST", "zorder(part, val)", "hilbert(id, part, val)"}).Draw(t, "order")
		args := sortedBy(order, "rewrite-all", "true", "target-file-size-bytes", "20000")
		args["verify"] = "checksum"

		var want []testkit.Row
		late := ids.Draw(t, "late")
		later := ids.Draw(t, "later")
		r, err := tbl.TryCall(testkit.Racing(func() {
			tbl.Set("overtaken", "true")
			tbl.Delete(late...)
		}, func() {
			tbl.Delete(later...)
			want = tbl.Rows()
		}), "rewrite_data_files", args)
		require.NoError(t, err)
		require.Empty(t, r.Warnings)
		require.Equal(t, int32(3), r.Rows[0][0])
		require.Equal(t, want, tbl.Rows())
		if order == "val DESC NULLS FIRST" {
			requireSorted(tbl, byVal)
		}
		require.Empty(t, tbl.Strays())
	})
}

func TestSortByTransforms(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	scatterRows(tbl, 0, 2, 100)
	tbl.Call("rewrite_data_files", sortedBy("truncate(50, id) DESC, truncate(3, part), bucket(1, id), val DESC NULLS FIRST", "rewrite-all", "true"))
	requireSorted(tbl, func(a, b testkit.Row) int { return cmp.Or(cmp.Compare(b.ID()/50, a.ID()/50), byVal(a, b)) })
}

func TestRepeatedRewritesConverge(t *testing.T) {
	for _, order := range []string{"", "val", "part", "bucket(4, id)", "zorder(part, val)"} {
		for _, least := range []string{"15000", "19999"} {
			t.Run(order+" from "+least, func(t *testing.T) {
				tbl := testkit.New(t).Create("t", 2)
				args := testkit.Options("target-file-size-bytes", "20000", "min-file-size-bytes", least, "min-input-files", "2")
				if order != "" {
					args["sort_order"] = order
				}
				for round := range int64(2) {
					scatterRows(tbl, round*1e6, 8, 600)
					require.Positive(t, tbl.Call("rewrite_data_files", args).Replaced)
					head := tbl.Head()
					require.Contains(t, tbl.Call("rewrite_data_files", args).Message, "Nothing to do")
					require.Equal(t, head, tbl.Head())
				}
			})
		}
	}
}

func TestSortPicksWellSizedFilesThatOverlap(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1, 3)
	tbl.Insert("a", 3, 6)
	tbl.Insert("a", 5, 7)
	tbl.Insert("a", 8, 9)
	p, err := tbl.PlanCall(testkit.Quick(), "rewrite_data_files", sortedBy("part, id DESC", "min-file-size-bytes", "0"))
	require.NoError(t, err)
	announced := p.Explain().Rows[0]
	require.Contains(t, announced[6], "overlap")
	require.Contains(t, announced[6], "sorted by part, id DESC")
	r, err := p.Run(testkit.Quick())
	require.NoError(t, err)
	require.Equal(t, []any{int32(2), int32(1), announced[4]}, r.Rows[0][:3])
	require.Equal(t, int32(2), announced[2])
	requireOrderID(tbl, 0)
}

func TestTiersKeepATableSorted(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	require.NoError(t, procedures.SetWriteOrder(testkit.Quick(), tbl.Env(), tbl.Name, "(val DESC NULLS FIRST)"))
	require.Equal(t, "range", tbl.Metadata().Properties()["write.distribution-mode"])
	all := testkit.Options("rewrite-all", "true")
	for i, sort := range []func(){
		func() { tbl.Compact("full", "") },
		func() { tbl.Call("maintain", nil) },
		func() { tbl.Call("rewrite_data_files", all) },
		func() { tbl.Call("rewrite_data_files", procedures.Args{"strategy": "SORT", "options": all["options"]}) },
		func() { tbl.Call("rewrite_data_files", sortedBy("val desc nulls first", "rewrite-all", "true")) },
	} {
		scatterRows(tbl, int64(100*i), 2, 20)
		sort()
		tbl.Delete(int64(i))
		tbl.Compact("major", "")
		tbl.RequireFiles(1, 0)
		requireSorted(tbl, byVal)
		requireOrderID(tbl, 1)
	}

	require.NoError(t, procedures.SetWriteOrder(testkit.Quick(), tbl.Env(), tbl.Name, ""))
	require.Equal(t, "none", tbl.Metadata().Properties()["write.distribution-mode"])
	require.True(t, tbl.Metadata().SortOrder().IsUnsorted())
	tbl.Insert("a", 1e7)
	tbl.Call("rewrite_data_files", all)
	requireOrderID(tbl, 0)
	require.Equal(t, int64(1e7), tbl.Places()[len(tbl.Places())-1].Row.ID(), "without an order, binpack does not sort")
	require.ErrorContains(t, procedures.SetWriteOrder(testkit.Quick(), tbl.Env(), tbl.Name, "zorder(id, val)"), "cannot store zorder")
}

func TestSortArguments(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Insert("a", 1)
	for want, args := range map[string]procedures.Args{
		"has no sort order":         {"strategy": "sort"},
		`no strategy "zorder"`:      {"strategy": "zorder"},
		"binpack does not sort":     {"strategy": "binpack", "sort_order": "id"},
		"identity partition column": sortedBy("zorder(part)"),
		"not an option of binpack":  testkit.Options("shuffle-partitions-per-file", "2"),
		"not an option of sort":     sortedBy("id", "max-output-size", "8"),
	} {
		_, err := tbl.TryCall(testkit.Quick(), "rewrite_data_files", args)
		require.ErrorContains(t, err, want)
	}
	r := tbl.Call("rewrite_data_files", sortedBy("zorder(part, id)", "compression-factor", "0.5",
		"shuffle-partitions-per-file", "2", "var-length-contribution", "4", "max-output-size", "16"))
	require.Len(t, r.Warnings, 3)
	require.Contains(t, r.Warnings[0], "no effect")
}

func TestPartialProgressOwnsUpToFailedCommits(t *testing.T) {
	for _, tolerated := range []int{-1, 0, 1} {
		tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
		tbl.Set("sinter.maintenance.commit-retries", "0")
		for id := range int64(4) {
			tbl.Insert([]string{"a", "b"}[id%2], id)
		}
		options := []string{"rewrite-all", "true", "partial-progress.enabled", "true"}
		if tolerated >= 0 {
			options = append(options, "partial-progress.max-failed-commits", strconv.Itoa(tolerated))
		}
		r, err := tbl.TryCall(testkit.Racing(func() { tbl.Insert("c", 4) }), "rewrite_data_files", testkit.Options(options...))
		if tolerated > 0 {
			require.NoError(t, err)
			require.Contains(t, r.Warnings[0], "part=a")
		} else {
			require.ErrorIs(t, err, storage.ErrConflict)
			require.ErrorContains(t, err, "Committed: 1 data file")
			require.ErrorContains(t, err, "Not committed: 2 files of part=a")
		}
		tbl.RequireFiles(4, 0)
		require.Empty(t, tbl.Strays())
	}
}
