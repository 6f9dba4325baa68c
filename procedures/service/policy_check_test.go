package service

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures/service/internal/policy"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

func TestCheckWithoutAPolicyDoesNothing(t *testing.T) {
	c := newScene(t)
	c.fill(c.Create("t", 2), 5)
	c.call("disable_compaction", "*")
	ctx, calls := counting()
	require.NoError(t, c.s.checkTables(ctx))
	require.Zero(t, calls.Load())
	require.Empty(t, c.jobs(func(queue.Job) bool { return true }))
}

// wide commits one file of 1,000 rows, which outweighs a few delete files.
func wide(t *testing.T, table *testkit.Table) {
	var rows []testkit.Row
	for id := range int64(1000) {
		rows = append(rows, testkit.Row{testkit.IDField: id, testkit.PartField: fmt.Sprintf("%x", sha256.Sum256([]byte{byte(id), byte(id >> 8)}))})
	}
	require.NoError(t, testkit.Change(testkit.Quick(), table.Load(), rows, nil))
}

func TestTriggersAtEachLevel(t *testing.T) {
	// Each trigger's scene leaves the table at the threshold, and returns the step over it.
	triggers := map[string]func(c *scene, table *testkit.Table, set func(key, value string)) (over func()){
		"minor": func(c *scene, table *testkit.Table, set func(key, value string)) func() {
			set(minorCount, "2")
			wide(c.t, table)
			table.DeleteKeys(nil, 1)
			table.DeleteKeys(nil, 2)
			return func() { table.DeleteKeys(nil, 3) }
		},
		"major": func(c *scene, table *testkit.Table, set func(key, value string)) func() {
			set(majorRatio, "0.1")
			wide(c.t, table)
			require.NoError(c.t, testkit.Change(testkit.Quick(), table.Load(), nil, func(r testkit.Row) (testkit.Row, bool) { return nil, r.ID() < 100 }))
			return func() { table.Delete(100) }
		},
		"full": func(c *scene, table *testkit.Table, set func(key, value string)) func() {
			set(fullCount, "5")
			c.fill(table, 5)
			return func() { c.fill(table, 1) }
		},
		"full by size": func(c *scene, table *testkit.Table, set func(key, value string)) func() {
			dataFiles, _ := c.fill(table, 4).Files()
			largest := slices.MaxFunc(dataFiles, func(a, b *storage.File) int { return cmp.Compare(a.Size, b.Size) }).Size
			set(smallBytes, strconv.FormatInt(largest-1, 10))
			return func() { set(smallBytes, strconv.FormatInt(largest, 10)) }
		},
	}
	for name, approach := range triggers {
		for _, level := range []string{"table", "database", "global"} {
			t.Run(name+"/"+level, func(t *testing.T) {
				c := newScene(t)
				table := c.Create("t", 2)
				c.call("enable_compaction", "*")
				over := approach(c, table, map[string]func(key, value string){
					"table":    table.Set,
					"database": func(key, value string) { c.setDatabase(key, value) },
					"global":   func(key, value string) { c.setGlobal(key, value) },
				}[level])
				c.check()
				require.Equal(t, "Queued nothing. Checked 1 table and read 1: 1 with nothing due", c.lastCheck())
				over()
				rows := table.Rows()
				c.check("t " + strings.Fields(name)[0])
				require.Positive(t, c.work().Replaced)
				c.check()
				require.Equal(t, rows, table.Rows())
			})
		}
	}
}

func TestUnchangedTablesAreNotRead(t *testing.T) {
	c := newScene(t)
	for i := range 5 {
		c.fill(c.Create(fmt.Sprint("t", i), 2), 2)
	}
	c.fill(c.Create("exempt", 2), 5)
	c.call("enable_compaction", "db")
	c.call("disable_compaction", "db.exempt")
	c.call("enable_snapshot_expiration", "db.t0", "retain_last", 1)
	c.check()

	c.restart()
	c.advance(day)
	ctx, calls := counting()
	require.NoError(t, c.s.checkTables(ctx))
	require.Zero(t, calls.Load(), "one listing of the database serves all its tables")
	require.Equal(t, "Queued nothing. Checked 5 tables and read 0: 5 with nothing due", c.lastCheck())

	c.fill(c.Table("t3"), 1)
	require.NoError(t, c.s.checkTables(ctx))
	require.Positive(t, calls.Load())
	require.Contains(t, c.lastCheck(), "read 1:")

	require.NoError(t, c.Rival.DropTable(t.Context(), c.Table("t4").Name))
	c.check()
	records, err := c.s.store().Records(t.Context())
	require.NoError(t, err)
	require.Len(t, records, 4)
}

func TestWorstTableGoesFirstAndNoneStarves(t *testing.T) {
	c := newScene(t)
	c.fill(c.Create("a", 2), 4)
	worst := c.fill(c.Create("b", 2), 7)
	c.fill(c.Create("c", 2), 5)
	c.call("enable_compaction", "*")
	c.check("b full", "c full", "a full")
	c.check("b full", "c full", "a full")
	require.Contains(t, c.lastCheck(), "3 with a job already")

	_, err := c.run(testkit.Quick(), c.waiting()[0])
	require.NoError(t, err)
	c.fill(worst, 6)
	c.check("c full", "a full", "b full")
}

func TestWindowGatesChecksAndJobs(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	c.setDatabase(windowKey, "01:00-02:00")
	c.advance(time.Hour - time.Second)
	c.check()
	require.Contains(t, c.lastCheck(), "1 outside the window")
	require.Equal(t, "ON, catalog, waiting for the window 01:00-02:00", c.setting(table, "compaction"))

	c.advance(time.Second)
	c.check("t full")
	c.advance(time.Hour)
	require.Contains(t, c.work().Message, "has closed")
	c.check()
	table.RequireFiles(4, 0)

	c.advance(day - time.Minute)
	c.check("t full")
	c.work()
	table.RequireFiles(1, 0)
}

func TestExpiryWaitsForATenthOrAnHour(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 20)
	snapshots := func() int { return len(table.Metadata().Snapshots()) }
	c.call("enable_snapshot_expiration", "*", "older_than_days", 0, "retain_last", 18)
	c.check("t expire_snapshots")
	c.work()
	require.Equal(t, 18, snapshots())

	c.fill(table, 1)
	c.check()
	c.fill(table, 1)
	c.check("t expire_snapshots")
	c.work()

	c.fill(table, 1)
	c.advance(time.Hour - time.Second)
	c.check()
	c.advance(time.Second)
	c.check("t expire_snapshots")
	c.work()
	require.Equal(t, 18, snapshots())
	c.advance(day)
	c.check()
}

func TestSnapshotsOfAnIdleTableComeOfAge(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 2)
	c.call("enable_snapshot_expiration", "*", "retain_last", 1)
	c.set(time.UnixMilli(table.Metadata().Snapshots()[0].TimestampMs).Add(30*day - time.Second))
	c.check()
	c.advance(2 * time.Second)
	c.check("t expire_snapshots")
	c.work()
	require.Len(t, table.Metadata().Snapshots(), 1)
}

func metadataFiles(t *testing.T, table *testkit.Table) int {
	files, err := filepath.Glob(filepath.Join(table.Dir, "db", table.Name.Table, "metadata", "*.metadata.json"))
	require.NoError(t, err)
	return len(files)
}

func TestMetadataFilesGoWithoutAnySnapshot(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 5)
	c.call("enable_snapshot_expiration", "*", "keep_metadata_files", 2)
	c.check("t expire_snapshots")
	c.work()
	require.Equal(t, 1+2, metadataFiles(t, table))
	require.Len(t, table.Metadata().Snapshots(), 5)
	c.advance(time.Hour)
	c.check()
}

func TestOrphansGoDaily(t *testing.T) {
	c := newScene(t)
	c.set(time.Now())
	table := c.fill(c.Create("t", 2), 1)
	old := c.Litter(c.Dir, "db", "t", "data", "old.parquet")
	c.Age()
	young := c.Litter(c.Dir, "db", "t", "data", "young.parquet")
	c.call("enable_orphan_removal", "*")
	c.check("t remove_orphan_files")
	c.work()
	require.NoFileExists(t, old)
	require.FileExists(t, young)
	table.RequireWhole(false)

	c.advance(day - time.Second)
	c.check()
	c.advance(time.Second)
	c.check("t remove_orphan_files")
}

func TestOrphansGoInEveryWindow(t *testing.T) {
	c := newScene(t)
	c.Create("t", 2).Set(windowKey, "00:00-01:00")
	c.call("enable_orphan_removal", "*")
	c.check("t remove_orphan_files")
	c.advance(59 * time.Minute)
	c.work()
	c.check()
	c.advance(day - 59*time.Minute)
	c.check("t remove_orphan_files")
}

// BenchmarkCheckOfIdleTables also reports the first check, which reads every table.
func BenchmarkCheckOfIdleTables(b *testing.B) {
	w := testkit.New(b)
	for i := range 1000 {
		w.Create(fmt.Sprint("t", i), 2).Insert("a", 1)
	}
	s, err := Open(b.Context(), Config{Catalog: w.Catalog, State: b.TempDir()})
	require.NoError(b, err)
	defer s.Close()
	require.NoError(b, s.store().Put(b.Context(), policy.Rule{Activity: policy.Compaction, Enabled: true}))
	start := time.Now()
	require.NoError(b, s.checkTables(b.Context()))
	first := time.Since(start)
	for b.Loop() {
		require.NoError(b, s.checkTables(b.Context()))
	}
	b.ReportMetric(first.Seconds(), "s/first")
}
