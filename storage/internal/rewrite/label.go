package rewrite

import (
	"strings"

	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/naming"
)

const outputPrefix = "compacted"

// labelled returns the prefix of files that are named PREFIX-LABEL-JOB-00001.parquet.
func labelled(label string) string {
	if label == "" {
		return outputPrefix
	}
	return outputPrefix + "-" + label
}

// Provenance reads the label and the job from the name of a labelled output.
// Iceberg has no other place for them that outlives the snapshot.
func Provenance(location string) (label, job string) {
	rest, ours := strings.CutPrefix(naming.Name(location), outputPrefix+"-")
	label, rest, _ = strings.Cut(rest, "-")
	end := strings.LastIndexByte(rest, '-')
	if !ours || end < 0 || uuid.Validate(rest[:end]) != nil {
		return "", ""
	}
	return label, rest[:end]
}
