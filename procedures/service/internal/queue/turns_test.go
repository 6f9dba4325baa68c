package queue

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testStatementsFirst(t *testing.T, s *site) {
	q := s.open(Client)
	full := s.add(q, automatic("t", "full"))
	manual := s.add(q, job("t"))
	runs := func(id int64) bool {
		j, err := q.Job(s.Context(), id)
		require.NoError(t, err)
		a, err := q.claim(s.Context(), j)
		require.NoError(t, err)
		if a == nil {
			return false
		}
		require.NoError(t, a.finish(s.Context(), succeed, asWorker))
		return true
	}
	require.False(t, runs(full), "before a statement's job")
	require.True(t, runs(manual))
	require.True(t, runs(full))
}

// A database that hangs, or a machine that sleeps, ends every lease with no error.
func testStall(t *testing.T, s *site) {
	first := s.open(Server)
	second := s.open(Compactor)
	for _, q := range []*Queue{first, second} {
		require.NoError(t, q.Join(s.Context()))
		s.freeze(q)
		q.renewedAt.Add(-q.cfg.Lease.Milliseconds())
	}
	ctx := context.Background()
	registered := func() (n int) {
		require.NoError(t, first.db.QueryRowContext(ctx, `SELECT COUNT(*) FROM sinter_workers`).Scan(&n))
		return n
	}
	require.NoError(t, first.reap(ctx))
	assert.Equal(t, 2, registered(), "before its own beat")

	first.cfg.Pulse = first.cfg.Lease // The grace then outlasts the test.
	require.NoError(t, first.renewLease(ctx))
	require.NoError(t, first.reap(ctx))
	assert.Equal(t, 2, registered(), "before the other could beat")

	first.cfg.Pulse = 0
	require.NoError(t, first.reap(ctx))
	assert.Equal(t, 1, registered(), "after the grace")
}

func testAWaiterKeepsItsTurn(t *testing.T, s *site) {
	q := s.open(Server)
	require.NoError(t, q.Join(s.Context()))
	waiting := job("t")
	waiting.Lane = ""
	waiting.Token = "waiting"
	waiting.waiter = q.self.Load()
	defer q.hold(waiting.Token)()
	first, err := q.add(s.Context(), waiting)
	require.NoError(t, err)
	later := s.add(q, job("t"))
	elsewhere := s.add(q, job("u"))
	ready := func() (ids []int64) {
		jobs, err := q.ready(s.Context())
		require.NoError(t, err)
		for _, j := range jobs {
			ids = append(ids, j.ID)
		}
		return ids
	}
	assert.Equal(t, []int64{elsewhere}, ready())
	_, err = q.Abort(s.Context(), first, "enough")
	require.NoError(t, err)
	assert.Equal(t, []int64{later, elsewhere}, ready())
}
