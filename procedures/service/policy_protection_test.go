package service

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
)

func (c *scene) do(procedure string, table *testkit.Table) procedures.Result {
	c.t.Helper()
	r, err := c.s.Do(procedures.AsRoot(testkit.Quick()), procedures.Env{}, request(procedures.Builtin(), procedure, procedures.Args{"table": table.Name.String()}))
	require.NoError(c.t, err)
	return r
}

func (c *scene) rename(from, to string) *testkit.Table {
	_, err := c.DB.ExecContext(c.t.Context(), `UPDATE iceberg_tables SET table_name = $1 WHERE table_name = $2`, to, from)
	require.NoError(c.t, err)
	return c.Table(to)
}

// Without a policy, maintain keeps five days. Opting out of a week must not mean that.
func TestMaintainKeepsTheHistoryOfATableThatOptedOut(t *testing.T) {
	for name, test := range map[string]struct {
		optOut string
		keeps  bool
	}{"table": {"db.t", true}, "database": {"db", true}, "suspended": {"", true}, "switched off": {"*", false}} {
		t.Run(name, func(t *testing.T) {
			c := newScene(t)
			table := c.fill(c.Create("t", 2), 3)
			c.call("enable_snapshot_expiration", "*", "older_than_days", 7, "retain_last", 1)
			if test.optOut != "" {
				c.call("disable_snapshot_expiration", test.optOut)
			} else {
				c.call("enable_snapshot_expiration", "db.t", "older_than_days", 365)
				table = c.rename("t", "renamed")
			}
			c.advance(10 * day)
			rows := c.do("maintain", table).Rows
			expiry := rows[len(rows)-1]
			if !test.keeps {
				require.Equal(t, "run", expiry[1])
				return
			}
			require.Equal(t, "skip", expiry[1])
			require.Contains(t, expiry[4], "sinter.policies")
			require.Contains(t, c.do("expire_snapshots", table).Message, "is switched off")
		})
	}
}

func TestRenamedTableStaysProtectedWhenItsOldNameIsReused(t *testing.T) {
	for name, reuse := range map[string]func(*scene, *testkit.Table){
		"enabled":  func(c *scene, _ *testkit.Table) { c.call("enable_snapshot_expiration", "db.t") },
		"disabled": func(c *scene, _ *testkit.Table) { c.call("disable_snapshot_expiration", "db.t") },
		"dropped": func(c *scene, table *testkit.Table) {
			require.NoError(c.t, c.Rival.DropTable(c.t.Context(), table.Name))
			require.NoError(c.t, c.s.Forget(c.t.Context(), table.Name))
		},
	} {
		for _, first := range []string{"enable_snapshot_expiration", "disable_snapshot_expiration"} {
			t.Run(first+" and "+name, func(t *testing.T) {
				c := newScene(t)
				c.Create("t", 2)
				c.call("enable_snapshot_expiration", "*", "older_than_days", 1)
				c.call(first, "db.t")
				archive := c.rename("t", "archive")
				reuse(c, c.Create("t", 2))
				require.Nil(t, c.policyOf(archive).Retention)
			})
		}
	}
}

func TestDamageOfOneTablePausesNoOtherThatIsSwept(t *testing.T) {
	c := newScene(t)
	healthy := c.Create("healthy", 2)
	broken := c.Create("broken", 2)
	loaded, err := c.Rival.Table(t.Context(), broken.Name)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(strings.TrimPrefix(loaded.Version(), "file:"), []byte("{"), 0o600))
	c.call("enable_orphan_removal", "db")
	c.call("enable_compaction", "db")
	c.check("healthy remove_orphan_files")
	_, err = c.try(testkit.Quick())
	require.ErrorContains(t, err, "repair or drop that table")
	require.NotContains(t, err.Error(), "paused")

	c.fill(healthy, 4)
	c.check("healthy full")
}

func TestTableWithoutGCIsNotSweptAndDoesNotFail(t *testing.T) {
	c := newScene(t)
	c.Create("t", 2).Set("gc.enabled", "false")
	c.call("enable_orphan_removal", "*")
	c.check("t remove_orphan_files")
	require.Contains(t, c.work().Message, "Nothing to do: db.t has gc.enabled = false")
	c.check()
}

func TestExpirySparesTheFilesOfATableEnteredTwice(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 4)
	table.EnterAgainAs("backup")
	table.Compact("full", "")
	c.call("enable_snapshot_expiration", "db.t", "older_than_days", 0, "retain_last", 1)
	c.check("t expire_snapshots")
	_, err := c.try(testkit.Quick())
	require.ErrorContains(t, err, "db.backup")
	record, err := c.s.store().Record(t.Context(), table.Name)
	require.NoError(t, err)
	require.Contains(t, record.Troubles["expire_snapshots"].Cause, "another table")
	require.NotContains(t, record.Troubles["expire_snapshots"].Cause, "backup", "the views show this to all who may read db.t")
	c.Table("backup").RequireIDs(1, 2, 3, 4)

	require.NoError(t, c.Rival.DropTable(t.Context(), c.Table("backup").Name))
	c.advance(time.Minute)
	c.check("t expire_snapshots")
	require.Contains(t, c.work().Message, "Expired 4 snapshots")
}
