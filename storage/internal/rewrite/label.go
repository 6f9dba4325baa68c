package rewrite

import (
	"strings"

	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/naming"
)

// outputPrefix starts the name of every file that this package writes.
const outputPrefix = "compacted"

// labelledPrefix returns the prefix for data files that are named compacted-LABEL-JOB-00001.parquet.
func labelledPrefix(label string) string {
	if label == "" {
		return outputPrefix
	}
	return outputPrefix + "-" + label
}

// Provenance returns the label and the job's UUID from the name of a labelled output, and empty
// strings for any other file. They are in the name because Iceberg has no other place for them
// that outlives the snapshot.
func Provenance(location string) (label, job string) {
	rest, ours := strings.CutPrefix(naming.Name(location), outputPrefix+"-")
	if !ours {
		return "", ""
	}
	label, rest, _ = strings.Cut(rest, "-")
	end := strings.LastIndexByte(rest, '-')
	if end < 0 || uuid.Validate(rest[:end]) != nil {
		return "", ""
	}
	return label, rest[:end]
}
