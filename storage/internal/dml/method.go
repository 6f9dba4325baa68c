package dml

import (
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
)

// A method is how a commit takes rows out of data files. Each method removes all
// the data files that the one before it does, so the greatest of several
// statements' methods can serve for them all.
type method int

const (
	// writeDeletes adds a delete file for each data file.
	writeDeletes method = iota
	// dropEmptied does that too, but removes a data file that has no rows left.
	dropEmptied
	// copyOnWrite replaces each data file with a copy that lacks the rows.
	copyOnWrite
)

// deleteMethod returns the method that a table asks of DELETE.
func deleteMethod(m table.Metadata) (method, error) {
	return methodFor(m, "write.delete.mode", dropEmptied)
}

// updateMethod returns the method that a table asks of UPDATE.
func updateMethod(m table.Metadata) (method, error) {
	return methodFor(m, "write.update.mode", writeDeletes)
}

func methodFor(m table.Metadata, modeKey string, ifMergeOnRead method) (method, error) {
	const defaultMode = table.WriteModeCopyOnWrite
	mode, err := setting.Choice(m.Properties(), modeKey, defaultMode,
		table.WriteModeCopyOnWrite, table.WriteModeMergeOnRead)
	if err != nil {
		return 0, err
	}
	// Format version 1 has no delete files.
	if mode == table.WriteModeCopyOnWrite || m.Version() < 2 {
		return copyOnWrite, nil
	}
	return ifMergeOnRead, nil
}
