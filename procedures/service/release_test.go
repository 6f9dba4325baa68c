package service

import (
	"database/sql"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// releasedState returns a directory with the state in testdata, made to be about a table of this test.
func releasedState(t *testing.T, table *testkit.Table) string {
	const dumpedTable = "88c8cac6-48cb-4542-81a1-5945aa0715de"
	dump, err := os.ReadFile("testdata/state-v1.sql")
	require.NoError(t, err)
	loaded, err := table.Catalog.Table(t.Context(), table.Name)
	require.NoError(t, err)

	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, "state.db")+"?_pragma=journal_mode(WAL)")
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), strings.ReplaceAll(string(dump), dumpedTable, loaded.Metadata().TableUUID().String()))
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return dir
}

func TestReleasedStateOpensWhole(t *testing.T) {
	c := newScene(t)
	table := c.fill(c.Create("t", 2), 3)
	c.state = releasedState(t, table)
	c.set(time.Date(2024, 12, 30, 8, 0, 0, 0, time.UTC))
	c.restart()

	// Each account logs in, and has its grants and its jobs. The job 2 is that of an earlier eve.
	gate := accounts.NewGate(accounts.Of(c.s), "")
	for _, want := range []struct {
		user, password string
		grants         []accounts.Grant
		jobs           []string
	}{
		{"root", "", accounts.Root().Grants, []string{"5 full queued ann", "4 check succeeded ", "3 remove_orphan_files succeeded ", "2 major succeeded eve", "1 minor succeeded ann"}},
		{"ann", "first", []accounts.Grant{{Privileges: accounts.Alter | accounts.Delete, On: accounts.Object(table.Name)}}, []string{"5 full queued ann", "1 minor succeeded ann"}},
		{"bob", "second", []accounts.Grant{{Privileges: accounts.Select, On: accounts.Object{Namespace: "db"}}}, []string{"5 full queued ann", "3 remove_orphan_files succeeded ", "2 major succeeded eve", "1 minor succeeded ann"}},
		{"eve", "", nil, nil},
	} {
		login, err := gate.Begin(t.Context(), want.user, netip.IPv6Loopback())
		require.NoError(t, err)
		account := login.Password(t.Context(), want.password)
		require.NotNil(t, account, want.user)
		assert.Equal(t, want.grants, account.Grants, want.user)
		var jobs []string
		for j, err := range c.s.History(accounts.NewContext(t.Context(), account), nil) {
			require.NoError(t, err)
			jobs = append(jobs, fmt.Sprintf("%d %s %s %s", j.ID, j.Kind, j.State, j.User))
		}
		assert.Equal(t, want.jobs, jobs, want.user)
	}

	for name, want := range map[string]string{
		"compaction":                          "ON, database",
		"compaction.target_size_mb":           "256, database",
		"snapshot_expiration":                 "ON, table",
		"snapshot_expiration.older_than_days": "90, table",
		"snapshot_expiration.retain_last":     "7, table",
		"orphan_removal":                      "ON, catalog",
		"orphan_removal.older_than_days":      "4, catalog",
		"orphan_removal.trash_days":           "30, catalog",
		fullCount:                             "50, global",
	} {
		assert.Regexp(t, "^"+want+", ", c.setting(table, name), name)
	}
	globals, err := c.s.Globals(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "3", globals[parallelVariable])

	// The queued job runs.
	done := make(chan error, 1)
	go func() { done <- c.s.Run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	var job queue.Job
	require.Eventually(t, func() bool {
		job, err = c.s.queue.Job(t.Context(), 5)
		return err != nil || !job.Ended.IsZero()
	}, time.Minute, 5*time.Millisecond)
	require.NoError(t, err)
	require.Equal(t, queue.Succeeded, job.State, job.Result.Message)
	table.RequireFiles(1, 0)
}
