// Command benchmark times a running Sinter against a warm Spark on tables that
// Spark wrote, and prints a Markdown table. `make bench` runs it, and
// docs/performance.md gives the method.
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
	"runtime"
	"slices"
	"strconv"

	"github.com/sinter/sinter/internal/peers"
)

type options struct {
	binary string
	only   *regexp.Regexp
	runs   int
	scale  float64
}

func main() {
	opts := options{only: regexp.MustCompile("")}
	flag.StringVar(&opts.binary, "sinter", "bin/sinter", "the binary to time")
	flag.TextVar(opts.only, "run", opts.only, "run only the workloads whose name matches this `pattern`")
	flag.IntVar(&opts.runs, "runs", 3, "timed runs after the warm-up")
	flag.Float64Var(&opts.scale, "scale", 1, "the TPC-H scale; 1 is 6 million rows")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, opts)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, opts options) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !opts.only.MatchString(w.name) })
	switch {
	case len(chosen) == 0:
		return fmt.Errorf("no workload matches %q", opts.only)
	case opts.runs < 1 || opts.scale <= 0:
		return errors.New("-runs and -scale must be positive")
	}
	dir, err := os.MkdirTemp("", "sinter-benchmark-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b := bench{warehouse: peers.Warehouse(dir), runs: opts.runs}

	b.spark, err = peers.StartSpark(ctx, b.warehouse, map[string]string{
		"spark.driver.memory":          "6g",
		"spark.sql.shuffle.partitions": strconv.Itoa(runtime.NumCPU()),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.spark.Close()) }()
	if err := b.exec(ctx, "CREATE NAMESPACE db"); err != nil {
		return err
	}
	if b.sinter, err = peers.StartSinter(ctx, opts.binary, b.warehouse); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.sinter.Close()) }()

	if err := b.generate(ctx, opts.scale); err != nil {
		return err
	}
	var results []result
	for _, w := range chosen {
		r, err := b.measure(ctx, w)
		if err != nil {
			return fmt.Errorf("workload %s: %w", w.name, err)
		}
		results = append(results, r)
	}
	fmt.Print(report(results, opts))
	return nil
}
