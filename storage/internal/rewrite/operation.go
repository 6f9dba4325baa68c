package rewrite

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// conversionOperation returns the operation to record for a commit that turns equality deletes
// into position deletes.
//
// The commit changes no rows, and yet it cannot be a replace. Java's rewrite of data files relies
// on equality deletes to stay, and looks for new position deletes only in delete and overwrite
// snapshots. After a replace, a racing Spark job would commit and bring the rows back.
//
// That leaves delete and overwrite. A Spark stream that reads the table stops at either, unless
// it was told to skip that one. A stream that has come past any of the equality deletes has also
// come past the newest, so it skips the operation with which that arrived. We use the same.
func conversionOperation(
	ctx context.Context, current *snapshot.View, converted []*snapshot.File,
) (table.Operation, error) {
	newest := slices.MaxFunc(converted, snapshot.BySequence)
	if source := current.Metadata.SnapshotByID(newest.Entry.SnapshotID); deletesRows(source) {
		return source.Summary.Operation, nil
	}

	// The snapshot that added the file has expired, or was a rewrite. But the stream also
	// meets all later snapshots, so the latest that deletes rows will do.
	for s := range history.Ancestors(current.Metadata, current.Snapshot) {
		if deletesRows(s) {
			return s.Summary.Operation, nil
		}
	}

	// No such snapshot is left, so we work out what Java would have called that commit:
	// overwrite if it added rows beside its deletes, and otherwise delete.
	addedRows, err := mayHaveRowsOf(ctx, current, newest.Sequence)
	if addedRows {
		return table.OpOverwrite, nil
	}
	return table.OpDelete, err
}

func deletesRows(s *table.Snapshot) bool {
	if s == nil || s.Summary == nil {
		return false
	}
	return s.Summary.Operation == table.OpDelete || s.Summary.Operation == table.OpOverwrite
}

// mayHaveRowsOf reports whether some data file comes from the commit with the given sequence
// number, or from a later rewrite, which may have taken in that commit's rows.
func mayHaveRowsOf(ctx context.Context, v *snapshot.View, sequence int64) (bool, error) {
	return v.AnyDataFile(ctx, sequence, func(f *snapshot.File) bool {
		rewritten := f.Sequence < f.Entry.FileSequence
		return f.Sequence == sequence || (rewritten && f.Sequence > sequence)
	})
}
