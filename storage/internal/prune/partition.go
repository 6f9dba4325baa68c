package prune

import (
	"math"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// mayMatchPartition reports whether a row of the partition may pass the test.
// It asks each of the partition's fields that has the column as its source.
func (p predicate) mayMatchPartition(t partition.Tuple, columnID int) bool {
	for i, f := range t.Spec.Fields {
		_, unknown := f.Transform.(iceberg.UnknownTransform)
		if unknown || f.Void() || f.Source.ID != columnID {
			continue
		}
		if !p.mayMatchField(f, t.Values[i]) {
			return false
		}
	}
	return true
}

// mayMatchField reports whether a row may pass the test if the partition field f has the value v.
func (p predicate) mayMatchField(f partition.Field, v any) bool {
	switch {
	case v == nil:
		return p.mayMatch(column{null: true})
	case primitive.IsNaN(v):
		return p.mayMatch(column{nan: true})
	case f.Identity():
		return p.mayMatch(column{lower: v, upper: v, other: true})
	}

	// v is a transformed value, so we transform the predicate's values too, and compare those.
	// Only equality can be judged under a transform that does not keep the order, such as bucket.
	ordered := f.Transform.PreservesOrder()
	switch p.op {
	case iceberg.OpIsNull:
		return false
	case iceberg.OpEQ, iceberg.OpIn:
		return slices.ContainsFunc(p.values, func(x any) bool { return mayBeAtMost(f, v, x) && mayBeAtLeast(f, v, x) })
	case iceberg.OpLT:
		return !ordered || mayWrap(f, v) || mayBeAtMost(f, v, adjacent(f, p.values[0], -1))
	case iceberg.OpLTEQ:
		return !ordered || mayWrap(f, v) || mayBeAtMost(f, v, p.values[0])
	case iceberg.OpGT:
		return !ordered || mayWrap(f, p.values[0]) || mayBeAtLeast(f, v, adjacent(f, p.values[0], 1))
	case iceberg.OpGTEQ:
		return !ordered || mayWrap(f, p.values[0]) || mayBeAtLeast(f, v, p.values[0])
	case iceberg.OpStartsWith:
		return !ordered || hasPrefix(v, p.values[0]) || hasPrefix(p.values[0], v)
	}
	return true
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
