package dml

import (
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/setting"
)

// A Method is how a commit takes rows out of data files. Each method removes all
// the data files that the one before it does, so the greatest of several
// statements' methods can serve for them all.
type Method int

// The methods.
const (
	// WriteDeletes adds a delete file for each data file.
	WriteDeletes Method = iota
	// DropEmptied does that too, but removes a data file that has no rows left.
	DropEmptied
	// CopyOnWrite replaces each data file with a copy that lacks the rows.
	CopyOnWrite
)

// DeleteMethod returns the method that a table asks of DELETE.
func DeleteMethod(m table.Metadata) (Method, error) {
	return chooseMethod(m, "write.delete.mode", DropEmptied)
}

// UpdateMethod returns the method that a table asks of UPDATE.
func UpdateMethod(m table.Metadata) (Method, error) {
	return chooseMethod(m, "write.update.mode", WriteDeletes)
}

func chooseMethod(m table.Metadata, key string, ifMergeOnRead Method) (Method, error) {
	const copyOnWrite, mergeOnRead = table.WriteModeCopyOnWrite, table.WriteModeMergeOnRead
	mode, err := setting.Choice(m.Properties(), key, copyOnWrite, copyOnWrite, mergeOnRead)
	// Format version 1 has no delete files.
	if mode == copyOnWrite || m.Version() < 2 {
		return CopyOnWrite, err
	}
	return ifMergeOnRead, err
}
