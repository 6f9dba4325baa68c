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
	start func(context.Context, *bench, *result) (*contender, error)
}

// engines take their turns in this order.
var engines = []engine{
	{sparkName, canAll, startSpark},
	{sinterName, canAll, startSinter},
	{icebergGoName, icebergGoCan, startIcebergGo},
	{duckName, duckCanCopy, startCopy},
}

func canAll(workload) bool { return true }

// A contender is an engine's process, ready to run one workload.
type contender struct {
	pid    int
	reset  func() error // undoes what restoring the table does not; may be nil
	run    func(context.Context) error
	output func(context.Context) (fileSet, error)
	rows   relation // where Spark finds the output
	close  func() error
}

// onTable makes a contender that changes the table itself.
func (b *bench) onTable(r *result, pid int, stop func() error, run func(context.Context) error) *contender {
	return &contender{
		pid: pid, run: run, close: stop, rows: icebergRows(r.input.table),
		output: func(ctx context.Context) (fileSet, error) { return b.files(ctx, r.workload) },
	}
}

// startSpark uses the one Spark of the whole run, and warms it on each new kind of statement.
func startSpark(ctx context.Context, b *bench, r *result) (*contender, error) {
	run := func(ctx context.Context) error { return b.exec(ctx, r.statement()) }
	if !b.warm[r.job] {
		if err := run(ctx); err != nil {
			return nil, err
		}
		b.warm[r.job] = true
	}
	return b.onTable(r, b.spark.PID(), func() error { return nil }, run), nil
}

func startSinter(ctx context.Context, b *bench, r *result) (*contender, error) {
	s, err := b.serve(ctx, r.name)
	if err != nil {
		return nil, err
	}
	statement := r.statement()
	if r.job == removeOrphans {
		// Spark has no trash, so Sinter deletes at once too.
		statement = strings.TrimSuffix(statement, ")") + ", trash_days => 0)"
	}
	return b.onTable(r, s.PID(), s.Close, func(ctx context.Context) error {
		_, err := s.Query(ctx, statement)
		return err
	}), nil
}
