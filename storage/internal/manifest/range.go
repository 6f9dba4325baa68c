package manifest

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// A Range is what a manifest list says about the values of one partition field in a manifest.
// Whatever the list leaves out, or says in a way that cannot be trusted, counts as possible.
type Range struct {
	// Lower and Upper bound the values other than NULL and NaN. Both are nil if they are unknown.
	Lower, Upper any
	// Null and NaN say whether the field may have these values.
	Null, NaN bool
}

// Range decodes the summary of the field with the given index in the manifest's spec.
func (m Manifest) Range(spec *partition.Spec, field int) Range {
	typ := spec.Fields[field].Type
	float := typ.Equals(iceberg.PrimitiveTypes.Float32) || typ.Equals(iceberg.PrimitiveTypes.Float64)
	unknown := Range{Null: true, NaN: float}
	if spec.Fields[field].Untyped || spec.ID != m.Spec || len(m.Partitions) != len(spec.Fields) {
		return unknown
	}

	// A writer that does not keep NaNs apart may have compared with one, which spoils the bounds.
	s := m.Partitions[field]
	if float && (s.HasNaN == nil || *s.HasNaN) {
		return unknown
	}
	// Absent bounds should mean that all values are NULL, but iceberg-go also leaves out an empty bound.
	lower := decodeSummaryBound(typ, s.Lower)
	upper := decodeSummaryBound(typ, s.Upper)
	if lower == nil || upper == nil || primitive.Compare(lower, upper) > 0 {
		return unknown
	}
	return Range{Lower: lower, Upper: upper, Null: s.HasNull}
}

// decodeSummaryBound returns nil for a bound that is not safe to skip a manifest by.
func decodeSummaryBound(typ iceberg.Type, bound []byte) any {
	// A date that has become a timestamp is scaled as a bound, and is not as a partition value.
	const dateBytes = 4
	wasDate := len(bound) == dateBytes && typ.Equals(iceberg.PrimitiveTypes.Timestamp)
	if len(bound) == 0 || wasDate {
		return nil
	}
	return primitive.FromBound(typ, bound)
}

// MayHave reports whether the manifest may list a file for which the field has the value v.
// That is nil, or of the Go type that a partition.Tuple has for the field.
func (r Range) MayHave(v any) bool {
	switch {
	case v == nil:
		return r.Null
	case primitive.IsNaN(v):
		return r.NaN
	case r.Lower == nil:
		return true
	}
	return primitive.Compare(r.Lower, v) <= 0 && primitive.Compare(v, r.Upper) <= 0
}
