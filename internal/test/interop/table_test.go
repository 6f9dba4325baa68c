//go:build interop

package interop

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// A table belongs to one test, which its methods fail on any error. In the SQL
// given to them, $t stands for the table's name.
type table struct {
	t       *testing.T
	name    string // db.something
	version int
}

var (
	tableCount atomic.Int64
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

// nameTable reserves a name and creates nothing.
func nameTable(t *testing.T, version int) *table {
	name := notInName.ReplaceAllString(strings.ToLower(t.Name()), "_")
	return &table{t: t, name: fmt.Sprintf("db.%s_%d", name, tableCount.Add(1)), version: version}
}

// createTable has Spark create a table, merge-on-read where the format allows.
// The properties are written key=value.
func createTable(t *testing.T, version int, definition string, properties ...string) *table {
	t.Helper()
	properties = append(properties, "format-version="+strconv.Itoa(version))
	if version > 1 {
		properties = append(properties, mergeOnRead...)
	}
	tb := nameTable(t, version)
	tb.spark("CREATE TABLE $t " + definition + " TBLPROPERTIES " + propertyList(properties))
	return tb
}

var mergeOnRead = []string{"write.delete.mode=merge-on-read", "write.update.mode=merge-on-read"}

// sharedDeletes makes one v2 DELETE write one file for all the data files of a partition.
const sharedDeletes = "write.delete.granularity=partition"

func propertyList(properties []string) string {
	return "('" + strings.ReplaceAll(strings.Join(properties, "', '"), "=", "'='") + "')"
}

// eachVersion runs a parallel subtest for each format version that has delete files.
func eachVersion(t *testing.T, test func(t *testing.T, version int)) {
	t.Parallel()
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func (tb *table) expand(sql string) string { return strings.ReplaceAll(sql, "$t", tb.name) }

func (tb *table) dir() string { return warehouse.Dir(tb.name) }

// spark runs statements in Spark and returns the last one's result.
func (tb *table) spark(statements ...string) (result peers.Result) {
	tb.t.Helper()
	for _, sql := range statements {
		var err error
		result, err = spark.Query(tb.t.Context(), tb.expand(sql))
		require.NoError(tb.t, err)
	}
	return result
}

// sinter runs statements in Sinter and returns the last one's answer.
func (tb *table) sinter(statements ...string) (answer peers.Answer) {
	tb.t.Helper()
	for _, sql := range statements {
		var err error
		answer, err = sinter.Query(tb.t.Context(), tb.expand(sql))
		require.NoError(tb.t, err)
	}
	return answer
}

// call runs an operation of the Spark driver on the table.
func (tb *table) call(op string, args peers.Args, result any) {
	tb.t.Helper()
	args["table"] = tb.name
	require.NoError(tb.t, spark.Call(tb.t.Context(), op, args, result))
}

// values returns the sorted first column of a Spark query.
func (tb *table) values(sql string) []string {
	tb.t.Helper()
	result := tb.spark(sql)
	return slices.Sorted(slices.Values(result.Column(result.Columns[0])))
}

// count has Spark count the rows of "FROM from".
func (tb *table) count(from string) int {
	tb.t.Helper()
	return sum(tb.t, tb.values("SELECT count(*) FROM "+from))
}

func sum(t *testing.T, numbers []string) (total int) {
	t.Helper()
	for _, text := range numbers {
		n, err := strconv.Atoi(text)
		require.NoError(t, err)
		total += n
	}
	return total
}

// insert appends the rows with ids from low up to high, in one commit.
func (tb *table) insert(columns string, low, high int) {
	tb.t.Helper()
	tb.spark(fmt.Sprintf("INSERT INTO $t SELECT %s FROM range(%d, %d)", columns, low, high))
}

// fill makes several commits of as many rows each, with ids from 0.
func (tb *table) fill(columns string, commits, rows int) {
	tb.t.Helper()
	for i := range commits {
		tb.insert(columns, i*rows, (i+1)*rows)
	}
}

// deleteKeys commits the query's rows as an equality delete in a partition of a spec.
func (tb *table) deleteKeys(query string, spec int, partition ...any) {
	tb.t.Helper()
	tb.call("delete_keys", peers.Args{"query": tb.expand(query), "spec": spec, "partition": partition}, nil)
}

// A dataFile is a live data file, as Java's scan plans it.
type dataFile struct {
	Path        string
	Partition   string // spec id, then the partition's path
	Bytes       int
	DeleteFiles []string
}

// dataFiles returns the live data files, sorted by path.
func (tb *table) dataFiles() []dataFile {
	tb.t.Helper()
	var dataFiles []dataFile
	tb.call("plan", peers.Args{}, &dataFiles)
	slices.SortFunc(dataFiles, func(a, b dataFile) int { return strings.Compare(a.Path, b.Path) })
	return dataFiles
}

func paths(dataFiles []dataFile) []string {
	var all []string
	for _, b := range dataFiles {
		all = append(all, b.Path)
	}
	return all
}

// liveFiles returns the paths of the current snapshot's data and delete files.
func (tb *table) liveFiles() []string {
	tb.t.Helper()
	return tb.values("SELECT file_path FROM $t.files")
}

// onDisk lists every file under the table's folder, hidden ones too.
func (tb *table) onDisk() []string {
	tb.t.Helper()
	var names []string
	require.NoError(tb.t, fs.WalkDir(os.DirFS(tb.dir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// without returns the elements of a that are not in b.
func without[T comparable](a, b []T) []T {
	var rest []T
	for _, s := range a {
		if !slices.Contains(b, s) {
			rest = append(rest, s)
		}
	}
	return rest
}

// checkpoint returns a function that puts the table back as it is now.
func (tb *table) checkpoint() (restore func()) {
	tb.t.Helper()
	c, err := warehouse.Checkpoint(tb.t.Context(), tb.name)
	require.NoError(tb.t, err)
	return func() {
		tb.t.Helper()
		require.NoError(tb.t, c.Restore(tb.t.Context()))
	}
}

// unchangedBy requires that do commits nothing, and adds and removes no file.
func (tb *table) unchangedBy(what string, do func()) {
	tb.t.Helper()
	before := tb.footprint()
	do()
	require.Equal(tb.t, before, tb.footprint(), "%s changed the table", what)
}
