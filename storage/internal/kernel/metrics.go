package kernel

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinter/sinter/storage/internal/kernel/column"
	"github.com/sinter/sinter/storage/internal/kernel/layout"
)

// A metricsMode says which metrics a manifest keeps of a column. A mode above zero means counts and bounds, and is
// the length to which those bounds are truncated.
type metricsMode int

const (
	noMetrics      metricsMode = -1
	countMetrics   metricsMode = 0
	defaultMetrics metricsMode = 16
	fullMetrics    metricsMode = math.MaxInt
)

const (
	metricsPrefix      = "write.metadata.metrics."
	defaultMetricsKey  = metricsPrefix + "default"
	inferredColumnsKey = metricsPrefix + "max-inferred-column-defaults"
)

// metricsModes gives the mode of every field, as Java's MetricsConfig does.
type metricsModes struct {
	fallback metricsMode
	byID     map[int]metricsMode
	named    map[int]bool // the fields that have a property of their own
}

func (m metricsModes) of(id int) metricsMode {
	if mode, ok := m.byID[id]; ok {
		return mode
	}
	return m.fallback
}

// metricsModes reads write.metadata.metrics.*. sorted lists the ids of the fields by which the table is sorted.
func (p *properties) metricsModes(schema *iceberg.Schema, sorted []int) metricsModes {
	m := metricsModes{fallback: defaultMetrics, byID: map[int]metricsMode{}, named: map[int]bool{}}

	// Unless the table sets a default, only its first columns get metrics.
	inferred := p.integer(inferredColumnsKey, 100, 0, math.MaxInt32).n
	ids := primitiveIDs(nil, schema.Fields())
	if _, ok := p.all[defaultMetricsKey]; ok {
		m.fallback = p.metricsMode(defaultMetricsKey)
	} else if len(ids) > inferred {
		m.fallback = noMetrics
		for _, id := range ids[:inferred] {
			m.byID[id] = defaultMetrics
		}
	}

	// Sort columns get bounds even if the default has none.
	if m.fallback <= countMetrics {
		for _, id := range sorted {
			m.byID[id] = defaultMetrics
		}
	}

	for _, name := range p.suffixes(metricsPrefix + "column.") {
		mode := p.metricsMode(metricsPrefix + "column." + name)
		if f, ok := schema.FindFieldByName(name); ok {
			m.byID[f.ID] = mode
			m.named[f.ID] = true
		}
	}
	return m
}

func (p *properties) metricsMode(key string) metricsMode {
	mode, valid := parseMetricsMode(p.all[key])
	if !valid {
		p.reject(key, "one of none, counts, truncate(N), full")
	}
	return mode
}

func parseMetricsMode(s string) (mode metricsMode, valid bool) {
	s = strings.ToLower(strings.TrimSpace(s))
	switch s {
	case "none":
		return noMetrics, true
	case "counts":
		return countMetrics, true
	case "full":
		return fullMetrics, true
	}

	length := strings.TrimSuffix(strings.TrimPrefix(s, "truncate("), ")")
	n, err := strconv.Atoi(length)
	return metricsMode(n), err == nil && n >= 1 && s == "truncate("+length+")"
}

// primitiveIDs appends the ids of the primitive fields. A struct's own come before those of the fields nested in it.
func primitiveIDs(ids []int, fields []iceberg.NestedField) []int {
	for _, f := range fields {
		if _, nested := f.Type.(iceberg.NestedType); !nested && !iceberg.IsMetadataColumn(f.ID) {
			ids = append(ids, f.ID)
		}
	}
	for _, f := range fields {
		if t, nested := f.Type.(iceberg.NestedType); nested {
			ids = primitiveIDs(ids, t.Fields())
		}
	}
	return ids
}

// columnTotals sums the chunks of one column of a file.
type columnTotals struct {
	size    int64
	entries int64
	stats   column.Stats
}

// emptyMetrics returns Metrics whose counts and bounds can be added to.
func emptyMetrics() Metrics {
	return Metrics{
		ValueCounts: map[int]int64{},
		NullCounts:  map[int]int64{},
		NaNCounts:   map[int]int64{},
		Lower:       map[int][]byte{},
		Upper:       map[int][]byte{},
	}
}

// newMetrics returns the metrics of a written file, from the totals of its leaves.
func newMetrics(l *layout.Layout, modes metricsModes, totals []columnTotals) Metrics {
	m := emptyMetrics()
	m.ColumnSizes = map[int]int64{}
	for _, n := range l.Variants {
		m.addVariant(l, n, modes.of(n.Field.ID), totals)
	}
	for i, t := range totals {
		leaf := &l.Leaves[i]
		id := leaf.Field.ID
		mode := modes.of(id)
		if mode == noMetrics || leaf.Variant != nil {
			continue
		}
		m.ColumnSizes[id] = t.size
		if leaf.Rep > 0 {
			// No filter can name a field in a list or map, and its counts are not counts of rows.
			continue
		}

		m.ValueCounts[id] = t.entries
		m.NullCounts[id] = t.stats.Nulls
		if leaf.Type.Float() {
			m.NaNCounts[id] = t.stats.NaNs
		}
		if mode > countMetrics && t.stats.Bounded && hasOneOrder(leaf) {
			m.setBounds(leaf, t.stats, int(mode))
		}
	}
	return m
}

// hasOneOrder reports whether all readers order a column's values alike. The spec compares UUIDs as unsigned numbers
// and Java as signed ones, so any bounds could make one reader skip live rows.
func hasOneOrder(leaf *layout.Leaf) bool {
	return !leaf.Field.Type.Equals(iceberg.PrimitiveTypes.UUID)
}

// setBounds records a leaf's bounds, with strings and binaries truncated to a length.
func (m Metrics) setBounds(leaf *layout.Leaf, s column.Stats, length int) {
	lower, upper := truncatedBounds(leaf, s, length)
	if lower != nil {
		m.Lower[leaf.Field.ID] = leaf.Bound(lower)
	}
	if upper != nil {
		m.Upper[leaf.Field.ID] = leaf.Bound(upper)
	}
}

// truncatedBounds returns a leaf's bounds as stored values. One that does not exist is nil.
func truncatedBounds(leaf *layout.Leaf, s column.Stats, length int) (lower, upper []byte) {
	if leaf.Type.Physical != format.ByteArray {
		return s.Min, s.Max
	}
	// Java fails to plan a scan over a string bound that is not UTF-8.
	if b := leaf.Type.LowerBound(s.Min, length); !leaf.Type.Text || utf8.Valid(b) {
		lower = append([]byte{}, b...)
	}
	if b, exists := leaf.Type.UpperBound(s.Max, length); exists && (!leaf.Type.Text || utf8.Valid(b)) {
		upper = append([]byte{}, b...)
	}
	return lower, upper
}
