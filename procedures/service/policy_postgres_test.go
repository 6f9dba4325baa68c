//go:build interop

package service

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/storage"
)

// TestPoliciesOnPostgres runs each of the policy store's queries.
func TestPoliciesOnPostgres(t *testing.T) {
	c := sceneOn(t, peers.Postgres(t))
	table := c.fill(c.Create("t", 2), 3)
	c.call("enable_compaction", "db")
	c.call("enable_compaction", "db.t")
	c.call("disable_compaction", "db.t")
	c.call("disable_compaction", "db.t", "inherit", true)
	c.setGlobal(fullCount, "5")
	c.setGlobal(fullCount, "2")
	c.check("t full")

	_, err := c.try(failing(intercept.Create, errors.New("not text: \x00\xff")))
	require.Error(t, err)
	c.restart()
	c.check()
	require.Contains(t, c.setting(table, "compaction"), "ON, database, backing off")
	c.advance(time.Minute)
	c.check("t full")
	c.work()
	table.RequireFiles(1, 0)

	_, err = c.s.SetGlobal(t.Context(), fullCount, nil)
	require.NoError(t, err)
	require.Equal(t, "3, default, NULL", c.setting(table, fullCount))
	require.NoError(t, c.Rival.DropTable(t.Context(), table.Name))
	c.check()
	require.NoError(t, c.s.Forget(t.Context(), storage.Name{Namespace: "db"}))
	require.Equal(t, "OFF, default, off", c.setting(c.Create("t", 2), "compaction"))
}
