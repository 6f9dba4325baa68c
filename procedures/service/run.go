package service

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// Run checks tables and runs queued jobs until ctx ends. Jobs that are under way
// then go back to the queue. It may be called once, by a Server or a Compactor.
func (s *Service) Run(ctx context.Context) error {
	if s.cfg.Role == Client {
		return fault.Errorf(fault.ErrInvalid, "a client does not run the service; open it as a server or a compactor")
	}
	known, err := s.tuning(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}

	// While the state database is out of reach, the last known settings hold.
	var last atomic.Pointer[tuning]
	last.Store(&known)
	current := func() tuning {
		if t, err := s.tuning(ctx); err == nil {
			last.Store(&t)
		}
		return *last.Load()
	}
	slots := func() int { return current().parallel }

	g, running := errgroup.WithContext(procedures.AsRoot(ctx))
	g.Go(func() error { return s.queue.Work(running, slots, s.work) })
	g.Go(func() error { return s.keepChecking(running, current) })
	if s.cfg.Role == Server {
		g.Go(func() error {
			s.sharePins(running)
			return nil
		})
	}
	return unlessStopped(ctx, g.Wait())
}

// unlessStopped returns err, or nil if ctx has ended.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being told to stop is no failure.
	}
	return err
}

// keepChecking checks the tables at each interval, for as long as this process is the leader.
func (s *Service) keepChecking(ctx context.Context, current func() tuning) error {
	// No wait is longer than this, so that a new interval or the leader's death is noticed.
	const maxWait = time.Second
	if err := s.queue.Join(ctx); err != nil {
		return err
	}

	var lastCheck time.Time
	for {
		t := current()
		untilDue := t.checkInterval - time.Since(lastCheck)
		var wait time.Duration
		switch {
		case untilDue > 0:
			wait = min(untilDue, maxWait)
		case !s.leads(ctx, t.lane()):
			wait = maxWait
		default:
			if err := s.checkSafely(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("checking the tables failed", "error", err)
			}
			lastCheck = time.Now()
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return unlessStopped(ctx, err)
		}
	}
}

// leads reports whether this process is known to be the one that checks tables.
func (s *Service) leads(ctx context.Context, lane queue.Role) bool {
	leads, err := s.queue.Leads(ctx, lane)
	return err == nil && leads
}

// checkSafely is checkTables with a panic turned into an error.
func (s *Service) checkSafely(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	return s.checkTables(ctx)
}

// lane is the role that checks tables and runs automatic jobs.
func (t tuning) lane() queue.Role {
	if t.useCompactors {
		return queue.Compactor
	}
	return queue.Server
}
