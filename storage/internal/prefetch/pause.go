package prefetch

import (
	"iter"
	"sync"
	"time"

	"github.com/sinter/sinter/internal/budget"
)

// A reader loses its place once it has been away for shortAbsence while others wait for memory,
// or for longAbsence in any case.
const (
	shortAbsence = 50 * time.Millisecond
	longAbsence  = 5 * time.Second
)

// Pausable yields what rest does, up to the first error. If the reader stays away with a result,
// it ends the iteration of rest, which frees all that that holds. It starts another when the reader
// is back. So each iteration of rest must go on after the last result that the one before yielded.
//
// That also lets a reader start a second scan while it is in the middle of this one.
func Pausable[T any](memory *budget.Buffers, rest iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		p := &pausable[T]{memory: memory, rest: rest}
		defer p.close()
		for {
			result, ok, err := p.pull()
			if !ok || !yield(result, err) || err != nil {
				return
			}
		}
	}
}

type pausable[T any] struct {
	memory *budget.Buffers
	rest   iter.Seq2[T, error]

	mu    sync.Mutex // held by the reader unless it is away
	next  func() (T, error, bool)
	stop  func()      // nil unless an iteration is under way
	timer *time.Timer // calls check during one
	left  time.Time   // when the reader got its last result
}

// pull returns the next result or error, and reports whether there was one.
func (p *pausable[T]) pull() (result T, ok bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop == nil {
		p.next, p.stop = iter.Pull2(p.rest)
		p.timer = time.AfterFunc(shortAbsence, p.check)
	}
	result, err, ok = p.next()
	p.left = time.Now()
	return result, ok, err
}

// check ends the iteration if the reader has been away for too long, and otherwise looks again later.
func (p *pausable[T]) check() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop == nil {
		return
	}
	away := time.Since(p.left)
	if away >= longAbsence || (away >= shortAbsence && p.memory.Wanted()) {
		p.endLocked()
		return
	}
	p.timer.Reset(shortAbsence - away%shortAbsence)
}

func (p *pausable[T]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		p.endLocked()
	}
}

func (p *pausable[T]) endLocked() {
	p.timer.Stop()
	p.stop()
	p.next = nil
	p.stop = nil
}
