package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A relation is rows that Spark can read.
type relation struct {
	from     string // for a FROM clause
	file     string // the column with each row's file
	position string // the column with each row's position in that file
}

func icebergRows(table string) relation {
	return relation{from: table, file: "_file", position: "_pos"}
}

// check says what is wrong with an engine's output. Without Spark, it cannot look at the rows.
func (b *bench) check(ctx context.Context, r *result, rows relation, output fileSet) error {
	if err := b.checkDone(ctx, r, output); err != nil {
		return err
	}
	if !b.has(sparkName) {
		return nil
	}

	hash, err := b.hashValues(ctx, rows, r.input.hashed)
	if err != nil {
		return fmt.Errorf("its output cannot be read: %w", err)
	}
	if hash != r.rows {
		return fmt.Errorf("wrong rows: %s became %s", r.rows, hash)
	}

	switch r.job {
	case sortRows:
		return b.checkSorted(ctx, rows)
	case zOrder:
		return b.checkClustered(ctx, rows)
	case computeStats:
		return b.checkDistinct(ctx, r.input.table)
	}
	return nil
}

// checkDone checks that an engine did the whole job, so that it cannot win by doing less.
func (b *bench) checkDone(ctx context.Context, r *result, output fileSet) error {
	switch r.job {
	case expire:
		t, err := b.load(ctx, r.input.table)
		if err != nil {
			return err
		}
		snapshots := len(t.Metadata().Snapshots())
		lists := output.countNamed("snap-")
		if snapshots != 1 || lists != 1 {
			return fmt.Errorf("it left %d snapshots and %d manifest lists", snapshots, lists)
		}
	case computeStats:
		_, err := b.distinctCounts(ctx, r.input.table)
		return err
	case removeOrphans:
		if n := output.countNamed(orphanPrefix); n > 0 {
			return fmt.Errorf("it left %d orphans", n)
		}
	default:
		for _, path := range output.paths {
			if slices.Contains(r.before.paths, path) {
				return errors.New("it did not rewrite every file")
			}
		}
	}
	return nil
}

// value returns the single value of a query in Spark.
func (b *bench) value(ctx context.Context, sql string) (string, error) {
	r, err := b.spark.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	return r.Rows[0][0], nil
}

// hashRows returns a text with the number of rows, and a hash that ignores their order.
func (b *bench) hashRows(ctx context.Context, rows relation) (string, error) {
	return b.hashValues(ctx, rows, "")
}

// hashValues is hashRows for a list of expressions, or for all columns if that is empty.
func (b *bench) hashValues(ctx context.Context, rows relation, values string) (string, error) {
	hash := "xxhash64(" + cmp.Or(values, "*") + ")"
	countAndHash := "concat(count(*), ' rows with hash ', sum(CAST(" + hash + " AS decimal(38))))"
	return b.value(ctx, "SELECT "+countAndHash+" FROM "+rows.from)
}

// checkSorted checks that each file is in order, and that no two files overlap.
func (b *bench) checkSorted(ctx context.Context, rows relation) error {
	faults, err := b.value(ctx, fmt.Sprintf(`WITH
		keys AS (SELECT %s AS file, %s AS position, unix_date(l_shipdate) * 10000000000 + l_partkey AS k FROM %s),
		steps AS (SELECT file, k, lag(k) OVER (PARTITION BY file ORDER BY position) AS previous FROM keys),
		files AS (SELECT count_if(k < previous) AS descents, min(k) AS low, max(k) AS high FROM steps GROUP BY file)
		SELECT sum(descents) + count_if(low < previous)
		FROM (SELECT *, lag(high) OVER (ORDER BY low, high) AS previous FROM files)`,
		rows.file, rows.position, rows.from))
	if err != nil {
		return err
	}
	if faults != "0" {
		return fmt.Errorf("wrong order: %s rows or files are out of place", faults)
	}
	return nil
}

// checkClustered checks a z-order roughly, because each engine draws its own curve. A short run
// of rows should span only a part of each column's range. Unordered rows span nearly all of both
// ranges, and plainly sorted ones nearly all of one.
func (b *bench) checkClustered(ctx context.Context, rows relation) error {
	runRows := max(30, b.scaled(3000))
	text, err := b.value(ctx, fmt.Sprintf(`
		SELECT greatest(avg(d1 - d0) / (max(d1) - min(d0)), avg(p1 - p0) / (max(p1) - min(p0)))
		FROM (SELECT min(unix_date(l_shipdate)) AS d0, max(unix_date(l_shipdate)) AS d1,
				min(l_partkey) AS p0, max(l_partkey) AS p1
			FROM %s GROUP BY %s, %s DIV %d)`, rows.from, rows.file, rows.position, runRows))
	if err != nil {
		return err
	}
	span, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return err
	}
	if span > 0.75 {
		return fmt.Errorf("wrong order: neighbouring rows span %.0f%% of a column's range", 100*span)
	}
	return nil
}
