package procedures_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// A fakeSpark sees a table, and leaves what a CALL does to the test.
type fakeSpark struct {
	sees  *testkit.Table
	call  func() ([][]string, error)
	calls []string
}

func (*fakeSpark) String() string                                                  { return "sc://fake" }
func (*fakeSpark) Catalog() string                                                 { return "lake" }
func (f *fakeSpark) Open(context.Context, string) (procedures.SparkSession, error) { return f, nil }
func (*fakeSpark) Set(context.Context, map[string]string) error                    { return nil }
func (*fakeSpark) Close(context.Context)                                           {}

func (f *fakeSpark) Query(_ context.Context, sql string) ([][]string, error) {
	if strings.HasPrefix(sql, "CALL") {
		f.calls = append(f.calls, sql)
		return f.call()
	}
	return [][]string{{f.sees.Metadata().CurrentSnapshot().ManifestList}}, nil
}

// merge commits as Spark would a rewrite of all data files, which must share a partition.
func (f *fakeSpark) merge() {
	t := f.sees.T
	ctx := testkit.Quick()
	s, err := f.sees.Load().WithSummary(map[string]string{"engine-name": "spark"}).Snapshot(ctx)
	require.NoError(t, err)
	dataFiles, _, err := s.Select(storage.Selection{})
	require.NoError(t, err)
	change, err := s.Rewrite(ctx, dataFiles, storage.RewriteOptions{})
	require.NoError(t, err)
	_, err = s.Commit(ctx, change)
	require.NoError(t, err)
}

// offloaded returns a table with two data files in each of some partitions, all of which is large.
func offloaded(t *testing.T, parts ...string) (*testkit.Table, *fakeSpark, procedures.Env) {
	tbl := testkit.New(t).Create("t", 2, testkit.ByPart)
	tbl.Set("sinter.compaction.spark-above-bytes", "0")
	for i, part := range parts {
		id := int64(10 * i)
		tbl.Insert(part, id, id+1, id+2, id+3)
		tbl.Insert(part, id+4, id+5, id+6, id+7)
	}
	spark := &fakeSpark{sees: tbl, call: func() ([][]string, error) { return [][]string{{"0"}}, nil }}
	env := tbl.Env()
	env.Spark = spark
	return tbl, spark, env
}

func planTier(t *testing.T, env procedures.Env, tbl *testkit.Table, tier string, partition ...procedures.PartitionValue) procedures.Plan {
	p, err := procedures.Compact().On(tbl.Name, procedures.Args{"tier": tier, "partition": partition}).Plan(t.Context(), env)
	require.NoError(t, err)
	return p
}

func firstReason(p procedures.Plan) string { return p.Explain().Rows[0][6].(string) }

func TestSparkTakesAnAutomaticJobBesideFilesOfAnOlderSpec(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("z", 99)
	tbl.Repartition(iceberg.PartitionField{SourceIDs: []int{testkit.PartField}, FieldID: 1000, Name: "part", Transform: iceberg.IdentityTransform{}})
	for id := range int64(8) {
		tbl.Insert("a", id)
	}
	tbl.Set("sinter.compaction.spark-above-bytes", "0")
	env := tbl.Env()
	env.Spark = &fakeSpark{sees: tbl}
	p, err := procedures.Automatic(tbl.Name, "full").Plan(t.Context(), env)
	require.NoError(t, err)
	require.Contains(t, firstReason(p), "on Spark at")
}

func TestSparkGetsTheWholePartitionsOfAPartByName(t *testing.T) {
	tbl, spark, env := offloaded(t, "a", "b")
	p, err := procedures.Compact().On(tbl.Name, nil).Plan(roomFor(4), env)
	require.NoError(t, err)
	_, err = p.Run(testkit.Quick())
	require.NoError(t, err)
	require.Len(t, spark.calls, 2)
	require.Regexp(t, "where => .*part.* = .*a", spark.calls[0])
	require.Regexp(t, "where => .*part.* = .*b", spark.calls[1])
}

func TestSparkTakesOnlyWhatExceedsTheThreshold(t *testing.T) {
	tbl, _, env := offloaded(t, "a")
	input := planTier(t, env, tbl, "full").Explain().Rows[0][4].(int64)
	for limit, onSpark := range map[int64]bool{input - 1: true, input: false} {
		tbl.Set("sinter.compaction.spark-above-bytes", strconv.FormatInt(limit, 10))
		require.Equal(t, onSpark, strings.Contains(firstReason(planTier(t, env, tbl, "full")), "on Spark at sc://fake"))
	}
}

func TestSparkTakesTrinosOptimize(t *testing.T) {
	tbl, _, env := offloaded(t, "a")
	optimize, err := procedures.Commands().Lookup("optimize")
	require.NoError(t, err)
	reason := func() string {
		p, err := procedures.Request{Procedure: optimize, Args: procedures.Args{"table": "db.t"}}.Plan(t.Context(), env)
		require.NoError(t, err)
		return firstReason(p)
	}
	require.Contains(t, reason(), "on Spark at sc://fake")

	// Here the threshold is above the target, and Spark's least size cannot be.
	ids := make([]int64, 5000)
	for i := range ids {
		ids[i] = int64(1000 + i*i)
	}
	small := planTier(t, env, tbl, "full").Explain().Rows[0][4].(int64)
	tbl.Insert("a", ids...)
	all := planTier(t, env, tbl, "full").Explain().Rows[0][4].(int64)
	tbl.Set("write.target-file-size-bytes", strconv.FormatInt(all-small-10, 10))
	require.Contains(t, reason(), "not on Spark, since its options cannot express exactly this group")
}

func TestSparkIsNotThrottled(t *testing.T) {
	tbl, _, env := offloaded(t, "a")
	require.Empty(t, planTier(t, env, tbl, "full").Explain().Warnings)
	tbl.Set(maxRate, "1000")
	require.Equal(t, []string{maxRate + " does not apply to the work on Spark"}, planTier(t, env, tbl, "full").Explain().Warnings)
}

func TestSparkIsGivenOnlyThePlannedPartitions(t *testing.T) {
	tbl, spark, env := offloaded(t, "it's", "b")
	r, err := planTier(t, env, tbl, "full", procedures.PartitionValue{Name: "part", Value: new("it's")}).Run(testkit.Quick())
	require.NoError(t, err)
	require.Regexp(t, "^CALL `lake`.system.rewrite_data_files\\(table => '`lake`.`db`.`t`', options => map\\(.*'min-input-files', '2'", spark.calls[0])
	require.True(t, strings.HasSuffix(spark.calls[0], "where => '`part` = \\'it\\\\\\'s\\'')"), spark.calls[0])
	require.Contains(t, r.Warnings[0], "passed them over", "this Spark found nothing to do")
	tbl.RequireFiles(3, 0)

	// Only b passes the trigger, though Spark would merge the two data files of c as well.
	tbl.Insert("b", 100)
	tbl.Insert("c", 101)
	tbl.Insert("c", 102)
	tbl.Set("sinter.compaction.full.file-count", "2")
	p, err := procedures.Automatic(tbl.Name, "full").Plan(t.Context(), env)
	require.NoError(t, err)
	_, err = p.Run(testkit.Quick())
	require.NoError(t, err)
	require.Contains(t, spark.calls[1], "'min-input-files', '3'")
}

func TestSparkTakesTheHeavyDataFilesOfAnAutomaticMajor(t *testing.T) {
	tbl, spark, env := offloaded(t, "a")
	tbl.Set("sinter.compaction.major.delta-ratio", "0.9")
	tbl.Set("sinter.compaction.full.small-file-bytes", "1")
	ids := make([]int64, 5000)
	for i := range ids {
		ids[i] = int64(1000 + i*i)
	}
	tbl.Insert("a", ids...)
	tbl.Delete(0, 1, ids[0])
	p, err := procedures.Automatic(tbl.Name, "major").Plan(t.Context(), env)
	require.NoError(t, err)
	_, err = p.Run(testkit.Quick())
	require.NoError(t, err)
	require.Regexp(t, "'delete-file-threshold', '2147483647', 'delete-ratio-threshold', '0.5'.*'max-file-group-input-files', '1'", spark.calls[0])
}

func TestWhatSparkCannotExpressStaysLocal(t *testing.T) {
	for why, scene := range map[string]func(*testkit.Table) (tier string){
		"cannot verify by checksum": func(tbl *testkit.Table) string {
			tbl.Set("sinter.compaction.verify", "checksum")
			return "full"
		},
		"cannot express exactly this group": func(tbl *testkit.Table) string {
			// Spark would apply the shared delete file to the new data file too.
			tbl.DeleteShared(0, 4)
			tbl.Compact("major", "id = 1")
			return "major"
		},
		"would repartition files of an older partition spec": func(tbl *testkit.Table) string {
			tbl.Repartition()
			return "full"
		},
		"would also take files of an older partition spec": func(tbl *testkit.Table) string {
			tbl.Compact("full", "")
			tbl.Insert("b", 50)
			tbl.Repartition()
			tbl.Insert("a", 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72)
			tbl.Insert("a", 80)
			return "full"
		},
	} {
		t.Run(why, func(t *testing.T) {
			tbl, spark, env := offloaded(t, "a")
			p := planTier(t, env, tbl, scene(tbl))
			r, err := p.Run(testkit.Quick())
			require.NoError(t, err)
			require.Contains(t, strings.Join(r.Warnings, "\n"), why)
			require.Positive(t, r.Replaced)
			require.Empty(t, r.Executor)
			require.Empty(t, spark.calls)
		})
	}
}

func TestTheTableSaysWhatSparkDid(t *testing.T) {
	lost := errors.Join(storage.ErrUnknownOutcome, errors.New("connection lost"))
	for name, c := range map[string]struct {
		commits bool
		answer  string
		ends    error
		want    error
	}{
		"done":               {commits: true, answer: "2"},
		"aborted in time":    {ends: context.Canceled, want: context.Canceled},
		"aborted too late":   {commits: true, ends: context.Canceled},
		"lost before commit": {ends: lost, want: storage.ErrUnknownOutcome},
		"lost after commit":  {commits: true, ends: lost},
		"done elsewhere":     {answer: "2", want: storage.ErrUnknownOutcome},
		"another won":        {commits: true, ends: errors.New("Cannot commit rewrite because of a ValidationException"), want: storage.ErrConflict},
	} {
		t.Run(name, func(t *testing.T) {
			tbl, spark, env := offloaded(t, "a")
			ctx, cancel := context.WithCancel(testkit.Quick())
			defer cancel()
			spark.call = func() ([][]string, error) {
				if c.commits {
					spark.merge()
					tbl.Insert("a", 100)
				}
				if errors.Is(c.ends, context.Canceled) {
					cancel()
				}
				if c.ends != nil {
					return nil, c.ends
				}
				return [][]string{{c.answer}}, nil
			}
			p := planTier(t, env, tbl, "full")
			r, err := p.Run(ctx)
			require.ErrorIs(t, err, c.want)
			require.Equal(t, "spark sc://fake", r.Executor)
			if c.want == nil {
				require.Equal(t, storage.Tally{Files: 2, Bytes: p.Explain().Rows[0][4].(int64)}, r.Before)
				require.Equal(t, storage.Tally{Files: 1, Bytes: tbl.DataFileOf(0).Size}, r.After)
			}
		})
	}
}

func TestSparkIsNotCalledInVain(t *testing.T) {
	tbl, spark, env := offloaded(t, "a")
	spark.sees = tbl.Create("other", 2)
	spark.sees.Insert("a", 1)
	_, err := planTier(t, env, tbl, "full").Run(testkit.Quick())
	require.ErrorContains(t, err, "another table than ours")

	spark.sees = tbl
	p := planTier(t, env, tbl, "full")
	spark.merge() // as an earlier attempt at the job may
	r, err := p.Run(testkit.Quick())
	require.NoError(t, err)
	require.Contains(t, r.Message, "Nothing was committed")
	require.Empty(t, spark.calls)
}
