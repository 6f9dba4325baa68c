package layout

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/variant"
)

// A Reshredding is a part of a variant that a file shreds otherwise than an output does. Its values have to be put
// together from the leaves of From, and taken apart into those of To. Both have the same levels down to their groups.
//
// It is as small a part as can be. If both are objects, they lack the fields that both shred, whose leaves are bound
// or reshredded by themselves.
type Reshredding struct {
	From, To *Pair
	// Variant is the field that From lies in.
	Variant *Node
	// Witness is NoColumn, unless fields were left out. Then it is the value leaf of one of them beside From, whose
	// levels tell where there is an object.
	Witness int
	// NeedsKeys says that there are objects, so that the variant's metadata must be read.
	NeedsKeys bool
	// Field says that the pairs are those of an object's field, which alone can be missing.
	Field bool
}

// Reshreddings returns what makes the Reshredded leaves among a file's bindings to l. stored is the layout of the same
// schema with the file's own shreddings.
func (l *Layout) Reshreddings(stored *Layout, bindings []Binding) []Reshredding {
	var all []Reshredding
	var visit func(r Reshredding)
	visit = func(r Reshredding) {
		from := r.From
		to := r.To
		if bindings[to.Value].Reshredded {
			all = append(all, r.withoutSharedFields())
		}
		if from.Element != nil && to.Element != nil {
			visit(Reshredding{From: from.Element, To: to.Element, Variant: r.Variant})
		}
		for _, f := range to.Fields {
			if shared := from.fieldPair(f.Name); shared != nil {
				visit(Reshredding{From: shared, To: f, Variant: r.Variant, Field: true})
			}
		}
	}
	for i, n := range stored.Variants {
		visit(Reshredding{From: n.Pair, To: l.Variants[i].Pair, Variant: n})
	}
	return all
}

func (r Reshredding) withoutSharedFields() Reshredding {
	from := *r.From
	to := *r.To
	r.Witness = NoColumn
	from.Fields = nil
	for _, f := range r.From.Fields {
		if r.To.fieldPair(f.Name) == nil {
			from.Fields = append(from.Fields, f)
		} else {
			r.Witness = f.Value
		}
	}
	to.Fields = slices.DeleteFunc(slices.Clone(to.Fields), func(f *Pair) bool {
		return r.From.fieldPair(f.Name) != nil
	})

	r.From = &from
	r.To = &to
	r.NeedsKeys = from.hasObjects() || to.hasObjects()
	return r
}

// Reads returns the leaves of the stored layout that r needs.
func (r *Reshredding) Reads() []int {
	leaves := r.From.Leaves()
	if r.Witness != NoColumn {
		leaves = append(leaves, r.Witness)
	}
	if r.NeedsKeys {
		leaves = append(leaves, r.Variant.First)
	}
	return leaves
}

// Leaves returns the leaves of a pair, of which the first is that of its value.
func (p *Pair) Leaves() []int {
	leaves := []int{p.Value}
	switch p.Type {
	case variant.Null:
	case variant.Array:
		leaves = append(leaves, p.Element.Leaves()...)
	case variant.Object:
		for _, f := range p.Fields {
			leaves = append(leaves, f.Leaves()...)
		}
	default:
		leaves = append(leaves, p.Value+1)
	}
	return leaves
}

func (p *Pair) hasObjects() bool {
	return p.Type == variant.Object || (p.Element != nil && p.Element.hasObjects())
}

// FieldIndex returns the index in Fields of the one that has a name, or false if there is none. It tries hint first.
func (p *Pair) FieldIndex(name []byte, hint int) (int, bool) {
	// The fields of an object come in order, so the name is mostly at the hint, or would belong there.
	fields := p.Fields
	if hint < len(fields) && fields[hint].Name == string(name) {
		return hint, true
	}
	if (hint == len(fields) || fields[hint].Name > string(name)) && (hint == 0 || fields[hint-1].Name < string(name)) {
		return hint, false
	}
	return slices.BinarySearchFunc(fields, string(name), func(f *Pair, name string) int {
		return strings.Compare(f.Name, name)
	})
}

func (p *Pair) fieldPair(name string) *Pair {
	if i, found := p.FieldIndex([]byte(name), 0); found {
		return p.Fields[i]
	}
	return nil
}
