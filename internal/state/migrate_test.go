package state

import (
	"database/sql"
	"fmt"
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

func TestVersion4(t *testing.T) {
	db, err := openSQLite(t.TempDir())
	require.NoError(t, err)
	testVersion4(t, db)
}

// testVersion4 takes an empty database to version 3, fills it, migrates it, and closes it.
func testVersion4(t *testing.T, db *DB) {
	ctx := t.Context()
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	exec := func(query string, args ...any) {
		_, err := db.ExecContext(ctx, query, args...)
		require.NoError(t, err)
	}
	column := func(query string) []string {
		values, err := Select(ctx, db, func(s *string) []any { return []any{s} }, query)
		require.NoError(t, err)
		return values
	}
	for next := 1; next <= 3; next++ {
		require.NoError(t, db.Update(ctx, func(tx *sql.Tx) error { return db.apply(ctx, tx, next) }))
	}
	const (
		context = `"table_uuid":"u","database":"d","now":"2026-07-01T12:00:00.000000001+02:00","zone":"Europe/Berlin"`
		call    = `{` + context + `,"procedure":"optimize","command":true,"args":{"table":"t"}}`
		compact = `{` + context + `,"table":["a.b","t"],"tier":"Major","partition":[["day",null],["s",""]],"where":"id \u003e 0"}`
		record  = `{"findings":{"due":[{"kind":"full"},{"kind":"%s"},{"kind":"%s"}]},"troubles":{"check":{"failures":1},` +
			`"%[2]s":{"failures":2,"cause":"\"kind\":\"expire\""},"%[1]s":{"failures":3},"%[3]s":{"failures":4}}}`
	)
	for _, job := range [][2]string{{"full", call}, {"major", compact}, {"manifests", ""}, {"expire", ""}, {"orphans", ""}} {
		exec(`INSERT INTO sinter_jobs (token, namespace, table_name, kind, reason, user_name, automatic, request, lane, waiter, created_at, state)
			VALUES ('', 'db', 't', $1, '', '', FALSE, $2, '', 0, 1, 'queued')`, job[0], job[1])
	}
	exec(`INSERT INTO sinter_tables VALUES ('db', 't', $1)`, fmt.Sprintf(record, "manifests", "expire", "orphans"))
	exec(`CREATE TABLE river_job (kind TEXT)`)

	require.NoError(t, db.migrate(ctx))
	require.Equal(t, []string{"full", "major", "rewrite_manifests", "expire_snapshots", "remove_orphan_files"},
		column(`SELECT kind FROM sinter_jobs ORDER BY id`))
	requests := column(`SELECT request FROM sinter_jobs WHERE request <> '' ORDER BY id`)
	require.Equal(t, call, requests[0])
	require.JSONEq(t, `{`+context+`,"procedure":"compact","args":{"table":"`+"`a.b`.t"+`","tier":"Major","where":"id > 0",
		"partition":[{"name":"day","value":null},{"name":"s","value":""}]}}`, requests[1])
	require.Equal(t, []string{fmt.Sprintf(record, "rewrite_manifests", "expire_snapshots", "remove_orphan_files")},
		column(`SELECT record FROM sinter_tables`))
	_, err := db.ExecContext(ctx, `SELECT * FROM river_job`)
	require.Equal(t, db.postgres, err == nil, "River's tables stay only where another program may use them")
}

func TestVersion5(t *testing.T) {
	db, err := openSQLite(t.TempDir())
	require.NoError(t, err)
	testVersion5(t, db)
}

// testVersion5 takes an empty database to version 4, gives it a record, migrates it, and closes it.
func testVersion5(t *testing.T, db *DB) {
	ctx := t.Context()
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	for next := 1; next <= 4; next++ {
		require.NoError(t, db.Update(ctx, func(tx *sql.Tx) error { return db.apply(ctx, tx, next) }))
	}
	_, err := db.ExecContext(ctx, `INSERT INTO sinter_tables VALUES ('db', 't', '{}')`)
	require.NoError(t, err)
	summaries := NewSummaries(db)
	values := map[string][]byte{"manifest": {0, 1}}
	require.Error(t, summaries.Save(ctx, "t", values))

	require.NoError(t, db.migrate(ctx))
	var record string
	require.NoError(t, db.QueryRowContext(ctx, `SELECT record FROM sinter_tables`).Scan(&record))
	require.Equal(t, "{}", record)
	require.NoError(t, summaries.Save(ctx, "t", values))
	require.Equal(t, values, load(t, summaries, values))
}
