// Package progress lets the steps of a job say how far they have come. As with
// net/http/httptrace, the listener travels in the job's context.
package progress

import (
	"context"
	"sync"
)

// The phases of a job. A step that serves several of them reports Any.
const (
	Any     = ""
	Plan    = "plan"
	Write   = "write"
	Sort    = "sort"
	Verify  = "verify"
	Commit  = "commit"
	Wait    = "wait for queries"
	CleanUp = "clean up"
)

// A Listener is told of a step's progress. Steps may run side by side.
type Listener func(phase string, done, total int64)

type key struct{}

// With returns a context whose steps report to l, which may be nil, and to no earlier listener.
func With(ctx context.Context, l Listener) context.Context {
	return context.WithValue(ctx, key{}, l)
}

// Start reports that a step of so many items has begun. The function that it
// returns counts one as done, and is safe for concurrent use.
func Start(ctx context.Context, phase string, items int) (advance func()) {
	listen, _ := ctx.Value(key{}).(Listener)
	if listen == nil || items == 0 {
		return func() {}
	}

	var (
		mu    sync.Mutex
		done  int64
		total = int64(items)
	)
	listen(phase, 0, total)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		// The listener hears only of each whole percent.
		if 100*done/total > 100*(done-1)/total {
			listen(phase, done, total)
		}
	}
}
