package service

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func TestHealthShowsTheCurrentSnapshot(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2, testkit.ByPart), 4)
	table.Insert("b", 10, 11)
	table.Delete(10)
	var columns []string
	for _, column := range c.s.tableHealthView().Columns {
		columns = append(columns, column.Name)
	}
	require.Equal(t, []string{"table_name", "data_files", "small_files", "delete_files", "total_bytes", "snapshots", "manifests", "last_compacted_at", "recommendation", "problem"}, columns)

	row := c.view(t.Context(), "table_health")[0]
	require.Subset(t, row, map[string]any{
		"table_name": "db.t", "data_files": int64(5), "small_files": int64(5), "delete_files": int64(1), "snapshots": int64(6), "manifests": int64(6),
		"last_compacted_at": nil, "problem": nil,
	})
	require.NotNil(t, row["recommendation"])
	partitions := c.view(t.Context(), "partition_health")
	require.Len(t, partitions, 2)
	require.Subset(t, partitions[0], map[string]any{"partition": "part=a", "data_files": int64(4), "delete_files": int64(0)})
	require.Equal(t, row["total_bytes"], partitions[0]["total_bytes"].(int64)+partitions[1]["total_bytes"].(int64))

	ctx, calls := counting()
	for _, view := range []string{"table_health", "partition_health", "policies"} {
		c.view(ctx, view)
	}
	require.Zero(t, calls.Load())

	c.setGlobal(smallBytes, "1")
	require.Equal(t, int64(0), c.view(ctx, "table_health")[0]["small_files"])
	c.setGlobal(smallBytes, "100000")
	_, err := c.s.Do(procedures.AsRoot(testkit.Quick()), procedures.Env{Local: true}, procedures.Compact().On(table.Name, nil))
	require.NoError(t, err)
	row = c.view(ctx, "table_health")[0]
	require.Subset(t, row, map[string]any{"data_files": int64(2), "delete_files": int64(0), "recommendation": nil})
	require.WithinDuration(t, c.now(), row["last_compacted_at"].(time.Time), 0)
}

func TestBrokenTableHasARowToo(t *testing.T) {
	c := newScene(t)
	spoil(t, c.fill(c.Create("it's", 2), 1).Load().Version())
	c.fill(c.Create("odd", 2), 1).Set(majorRatio, "7")
	c.fill(c.Create("whole", 2), 1)
	for _, view := range []string{"table_health", "partition_health"} {
		rows := c.view(t.Context(), view)
		require.Len(t, rows, 3)
		require.Subset(t, rows[0], map[string]any{"data_files": nil, "recommendation": "CALL check_table('db.`it''s`')"})
		require.Contains(t, rows[0]["problem"], "metadata file")
		require.Equal(t, "SELECT * FROM sinter.policies WHERE table_name = 'db.odd'", rows[1]["recommendation"])
		require.Equal(t, int64(1), rows[2]["data_files"])
	}
	require.Contains(t, c.setting(c.Table("it's"), fullCount), "NULL, NULL, error: ")
}

func TestPoliciesShowWhatElseDecides(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	require.Equal(t, "134217728, default, NULL", c.setting(table, smallBytes))
	c.call("enable_compaction", "*", "target_size_mb", 64)
	require.Equal(t, "50331647, default, just under 75% of the policy's target_size_mb", c.setting(table, smallBytes))
	c.setDatabase(smallBytes, "1000")
	require.Equal(t, "1000, database, NULL", c.setting(table, smallBytes))

	c.call("enable_snapshot_expiration", "*")
	table.Set("history.expire.min-snapshots-to-keep", "50")
	require.Equal(t, "5, catalog, the table's history.expire.min-snapshots-to-keep (50) wins where it keeps more", c.setting(table, "snapshot_expiration.retain_last"))
	require.Equal(t, "30, catalog, NULL", c.setting(table, "snapshot_expiration.older_than_days"))
	require.Equal(t, "NULL, catalog, NULL", c.setting(table, "snapshot_expiration.keep_metadata_files"))
}

func TestFactsCacheIsBounded(t *testing.T) {
	var cache factsCache
	third := tableFacts{version: "v", health: &procedures.Health{Partitions: make([]procedures.PartitionHealth, cachedRows/3)}}
	for _, name := range []string{"a", "b", "c", "c", "d"} {
		cache.put(storage.Name{Table: name}, third)
		require.Equal(t, "v", cache.get(storage.Name{Table: name}).version)
	}
	require.Len(t, cache.tables, 2)
	require.Equal(t, 2*third.rows(), cache.rows)
}

func TestCallersShareOneReadingOfATable(t *testing.T) {
	for _, firstLeaves := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := newScene(t)
			c.fill(c.Create("t", 2), 3)
			var readings atomic.Int64
			slow := procedures.AsRoot(testkit.Before(intercept.Open, func(name string) error {
				if strings.HasPrefix(filepath.Base(name), "snap-") {
					readings.Add(1)
					time.Sleep(time.Minute)
				}
				return nil
			}))
			ask := func(ctx context.Context) {
				for h, err := range c.s.Health(ctx, "db.t") {
					if ctx.Err() == nil && assert.NoError(t, err) && assert.Empty(t, h.Problem) {
						assert.Equal(t, 3, h.Health.DataFiles)
					}
				}
			}

			var callers sync.WaitGroup
			first, leave := context.WithCancel(slow)
			defer leave()
			callers.Go(func() { ask(first) })
			synctest.Wait()
			for range 4 {
				callers.Go(func() { ask(slow) })
			}
			synctest.Wait()
			want := int64(1)
			if firstLeaves {
				leave()
				want++
			}
			callers.Wait()
			require.Equal(t, want, readings.Load())
		})
	}
}
