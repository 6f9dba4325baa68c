package state

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJobsGetTheirAccounts(t *testing.T) {
	db, err := openSQLite(t.TempDir())
	require.NoError(t, err)
	testJobsGetTheirAccounts(t, db)
}

// testJobsGetTheirAccounts takes an empty database from version 1 to the current one, and closes it.
func testJobsGetTheirAccounts(t *testing.T, db *DB) {
	ctx := t.Context()
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	exec := func(query string, args ...any) {
		_, err := db.ExecContext(ctx, query, args...)
		require.NoError(t, err)
	}
	createUser := func(user, host string) {
		exec(`INSERT INTO sinter_accounts (user_name, host, method, hash, native) VALUES ($1, $2, '', '', '')`, user, host)
	}
	require.NoError(t, db.Update(ctx, func(tx *sql.Tx) error { return db.apply(ctx, tx, 1) }))
	createUser("ann", "%")
	createUser("two", "%")
	createUser("two", "localhost")
	createUser("bob", "%")
	createUser("again", "%")
	createUser("gone", "%")
	exec(`DELETE FROM sinter_accounts WHERE user_name IN ('again', 'gone')`)
	createUser("again", "%")
	want := map[string]int64{"ann": 1, "bob": 4, "two": 0, "again": 0, "gone": 0, "root": 0, "": 0}
	for user := range want {
		exec(`INSERT INTO sinter_jobs (token, namespace, table_name, kind, reason, user_name, automatic, request, lane, waiter, created_at, state)
			VALUES ('', 'db', 't', 'full', 'manual', $1, FALSE, '', '', 0, 1, 'queued')`, user)
	}

	require.NoError(t, db.migrate(ctx))
	have, err := db.version(ctx)
	require.NoError(t, err)
	require.Equal(t, version, have)
	type job struct {
		user    string
		account int64
	}
	jobs, err := Select(ctx, db, func(j *job) []any { return []any{&j.user, &j.account} }, `SELECT user_name, account FROM sinter_jobs`)
	require.NoError(t, err)
	got := map[string]int64{}
	for _, j := range jobs {
		got[j.user] = j.account
	}
	require.Equal(t, want, got)
}
