package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

var cases = map[string]func(*testing.T, *site){
	"order": testOrder, "one per table": testOnePerTable, "lanes": testLanes, "takeover": testTakeover, "poison": testPoison,
	"dead client": testDeadClient, "shutdown": testShutdown, "abort": testAbort, "await": testAwait, "slots": testSlots,
	"history": testHistory, "death before a claim": testDeathBeforeAClaim, "statements first": testStatementsFirst, "stall": testStall, "a waiter keeps its turn": testAWaiterKeepsItsTurn, "order in a table": testOrderInATable,
}

func TestSQLite(t *testing.T) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &site{T: t, location: t.TempDir()})
		})
	}
}

// A site is a state database. Each of its queues has its own connections, as a process would.
type site struct {
	*testing.T
	location  string
	ahead     atomic.Int64
	abandoned atomic.Int64
}

func (s *site) open(role Role) *Queue {
	db, err := state.Open(s.Context(), s.location)
	require.NoError(s, err)
	q := New(db, Config{
		Role: role, Log: slog.New(slog.DiscardHandler), Lease: time.Minute, Pulse: 30 * time.Millisecond,
		Now:     func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) },
		Abandon: func(context.Context, Job, string) error { s.abandoned.Add(1); return nil },
	})
	s.Cleanup(func() { assert.NoError(s, errors.Join(q.Close(), db.Close())) })
	return q
}

// work starts a worker, which stop shuts down in good order.
func (s *site) work(role Role, slots func() int, run Runner) (q *Queue, stop func()) {
	q = s.open(role)
	require.NoError(s, q.Join(s.Context()))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- q.Work(ctx, slots, run) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s, errors.Join(<-done, q.Close()))
	})
	s.Cleanup(stop)
	return q, stop
}

func slots(n int) func() int { return func() int { return n } }

func job(table string) Job {
	return Job{Table: storage.Name{Namespace: "db", Table: table}, Kind: "full", Lane: Compactor}
}

func automatic(table string, kind procedures.Kind) Job {
	j := job(table)
	j.Kind = kind
	j.Automatic = true
	return j
}

func (s *site) add(q *Queue, j Job) int64 {
	id, err := q.Add(s.Context(), j)
	require.NoError(s, err)
	return id
}

func (s *site) until(what string, met func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(5 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "waiting for %s", what)
	}
}

func (s *site) reaches(q *Queue, id int64, want string) (j Job) {
	s.Helper()
	s.until(fmt.Sprintf("job %d to be %s", id, want), func() bool {
		var err error
		j, err = q.Job(s.Context(), id)
		require.NoError(s, err)
		return j.State == want
	})
	return j
}

func succeed(context.Context, Job, func(procedures.Event)) (procedures.Result, error) {
	return procedures.Result{Message: "done", Rows: [][]any{{"reply"}}, Before: storage.Tally{Files: 3, Bytes: 1 << 40}}, nil
}

func hang(ctx context.Context, _ Job, report func(procedures.Event)) (procedures.Result, error) {
	report(procedures.Event{Phase: "write", Done: 1, Total: 4})
	<-ctx.Done()
	return procedures.Result{}, ctx.Err()
}

// freeze stops a worker's heartbeat, and lets its lease run out.
func (s *site) freeze(q *Queue) {
	q.stopHeartbeat()
	_, err := q.db.Change(s.Context(), `UPDATE sinter_workers SET seen_at = seen_at - 61000 WHERE id = $1`, q.self.Load())
	require.NoError(s, err)
}

func testOrderInATable(t *testing.T, s *site) {
	q := s.open(Client)
	kinds := []procedures.Kind{"full", "major", "minor", "rewrite_manifests", "expire_snapshots", "remove_orphan_files"}
	for _, kind := range kinds {
		s.add(q, automatic("t", kind))
	}
	started := make(chan procedures.Kind, len(kinds))
	s.work(Compactor, slots(4), func(_ context.Context, j Job, _ func(procedures.Event)) (procedures.Result, error) {
		started <- j.Kind
		return procedures.Result{}, nil
	})
	for _, kind := range kinds {
		assert.Equal(t, kind, <-started)
	}
}

func testOrder(t *testing.T, s *site) {
	q := s.open(Client)
	for _, table := range []string{"worst", "bad", "mild"} {
		s.add(q, automatic(table, "full"))
	}
	assert.Zero(t, s.add(q, automatic("bad", "full")), "the same trigger again")
	s.add(q, job("manual"))
	started := make(chan string, 4)
	s.work(Compactor, slots(1), func(_ context.Context, j Job, _ func(procedures.Event)) (procedures.Result, error) {
		started <- j.Table.Table
		return procedures.Result{}, nil
	})
	assert.Equal(t, []string{"manual", "worst", "bad", "mild"}, []string{<-started, <-started, <-started, <-started})
}

func testOnePerTable(t *testing.T, s *site) {
	var inside, runs sync.Map
	run := func(ctx context.Context, j Job, report func(procedures.Event)) (procedures.Result, error) {
		_, shared := inside.LoadOrStore(j.Table, true)
		_, again := runs.LoadOrStore(j.ID, true)
		assert.False(t, shared || again, "job %d: shares its table %t, runs again %t", j.ID, shared, again)
		time.Sleep(2 * time.Millisecond)
		inside.Delete(j.Table)
		return succeed(ctx, j, report)
	}
	q, _ := s.work(Compactor, slots(3), run)
	s.work(Compactor, slots(3), run)
	client := s.open(Client)
	var (
		ids        []int64
		statements sync.WaitGroup
	)
	for i := range 20 {
		j := job(fmt.Sprint(i % 2))
		ids = append(ids, s.add(q, j))
		statements.Go(func() {
			j.Lane = ""
			_, err := client.Await(t.Context(), j, run, func(procedures.Event) {})
			assert.NoError(t, err)
		})
	}
	statements.Wait()
	for _, id := range ids {
		assert.Equal(t, 1, s.reaches(q, id, Succeeded).Attempts)
	}
}

func testLanes(t *testing.T, s *site) {
	server, _ := s.work(Server, slots(1), succeed)
	executor := func(lane Role) string {
		j := job("t")
		j.Lane = lane
		return s.reaches(server, s.add(server, j), Succeeded).Result.Executor
	}
	leads := func(q *Queue) bool {
		leads, err := q.Leads(t.Context(), Compactor)
		require.NoError(t, err)
		return leads
	}
	assert.Contains(t, executor(Compactor), "server ")
	assert.True(t, leads(server))
	compactor, stop := s.work(Compactor, slots(1), succeed)
	assert.Contains(t, executor(Compactor), "compactor ")
	assert.Contains(t, executor(Server), "server ")
	assert.True(t, leads(compactor))
	assert.False(t, leads(server))
	stop()
	assert.Contains(t, executor(Compactor), "server ")
}

func testTakeover(t *testing.T, s *site) {
	cause := make(chan error, 1)
	first, _ := s.work(Compactor, slots(1), func(ctx context.Context, _ Job, _ func(procedures.Event)) (procedures.Result, error) {
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return procedures.Result{Message: "from the frozen worker"}, nil
	})
	id := s.add(first, job("t"))
	s.reaches(first, id, Running)
	server, _ := s.work(Server, slots(1), succeed)
	s.freeze(first)
	require.ErrorIs(t, <-cause, errTakenOver)
	j := s.reaches(server, id, Succeeded)
	assert.Equal(t, []any{2, 1, "done. The job was taken over from a worker that died", int64(1 << 40)}, []any{j.Attempts, j.Takeovers, j.Result.Message, j.Result.Before.Bytes})

	require.NoError(t, first.renewLease(t.Context()))
	workers, err := server.Workers(t.Context())
	require.NoError(t, err)
	assert.Len(t, workers, 2, "a worker that comes back joins again")
}

func testPoison(t *testing.T, s *site) {
	q := s.open(Client)
	require.NoError(t, q.Join(t.Context()))
	id := s.add(q, automatic("t", "full"))
	for range maxTakeovers {
		s.reaches(q, id, Queued)
		victim, stop := s.work(Compactor, slots(1), hang)
		s.reaches(q, id, Running)
		s.freeze(victim)
		require.NoError(t, q.reap(t.Context()))
		stop()
	}
	assert.Contains(t, s.reaches(q, id, Failed).Result.Message, "3 workers in turn died")
	assert.Positive(t, s.abandoned.Load())
}

// A process on this machine is missed at once, and its statement's job dies with it.
func testDeadClient(t *testing.T, s *site) {
	gone := exec.Command("true")
	require.NoError(t, gone.Run())
	dead := s.open(Client)
	next := s.open(Client)
	var waiting sync.WaitGroup
	waiting.Go(func() { _, _ = dead.Await(t.Context(), job("t"), hang, nil) })
	s.until("the job", func() bool { j, _ := next.Job(t.Context(), 1); return j.State == Running })
	dead.stopHeartbeat()
	_, err := next.db.Change(t.Context(), `UPDATE sinter_workers SET pid = $1`, gone.Process.Pid)
	require.NoError(t, err)

	_, err = next.Await(t.Context(), job("t"), succeed, nil)
	require.NoError(t, err)
	assert.Contains(t, s.reaches(next, 1, Failed).Result.Message, "can be run again")
	s.reaches(next, 2, Succeeded)
	waiting.Wait()
}

func testShutdown(t *testing.T, s *site) {
	q, stop := s.work(Server, slots(1), hang)
	id := s.add(q, job("t"))
	s.reaches(q, id, Running)
	stop()
	assert.Contains(t, s.reaches(q, id, Queued).Result.Message, "was shut down")
	serving, err := q.Serving(t.Context())
	require.NoError(t, err)
	assert.False(t, serving)
	s.work(Server, slots(1), succeed)
	assert.Zero(t, s.reaches(q, id, Succeeded).Takeovers)
}

func testAbort(t *testing.T, s *site) {
	worker, _ := s.work(Compactor, slots(1), func(ctx context.Context, j Job, report func(procedures.Event)) (procedures.Result, error) {
		o, err := hang(ctx, j, report)
		assert.ErrorIs(t, context.Cause(ctx), fault.ErrAborted)
		if j.Table.Table == "too late" {
			err = nil
		}
		return o, err
	})
	q := s.open(Client)
	abort := func(id int64) string {
		j, err := q.Abort(t.Context(), id, "aborted by ann")
		require.NoError(t, err)
		return j.State + ": " + j.Result.Message
	}
	running := s.add(q, automatic("t", "full"))
	s.reaches(worker, running, Running)
	assert.Equal(t, "aborted: aborted by ann while it was queued", abort(s.add(q, automatic("t", "minor"))))
	assert.Equal(t, "aborted: aborted by ann", abort(running))
	assert.EqualValues(t, 2, s.abandoned.Load())

	late := s.add(q, job("too late"))
	s.reaches(worker, late, Running)
	assert.Equal(t, "succeeded: ", abort(late))
	_, err := q.Abort(t.Context(), 99, "")
	assert.ErrorContains(t, err, "there is no job 99")
}

func testAwait(t *testing.T, s *site) {
	compactor, _ := s.work(Compactor, slots(1), func(ctx context.Context, j Job, report func(procedures.Event)) (procedures.Result, error) {
		if j.Table.Table == "quick" {
			return succeed(ctx, j, report)
		}
		return hang(ctx, j, report)
	})
	q := s.open(Client)
	j, err := q.Await(t.Context(), job("quick"), nil, func(procedures.Event) {})
	require.NoError(t, err)
	answer, err := j.Answer([]procedures.Column{{Type: procedures.String}})
	require.NoError(t, err)
	assert.Equal(t, [][]any{{"reply"}}, answer.Rows)
	assert.Empty(t, s.reaches(q, j.ID, Succeeded).reply)

	onProgress := func(f func()) func(procedures.Event) {
		f = sync.OnceFunc(f)
		return func(p procedures.Event) {
			if p == (procedures.Event{Phase: "write", Done: 1, Total: 4}) {
				f()
			}
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j, err = q.Await(ctx, job("cancelled"), nil, onProgress(cancel))
	require.NoError(t, err)
	assert.Equal(t, []string{Aborted, "its statement was cancelled"}, []string{j.State, j.Result.Message})

	_, err = q.Await(t.Context(), job("deserted"), succeed, onProgress(func() { s.freeze(compactor) }))
	require.NoError(t, err)
	assert.Contains(t, s.reaches(q, j.ID+1, Succeeded).Result.Executor, "client ", "with the compactor dead, the waiter does the work")
}

func testSlots(t *testing.T, s *site) {
	var n atomic.Int64
	n.Store(1)
	q, _ := s.work(Server, func() int { return int(n.Load()) }, hang)
	first := s.add(q, job("a"))
	second := s.add(q, job("b"))
	third := s.add(q, job("c"))
	s.reaches(q, first, Running)
	time.Sleep(300 * time.Millisecond)
	s.reaches(q, second, Queued)
	n.Store(2)
	s.until("a second job", func() bool { workers, _ := q.Workers(t.Context()); return workers[0].Running >= 2 })
	time.Sleep(300 * time.Millisecond)
	assert.NotEqual(t, s.state(q, second), s.state(q, third), "the job from before the change counts")
}

func (s *site) state(q *Queue, id int64) string {
	j, err := q.Job(s.Context(), id)
	require.NoError(s, err)
	return j.State
}

func testHistory(t *testing.T, s *site) {
	q := s.open(Client)
	odd := job("t")
	odd.Reason = "a\x00b\xff"
	_, err := q.Await(t.Context(), odd, succeed, nil)
	require.NoError(t, err)
	for i := range keepChecks + 5 {
		require.NoError(t, q.RecordCheck(t.Context(), time.Now(), fmt.Sprint(i), nil))
	}
	history := func(table *storage.Name) (jobs []Job) {
		for j, err := range q.History(t.Context(), table) {
			require.NoError(t, err)
			jobs = append(jobs, j)
		}
		return jobs
	}
	all := history(nil)
	require.Len(t, all, keepChecks+1)
	assert.Equal(t, []string{"1004", "5", "done"}, []string{all[0].Result.Message, all[keepChecks-1].Result.Message, all[keepChecks].Result.Message})
	last, err := q.LastCompacted(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[storage.Name]time.Time{odd.Table: all[keepChecks].Ended.Time}, last)

	s.ahead.Store(int64(keepJobsFor - time.Hour))
	require.NoError(t, q.prune(t.Context()))
	assert.Len(t, history(&odd.Table), 1)
	s.ahead.Store(int64(keepJobsFor + time.Hour))
	require.NoError(t, q.prune(t.Context()))
	s.ahead.Store(0)
	assert.Empty(t, history(nil))
}

// A worker can die while a job of its lane is still queued.
func testDeathBeforeAClaim(t *testing.T, s *site) {
	idle := s.open(Compactor)
	require.NoError(t, idle.Join(t.Context()))
	id := s.add(idle, job("t"))
	s.freeze(idle)
	s.work(Compactor, slots(1), succeed)
	s.reaches(idle, id, Succeeded)
}
