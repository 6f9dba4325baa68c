package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/compaction"
)

// icebergGoCommand, with a warehouse after it, makes this program a worker that runs iceberg-go.
// In a process of its own, the library's CPU time and memory can be measured like any engine's.
const icebergGoCommand = "iceberg-go-worker"

// icebergGoCan leaves out the statistics, and the sorts, because iceberg-go's rewrite takes no order.
func icebergGoCan(w workload) bool {
	return w.job != sortRows && w.job != zOrder && w.job != computeStats
}

func startIcebergGo(ctx context.Context, b *bench, r *result) (*runner, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	w, err := startWorker(exec.CommandContext(ctx, self, icebergGoCommand, b.dir))
	if err != nil {
		return nil, err
	}
	return b.tableRunner(r, w.pid(), w.close, func(ctx context.Context) error {
		_, err := w.query(ctx, string(r.job)+" "+r.input.table)
		return err
	}), nil
}

// serveIcebergGo is the worker. Each line of its input has a job and the name of a table.
func serveIcebergGo(ctx context.Context, warehouse string) (err error) {
	const options = "?_pragma=busy_timeout(60000)&_txlock=immediate"
	db, err := sql.Open("sqlite", filepath.Join(warehouse, "catalog.db")+options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tables, err := sqlcatalog.NewCatalog("sinter", db, sqlcatalog.SQLite, iceberg.Properties{"warehouse": warehouse})
	if err != nil {
		return err
	}

	answers := json.NewEncoder(os.Stdout)
	if err := answers.Encode(answer{}); err != nil {
		return err
	}
	requests := bufio.NewScanner(os.Stdin)
	for requests.Scan() {
		var a answer
		kind, name, _ := strings.Cut(requests.Text(), " ")
		if err := icebergGoRun(ctx, tables, job(kind), name); err != nil {
			a.Error = err.Error()
		}
		if err := answers.Encode(a); err != nil {
			return err
		}
	}
	return requests.Err()
}

func icebergGoRun(ctx context.Context, tables catalog.Catalog, j job, name string) error {
	t, err := tables.LoadTable(ctx, catalog.ToIdentifier(name))
	if err != nil {
		return err
	}
	tx := t.NewTransaction()
	switch j {
	case binpack:
		err = icebergGoRewrite(ctx, t, tx)
	case expire:
		err = tx.ExpireSnapshots(table.WithOlderThan(0), table.WithRetainLast(1))
	case removeOrphans:
		_, err := t.DeleteOrphanFiles(ctx)
		return err
	default:
		return fmt.Errorf("iceberg-go has no job %q", j)
	}
	if err != nil {
		return err
	}
	_, err = tx.Commit(ctx)
	return err
}

// icebergGoRewrite rewrites every file, in the groups that iceberg-go's own planner makes.
func icebergGoRewrite(ctx context.Context, t *table.Table, tx *table.Transaction) error {
	config := compaction.DefaultConfig()
	config.TargetFileSizeBytes = targetFileSize
	config.MinFileSizeBytes = targetFileSize * 3 / 4
	config.MinInputFiles = 1
	plan, err := compaction.Analyze(ctx, t, config)
	if err != nil {
		return err
	}

	var groups []table.CompactionTaskGroup
	for _, g := range plan.Groups {
		groups = append(groups, table.CompactionTaskGroup{
			PartitionKey:   g.PartitionKey,
			Tasks:          g.Tasks,
			TotalSizeBytes: g.TotalSizeBytes,
		})
	}
	// The planner has cut the groups to size, so each becomes one file.
	_, err = tx.RewriteDataFiles(ctx, groups, table.RewriteDataFilesOptions{})
	return err
}
