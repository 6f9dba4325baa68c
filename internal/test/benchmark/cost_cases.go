package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A costCase is a task on a table of one size. Together the cases show whether Sinter's cost
// follows the work that it does, and not the size of the table.
type costCase struct {
	table costTable
	costTask
	costTarget
}

// A costTable is a table that Iceberg's Java library writes.
type costTable struct {
	kind *tableKind
	size int  // at scale 1
	onS3 bool // in an object store, where the requests are counted
}

// A costTask is something for an engine to do, and how to tell that it was done.
type costTask struct {
	name  string
	sql   string // $t stands for the table
	run   func(context.Context, *attempt) error
	check func(*attempt) error
}

// A costTarget is what Sinter should achieve in a case. A field that is zero sets no target.
type costTarget struct {
	speedup float64 // how many times as fast as Spark it should be; without it, Spark does not run
	cpu     time.Duration
	wall    time.Duration // of its slowest run
}

// These hold for every case.
const (
	costMemoryLimit = "256MiB"
	maxCostPeakMiB  = 320
	maxGrowth       = 12 // of the CPU time, from one size to ten times that
)

var (
	selectRows       = statement("select", "", checkAnswer)
	explainTable     = statement("explain", "EXPLAIN ALTER TABLE $t COMPACT", checkPlan)
	explainPartition = statement("explain-partition",
		"EXPLAIN ALTER TABLE $t COMPACT WHERE "+smallPartition, checkPlan)
	compactTable     = statement("compact", compactSQL, checkSmallFilesMerged)
	compactPartition = statement("compact-partition", compactSQL+" WHERE "+smallPartition, checkSmallFilesMerged)

	rewritePartition = statement("rewrite-partition",
		"CALL system.rewrite_data_files(table => '$t', where => '"+smallPartition+"')", checkSmallFilesMerged)
	rewriteTable = statement("rewrite-table", "CALL system.rewrite_data_files(table => '$t')", checkSmallFilesMerged)
	expireToOne  = statement("expire", expireSQL, checkExpired)
	findOrphans  = statement("orphans", "CALL system.remove_orphan_files(table => '$t')", checkNoOrphans)
	regroup      = statement("rewrite-manifests", "CALL system.rewrite_manifests(table => '$t')", checkRegrouped)

	minorTier = statement("minor", compactSQL+" 'minor'", checkDeletesConverted)
	majorTier = statement("major", compactSQL+" 'major'", checkDeletesApplied)
	fullTier  = statement("full", compactSQL+" 'full'", checkAllMerged)
	insertRow = costTask{name: "commit", run: insertOneRow, check: checkOneCommit}

	serviceFirst = costTask{name: "service-first", run: serveOnce, check: checkSmallFilesMerged}
	serviceAgain = costTask{name: "service-again", run: serveTwice, check: checkSmallFilesMerged}
)

const compactSQL = "ALTER TABLE $t COMPACT"

// statement returns the task of running one statement. Without SQL, it is the query that tallies the rows.
func statement(name, sql string, check func(*attempt) error) costTask {
	return costTask{name: name, sql: sql, run: runStatement, check: check}
}

// besideWriter returns the task of compacting a table to which another engine commits at intervals.
func besideWriter(interval time.Duration) costTask {
	return costTask{
		name:  fmt.Sprintf("compact-beside-%d-a-second", time.Second/interval),
		sql:   compactSQL,
		run:   func(ctx context.Context, a *attempt) error { return runBesideWriter(ctx, a, interval) },
		check: checkLanded,
	}
}

// costCases returns all cases, with those of one table together.
func costCases() []costCase {
	var cases []costCase
	add := func(table costTable, target costTarget, tasks ...costTask) {
		for _, task := range tasks {
			cases = append(cases, costCase{table: table, costTask: task, costTarget: target})
		}
	}

	for _, size := range []int{100_000, 1_000_000} {
		table := costTable{kind: manyFiles, size: size}
		add(table, costTarget{speedup: 2}, selectRows)
		add(table, costTarget{speedup: 3}, rewritePartition)
		add(table, costTarget{speedup: 2}, rewriteTable)
		add(table, costTarget{speedup: 10}, expireToOne)
		add(table, costTarget{speedup: 4}, regroup)
		add(table, costTarget{}, findOrphans, serviceFirst)
		add(table, costTarget{cpu: 3 * time.Second}, serviceAgain)
	}
	add(costTable{kind: manyFiles, size: 10_000_000}, costTarget{}, explainPartition, compactPartition, explainTable)

	for _, size := range []int{1000, 10_000} {
		add(costTable{kind: manyUpserts, size: size}, costTarget{cpu: 5 * time.Second},
			selectRows, explainTable, minorTier, majorTier, fullTier)
	}
	for _, size := range []int{2000, 20_000} {
		add(costTable{kind: manyPartitions, size: size}, costTarget{}, selectRows, explainTable, fullTier)
	}

	shorter := costTable{kind: longHistory, size: 1000}
	add(shorter, costTarget{}, insertRow, compactTable)
	add(shorter, costTarget{wall: 5 * time.Second}, besideWriter(time.Second/5))
	longer := costTable{kind: longHistory, size: 10_000}
	add(longer, costTarget{}, insertRow, compactTable)
	add(longer, costTarget{wall: 5 * time.Second}, besideWriter(time.Second))

	// The expiry comes last, because nothing brings back the objects that it deletes.
	add(costTable{kind: manyFiles, size: 100_000, onS3: true}, costTarget{}, selectRows, explainTable,
		rewritePartition, rewriteTable, regroup, findOrphans, serviceFirst, serviceAgain, expireToOne)
	return cases
}

// chooseCostCases returns the cases that the flags select.
func chooseCostCases(opts options) []costCase {
	return slices.DeleteFunc(costCases(), func(c costCase) bool {
		byDefault := !c.table.onS3 && c.table.size <= 1_000_000
		hasEngine := opts.has(sinterName) || opts.comparesWithSpark(c)
		return !hasEngine || !opts.selects(c.fullName(), byDefault)
	})
}

// fullName returns what -run matches, such as cost/files/100k/select.
func (c costCase) fullName() string {
	group := c.table.kind.name
	if c.table.onS3 {
		group = "requests"
	}
	return strings.Join([]string{"cost", group, c.table.shortSize(), c.name}, "/")
}

// name returns the table's name in its catalog, such as db.files_100k.
func (t costTable) name() string { return "db." + t.kind.name + "_" + t.shortSize() }

func (t costTable) shortSize() string {
	number, prefix := humanize.ComputeSI(float64(t.size))
	return fmt.Sprintf("%.0f%s", number, strings.ToLower(prefix))
}
