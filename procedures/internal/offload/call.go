package offload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Call is one call of Spark's rewrite_data_files or rewrite_position_delete_files. It commits at most once.
type Call struct {
	SQL string
	// Extra counts the data files that it takes along, although they are in none of its groups.
	Extra storage.Tally

	deletes      bool // whether it rewrites delete files, and no data file
	repartitions bool // whether it is meant to take files of older partition specs

	catalog    string                     // as Spark names it
	partitions map[storage.Partition]bool // those whose groups the call takes
	options    plan.Options
	where      condition
	planned    *storage.Table    // the version of the table that the call was made for
	snapshot   *storage.Snapshot // the files that it was planned on
}

// Takes reports whether the call does a group's work.
func (c *Call) Takes(g plan.Group) bool {
	suits := g.RewritesData()
	if c.deletes {
		suits = g.Action == plan.MergeDeletes || g.Action == plan.RewriteDeleteFiles
	}
	return suits && c.partitions[g.First().Partition]
}

// Split divides some groups into those that stay on this machine and those that the call takes.
func (c *Call) Split(groups []plan.Group) (local, taken []plan.Group) {
	for _, g := range groups {
		if c.Takes(g) {
			taken = append(taken, g)
		} else {
			local = append(local, g)
		}
	}
	return local, taken
}

// outdated returns why the call no longer fits a later version of the table, or nil if it still does.
// Data files that were added since are no obstacle: the same rule picks or leaves them.
func (c *Call) outdated(t *storage.Table, s *storage.Snapshot) error {
	spec := t.Metadata().DefaultPartitionSpec()
	if spec != c.planned.Metadata().DefaultPartitionSpec() || t.Schema().ID != c.planned.Schema().ID {
		return errors.New("the table's schema or partition spec changed meanwhile")
	}
	if c.deletes || c.repartitions {
		return nil
	}
	now, err := newScan(s, c.where.expr, nil)
	if err != nil {
		return err
	}
	older := slices.DeleteFunc(now.dataFiles, func(f *storage.File) bool { return f.Partition.Spec == spec })
	if len(c.options.SparkPicks(older, now.countDeletes)) > 0 {
		return errTakesOld
	}
	return nil
}

// tableName returns Spark's name for a table.
func tableName(catalog string, t storage.Name) string {
	parts := slices.Concat([]string{catalog}, strings.Split(t.Namespace, "."), []string{t.Table})
	return sqltext.QuoteName(parts...)
}

// statement returns the SQL of a call. order is its sort_order, or empty.
func (r *router) statement(c *Call, order string) string {
	options := sparkOptions(c.options, order != "")
	for key, value := range r.Tuning {
		options[key] = strings.TrimSpace(value)
	}

	var args []string
	if order != "" {
		args = append(args, "strategy => 'sort'", "sort_order => "+sqltext.SparkString(order))
	}
	return r.callOf("rewrite_data_files", options, c.where, args...)
}

// callOf returns the SQL that calls one of Spark's procedures on the table, with any further arguments.
func (r *router) callOf(procedure string, options map[string]any, where condition, more ...string) string {
	args := []string{
		"table => " + sqltext.SparkString(tableName(r.Catalog, r.Table.Name())),
		"options => " + mapLiteral(options),
	}
	args = append(args, more...)
	if where.sql != always.sql {
		args = append(args, "where => "+sqltext.SparkString(where.sql))
	}
	if branch := r.Table.Branch(); branch != table.MainBranch {
		args = append(args, "branch => "+sqltext.SparkString(branch))
	}
	return fmt.Sprintf("CALL %s.system.%s(%s)", sqltext.QuoteName(r.Catalog), procedure, strings.Join(args, ", "))
}
