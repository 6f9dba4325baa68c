package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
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
	if err := l.opts.runSQL(ctx, policies, "--warehouse", l.warehouse); err != nil {
		return err
	}

	server, err := peers.StartSinter(ctx, l.opts.binary, peers.Warehouse(l.warehouse),
		"--check-interval", interval.String())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	db, err := connect(server)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return f(db)
}

// runSQL runs statements through `sinter sql`, with flags that name the catalog.
func (o options) runSQL(ctx context.Context, statements string, flags ...string) error {
	cmd := exec.CommandContext(ctx, o.binary, append([]string{"sql", "-e", statements}, flags...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("sinter sql: %w\n%s", err, out)
	}
	return nil
}

// connect returns a client of a server, whose sessions use the database db.
func connect(server *peers.Sinter) (*sql.DB, error) {
	return sql.Open("mysql", "root@tcp("+server.Addr()+")/db?parseTime=true&time_zone=%27UTC%27")
}
