// Command benchmark measures Sinter, and prints the results as Markdown.
// `make bench` runs it, and docs/internals/performance.md gives the method.
//
// A workload is one maintenance statement on a table that Spark wrote. A running Sinter, a warm
// Spark, iceberg-go and DuckDB take turns at it, each from the same checkpoint of the table, and
// their output is checked.
//
// A cost case is a task on a table of very many files, partitions, upserts or snapshots, which
// Iceberg's Java library wrote. The cases show how Sinter's time and memory grow with the table.
//
// By default the command runs every workload and most cost cases. The flag -run can also select
// the other cases, a comparison of queries with DuckDB, and the trials. A trial measures Sinter
// alone: what its service costs, how much memory it takes, and so on.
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

// options are the command's flags.
type options struct {
	binary   string
	only     *regexp.Regexp // nil for the default
	skip     *regexp.Regexp // nil to skip nothing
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

	opts := parseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, opts)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	opts := options{engines: engines}
	setPattern := func(pattern **regexp.Regexp) func(string) error {
		return func(s string) (err error) {
			*pattern, err = regexp.Compile(s)
			return err
		}
	}
	setEngines := func(s string) (err error) {
		opts.engines, err = parseEngines(s)
		return err
	}

	flag.StringVar(&opts.binary, "sinter", "bin/sinter", "the binary to time")
	flag.Func("run", "run what matches this `pattern` (default: the workloads and cost/, but not cost/files/10m, "+
		"cost/requests, queries, idle-tables, console, appends, memory or s3-latency)", setPattern(&opts.only))
	flag.Func("skip", "leave out what matches this `pattern`", setPattern(&opts.skip))
	flag.Func("engines", "the engines, as a `list` such as spark,sinter,iceberg-go,duckdb (default: all)", setEngines)
	flag.IntVar(&opts.runs, "runs", 3, "timed runs")
	flag.Float64Var(&opts.scale, "scale", 1, "1 is 6 million rows of TPC-H, 500 snapshots, or 1,000 tables or appends")
	flag.StringVar(&opts.dir, "dir", "", "keep the inputs in this `folder`, and reuse those that it has")
	flag.StringVar(&opts.profiles, "profile", "", "write Sinter's CPU profiles into this `folder`, as WORKLOAD.pprof")
	flag.StringVar(&opts.out, "out", "bin", "write benchmark.md, benchmark.svg and cost.md into this `folder`")
	flag.Parse()
	return opts
}

// parseEngines returns the engines that a list names, in their usual order.
func parseEngines(list string) ([]engine, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(engines, func(e engine) bool { return strings.ToLower(e.name) == name }) {
			return nil, fmt.Errorf("no engine is named %q", name)
		}
	}

	var chosen []engine
	for _, e := range engines {
		if slices.Contains(names, strings.ToLower(e.name)) {
			chosen = append(chosen, e)
		}
	}
	return chosen, nil
}

// has reports whether an engine takes part.
func (o options) has(name string) bool {
	return slices.ContainsFunc(o.engines, func(e engine) bool { return e.name == name })
}

// selects reports whether -run and -skip select a name. Without -run, byDefault decides.
func (o options) selects(name string, byDefault bool) bool {
	if o.skip != nil && o.skip.MatchString(name) {
		return false
	}
	if o.only == nil {
		return byDefault
	}
	return o.only.MatchString(name)
}

func run(ctx context.Context, opts options) error {
	var chosenWorkloads []workload
	for _, w := range workloads {
		if opts.selects(w.name, true) {
			chosenWorkloads = append(chosenWorkloads, w)
		}
	}
	var chosenTrials []trial
	for _, t := range trials {
		if opts.selects(t.name, false) {
			chosenTrials = append(chosenTrials, t)
		}
	}
	chosenCases := chooseCostCases(opts)
	needInputs := len(chosenWorkloads) > 0 || len(chosenCases) > 0 || opts.selects(queriesName, false)
	if !needInputs && len(chosenTrials) == 0 {
		return errors.New("the flags select nothing to run")
	}
	if opts.runs < 1 || opts.scale <= 0 {
		return errors.New("-runs and -scale must be positive")
	}

	for _, t := range chosenTrials {
		result, err := t.measure(ctx, opts)
		if err != nil {
			return fmt.Errorf("workload %s: %w", t.name, err)
		}
		fmt.Printf("%s: %s\n\n", t.name, result)
	}
	if !needInputs {
		return nil
	}
	return compare(ctx, chosenWorkloads, chosenCases, opts)
}

// compare runs the chosen workloads and cost cases in each engine, and then the queries if they are asked for.
func compare(ctx context.Context, chosen []workload, cases []costCase, opts options) (err error) {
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
	if len(cases) > 0 {
		if err := b.measureCosts(ctx, cases); err != nil {
			return err
		}
	}
	if !opts.selects(queriesName, false) {
		return nil
	}
	table, err := b.compareQueries(ctx)
	fmt.Print(table)
	return err
}
