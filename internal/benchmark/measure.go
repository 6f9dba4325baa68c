package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sinter/sinter/internal/peers"
)

type bench struct {
	warehouse peers.Warehouse
	spark     *peers.Spark
	sinter    *peers.Sinter
	runs      int
}

// A contender is a running process that executes statements.
type contender struct {
	name string
	pid  int
	exec func(ctx context.Context, sql string) error
}

// contenders lists the baseline first.
func (b bench) contenders() []contender {
	return []contender{
		{"Spark", b.spark.PID(), b.exec},
		{"Sinter", b.sinter.PID(), func(ctx context.Context, sql string) error {
			_, err := b.sinter.Query(ctx, sql)
			return err
		}},
	}
}

func (b bench) exec(ctx context.Context, sql string) error {
	_, err := b.spark.Query(ctx, sql)
	return err
}

// A state is what Spark finds in a table.
type state struct {
	files, bytes int64
	rows         string // their count and a hash that ignores their order
}

// A sample is one timed statement.
type sample struct {
	wall, cpu time.Duration
	output    state
}

type result struct {
	workload   string
	input      state
	contenders []string
	samples    map[string][]sample
}

// measure has the contenders take turns, so that a drifting machine slows them alike.
func (b bench) measure(ctx context.Context, w workload) (result, error) {
	table := "db." + strings.ReplaceAll(w.name, "-", "_")
	r := result{workload: w.name, samples: map[string][]sample{}}
	start, err := b.load(ctx, w, table)
	if err != nil {
		return r, err
	}
	if r.input, err = b.inspect(ctx, table); err != nil {
		return r, err
	}
	for run := range b.runs + 1 {
		for _, c := range b.contenders() {
			s, err := b.sample(ctx, c, w.statement, table, start)
			if err != nil {
				return r, err
			}
			if s.output.rows != r.input.rows {
				return r, fmt.Errorf("%s changed the rows from %s to %s", c.name, r.input.rows, s.output.rows)
			}
			log.Printf("%s: run %d of %s took %.2f s", w.name, run, c.name, s.wall.Seconds())
			if run == 0 { // the warm-up
				r.contenders = append(r.contenders, c.name)
			} else {
				r.samples[c.name] = append(r.samples[c.name], s)
			}
		}
	}
	return r, nil
}

func (b bench) load(ctx context.Context, w workload, table string) (*peers.Checkpoint, error) {
	log.Printf("%s: Spark writes the table", w.name)
	for _, sql := range w.load {
		if err := b.exec(ctx, strings.ReplaceAll(sql, "$t", table)); err != nil {
			return nil, err
		}
	}
	return b.warehouse.Checkpoint(ctx, table)
}

func (b bench) sample(ctx context.Context, c contender, sql, table string, start *peers.Checkpoint) (s sample, err error) {
	if err := start.Restore(ctx); err != nil {
		return s, err
	}
	syscall.Sync() // Nobody waits for the other's unwritten pages.
	cpuBefore, err := cpuTime(c.pid)
	if err != nil {
		return s, err
	}
	began := time.Now()
	if err := c.exec(ctx, strings.ReplaceAll(sql, "$t", table)); err != nil {
		return s, err
	}
	s.wall = time.Since(began)
	if s.cpu, err = cpuTime(c.pid); err != nil {
		return s, err
	}
	s.cpu -= cpuBefore
	s.output, err = b.inspect(ctx, table)
	return s, err
}

func (b bench) inspect(ctx context.Context, table string) (state, error) {
	r, err := b.spark.Query(ctx, fmt.Sprintf(`SELECT * FROM
		(SELECT count(*), sum(file_size_in_bytes) FROM %[1]s.data_files),
		(SELECT concat(count(*), '/', sum(CAST(xxhash64(*) AS decimal(38)))) FROM %[1]s)`, table))
	if err != nil {
		return state{}, err
	}
	var s state
	_, err = fmt.Sscan(strings.Join(r.Rows[0], " "), &s.files, &s.bytes, &s.rows)
	return s, err
}

// cpuTime returns the user and system time of a process so far. It needs Linux.
func cpuTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// proc(5): the name ends at the last parenthesis, and the times are 11 fields on, in ticks of 10 ms.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system int64
	if _, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system); err != nil {
		return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
	}
	return time.Duration(user+system) * 10 * time.Millisecond, nil
}
