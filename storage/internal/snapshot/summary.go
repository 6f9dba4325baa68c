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

var counters = [...]counter{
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

// A tally adds up files for a summary. The zero value has none.
type tally struct {
	sums       [len(counters)]int64
	partitions map[string]bool // by key
}

func (t *tally) add(f *File) {
	for i, c := range counters {
		t.sums[i] += c.count(f)
	}
	t.addPartition(f.Partition.Key)
}

func (t *tally) merge(other tally) {
	for i, sum := range other.sums {
		t.sums[i] += sum
	}
	for key := range other.partitions {
		t.addPartition(key)
	}
}

func (t *tally) addPartition(key string) {
	if t.partitions == nil {
		t.partitions = map[string]bool{}
	}
	t.partitions[key] = true
}

// summarize returns the summary of the snapshot that an edit makes of parent.
func summarize(parent *table.Snapshot, edit Edit, manifests manifestChange) *table.Summary {
	props := iceberg.Properties{
		"engine-name":        "sinter",
		"manifests-created":  strconv.Itoa(len(manifests.created)),
		"manifests-kept":     strconv.Itoa(len(manifests.kept)),
		"manifests-replaced": strconv.Itoa(manifests.replaced),
	}
	var additions tally
	for _, f := range edit.Add {
		additions.add(f)
	}
	for i, c := range counters {
		added := additions.sums[i]
		if added > 0 {
			props[c.added] = strconv.FormatInt(added, 10)
		}
		removed := manifests.removed.sums[i]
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

	var changes tally
	changes.merge(additions)
	changes.merge(manifests.removed)
	props["changed-partition-count"] = strconv.Itoa(len(changes.partitions))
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
