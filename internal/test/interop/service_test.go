//go:build interop

package interop

import (
	"database/sql"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

// The tests of this file lock the catalog, so they do not run in parallel with others.

// A deployment is a server and compactors on the shared warehouse, with a state of their own.
type deployment struct {
	t      *testing.T
	state  string
	server *peers.Sinter
}

func (d *deployment) startServer() {
	server, err := peers.StartSinter(d.t.Context(), "../../../bin/sinter", warehouse, "--state", d.state)
	d.closeAtEnd(server, err)
	d.server = server
}

func (d *deployment) startCompactor() *peers.Process {
	compactor, err := peers.StartCompactor(d.t.Context(), "../../../bin/sinter", warehouse, "--state", d.state)
	d.closeAtEnd(compactor, err)
	d.await(fmt.Sprintf("SELECT role FROM sinter.workers WHERE pid = %d", compactor.PID()), "compactor")
	return compactor
}

func (d *deployment) closeAtEnd(process io.Closer, err error) {
	require.NoError(d.t, err)
	d.t.Cleanup(func() { require.NoError(d.t, process.Close()) })
}

func (d *deployment) query(sql string) peers.Answer {
	d.t.Helper()
	answer, err := d.server.Query(d.t.Context(), sql)
	require.NoError(d.t, err)
	return answer
}

// await repeats a query until its result is one value.
func (d *deployment) await(sql, want string) {
	d.t.Helper()
	var got [][]string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		got = d.query(sql).Rows
		if len(got) == 1 && got[0][0] == want {
			return
		}
	}
	require.Failf(d.t, "timed out", "%s gives %v, not %s; the jobs are %v", sql, got, want, d.query("SHOW COMPACTIONS").Rows)
}

// job returns a column of the table's only job.
func (d *deployment) job(tb *table, column string) string {
	d.t.Helper()
	values := d.query("SHOW COMPACTIONS " + tb.name).Column(column)
	require.Len(d.t, values, 1)
	return values[0]
}

// requireDoneOnce waits for the table's job, and has Spark judge the table.
func (d *deployment) requireDoneOnce(tb *table, role string, pid int) {
	d.t.Helper()
	d.await(tb.expand("SELECT state FROM sinter.jobs WHERE table_name = '$t'"), "succeeded")
	require.Regexp(d.t, ranOn(role, pid), d.job(tb, "executor"))
	require.Equal(d.t, []string{"3", "1"}, []string{d.job(tb, "files_before"), d.job(tb, "files_after")})
	tb.spark("REFRESH TABLE $t")
	require.Equal(d.t, [][]string{{"1", "1", "300", "300", "44850"}}, tb.spark(`SELECT * FROM
		(SELECT count(*) FROM $t.snapshots WHERE operation = 'replace'), (SELECT count(*) FROM $t.files),
		(SELECT count(*), count(DISTINCT id), sum(id) FROM $t)`).Rows)
}

func ranOn(role string, pid int) *regexp.Regexp {
	return regexp.MustCompile("^" + role + ` \S+:` + strconv.Itoa(pid) + "$")
}

func threeFiles(t *testing.T) *table {
	tb := createTable(t, 2, "(id bigint)")
	tb.fill("id", 3, 100)
	return tb
}

// holdCommits lets jobs read and write files, and keeps them from committing.
func holdCommits(t *testing.T) (release func()) {
	db, err := sql.Open("sqlite", filepath.Join(string(warehouse), "catalog.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	tx, err := db.Begin()
	require.NoError(t, err)
	release = sync.OnceFunc(func() {
		require.NoError(t, tx.Rollback())
		require.NoError(t, db.Close())
	})
	t.Cleanup(release)
	return release
}

// awaitOutput returns once a compaction of the table has begun to write.
func awaitOutput(tb *table) {
	require.Eventually(tb.t, func() bool {
		outputs, err := filepath.Glob(filepath.Join(tb.dir(), "data", "compacted-*"))
		return err == nil && len(outputs) > 0
	}, time.Minute, 5*time.Millisecond)
}

func TestKilledCompactors(t *testing.T) {
	d := &deployment{t: t, state: peers.Postgres(t)}
	d.startServer()
	compactors := []*peers.Process{d.startCompactor(), d.startCompactor()}

	// The statement waits in the server while its job changes hands.
	tb := threeFiles(t)
	release := holdCommits(t)
	answered := make(chan error, 1)
	var answer peers.Answer
	go func() {
		var err error
		answer, err = d.server.Query(t.Context(), tb.expand("ALTER TABLE $t COMPACT"))
		answered <- err
	}()
	awaitOutput(tb)
	require.Equal(t, "running", d.job(tb, "state"))
	executor := d.job(tb, "executor")
	working := slices.IndexFunc(compactors, func(p *peers.Process) bool { return ranOn("compactor", p.PID()).MatchString(executor) })
	require.NotEqual(t, -1, working, executor)
	require.NoError(t, compactors[working].Kill())
	release()
	survivor := compactors[1-working]
	d.requireDoneOnce(tb, "compactor", survivor.PID())
	require.NoError(t, <-answered)
	require.Equal(t, 3, answer.Affected)

	tb = threeFiles(t)
	d.query(tb.expand("SET compaction_service = OFF; ALTER TABLE $t COMPACT"))
	d.requireDoneOnce(tb, "server", d.server.PID())

	// The last compactor dies in a job, and the server finishes it.
	tb = threeFiles(t)
	release = holdCommits(t)
	d.query(tb.expand("ALTER TABLE $t COMPACT ASYNC"))
	awaitOutput(tb)
	require.Regexp(t, ranOn("compactor", survivor.PID()), d.job(tb, "executor"))
	require.NoError(t, survivor.Kill())
	release()
	d.requireDoneOnce(tb, "server", d.server.PID())

	tb = threeFiles(t)
	require.Equal(t, 3, d.query(tb.expand("ALTER TABLE $t COMPACT")).Affected)
	d.requireDoneOnce(tb, "server", d.server.PID())
	require.Equal(t, [][]string{{"server"}}, d.query("SELECT role FROM sinter.workers").Rows)

	uri, err := url.Parse(d.state)
	require.NoError(t, err)
	password, _ := uri.User.Password()
	require.NotContains(t, d.server.Log()+compactors[0].Log()+compactors[1].Log(), password)
}

func TestJobSurvivesRestart(t *testing.T) {
	d := &deployment{t: t, state: t.TempDir()}
	d.startServer()
	tb := threeFiles(t)
	release := holdCommits(t)
	queued := d.query(tb.expand("ALTER TABLE $t COMPACT ASYNC"))
	awaitOutput(tb)
	require.NoError(t, d.server.Kill())
	release()

	d.startServer()
	d.requireDoneOnce(tb, "server", d.server.PID())
	require.Contains(t, queued.Message, "job "+d.job(tb, "id")+";")
}
