package procedures_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

// A foreignTable has two Parquet files in the partition "parquet", and a Spark that commits nothing.
type foreignTable struct {
	*testkit.Table
	t     *testing.T
	spark *fakeSpark
	env   procedures.Env
	files int
}

func newForeignTable(t *testing.T) *foreignTable {
	tbl, spark, env := offloaded(t, "parquet")
	tbl.Set("sinter.compaction.spark-above-bytes", "1000000000000")
	return &foreignTable{Table: tbl, t: t, spark: spark, env: env}
}

// file describes a file of 10 rows that does not exist, since nothing may read it.
func (f *foreignTable) file(content iceberg.ManifestEntryContent, format iceberg.FileFormat, part string, size int64) iceberg.DataFile {
	f.files++
	path := fmt.Sprintf("%s/data/foreign-%d", f.Metadata().Location(), f.files)
	b, err := iceberg.NewDataFileBuilder(f.Metadata().PartitionSpec(), content, path, format, map[int]any{1000: part}, nil, nil, 10, size)
	require.NoError(f.t, err)
	if content == iceberg.EntryContentEqDeletes {
		b.EqualityFieldIDs([]int{testkit.IDField})
	}
	return b.Build()
}

func (f *foreignTable) add(format iceberg.FileFormat, part string, sizes ...int64) {
	for _, size := range sizes {
		file := f.file(iceberg.EntryContentData, format, part, size)
		f.Transact(func(tx *table.Transaction) error { return tx.NewRowDelta(nil).AddRows(file).Commit(f.t.Context()) })
	}
}

func (f *foreignTable) health(env procedures.Env) *procedures.Health {
	h, err := procedures.Assess(testkit.Quick(), env, f.Load())
	require.NoError(f.t, err)
	return h
}

// reasons returns a line for each row of a plan.
func reasons(p procedures.Plan) string {
	var lines []string
	for _, row := range p.Explain().Rows {
		lines = append(lines, fmt.Sprint(row[0], " ", row[1], ": ", row[6]))
	}
	return strings.Join(lines, "\n")
}

func TestWithoutSparkThePlanAndHealthNameTheFlag(t *testing.T) {
	f := newForeignTable(t)
	f.add(iceberg.OrcFile, "orc", 100, 100, 100, 100)
	f.AddDeletes(f.file(iceberg.EntryContentPosDeletes, iceberg.OrcFile, "parquet", 100))

	for _, tier := range []string{"minor", "major", "full"} {
		p := planTier(t, f.Env(), f.Table, tier)
		require.Regexp(t, "part=orc skip: the data is in ORC format.*; with --spark-connect[^;]*\n"+
			"part=parquet skip: the data is subject to deletes that are in ORC format.*--spark-connect", reasons(p))
		r, err := p.Run(testkit.Quick())
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(r.Warnings[0], "--spark-connect"))
	}
	h := f.health(f.Env())
	require.Empty(t, h.Due)
	require.Regexp(t, "leaves 6 data files alone: .*--spark-connect", h.LeftAlone)
	require.Contains(t, h.Partitions[1].LeftAlone, "subject to deletes")
}

func TestSparkGetsOnlyThePartitionsThatNeedIt(t *testing.T) {
	for _, format := range []iceberg.FileFormat{iceberg.OrcFile, iceberg.AvroFile} {
		f := newForeignTable(t)
		f.Set("write.format.default", "avro")
		f.add(format, "mixed", 100, 100)
		f.Insert("mixed", 100)
		p := planTier(t, f.env, f.Table, "full")
		require.Regexp(t, "^part=mixed rewrite: 3 small files.*; on Spark at .*\npart=parquet rewrite: [^;]*$", reasons(p))

		// This Spark passes them over. They must not be rewritten here in its place.
		r, err := p.Run(testkit.Quick())
		require.NoError(t, err)
		require.Contains(t, r.Warnings[len(r.Warnings)-1], "3 data files of part=mixed: only Spark can rewrite them")
		require.EqualValues(t, 2, r.Replaced)
		require.Contains(t, f.spark.calls[0], "'min-input-files', '3'")
	}
}

func TestAFailureOnSparkLeavesTheLocalGroups(t *testing.T) {
	f := newForeignTable(t)
	f.add(iceberg.OrcFile, "orc", 100, 100)
	f.spark.call = func() ([][]string, error) { return nil, errors.New("no executors") }
	_, err := planTier(t, f.env, f.Table, "full").Run(testkit.Quick())
	require.ErrorIs(t, err, procedures.ErrIncomplete)
	require.Regexp(t, "Committed: 1 data file .* part=orc: .*no executors", err.Error())
}

func TestSparkMayTakeSmallerForeignFilesAlong(t *testing.T) {
	f := newForeignTable(t)
	const large = 2 << 20
	f.add(iceberg.OrcFile, "orc", large, large, large, 100)
	require.Empty(t, f.health(f.env).Due)
	f.add(iceberg.OrcFile, "orc", large)
	h := f.health(f.env)
	require.Equal(t, procedures.KindFull, h.Due[0].Kind)
	require.Empty(t, h.LeftAlone)

	p, err := procedures.Automatic(f.Name, "full").Plan(t.Context(), f.env)
	require.NoError(t, err)
	require.Regexp(t, "^part=orc rewrite: 4 small files.*on Spark", reasons(p))
	require.Contains(t, p.Explain().Warnings[0], "Spark also rewrites 1 other data file (100 B)")
}

func TestWhatSparkCannotDoIsNeverDue(t *testing.T) {
	for why, scene := range map[string]func(*foreignTable){
		"cannot verify by checksum": func(f *foreignTable) {
			f.add(iceberg.OrcFile, "parquet", 100, 100, 100, 100)
			f.Set("sinter.compaction.verify", "checksum")
		},
		"would repartition files of an older": func(f *foreignTable) {
			f.add(iceberg.OrcFile, "parquet", 100, 100, 100, 100)
			f.Repartition()
		},
		"cannot express exactly": func(f *foreignTable) {
			// No two of them fit into one, and Spark would not cut them.
			const size = 6 << 20
			f.add(iceberg.OrcFile, "orc", size, size, size, size, size)
			f.Set("write.target-file-size-bytes", fmt.Sprint(10<<20))
		},
		"cannot merge equality deletes": func(f *foreignTable) {
			f.Set("sinter.compaction.minor.delta-count", "1")
			f.Set("sinter.compaction.major.delta-ratio", "0.9")
			f.add(iceberg.OrcFile, "orc", 1<<30, 1<<30, 1<<30)
			f.AddDeletes(f.file(iceberg.EntryContentEqDeletes, iceberg.ParquetFile, "orc", 1))
			f.AddDeletes(f.file(iceberg.EntryContentEqDeletes, iceberg.ParquetFile, "orc", 1))
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := newForeignTable(t)
			scene(f)
			h := f.health(f.env)
			require.Empty(t, h.Due)
			require.Regexp(t, "in ORC format.*; not on Spark, since [a-z ]*"+why, h.LeftAlone)
		})
	}
}

func TestParquetBesideFilesThatSparkRefusesIsMergedHere(t *testing.T) {
	f := newForeignTable(t)
	f.add(iceberg.OrcFile, "parquet", 100, 100)
	f.Set("sinter.compaction.verify", "checksum")
	r, err := planTier(t, f.env, f.Table, "full").Run(testkit.Quick())
	require.NoError(t, err)
	require.EqualValues(t, 2, r.Replaced)
	require.Regexp(t, "^Left 2 data files alone: .*cannot verify by checksum$", r.Warnings[0])
	require.Empty(t, f.spark.calls)
}
