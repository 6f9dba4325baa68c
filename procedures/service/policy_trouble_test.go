package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

func failing(op intercept.Op, err error) context.Context {
	return testkit.Before(op, func(string) error { return err })
}

func TestFailuresBackOff(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	c.check("t full")
	for _, minutes := range []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 360, 360} {
		_, err := c.try(failing(intercept.Create, errors.New("the disk is full")))
		require.Error(t, err)
		c.advance(time.Duration(minutes)*time.Minute - time.Second)
		c.check()
		require.Regexp(t, "1 backing off.*the disk is full", c.lastCheck())
		require.Regexp(t, "^ON, catalog, backing off until .*the disk is full", c.setting(table, "compaction"))
		c.advance(time.Second)
		c.check("t full")
	}
	c.work()

	c.fill(table, 3)
	c.check("t full")
	_, err := c.try(failing(intercept.Create, errors.New("the disk is full")))
	require.Error(t, err)
	c.call("enable_orphan_removal", "*")
	c.check("t remove_orphan_files")
	c.work()
	c.advance(time.Minute)
	c.check("t full")
}

func TestAbortedJobBacksOff(t *testing.T) {
	c := newScene(t)
	c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	abort := func() {
		c.check("t full")
		_, err := c.s.Abort(procedures.AsRoot(t.Context()), c.waiting()[0].ID)
		require.NoError(t, err)
	}
	abort()
	c.advance(time.Hour - time.Second)
	c.check()
	c.advance(time.Second)
	abort()
	require.Equal(t, true, c.call("resume_maintenance", "t").Rows[0][1])
	c.check("t full")
}

func TestLostWorkIsFoundAgain(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	c.check("t full")
	ctx, shutDown := context.WithCancel(t.Context())
	_, err := c.try(intercept.With(ctx, func(op intercept.Op, _ string, do func() error) error {
		if op == intercept.Create {
			shutDown()
			return ctx.Err()
		}
		return do()
	}))
	require.ErrorIs(t, err, context.Canceled)

	c.check("t full")
	result, _ := c.try(testkit.Racing(func() {
		table.AsRival().Compact("full", "id <= 2")
		c.fill(table, 1)
	}))
	require.Zero(t, result.Replaced)
	c.check("t full")
	c.work()
	table.RequireFiles(1, 0)
	table.RequireIDs(1, 2, 3, 4, 5)
}

func TestDisablingStopsAWaitingJob(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	c.check("t full")
	c.call("disable_compaction", "db.t")
	require.Contains(t, c.work().Message, "no longer on")
	table.RequireFiles(4, 0)
}

// spoil overwrites a file, and returns the function that repairs it.
func spoil(t *testing.T, path string) (repair func()) {
	path = strings.TrimPrefix(path, "file:")
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, make([]byte, len(whole)), 0o666))
	return func() { require.NoError(t, os.WriteFile(path, whole, 0o666)) }
}

func TestDamagePausesOneTable(t *testing.T) {
	for name, file := range map[string]func(*testkit.Table) string{
		"metadata":      func(table *testkit.Table) string { return table.Load().Version() },
		"manifest list": func(table *testkit.Table) string { return table.Metadata().CurrentSnapshot().ManifestList },
		"data":          func(table *testkit.Table) string { return table.DataFileOf(1).Path },
	} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t)
			bad := c.fill(c.Create("bad", 2), 4)
			good := c.fill(c.Create("good", 2), 5)
			path := file(bad)
			repair := spoil(t, path)
			c.call("enable_compaction", "*")
			if name == "data" {
				c.check("good full", "bad full")
				_, err := c.try(testkit.Quick())
				require.ErrorContains(t, err, "paused until CALL resume_maintenance('db.bad')")
			} else {
				c.check("good full")
				c.work()
			}
			good.RequireFiles(1, 0)
			require.Regexp(t, "^ON, catalog, paused: .*"+filepath.Base(path), c.setting(bad, "compaction"))

			repair()
			c.fill(bad, 1)
			c.restart()
			c.advance(day)
			c.check()
			require.Contains(t, c.lastCheck(), "db.bad is paused")
			require.Equal(t, true, c.call("resume_maintenance", "bad").Rows[0][1])
			require.Equal(t, false, c.call("resume_maintenance", "bad").Rows[0][1])
			c.check("bad full")
			c.work()
			bad.RequireFiles(1, 0)
		})
	}
}

func TestFileMissingTwicePauses(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	require.NoError(t, os.Remove(strings.TrimPrefix(table.DataFileOf(1).Path, "file:")))
	c.call("enable_compaction", "*")
	for _, status := range []string{"backing off", "paused"} {
		c.advance(time.Minute)
		c.check("t full")
		_, err := c.try(testkit.Quick())
		require.ErrorIs(t, err, os.ErrNotExist)
		require.Contains(t, c.setting(table, "compaction"), status)
	}

	c.replace(table)
	c.fill(table, 4)
	c.check("t full")
}

func TestUnreadableTableIsTriedAgain(t *testing.T) {
	c := newScene(t)
	c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "*")
	require.NoError(t, c.s.checkTables(failing(intercept.Open, errors.New("the mount is gone"))))
	require.Contains(t, c.lastCheck(), "the mount is gone")
	c.check()
	c.advance(time.Minute)
	c.check("t full")
}

func TestAnotherEnginesBadValueStopsOnlyItsTables(t *testing.T) {
	c := newScene(t)
	bad := c.fill(c.Create("bad", 2), 4)
	good := c.fill(c.Create("good", 2), 4)
	good.Set(fullCount, "3")
	require.NoError(t, c.Rival.SetNamespaceProperties(t.Context(), "db", map[string]string{fullCount: "many"}, nil))
	c.call("enable_compaction", "*")
	c.check("good full")
	require.Regexp(t, `db.bad is .*the database setting `+fullCount+` is "many"`, c.lastCheck())
	require.Contains(t, c.setting(bad, fullCount), "many, database, error: ")
	c.work()

	c.setDatabase(fullCount, "3")
	c.check("bad full")
}

func TestForbiddenDataFileHoldsUpOnlyItsGroup(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2, testkit.ByPart)
	table.Insert("bad", 100)
	forbidden := filepath.Base(table.DataFileOf(100).Path)
	forbidding := testkit.Before(intercept.Open, func(name string) error {
		if filepath.Base(name) == forbidden {
			return os.ErrPermission
		}
		return nil
	})
	for id := range int64(3) {
		table.Insert("bad", 101+id)
	}
	c.call("enable_compaction", "*")
	fails := func(replaced int64) {
		t.Helper()
		result, err := c.try(forbidding)
		require.ErrorIs(t, err, procedures.ErrIncomplete)
		require.Equal(t, replaced, result.Replaced)
		require.Regexp(t, "backing off until .*part=bad", c.setting(table, "compaction"))
	}

	// The wait does not grow while other groups get done.
	for i, files := range []int{4, 3, 3} {
		c.fill(table, files)
		c.check("t full")
		fails(4)
		require.Contains(t, c.setting(table, "compaction"), "after failure 1 of full", i)
		c.check()
		c.advance(time.Minute)
	}
	c.check("t full")
	fails(0)
	c.advance(time.Minute)
	c.check()

	c.call("enable_snapshot_expiration", "*", "older_than_days", 1, "retain_last", 1)
	c.check("t expire_snapshots")
	c.work()
	require.Len(t, table.Metadata().Snapshots(), 1)
}

func TestBadCompactionSettingDoesNotStopExpiry(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	require.NoError(t, c.Rival.SetNamespaceProperties(t.Context(), "db", map[string]string{fullCount: "many"}, nil))
	c.call("enable_compaction", "*")
	c.call("enable_snapshot_expiration", "*", "older_than_days", 1, "retain_last", 1)
	c.check("t expire_snapshots")
	require.Contains(t, c.lastCheck(), fullCount+` is "many"`)
	c.work()
	require.Len(t, table.Metadata().Snapshots(), 1)
}
