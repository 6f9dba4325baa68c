//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

const (
	writesAvro       = "write.format.default=avro"
	convertToParquet = "sinter.compaction.convert-to-parquet=true"
)

// deleteKeyInAvro commits an equality delete by one string or int to an unpartitioned table.
func (tb *table) deleteKeyInAvro(column string, key any) {
	tb.t.Helper()
	tb.call("delete_key_in_avro", peers.Args{"column": column, "key": key}, nil)
}

func (tb *table) requireNoAvro() {
	tb.t.Helper()
	require.Zero(tb.t, tb.count("$t.files WHERE file_format = 'AVRO'"))
}

func TestAvroOfEveryType(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		definitions, expressions := everyType()
		tb := createTable(t, version, definitions, writesAvro)
		if version >= 3 {
			tb.spark("ALTER TABLE $t ADD COLUMN v variant")
			expressions += `, if(id % 5 = 0, NULL, parse_json(concat('{"n": ', id, ', "tags": ["a", null, 1.5]}')))`
		}
		for i, codec := range []string{"gzip", "snappy", "zstd", "uncompressed"} {
			tb.spark("ALTER TABLE $t SET TBLPROPERTIES ('write.avro.compression-codec'='" + codec + "')")
			tb.insert(expressions, 400*i, 400*i+400)
		}
		tb.spark("DELETE FROM $t WHERE id % 7 = 0 AND id < 800", "UPDATE $t SET text = NULL WHERE id % 11 = 0 AND id < 800")
		tb.deleteKeyInAvro("i", -1)
		require.Zero(t, tb.count("$t.files WHERE file_format = 'PARQUET'"))
		j := tb.judge("st.b.c = '599'", "isnan(d)")

		tb.unchangedBy("a rewrite without the property", func() {
			require.Contains(t, tb.sinter(full).Message, "sinter.compaction.convert-to-parquet")
		})
		tb.sinter(set(convertToParquet))
		j.noFalseAlarms()
		j.everyRewrite()
		tb.requireNoAvro()
	})
}

func TestAvroWithAnEvolvedSchema(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		tb := createTable(t, version, "(id int NOT NULL, `a b` string, gone int, f float, price decimal(9, 2), "+
			"st struct<x: int>, list array<struct<x: int>>, m map<int, struct<x: float>>)", writesAvro, sharedDeletes)
		tb.fill(`id, concat('a', id), id, id / 10, -id / 4, if(id % 3 = 0, NULL, named_struct('x', id)),
			slice(array(named_struct('x', id), NULL), 1, int(id % 3)), map(id, named_struct('x', id / 10))`, 2, 10)
		tb.spark("DELETE FROM $t WHERE id IN (1, 11)")
		tb.deleteKeyInAvro("gone", 4)
		for _, change := range []string{
			"RENAME COLUMN `a b` TO a", "DROP COLUMN gone", "ADD COLUMN fresh string", "ALTER COLUMN price FIRST",
			"ALTER COLUMN id TYPE bigint", "ALTER COLUMN f TYPE double", "ALTER COLUMN price TYPE decimal(30, 2)",
			"ADD COLUMN st.z date", "DROP COLUMN st.x", "ADD COLUMN list.element.y array<int>",
			"ALTER COLUMN m.value.x TYPE double",
			"SET TBLPROPERTIES ('write.format.default'='parquet')",
		} {
			tb.spark("ALTER TABLE $t " + change)
		}
		if version >= 3 {
			tb.call("add_column", peers.Args{"name": "extra", "default": "preset"}, nil)
		}
		tb.spark("UPDATE $t SET fresh = 'in Parquet' WHERE id IN (2, 12)")

		j := tb.judge("price < -1")
		require.Equal(t, tb.values("SELECT id FROM $t WHERE st IS NULL AND id < 10"),
			tb.sinter("SELECT id FROM $t WHERE st IS NULL AND id < 10 ORDER BY id").Column("id"))
		tb.sinter(set("sinter.compaction.verify=checksum"))
		restore := tb.checkpoint()
		if version == 2 {
			j.rewrite(call("rewrite_position_delete_files", "options => map('rewrite-all', 'true')"))
			restore()
		}
		for _, order := range []string{"a DESC", "zorder(id, a)"} {
			j.rewrite(call("rewrite_data_files", "strategy => 'sort'", "sort_order => '"+order+"'",
				"options => map('rewrite-all', 'true')"))
			require.Zero(t, tb.count("$t.data_files WHERE file_format = 'AVRO'"))
			restore()
		}
		j.full()
		tb.requireNoAvro()
	})
}
