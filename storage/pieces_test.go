package storage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// Under these memory limits, a piece of a table has a few files.
const (
	tinyLimit  = 16 << 10
	smallLimit = 64 << 10
)

func inPart(part string) iceberg.BooleanExpression {
	return iceberg.EqualTo(iceberg.Reference("part"), part)
}

// scanIDs returns the ids that a scan yields, in its order.
func scanIDs(ctx context.Context, t *testing.T, loaded *storage.Table, filter iceberg.BooleanExpression) []int64 {
	t.Helper()
	var ids []int64
	for record, err := range loaded.Scan(ctx, []int{testkit.IDField}, filter) {
		require.NoError(t, err)
		ids = append(ids, record.Row[0].(int64))
	}
	return ids
}

// manifestReads calls f, and returns how often it has read each manifest that it read at all.
func manifestReads(f func(ctx context.Context)) map[string]int {
	var mu sync.Mutex
	reads := map[string]int{}
	f(testkit.Before(intercept.Open, func(name string) error {
		if strings.HasSuffix(name, ".avro") && !strings.HasPrefix(filepath.Base(name), "snap-") {
			mu.Lock()
			defer mu.Unlock()
			reads[name]++
		}
		return nil
	}))
	return reads
}

// oneManifestEach returns a table with a manifest for each of its partitions "0" to "9".
// Partition n has the ids 10n and 10n+1.
func oneManifestEach(t *testing.T, version int) *testkit.Table {
	tbl := testkit.New(t).Create("t", version, testkit.ByPart)
	for n := range int64(10) {
		tbl.Insert(fmt.Sprint(n), 10*n, 10*n+1)
	}
	return tbl
}

// withAllDeletes returns a table of some 40 data files, with delete files of every kind and scope among them.
func withAllDeletes(t *testing.T, random *rand.Rand) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 0)
	tbl.Repartition(iceberg.PartitionField{
		SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{},
	})
	var next int64
	for round := range 10 {
		var rows []testkit.Row
		for range 16 {
			next++
			rows = append(rows, testkit.Row{testkit.IDField: next, testkit.PartField: string(rune('a' + next%4))})
		}
		require.NoError(t, testkit.Change(testkit.Quick(), tbl.Load(), rows, nil))

		some := []int64{next, random.Int64N(next), random.Int64N(next), random.Int64N(next)}
		switch {
		case round == 8:
			tbl.Set("format-version", "3")
			tbl.Delete(some...)
		case round%4 == 0:
			tbl.DeleteShared(some...)
		case round%4 == 1:
			tbl.DeleteKeys(nil, some...)
		case round%4 == 2:
			tbl.DeleteKeys(tbl.DataFileOf(next), some...)
		default:
			tbl.Delete(some...)
		}
	}
	return tbl
}

func TestAScanInPiecesFindsTheRowsOfAWholeOne(t *testing.T) {
	tbl := withAllDeletes(t, rand.New(rand.NewPCG(1, 2)))
	filters := []iceberg.BooleanExpression{
		nil, inPart("a"), inPart("none"), iceberg.GreaterThan(iceberg.Reference("id"), int64(100)),
	}
	compare := func() {
		whole := tbl.Load()
		require.ElementsMatch(t, testkit.IDs(tbl.Rows()), scanIDs(t.Context(), t, whole, nil))
		wantRows, _, err := whole.RowCount(t.Context())
		require.NoError(t, err)

		for _, limit := range []int64{tinyLimit, smallLimit, 0} {
			other := limited(t, tbl, limit)
			for _, filter := range filters {
				want := scanIDs(t.Context(), t, whole, filter)
				require.ElementsMatch(t, want, scanIDs(t.Context(), t, other.Load(), filter), "%v in %d", filter, limit)
			}
			rows, exact, err := other.Load().RowCount(t.Context())
			require.NoError(t, err)
			require.Equal(t, wantRows, rows)
			require.False(t, exact)
		}
	}
	compare()
	// One manifest then has more files than a piece.
	tbl.Call("rewrite_manifests", nil)
	compare()
}

func TestAScanReadsOnlyTheManifestsThatItNeeds(t *testing.T) {
	tbl := oneManifestEach(t, 2)

	loaded := tbl.Load()
	reads := manifestReads(func(ctx context.Context) {
		for range 3 {
			require.Equal(t, []int64{30, 31}, scanIDs(ctx, t, loaded, inPart("3")))
			require.Equal(t, []int64{50, 51}, scanIDs(ctx, t, loaded, inPart("5")))
		}
	})
	requireReadOnce(t, reads, 2)

	reads = manifestReads(func(ctx context.Context) {
		for _, filter := range []iceberg.BooleanExpression{nil, nil, inPart("7")} {
			require.NotEmpty(t, scanIDs(ctx, t, loaded, filter))
		}
	})
	requireReadOnce(t, reads, 10)

	inPieces := limited(t, tbl, tinyLimit)
	reads = manifestReads(func(ctx context.Context) {
		require.Equal(t, testkit.IDs(tbl.Rows()), scanIDs(ctx, t, inPieces.Load(), nil), "the oldest come first")
	})
	requireReadOnce(t, reads, 10)

	reads = manifestReads(func(ctx context.Context) {
		for _, err := range inPieces.Load().Scan(ctx, nil, nil) {
			require.NoError(t, err)
			break
		}
	})
	requireReadOnce(t, reads, 1)

	rows, exact, err := inPieces.Load().RowCount(t.Context())
	require.NoError(t, err)
	require.True(t, exact)
	require.EqualValues(t, 20, rows)
}

func requireReadOnce(t *testing.T, reads map[string]int, manifests int) {
	t.Helper()
	require.Len(t, reads, manifests)
	for path, n := range reads {
		require.Equal(t, 1, n, "reads of %s", path)
	}
}

func TestAllPiecesShareTheFunctionsOfAScansThreads(t *testing.T) {
	tbl := limited(t, oneManifestEach(t, 2), tinyLimit)
	made := 0
	newFunc := func() storage.ColumnFunc[int] {
		made++
		return func(c *storage.Columns) (int, int, error) { return len(c.Live), 1, nil }
	}
	rows := 0
	for n, err := range storage.ScanColumns(t.Context(), tbl.Load(), nil, nil, newFunc) {
		require.NoError(t, err)
		rows += n
	}
	require.Equal(t, 20, rows)
	require.Equal(t, 1, made, "each piece has one file, and so needs one thread")
}

// deleteFirst has a batch delete the first row that a scan of one partition finds.
func deleteFirst(ctx context.Context, t *testing.T, loaded *storage.Table, b *storage.Batch, part string) {
	t.Helper()
	for record, err := range loaded.Scan(ctx, nil, inPart(part)) {
		require.NoError(t, err)
		require.NoError(t, b.Delete(record.ID))
		return
	}
	require.Fail(t, "the partition has no rows")
}

func TestAChangeOfALargeTableReadsOnlyItsPartition(t *testing.T) {
	for _, mode := range []string{"copy-on-write", "merge-on-read"} {
		tbl := oneManifestEach(t, 3)
		tbl.SetMode(mode)
		large := limited(t, tbl, tinyLimit)

		reads := manifestReads(func(ctx context.Context) {
			loaded := large.Load()
			b := loaded.NewBatch()
			deleteFirst(ctx, t, loaded, b, "3")
			tbl.Insert("8", 82)
			require.NoError(t, b.Commit(ctx))
		})
		require.Len(t, reads, 1, mode)

		reads = manifestReads(func(ctx context.Context) {
			b := large.Load().NewBatch()
			_, rows, err := b.DeleteFiles(ctx, inPart("5"))
			require.NoError(t, err)
			require.EqualValues(t, 2, rows)
			require.NoError(t, b.Commit(ctx))
		})
		require.LessOrEqual(t, len(reads), 2, "%s: its own manifest, and perhaps that of the vector", mode)
		tbl.RequireIDs(0, 1, 10, 11, 20, 21, 31, 40, 41, 60, 61, 70, 71, 80, 81, 82, 90, 91)
	}
}

func TestATransactionOnALargeTableFollowsItsRows(t *testing.T) {
	for _, version := range []int{2, 3} {
		tbl := oneManifestEach(t, version)
		tbl.Insert("3", 32)
		tx := limited(t, tbl, tinyLimit).Load().Begin()
		defer tx.Rollback()

		ctx := testkit.Quick()
		b := tx.NewBatch()
		require.NoError(t, b.Insert(ctx, storage.Row{int64(33), "3", nil}))
		require.NoError(t, b.Insert(ctx, storage.Row{int64(34), "3", nil}))
		require.NoError(t, b.Commit(ctx))
		require.NoError(t, testkit.Without(0, 30).AddTo(ctx, tx))
		require.NoError(t, testkit.Without(33, 91).AddTo(ctx, tx))
		want := []int64{1, 10, 11, 20, 21, 31, 32, 34, 40, 41, 50, 51, 60, 61, 70, 71, 80, 81, 90}
		require.ElementsMatch(t, want, scanIDs(ctx, t, tx.Table(), nil))
		require.Equal(t, []int64{31, 32, 34}, scanIDs(ctx, t, tx.Table(), inPart("3")))

		rewriteAll := func() { tbl.Call("rewrite_data_files", testkit.Options("rewrite-all", "true")) }
		rewriteAll()
		require.NoError(t, tx.Refresh(ctx))
		require.ElementsMatch(t, want, scanIDs(ctx, t, tx.Table(), nil))
		rewriteAll()
		require.NoError(t, tx.Commit(testkit.Racing(rewriteAll)))
		tbl.RequireIDs(want...)
	}
}

func TestAChangeRefusesAFileThatIsListedTwice(t *testing.T) {
	tbl := oneManifestEach(t, 2)
	again := tbl.DataFile(tbl.DataFileOf(30).Path)
	tbl.Transact(func(tx *table.Transaction) error {
		return tx.NewRowDelta(nil).AddRows(again).Commit(t.Context())
	})
	head := tbl.Head()

	for _, limit := range []int64{tinyLimit, 0} {
		loaded := limited(t, tbl, limit).Load()
		tx := loaded.Begin()
		for _, b := range []*storage.Batch{loaded.NewBatch(), tx.NewBatch()} {
			deleteFirst(t.Context(), t, loaded, b, "3")
			require.ErrorContains(t, b.Commit(t.Context()), "more than once")
		}
		require.True(t, tx.Empty())

		b := loaded.NewBatch()
		_, _, err := b.DeleteFiles(t.Context(), inPart("3"))
		require.NoError(t, err)
		require.ErrorContains(t, b.Commit(t.Context()), "more than once")
	}
	require.Equal(t, head, tbl.Head())
}

func TestABatchRefusesRowsOfOtherScans(t *testing.T) {
	tbl := oneManifestEach(t, 2)
	require.ErrorIs(t, tbl.Load().NewBatch().Delete(storage.RowID{}), storage.ErrInvalid)
	for record, err := range tbl.Load().Scan(t.Context(), nil, inPart("3")) {
		require.NoError(t, err)
		require.ErrorIs(t, tbl.Load().NewBatch().Delete(record.ID), storage.ErrInvalid)
	}
}

func TestAChangeWhoseSnapshotHasExpiredIsAConflict(t *testing.T) {
	tbl := oneManifestEach(t, 2)
	loaded := limited(t, tbl, tinyLimit).Load()
	b := loaded.NewBatch()
	deleteFirst(t.Context(), t, loaded, b, "3")
	tbl.Call("rewrite_manifests", nil)
	tbl.Call("expire_snapshots", testkit.AllHistory())
	require.ErrorIs(t, b.Commit(t.Context()), storage.ErrConflict)
}

func TestTruncateRecordsEveryFileAsDeleted(t *testing.T) {
	tbl := withAllDeletes(t, rand.New(rand.NewPCG(3, 4)))
	dataFiles, deleteFiles := tbl.Files()
	var want []string
	for _, f := range slices.Concat(dataFiles, deleteFiles) {
		want = append(want, f.Path)
	}
	losesOnce := testkit.Racing(func() { tbl.Set("comment", "another writer's") })
	require.NoError(t, limited(t, tbl, tinyLimit).Load().Truncate(losesOnce))

	other := tbl.Other()
	fs, err := other.FS(t.Context())
	require.NoError(t, err)
	manifests, err := other.CurrentSnapshot().Manifests(fs)
	require.NoError(t, err)
	var deleted []string
	for _, m := range manifests {
		for e, err := range m.Entries(fs, false) {
			require.NoError(t, err)
			require.Equal(t, iceberg.EntryStatusDELETED, e.Status())
			require.Equal(t, tbl.Head(), e.SnapshotID())
			deleted = append(deleted, e.DataFile().FilePath())
		}
	}
	require.ElementsMatch(t, want, deleted)

	summary := other.CurrentSnapshot().Summary.Properties
	require.Equal(t, fmt.Sprint(len(dataFiles)), summary["deleted-data-files"])
	require.Equal(t, fmt.Sprint(len(deleteFiles)), summary["removed-delete-files"])
	require.Equal(t, "0", summary["total-records"])
	require.Equal(t, "5", summary["changed-partition-count"])

	head := tbl.Head()
	require.NoError(t, tbl.Load().Truncate(t.Context()))
	require.Equal(t, head, tbl.Head(), "an empty table needs no commit")
}

func TestACherryPickReadsOnlyItsPartition(t *testing.T) {
	tbl := oneManifestEach(t, 2)
	tbl.Branch("audit", tbl.Head())
	audit, err := tbl.Load().OnBranch("audit")
	require.NoError(t, err)
	row := testkit.Row{testkit.IDField: int64(32), testkit.PartField: "3"}
	require.NoError(t, testkit.Change(testkit.Quick(), audit, []testkit.Row{row}, nil))
	tbl.Insert("8", 82)

	reads := manifestReads(func(ctx context.Context) {
		pick, err := tbl.Load().PlanCherryPick(ctx, tbl.Metadata().SnapshotByName("audit").SnapshotID)
		require.NoError(t, err)
		require.NoError(t, pick.Run(ctx))
	})
	require.Len(t, reads, 2)
	require.Equal(t, []int64{30, 31, 32}, scanIDs(t.Context(), t, tbl.Load(), inPart("3")))
}
