package prune

import (
	"hash/maphash"
	"math"
	"slices"
	"sync/atomic"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A verdict is what a partition says about a predicate.
type verdict struct {
	partition partition.Tuple
	mayMatch  bool
	identity  bool // whether the partition gives the column's value
}

// verdicts remember what recent partitions say about one predicate, since many files share a partition.
type verdicts struct {
	predicate predicate
	byHash    [64]atomic.Pointer[verdict]
}

var keySeed = maphash.MakeSeed()

func (vs *verdicts) of(t partition.Tuple) *verdict {
	slot := &vs.byHash[maphash.String(keySeed, t.Key)%uint64(len(vs.byHash))]
	v := slot.Load()
	if v == nil || v.partition.Key != t.Key || v.partition.Spec != t.Spec {
		v = vs.predicate.judge(t)
		slot.Store(v)
	}
	return v
}

// judge asks each of a partition's fields that has the predicate's column as its source.
func (p predicate) judge(t partition.Tuple) *verdict {
	v := &verdict{partition: t, mayMatch: true}
	for i, f := range t.Spec.Fields {
		if p.isJudgedBy(f) {
			v.mayMatch = v.mayMatch && p.mayMatchField(f, t.Values[i])
			v.identity = v.identity || f.Identity()
		}
	}
	return v
}

// isJudgedBy reports whether the values of a partition field say something about the predicate's column.
func (p predicate) isJudgedBy(f partition.Field) bool {
	return f.Source.ID == p.column.ID && !f.Untyped && !f.Void()
}

// mayMatchField reports whether a row may pass the test if the partition field f has the value v.
func (p predicate) mayMatchField(f partition.Field, v any) bool {
	switch {
	case v == nil:
		return p.mayMatch(column{null: true})
	case primitive.IsNaN(v):
		return p.mayMatch(column{nan: true})
	}
	return p.mayMatchBetween(f, v, v)
}

// mayMatchBetween reports whether a row may pass the test if the partition field f has a value
// from lower to upper. Neither is NULL or NaN.
func (p predicate) mayMatchBetween(f partition.Field, lower, upper any) bool {
	values := column{lower: lower, upper: upper, other: true}
	if f.Identity() {
		return p.mayMatch(values)
	}

	// The values are transformed, so we transform the predicate's values too, and compare those.
	// Only equality can be judged under a transform that does not keep the order, such as bucket.
	ordered := f.Transform.PreservesOrder()
	wraps := mayWrap(f, lower) || mayWrap(f, upper)
	switch p.op {
	case iceberg.OpIsNull:
		return false
	case iceberg.OpEQ, iceberg.OpIn:
		return slices.ContainsFunc(p.values, func(x any) bool {
			return mayBeAtMost(f, lower, x) && mayBeAtLeast(f, upper, x)
		})
	case iceberg.OpLT:
		return !ordered || wraps || mayBeAtMost(f, lower, adjacent(f, p.values[0], -1))
	case iceberg.OpLTEQ:
		return !ordered || wraps || mayBeAtMost(f, lower, p.values[0])
	case iceberg.OpGT:
		return !ordered || mayWrap(f, p.values[0]) || mayBeAtLeast(f, upper, adjacent(f, p.values[0], 1))
	case iceberg.OpGTEQ:
		return !ordered || mayWrap(f, p.values[0]) || mayBeAtLeast(f, upper, p.values[0])
	case iceberg.OpStartsWith:
		prefix, isText := p.values[0].(string)
		return !ordered || !isText || p.mayMatch(values) || values.mayHavePrefixOf(prefix)
	}
	return true
}

// mayHavePrefixOf reports whether the bounds leave room for a string that s starts with.
func (c column) mayHavePrefixOf(s string) bool {
	for n := range len(s) {
		if c.inBounds(s[:n]) {
			return true
		}
	}
	return false
}

// mayBeAtMost reports whether the partition value v may be at most the partition value
// of x, which is a value of the source column.
func mayBeAtMost(f partition.Field, v, x any) bool {
	limit, err := f.Apply(x)
	if err != nil {
		return true
	}
	// Iceberg before 0.11 put times before 1970 one partition too high.
	if _, isTime := f.Transform.(iceberg.TimeTransform); isTime {
		stored, _ := primitive.Int(v)
		correct, _ := primitive.Int(limit)
		if correct < 0 && stored == correct+1 {
			return true
		}
	}
	return primitive.Compare(v, limit) <= 0
}

// mayBeAtLeast is the counterpart of mayBeAtMost.
func mayBeAtLeast(f partition.Field, v, x any) bool {
	limit, err := f.Apply(x)
	return err != nil || primitive.Compare(v, limit) >= 0
}

// mayWrap reports whether v is so near an end of its integer type that the truncate
// transform may have wrapped around, which breaks the order.
func mayWrap(f partition.Field, v any) bool {
	t, truncates := f.Transform.(iceberg.TruncateTransform)
	n, integer := primitive.Int(v)
	if !truncates || !integer {
		return false
	}
	limit := int64(math.MaxInt64)
	if _, narrow := v.(int32); narrow {
		limit = math.MaxInt32
	}
	return n >= limit-int64(t.Width) || n <= -limit+int64(t.Width)
}

// adjacent returns the value just before v for a step of -1, or just after it for 1. If the type has
// no such value, it returns v. This turns a strict bound into an inclusive one, so that
// ts < '2024-05-02' leaves out the partition of that day.
func adjacent(f partition.Field, v any, step int64) any {
	n, ok := primitive.Int(v)
	if !ok {
		return v
	}
	next, err := primitive.As(f.Source.Type, n+step)
	if err != nil {
		return v
	}
	if int64(primitive.Compare(next, v)) != step {
		return v // The step overflowed.
	}
	return next
}
