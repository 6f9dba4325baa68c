package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// distinctCounts returns the number of distinct values that the current snapshot's statistics give each column.
func (b *bench) distinctCounts(ctx context.Context, name string) (map[string]float64, error) {
	t, err := b.load(ctx, name)
	if err != nil {
		return nil, err
	}
	counts := map[string]float64{}
	for f := range t.Metadata().Statistics() {
		if f.SnapshotID != t.CurrentSnapshot().SnapshotID {
			continue
		}
		for _, blob := range f.BlobMetadata {
			column, _ := t.Schema().FindColumnName(int(blob.Fields[0]))
			counts[column], err = strconv.ParseFloat(blob.Properties["ndv"], 64)
			if err != nil {
				return nil, err
			}
		}
	}
	if columns := t.Schema().NumFields(); len(counts) != columns {
		return nil, fmt.Errorf("it counted the values of %d of the %d columns", len(counts), columns)
	}
	return counts, nil
}

// checkDistinct compares a table's statistics with what another algorithm, Spark's HyperLogLog, estimates.
func (b *bench) checkDistinct(ctx context.Context, name string) error {
	// That is four times the standard error of the difference.
	const tolerance = 0.07
	counts, err := b.distinctCounts(ctx, name)
	if err != nil {
		return err
	}
	const estimate = "hll_sketch_estimate(hll_sketch_agg(CAST(%s AS string), 14)) AS %[1]s"
	var estimates []string
	for column := range counts {
		estimates = append(estimates, fmt.Sprintf(estimate, column))
	}
	result, err := b.spark.Query(ctx, "SELECT "+strings.Join(estimates, ", ")+" FROM "+name)
	if err != nil {
		return err
	}

	for i, column := range result.Columns {
		want, err := strconv.ParseFloat(result.Rows[0][i], 64)
		if err != nil {
			return err
		}
		if got := counts[column]; math.Abs(got-want) > tolerance*want {
			return fmt.Errorf("wrong statistics: %s has about %.0f distinct values, not %.0f", column, want, got)
		}
	}
	return nil
}
