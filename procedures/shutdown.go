package procedures

import (
	"context"
	"errors"
	"time"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
)

// ErrShutdown is the cause with which a program cancels its context when it is told to stop.
// A tier then commits the groups that it has finished. After any other cause it commits no more.
var ErrShutdown = fault.ErrShutdown

// shutdownGrace is how long a commit may go on after a shutdown has begun.
// It is well within the 30 seconds that Kubernetes gives a process to stop.
const shutdownGrace = 15 * time.Second

func isShutdown(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrShutdown) }

// outlastShutdown returns a context that ends with ctx, except that it outlasts a shutdown by shutdownGrace.
func outlastShutdown(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if isShutdown(ctx) {
			_ = retry.Sleep(lasting, shutdownGrace) // It fails only if the work has ended first.
		}
		cancel(context.Cause(ctx))
	})
	return lasting, func() {
		stop()
		cancel(nil)
	}
}
