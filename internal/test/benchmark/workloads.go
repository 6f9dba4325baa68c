package main

import (
	"fmt"
	"strings"
)

// A workload is a table, and a statement that Spark and Sinter run on it word for word.
type workload struct {
	name   string
	title  string // for the chart
	input  *input
	job    job
	target float64 // how many times as fast as Spark Sinter should be
}

var workloads = []workload{
	{"small-files", "1,500 small files", smallFiles, binpack, 6},
	{"partitions", "84 partitions", monthly, binpack, 6},
	{"medium-files", "200 files", mediumFiles, binpack, 10},
	{"large-files", "12 large files", largeFiles, binpack, 20},
	{"position-deletes", "Position deletes", positionDeletes, binpack, 5},
	{"deletion-vectors", "Deletion vectors", deletionVectors, binpack, 5},
	{"equality-deletes", "Equality deletes", equalityDeletes, binpack, 8},
	{"nested", "Nested columns", nested, binpack, 5},
	{"wide", "497 columns", wide, binpack, 5},
	{"variant", "Variant, plain", plainEvents, binpack, 8},
	{"variant-shredded", "Variant, shredded", shreddedEvents, binpack, 8},
	{"sort", "Sort", sixtyFiles, sortRows, 6},
	{"z-order", "Z-order", sixtyFiles, zOrder, 8},
	{"statistics", "Column statistics", sixtyFiles, computeStats, 5},
	{"expire", "Expire 500 snapshots", aged, expire, 10},
	{"orphans", "Remove 10,000 orphans", aged, removeOrphans, 10},
}

// A job is a kind of statement.
type job string

const (
	binpack       job = "binpack"
	sortRows      job = "sort"
	zOrder        job = "zorder"
	computeStats  job = "statistics"
	expire        job = "expire"
	removeOrphans job = "orphans"
)

// Sinter must keep to these limits in every workload.
const (
	maxPeakMiB   = 1280
	maxSizeRatio = 1.05 // of its output to Spark's
	maxReadRatio = 1.10 // of DuckDB's time on its output to that on Spark's
)

// aimedMean is the aim for the geometric mean of Sinter's speedups.
const aimedMean = 10

const (
	// Spark runs one task per output file, so the target is small enough to give it several.
	targetFileSize = 40 << 20
	sortKey        = "l_shipdate, l_partkey"
	zstdLevel      = 3
)

const expireSQL = "CALL system.expire_snapshots(table => '$t', " +
	"older_than => TIMESTAMP '2100-01-01 00:00:00', retain_last => 1)"

// rewrites reports whether the job writes data files.
func (j job) rewrites() bool { return j == binpack || j == sortRows || j == zOrder }

func (w workload) statement() string {
	rewrite := fmt.Sprintf("CALL system.rewrite_data_files(table => '$t', "+
		"options => map('rewrite-all', 'true', 'target-file-size-bytes', '%d')", targetFileSize)

	var sql string
	switch w.job {
	case binpack:
		sql = rewrite + ")"
	case sortRows:
		sql = rewrite + ", strategy => 'sort', sort_order => '" + sortKey + "')"
	case zOrder:
		sql = rewrite + ", strategy => 'sort', sort_order => 'zorder(" + sortKey + ")')"
	case computeStats:
		sql = "CALL system.compute_table_stats(table => '$t')"
	case expire:
		sql = expireSQL
	case removeOrphans:
		sql = "CALL system.remove_orphan_files(table => '$t')"
	}
	return strings.ReplaceAll(sql, "$t", w.input.table)
}
