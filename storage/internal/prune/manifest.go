package prune

import (
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
)

// A ManifestFilter judges manifests by the ranges of their partition values in a manifest list.
type ManifestFilter struct{ test test[manifest.Manifest] }

// NewManifestFilter compiles an expression that names columns of schema. A nil one matches everything.
func NewManifestFilter(
	schema *iceberg.Schema, specs partition.Specs, expr iceberg.BooleanExpression,
) (ManifestFilter, error) {
	compiled, err := compile(schema, expr, func(p predicate) test[manifest.Manifest] {
		return func(m manifest.Manifest) bool { return p.mayMatchManifest(specs[m.Spec], m) }
	})
	return ManifestFilter{test: compiled}, err
}

// MayMatch reports whether a manifest may list a file that the [Filter] of the same expression keeps.
func (f ManifestFilter) MayMatch(m manifest.Manifest) bool { return f.test(m) }

func (p predicate) mayMatchManifest(spec *partition.Spec, m manifest.Manifest) bool {
	if spec == nil {
		return true // Reading the manifest reports the damage.
	}
	for i, f := range spec.Fields {
		if p.isJudgedBy(f) && p.fitsSourceOf(f) && !p.mayMatchRange(f, m.Range(spec, i)) {
			return false
		}
	}
	return true
}

// fitsSourceOf reports whether the predicate's column has the type by which the field's bounds are
// decoded, or a narrower one. In a snapshot from before the table was replaced, it can have any type.
func (p predicate) fitsSourceOf(f partition.Field) bool {
	types := iceberg.PrimitiveTypes
	switch now := f.Source.Type.(type) {
	case iceberg.Int64Type:
		return p.column.Type.Equals(types.Int32) || p.column.Type.Equals(now)
	case iceberg.Float64Type:
		return isFloat(p.column)
	case iceberg.DecimalType:
		then, ok := p.column.Type.(iceberg.DecimalType)
		return ok && then.Scale() == now.Scale()
	}
	return p.column.Type.Equals(f.Source.Type)
}

func (p predicate) mayMatchRange(f partition.Field, r manifest.Range) bool {
	switch {
	case r.Lower == nil:
		return true
	case r.Null && p.mayMatch(column{null: true}):
		return true
	}
	return p.mayMatchBetween(f, r.Lower, r.Upper)
}
