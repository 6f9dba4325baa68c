package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A relation is rows that Spark can read, and its columns for their file and position.
type relation struct{ from, file, position string }

func icebergRows(table string) relation { return relation{table, "_file", "_pos"} }

// check says what is wrong with a contender's output. Without Spark, it cannot look at the rows.
func (b *bench) check(ctx context.Context, r *result, rows relation, output fileSet) error {
	if err := b.checkDone(ctx, r, output); err != nil || !b.has(sparkName) {
		return err
	}
	hash, err := b.hashRows(ctx, rows)
	switch {
	case err != nil:
		return fmt.Errorf("its output cannot be read: %w", err)
	case hash != r.rows:
		return fmt.Errorf("wrong rows: %s became %s", r.rows, hash)
	case r.job == sortRows:
		return b.checkSorted(ctx, rows)
	case r.job == zOrder:
		return b.checkClustered(ctx, rows)
	}
	return nil
}

// checkDone keeps an engine from winning by doing less.
func (b *bench) checkDone(ctx context.Context, r *result, output fileSet) error {
	named := func(prefix string) (n int) {
		for _, path := range output.paths {
			if strings.HasPrefix(filepath.Base(path), prefix) {
				n++
			}
		}
		return n
	}
	switch r.job {
	case expire:
		t, err := b.load(ctx, r.input.table)
		if err != nil {
			return err
		}
		if snapshots, lists := len(t.Metadata().Snapshots()), named("snap-"); snapshots != 1 || lists != 1 {
			return fmt.Errorf("it left %d snapshots and %d manifest lists", snapshots, lists)
		}
	case removeOrphans:
		if n := named(orphanPrefix); n > 0 {
			return fmt.Errorf("it left %d orphans", n)
		}
	default:
		if slices.ContainsFunc(output.paths, func(path string) bool { return slices.Contains(r.before.paths, path) }) {
			return errors.New("it did not rewrite every file")
		}
	}
	return nil
}

func (b *bench) value(ctx context.Context, sql string) (string, error) {
	r, err := b.spark.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	return r.Rows[0][0], nil
}

// hashRows gives the rows' count, and a hash that ignores their order.
func (b *bench) hashRows(ctx context.Context, rows relation) (string, error) {
	return b.value(ctx, "SELECT concat(count(*), ' rows with hash ', sum(CAST(xxhash64(*) AS decimal(38)))) FROM "+rows.from)
}

// checkSorted wants each file in order, and no two files to overlap.
func (b *bench) checkSorted(ctx context.Context, rows relation) error {
	faults, err := b.value(ctx, fmt.Sprintf(`WITH
		keys AS (SELECT %s AS file, %s AS position, unix_date(l_shipdate) * 10000000000 + l_partkey AS k FROM %s),
		steps AS (SELECT file, k, lag(k) OVER (PARTITION BY file ORDER BY position) AS previous FROM keys),
		files AS (SELECT count_if(k < previous) AS descents, min(k) AS low, max(k) AS high FROM steps GROUP BY file)
		SELECT sum(descents) + count_if(low < previous) FROM (SELECT *, lag(high) OVER (ORDER BY low, high) AS previous FROM files)`,
		rows.file, rows.position, rows.from))
	if err == nil && faults != "0" {
		return fmt.Errorf("wrong order: %s rows or files are out of place", faults)
	}
	return err
}

// checkClustered stands in for an exact check, since each engine draws its own
// curve. A short run of rows should span only a part of each column's range.
// Unordered rows span nearly all of both, and a plain sort nearly all of one.
func (b *bench) checkClustered(ctx context.Context, rows relation) error {
	text, err := b.value(ctx, fmt.Sprintf(`SELECT greatest(avg(d1 - d0) / (max(d1) - min(d0)), avg(p1 - p0) / (max(p1) - min(p0)))
		FROM (SELECT min(unix_date(l_shipdate)) AS d0, max(unix_date(l_shipdate)) AS d1, min(l_partkey) AS p0, max(l_partkey) AS p1
		FROM %s GROUP BY %s, %s DIV %d)`, rows.from, rows.file, rows.position, max(30, b.scaled(3000))))
	if err != nil {
		return err
	}
	span, err := strconv.ParseFloat(text, 64)
	if err == nil && span > 0.75 {
		return fmt.Errorf("wrong order: neighbouring rows span %.0f%% of a column's range", 100*span)
	}
	return err
}
