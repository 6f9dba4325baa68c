package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sinter/sinter/internal/test/peers"
)

// A bench is a warehouse of input tables, and the Spark and the Java library that write them.
type bench struct {
	options
	warehouse   peers.Warehouse
	scratch     string          // a folder that lasts for this run only
	spark       *peers.Spark    // nil until something needs it
	library     *library        // nil until something needs it
	hasLineitem bool            // whether Spark has the view lineitem
	warm        map[job]bool    // the kinds of statement that Spark has run before
	warmTasks   map[string]bool // the same, for the tasks of the cost cases
}

func openBench(opts options) (*bench, error) {
	b := &bench{options: opts, warm: map[job]bool{}, warmTasks: map[string]bool{}}
	if b.dir != "" {
		dir, err := filepath.Abs(b.dir)
		if err != nil {
			return nil, err
		}
		b.dir = dir
		if err := b.checkScale(); err != nil {
			return nil, err
		}
	}

	// The scratch folder shares the warehouse's file system, for hard links and for DuckDB's output.
	scratch, err := os.MkdirTemp(b.dir, "sinter-benchmark-")
	if err != nil {
		return nil, err
	}
	b.scratch = scratch
	if b.dir == "" {
		b.dir = scratch
	}
	b.warehouse = peers.Warehouse(b.dir)
	return b, nil
}

// checkScale records the scale in a new folder of inputs, and refuses a folder that has another.
func (b *bench) checkScale() error {
	path := filepath.Join(b.dir, "scale")
	want := fmt.Sprint(b.scale)
	have, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(b.dir, 0o755); err != nil {
			return err
		}
		return os.WriteFile(path, []byte(want), 0o644)
	}
	if err != nil {
		return err
	}
	if string(have) != want {
		return fmt.Errorf("%s holds tables of -scale %s; give that, or another -dir", b.dir, have)
	}
	return nil
}

func (b *bench) close() error {
	var err error
	if b.spark != nil {
		err = b.spark.Close()
	}
	if b.library != nil {
		err = errors.Join(err, b.library.close())
	}
	return errors.Join(err, os.RemoveAll(b.scratch))
}

// scaled multiplies a count by the scale. The result is at least 1.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }

// startSpark starts the one Spark of the whole run, unless it is running.
func (b *bench) startSpark(ctx context.Context) error {
	if b.spark != nil {
		return nil
	}
	spark, err := peers.StartSpark(ctx, b.warehouse, map[string]string{
		"spark.driver.memory":          "6g",
		"spark.sql.shuffle.partitions": strconv.Itoa(runtime.NumCPU()),
		// Every engine keeps the order of a map's entries, so their hash can be compared.
		"spark.sql.legacy.allowHashOnMapType": "true",
	})
	b.spark = spark
	return err
}

// waitUntilQuiet flushes pending writes, and gives each JVM up to three seconds to finish
// compiling and collecting. That way no engine pays for the one before it.
func (b *bench) waitUntilQuiet() error {
	syscall.Sync()
	if b.library != nil {
		if err := waitForJVM(b.library.pid()); err != nil {
			return err
		}
	}
	if b.spark == nil {
		return nil
	}
	return waitForJVM(b.spark.PID())
}

func waitForJVM(pid int) error {
	for range 30 {
		used, err := cpuDuring(pid, 100*time.Millisecond)
		if err != nil {
			return err
		}
		if used <= 10*time.Millisecond {
			break
		}
	}
	return nil
}

// exec runs a statement in Spark.
func (b *bench) exec(ctx context.Context, sql string) error {
	return b.spark.Call(ctx, "execute", peers.Args{"text": sql}, nil)
}

// serve starts a Sinter with a state database of its own, so that several can share the warehouse.
func (b *bench) serve(ctx context.Context, name string) (*peers.Sinter, error) {
	flags, err := b.profileFlags(name)
	if err != nil {
		return nil, err
	}
	flags = append(flags, "--state", filepath.Join(b.scratch, "state-"+name))
	return peers.StartSinter(ctx, b.binary, b.warehouse, flags...)
}

// profileFlags returns the flags that make a Sinter write a profile of this name, if -profile asks for them.
func (o options) profileFlags(name string) ([]string, error) {
	if o.profiles == "" {
		return nil, nil
	}
	if err := os.MkdirAll(o.profiles, 0o755); err != nil {
		return nil, err
	}
	return []string{"--cpu-profile", filepath.Join(o.profiles, name+".pprof")}, nil
}

// lockInput is lockTable for an input that Spark writes.
func (b *bench) lockInput(ctx context.Context, in *input) (start *peers.Checkpoint, release func() error, err error) {
	return b.lockTable(ctx, in.table, func() error { return b.writeInput(ctx, in) })
}

// lockTable returns the checkpoint of a table, and calls write first unless the warehouse
// has one. Other runs of the benchmark cannot use the table until release is called.
func (b *bench) lockTable(
	ctx context.Context, table string, write func() error,
) (start *peers.Checkpoint, release func() error, err error) {
	lock, err := os.Create(filepath.Join(b.dir, ".lock-"+table))
	if err != nil {
		return nil, nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("another run is using %s: %w", table, err), lock.Close())
	}

	start, err = b.warehouse.Kept(table)
	if errors.Is(err, fs.ErrNotExist) {
		if err := write(); err != nil {
			return nil, nil, errors.Join(err, lock.Close())
		}
		start, err = b.warehouse.Keep(ctx, table)
	}
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return start, lock.Close, nil
}

func (b *bench) writeInput(ctx context.Context, in *input) error {
	log.Printf("Spark writes %s", in.table)
	if err := b.generateLineitem(ctx); err != nil {
		return err
	}

	// An interrupted run may have left a part of the table.
	if err := b.exec(ctx, "DROP TABLE IF EXISTS "+in.table); err != nil {
		return err
	}
	if err := os.RemoveAll(b.warehouse.Dir(in.table)); err != nil {
		return err
	}

	for _, sql := range in.sql {
		if err := b.exec(ctx, strings.ReplaceAll(sql, "$t", in.table)); err != nil {
			return err
		}
	}
	if in.then == nil {
		return nil
	}
	return in.then(ctx, b, in.table)
}

// generateLineitem generates TPC-H's table lineitem, and makes it a view in Spark.
func (b *bench) generateLineitem(ctx context.Context) error {
	if b.hasLineitem {
		return nil
	}
	tpchgen, err := peers.Tool("venv/bin/tpchgen-cli")
	if err != nil {
		return err
	}
	dir := filepath.Join(b.scratch, "tpch")
	scale := fmt.Sprint("--scale-factor=", b.scale)
	cmd := exec.CommandContext(ctx, tpchgen, "parquet", "--tables=lineitem", scale, "--output-dir="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tpchgen-cli: %w\n%s", err, out)
	}

	if err := b.startSpark(ctx); err != nil {
		return err
	}
	if err := b.exec(ctx, "CREATE NAMESPACE IF NOT EXISTS db"); err != nil {
		return err
	}
	if err := b.exec(ctx, "CREATE TEMPORARY VIEW lineitem AS SELECT * FROM parquet.`"+dir+"`"); err != nil {
		return err
	}
	b.hasLineitem = true
	return nil
}
