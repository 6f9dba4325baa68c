package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// A result is how the engines did on one workload.
type result struct {
	workload
	before  fileSet
	rows    string // the input's, if Spark is there to check them
	entries []*entry
	reads   []readTime
}

// An entry is how one engine did.
type entry struct {
	name    string
	samples []sample
	output  fileSet
	problem error // it failed, or its output is wrong
}

func (e *entry) wall() float64 { return median(e.samples, sample.wallSeconds) }
func (e *entry) peak() float64 { return median(e.samples, sample.peakMiB) }

// valid returns an engine's entry, or nil unless it did the job rightly.
func (r *result) valid(name string) *entry {
	for _, e := range r.entries {
		if e.name == name && e.problem == nil && len(e.samples) > 0 {
			return e
		}
	}
	return nil
}

// speedup is how many times as fast as Spark an engine was.
func (r *result) speedup(name string) (_ float64, ok bool) {
	spark := r.valid(sparkName)
	e := r.valid(name)
	if spark == nil || e == nil {
		return 0, false
	}
	return spark.wall() / e.wall(), true
}

func isRival(name string) bool { return name != sparkName && name != sinterName }

// farBehind says that more runs could not change a rival's place.
func (r *result) farBehind(e *entry) bool {
	sinter := r.valid(sinterName)
	return isRival(e.name) && len(e.samples) > 0 && sinter != nil && e.wall() > 2*sinter.wall()
}

// measureAll saves the report after each workload, so that a late failure loses little.
// A missed target or a rival's problem is no error, but a problem of Sinter or Spark is.
func (b *bench) measureAll(ctx context.Context, chosen []workload) error {
	rep := report{options: b.options, machine: describeMachine()}
	defer func() {
		if len(rep.results) > 0 {
			fmt.Println(rep.markdown())
		}
	}()
	var problems []error
	for _, w := range chosen {
		r := &result{workload: w}
		if err := b.measure(ctx, r); err != nil {
			return fmt.Errorf("workload %s: %w", w.name, err)
		}
		for _, e := range r.entries {
			if e.problem != nil && !isRival(e.name) {
				problems = append(problems, fmt.Errorf("workload %s: %s: %w", w.name, e.name, e.problem))
			}
		}
		rep.results = append(rep.results, r)
		if err := rep.save(); err != nil {
			return err
		}
	}
	return errors.Join(problems...)
}

// measure has the contenders take turns, so that a drifting machine slows them alike.
func (b *bench) measure(ctx context.Context, r *result) (err error) {
	start, release, err := b.take(ctx, r.input)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, start.Restore(context.WithoutCancel(ctx)), os.RemoveAll(b.outputs()), release())
	}()
	if err := b.inspectInput(ctx, r, start); err != nil {
		return err
	}
	var contenders []*contender
	defer func() {
		for _, c := range contenders {
			err = errors.Join(err, c.close())
		}
	}()
	for _, engine := range b.engines {
		if !engine.can(r.workload) {
			continue
		}
		c, err := engine.start(ctx, b, r)
		if err != nil {
			return fmt.Errorf("start %s: %w", engine.name, err)
		}
		contenders = append(contenders, c)
		r.entries = append(r.entries, &entry{name: engine.name})
	}
	for range b.runs {
		for i, e := range r.entries {
			if e.problem != nil || r.farBehind(e) {
				continue
			}
			if err := b.turn(ctx, r, e, contenders[i], start); err != nil {
				return err
			}
		}
	}
	return b.timeReads(ctx, r)
}

func (b *bench) inspectInput(ctx context.Context, r *result, start *peers.Checkpoint) (err error) {
	if err := start.Restore(ctx); err != nil {
		return err
	}
	if r.before, err = b.files(ctx, r.workload); err != nil || !b.has(sparkName) {
		return err
	}
	if err := b.startSpark(ctx); err != nil {
		return err
	}
	r.rows, err = b.hashRows(ctx, icebergRows(r.input.table))
	return err
}

// patience is how long one statement may take, for each unit of scale.
const patience = 10 * time.Minute

// turn times one statement, and checks the output of a contender's first.
func (b *bench) turn(ctx context.Context, r *result, e *entry, c *contender, start *peers.Checkpoint) error {
	if err := start.Restore(ctx); err != nil {
		return err
	}
	if c.reset != nil {
		if err := c.reset(); err != nil {
			return err
		}
	}
	if err := b.settle(); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(max(1, b.scale)*float64(patience)))
	defer cancel()
	s, err := timed(c.pid, func() error { return c.run(limited) })
	if err != nil {
		e.problem = fmt.Errorf("failed: %w", err)
		log.Printf("%s: %s %v", r.name, e.name, e.problem)
		return ctx.Err()
	}
	log.Printf("%s: %s took %.2f s", r.name, e.name, s.wall.Seconds())
	e.samples = append(e.samples, s)
	if len(e.samples) > 1 {
		return nil
	}
	if e.output, err = c.output(ctx); err != nil {
		return err
	}
	e.problem = b.check(ctx, r, c.rows, e.output)
	if e.problem != nil {
		log.Printf("%s: %s: %v", r.name, e.name, e.problem)
		return ctx.Err()
	}
	if r.job.rewrites() {
		e.output, err = e.output.linkInto(filepath.Join(b.outputs(), e.name))
	}
	return err
}

// outputs is the folder that keeps each engine's files until DuckDB has read them.
func (b *bench) outputs() string { return filepath.Join(b.scratch, "outputs") }
