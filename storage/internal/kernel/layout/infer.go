package layout

import (
	"maps"
	"slices"

	"github.com/sinter/sinter/internal/variant"
)

// These limit the columns that an inferred shredding takes.
const (
	maxInferredFields = 300
	maxInferredDepth  = 10
)

// Infer returns the shredding that suits most of some variants, or nil if none does.
func Infer(sample []variant.Value) (*Shredding, error) {
	trees := make([]any, len(sample))
	for i, v := range sample {
		tree, err := v.Decode()
		if err != nil {
			return nil, err
		}
		trees[i] = tree
	}
	return inferAll(trees, 0), nil
}

// inferAll lets each decoded value vote for the shredding that would take all of it.
func inferAll(trees []any, depth int) *Shredding {
	var votes []Vote
	for _, tree := range trees {
		if s := inferOne(tree, depth); s != nil {
			votes = append(votes, Vote{Shredding: s, Bytes: 1})
		}
	}
	return Elect(votes)
}

// inferOne returns nil for a value that tells nothing, such as null or an empty array.
func inferOne(tree any, depth int) *Shredding {
	if depth > maxInferredDepth {
		return nil
	}
	switch tree := tree.(type) {
	case map[string]any:
		s := &Shredding{Scalar: Scalar{Type: variant.Object}}
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			if field := inferOne(tree[name], depth+1); field != nil && len(s.Fields) < maxInferredFields {
				s.Fields = append(s.Fields, ShreddedField{Name: name, Shredding: field})
			}
		}
		if len(s.Fields) > 0 {
			return s
		}
	case []any:
		if element := inferAll(tree, depth+1); element != nil {
			return &Shredding{Scalar: Scalar{Type: variant.Array}, Element: element}
		}
	case variant.Primitive:
		if s := scalarOf(tree); s.Type != variant.Null {
			return &Shredding{Scalar: s}
		}
	}
	return nil
}

// scalarOf returns the widest column of a primitive's own type, or the zero Scalar.
func scalarOf(p variant.Primitive) Scalar {
	t := variant.TypeOf(p)
	digits := t.Digits()
	if digits == 0 {
		return Scalar{Type: t}
	}
	if scale := variant.Decimal(variant.Payload(p)).Scale; scale <= digits {
		return DecimalScalar(t, digits, scale)
	}
	return Scalar{}
}
