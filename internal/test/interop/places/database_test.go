//go:build interop

package places

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// A database belongs to one test, which its methods fail on any error. In the SQL
// given to them, $db is its name and $cat its catalog's, and $t is $cat.$db.t.
type database struct {
	t       *testing.T
	place   *place
	site    *site
	judge   *peers.Spark
	name    string
	catalog string
}

var databases atomic.Int64

// database has Sinter create a new one.
func (p *place) database(t *testing.T) *database {
	t.Helper()
	d := &database{t: t, place: p, name: fmt.Sprint("db", databases.Add(1)), catalog: p.name}
	var err error
	d.site, err = p.open()
	require.NoError(t, err)
	d.judge, err = theSpark()
	require.NoError(t, err)
	d.sinter("CREATE DATABASE $db")
	return d
}

func (d *database) expand(sql string) string {
	return strings.NewReplacer("$t", d.catalog+"."+d.name+".t", "$db", d.name, "$cat", d.catalog).Replace(sql)
}

// spark runs statements in Spark and returns the last one's result.
func (d *database) spark(statements ...string) (result peers.Result) {
	d.t.Helper()
	for _, sql := range statements {
		var err error
		result, err = d.judge.Query(d.t.Context(), d.expand(sql))
		require.NoError(d.t, err)
	}
	return result
}

// sinter runs statements in Sinter, each in a session of its own, and returns the last one's answer.
func (d *database) sinter(statements ...string) (answer peers.Answer) {
	d.t.Helper()
	for _, sql := range statements {
		var err error
		answer, err = d.site.Query(d.t.Context(), d.expand(sql))
		require.NoError(d.t, err)
	}
	return answer
}

// refuses requires that a statement fails with a message that matches.
func (d *database) refuses(sql, pattern string) {
	d.t.Helper()
	_, err := d.site.Query(d.t.Context(), d.expand(sql))
	require.Error(d.t, err, sql)
	_, message, _ := strings.Cut(err.Error(), ": ERROR ")
	require.Regexp(d.t, pattern, message)
}

// call runs an operation of the Spark driver on $t.
func (d *database) call(op string, args peers.Args, result any) {
	d.t.Helper()
	args["table"] = d.expand("$t")
	require.NoError(d.t, d.judge.Call(d.t.Context(), op, args, result))
}

// create has Spark create $t, merge-on-read, with rows in three commits and two partitions.
func (d *database) create() {
	d.t.Helper()
	d.spark(fmt.Sprintf(`CREATE TABLE $t (id bigint, part int, s string) PARTITIONED BY (part) TBLPROPERTIES (
		'format-version' = '%d', 'write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'partition')`, d.place.version))
	for i := range 3 {
		d.spark(insert(100*i, 100))
	}
}

// insert is Spark's statement that adds n rows to $t.
func insert(first, n int) string {
	return fmt.Sprintf("INSERT INTO $t SELECT id, CAST(id %% 2 AS int), concat('row ', id) FROM range(%d, %d)", first, first+n)
}

// rows returns the rows of $t as Spark reads them, in order.
func (d *database) rows() [][]string {
	d.t.Helper()
	rows := d.spark("SELECT * FROM $t").Rows
	slices.SortFunc(rows, slices.Compare)
	return rows
}

// agree requires that both engines read the same rows from $t, and so many.
func (d *database) agree(count int) [][]string {
	d.t.Helper()
	want := d.rows()
	got := d.sinter("SELECT * FROM $t").Rows
	require.Len(d.t, want, count)
	require.ElementsMatch(d.t, want, got)
	return want
}

// values returns the first column of a query in Sinter.
func (d *database) values(sql string) (values []string) {
	d.t.Helper()
	for _, row := range d.sinter(sql).Rows {
		values = append(values, row[0])
	}
	return values
}

// existing returns those of the locations at which Java finds a file.
func (d *database) existing(locations ...string) (found []string) {
	d.t.Helper()
	d.call("existing_files", peers.Args{"locations": locations}, &found)
	return found
}
