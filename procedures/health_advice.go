package procedures

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// statementFor returns the statement that does the work of a Due. partition is a tier's PARTITION clause, or empty.
func statementFor(name storage.Name, kind Kind, partition string) string {
	table := sqltext.Table(name.Namespace, name.Table)
	switch kind {
	case KindManifests:
		return fmt.Sprintf("CALL rewrite_manifests(%s)", sqltext.String(table))
	case KindExpiry, KindTableStats, KindPartitionStats:
		// Unlike expire_snapshots, it also deletes old metadata files. Unlike compute_table_stats,
		// it keeps to the columns that have statistics, and reads only what it must.
		return fmt.Sprintf("CALL maintain(%s)", sqltext.String(table))
	}
	return fmt.Sprintf("ALTER TABLE %s%s COMPACT '%s'", table, partition, kind)
}

// partitionSQL returns the PARTITION clause that selects the partition of a group. It leaves
// out any field whose value it cannot spell, and so may select more, or be empty.
func partitionSQL(env Env, columns []storage.PartitionColumn, files *partFiles, g plan.Group) string {
	if g.Action == plan.MergeDeletes && files.hasGlobalDeletes(g) {
		// Only a minor compaction of the whole table can remove such a delete file.
		return ""
	}
	var terms []string
	values := g.First().PartitionValues()
	for _, c := range columns {
		v, has := values[c.ID]
		if !has {
			continue
		}
		if text := partitionValueSQL(env, columns, c, v); text != "" {
			terms = append(terms, sqltext.Name(c.Name)+" = "+text)
		}
	}
	if len(terms) == 0 {
		return ""
	}
	return " PARTITION (" + strings.Join(terms, ", ") + ")"
}

// hasGlobalDeletes reports whether a delete file from outside a group's partition applies to its data files.
func (f *partFiles) hasGlobalDeletes(g plan.Group) bool {
	partition := g.First().Partition
	for i := range plan.DeletesOf(g.DataFiles).All() {
		if f.AllDeletes[i].Partition != partition {
			return true
		}
	}
	return false
}

// partitionValueSQL returns SQL that a PARTITION clause reads back as v, or "" if there is none.
func partitionValueSQL(env Env, columns []storage.PartitionColumn, c storage.PartitionColumn, v any) string {
	if v == nil {
		return "NULL"
	}
	text := iceberg.IdentityTransform{}.ToHumanStrType(c.Type, v)
	read, err := partitionCondition(env, columns, PartitionValue{Name: c.Name, Value: &text})
	if err != nil || !utf8.ValidString(text) || !reflect.DeepEqual(read[c.ID], v) {
		return ""
	}
	switch v.(type) {
	case int32, int64:
		return text
	}
	return sqltext.String(text)
}
