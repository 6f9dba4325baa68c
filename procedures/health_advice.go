package procedures

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// statementFor returns the statement that does the work of a Due.
func statementFor(name storage.Name, kind Kind, partition string) string {
	table := sqltext.Table(name.Namespace, name.Table)
	switch kind {
	case KindManifests:
		return fmt.Sprintf("CALL rewrite_manifests(%s)", sqltext.String(table))
	case KindExpiry:
		// Unlike expire_snapshots, it also deletes old metadata files.
		return fmt.Sprintf("CALL maintain(%s)", sqltext.String(table))
	}
	return fmt.Sprintf("ALTER TABLE %s%s COMPACT '%s'", table, partition, kind)
}

// partitionSQL selects the partition of a group. It leaves out any field whose
// value it cannot spell, and so may select more, or be empty.
func partitionSQL(env Env, columns []storage.PartitionColumn, g plan.Group) string {
	f := g.First()
	global := func(d *storage.File) bool { return d.Partition != f.Partition }
	if g.Action == plan.MergeDeletes && slices.ContainsFunc(g.DataFiles, func(b *storage.File) bool { return slices.ContainsFunc(b.DeleteFiles, global) }) {
		return "" // Only a minor of the whole table can remove such a delta.
	}
	var terms []string
	values := f.PartitionValues()
	for _, c := range columns {
		if v, has := values[c.ID]; has {
			if text := spell(env, columns, c, v); text != "" {
				terms = append(terms, sqltext.Name(c.Name)+" = "+text)
			}
		}
	}
	if len(terms) == 0 {
		return ""
	}
	return " PARTITION (" + strings.Join(terms, ", ") + ")"
}

// spell returns SQL that a PARTITION clause reads back as v, or "".
func spell(env Env, columns []storage.PartitionColumn, c storage.PartitionColumn, v any) string {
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
