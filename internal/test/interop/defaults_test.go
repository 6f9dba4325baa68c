//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// writeIDs writes a Parquet file that belongs to no table.
func writeIDs(t *testing.T, dir string, id int64) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	require.NoError(t, parquet.WriteFile(filepath.Join(dir, fmt.Sprint(id, ".parquet")), []row{{id}}))
}

func TestSparkReadsASharedImportAfterAnExpiry(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeIDs(t, dir, 1)
	writeIDs(t, dir, 2)
	first := createTable(t, 2, "(id bigint)")
	second := createTable(t, 2, "(id bigint)")
	for _, tb := range []*table{first, second} {
		tb.spark(call("add_files", "source_table => '`parquet`.`"+dir+"`'"))
	}
	j := second.judge()
	first.sinter(full, expireAll)
	j.sameRowsAfter("an expiry of another table that imported the same files")
}

func TestNoExpiryOfATableThatSparkRegisteredTwice(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	tb.fill("id", 2, 5)
	backup := nameTable(t, 2)
	backup.spark(call("register_table", "metadata_file => '"+tb.footprint().location+"'"))
	j := backup.judge()
	tb.sinter(full)
	_, err := sinter.Query(t.Context(), tb.expand(expireAll))
	require.ErrorContains(t, err, backup.name)
	j.sameRowsAfter("an expiry under the table's other name")
}

// The stream dies after its commit to the table, and before it notes that in its checkpoint.
func TestSparksStreamingSinkRepeatsNoRowAfterAnExpiry(t *testing.T) {
	t.Parallel()
	tb := createTable(t, 2, "(id bigint)")
	source := t.TempDir()
	checkpoint := t.TempDir()
	stream := func() { tb.call("stream_from", peers.Args{"folder": source, "checkpoint": checkpoint}, nil) }
	for id := range int64(2) {
		writeIDs(t, source, id)
		stream()
	}
	require.NoError(t, os.Remove(filepath.Join(checkpoint, "commits", "1")))
	require.NoError(t, os.RemoveAll(filepath.Join(checkpoint, "commits", ".1.crc")))
	tb.sinter(full, expireAll)
	stream()
	require.Equal(t, []string{"0", "1"}, tb.values("SELECT id FROM $t"))
}

// automatic does what the service would for one kind of work.
func (tb *table) automatic(kind string, retention procedures.Retention) {
	t := tb.t
	t.Helper()
	catalog, err := storage.Open(t.Context(), storage.Config{Warehouse: string(warehouse)})
	require.NoError(t, err)
	defer func() { require.NoError(t, catalog.Close()) }()
	env := procedures.Env{Catalog: catalog, Policy: func(context.Context, storage.Name) (procedures.Policy, error) {
		return procedures.Policy{Retention: &retention}, nil
	}}
	name, err := env.TableName(tb.name)
	require.NoError(t, err)
	p, err := procedures.Automatic(name, procedures.Kind(kind)).Plan(t.Context(), env)
	require.NoError(t, err)
	_, err = p.Run(t.Context())
	require.NoError(t, err)
}

func TestSparkPublishesAfterMaintenance(t *testing.T) {
	t.Parallel()
	stage := func(sql string) func(*table) {
		return func(tb *table) {
			args := peers.Args{"text": tb.expand(sql), "settings": map[string]string{"spark.wap.id": "job"}}
			require.NoError(tb.t, spark.Call(tb.t.Context(), "sql_with", args, nil))
		}
	}
	const insert = "INSERT INTO $t.branch_audit VALUES (100)"
	fastForward := call("fast_forward", "branch => 'main'", "to => 'audit'")
	publish := call("publish_changes", "wap_id => 'job'")
	for name, test := range map[string]struct {
		write   func(*table)
		publish []string
	}{
		"branch":        {func(tb *table) { tb.spark("ALTER TABLE $t CREATE BRANCH audit", insert, insert) }, []string{fastForward}},
		"new branch":    {func(tb *table) { tb.spark("ALTER TABLE $t CREATE BRANCH audit") }, []string{insert, fastForward}},
		"staged update": {stage("UPDATE $t SET id = 100 WHERE id = 1"), []string{publish}},
		"staged append": {stage("INSERT INTO $t VALUES (100)"), []string{publish}},
	} {
		t.Run(name, func(t *testing.T) {
			tb := createTable(t, 2, "(id bigint)", "write.wap.enabled=true")
			tb.fill("id", 4, 2)
			test.write(tb)
			for _, kind := range []string{"full", "expire_snapshots"} {
				tb.automatic(kind, procedures.Retention{RetainLast: 1})
			}
			tb.sinter(call("maintain"))
			tb.spark(test.publish...)
			require.Positive(t, tb.count("$t WHERE id = 100"))

			tb.sinter(call("maintain"))
			require.Len(t, tb.dataFiles(), 1, "maintenance still waits")
		})
	}
}
