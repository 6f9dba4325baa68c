package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// A costResult is how Spark and Sinter did in one case. An engine that took no part has no samples and no problem.
type costResult struct {
	costCase
	spark    entry
	sinter   entry
	writer   writerCounts    // of all runs together
	requests []peers.Request // of Sinter's last run
}

// An attempt is one engine's run of a case.
type attempt struct {
	*site
	costTask
	inSpark bool
	state   string // the folder of Sinter's state, which is new for each attempt

	sample   sample
	answer   [][]string
	rows     tally // what the table must hold by now
	after    census
	writer   writerCounts
	requests []peers.Request
}

// measureCosts runs cases. It saves the report after each table, so that a late failure loses little.
// A missed target is not an error, but a task that an engine did not do is.
func (b *bench) measureCosts(ctx context.Context, cases []costCase) error {
	rep := costReport{options: b.options, machine: describeMachine()}
	defer func() { fmt.Println(rep.markdown()) }()

	for len(cases) > 0 {
		table := cases[0].table
		err := b.withSite(ctx, table, func(s *site) error {
			for ; len(cases) > 0 && cases[0].table == table; cases = cases[1:] {
				r, err := s.measureCase(ctx, cases[0])
				if err != nil {
					return fmt.Errorf("%s: %w", cases[0].fullName(), err)
				}
				rep.results = append(rep.results, r)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if err := rep.save(); err != nil {
			return err
		}
	}
	if problems := rep.problems(); len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func (o options) comparesWithSpark(c costCase) bool { return o.has(sparkName) && c.speedup > 0 }

// measureCase has the engines take turns, so that a machine whose speed drifts slows them alike.
func (s *site) measureCase(ctx context.Context, c costCase) (*costResult, error) {
	r := &costResult{costCase: c, spark: entry{name: sparkName}, sinter: entry{name: sinterName}}
	var entries []*entry
	if s.comparesWithSpark(c) {
		if err := s.warmUpSpark(ctx, c); err != nil {
			return nil, err
		}
		entries = append(entries, &r.spark)
	}
	if s.has(sinterName) {
		entries = append(entries, &r.sinter)
	}

	runs := s.runs
	if s.table.onS3 {
		runs = 1 // Requests are counted, and not timed.
	}
	for range runs {
		for _, e := range entries {
			if e.problem != nil {
				continue
			}
			a := &attempt{site: s, costTask: c.costTask, inSpark: e.name == sparkName}
			problem, err := a.try(ctx)
			if err != nil {
				return nil, err
			}
			r.record(e, a, problem)
		}
	}
	return r, nil
}

func (r *costResult) record(e *entry, a *attempt, problem error) {
	r.writer.add(a.writer)
	r.requests = a.requests
	e.problem = problem
	if problem != nil {
		log.Printf("%s: %s: %v", r.fullName(), e.name, problem)
		return
	}
	e.samples = append(e.samples, a.sample)
	log.Printf("%s: %s took %.2f s, %.2f s of CPU and %.0f MiB",
		r.fullName(), e.name, a.sample.wallSeconds(), a.sample.cpuSeconds(), a.sample.peakMiB())
}

// warmUpSpark repeats a task that is new to Spark. A short one needs several runs until the JVM has compiled it.
func (s *site) warmUpSpark(ctx context.Context, c costCase) error {
	const (
		mostRuns = 10
		enough   = 10 * time.Second
	)
	if err := s.startSpark(ctx); err != nil {
		return err
	}
	if s.warmTasks[c.name] {
		return nil
	}
	s.warmTasks[c.name] = true

	began := time.Now()
	for run := 0; run < mostRuns && time.Since(began) < enough; run++ {
		a := &attempt{site: s, costTask: c.costTask, inSpark: true}
		if _, err := s.spark.Query(ctx, a.text()); err != nil {
			return err
		}
		if err := s.restore(ctx); err != nil {
			return err
		}
	}
	return nil
}

// try runs the task, checks the result, and puts the table back. The problem is the engine's
// failure, and the error is the benchmark's own.
func (a *attempt) try(ctx context.Context) (problem, err error) {
	a.rows = a.table.kind.rows(a.size)
	a.state, err = os.MkdirTemp(a.scratch, "state-")
	if err != nil {
		return nil, err
	}

	limited, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	problem = a.run(limited, a)
	if problem == nil {
		problem = a.verify(limited)
	}
	if problem == nil && a.after == a.before {
		return nil, nil
	}
	return problem, errors.Join(ctx.Err(), a.restore(context.WithoutCancel(ctx)))
}

// verify checks that the task was done, and that a table that has changed has the right rows.
func (a *attempt) verify(ctx context.Context) (err error) {
	a.after, err = a.java.describe(ctx, a.table.name())
	if err != nil {
		return fmt.Errorf("its table cannot be read by Java: %w", err)
	}
	if err := a.check(a); err != nil {
		return err
	}
	if a.after == a.before {
		return nil
	}

	rows, err := a.readRows(ctx)
	if err != nil {
		return fmt.Errorf("its rows cannot be read: %w", err)
	}
	return a.rows.check(rows)
}

// readRows tallies the table. Spark does so if it is running and has few files to open, and otherwise Sinter.
func (a *attempt) readRows(ctx context.Context) (rows [][]string, err error) {
	query := a.table.kind.query(a.table.name())
	if a.spark != nil && a.table.kind == manyFiles && !a.table.onS3 {
		answer, err := a.spark.Query(ctx, query)
		return answer.Rows, err
	}
	err = a.withServer(ctx, nil, func(ctx context.Context, s server) error {
		rows, err = fetch(ctx, s.db, query)
		return err
	})
	return rows, err
}

// text returns the task's statement.
func (a *attempt) text() string {
	if a.sql == "" {
		return a.table.kind.query(a.table.name())
	}
	return strings.ReplaceAll(a.sql, "$t", a.table.name())
}
