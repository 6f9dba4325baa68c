package procedures_test

import (
	"context"
	"maps"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// roomFor returns a context in which a part has room for about so many files, and is filled to half of that.
func roomFor(files int64) context.Context {
	return intercept.WithListBytes(testkit.Quick(), files*1800)
}

// sixPartitions returns a table with some data files of one row in each of the partitions a to f.
func sixPartitions(t *testing.T, filesEach int64) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	for i, part := range strings.Split("abcdef", "") {
		for n := range filesEach {
			tbl.Insert(part, 10*int64(i)+n)
		}
	}
	return tbl
}

// manifestReads returns a context that counts the manifests which are read in it.
func manifestReads() (context.Context, func() int) {
	var mu sync.Mutex
	read := map[string]bool{}
	ctx := intercept.With(testkit.Quick(), func(op intercept.Op, name string, do func() error) error {
		isManifest := strings.HasSuffix(name, ".avro") && !strings.HasPrefix(path.Base(name), "snap-")
		if isManifest && (op == intercept.Open || op == intercept.Read) {
			mu.Lock()
			read[name] = true
			mu.Unlock()
		}
		return do()
	})
	return ctx, func() int { return len(read) }
}

func TestAPlanInPartsIsThePlanOfTheWhole(t *testing.T) {
	tbl := sixPartitions(t, 3)
	tbl.Insert("g", span(100, 2000)...)
	tbl.Insert("a", span(3000, 2000)...)
	tbl.Insert("b", 7, 8, 9)
	tbl.Delete(7)
	tbl.DeleteKeys(tbl.DataFileOf(8), 8)
	tbl.Set("sinter.compaction.full.small-file-bytes", "1500")

	explain := func(ctx context.Context, tier string) [][]any {
		var p procedures.Plan
		var err error
		if tier == "binpack" {
			p, err = tbl.PlanCall(ctx, "rewrite_data_files",
				testkit.Options("min-input-files", "2", "min-file-size-bytes", "1500", "partial-progress.enabled", "true"))
		} else {
			p, err = tbl.PlanTier(ctx, tier, "")
		}
		require.NoError(t, err)
		return p.Explain().Rows
	}
	for _, tier := range []string{"full", "major", "minor", "binpack"} {
		require.ElementsMatch(t, explain(testkit.Quick(), tier), explain(roomFor(8), tier), tier)
	}
}

func TestATierCommitsEachPart(t *testing.T) {
	tbl := sixPartitions(t, 3)
	rows := tbl.Rows()
	r, err := tbl.TryCompact(roomFor(14), "full", "")
	require.NoError(t, err)
	require.Regexp(t, `^Replaced 18 data files .* with 6 data files .* in 3 commits`, r.Message)
	require.Equal(t, rows, tbl.Rows())
}

func TestAPartDoesNotReadWhatEarlierPartsCommitted(t *testing.T) {
	tbl := sixPartitions(t, 3)
	p, err := tbl.PlanTier(roomFor(7), "full", "")
	require.NoError(t, err)
	ctx, reads := manifestReads()
	r, err := p.Run(ctx)
	require.NoError(t, err)
	require.Contains(t, r.Message, "in 6 commits")
	// Each commit but the first also drops the manifests in which the one before recorded its removals.
	require.LessOrEqual(t, reads(), 18+5)
}

func TestRewriteDataFilesStaysOneCommitInParts(t *testing.T) {
	tbl := sixPartitions(t, 3)
	rows := tbl.Rows()
	options := testkit.Options("min-input-files", "2")
	call := func(room int64) procedures.Result {
		before := len(tbl.Metadata().Snapshots())
		r, err := tbl.TryCall(roomFor(room), "rewrite_data_files", options)
		require.NoError(t, err)
		require.Len(t, tbl.Metadata().Snapshots(), before+1)
		require.Equal(t, rows, tbl.Rows())
		return r
	}

	r := call(7)
	require.Equal(t, 6, r.Before.Files)
	require.Equal(t, []string{"Left 12 data files alone: --memory-limit has no room for more files in one commit; " +
		"call again, or set partial-progress.enabled"}, r.Warnings)
	r = call(13)
	require.Equal(t, 12, r.Before.Files)
	require.Empty(t, r.Warnings)
}

func TestRewriteAllIsRefusedIfOneCommitCannotHoldIt(t *testing.T) {
	tbl := sixPartitions(t, 1)
	_, err := tbl.TryCall(roomFor(2), "rewrite_data_files", testkit.Options("rewrite-all", "true"))
	require.ErrorIs(t, err, storage.ErrRefused)
	require.ErrorContains(t, err, "partial-progress.enabled")
	r, err := tbl.TryCall(roomFor(2), "rewrite_data_files", testkit.Options("rewrite-all", "true", "partial-progress.enabled", "true"))
	require.NoError(t, err)
	require.Equal(t, 6, r.Before.Files)
}

func TestOptionsHoldAcrossParts(t *testing.T) {
	tbl := sixPartitions(t, 3)
	r, err := tbl.TryCall(roomFor(7), "rewrite_data_files", testkit.Options("min-input-files", "2",
		"max-files-to-rewrite", "8", "partial-progress.enabled", "true", "partial-progress.max-commits", "2"))
	require.NoError(t, err)
	require.Equal(t, 8, r.Before.Files)
	require.Len(t, r.Warnings, 1)
	require.Contains(t, r.Warnings[0], "takes 3 commits although partial-progress.max-commits is 2")
}

func TestAPartitionThatDoesNotFitIsCut(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	for id := range int64(12) {
		tbl.Insert("a", 2*id, 2*id+1)
		tbl.DeleteKeys(nil, 2*id)
	}
	tbl.Call("rewrite_manifests", nil)
	rows := tbl.Rows()

	_, err := tbl.TryCompact(roomFor(8), "full", "")
	require.NoError(t, err)
	require.Equal(t, rows, tbl.Rows())
	dataFiles, deleteFiles := tbl.Files()
	require.Less(t, len(dataFiles), 6)
	require.Greater(t, len(dataFiles), 1)
	require.Empty(t, deleteFiles)
}

// oncePlain returns a table that is partitioned now, and can still take an equality delete of all partitions.
func oncePlain(t *testing.T) *testkit.Table {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{}})
	return tbl
}

func TestAGlobalDeleteWeighsTheSameOnOnePartition(t *testing.T) {
	tbl := oncePlain(t)
	for i, part := range strings.Split("abcdef", "") {
		tbl.Insert(part, span(int64(10*i), 10)...)
	}
	tbl.DeleteKeys(nil, 0, 10, 20, 30, 40, 50)
	args := testkit.Options("min-file-size-bytes", "1")
	args["where"] = "part = 'a'"
	require.Zero(t, tbl.Call("rewrite_data_files", args).Replaced)
}

func TestAGlobalDeleteLeavesWithItsLastPart(t *testing.T) {
	tbl := oncePlain(t)
	tbl.Insert("a", 1, 2)
	tbl.Insert("b", 3, 4)
	tbl.Insert("c", 5, 6)
	tbl.DeleteKeys(nil, 1, 3, 5)

	tbl.Compact("major", "part = 'a'")
	tbl.RequireIDs(2, 4, 6)
	tbl.RequireFiles(3, 1)
	r, err := tbl.TryCompact(roomFor(1), "major", "")
	require.NoError(t, err)
	require.Contains(t, r.Message, "in 2 commits")
	tbl.RequireIDs(2, 4, 6)
	tbl.RequireFiles(3, 0)
}

func TestARewriteOfOnePartitionReadsOnlyItsManifests(t *testing.T) {
	tbl := sixPartitions(t, 3)
	ctx, reads := manifestReads()
	r, err := tbl.TryCompact(ctx, "full", "part = 'c'")
	require.NoError(t, err)
	require.Equal(t, 3, r.Before.Files)
	require.Equal(t, 3, reads())
}

// summaries is a storage.Summaries for one table.
type summaries map[string][]byte

func (s summaries) Load(context.Context, string, []string) (map[string][]byte, error) {
	return maps.Clone(s), nil
}

func (s summaries) Save(_ context.Context, _ string, values map[string][]byte) error {
	maps.Copy(s, values)
	return nil
}

func TestHealthReadsOnlyWhatIsNew(t *testing.T) {
	tbl := sixPartitions(t, 2)
	tbl.Insert("g", span(100, 5000)...)
	tbl.Delete(100)
	stored := summaries{}
	assess := func(wantReads int) *procedures.Health {
		t.Helper()
		env := tbl.Env()
		want, err := procedures.Assess(testkit.Quick(), env, tbl.Load())
		require.NoError(t, err)

		env.Summaries = stored
		ctx, reads := manifestReads()
		got, err := procedures.Assess(ctx, env, tbl.Load())
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.Equal(t, wantReads, reads())
		return got
	}

	assess(14)
	assess(0)
	tbl.Insert("a", 2)
	require.Empty(t, assess(1).Partitions[0].Recommendation)
	// The partition's counts now pass a threshold, so its four manifests are read. The delete
	// manifest is newer than some of those files, and might name one.
	tbl.Insert("a", 3)
	require.NotEmpty(t, assess(5).Partitions[0].Recommendation)

	tbl.Set("sinter.compaction.major.delta-ratio", "0.0001")
	require.NotEmpty(t, assess(6).Partitions[6].Recommendation, "other thresholds settle nothing")
	for key := range stored {
		stored[key] = []byte("damaged")
	}
	assess(16)
}
