package service

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
)

// Run checks tables and works the queue until ctx ends. Jobs that are under way
// then go back to the queue. It may be called once, by a Server or a Compactor.
func (s *Service) Run(ctx context.Context) error {
	if s.cfg.Role == Client {
		return fault.Errorf(fault.ErrInvalid, "a client does not run the service; open it as a server or a compactor")
	}
	known, err := s.tuning(ctx)
	if err != nil {
		return ignoreEnd(ctx, err)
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
	g, running := errgroup.WithContext(procedures.AsRoot(ctx))
	g.Go(func() error { return s.queue.Work(running, func() int { return current().parallel }, s.work) })
	g.Go(func() error { return s.keepChecking(running, current) })
	if s.cfg.Role == Server {
		g.Go(func() error {
			s.sharePins(running)
			return nil
		})
	}
	return ignoreEnd(ctx, g.Wait())
}

func ignoreEnd(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being told to stop is no failure.
	}
	return err
}

// keepChecking checks the tables whenever that is due, and is this process's turn.
func (s *Service) keepChecking(ctx context.Context, current func() tuning) error {
	if err := s.queue.Join(ctx); err != nil {
		return err
	}
	var last time.Time
	for {
		t := current()
		wait := time.Second // so that a new interval, or the leader's death, is noticed
		if due := t.checkInterval - time.Since(last); due > 0 {
			wait = min(wait, due)
		} else if leads, err := s.queue.Leads(ctx, t.lane()); leads && err == nil {
			if err := s.checkSafely(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("checking the tables failed", "error", err)
			}
			last = time.Now()
			wait = 0
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) checkSafely(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	return s.Check(ctx)
}

// lane is the role that checks tables and runs automatic jobs.
func (t tuning) lane() queue.Role {
	if t.useCompactors {
		return queue.Compactor
	}
	return queue.Server
}
