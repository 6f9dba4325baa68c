package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"github.com/sinter/sinter/internal/test/peers"
)

//go:embed Tables.java
var tablesProgram []byte

// Tables.java gives some tables a partition of small files, and appends more of the same.
const (
	smallPartition = "day = 0"
	smallFileCount = 6
	smallFileRows  = 1000
)

// A tableKind is one of the shapes of table that Tables.java writes.
type tableKind struct {
	name     string // of the request that writes it, which takes a size
	unit     string // what the size counts
	readable string // a condition for the rows whose files exist, or "" if all do
	rows     func(size int) tally
}

var (
	manyFiles      = &tableKind{name: "files", unit: "files", readable: smallPartition, rows: smallRows}
	manyPartitions = &tableKind{name: "partitions", unit: "partitions", rows: partitionedRows}
	manyUpserts    = &tableKind{name: "upserts", unit: "upserts", rows: upsertedRows}
	longHistory    = &tableKind{name: "history", unit: "snapshots", rows: smallRows}
)

func smallRows(int) tally { return tally{}.plus(smallFileCount * smallFileRows) }

func upsertedRows(commits int) tally { return tally{}.plus(10 + 90*int64(commits)) }

func partitionedRows(partitions int) tally {
	each := tally{}.plus(50)
	return tally{count: each.count * int64(partitions), sum: each.sum * int64(partitions)}
}

// A tally is the number of some rows, and the sum of their ids.
type tally struct {
	count int64
	sum   int64
}

// plus returns the tally with n more rows, whose ids go on from the count.
func (t tally) plus(n int64) tally {
	return tally{count: t.count + n, sum: t.sum + n*t.count + n*(n-1)/2}
}

// query returns the SELECT that tallies a table's rows.
func (k *tableKind) query(table string) string {
	query := "SELECT count(*), CAST(sum(id) AS decimal(38)) FROM " + table
	if k.readable == "" {
		return query
	}
	return query + " WHERE " + k.readable
}

// A library is Iceberg's Java library in a process of its own, which runs Tables.java on one catalog.
type library struct{ *worker }

// startLibrary keeps the program's files in a new folder in dir.
func startLibrary(ctx context.Context, dir string, place peers.Place) (*library, error) {
	dir, err := os.MkdirTemp(dir, "java-")
	if err != nil {
		return nil, err
	}
	cmd, err := peers.JavaCommand(ctx, dir, "Tables.java", tablesProgram, place)
	if err != nil {
		return nil, err
	}
	w, err := startWorker(cmd)
	if err != nil {
		return nil, err
	}
	return &library{w}, nil
}

func (l *library) write(ctx context.Context, table string, kind *tableKind, size int) error {
	_, err := l.query(ctx, fmt.Sprintf("%s %s %d", kind.name, table, size))
	return err
}

// append commits one small file, whose ids begin at firstID.
func (l *library) append(ctx context.Context, table string, firstID int64) error {
	_, err := l.query(ctx, fmt.Sprintf("append %s %d", table, firstID))
	return err
}

// A census is what a table holds, by its metadata file and current manifest list.
type census struct {
	snapshots   int64
	manifests   int64
	dataFiles   int64
	dataRows    int64
	deleteFiles int64
	deleteRows  int64
}

func (l *library) describe(ctx context.Context, table string) (census, error) {
	rows, err := l.query(ctx, "describe "+table)
	if err != nil {
		return census{}, err
	}
	var c census
	_, err = fmt.Sscan(strings.Join(rows[0], " "),
		&c.snapshots, &c.manifests, &c.dataFiles, &c.dataRows, &c.deleteFiles, &c.deleteRows)
	return c, err
}
