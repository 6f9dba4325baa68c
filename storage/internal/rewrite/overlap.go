package rewrite

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/primitive"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A span is the range of a sort field in one of some bases.
type span struct {
	dataFile     int
	lower, upper any // both nil if there are only NULLs and NaNs
}

// Overlaps returns the indexes of bases in clusters, by their ranges of the first
// field that tells them apart. The clusters are in order, and at most touch.
// The result is nil if the bases' bounds cannot say.
func Overlaps(schema *iceberg.Schema, dataFiles []*snapshot.File, fields []table.SortField) (clusters [][]int) {
	var spans []span
	for _, f := range fields {
		spans = spansOf(schema, dataFiles, f)
		if spans == nil || !constant(spans) {
			break
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int {
		if c := compareBounds(a.lower, b.lower); c != 0 {
			return c
		}
		return compareBounds(a.upper, b.upper)
	})
	var reach any
	for _, s := range spans {
		if compareBounds(s.lower, reach) >= 0 {
			clusters = append(clusters, nil)
		}
		clusters[len(clusters)-1] = append(clusters[len(clusters)-1], s.dataFile)
		if compareBounds(s.upper, reach) > 0 {
			reach = s.upper
		}
	}
	return clusters
}

func compareBounds(a, b any) int {
	switch {
	case a != nil && b != nil:
		return primitive.Compare(a, b)
	case a != nil:
		return 1
	case b != nil:
		return -1
	}
	return 0
}

func constant(spans []span) bool {
	return !slices.ContainsFunc(spans, func(s span) bool {
		return compareBounds(s.lower, spans[0].lower) != 0 || compareBounds(s.upper, spans[0].lower) != 0
	})
}

// spansOf returns nil unless it knows the range of every base.
func spansOf(schema *iceberg.Schema, dataFiles []*snapshot.File, f table.SortField) (spans []span) {
	source, ok := schema.FindFieldByID(f.SourceID())
	if !ok || !f.Transform.PreservesOrder() {
		return nil
	}
	bound := func(bounds map[int][]byte) any {
		// A bound that cannot be transformed is as good as none.
		v, _ := transformer(f, source).Apply(primitive.FromBound(source.Type, bounds[source.ID]))
		return v
	}
	for i, dataFile := range dataFiles {
		m := dataFile.Entry.Metrics()
		s := span{dataFile: i, lower: bound(m.Lower), upper: bound(m.Upper)}
		if (s.lower == nil || s.upper == nil) && m.NullCounts[source.ID]+m.NaNCounts[source.ID] < dataFile.Rows {
			return nil
		}
		spans = append(spans, s)
	}
	return spans
}
