package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	_ "github.com/go-sql-driver/mysql" // the driver

	"github.com/sinter/sinter/internal/test/peers"
	"github.com/sinter/sinter/storage"
)

// A trial measures Sinter by itself, and returns its findings as text.
type trial struct {
	name string
	run  func(context.Context, *lake) (string, error)
}

var trials = []trial{
	{"idle-tables", idleTables},
	{"console", consoleTables},
	{"appends", appends},
	{"memory", memory},
	{"s3-latency", s3Latency},
}

// A lake is the temporary warehouse of one trial, with a database named db.
// This process writes its tables, and a server maintains them.
type lake struct {
	opts      options
	warehouse string
	catalog   *storage.Catalog
	random    *rand.ChaCha8 // has a fixed seed, so that every run gets the same data
}

// measure runs the trial in a new lake.
func (t trial) measure(ctx context.Context, opts options) (_ string, err error) {
	warehouse, err := os.MkdirTemp("", "sinter-benchmark-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(warehouse)) }()
	catalog, err := storage.Open(ctx, storage.Config{Warehouse: warehouse})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, catalog.Close()) }()
	if err := catalog.CreateNamespace(ctx, "db"); err != nil {
		return "", err
	}

	return t.run(ctx, &lake{opts: opts, warehouse: warehouse, catalog: catalog, random: rand.NewChaCha8([32]byte{})})
}

func (l *lake) create(ctx context.Context, name storage.Name) error {
	return l.catalog.CreateTable(ctx, name, storage.Definition{Schema: iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
		iceberg.NestedField{ID: 2, Name: "payload", Type: iceberg.PrimitiveTypes.Binary},
	)})
}

// append commits one file of rows of 1,000 random bytes, numbered from first.
func (l *lake) append(ctx context.Context, name storage.Name, first, rows int) error {
	table, err := l.catalog.Table(ctx, name)
	if err != nil {
		return err
	}
	batch := table.NewBatch()
	defer batch.Abort()
	for i := range rows {
		payload := make([]byte, 1000)
		_, _ = l.random.Read(payload) // It cannot fail.
		if err := batch.Insert(ctx, storage.Row{int64(first + i), payload}); err != nil {
			return err
		}
	}
	return batch.Commit(ctx)
}

// serve switches on the default policies for compaction and expiry, and then runs f beside a server.
func (l *lake) serve(ctx context.Context, interval time.Duration, f func(*sql.DB) error) (err error) {
	const policies = "CALL enable_compaction('*'); CALL enable_snapshot_expiration('*')"
	enable := exec.CommandContext(ctx, l.opts.binary, "sql", "--warehouse", l.warehouse, "-e", policies)
	if out, err := enable.CombinedOutput(); err != nil {
		return fmt.Errorf("sinter sql: %w\n%s", err, out)
	}

	server, err := peers.StartSinter(ctx, l.opts.binary, peers.Warehouse(l.warehouse),
		"--check-interval", interval.String())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/?parseTime=true&time_zone=%27UTC%27")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return f(db)
}

// idleTables is the trial of what the service's checks cost on 1,000 tables that need no work.
func idleTables(ctx context.Context, l *lake) (string, error) {
	for i := range l.opts.scaled(1000) {
		name := storage.Name{Namespace: "db", Table: "t" + strconv.Itoa(i)}
		if err := l.create(ctx, name); err != nil {
			return "", err
		}
		for _, first := range []int{0, 10} {
			if err := l.append(ctx, name, first, 10); err != nil {
				return "", err
			}
		}
	}
	before, err := l.catalog.Versions(ctx, "db")
	if err != nil {
		return "", err
	}

	const checks = 10
	var durations []int
	err = l.serve(ctx, time.Second, func(db *sql.DB) (err error) {
		for len(durations) < checks {
			time.Sleep(time.Second)
			durations, err = checkDurations(ctx, db, len(before))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}

	after, err := l.catalog.Versions(ctx, "db")
	if err != nil {
		return "", err
	}
	if !maps.Equal(before, after) {
		return "", errors.New("an idle table got a commit")
	}
	later := slices.Sorted(slices.Values(durations[1:checks]))
	return fmt.Sprintf("%d tables, no job and no commit. "+
		"The first check took %d ms; the next %d took %d ms at the median and %d ms at most.",
		len(before), durations[0], len(later), later[len(later)/2], slices.Max(later)), nil
}

// checkDurations returns how long each check took. It fails unless the history holds only
// checks that found all tables idle.
func checkDurations(ctx context.Context, db *sql.DB, tables int) (milliseconds []int, err error) {
	const query = `SELECT kind = 'check' AND message LIKE ?, COALESCE(duration_ms, 0), COALESCE(message, kind)
		FROM sinter.jobs ORDER BY id`
	rows, err := db.QueryContext(ctx, query, fmt.Sprintf("%%: %d with nothing due", tables))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var (
			idle    bool
			ms      int
			message string
		)
		if err := rows.Scan(&idle, &ms, &message); err != nil {
			return nil, err
		}
		if !idle {
			return nil, fmt.Errorf("the tables are not all idle: %s", message)
		}
		milliseconds = append(milliseconds, ms)
	}
	return milliseconds, rows.Err()
}
