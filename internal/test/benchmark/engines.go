package main

import (
	"context"
	"strings"
)

const (
	sparkName     = "Spark"
	sinterName    = "Sinter"
	icebergGoName = "iceberg-go"
	duckName      = "DuckDB"
)

// An engine is a program that can do some of the workloads.
type engine struct {
	name  string
	can   func(workload) bool
	start func(context.Context, *bench, *result) (*runner, error)
}

// engines take their turns in this order.
var engines = []engine{
	{sparkName, canAll, startSpark},
	{sinterName, canAll, startSinter},
	{icebergGoName, icebergGoCan, startIcebergGo},
	{duckName, duckCanCopy, startCopy},
}

func canAll(workload) bool { return true }

// A runner is an engine's process, ready to run one workload.
type runner struct {
	pid    int
	reset  func() error                // undoes what restoring the table does not; may be nil
	run    func(context.Context) error // the part that is timed
	output func(context.Context) (fileSet, error)
	rows   relation // where Spark finds the output
	close  func() error
}

// tableRunner returns a runner for an engine that changes the table itself.
func (b *bench) tableRunner(r *result, pid int, stop func() error, run func(context.Context) error) *runner {
	return &runner{
		pid:    pid,
		run:    run,
		output: func(ctx context.Context) (fileSet, error) { return b.files(ctx, r.workload) },
		rows:   icebergRows(r.input.table),
		close:  stop,
	}
}

// startSpark uses the one Spark of the whole run, and warms it up on each new kind of statement.
func startSpark(ctx context.Context, b *bench, r *result) (*runner, error) {
	run := func(ctx context.Context) error { return b.exec(ctx, r.statement()) }
	if !b.warm[r.job] {
		if err := run(ctx); err != nil {
			return nil, err
		}
		b.warm[r.job] = true
	}
	return b.tableRunner(r, b.spark.PID(), func() error { return nil }, run), nil
}

func startSinter(ctx context.Context, b *bench, r *result) (*runner, error) {
	s, err := b.serve(ctx, r.name)
	if err != nil {
		return nil, err
	}
	statement := r.statement()
	if r.job == removeOrphans {
		// Spark has no trash, so Sinter deletes at once too.
		statement = strings.TrimSuffix(statement, ")") + ", trash_days => 0)"
	}
	return b.tableRunner(r, s.PID(), s.Close, func(ctx context.Context) error {
		_, err := s.Query(ctx, statement)
		return err
	}), nil
}
