package snapshot

import (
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
	g, ctx := errgroup.WithContext(ctx)
	limiter := budget.NewLimiter(ctx)
	advance := progress.Start(ctx, progress.Any, len(items))
	for i, item := range items {
		ctx, leave, err := limiter.Join(ctx)
		if err != nil {
			// If a call has failed, its error is why the context ended.
			if failed := g.Wait(); failed != nil {
				return failed
			}
			return err
		}
		g.Go(func() (err error) {
			defer leave()
			defer fault.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			defer advance()
			return f(ctx, i, item)
		})
	}
	return g.Wait()
}

// MarkIO tells Each that all the work of the current item is to read or write about so many bytes
// at a location. If the location is remote, the item mostly waits, so Each starts more at once.
func MarkIO(ctx context.Context, location string, bytes int64) {
	if fileio.Remote(location) {
		budget.StepAside(ctx, bytes)
	}
}
