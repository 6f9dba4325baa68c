package main

import (
	"cmp"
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

// A bench is a warehouse of inputs, and the Spark that writes them.
type bench struct {
	options
	warehouse peers.Warehouse
	scratch   string       // lasts for this run only
	spark     *peers.Spark // nil until something needs it
	hasView   bool
	warm      map[job]bool // what Spark has run before
}

func openBench(opts options) (_ *bench, err error) {
	b := &bench{options: opts, warm: map[job]bool{}}
	if b.dir != "" {
		if b.dir, err = filepath.Abs(b.dir); err != nil {
			return nil, err
		}
		if err := b.checkScale(); err != nil {
			return nil, err
		}
	}
	// The scratch folder shares the warehouse's file system, for hard links and for DuckDB's output.
	if b.scratch, err = os.MkdirTemp(b.dir, "sinter-benchmark-"); err != nil {
		return nil, err
	}
	b.dir = cmp.Or(b.dir, b.scratch)
	b.warehouse = peers.Warehouse(b.dir)
	return b, nil
}

// checkScale keeps tables of two scales out of one folder.
func (b *bench) checkScale() error {
	path := filepath.Join(b.dir, "scale")
	want := fmt.Sprint(b.scale)
	have, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.Join(os.MkdirAll(b.dir, 0o755), os.WriteFile(path, []byte(want), 0o644))
	case err == nil && string(have) != want:
		return fmt.Errorf("%s holds tables of -scale %s; give that, or another -dir", b.dir, have)
	}
	return err
}

func (b *bench) close() (err error) {
	if b.spark != nil {
		err = b.spark.Close()
	}
	return errors.Join(err, os.RemoveAll(b.scratch))
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

func (b *bench) startSpark(ctx context.Context) (err error) {
	if b.spark == nil {
		b.spark, err = peers.StartSpark(ctx, b.warehouse, map[string]string{
			"spark.driver.memory":          "6g",
			"spark.sql.shuffle.partitions": strconv.Itoa(runtime.NumCPU()),
			// Every engine keeps the order of a map's entries, so their hash can be compared.
			"spark.sql.legacy.allowHashOnMapType": "true",
		})
	}
	return err
}

// settle lets the JVM finish compiling and collecting, and flushes pending
// writes, so that no contender pays for the one before.
func (b *bench) settle() error {
	syscall.Sync()
	for i := 0; b.spark != nil && i < 30; i++ {
		used, err := cpuDuring(b.spark.PID(), 100*time.Millisecond)
		if err != nil || used <= 10*time.Millisecond {
			return err
		}
	}
	return nil
}

// exec runs a command in Spark.
func (b *bench) exec(ctx context.Context, sql string) error {
	return b.spark.Call(ctx, "execute", peers.Args{"text": sql}, nil)
}

// serve starts a Sinter whose state is its own, so that several can share the warehouse.
func (b *bench) serve(ctx context.Context, name string) (*peers.Sinter, error) {
	flags := []string{"--state", filepath.Join(b.scratch, "state-"+name)}
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o755); err != nil {
			return nil, err
		}
		flags = append(flags, "--cpu-profile", filepath.Join(b.profiles, name+".pprof"))
	}
	return peers.StartSinter(ctx, b.binary, b.warehouse, flags...)
}

// take has Spark write an input unless the warehouse has it, and keeps other runs off it until release.
func (b *bench) take(ctx context.Context, in *input) (_ *peers.Checkpoint, release func() error, _ error) {
	lock, err := os.Create(filepath.Join(b.dir, ".lock-"+in.table))
	if err != nil {
		return nil, nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("another run is using %s: %w", in.table, err), lock.Close())
	}
	start, err := b.warehouse.Kept(in.table)
	if errors.Is(err, fs.ErrNotExist) {
		start, err = b.write(ctx, in)
	}
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return start, lock.Close, nil
}

func (b *bench) write(ctx context.Context, in *input) (*peers.Checkpoint, error) {
	log.Printf("Spark writes %s", in.table)
	if err := b.generate(ctx); err != nil {
		return nil, err
	}
	// An interrupted run may have left a part of the table.
	if err := errors.Join(b.exec(ctx, "DROP TABLE IF EXISTS "+in.table), os.RemoveAll(b.warehouse.Dir(in.table))); err != nil {
		return nil, err
	}
	for _, sql := range in.sql {
		if err := b.exec(ctx, strings.ReplaceAll(sql, "$t", in.table)); err != nil {
			return nil, err
		}
	}
	if in.then != nil {
		if err := in.then(ctx, b, in.table); err != nil {
			return nil, err
		}
	}
	return b.warehouse.Keep(ctx, in.table)
}

// generate makes TPC-H's lineitem a view in Spark.
func (b *bench) generate(ctx context.Context) error {
	if b.hasView {
		return nil
	}
	tpchgen, err := peers.Tool("venv/bin/tpchgen-cli")
	if err != nil {
		return err
	}
	dir := filepath.Join(b.scratch, "tpch")
	cmd := exec.CommandContext(ctx, tpchgen, "parquet", "--tables=lineitem", fmt.Sprint("--scale-factor=", b.scale), "--output-dir="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tpchgen-cli: %w\n%s", err, out)
	}
	if err := b.startSpark(ctx); err != nil {
		return err
	}
	b.hasView = true
	return errors.Join(b.exec(ctx, "CREATE NAMESPACE IF NOT EXISTS db"),
		b.exec(ctx, "CREATE TEMPORARY VIEW lineitem AS SELECT * FROM parquet.`"+dir+"`"))
}
