package storage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

func limited(t *testing.T, tbl *testkit.Table, memory int64) *testkit.Table {
	return opened(t, tbl, storage.Config{MemoryLimit: memory})
}

// opened returns the table as a Sinter with other limits maintains and reads it.
func opened(t *testing.T, tbl *testkit.Table, cfg storage.Config) *testkit.Table {
	cfg.Warehouse = tbl.Dir
	c, err := storage.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	w := *tbl.World
	w.Catalog = c
	w.Rival = c
	return w.Table(tbl.Name.Table)
}

func liveIDs(tbl *testkit.Table) (ids []int64) {
	for _, p := range tbl.Places() {
		ids = append(ids, p.Row.ID())
	}
	slices.Sort(ids)
	return ids
}

// keyedTable interleaves inserts with deletes by three lists of fields, one of
// which is then widened or dropped. It returns the ids that survive.
func keyedTable(t *testing.T, random *rand.Rand, drop bool) (*testkit.Table, []int64) {
	type byBoth struct {
		Part *string `parquet:"part,optional,id(2)"`
		Val  *int32  `parquet:"val,optional,id(3)"`
	}
	const rounds, rowsEach, values = 4, 1500, 40
	draw := func() (k byBoth, part, val any) {
		if n := random.IntN(values); n > 0 {
			part = fmt.Sprintf("%0*d", n, n)
			k.Part = new(part.(string))
		}
		if n := random.Int32N(values); n > 0 {
			k.Val = &n
			val = n
		}
		return k, part, val
	}
	tbl := testkit.New(t).Create("t", 2)
	var live []storage.Row
	for round := range rounds {
		var rows []testkit.Row
		for i := range rowsEach {
			id := int64(round*rowsEach + i)
			_, part, val := draw()
			live = append(live, storage.Row{id, part, val})
			rows = append(rows, testkit.Row{testkit.IDField: id})
			if part != nil {
				rows[i][testkit.PartField] = part
			}
			if val != nil {
				rows[i][testkit.ValField] = int64(val.(int32))
			}
		}
		require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), rows, nil))

		var ids []int64 // Some are of rows that come later, and so stay.
		var pairs []byBoth
		gone := map[any]bool{}
		for range 300 {
			k, part, val := draw()
			id := random.Int64N(rounds * rowsEach)
			ids = append(ids, id)
			pairs = append(pairs, k)
			gone[id] = true
			gone[[2]any{part, val}] = true
		}
		k, _, val := draw()
		tbl.DeleteKeys(nil, ids...)
		tbl.DeleteVal(nil, k.Val)
		testkit.DeleteBy(tbl, []int{testkit.ValField, testkit.PartField}, pairs)
		live = slices.DeleteFunc(live, func(r storage.Row) bool { return gone[r[0]] || gone[[2]any{r[1], r[2]}] || r[2] == val })
	}
	tbl.Transact(func(tx *table.Transaction) error {
		update := tx.UpdateSchema(true, false)
		if drop {
			return update.DeleteColumn([]string{"val"}).Commit()
		}
		return update.UpdateColumn([]string{"val"}, table.ColumnUpdate{FieldType: iceberg.Optional[iceberg.Type]{Val: iceberg.PrimitiveTypes.Int64, Valid: true}}).Commit()
	})
	var ids []int64
	for _, r := range live {
		ids = append(ids, r[0].(int64))
	}
	return tbl, ids
}

// With 1 GiB the keys are cached, with 1 MiB joined in memory, and with 8 KiB spilled twice over.
func TestEqualityDeletesAtAnyMemory(t *testing.T) {
	for seed, tier := range []string{"minor", "major", "full"} {
		tbl, want := keyedTable(t, rand.New(rand.NewPCG(uint64(seed), 0)), seed == 1)
		for _, memory := range []int64{1 << 30, 1 << 20, 8 << 10} {
			require.Equal(t, want, liveIDs(limited(t, tbl, memory)), "seed %d, memory %d", seed, memory)
		}
		require.Positive(t, limited(t, tbl, 8<<10).Compact(tier, "").Replaced)
		require.Equal(t, want, liveIDs(tbl), tier)
	}
}

func TestSpilledKeysReadEachFileAFewTimes(t *testing.T) {
	tbl, _ := keyedTable(t, rand.New(rand.NewPCG(1, 1)), false)
	small := limited(t, tbl, 8<<10)
	dataFiles, deleteFiles := tbl.Files()
	opens := map[string]*atomic.Int64{}
	for _, f := range slices.Concat(dataFiles, deleteFiles) {
		opens[filepath.Base(f.Path)] = new(atomic.Int64)
	}
	_, err := small.TryCompact(testkit.Before(intercept.Open, func(name string) error {
		if n := opens[filepath.Base(name)]; n != nil {
			n.Add(1)
		}
		return nil
	}), "major", "")
	require.NoError(t, err)
	for name, n := range opens {
		// A data file is read for each list of fields, and to be rewritten.
		require.Contains(t, []int64{1, 2, 3, 4}, n.Load(), name)
	}
}

func TestSpilledKeysFailSafely(t *testing.T) {
	tbl, want := keyedTable(t, rand.New(rand.NewPCG(2, 2)), false)
	small := limited(t, tbl, 8<<10)
	scratch := filepath.Join(t.TempDir(), "scratch")
	t.Setenv("TMPDIR", scratch)
	_, err := small.TryCompact(context.Background(), "major", "")
	require.ErrorContains(t, err, "TMPDIR")
	require.Equal(t, want, liveIDs(tbl))

	// A lost data file keeps no other from being rewritten.
	require.NoError(t, os.Mkdir(scratch, 0o777))
	dataFiles, _ := tbl.Files()
	require.NoError(t, os.Remove(dataFiles[0].Path))
	result := small.Compact("major", "")
	require.Len(t, result.Warnings, 1)
	after, _ := tbl.Files()
	after = slices.DeleteFunc(after, func(f *storage.File) bool {
		return !slices.ContainsFunc(dataFiles, func(old *storage.File) bool { return old.Path == f.Path })
	})
	require.Len(t, after, 1)
}

// Read as NULL, the missing column would delete the rows that have none.
func TestEqualityDeletesNeedTheirColumns(t *testing.T) {
	type byID struct {
		ID int64 `parquet:"id,id(1)"`
	}
	tbl := testkit.New(t).Create("t", 2)
	tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.IDField}, FieldID: 1000, Name: "id", Transform: iceberg.IdentityTransform{}})
	var rows []testkit.Row
	for id := range int64(8) {
		rows = append(rows, testkit.Row{testkit.IDField: id})
	}
	require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), rows, nil))
	testkit.DeleteBy(tbl, []int{testkit.ValField}, []byID{{99}})
	_, deleteFiles := tbl.Files()
	var opens atomic.Int64
	head := tbl.Head()
	result, err := tbl.TryCompact(testkit.Before(intercept.Open, func(name string) error {
		if filepath.Base(name) == filepath.Base(deleteFiles[0].Path) {
			opens.Add(1)
		}
		return nil
	}), "major", "")
	require.Contains(t, fmt.Sprint(err, result.Warnings), "it deletes by field 3, but has no such column")
	require.Equal(t, head, tbl.Head())
	require.EqualValues(t, 1, opens.Load(), "once, and not for each partition")
}
