//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// Spark stores lz4 in Hadoop's framing, and Sinter as LZ4_RAW.
func TestLZ4(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, text string)", "write.parquet.compression-codec=lz4")
	tb.fill("id, repeat(md5(string(id)), 8)", 2, 5000)
	tb.sinter(set("sinter.compaction.verify=checksum"))
	tb.judgeBy(func() []string { return tb.digests("true") }).full()

	var path string
	tb.call("pyiceberg_scan", peers.Args{}, &path)
	require.Equal(t, 10_000, tb.count("parquet.`"+path+"`"))
}

func TestFilesWithoutIDs(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint, gone string, at timestamp)", "sinter.compaction.verify=checksum")
	for _, at := range []string{"1500-01-01 01:02:03.000004", "9999-12-31 23:59:59"} {
		tb.call("pyiceberg_add_file", peers.Args{
			"query":   "SELECT 1L AS id, 'x' AS gone, TIMESTAMP '" + at + "' AS at",
			"options": map[string]any{},
		}, nil)
	}
	tb.spark("ALTER TABLE $t DROP COLUMN gone", "ALTER TABLE $t RENAME COLUMN id TO key", "ALTER TABLE $t ADD COLUMN n int")

	for _, mapping := range []string{
		`SET TBLPROPERTIES ('schema.name-mapping.default' = '[{"field-id":1,"names":["id"]},{"field-id":3,"names":["at"]}]')`,
		"UNSET TBLPROPERTIES ('schema.name-mapping.default')",
	} {
		restore := tb.checkpoint()
		tb.spark("ALTER TABLE $t " + mapping)
		require.Equal(t, 2, tb.count("$t WHERE key + 0 = 1"))
		tb.judge().full()
		restore()
	}
}

func TestDefaultsOfEveryType(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 3, "(id bigint, s struct<a: int>)", "sinter.compaction.verify=checksum",
		"read.parquet.vectorization.enabled=false")
	tb.fill("id, if(id = 0, NULL, named_struct('a', 1))", 2, 2)
	tb.sinter(`ALTER TABLE $t ADD COLUMN l bigint DEFAULT 9007199254740993, ADD COLUMN s.l bigint DEFAULT -9223372036854775807,
		ADD COLUMN b boolean DEFAULT FALSE, ADD COLUMN f float DEFAULT 0.1, ADD COLUMN d double DEFAULT 1e22,
		ADD COLUMN m decimal(38, 10) DEFAULT '-1234567890123456789012345678.0123456789', ADD COLUMN day date DEFAULT '1000-02-03',
		ADD COLUMN at timestamp DEFAULT '1969-12-31 23:59:59.999999', ADD COLUMN ntz timestamp_ntz DEFAULT '2024-01-01 00:00:00',
		ADD COLUMN text string DEFAULT '', ADD COLUMN bytes binary DEFAULT x'00ff', ADD COLUMN two fixed(2) DEFAULT x'abcd',
		ADD COLUMN u uuid DEFAULT 'f79c3e09-677c-4bbd-a479-3f349cb785e7'`)
	tb.spark("ALTER TABLE $t ADD COLUMN later int")
	require.Equal(t, []string{"9007199254740993"}, tb.values("SELECT DISTINCT l FROM $t"))
	tb.judge().full()
}
