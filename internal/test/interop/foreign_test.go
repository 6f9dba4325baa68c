//go:build interop

package interop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

func TestSparkTakesOtherFormats(t *testing.T) {
	t.Parallel()
	uri, err := spark.Connect(t.Context())
	require.NoError(t, err)
	server := startOffloader(t, uri)
	for name, test := range map[string]func(*testing.T, *peers.Sinter){
		"tiers": foreignTiers, "mixed": foreignAmongParquet, "specs": foreignOlderSpec, "service": foreignByPolicy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

// onSpark runs a statement that Spark must commit, and that must then find nothing more to do.
func (o offloader) onSpark(sql string) handover {
	o.t.Helper()
	h := o.rewrite(sql)
	require.Contains(o.t, h.engines, "spark", h.Message)
	require.Contains(o.t, o.run(sql).Message, "Nothing to do", sql)
	return h
}

func foreignTiers(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, part int) PARTITIONED BY (part)", "write.format.default=orc", sharedDeletes)}
	o.fill("id, int(id % 2)", 2, 10)
	o.spark("DELETE FROM $t WHERE id IN (0, 10)", "DELETE FROM $t WHERE id IN (2, 12)")
	require.Contains(t, o.sinter("SELECT problem FROM sinter.table_health WHERE table_name = '$t'").Rows[0][0], "--spark-connect")

	h := o.onSpark(minor)
	require.Contains(t, h.Message, "Spark rewrote 2 delete files")
	require.Empty(t, h.removed())
	require.Equal(t, 1, o.count("$t.delete_files"))

	require.Len(t, o.onSpark(major).removed(), 2)
	require.Zero(t, o.count("$t.delete_files"))
	require.Len(t, o.onSpark(full).after, 2)
	require.Equal(t, []string{"ORC", "ORC"}, o.values("SELECT file_format FROM $t.files"))
}

func foreignAmongParquet(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint, part int) PARTITIONED BY (part)", "write.delete.format.default=orc")}
	o.fill("id, int(id % 2)", 2, 10)
	o.insert("id, 2", 20, 30)
	o.spark("DELETE FROM $t WHERE id IN (0, 20)")

	h := o.onSpark(full)
	require.Equal(t, []string{"sinter", "spark"}, h.engines[:2])
	require.Contains(t, h.Message, "Spark rewrote 3 data files")
	require.Len(t, h.after, 3)
	require.Zero(t, o.count("$t.delete_files"))
}

func foreignOlderSpec(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 3, "(id bigint, part int)", "write.format.default=avro")}
	o.fill("id, int(id % 2)", 2, 10)
	o.spark("DELETE FROM $t WHERE id = 1", "ALTER TABLE $t ADD PARTITION FIELD part")
	require.Contains(t, o.run(full).Message, "not on Spark, since it would repartition")

	h := o.onSpark("CALL rewrite_data_files('$t', options => map('min-input-files', '2', 'partial-progress.enabled', 'true'))")
	require.ElementsMatch(t, []string{"1/part=0", "1/part=1"}, partitionsOf(h.after))
	require.Equal(t, []string{"AVRO", "AVRO"}, o.values("SELECT file_format FROM $t.files"))
}

func foreignByPolicy(t *testing.T, server *peers.Sinter) {
	o := offloader{server, createTable(t, 2, "(id bigint)", "write.format.default=orc")}
	o.fill("id", 4, 10)
	j := o.judge()
	const advice = "SELECT concat_ws(' ', recommendation, problem) FROM sinter.table_health WHERE table_name = '$t'"
	require.Regexp(t, "COMPACT 'full'$", o.run(advice).Rows[0][0])

	o.run("SET GLOBAL compaction_check_interval = '1s'")
	o.run("CALL enable_compaction('$t')")
	require.Eventually(t, func() bool { return o.run(advice).Rows[0][0] == "" }, time.Minute, 200*time.Millisecond)
	require.Len(t, o.dataFiles(), 1)
	j.sameRowsAfter("the service's job")
}
