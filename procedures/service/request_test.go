package service

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/accounts"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// A deployment is a client, and a table of three small files.
type deployment struct {
	T *testing.T
	*testkit.Table
	state  string
	client *Service
	ann    context.Context // of the user who makes the requests
}

func deploy(t *testing.T) *deployment {
	d := &deployment{T: t, Table: testkit.New(t).Create("t", 2), state: t.TempDir()}
	for id := range int64(3) {
		d.Insert("a", id)
	}
	d.client = d.open(Client)
	d.ann = d.createUser("ann")
	return d
}

// createUser makes an account without privileges, and returns a context for it.
func (d *deployment) createUser(user string) context.Context {
	name := accounts.Name{User: user, Host: "%"}
	require.NoError(d.T, accounts.Of(d.client).Apply(d.T.Context(), accounts.Add(name, accounts.Credential{})))
	account, err := accounts.Of(d.client).Find(d.T.Context(), name)
	require.NoError(d.T, err)
	return accounts.NewContext(d.T.Context(), account)
}

func (d *deployment) open(role Role) *Service {
	s, err := Open(d.T.Context(), Config{Catalog: d.Open(), State: d.state, Role: role})
	require.NoError(d.T, err)
	d.T.Cleanup(func() { assert.NoError(d.T, s.Close()) })
	return s
}

func (d *deployment) startCompactor() { d.startCompactorIn(d.T.Context()) }

func (d *deployment) startCompactorIn(ctx context.Context) {
	s := d.open(Compactor)
	require.NoError(d.T, s.queue.Join(d.T.Context()))
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(d.T, s.Run(ctx)) })
	d.T.Cleanup(running.Wait)
}

// ended waits for a job, and returns its row by column.
func (d *deployment) ended(id int64) map[string]any {
	require.Eventually(d.T, func() bool {
		j, err := d.client.queue.Job(d.T.Context(), id)
		return err == nil && !j.Ended.IsZero()
	}, time.Minute, 5*time.Millisecond)
	j, err := d.client.queue.Job(d.T.Context(), id)
	require.NoError(d.T, err)
	row := map[string]any{}
	for i, v := range jobRow(d.client.describe(j, accounts.Root())) {
		row[JobColumns()[i].Name] = v
	}
	return row
}

func request(r procedures.Registry, name string, args procedures.Args) procedures.Request {
	p, err := r.Lookup(name)
	if err != nil {
		panic(err)
	}
	return procedures.Request{Procedure: p, Args: args}
}

func rewriteAll() procedures.Request {
	return request(procedures.Builtin(), "rewrite_data_files", procedures.Args{"table": "t", "options": map[string]string{"rewrite-all": "true"}})
}

var inDB = procedures.Env{Database: "db"}

func TestACompactorAnswersAsTheProcessItselfWould(t *testing.T) {
	requests := []procedures.Request{
		rewriteAll(),
		request(procedures.Builtin(), "maintain", procedures.Args{"table": "t"}),
		request(procedures.Builtin(), "expire_snapshots", procedures.Args{"table": "db.t", "older_than": time.Now().Add(time.Hour), "retain_last": int32(1), "stream_results": true}),
		request(procedures.Commands(), "optimize", procedures.Args{"table": "t"}),
		procedures.Compact().On(storage.Name{Namespace: "db", Table: "t"}, procedures.Args{"where": "nope = 1"}),
		request(procedures.Builtin(), "remove_orphan_files", procedures.Args{"table": "t", "older_than": time.Now()}),
	}
	here := deploy(t)
	there := deploy(t)
	there.startCompactor()
	now := procedures.Env{Database: "db", Now: time.Now()}
	for i, r := range requests {
		want, wantErr := here.client.Do(here.ann, now, r)
		got, gotErr := there.client.Do(there.ann, now, r)
		assert.Contains(t, here.ended(int64(i + 1))["executor"], "client ")
		assert.Contains(t, there.ended(int64(i + 1))["executor"], "compactor ")
		if i >= 4 {
			require.Error(t, wantErr)
			assert.EqualError(t, gotErr, wantErr.Error())
			assert.Equal(t, i == 5, errors.Is(gotErr, storage.ErrRefused))
			continue
		}
		require.NoError(t, errors.Join(wantErr, gotErr))
		assert.Equal(t, []any{want.Replaced, want.Warnings, want.Before.Files}, []any{got.Replaced, got.Warnings, got.Before.Files})
		if r.Procedure.Name == "maintain" { // Its reasons name times.
			assert.Equal(t, want.Rows[0], got.Rows[0])
		} else {
			assert.Equal(t, want.Rows, got.Rows)
		}
	}
	row := there.ended(1)
	assert.Equal(t, []any{"db.t", "rewrite_data_files", "manual", "succeeded", "ann", int64(3), int64(1)},
		[]any{row["table_name"], row["kind"], row["trigger_reason"], row["state"], row["user"], row["files_before"], row["files_after"]})
	there.RequireIDs(0, 1, 2)
}

func TestAJobThatHadCommittedIsNotDoneAgain(t *testing.T) {
	d := deploy(t)
	id, warnings, err := d.client.Submit(d.ann, inDB, rewriteAll())
	require.NoError(t, err)
	assert.Contains(t, warnings[0], "No service is running")

	// A worker does the job, and dies before it can say so.
	j, err := d.client.queue.Job(t.Context(), id)
	require.NoError(t, err)
	_, err = d.client.work(t.Context(), j, func(procedures.Event) {})
	require.NoError(t, err)
	_, err = d.client.db.Change(t.Context(), `UPDATE sinter_jobs SET state = 'running', worker = 99, attempts = 1`)
	require.NoError(t, err)
	head := d.Head()

	d.startCompactor()
	row := d.ended(id)
	assert.Equal(t, []any{"succeeded", int64(3), int64(1)}, []any{row["state"], row["files_before"], row["files_after"]})
	assert.Contains(t, row["message"], "An earlier worker had committed")
	assert.Equal(t, head, d.Head())
}

func TestAQueuedJobSparesANewTableOfTheSameName(t *testing.T) {
	d := deploy(t)
	id, _, err := d.client.Submit(d.ann, inDB, rewriteAll())
	require.NoError(t, err)
	require.NoError(t, d.Catalog.DropTable(t.Context(), d.Name))
	again := d.Create("t", 2)
	again.Insert("a", 1)
	head := again.Head()
	d.startCompactor()
	assert.Contains(t, d.ended(id)["message"], "dropped and created again")
	assert.Equal(t, head, again.Head())
}

func TestCancellingAStatementAbortsItsJob(t *testing.T) {
	d := deploy(t)
	ctx, cancel := context.WithCancel(d.ann)
	defer cancel()
	_, err := d.client.Do(ctx, procedures.Env{Database: "db", Observe: func(procedures.Event) { cancel() }}, rewriteAll())
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "aborted", d.ended(1)["state"])
	d.RequireFiles(3, 0)
	assert.Empty(t, d.Strays())
}

func TestAnAbortedStatementIsToldByWhom(t *testing.T) {
	d := deploy(t)
	var aborting sync.WaitGroup
	defer aborting.Wait()
	abort := sync.OnceFunc(func() {
		aborting.Go(func() {
			_, err := d.client.Abort(d.ann, 1)
			assert.NoError(t, err)
		})
	})
	// At one byte a second, only the abort can end the job.
	d.Set("sinter.compaction.max-bytes-per-second", "1")
	_, err := d.client.Do(d.ann, procedures.Env{Database: "db", Observe: func(procedures.Event) { abort() }}, rewriteAll())
	require.ErrorIs(t, err, fault.ErrAborted)
	assert.ErrorContains(t, err, "aborted by ann")
}

func TestStoredRequestsKeepTheirMeaning(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2026, 7, 1, 12, 0, 0, 1, berlin)
	empty := ""
	table := storage.Name{Namespace: "a.b", Table: "`\x00"}
	for _, r := range []procedures.Request{
		procedures.Compact().On(table, procedures.Args{"tier": "Major", "where": "s = '\ufffd'", "partition": []procedures.PartitionValue{{Name: "null"}, {Name: "empty", Value: &empty}}}),
		request(procedures.Commands(), "expire_snapshots", procedures.Args{"table": "t", "retention_threshold": "8d"}),
		request(procedures.Builtin(), "expire_snapshots", procedures.Args{"table": "t", "older_than": now.UTC(), "snapshot_ids": []int64{1<<63 - 1}, "only_ids": false}),
	} {
		id := uuid.New()
		text, portable := encodeRequest(r, procedures.Env{Database: "db", Now: now}, id)
		require.True(t, portable)
		stored, got, err := decodeRequest(text)
		require.NoError(t, err)
		assert.Same(t, r.Procedure, got.Procedure)
		assert.Equal(t, r.Args, got.Args)
		assert.Equal(t, []any{id, "db", now}, []any{stored.TableUUID, stored.Database, inZone(stored.Now, stored.Zone)})
	}
	named, err := procedures.Env{}.TableName(procedures.Compact().On(table, nil).Args["table"].(string))
	require.NoError(t, err)
	assert.Equal(t, table, named)
	for _, args := range []procedures.Args{{"file_list_view": "v"}, {"location": "/\xff"}} {
		_, portable := encodeRequest(request(procedures.Builtin(), "remove_orphan_files", args), inDB, uuid.New())
		assert.False(t, portable, "%q", args)
	}
	_, offset := inZone(now, "UTC").Zone()
	assert.Equal(t, 2*60*60, offset, "a name that means another offset here")
}

func TestAStateBelongsToOneCatalog(t *testing.T) {
	d := deploy(t)
	other, err := storage.Open(t.Context(), storage.Config{Warehouse: d.Dir, CatalogName: "other"})
	require.NoError(t, err)
	defer other.Close()
	s, err := Open(t.Context(), Config{Catalog: other, State: d.state})
	require.NoError(t, err, "an empty state passes on")
	require.NoError(t, s.Close())

	_, _, err = d.open(Client).Submit(d.ann, inDB, rewriteAll())
	require.NoError(t, err)
	_, err = Open(t.Context(), Config{Catalog: other, State: d.state})
	assert.ErrorContains(t, err, `of the catalog "sinter", not "other"`)
}

// The kind of a job is a label of the metrics, which must hold no text of a user's.
func TestAMisspeltTierLeavesNoJob(t *testing.T) {
	d := deploy(t)
	_, err := d.client.Do(d.ann, inDB, procedures.Compact().On(d.Name, procedures.Args{"tier": "mayor"}))
	require.ErrorContains(t, err, `there is no compaction tier "mayor"`)
	for j := range d.client.History(procedures.AsRoot(t.Context()), nil) {
		t.Errorf("the history has a job of the kind %q", j.Kind)
	}
}

func TestAMissingTableIsNoBranchOfAnother(t *testing.T) {
	d := deploy(t)
	d.Create("db", 2)
	missing := procedures.Compact().On(storage.Name{Namespace: "db", Table: "branch_main"}, nil)
	_, err := d.client.Do(d.ann, inDB, missing)
	require.ErrorIs(t, err, storage.ErrNoTable)
	for j := range d.client.History(procedures.AsRoot(t.Context()), nil) {
		t.Errorf("the history has a job on %s", j.Table)
	}
	assert.ErrorContains(t, missing.Authorize(d.ann, d.client.Env(inDB)), "branch_main")
}

// slowPartition returns a table with two files in each of two partitions, and a context in which a
// compaction calls stop once it has finished the first partition and is writing the second.
func (d *deployment) slowPartition(ctx context.Context, stop func()) (*testkit.Table, context.Context) {
	tbl := d.Create("parts", 2, testkit.ByPart)
	for id, part := range []string{"a", "a", "slow", "slow"} {
		tbl.Insert(part, int64(id))
	}
	return tbl, intercept.With(ctx, func(op intercept.Op, name string, do func() error) error {
		if op == intercept.Create && strings.Contains(name, "part=slow") {
			time.Sleep(time.Second)
			stop()
			time.Sleep(time.Second)
		}
		return do()
	})
}

func TestAJobThatIsShutDownKeepsItsWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		tbl, ctx := d.slowPartition(ctx, stop)
		id, _, err := d.client.Submit(d.ann, inDB, procedures.Compact().On(tbl.Name, nil))
		require.NoError(t, err)

		require.NoError(t, d.open(Compactor).Run(ctx))
		tbl.RequireFiles(3, 0)
		j, err := d.client.queue.Job(t.Context(), id)
		require.NoError(t, err)
		assert.Contains(t, j.Result.Message, "was shut down after the job had replaced 2 files with 1")

		d.startCompactor()
		row := d.ended(id)
		assert.Equal(t, []any{"succeeded", int64(4), int64(2)}, []any{row["state"], row["files_before"], row["files_after"]})
		assert.Contains(t, row["message"], "An earlier worker had committed work that replaced 2 files with 1")
		tbl.RequireIDs(0, 1, 2, 3)
	})
}

func TestAStatementThatIsShutDownKeepsItsWork(t *testing.T) {
	for _, inCompactor := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := deploy(t)
			ctx, stop := context.WithCancelCause(d.ann)
			defer stop(nil)
			shutDown := func() { stop(procedures.ErrShutdown) }
			var tbl *testkit.Table
			if inCompactor {
				var working context.Context
				tbl, working = d.slowPartition(t.Context(), shutDown)
				d.startCompactorIn(working)
			} else {
				tbl, ctx = d.slowPartition(ctx, shutDown)
			}

			_, err := d.client.Do(ctx, inDB, procedures.Compact().On(tbl.Name, nil))
			require.ErrorContains(t, err, "before that: Replaced 2 data files")
			row := d.ended(1)
			assert.Equal(t, []any{"aborted", int64(2), int64(1)}, []any{row["state"], row["files_before"], row["files_after"]})
			assert.Contains(t, row["message"], "before that: Replaced 2 data files")
			tbl.RequireFiles(3, 0)
			assert.Empty(t, tbl.Strays())
		})
	}
}
