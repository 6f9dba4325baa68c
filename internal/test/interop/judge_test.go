//go:build interop

package interop

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// The statements that rewrite files.
const (
	minor   = "ALTER TABLE $t COMPACT 'minor'"
	major   = "ALTER TABLE $t COMPACT 'major'"
	full    = "ALTER TABLE $t COMPACT 'full'"
	binpack = "CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))"
)

// expireAll leaves only the current snapshot.
const expireAll = "CALL system.expire_snapshots(table => '$t', older_than => TIMESTAMP '2100-01-01 00:00:00')"

// asJSON prints a row exactly. By default Spark drops the microseconds.
func asJSON(columns string) string {
	const layout = "'yyyy-MM-dd HH:mm:ss.SSSSSS'"
	return "to_json(struct(" + columns + "), map('timestampFormat', " + layout + ", 'timestampNTZFormat', " + layout + "))"
}

// columns selects all that maintenance must keep, which on v3 includes row lineage.
func (tb *table) columns() string {
	if tb.version >= 3 {
		return "*, _row_id, _last_updated_sequence_number"
	}
	return "*"
}

// rows returns the rows that Spark reads, sorted.
func (tb *table) rows() []string {
	tb.t.Helper()
	return tb.values("SELECT " + asJSON(tb.columns()) + " FROM $t")
}

// asText makes columns safe to hash. By itself, Spark's hash passes over NULLs and the sign of a zero.
func asText(columns string) string { return "CAST(struct(" + columns + ") AS string)" }

// digest stands for the values that Spark reads under a filter, in any order of the rows.
func (tb *table) digest(values, filter string) string {
	tb.t.Helper()
	result := tb.spark("SELECT count(*), sum(CAST(xxhash64(" + values + ") AS decimal(38))) FROM $t WHERE " + filter)
	require.NotEqual(tb.t, "0", result.Rows[0][0], "no row has %s", filter)
	return filter + ": " + strings.Join(result.Rows[0], " rows, hash ")
}

// A judge remembers what Spark read from a table, to compare it with what Spark reads later.
type judge struct {
	*table
	read func() []string
	want []string
}

// judge remembers every row, and the rows under each filter. Spark prunes by
// partition values and bounds, so wrong ones make a filter lose rows.
func (tb *table) judge(filters ...string) *judge {
	tb.t.Helper()
	return tb.judgeBy(func() []string { return append(tb.rows(), tb.digests(filters...)...) })
}

func (tb *table) judgeBy(read func() []string) *judge {
	tb.t.Helper()
	j := &judge{table: tb, read: read, want: read()}
	require.NotEmpty(tb.t, j.want, "the table has no rows")
	return j
}

func (tb *table) digests(filters ...string) []string {
	tb.t.Helper()
	return tb.digestsOf(asText(tb.columns()), filters)
}

func (tb *table) digestsOf(values string, filters []string) []string {
	tb.t.Helper()
	var all []string
	for _, filter := range filters {
		all = append(all, tb.digest(values, filter))
	}
	return all
}

func (j *judge) sameRowsAfter(what string) {
	j.t.Helper()
	require.Equal(j.t, j.want, j.read(), "Spark reads other rows after %s", what)
}

// An outcome is what a rewrite said and did.
type outcome struct {
	peers.Answer
	before, after []dataFile
}

// rewrite runs a statement that must commit, stay on the kernel's fast paths and keep the rows.
func (j *judge) rewrite(sql string) outcome {
	j.t.Helper()
	const current = "SELECT snapshot_id FROM $t.refs WHERE name = 'main'"
	snapshot := j.values(current)
	o := outcome{before: j.dataFiles(), Answer: j.sinter(sql), after: j.dataFiles()}
	require.NotEqual(j.t, snapshot, j.values(current), "%s committed nothing: %s", sql, o.Message)
	j.sameRowsAfter(sql)
	require.NotContains(j.t, o.Message, "fallback", sql)
	if wrote := without(paths(o.after), paths(o.before)); len(wrote) > 0 {
		require.Regexp(j.t, "spliced|copied|re-encoded", o.Message, "%s does not name the path that ran", sql)
	}
	return o
}

// minor requires that no data file changes, and that each is left with at most one delete file.
func (j *judge) minor() outcome {
	j.t.Helper()
	o := j.rewrite(minor)
	require.Equal(j.t, paths(o.before), paths(o.after), "minor changed the data files")
	for _, b := range o.after {
		require.LessOrEqual(j.t, len(b.DeleteFiles), 1, "after minor, %s has the delete files %v", b.Path, b.DeleteFiles)
	}
	require.Zero(j.t, j.count("$t.delete_files WHERE content = 2"), "minor left equality deletes")
	j.nothingLeftFor(minor)
	return o
}

// major requires that each data file with delete files becomes one data file without, and that the others stay.
func (j *judge) major() outcome {
	j.t.Helper()
	const rowsPerDataFile = "SELECT count(*) FROM $t GROUP BY _file"
	sizes := j.values(rowsPerDataFile)
	o := j.rewrite(major)
	require.Equal(j.t, sizes, j.values(rowsPerDataFile), "major merged or split data files")
	kept := paths(o.after)
	for _, b := range o.before {
		require.Equal(j.t, len(b.DeleteFiles) == 0, slices.Contains(kept, b.Path), "major and %s, with delete files %v", b.Path, b.DeleteFiles)
	}
	require.Empty(j.t, j.values("SELECT file_path FROM $t.delete_files"), "major left delete files")
	j.nothingLeftFor(major)
	return o
}

// full requires that each partition is left with one file and no delete file.
func (j *judge) full() outcome {
	j.t.Helper()
	o := j.rewrite(full)
	var partitions []string
	for _, b := range o.after {
		require.NotContains(j.t, partitions, b.Partition, "full left several files in a partition")
		partitions = append(partitions, b.Partition)
	}
	require.Subset(j.t, partitionsOf(o.before), partitions, "full made up a partition")
	require.Empty(j.t, j.values("SELECT file_path FROM $t.delete_files"), "full left delete files")
	j.nothingLeftFor(full)
	return o
}

func partitionsOf(dataFiles []dataFile) []string {
	var all []string
	for _, b := range dataFiles {
		all = append(all, b.Partition)
	}
	return all
}

func (tb *table) nothingLeftFor(sql string) {
	tb.t.Helper()
	tb.unchangedBy("a second "+sql, func() {
		answer := tb.sinter(sql)
		require.Zero(tb.t, answer.Affected)
		require.NotEmpty(tb.t, answer.Message, "a run that does nothing says why")
	})
}

// everyRewrite runs each tier and a binpack on a table that has delete files, each from the same start.
func (j *judge) everyRewrite() {
	j.t.Helper()
	restore := j.checkpoint()
	j.minor()
	restore()
	j.major()
	restore()
	j.rewrite(binpack)
	restore()
	j.full()
}

// noFalseAlarms requires that Sinter's strictest checks pass a healthy table, before a rewrite and after.
func (j *judge) noFalseAlarms() {
	j.t.Helper()
	defer j.checkpoint()()
	healthy := func() {
		answer := j.sinter(call("check_table", "deep => true"))
		require.Equal(j.t, []string{"ok"}, answer.Column("status"), "%v", answer)
	}
	healthy()
	j.sinter(set("sinter.compaction.verify=checksum"))
	j.rewrite(full)
	healthy()
}
