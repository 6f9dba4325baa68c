package snapshot

import (
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// A counter is one figure of a snapshot's summary.
type counter struct {
	// These are Java's keys for the figure. Some figures have no total.
	added, removed, total string
	// count returns what one file contributes.
	count func(*File) int64
}

var counters = []counter{
	{"added-data-files", "deleted-data-files", "total-data-files", countFiles(Data)},
	{"added-records", "deleted-records", "total-records", countRows(Data)},
	{"added-files-size", "removed-files-size", "total-files-size", countBytes},
	{"added-delete-files", "removed-delete-files", "total-delete-files", countFiles(Position, Vector, Equality)},
	{"added-position-delete-files", "removed-position-delete-files", "", countFiles(Position)},
	{"added-dvs", "removed-dvs", "", countFiles(Vector)},
	{"added-equality-delete-files", "removed-equality-delete-files", "", countFiles(Equality)},
	{"added-position-deletes", "removed-position-deletes", "total-position-deletes", countRows(Position, Vector)},
	{"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes", countRows(Equality)},
}

func countFiles(kinds ...Kind) func(*File) int64 {
	return func(f *File) int64 {
		if slices.Contains(kinds, f.Kind) {
			return 1
		}
		return 0
	}
}

func countRows(kinds ...Kind) func(*File) int64 {
	return func(f *File) int64 {
		if slices.Contains(kinds, f.Kind) {
			return f.Rows
		}
		return 0
	}
}

func countBytes(f *File) int64 { return f.Size }

func (c counter) sum(files []*File) int64 {
	var sum int64
	for _, f := range files {
		sum += c.count(f)
	}
	return sum
}

// summarize returns the summary of the snapshot that an edit makes of parent.
// The three numbers count manifests.
func summarize(parent *table.Snapshot, edit Edit, created, kept, replaced int) *table.Summary {
	props := iceberg.Properties{
		"engine-name":        "sinter",
		"manifests-created":  strconv.Itoa(created),
		"manifests-kept":     strconv.Itoa(kept),
		"manifests-replaced": strconv.Itoa(replaced),
	}
	for _, c := range counters {
		added := c.sum(edit.Add)
		if added > 0 {
			props[c.added] = strconv.FormatInt(added, 10)
		}
		removed := c.sum(edit.Remove)
		if removed > 0 {
			props[c.removed] = strconv.FormatInt(removed, 10)
		}
		if c.total == "" {
			continue
		}
		// A total stays unknown if the parent lacks it, or has one that is too low to be right.
		before := totalOf(parent, c.total)
		after := before + added - removed
		if before >= 0 && after >= 0 {
			props[c.total] = strconv.FormatInt(after, 10)
		}
	}
	maps.Copy(props, edit.Summary)

	partitions := map[string]bool{}
	for _, f := range slices.Concat(edit.Add, edit.Remove) {
		partitions[f.Partition.Key] = true
	}
	props["changed-partition-count"] = strconv.Itoa(len(partitions))
	return &table.Summary{Operation: edit.Operation, Properties: props}
}

// totalOf returns a total from a snapshot's summary, or -1 if it is unknown.
// A nil snapshot is an empty table.
func totalOf(s *table.Snapshot, key string) int64 {
	switch {
	case s == nil:
		return 0
	case s.Summary == nil:
		return -1
	}
	return s.Summary.Properties.GetInt64(key, -1)
}
