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

// A strain is a table that is hard on memory.
type strain struct {
	table, what string
	snapshot    int64
	rows        int64 // that are live
}

// A pair is a strain at two sizes.
type pair struct{ tenth, whole strain }

// A task rewrites a strain: with an order as a sort, and else as a binpack.
type task struct {
	strain
	how, order string
}

// The first column is a random number, and the second of "strings" its text.
var tasks = []task{
	{strain{table: "many"}, "binpack", ""},
	{strain{table: "many"}, "sort", "c1, c0"},
	{strain{table: "many"}, "z-order", "zorder(c0, c4)"},
	{strain{table: "strings"}, "binpack", ""},
	{strain{table: "strings"}, "sort by them", "c1"},
	{strain{table: "wide"}, "binpack", ""},
	{strain{table: "wide"}, "sort", "c0"},
	{strain{table: "keyed"}, "binpack", ""},
}

func (t task) on(st strain) task { return task{st, t.how, t.order} }

func (t task) statement() string {
	text := "CALL rewrite_data_files('" + t.table + "', options => map('rewrite-all', 'true')"
	if t.order != "" {
		text += ", sort_order => '" + t.order + "'"
	}
	return text + ")"
}

// memory runs each task in a new server, at a tenth of its input and at the whole,
// and then one for each strain at once. The limit and the data are both scaled.
func memory(ctx context.Context, l *lake) (string, error) {
	limit := int64(l.opts.scale * (1 << 30))
	strains, err := l.strains(ctx, limit)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "with a limit of %d MiB.\n\n", limit>>20)
	out.WriteString("| Input | Job | CPU s, a tenth | CPU s | Peak MiB | Of the limit | Open files |\n|---|---|--:|--:|--:|--:|--:|\n")
	report := func(what, how, tenth string, u use) {
		row := fmt.Sprintf("| %s | %s | %s | %.1f | %.0f | %.0f%% | %d |\n", what, how, tenth, u.cpuSeconds(), u.peakMiB(), 100*float64(u.peak)/float64(limit), u.files)
		log.Print(row)
		out.WriteString(row)
	}
	last := map[string]task{}
	for _, t := range tasks {
		p := strains[t.table]
		tenth, err := l.rewriteWithin(ctx, limit, t.on(p.tenth))
		if err != nil {
			return "", fmt.Errorf("%s of %s: %w", t.how, p.tenth.what, err)
		}
		whole, err := l.rewriteWithin(ctx, limit, t.on(p.whole))
		if err != nil {
			return "", fmt.Errorf("%s of %s: %w", t.how, p.whole.what, err)
		}
		whole.peak = max(whole.peak, tenth.peak)
		whole.files = max(whole.files, tenth.files)
		report(p.whole.what, t.how, fmt.Sprintf("%.1f", tenth.cpuSeconds()), whole)
		last[t.table] = t.on(p.tenth)
	}
	together, err := l.rewriteWithin(ctx, limit, slices.Collect(maps.Values(last))...)
	if err != nil {
		return "", fmt.Errorf("all at once: %w", err)
	}
	report("A tenth of each, all at once", "the last of each", "", together)
	return out.String(), nil
}

// A use is a sample, and the most files that were open meanwhile.
type use struct {
	sample
	files int
}

func (l *lake) rewriteWithin(ctx context.Context, limit int64, tasks ...task) (u use, err error) {
	server, err := peers.StartSinter(ctx, l.opts.binary, peers.Warehouse(l.warehouse),
		"--memory-limit", strconv.FormatInt(limit, 10), "--parallel-jobs", strconv.Itoa(len(tasks)))
	if err != nil {
		return u, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/db?multiStatements=true")
	if err != nil {
		return u, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	mostOpen := watchFiles(server.PID())
	u.sample, err = timed(server.PID(), func() error {
		var g errgroup.Group
		for _, t := range tasks {
			g.Go(func() error {
				_, err := db.ExecContext(ctx, t.statement())
				return err
			})
		}
		return g.Wait()
	})
	u.files = mostOpen()
	for i := 0; err == nil && i < len(tasks); i++ {
		err = tasks[i].checkAndUndo(ctx, db)
	}
	return u, err
}

// watchFiles counts a process's descriptors until its result is called, which returns the most.
func watchFiles(pid int) (stop func() int) {
	result := make(chan int)
	go func() {
		for most := 0; ; {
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

func (st strain) checkAndUndo(ctx context.Context, db *sql.DB) error {
	var rows int64
	err := db.QueryRowContext(ctx, "SELECT SUM(record_count) FROM `"+st.table+"$data_files` WHERE file_path LIKE '%/compacted-%'").Scan(&rows)
	if err != nil {
		return err
	} else if rows != st.rows {
		return fmt.Errorf("the new files of %s have %d rows, not %d", st.table, rows, st.rows)
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf("CALL rollback_to_snapshot('%s', %d)", st.table, st.snapshot))
	return err
}
