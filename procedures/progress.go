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
	Phase       string
	Done, Total int64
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

// enter reports the start of a phase, and returns the context of its steps.
func (e Env) enter(ctx context.Context, table storage.Name, phase string) context.Context {
	e.observe(Event{Table: table, Phase: phase})
	return progress.With(ctx, func(step string, done, total int64) {
		e.observe(Event{Table: table, Phase: cmp.Or(step, phase), Done: done, Total: total})
	})
}

// A meter follows the groups of a rewrite by their input bytes, and holds them to its pace.
type meter struct {
	observe  func(phase string, done, total int64)
	pace     *budget.Pace
	checksum bool

	mu                       sync.Mutex
	written, verified, total int64
}

// wrote counts input bytes as the pace allows them, so that a throttled job does not look done while it waits.
func (m *meter) wrote(ctx context.Context, phase string, bytes int64) {
	m.pace.Spend(ctx, bytes, func(part int64) { m.count(phase, part) })
}

func (m *meter) count(phase string, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Repartitioning reads an input more than once.
	m.written = min(m.written+bytes, m.total)
	m.observe(phase, m.written, m.total)
}

// verifying returns the context of a group, which reports its verification.
func (m *meter) verifying(ctx context.Context, bytes int64) context.Context {
	var counted int64
	return progress.With(ctx, func(phase string, done, total int64) {
		if phase != progress.Verify {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		share := int64(float64(bytes) * float64(done) / float64(total))
		m.verified = m.verified + share - counted
		counted = share
		// A check of counts is too short to be shown while other groups are written.
		if m.checksum || m.written == m.total {
			m.observe(phase, m.verified, m.total)
		}
	})
}
