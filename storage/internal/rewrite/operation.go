package rewrite

import (
	"cmp"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/history"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// conversionOperation returns the operation of a commit that turns some equality
// deletes into position deletes.
//
// It cannot be replace. Java's rewrite relies on equality deletes to stay, and looks
// for new position deletes only in delete and overwrite snapshots. A Spark stream
// stops at either of those unless it was told to skip it. But a stream that has come
// past any of the equality deletes has come past the newest, so it skips that operation.
func conversionOperation(current *snapshot.View, converted []*snapshot.File) table.Operation {
	newest := slices.MaxFunc(converted, func(a, b *snapshot.File) int { return cmp.Compare(a.Sequence, b.Sequence) })
	if source := current.Metadata.SnapshotByID(newest.Entry.SnapshotID); deletesRows(source) {
		return source.Summary.Operation
	}
	// The source has expired or was a rewrite. Such a stream also meets all later snapshots.
	for s := range history.Ancestors(current.Metadata, current.Snapshot) {
		if deletesRows(s) {
			return s.Summary.Operation
		}
	}
	// Java says overwrite if a commit adds rows beside its deletes, and else delete.
	if mayHaveRowsOf(current, newest.Sequence) {
		return table.OpOverwrite
	}
	return table.OpDelete
}

func deletesRows(s *table.Snapshot) bool {
	if s == nil || s.Summary == nil {
		return false
	}
	return s.Summary.Operation == table.OpDelete || s.Summary.Operation == table.OpOverwrite
}

// mayHaveRowsOf reports whether a data file comes from the commit with a sequence
// number, or from a later rewrite, which may have taken in that commit's rows.
func mayHaveRowsOf(v *snapshot.View, sequence int64) bool {
	return slices.ContainsFunc(v.DataFiles, func(f *snapshot.File) bool {
		rewritten := f.Sequence < f.Entry.FileSequence
		return f.Sequence == sequence || rewritten && f.Sequence > sequence
	})
}
