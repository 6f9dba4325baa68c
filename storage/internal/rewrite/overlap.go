package rewrite

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A span is the range of a sort field's values in one data file.
type span struct {
	index        int // of the data file
	lower, upper any // both nil if there are only NULLs and NaNs
}

// Overlaps groups data files into clusters whose ranges of a sort field overlap, and returns the
// files' indexes. It uses the first of the fields that has more than one value among the files.
// The clusters are in rising order, and neighbours share at most the value at which they meet.
// The result is nil if the files' bounds do not show their ranges.
func Overlaps(schema *iceberg.Schema, dataFiles []*snapshot.File, fields []table.SortField) [][]int {
	var spans []span
	for _, f := range fields {
		spans = spansOf(schema, dataFiles, f)
		if spans == nil || !haveOneValue(spans) {
			break
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int {
		if c := primitive.CompareNullsFirst(a.lower, b.lower); c != 0 {
			return c
		}
		return primitive.CompareNullsFirst(a.upper, b.upper)
	})

	var (
		clusters [][]int
		highest  any // the greatest upper bound so far
	)
	for _, s := range spans {
		if primitive.CompareNullsFirst(s.lower, highest) >= 0 {
			clusters = append(clusters, nil)
		}
		last := len(clusters) - 1
		clusters[last] = append(clusters[last], s.index)
		if primitive.CompareNullsFirst(s.upper, highest) > 0 {
			highest = s.upper
		}
	}
	return clusters
}

// haveOneValue reports whether all bounds of the spans are equal.
func haveOneValue(spans []span) bool {
	value := spans[0].lower
	for _, s := range spans {
		if primitive.CompareNullsFirst(s.lower, value) != 0 || primitive.CompareNullsFirst(s.upper, value) != 0 {
			return false
		}
	}
	return true
}

// spansOf returns the range of a sort field in each data file, or nil if any of them is unknown.
func spansOf(schema *iceberg.Schema, dataFiles []*snapshot.File, f table.SortField) []span {
	source, ok := schema.FindFieldByID(f.SourceID())
	if !ok || !f.Transform.PreservesOrder() {
		return nil
	}
	bound := func(bounds map[int][]byte) any {
		// A bound that cannot be transformed counts as unknown.
		v, _ := transformer(f, source).Apply(primitive.FromBound(source.Type, bounds[source.ID]))
		return v
	}

	var spans []span
	for i, dataFile := range dataFiles {
		m := dataFile.Metrics()
		s := span{index: i, lower: bound(m.Lower), upper: bound(m.Upper)}
		hasValues := m.NullCounts[source.ID]+m.NaNCounts[source.ID] < dataFile.Rows
		if hasValues && (s.lower == nil || s.upper == nil) {
			return nil
		}
		spans = append(spans, s)
	}
	return spans
}
