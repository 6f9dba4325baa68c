package snapshot

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Each calls f for every item, a few at a time, and returns the first error.
// A call that only waits for an object store can make room for more with MarkIO.
func Each[T any](ctx context.Context, items []T, f func(ctx context.Context, i int, item T) error) error {
	if len(items) == 0 {
		return nil
	}
	limiter := budget.NewLimiter(ctx)
	advance := progress.Start(ctx, progress.Any, len(items))
	run := func(t turn) (err error) {
		defer t.leave()
		defer fault.Recover(&err)
		if err := t.ctx.Err(); err != nil {
			return err
		}
		defer advance()
		return f(t.ctx, t.item, items[t.item])
	}
	if len(items) > 1 {
		return runTurns(ctx, limiter, len(items), run)
	}

	// A single item is not worth a goroutine.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, leave, err := limiter.Join(ctx)
	if err != nil {
		return err
	}
	return run(turn{ctx: ctx, leave: leave})
}

// A turn is a limiter's permission to work on one item.
type turn struct {
	ctx   context.Context
	item  int
	leave func()
}

// runTurns calls run for so many items, as the limiter allows. A goroutine takes one item after
// another, because growing a new one's stack costs about as much as reading a tiny file.
func runTurns(ctx context.Context, limiter *budget.Limiter, items int, run func(turn) error) error {
	g, ctx := errgroup.WithContext(ctx)
	idle := make(chan turn)
	work := func(t turn) error {
		for more := true; more; t, more = <-idle {
			if err := run(t); err != nil {
				return err
			}
		}
		return nil
	}

	var joinErr error
	for i := range items {
		t := turn{item: i}
		t.ctx, t.leave, joinErr = limiter.Join(ctx)
		if joinErr != nil {
			break
		}
		select {
		case idle <- t:
		default:
			g.Go(func() error { return work(t) })
		}
	}
	close(idle)
	// If a call has failed, its error is why the context ended.
	return cmp.Or(g.Wait(), joinErr)
}

// MarkIO tells Each that all the work of the current item is to read or write about so many bytes
// at a location. If the location is remote, the item mostly waits, so Each starts more at once.
func MarkIO(ctx context.Context, location string, bytes int64) {
	if fileio.Remote(location) {
		budget.StepAside(ctx, bytes)
	}
}
