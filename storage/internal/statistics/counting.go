package statistics

import (
	"context"
	"errors"
	"io/fs"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
)

// A Counting is a plan to write a snapshot's partition statistics.
type Counting struct {
	// Existing is the location of the file that the snapshot has already, if any. Then there is nothing to run.
	Existing string
	// Earlier is the snapshot whose statistics are brought up to date, or nil if all files are counted.
	Earlier *int64
	// Manifests and Bytes count the manifests to read.
	Manifests int
	Bytes     int64

	table   *loaded.Table
	counter *counter
}

// Counted is what a Counting has written.
type Counted struct {
	File       table.PartitionStatisticsFile
	Partitions int64
	// Unusable is why all files were counted although the plan had an earlier file, or nil.
	Unusable error
}

// PlanCounting finds the manifests to read for the partition statistics of a snapshot.
func PlanCounting(ctx context.Context, t *loaded.Table, snapshotID int64) (*Counting, error) {
	m := t.Metadata()
	if err := catalog.CheckUnencrypted(t.Name(), m); err != nil {
		return nil, err
	}
	past, err := t.At(snapshotID)
	if err != nil {
		return nil, err
	}
	if f, ok := partitionFileOf(m, snapshotID); ok {
		whole, err := isWhole(ctx, t.State.Files, f)
		if whole || err != nil {
			return &Counting{Existing: f.StatisticsPath}, err
		}
	}

	c, err := newCounter(ctx, m, t.State.Files, past.Past)
	if errors.Is(err, errUnpartitioned) {
		return nil, fault.Errorf(fault.ErrInvalid,
			"%s is not partitioned by any of its columns, so it has no partition statistics", t.Name())
	}
	if err != nil {
		return nil, err
	}

	plan := &Counting{table: t, counter: c}
	toRead := c.all
	if c.earlier != nil {
		plan.Earlier = &c.earlier.SnapshotID
		toRead = c.since
	}
	for _, m := range toRead {
		plan.Manifests++
		plan.Bytes += m.Length
	}
	return plan, nil
}

// isWhole reports whether a file is there, and has its size.
func isWhole(ctx context.Context, files fileio.FS, f table.PartitionStatisticsFile) (bool, error) {
	file, err := files.Open(ctx, f.StatisticsPath)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	return file.Size() == f.FileSizeInBytes, nil
}

// Run writes the file and commits it. Like Java, it commits nothing if there is no partition.
func (c *Counting) Run(ctx context.Context) (Counted, error) {
	staging := fileio.NewStaging(c.table.State.Files)
	defer staging.Sweep(ctx)
	counted, err := c.counter.write(ctx, staging)
	if err != nil || counted.Partitions == 0 {
		return Counted{}, err
	}
	update := func(table.Metadata) table.Update { return table.NewSetPartitionStatisticsUpdate(counted.File) }
	_, err = register(ctx, c.table, counted.File.SnapshotID, staging, update)
	return counted, err
}
