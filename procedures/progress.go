package procedures

import (
	"cmp"
	"context"
	"sync"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage"
)

// An Event reports how far a job has come in its present phase.
type Event struct {
	Table storage.Name
	// Phase is "plan", "write", "sort", "write on Spark", "verify", "commit", "wait for queries" or "clean up".
	Phase string
	Done  int64
	Total int64
}

// Percent returns the part of the phase that is done, from 0 to 100.
func (e Event) Percent() int {
	if e.Total <= 0 {
		return 0
	}
	return int(min(100*e.Done/e.Total, 100))
}

func (e Env) observe(event Event) {
	if e.Observe != nil {
		e.Observe(event)
	}
}

// enter reports the start of a phase, and returns a context through which storage reports its steps.
func (e Env) enter(ctx context.Context, table storage.Name, phase string) context.Context {
	e.observe(Event{Table: table, Phase: phase})
	return progress.With(ctx, func(step string, done, total int64) {
		e.observe(Event{Table: table, Phase: cmp.Or(step, phase), Done: done, Total: total})
	})
}

// A meter reports the progress of a rewrite in input bytes, and holds it to its pace.
// The groups of a run share one, from several goroutines.
type meter struct {
	env      Env
	table    storage.Name
	pace     *budget.Pace
	checksum bool

	mu       sync.Mutex
	total    int64
	written  int64
	verified int64
}

func (m *meter) observe(phase string, done, total int64) {
	m.env.observe(Event{Table: m.table, Phase: phase, Done: done, Total: total})
}

// expect adds input bytes to the total.
func (m *meter) expect(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total += bytes
}

// wrote counts input bytes as the pace allows them, so that a throttled job does not look done while it waits.
func (m *meter) wrote(ctx context.Context, phase string, bytes int64) {
	m.pace.Spend(ctx, bytes, func(part int64) { m.count(phase, part) })
}

// count adds input bytes at once, whatever the pace.
func (m *meter) count(phase string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Repartitioning reads an input more than once.
	m.written = min(m.written+bytes, m.total)
	m.observe(phase, m.written, m.total)
}

// verifying returns a context for writing a group of some bytes. It adds
// the progress of that group's verification to that of the whole run.
func (m *meter) verifying(ctx context.Context, bytes int64) context.Context {
	var counted int64
	return progress.With(ctx, func(phase string, done, total int64) {
		if phase != progress.Verify {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		share := int64(float64(bytes) * float64(done) / float64(total))
		m.verified += share - counted
		counted = share
		// A check of counts is too short to be shown while other groups are written.
		if m.checksum || m.written == m.total {
			m.observe(phase, m.verified, m.total)
		}
	})
}
