package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"
)

// runStatement times the task's statement in the warm Spark, or in a Sinter that has just started.
func runStatement(ctx context.Context, a *attempt) (err error) {
	if err := a.waitUntilQuiet(); err != nil {
		return err
	}
	if !a.inSpark {
		return a.withTimedServer(ctx, nil, a.timeStatement)
	}
	a.sample, err = timed(a.spark.PID(), func() error {
		answer, err := a.spark.Query(ctx, a.text())
		a.answer = answer.Rows
		return err
	})
	return err
}

func (a *attempt) timeStatement(ctx context.Context, s server) (err error) {
	a.takeRequests() // This forgets those of the server's start.
	a.sample, err = timed(s.PID(), func() (err error) {
		a.answer, err = fetch(ctx, s.db, a.text())
		return err
	})
	a.takeRequests()
	return err
}

// takeRequests records the requests to the store since it was last called.
func (a *attempt) takeRequests() {
	if a.proxy != nil {
		a.requests = a.proxy.Requests()
	}
}

// insertOneRow times the least that a commit can do.
func insertOneRow(ctx context.Context, a *attempt) error {
	a.sql = fmt.Sprintf("INSERT INTO $t VALUES (0, %d)", a.rows.count)
	a.rows = a.rows.plus(1)
	return runStatement(ctx, a)
}

// serveOnce times the service on a table that it has never seen.
func serveOnce(ctx context.Context, a *attempt) error {
	enable := "CALL enable_compaction('" + a.table.name() + "')"
	if err := a.runSQL(ctx, enable, append(a.place.Flags(), "--state", a.state)...); err != nil {
		return err
	}
	return a.timeService(ctx)
}

// serveTwice lets the service finish with a table, and times it after more small files and a restart.
func serveTwice(ctx context.Context, a *attempt) error {
	if err := serveOnce(ctx, a); err != nil {
		return err
	}
	for range smallFileCount {
		if err := a.appendSmallFile(ctx); err != nil {
			return err
		}
	}
	return a.timeService(ctx)
}

// timeService measures a server from its start until a check finds nothing more to do.
func (a *attempt) timeService(ctx context.Context) error {
	const interval = 250 * time.Millisecond
	if err := a.waitUntilQuiet(); err != nil {
		return err
	}
	a.takeRequests()
	began := time.Now()
	flags := []string{"--check-interval", interval.String()}
	return a.withTimedServer(ctx, flags, func(ctx context.Context, s server) (err error) {
		if _, err := waitUntilIdle(ctx, s.db, interval/2, 0); err != nil {
			return err
		}
		a.sample, err = sinceStart(s.PID(), began)
		a.takeRequests()
		return err
	})
}

func (a *attempt) appendSmallFile(ctx context.Context) error {
	if err := a.java.append(ctx, a.table.name(), a.rows.count); err != nil {
		return err
	}
	a.rows = a.rows.plus(smallFileRows)
	return nil
}

// writerCounts say how the writer beside a statement fared.
type writerCounts struct {
	commits  int
	failures int
	paced    int           // the commits after the warm-up
	time     time.Duration // that those took, with the pauses between them
}

func (c *writerCounts) add(other writerCounts) {
	c.commits += other.commits
	c.failures += other.failures
	c.paced += other.paced
	c.time += other.time
}

// runBesideWriter times the task's statement while Java commits a file at intervals.
func runBesideWriter(ctx context.Context, a *attempt, interval time.Duration) error {
	const (
		warmUps  = 10 // A JVM's first commits are too slow to keep the pace.
		margin   = time.Second
		patience = time.Minute
	)
	for range warmUps {
		if err := a.appendSmallFile(ctx); err != nil {
			return err
		}
		a.writer.commits++
	}
	if err := a.waitUntilQuiet(); err != nil {
		return err
	}

	return a.withTimedServer(ctx, nil, func(serving context.Context, s server) error {
		stop := a.startWriter(ctx, interval)
		defer stop()
		// A statement that always began just after a commit would have an easier race.
		time.Sleep(margin + rand.N(interval))

		limited, cancel := context.WithTimeout(serving, patience)
		defer cancel()
		err := a.timeStatement(limited, s)
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("it did not land within %v", patience)
		}
		time.Sleep(margin) // The writer's next commit must get past the compaction too.
		return err
	})
}

// startWriter commits a file at intervals until stop is called. Meanwhile it owns a.rows and a.writer.
func (a *attempt) startWriter(ctx context.Context, interval time.Duration) (stop func()) {
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		began := time.Now()
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			if err := a.appendSmallFile(ctx); err != nil {
				log.Printf("the writer failed: %v", err)
				a.writer.failures++
				continue
			}
			a.writer.commits++
			a.writer.paced++
			a.writer.time = time.Since(began)
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
