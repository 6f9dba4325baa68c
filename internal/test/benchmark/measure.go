package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// A result is how the engines did on one workload.
type result struct {
	workload
	before  fileSet // the input's files
	rows    string  // the count and hash of the input's rows, if Spark is there to check them
	entries []*entry
	reads   []readTime
}

// An entry is how one engine did.
type entry struct {
	name    string
	samples []sample
	output  fileSet
	problem error // set if the engine failed, or its output is wrong
}

func (e *entry) wall() float64 { return median(e.samples, sample.wallSeconds) }
func (e *entry) cpu() float64  { return median(e.samples, sample.cpuSeconds) }
func (e *entry) peak() float64 { return median(e.samples, sample.peakMiB) }

// done reports whether the engine took part, and did the job correctly.
func (e *entry) done() bool { return e.problem == nil && len(e.samples) > 0 }

// highest returns a measure of the engine's worst run.
func (e *entry) highest(of func(sample) float64) float64 {
	var most float64
	for _, s := range e.samples {
		most = max(most, of(s))
	}
	return most
}

// describeProblem returns the engine's problem in a workload or case, as one line.
func (e *entry) describeProblem(in string) string {
	oneLine := strings.Join(strings.Fields(e.problem.Error()), " ")
	return fmt.Sprintf("`%s`, %s: %.300s", in, e.name, oneLine)
}

// valid returns an engine's entry, or nil unless it did the job correctly.
func (r *result) valid(name string) *entry {
	for _, e := range r.entries {
		if e.name == name && e.done() {
			return e
		}
	}
	return nil
}

// speedup returns how many times as fast as Spark an engine was, if both did the job.
func (r *result) speedup(name string) (float64, bool) {
	spark := r.valid(sparkName)
	e := r.valid(name)
	if spark == nil || e == nil {
		return 0, false
	}
	return spark.wall() / e.wall(), true
}

// isRival reports whether an engine is there only for comparison, so that its failure is not ours.
func isRival(name string) bool { return name != sparkName && name != sinterName }

// farBehind reports whether a rival is so much slower than Sinter that more runs could not change its place.
func (r *result) farBehind(e *entry) bool {
	sinter := r.valid(sinterName)
	if !isRival(e.name) || len(e.samples) == 0 || sinter == nil {
		return false
	}
	return e.wall() > 2*sinter.wall()
}

// measureAll runs workloads. It saves the report after each, so that a late failure loses little.
// A missed target or a rival's problem is not an error, but a problem of Sinter or Spark is.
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

// measure runs one workload. The engines take turns, so that a machine whose speed drifts slows them alike.
func (b *bench) measure(ctx context.Context, r *result) (err error) {
	start, release, err := b.lockInput(ctx, r.input)
	if err != nil {
		return err
	}
	defer func() {
		restoreErr := start.Restore(context.WithoutCancel(ctx))
		removeErr := os.RemoveAll(b.outputs())
		err = errors.Join(err, restoreErr, removeErr, release())
	}()
	if err := b.inspectInput(ctx, r, start); err != nil {
		return err
	}

	var runners []*runner
	defer func() {
		for _, c := range runners {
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
		runners = append(runners, c)
		r.entries = append(r.entries, &entry{name: engine.name})
	}

	for range b.runs {
		for i, e := range r.entries {
			if e.problem != nil || r.farBehind(e) {
				continue
			}
			if err := b.timeRun(ctx, r, e, runners[i], start); err != nil {
				return err
			}
		}
	}
	return b.timeReads(ctx, r)
}

// inspectInput restores the input, and records its files and rows for the later checks.
func (b *bench) inspectInput(ctx context.Context, r *result, start *peers.Checkpoint) error {
	if err := start.Restore(ctx); err != nil {
		return err
	}
	before, err := b.files(ctx, r.workload)
	if err != nil {
		return err
	}
	r.before = before
	if !b.has(sparkName) {
		return nil
	}

	if err := b.startSpark(ctx); err != nil {
		return err
	}
	r.rows, err = b.hashValues(ctx, icebergRows(r.input.table), r.input.hashed)
	return err
}

// statementTimeout is how long one statement may take, for each unit of scale.
const statementTimeout = 10 * time.Minute

// timeRun times one run of a statement, and checks the output if it is the engine's first.
// A failure of the engine is recorded in e. Only a failure of the benchmark itself is returned.
func (b *bench) timeRun(ctx context.Context, r *result, e *entry, c *runner, start *peers.Checkpoint) error {
	if err := start.Restore(ctx); err != nil {
		return err
	}
	if c.reset != nil {
		if err := c.reset(); err != nil {
			return err
		}
	}
	if err := b.waitUntilQuiet(); err != nil {
		return err
	}

	limited, cancel := context.WithTimeout(ctx, time.Duration(max(1, b.scale)*float64(statementTimeout)))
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

	e.output, err = c.output(ctx)
	if err != nil {
		return err
	}
	e.problem = b.check(ctx, r, c.rows, e.output)
	if e.problem != nil {
		log.Printf("%s: %s: %v", r.name, e.name, e.problem)
		return ctx.Err()
	}
	if !r.job.rewrites() {
		return nil
	}
	e.output, err = e.output.linkInto(filepath.Join(b.outputs(), e.name))
	return err
}

// outputs returns the folder that keeps each engine's files until DuckDB has read them.
func (b *bench) outputs() string { return filepath.Join(b.scratch, "outputs") }
