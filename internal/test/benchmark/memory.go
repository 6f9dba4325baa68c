package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinter/sinter/internal/test/peers"
)

// A stressTable is a table whose rewrite needs much memory.
type stressTable struct {
	name        string
	description string // for the report
	snapshot    int64  // to roll back to after a rewrite
	rows        int64  // how many are live
}

// A stressPair is one kind of stressTable at two sizes.
type stressPair struct {
	tenth stressTable
	whole stressTable
}

// A memoryTask is a rewrite of one kind of stressTable. It is a sort if it has an order, and otherwise a binpack.
type memoryTask struct {
	kind        string
	description string
	order       string
}

// The column c0 is always a random number. In "strings", c1 is the long text.
var memoryTasks = []memoryTask{
	{"many", "binpack", ""},
	{"many", "sort", "c1, c0"},
	{"many", "z-order", "zorder(c0, c4)"},
	{"strings", "binpack", ""},
	{"strings", "sort by them", "c1"},
	{"wide", "binpack", ""},
	{"wide", "sort", "c0"},
	{"keyed", "binpack", ""},
}

// A stressRewrite is a memoryTask on one table.
type stressRewrite struct {
	table stressTable
	order string
}

func (r stressRewrite) statement() string {
	text := "CALL rewrite_data_files('" + r.table.name + "', options => map('rewrite-all', 'true')"
	if r.order != "" {
		text += ", sort_order => '" + r.order + "'"
	}
	return text + ")"
}

// memory is the trial of the memory limit. It runs each task in a new server, on a tenth of its
// input and on the whole. Then it runs one task for each kind of table, all at once. Both the
// limit and the data follow the scale.
func memory(ctx context.Context, l *lake) (string, error) {
	limit := int64(l.opts.scale * (1 << 30))
	tables, err := l.stressTables(ctx, limit)
	if err != nil {
		return "", err
	}

	var out strings.Builder
	fmt.Fprintf(&out, "with a limit of %d MiB.\n\n", limit>>20)
	out.WriteString(row("Input", "Job", "CPU s, a tenth", "CPU s", "Peak MiB", "Of the limit", "Open files"))
	out.WriteString("|---|---|--:|--:|--:|--:|--:|\n")
	report := func(input, job, tenthCPU string, u usage) {
		percent := 100 * float64(u.peak) / float64(limit)
		line := fmt.Sprintf("| %s | %s | %s | %.1f | %.0f | %.0f%% | %d |\n",
			input, job, tenthCPU, u.cpuSeconds(), u.peakMiB(), percent, u.files)
		log.Print(line)
		out.WriteString(line)
	}

	lastOfKind := map[string]stressRewrite{}
	for _, t := range memoryTasks {
		pair := tables[t.kind]
		small := stressRewrite{table: pair.tenth, order: t.order}
		tenth, err := l.rewriteWithin(ctx, limit, small)
		if err != nil {
			return "", fmt.Errorf("%s of %s: %w", t.description, pair.tenth.description, err)
		}
		whole, err := l.rewriteWithin(ctx, limit, stressRewrite{table: pair.whole, order: t.order})
		if err != nil {
			return "", fmt.Errorf("%s of %s: %w", t.description, pair.whole.description, err)
		}
		whole.peak = max(whole.peak, tenth.peak)
		whole.files = max(whole.files, tenth.files)
		report(pair.whole.description, t.description, fmt.Sprintf("%.1f", tenth.cpuSeconds()), whole)
		lastOfKind[t.kind] = small
	}

	together, err := l.rewriteWithin(ctx, limit, slices.Collect(maps.Values(lastOfKind))...)
	if err != nil {
		return "", fmt.Errorf("all at once: %w", err)
	}
	report("A tenth of each, all at once", "the last of each", "", together)
	return out.String(), nil
}

// A usage is a sample, and the most files that were open meanwhile.
type usage struct {
	sample
	files int
}

// rewriteWithin runs rewrites at once in a new server with a memory limit, and then undoes them.
func (l *lake) rewriteWithin(ctx context.Context, limit int64, rewrites ...stressRewrite) (_ usage, err error) {
	server, err := peers.StartSinter(ctx, l.opts.binary, peers.Warehouse(l.warehouse),
		"--memory-limit", strconv.FormatInt(limit, 10), "--parallel-jobs", strconv.Itoa(len(rewrites)))
	if err != nil {
		return usage{}, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/db?multiStatements=true")
	if err != nil {
		return usage{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	stopWatching := watchFiles(server.PID())
	s, err := timed(server.PID(), func() error {
		var g errgroup.Group
		for _, r := range rewrites {
			g.Go(func() error {
				_, err := db.ExecContext(ctx, r.statement())
				return err
			})
		}
		return g.Wait()
	})
	mostOpen := stopWatching()
	if err != nil {
		return usage{}, err
	}

	for _, r := range rewrites {
		if err := r.table.checkAndUndo(ctx, db); err != nil {
			return usage{}, err
		}
	}
	return usage{sample: s, files: mostOpen}, nil
}

// watchFiles counts a process's open files every 10 ms until stop is called, which returns the highest count.
func watchFiles(pid int) (stop func() int) {
	result := make(chan int)
	go func() {
		most := 0
		for {
			select {
			case result <- most:
				return
			case <-time.After(10 * time.Millisecond):
				open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // If the process has gone, its statement fails.
				most = max(most, len(open))
			}
		}
	}()
	return func() int { return <-result }
}

// checkAndUndo checks that a rewrite wrote all live rows, and rolls the table back.
func (t stressTable) checkAndUndo(ctx context.Context, db *sql.DB) error {
	var rows int64
	query := "SELECT SUM(record_count) FROM `" + t.name + "$data_files` WHERE file_path LIKE '%/compacted-%'"
	if err := db.QueryRowContext(ctx, query).Scan(&rows); err != nil {
		return err
	}
	if rows != t.rows {
		return fmt.Errorf("the new files of %s have %d rows, not %d", t.name, rows, t.rows)
	}
	_, err := db.ExecContext(ctx, fmt.Sprintf("CALL rollback_to_snapshot('%s', %d)", t.name, t.snapshot))
	return err
}
