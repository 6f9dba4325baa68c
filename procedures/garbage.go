package procedures

import (
	"fmt"

	"github.com/sinter/sinter/procedures/internal/plan"
	"github.com/sinter/sinter/storage"
)

// cleanupColumns are the columns of the plan of an expiry or an orphan removal.
func cleanupColumns() []Column {
	return []Column{
		{Name: "kind", Type: String},
		{Name: "name", Type: String},
		{Name: "bytes", Type: Long, Nullable: true},
		{Name: "action", Type: String},
		{Name: "reason", Type: String},
	}
}

// garbageRows returns a row of cleanupColumns for each file.
func garbageRows(garbage []storage.Garbage, action, reason string) [][]any {
	var rows [][]any
	for _, g := range garbage {
		rows = append(rows, []any{string(g.Kind), g.Location, g.Size, action, reason})
	}
	return rows
}

// disposed returns the garbage that is gone, and a warning about the rest.
func disposed(garbage []storage.Garbage) (gone []storage.Garbage, warnings []string) {
	var firstErr error
	for _, g := range garbage {
		if g.Err == nil {
			gone = append(gone, g)
		} else if firstErr == nil {
			firstErr = g.Err
		}
	}
	if firstErr == nil {
		return gone, nil
	}
	warning := fmt.Sprintf("Could not delete %s, which remove_orphan_files will find again: %v",
		plan.Count(len(garbage)-len(gone), "file"), firstErr)
	return gone, []string{warning}
}

// leftToTheBucket ends the message of a cleanup on a store that deletes nothing.
const leftToTheBucket = " to the bucket's own rules (s3.delete-enabled is false)"

func tallyGarbage(garbage []storage.Garbage) storage.Tally {
	t := storage.Tally{Files: len(garbage)}
	for _, g := range garbage {
		t.Bytes += g.Size
	}
	return t
}

// describeGarbage returns words such as "3 orphan files (2.0 MiB)".
func describeGarbage(garbage []storage.Garbage, noun string) string {
	return fmt.Sprintf("%s (%s)", plan.Count(len(garbage), noun), plan.Bytes(tallyGarbage(garbage).Bytes))
}
