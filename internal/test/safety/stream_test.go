package safety

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/storage"
)

// A stream deletes one row by position every 100 ms, through the rival. On a machine
// so slow that it would commit without a pause, it rests twice as long as it has worked.
type stream struct {
	tbl *testkit.Table
	// landed takes the time at which a delete began, once it has committed, if
	// someone is waiting.
	landed  chan time.Time
	deleted map[int64]bool
}

func (s *stream) run(ctx context.Context, rows int64) error {
	defer close(s.landed)
	const period = 100 * time.Millisecond
	pause := period
	// The stride is prime to the number of rows, so it visits each once.
	for id := int64(0); ; id = (id + 7919) % rows {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		began := time.Now()
		err := storage.ErrConflict
		for errors.Is(err, storage.ErrConflict) {
			var loaded *storage.Table
			if loaded, err = s.tbl.Rival.Table(testkit.Quick(), s.tbl.Name); err == nil {
				err = testkit.Change(testkit.Quick(), loaded, nil, testkit.Without(id))
			}
		}
		if err != nil {
			return err
		}
		took := time.Since(began)
		s.deleted[id] = true
		pause = max(period-took, 2*took)
		select {
		case s.landed <- began:
		default:
		}
	}
}

// awaitDelete returns when a delete has both begun and committed since the call.
func (s *stream) awaitDelete() {
	now := time.Now()
	for began := range s.landed {
		if began.After(now) {
			return
		}
	}
}

func TestFiftyCompactionsBeatAStreamOfDeletes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		t.Parallel()
		const rows = 4000
		tbl := testkit.New(t).Create("t", version)
		tbl.Set("write.metadata.delete-after-commit.enabled", "true")
		for from := int64(0); from < rows; from += rows / 4 {
			tbl.Insert("a", span(from, from+rows/4-1)...)
		}
		s := &stream{tbl: tbl, landed: make(chan time.Time), deleted: map[int64]bool{}}
		ctx, stop := context.WithCancel(t.Context())
		var (
			wg        sync.WaitGroup
			streamErr error
		)
		wg.Go(func() { streamErr = s.run(ctx, rows) })
		defer wg.Wait()
		defer stop()

		s.awaitDelete()
		for i := range 50 {
			// A small rewrite would slip between two deletes, so its first output waits for one.
			var wait sync.Once
			slow := testkit.Before(intercept.Create, func(string) error {
				wait.Do(s.awaitDelete)
				return nil
			})
			r, err := []planner{binpack, tier("major"), tier("full")}[i%3].run(slow, tbl)
			require.NoError(t, err)
			require.Empty(t, r.Warnings)
			require.True(t, strings.HasPrefix(r.Message, "Replaced") && strings.Contains(r.Message, "carried over"), r.Message)
		}
		stop()
		wg.Wait()
		require.NoError(t, streamErr)

		var want []int64
		for id := range int64(rows) {
			if !s.deleted[id] {
				want = append(want, id)
			}
		}
		require.Equal(t, want, testkit.IDs(tbl.Rows()))
		require.Empty(t, tbl.Strays())
	})
}
