package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinter/sinter/internal/test/peers"
)

//go:embed duck.py
var duckScript string

func startDuck(ctx context.Context) (*worker, error) {
	python, err := peers.Tool("duckdb/bin/python")
	if err != nil {
		return nil, err
	}
	return startWorker(exec.CommandContext(ctx, python, "-c", duckScript))
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// readParquet returns DuckDB's table function for some files. If they are partitioned,
// it takes the partition's columns from the names of their folders.
func readParquet(paths []string, partitioned bool) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = quote(path)
	}
	return fmt.Sprintf("read_parquet([%s], hive_partitioning = %t)", strings.Join(quoted, ", "), partitioned)
}

// duckCanCopy leaves out what needs Iceberg's metadata, and the z-order, which DuckDB lacks.
func duckCanCopy(w workload) bool {
	hasDeletes := w.input == positionDeletes || w.input == deletionVectors || w.input == equalityDeletes
	return w.job == sortRows || (w.job == binpack && !hasDeletes)
}

// startCopy has DuckDB copy the table's files into a folder, with no planning and no commit.
func startCopy(ctx context.Context, b *bench, r *result) (*runner, error) {
	d, err := startDuck(ctx)
	if err != nil {
		return nil, err
	}
	// Like the other engines, it need not keep the order of the input.
	if _, err := d.query(ctx, "SET preserve_insertion_order = false"); err != nil {
		return nil, errors.Join(err, d.close())
	}

	partitioned := r.input == monthly
	rows := "FROM " + readParquet(r.before.paths, partitioned)
	if r.job == sortRows {
		rows += " ORDER BY " + sortKey
	}
	dir := filepath.Join(b.scratch, "copy")
	to := filepath.Join(dir, "all.parquet")
	glob := to
	options := ""
	if partitioned {
		to = dir
		glob = filepath.Join(dir, "*", "*.parquet")
		options = ", PARTITION_BY (l_shipdate_month)"
	}
	statement := fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL %d%s)",
		rows, quote(to), zstdLevel, options)

	return &runner{
		pid: d.pid(),
		reset: func() error {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
			return os.Mkdir(dir, 0o755)
		},
		run: func(ctx context.Context) error {
			if _, err := d.query(ctx, statement); err != nil {
				return err
			}
			return syncUnder(dir)
		},
		output: func(context.Context) (fileSet, error) { return filesUnder(dir) },
		rows:   relation{from: "parquet.`" + glob + "`", file: "_metadata.file_path", position: "_metadata.row_index"},
		close:  d.close,
	}, nil
}

// syncUnder syncs the files below a folder, as Sinter does its own before it commits.
func syncUnder(dir string) error {
	files, err := filesUnder(dir)
	if err != nil {
		return err
	}
	for _, path := range files.paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		syncErr := file.Sync()
		if err := errors.Join(syncErr, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
