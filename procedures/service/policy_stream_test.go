package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// A stream writes to a table, and keeps a model of its rows.
type stream struct {
	table  *testkit.Table
	random *rand.Rand
	model  map[int64]testkit.Row
	next   int64
	// commits is held by the service while it commits, since iceberg-go does not try again.
	commits *sync.Mutex
}

var streamParts = []string{"a", "b"}

func (s *stream) pick() int64 {
	ids := slices.Sorted(maps.Keys(s.model))
	return ids[s.random.IntN(len(ids))]
}

// change commits an edit of the existing rows, again if a compaction gets in first.
func (s *stream) change(t *testing.T, insert []testkit.Row, edit testkit.Edit) {
	err := storage.ErrConflict
	for errors.Is(err, storage.ErrConflict) {
		err = testkit.Change(testkit.Quick(), s.table.Load(), insert, edit)
	}
	require.NoError(t, err)
}

// step appends a file to each partition, and deletes a row by position and one by key.
func (s *stream) step(t *testing.T) {
	var rows []testkit.Row
	for i := range 20 {
		s.next++
		s.model[s.next] = testkit.Row{testkit.IDField: s.next, testkit.PartField: streamParts[i%2], testkit.ValField: s.random.Int64N(1000)}
		rows = append(rows, s.model[s.next])
	}
	s.change(t, rows, nil)

	id := s.pick()
	s.change(t, nil, testkit.Without(id))
	delete(s.model, id)

	id = s.pick()
	s.commits.Lock()
	defer s.commits.Unlock()
	s.table.DeleteKeys(s.table.DataFileOf(id), id)
	delete(s.model, id)
}

func TestStreamedTablesStayBounded(t *testing.T) {
	const rounds, stepsPerRound, retained = 15, 2, 30
	c := newScene(t)
	c.call("enable_compaction", "*")
	c.call("enable_snapshot_expiration", "*", "older_than_days", 1, "retain_last", retained, "keep_metadata_files", retained)
	var (
		streams []*stream
		commits sync.Mutex
	)
	for _, version := range []int{2, 3} {
		table := c.Create(fmt.Sprint("v", version), version, testkit.ByPart)
		table.Set("commit.retry.num-retries", "50")
		streams = append(streams, &stream{table: table, random: rand.New(rand.NewPCG(6, uint64(version))), model: map[int64]testkit.Row{}, commits: &commits})
	}

	ctx, stop := context.WithCancel(intercept.With(context.Background(), func(op intercept.Op, _ string, do func() error) error {
		if op == intercept.Swap {
			commits.Lock()
			defer commits.Unlock()
		}
		return do()
	}))
	stopped := make(chan error, 1)
	go func() { stopped <- c.s.queue.Work(ctx, func() int { return 2 }, c.s.work) }()
	t.Cleanup(func() {
		stop()
		require.NoError(t, <-stopped)
	})

	for range rounds {
		// The jobs that a check queues race the writers.
		c.advance(time.Minute)
		require.NoError(t, c.s.checkTables(testkit.Quick()))
		for range stepsPerRound {
			for _, s := range streams {
				s.step(t)
			}
		}
		require.Eventually(t, func() bool { return len(c.waiting()) == 0 }, time.Minute, 10*time.Millisecond)
		for _, s := range streams {
			s.requireBounded(t, stepsPerRound, retained)
		}
	}
	require.Empty(t, c.jobs(func(j queue.Job) bool { return j.State != queue.Succeeded }))
	for _, s := range streams {
		s.requireModel(t)
	}
}

// requireBounded allows for what the triggers leave alone, and for two rounds of
// steps: work that just missed one check is done after the next.
func (s *stream) requireBounded(t *testing.T, steps, retained int) {
	const trigger, commitsPerStep, jobs = 3, 3, 4
	dataFiles, deleteFiles := s.table.Files()
	require.LessOrEqual(t, len(dataFiles), len(streamParts)*(trigger+2*steps), "data files")
	require.LessOrEqual(t, len(deleteFiles), len(streamParts)*2*trigger+2*2*steps, "delete files")
	history := retained + 2*(commitsPerStep*steps+jobs)
	require.LessOrEqual(t, len(s.table.Metadata().Snapshots()), history, "snapshots")
	require.LessOrEqual(t, metadataFiles(t, s.table), history, "metadata files")
}

func (s *stream) requireModel(t *testing.T) {
	rows := s.table.Rows()
	require.Len(t, rows, len(s.model))
	for _, row := range rows {
		require.Contains(t, s.model, row.ID())
		require.Subset(t, row, s.model[row.ID()])
	}
	s.table.RequireIDs(slices.Collect(maps.Keys(s.model))...)
	s.table.RequireWhole(true)
}
