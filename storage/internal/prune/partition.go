package prune

import (
	"math"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// mayMatchPartition judges a partition by each of its fields that derive from the column.
func (p predicate) mayMatchPartition(t partition.Tuple, columnID int) bool {
	for i, f := range t.Spec.Fields {
		if _, unknown := f.Transform.(iceberg.UnknownTransform); unknown || f.Void() || f.Source.ID != columnID {
			continue
		}
		if !p.mayMatchField(f, t.Values[i]) {
			return false
		}
	}
	return true
}

func (p predicate) mayMatchField(f partition.Field, v any) bool {
	switch {
	case v == nil:
		return p.mayMatch(column{null: true})
	case primitive.IsNaN(v):
		return p.mayMatch(column{nan: true})
	case f.Identity():
		return p.mayMatch(column{lower: v, upper: v, other: true})
	}
	ordered := f.Transform.PreservesOrder()
	switch p.op {
	case iceberg.OpIsNull:
		return false
	case iceberg.OpEQ, iceberg.OpIn:
		return slices.ContainsFunc(p.values, func(x any) bool { return atMost(f, v, x) && atLeast(f, v, x) })
	case iceberg.OpLT:
		return !ordered || wraps(f, v) || atMost(f, v, step(f, p.values[0], -1))
	case iceberg.OpLTEQ:
		return !ordered || wraps(f, v) || atMost(f, v, p.values[0])
	case iceberg.OpGT:
		return !ordered || wraps(f, p.values[0]) || atLeast(f, v, step(f, p.values[0], 1))
	case iceberg.OpGTEQ:
		return !ordered || wraps(f, p.values[0]) || atLeast(f, v, p.values[0])
	case iceberg.OpStartsWith:
		return !ordered || hasPrefix(v, p.values[0]) || hasPrefix(p.values[0], v)
	}
	return true
}

// atMost reports whether the partition value v may be at most that of x.
func atMost(f partition.Field, v, x any) bool {
	limit, err := f.Apply(x)
	if err != nil {
		return true
	}
	// Iceberg before 0.11 put times before 1970 one partition too high.
	if _, timed := f.Transform.(iceberg.TimeTransform); timed {
		n, _ := primitive.Int(v)
		if m, _ := primitive.Int(limit); m < 0 && n == m+1 {
			return true
		}
	}
	return primitive.Compare(v, limit) <= 0
}

func atLeast(f partition.Field, v, x any) bool {
	limit, err := f.Apply(x)
	return err != nil || primitive.Compare(v, limit) >= 0
}

// wraps reports whether v is so near an end of its integer type that truncation
// may have wrapped around, which breaks the order.
func wraps(f partition.Field, v any) bool {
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

// step turns a strict bound into an inclusive one where the type allows, so
// that ts < '2024-05-02' leaves out the partition of that day.
func step(f partition.Field, v any, by int64) any {
	n, ok := primitive.Int(v)
	if !ok {
		return v
	}
	next, err := primitive.As(f.Source.Type, n+by)
	if err != nil || int64(primitive.Compare(next, v)) != by {
		return v
	}
	return next
}
