package offload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// A Call is one call of Spark's rewrite_data_files. It commits at most once.
type Call struct {
	SQL string

	catalog    string // as Spark names it
	partitions map[storage.Partition]bool
	options    plan.Options
	where      condition
	planned    *storage.Table
}

// Takes reports whether the call does a group's work.
func (c *Call) Takes(g plan.Group) bool {
	return (g.Action == plan.Rewrite || g.Action == plan.RewriteEach) && c.partitions[g.DataFiles[0].Partition]
}

// outdated returns why the call no longer fits a later version of the table, if so.
// Bases that were added since are no obstacle: the same rule picks or leaves them.
func (c *Call) outdated(t *storage.Table, s *storage.Snapshot) error {
	spec := t.Metadata().DefaultPartitionSpec()
	if spec != c.planned.Metadata().DefaultPartitionSpec() || t.Schema().ID != c.planned.Schema().ID {
		return errors.New("the table's schema or partition spec changed meanwhile")
	}
	now, err := newScan(s, c.where.expr, nil)
	older := slices.DeleteFunc(now.dataFiles, func(f *storage.File) bool { return f.Partition.Spec == spec })
	if len(c.options.SparkPicks(older, now.deleteFiles)) > 0 {
		return errTakesOld
	}
	return err
}

// tableName returns Spark's name for a table.
func tableName(catalog string, t storage.Name) string {
	return name(slices.Concat([]string{catalog}, strings.Split(t.Namespace, "."), []string{t.Table})...)
}

func newSpeller(catalog string, t *storage.Table) speller {
	s := speller{catalog: catalog, schema: t.Schema(), scanned: t.Schema()}
	head := t.Metadata().SnapshotByName(t.Branch())
	for _, schema := range t.Metadata().Schemas() {
		if head != nil && head.SchemaID != nil && schema.ID == *head.SchemaID {
			s.scanned = schema
		}
	}
	return s
}

func (r *router) statement(c *Call, order string) string {
	options := spell(c.options, order != "")
	for key, value := range r.Tuning {
		options[key] = strings.TrimSpace(value)
	}
	args := []string{"table => " + quote(tableName(r.Catalog, r.Table.Name())), "options => " + mapLiteral(options)}
	if order != "" {
		args = append(args, "strategy => 'sort'", "sort_order => "+quote(order))
	}
	if c.where.sql != always.sql {
		args = append(args, "where => "+quote(c.where.sql))
	}
	if branch := r.Table.Branch(); branch != table.MainBranch {
		args = append(args, "branch => "+quote(branch))
	}
	return fmt.Sprintf("CALL %s.system.rewrite_data_files(%s)", name(r.Catalog), strings.Join(args, ", "))
}
