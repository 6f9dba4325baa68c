package snapshot

import (
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// A counter is one figure of a snapshot summary, under Java's names for it.
type counter struct {
	added, removed, total string
	count                 func(*File) int64
}

func files(kinds ...Kind) func(*File) int64 {
	return among(kinds, func(*File) int64 { return 1 })
}

func rows(kinds ...Kind) func(*File) int64 {
	return among(kinds, func(f *File) int64 { return f.Rows })
}

func among(kinds []Kind, count func(*File) int64) func(*File) int64 {
	return func(f *File) int64 {
		for _, kind := range kinds {
			if f.Kind == kind {
				return count(f)
			}
		}
		return 0
	}
}

var counters = []counter{
	{"added-data-files", "deleted-data-files", "total-data-files", files(Data)},
	{"added-records", "deleted-records", "total-records", rows(Data)},
	{"added-files-size", "removed-files-size", "total-files-size", func(f *File) int64 { return f.Size }},
	{"added-delete-files", "removed-delete-files", "total-delete-files", files(Position, Vector, Equality)},
	{"added-position-delete-files", "removed-position-delete-files", "", files(Position)},
	{"added-dvs", "removed-dvs", "", files(Vector)},
	{"added-equality-delete-files", "removed-equality-delete-files", "", files(Equality)},
	{"added-position-deletes", "removed-position-deletes", "total-position-deletes", rows(Position, Vector)},
	{"added-equality-deletes", "removed-equality-deletes", "total-equality-deletes", rows(Equality)},
}

func summarize(parent *table.Snapshot, edit Edit, created, kept, replaced int) *table.Summary {
	partitions := map[string]bool{}
	sum := func(c counter, files []*File) (n int64) {
		for _, f := range files {
			n += c.count(f)
			partitions[f.Partition.Key] = true
		}
		return n
	}
	props := iceberg.Properties{
		"engine-name":        "sinter",
		"manifests-created":  strconv.Itoa(created),
		"manifests-kept":     strconv.Itoa(kept),
		"manifests-replaced": strconv.Itoa(replaced),
	}
	for _, c := range counters {
		added := sum(c, edit.Add)
		removed := sum(c, edit.Remove)
		if added > 0 {
			props[c.added] = strconv.FormatInt(added, 10)
		}
		if removed > 0 {
			props[c.removed] = strconv.FormatInt(removed, 10)
		}
		// A total that the parent lacks stays unknown.
		if before := totalOf(parent, c.total); c.total != "" && before >= 0 && before+added >= removed {
			props[c.total] = strconv.FormatInt(before+added-removed, 10)
		}
	}
	maps.Copy(props, edit.Summary)
	props["changed-partition-count"] = strconv.Itoa(len(partitions))
	return &table.Summary{Operation: edit.Operation, Properties: props}
}

func totalOf(s *table.Snapshot, key string) int64 {
	switch {
	case s == nil:
		return 0
	case s.Summary == nil:
		return -1
	}
	return s.Summary.Properties.GetInt64(key, -1)
}
