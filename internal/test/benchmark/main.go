// Command benchmark times a running Sinter against a warm Spark, iceberg-go and
// DuckDB on tables that Spark wrote, and prints Markdown tables. It also times
// queries against DuckDB, and measures what the compact service costs.
// `make bench` runs it, and docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
)

type options struct {
	binary   string
	only     *regexp.Regexp // nil for the default: every workload, and no trial
	engines  []engine
	runs     int
	scale    float64
	dir      string
	profiles string
	out      string
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == icebergGoCommand {
		if err := serveIcebergGo(context.Background(), os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	opts := options{engines: engines}
	flag.StringVar(&opts.binary, "sinter", "bin/sinter", "the binary to time")
	flag.Func("run", "run what matches this `pattern` (default: the workloads, but not queries, idle-tables, console, appends or memory)", func(s string) (err error) {
		opts.only, err = regexp.Compile(s)
		return err
	})
	flag.Func("engines", "the contenders, as a `list` such as spark,sinter,iceberg-go,duckdb (default: all)", func(s string) (err error) {
		opts.engines, err = parseEngines(s)
		return err
	})
	flag.IntVar(&opts.runs, "runs", 3, "timed runs")
	flag.Float64Var(&opts.scale, "scale", 1, "1 is 6 million rows of TPC-H, 500 snapshots, or 1,000 tables or appends")
	flag.StringVar(&opts.dir, "dir", "", "keep the inputs in this `folder`, and reuse those that it has")
	flag.StringVar(&opts.profiles, "profile", "", "write Sinter's CPU profiles into this `folder`, as WORKLOAD.pprof")
	flag.StringVar(&opts.out, "out", "bin", "write benchmark.md and benchmark.svg into this `folder`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, opts)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseEngines(list string) ([]engine, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(engines, func(e engine) bool { return strings.ToLower(e.name) == name }) {
			return nil, fmt.Errorf("no engine is named %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(engines), func(e engine) bool { return !slices.Contains(names, strings.ToLower(e.name)) }), nil
}

func (o options) has(name string) bool {
	return slices.ContainsFunc(o.engines, func(e engine) bool { return e.name == name })
}

func (o options) asksFor(name string) bool { return o.only != nil && o.only.MatchString(name) }

func run(ctx context.Context, opts options) error {
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return opts.only != nil && !opts.asksFor(w.name) })
	tried := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return !opts.asksFor(t.name) })
	needInputs := len(chosen) > 0 || opts.asksFor(queriesName)
	switch {
	case !needInputs && len(tried) == 0:
		return fmt.Errorf("no workload matches %q", opts.only)
	case opts.runs < 1 || opts.scale <= 0:
		return errors.New("-runs and -scale must be positive")
	}
	for _, t := range tried {
		result, err := t.measure(ctx, opts)
		if err != nil {
			return fmt.Errorf("workload %s: %w", t.name, err)
		}
		fmt.Printf("%s: %s\n\n", t.name, result)
	}
	if !needInputs {
		return nil
	}
	return compare(ctx, chosen, opts)
}

// compare runs workloads in each engine.
func compare(ctx context.Context, chosen []workload, opts options) (err error) {
	b, err := openBench(opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if len(chosen) > 0 {
		if err := b.measureAll(ctx, chosen); err != nil {
			return err
		}
	}
	if !opts.asksFor(queriesName) {
		return nil
	}
	table, err := b.compareQueries(ctx)
	fmt.Print(table)
	return err
}
