package service

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

func (c *scene) settingsAfter(name, target string, pairs ...any) any {
	c.t.Helper()
	return c.call(name, target, pairs...).Rows[0][3]
}

func TestEnableKeepsTheArgumentsThatItIsNotGiven(t *testing.T) {
	const enable, disable = "enable_snapshot_expiration", "disable_snapshot_expiration"
	c := newScene(t)
	c.Create("t", 2)
	c.Create("u", 2)
	c.call(enable, "*", "older_than_days", 365, "keep_metadata_files", 9)
	require.Equal(t, "older_than_days => 365, retain_last => 7, keep_metadata_files => 9", c.settingsAfter(enable, "db.u", "retain_last", 7))

	c.call(enable, "db.t", "older_than_days", 2555, "keep_metadata_files", 0)
	c.call(disable, "db.t")
	c.call(disable, "db.t")
	c.restart()
	require.Equal(t, "older_than_days => 2555, retain_last => 5", c.settingsAfter(enable, "db.t"))
	c.call(disable, "db.t", "inherit", true)
	c.call(disable, "*")
	require.Equal(t, "older_than_days => 365, retain_last => 5, keep_metadata_files => 9", c.settingsAfter(enable, "db.t"))

	c.call("enable_orphan_removal", "db", "trash_days", 90)
	c.call("disable_orphan_removal", "db", "inherit", true)
	require.Equal(t, "older_than_days => 4, trash_days => 90", c.settingsAfter("enable_orphan_removal", "db", "older_than_days", 4))

	c.call("enable_compaction", "db.t", "use_table_target", true)
	c.call("disable_compaction", "db.t")
	require.Equal(t, "use_table_target => true", c.settingsAfter("enable_compaction", "db.t"))
	require.Equal(t, "target_size_mb => 128", c.settingsAfter("enable_compaction", "db.t", "use_table_target", false))
}

func TestStatementsTakeNoMoreThanAPolicyThatIsOff(t *testing.T) {
	for _, target := range []string{"*", "db", "db.t"} {
		c := newScene(t)
		table := c.fill(c.Create("t", 2), 3)
		c.Litter(table.Metadata().Location(), "orphan")
		c.call("enable_snapshot_expiration", target, "older_than_days", 2555, "retain_last", 1)
		c.call("enable_orphan_removal", target, "trash_days", 90)
		c.call("disable_snapshot_expiration", target)
		c.call("disable_orphan_removal", target)
		c.advance(100 * day)
		c.do("expire_snapshots", table)
		require.Len(t, table.Metadata().Snapshots(), 3)
		require.Contains(t, c.do("remove_orphan_files", table).Message, "for 90 days")
	}
}

func TestAShortPolicyThatIsOffDeletesNothing(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 3)
	c.call("enable_snapshot_expiration", "*", "older_than_days", 0, "retain_last", 1, "keep_metadata_files", 1)
	c.call("disable_snapshot_expiration", "*")
	before := table.OnDisk()
	c.do("maintain", table)
	require.Subset(t, table.OnDisk(), before)
}

func TestTheCatalogsPolicyKeepsWhatAnEnclosingDatabaseDoes(t *testing.T) {
	c := newScene(t)
	c.elsewhere("audit", "t")
	nested := c.elsewhere("audit.eu.west", "t")
	c.call("enable_snapshot_expiration", "audit", "older_than_days", 2555, "retain_last", 1)
	require.Nil(t, c.policyOf(nested).Retention, "nothing has switched expiry on there")

	c.call("enable_snapshot_expiration", "*", "keep_metadata_files", 1)
	require.Equal(t, &procedures.Retention{Age: 2555 * day, RetainLast: 5}, c.policyOf(nested).Retention)
	c.call("disable_snapshot_expiration", "audit")
	require.True(t, c.policyOf(nested).KeepsHistory)
}

func (c *scene) problem() any { return c.view(c.t.Context(), "table_health")[0]["problem"] }

func TestAWritersHoldIsShown(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 2)
	marked, err := table.Load().WithSummary(map[string]string{"spark.sql.streaming.queryId": "q1"}).PlanManifests(t.Context(), 0, nil)
	require.NoError(t, err)
	require.NoError(t, marked.Run(t.Context()))
	c.fill(table, 1)
	c.call("enable_snapshot_expiration", "db.t", "older_than_days", 0, "retain_last", 1)
	require.Regexp(t, "keeping 1 more snapshot until .* the Spark stream q1", c.problem())
	require.Contains(t, c.setting(table, "snapshot_expiration"), "the Spark stream q1")

	c.advance(7 * day)
	require.Nil(t, c.problem())
	require.Equal(t, "ON, table, active", c.setting(table, "snapshot_expiration"))
}

// audited returns a table of four small files whose branch "audit" is one commit ahead of main.
func (c *scene) audited() *testkit.Table {
	c.set(time.Now())
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "db.t")
	c.startAudit(table)
	return table
}

func (c *scene) startAudit(table *testkit.Table) {
	table.Branch("audit", table.Head())
	branch, err := table.Load().OnBranch("audit")
	require.NoError(c.t, err)
	require.NoError(c.t, testkit.Change(testkit.Quick(), branch, []testkit.Row{{testkit.IDField: int64(100)}}, nil))
}

func TestAutomaticWorkWaitsForAnAudit(t *testing.T) {
	c := newScene(t)
	table := c.audited()
	head := table.Head()
	c.check()
	require.Contains(t, c.lastCheck(), "1 waiting for an audit")
	require.Regexp(t, `waiting until .* for the branch "audit" to be published`, c.problem())
	require.Contains(t, c.setting(table, "compaction"), `the branch "audit"`)
	require.Contains(t, c.do("maintain", table).Rows[0][4], `the branch "audit"`)
	require.Equal(t, head, table.Head())

	table.Call("fast_forward", procedures.Args{"branch": "main", "to": "audit"})
	c.check("t full")
	require.Nil(t, c.problem())
}

func TestAutomaticWorkWaitsForAnAuditOnlyADay(t *testing.T) {
	c := newScene(t)
	c.audited()
	c.advance(day - time.Minute)
	c.check()
	c.advance(2 * time.Minute)
	c.check("t full")
	require.Contains(t, c.work().Message, "Replaced 4 data files")
}

func TestAutomaticWorkWaitsForANewBranchOfAnAuditedTable(t *testing.T) {
	c := newScene(t)
	c.set(time.Now())
	table := c.fill(c.Create("t", 2), 4)
	c.call("enable_compaction", "db.t")
	time.Sleep(2 * time.Millisecond) // The branch must be younger than the last commit.
	table.Set("write.wap.enabled", "true")
	table.Branch("audit", table.Head())
	c.advance(2 * time.Hour)
	c.check()
	c.startAudit(table)
	time.Sleep(2 * time.Millisecond)
	table.Call("fast_forward", procedures.Args{"branch": "main", "to": "audit"})
	time.Sleep(2 * time.Millisecond)
	table.Tag("published", table.Head())
	c.check("t full")
}

func TestAnAuditThatBeginsStopsARunningJob(t *testing.T) {
	c := newScene(t)
	c.set(time.Now())
	table := c.fill(c.Create("t", 2), 4)
	head := table.Head()
	c.call("enable_compaction", "db.t")
	c.check("t full")
	_, err := c.try(testkit.Racing(func() { c.startAudit(table) }))
	require.ErrorIs(t, err, storage.ErrConflict)
	require.Equal(t, head, table.Head())
	require.Empty(t, table.Strays())
	c.check()
}
