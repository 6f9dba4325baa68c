package service

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func TestMostSpecificPolicyWins(t *testing.T) {
	c := newScene(t)
	a := c.Create("a", 2)
	b := c.Create("b", 2)
	far := c.elsewhere("far", "a")
	version := a.Load().Version()
	targets := func(want ...int64) {
		t.Helper()
		require.Equal(t, want, []int64{c.policyOf(a).TargetSize >> 20, c.policyOf(b).TargetSize >> 20, c.policyOf(far).TargetSize >> 20})
	}
	targets(0, 0, 0)
	require.Equal(t, "OFF, default, off", c.setting(a, "compaction"))

	require.Equal(t, [][]any{{"*", "compaction", true, "target_size_mb => 128", "catalog"}}, c.call("enable_compaction", "*").Rows)
	targets(128, 128, 128)
	c.call("enable_compaction", "db", "target_size_mb", 64)
	targets(64, 64, 128)
	c.call("enable_compaction", "sinter.db.`a`", "target_size_mb", 512)
	targets(512, 64, 128)
	require.Equal(t, "512, table, NULL", c.setting(a, "compaction.target_size_mb"))
	require.Equal(t, "ON, database, active", c.setting(b, "compaction"))
	require.Equal(t, "ON, catalog, active", c.setting(far, "compaction"))

	require.Equal(t, [][]any{{"db.b", "compaction", false, nil, "table"}}, c.call("disable_compaction", "db.b").Rows)
	targets(512, 0, 128)
	require.Equal(t, [][]any{{"db.b", "compaction", true, "target_size_mb => 64", "database"}}, c.call("disable_compaction", "db.b", "inherit", true).Rows)
	require.Contains(t, c.call("disable_compaction", "db").Warnings[0], "override this one: db.a (on)")
	c.restart()
	targets(512, 0, 128)
	require.Equal(t, version, a.Load().Version(), "a policy writes nothing to its table")
}

func TestPolicyArguments(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	c.call("enable_snapshot_expiration", "*")
	c.call("enable_orphan_removal", "*")
	p := c.policyOf(table)
	require.Equal(t, &procedures.Retention{Age: 30 * day, RetainLast: 5}, p.Retention)
	require.Equal(t, &procedures.Sweep{Age: 3 * day, TrashDays: 7}, p.Sweep)

	r := c.call("enable_snapshot_expiration", "*", "older_than_days", 0, "retain_last", 1, "keep_metadata_files", 2)
	require.Contains(t, r.Warnings[0], "older_than_days => 0")
	c.call("enable_orphan_removal", "*", "older_than_days", 1, "trash_days", 0)
	p = c.policyOf(table)
	require.Equal(t, &procedures.Retention{RetainLast: 1, KeepMetadataFiles: 2}, p.Retention)
	require.Equal(t, &procedures.Sweep{Age: day}, p.Sweep)

	table.Set("write.target-file-size-bytes", "1073741824")
	require.Contains(t, strings.Join(c.call("enable_compaction", "db.t").Warnings, ""), "use_table_target => true keeps")
	c.call("enable_compaction", "db.t", "use_table_target", true)
	require.Zero(t, c.policyOf(table).TargetSize)
	require.Equal(t, "ON, table, active", c.setting(table, "compaction"))

	c.elsewhere("a.b", "it's")
	for _, bad := range []struct {
		name, target string
		args         []any
		want         string
	}{
		{"enable_compaction", "*", []any{"target_size_mb", 63}, "write.target-file-size-bytes"},
		{"enable_compaction", "*", []any{"target_size_mb", 513}, "from 64 to 512"},
		{"enable_compaction", "*", []any{"target_size_mb", 64, "use_table_target", true}, "only one"},
		{"enable_compaction", "*", []any{"target_size_mb", "64"}, "takes a int32"},
		{"enable_snapshot_expiration", "*", []any{"older_than_days", -1}, "older_than_days is -1"},
		{"enable_snapshot_expiration", "*", []any{"older_than_days", 1 << 30}, "from 0 to 36500"},
		{"enable_snapshot_expiration", "*", []any{"retain_last", 0}, "retain_last is 0"},
		{"enable_snapshot_expiration", "*", []any{"keep_metadata_files", -1}, "keep_metadata_files is -1"},
		{"enable_orphan_removal", "*", []any{"older_than_days", 0}, "from 1 to"},
		{"enable_orphan_removal", "*", []any{"trash_days", -1}, "trash_days is -1"},
		{"enable_compaction", "db.nope", nil, "nope"},
		{"disable_compaction", "nope", []any{"inherit", true}, "nope"},
		{"enable_compaction", "t", nil, "for the table write 'db.t'"},
		{"enable_compaction", "a.b", nil, "for the database write '`a.b`'"},
		{"enable_compaction", "sinter.db", nil, "for the database write 'db'"},
		{"enable_compaction", "db.*", nil, "target must be"},
		{"enable_compaction", "", nil, "target must be"},
		{"enable_compaction", "``", nil, "'db' or '*'"},
		{"enable_compaction", "db.``", nil, "'db' or '*'"},
	} {
		_, err := c.plan(bad.name, bad.target, bad.args...)
		require.ErrorContains(t, err, bad.want, "%v", bad)
	}
	require.Equal(t, "a.b.it's", c.call("enable_compaction", "`a.b`.`it's`").Rows[0][0])
}

func TestExplainOfAPolicyStoresNothing(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	plan, err := c.plan("enable_orphan_removal", "db.t")
	require.NoError(t, err)
	require.Equal(t, [][]any{{"db.t", "orphan_removal", true, "older_than_days => 3, trash_days => 7", "table"}}, plan.Explain().Rows)
	require.Nil(t, c.policyOf(table).Sweep)
}

func TestDeletingPolicyStaysWithItsTable(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	c.call("enable_snapshot_expiration", "*", "older_than_days", 1, "retain_last", 1)
	c.call("enable_snapshot_expiration", "db.t", "older_than_days", 0, "retain_last", 2)
	c.call("enable_orphan_removal", "*")
	c.call("disable_orphan_removal", "db.t")
	c.call("enable_compaction", "db.t", "target_size_mb", 64)
	c.fill(table, 3)
	c.check("t expire_snapshots")

	c.replace(table)
	c.fill(table, 3)
	require.Contains(t, c.work().Message, "no longer on", "the job was queued for the earlier table")
	c.check()
	require.Contains(t, c.lastCheck(), "snapshot_expiration of db.t is suspended")
	require.Len(t, table.Metadata().Snapshots(), 3)
	require.Equal(t, procedures.Policy{Defaults: map[string]string{}, TargetSize: 64 << 20, KeepsHistory: true}, inForce(c.policyOf(table)))
	require.Contains(t, c.setting(table, "snapshot_expiration"), "OFF, table, suspended: it was enabled for an earlier table")

	c.call("enable_snapshot_expiration", "db.t", "older_than_days", 0, "retain_last", 2)
	c.check("t expire_snapshots")

	require.NoError(t, c.s.Forget(t.Context(), table.Name))
	c.replace(table)
	require.Equal(t, "OFF, default, off", c.setting(table, "compaction"))
	require.Equal(t, "ON, catalog, active", c.setting(table, "snapshot_expiration"))
	require.Equal(t, "OFF, table, off", c.setting(table, "orphan_removal"))
}

func TestRenamedTableLosesNoProtection(t *testing.T) {
	c := newScene(t)
	c.Create("old", 2)
	c.call("enable_snapshot_expiration", "*", "older_than_days", 1)
	c.call("enable_snapshot_expiration", "db.old", "older_than_days", 365)
	c.call("enable_orphan_removal", "*")
	c.call("disable_orphan_removal", "db.old")
	_, err := c.DB.ExecContext(t.Context(), `UPDATE iceberg_tables SET table_name = 'new'`)
	require.NoError(t, err)

	renamed := c.Table("new")
	require.Nil(t, c.policyOf(renamed).Retention)
	require.Nil(t, c.policyOf(renamed).Sweep)
	require.Contains(t, c.setting(renamed, "snapshot_expiration"), "CALL disable_snapshot_expiration('db.old', inherit => true)")
	c.call("disable_snapshot_expiration", "db.old", "inherit", true)
	require.Equal(t, day, c.policyOf(renamed).Retention.Age)
}

func TestDroppedDatabaseKeepsOnlyItsOptOuts(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	far := c.elsewhere("far", "t")
	c.call("enable_orphan_removal", "db")
	c.call("enable_orphan_removal", "far")
	c.call("enable_compaction", "db.t")
	c.call("enable_snapshot_expiration", "*")
	c.call("disable_snapshot_expiration", "db")
	require.NoError(t, c.s.Forget(t.Context(), storage.Name{Namespace: "db"}))
	require.Error(t, c.s.Forget(t.Context(), storage.Name{}))
	require.Equal(t, procedures.Policy{Defaults: map[string]string{}, KeepsHistory: true}, inForce(c.policyOf(table)))
	require.NotNil(t, c.policyOf(far).Sweep)
}

func TestTableThatDoesNotLoadCanOptOut(t *testing.T) {
	c := newScene(t)
	table := c.Create("t", 2)
	c.call("enable_orphan_removal", "db.t")
	require.NoError(t, os.Remove(strings.TrimPrefix(table.Load().Version(), "file:")))
	c.restart()
	c.check()
	require.NotContains(t, c.lastCheck(), "suspended")
	require.Contains(t, c.setting(table, "orphan_removal"), "ON, table, backing off")
	_, err := c.plan("enable_compaction", "db.t")
	require.Error(t, err)
	require.Equal(t, false, c.call("disable_compaction", "db.t").Rows[0][2])
}

func TestSettingsComeFromTheNearestLevel(t *testing.T) {
	const alias = "holodesk.fullcompaction.filenum.threshold"
	c := newScene(t)
	table := c.Create("t", 2)
	require.Equal(t, "3, default, NULL", c.setting(table, fullCount))
	c.setGlobal(strings.ToUpper(alias), "4")
	require.Equal(t, "4, global, NULL", c.setting(table, fullCount))
	require.NoError(t, c.Rival.SetNamespaceProperties(t.Context(), "db", map[string]string{alias: "5"}, nil))
	require.Equal(t, "5, database, NULL", c.setting(table, fullCount))
	c.setDatabase(fullCount, "6")
	require.Equal(t, map[string]string{fullCount: "6"}, c.policyOf(table).Defaults)

	_, err := c.s.SetDatabaseProperties(t.Context(), "db", nil, []string{alias})
	require.NoError(t, err)
	require.Equal(t, "4, global, NULL", c.setting(table, fullCount))
	table.Set(alias, "7")
	require.Equal(t, "7, table, NULL", c.setting(table, fullCount))
}

func TestBadSettingsAreRefused(t *testing.T) {
	c := newScene(t)
	for _, bad := range [][2]string{
		{minorCount, "0"}, {majorRatio, "1"}, {majorRatio, "0"}, {fullCount, "x"}, {smallBytes, "-1"}, {windowKey, "night"},
		{"holodesk.majorcompaction.delta.filesize.ratio", "20"}, {"sinter.compaction.full.filecount", "3"},
		{"compaction_service", "maybe"}, {"compaction_parallel_jobs", "0"}, {"compaction_parallel_jobs", "257"},
		{"compaction_check_interval", "0"}, {"compaction_check_interval", "-1s"}, {"compaction_check_interval", "NaN"},
	} {
		_, err := c.s.SetGlobal(t.Context(), bad[0], &bad[1])
		require.ErrorIs(t, err, storage.ErrInvalid, bad)
		require.ErrorContains(t, err, bad[0])
		_, err = c.s.SetDatabaseProperties(t.Context(), "db", map[string]string{bad[0]: bad[1]}, nil)
		require.ErrorIs(t, err, storage.ErrInvalid, bad)
	}
	_, err := c.s.SetDatabaseProperties(t.Context(), "nope", map[string]string{fullCount: "3"}, nil)
	require.ErrorIs(t, err, storage.ErrNoNamespace)
}

func TestStoredGlobalWinsUntilReset(t *testing.T) {
	c := newScene(t)
	tuned := func(want tuning) {
		t.Helper()
		got, err := c.s.tuning(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	c.setGlobal("compaction_check_interval", "1.5")
	c.setGlobal("compaction_parallel_jobs", "7")
	c.setGlobal("holodesk.compaction.trigger.enabled", "false")
	c.restart()
	tuned(tuning{1500 * time.Millisecond, 7, false})
	c.setGlobal("compaction_check_interval", "30s")
	globals, err := c.s.Globals(t.Context())
	require.NoError(t, err)
	require.Subset(t, globals, map[string]string{"compaction_check_interval": "30s", "compaction_service": "OFF", minorCount: "3"})

	for name := range globals {
		_, err := c.s.SetGlobal(t.Context(), name, nil)
		require.NoError(t, err)
	}
	tuned(tuning{time.Minute, 2, true})
}

func TestWarningsNameTheNextStep(t *testing.T) {
	c := newScene(t)
	// Only a client has to ask whether a service is running.
	client, err := Open(t.Context(), Config{Catalog: c.Open(), State: c.state, Now: c.now})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	server := c.s
	c.s = client
	table := c.Create("t", 2)
	onTable := func(key string) []string {
		warnings, err := c.s.TriggerWarnings(t.Context(), table.Name, map[string]string{key: "5"})
		require.NoError(t, err)
		return warnings
	}
	for _, key := range []string{"comment", "sinter.compaction.spark-above-bytes", "sinter.compaction.max-bytes-per-second"} {
		require.Empty(t, onTable(key), "%s needs no policy", key)
	}
	require.Contains(t, onTable(fullCount)[0], "CALL enable_compaction('db.t')")
	require.Contains(t, c.setDatabase(fullCount, "5")[0], "CALL enable_compaction('db')")
	require.Contains(t, c.setGlobal(windowKey, "01:00-02:00")[0], "CALL enable_compaction('*')")
	require.Contains(t, c.call("enable_snapshot_expiration", "db.t").Warnings[0], "sinter serve")

	require.NoError(t, server.queue.Join(t.Context()))
	require.Empty(t, c.setGlobal(windowKey, "01:00-02:00"))
	require.NotEmpty(t, onTable(fullCount))
	require.Empty(t, c.call("enable_compaction", "db.t").Warnings)
	require.Empty(t, onTable(fullCount))
	require.Empty(t, c.setDatabase(fullCount, "5"))
	require.Empty(t, c.setGlobal(fullCount, "5"))
}

// inForce leaves out what a policy only suggests.
func inForce(p procedures.Policy) procedures.Policy {
	p.Suggested = procedures.Suggestion{}
	return p
}
