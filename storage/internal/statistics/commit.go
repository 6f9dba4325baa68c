package statistics

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/commit"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// register commits the update that gives a snapshot a staged statistics file, unless update returns
// nil for the newest version of the table. It keeps the file if the table may have come to use it.
//
// A file that this replaces is left to orphan removal: another snapshot may share it, or an engine be reading it.
func register(
	ctx context.Context, t *loaded.Table, snapshotID int64, staging *fileio.Staging,
	update func(table.Metadata) table.Update,
) (committed bool, err error) {
	attempt := func(_ context.Context, m table.Metadata) ([]table.Update, error) {
		if err := catalog.CheckUnencrypted(t.Name(), m); err != nil {
			return nil, err
		}
		if m.SnapshotByID(snapshotID) == nil {
			return nil, fault.Errorf(fault.ErrConflict,
				"snapshot %d of %s expired while its statistics were computed; try again", snapshotID, t.Name())
		}
		if u := update(m); u != nil {
			return []table.Update{u}, nil
		}
		return nil, nil
	}

	landing, err := t.Committer.Land(ctx, t.State, commit.Maintenance, attempt)
	if landing != nil || errors.Is(err, fault.ErrUnknownOutcome) {
		staging.KeepAll()
	}
	return landing != nil, err
}

// Keep extends a producer of snapshots that change no row. Each then gets the statistics
// that its parent has, in the same commit.
//
// The two snapshots share the Puffin file. That is safe, because Java's expiry, like ours, deletes
// only those statistics files that no remaining snapshot names.
func Keep(produce commit.Producer) commit.Producer {
	return func(ctx context.Context, m table.Metadata, fs fileio.FS) (snapshot.Pending, error) {
		pending, err := produce(ctx, m, fs)
		if err != nil || pending.Snapshot == nil || pending.Snapshot.ParentSnapshotID == nil {
			return pending, err
		}
		parent := *pending.Snapshot.ParentSnapshotID
		if f, ok := puffinFileOf(m, parent); ok {
			pending.Updates = append(pending.Updates, setStatistics(f, pending.ID, m.CurrentSchema()))
		}

		f, ok := partitionFileOf(m, parent)
		if !ok {
			return pending, nil
		}
		if !pending.SameFiles {
			f, ok = recount(ctx, m, fs, pending.Snapshot)
			if !ok {
				return pending, ctx.Err()
			}
			pending.Files = append(pending.Files, f.StatisticsPath)
		}
		f.SnapshotID = pending.ID
		pending.Updates = append(pending.Updates, table.NewSetPartitionStatisticsUpdate(f))
		return pending, nil
	}
}

// recount writes the partition statistics of a snapshot that is about to be committed. A rewrite is not
// to fail for their sake: without them the table is only as Spark's rewrite would leave it.
func recount(
	ctx context.Context, m table.Metadata, fs fileio.FS, s *table.Snapshot,
) (_ table.PartitionStatisticsFile, ok bool) {
	c, err := newCounter(ctx, m, fs, s)
	if err != nil {
		return table.PartitionStatisticsFile{}, false
	}
	counted, err := c.write(ctx, fs)
	return counted.File, err == nil
}

func puffinFileOf(m table.Metadata, snapshotID int64) (table.StatisticsFile, bool) {
	for f := range m.Statistics() {
		if f.SnapshotID == snapshotID {
			return f, true
		}
	}
	return table.StatisticsFile{}, false
}

func partitionFileOf(m table.Metadata, snapshotID int64) (table.PartitionStatisticsFile, bool) {
	for f := range m.PartitionStatistics() {
		if f.SnapshotID == snapshotID {
			return f, true
		}
	}
	return table.PartitionStatisticsFile{}, false
}
