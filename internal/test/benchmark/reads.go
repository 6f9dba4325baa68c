package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A readTime is how long DuckDB takes for one query on each engine's output, in seconds.
type readTime struct {
	name          string
	spark, sinter float64
}

func (t readTime) ratio() float64 { return t.sinter / t.spark }

var readNames = [...]string{"scan", "filter", "key range"}

// readQueries returns the queries of readNames, each with %s for the files.
func (b *bench) readQueries(in *input) [len(readNames)]string {
	key := "l_orderkey"
	date := "l_shipdate"
	discount := "l_discount"
	value := "l_extendedprice"
	switch in {
	case nested:
		date = "summary.shipped.first"
		discount = "lines[1].price.l_discount"
		value = "lines[1].price.l_extendedprice"
	case wide:
		key = "orderkey_0"
		date = "shipdate_0"
		discount = "discount_0"
		value = "extendedprice_0"
	}

	sum := "SELECT count(*), sum(" + value + ") FROM %s WHERE "
	inOneYear := date + " BETWEEN DATE '1994-01-01' AND DATE '1994-12-31'"
	return [...]string{
		"SELECT bit_xor(hash(COLUMNS(*))) FROM %s",
		sum + inOneYear + " AND " + discount + " BETWEEN 0.05 AND 0.07",
		sum + fmt.Sprintf("%s BETWEEN %d AND %d", key, b.scaled(2_000_000), b.scaled(2_060_000)),
	}
}

// timeReads finds out whether Sinter's files cost a reader more than Spark's.
func (b *bench) timeReads(ctx context.Context, r *result) (err error) {
	spark := r.valid(sparkName)
	sinter := r.valid(sinterName)
	if !r.job.rewrites() || spark == nil || sinter == nil {
		return nil
	}
	d, err := startDuck(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()

	for _, e := range r.entries {
		if e.problem == nil {
			e.problem = checkCodec(ctx, d, e.output)
		}
	}
	if err := b.waitUntilQuiet(); err != nil {
		return err
	}

	sparkFiles := readParquet(spark.output.paths, false)
	sinterFiles := readParquet(sinter.output.paths, false)
	for i, query := range b.readQueries(r.input) {
		samples, err := b.alternate(ctx, d, fmt.Sprintf(query, sparkFiles), fmt.Sprintf(query, sinterFiles))
		if err != nil {
			return fmt.Errorf("DuckDB's %s: %w", readNames[i], err)
		}
		r.reads = append(r.reads, readTime{
			name:   readNames[i],
			spark:  median(samples[0], sample.wallSeconds),
			sinter: median(samples[1], sample.wallSeconds),
		})
	}
	return nil
}

// checkCodec checks that all files are in zstd, so that no engine wins with a cheaper codec.
func checkCodec(ctx context.Context, d *worker, files fileSet) error {
	for _, path := range files.paths {
		query := "SELECT compression FROM parquet_metadata(" + quote(path) + ") WHERE compression <> 'ZSTD' LIMIT 1"
		others, err := d.query(ctx, query)
		if err != nil {
			return fmt.Errorf("DuckDB cannot read its output: %w", err)
		}
		if len(others) > 0 {
			return fmt.Errorf("wrong codec: %s", others[0][0])
		}
	}
	return nil
}

// alternate times the queries in turn. It runs quick ones more often, because their times vary the most.
func (b *bench) alternate(ctx context.Context, d *worker, queries ...string) ([][]sample, error) {
	samples := make([][]sample, len(queries))
	until := time.Now().Add(time.Duration(min(1, b.scale) * float64(2*time.Second)))
	for run := 0; run < 3*b.runs || time.Now().Before(until); run++ {
		for i, query := range queries {
			began := time.Now()
			if _, err := d.query(ctx, query); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample{wall: time.Since(began)})
		}
	}
	return samples, nil
}
