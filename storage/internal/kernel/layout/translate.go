package layout

import (
	"bytes"
	"slices"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel/column"
)

// A Translator turns the batches of a bound column into those of its leaf. It
// can be reused.
type Translator struct {
	binding  *Binding
	fill     *column.Dictionary // the one value of an absent leaf, unless that is NULL
	rep, def []byte
	zeros    []int32 // indexes into fill
}

// Reset starts on a chunk.
func (t *Translator) Reset(b *Binding) {
	t.binding = b
	t.fill = nil
	if b.Absent && b.fillDef == b.Leaf.Def {
		t.fill = column.NewDictionary(b.Leaf.Type.Width, b.fill)
	}
}

// Translate rewrites the levels of b, and the values if the leaf is absent. For
// a binding without a column, b needs only a Len. The result is valid until the
// next call.
func (t *Translator) Translate(b *column.Batch) error {
	bd := t.binding
	if !bd.Absent && bd.defs == nil {
		return nil
	}

	t.translateDefs(b)
	if bd.Absent {
		t.dropDeeperEntries(b)
	}
	if bytes.IndexByte(t.def, forbidden) >= 0 {
		return fault.Errorf(fault.ErrDamaged, "a required field has no value")
	}

	b.Def = t.def
	b.MaxDef = bd.Leaf.Def
	if bd.Absent {
		n := b.Defined(0, b.Len)
		t.zeros = slices.Grow(t.zeros, n)
		b.Values = column.Values{}
		b.Dictionary = t.fill
		b.Indexes = t.zeros[:n]
	}
	if b.MaxDef == 0 {
		b.Def = nil
	}
	return nil
}

// translateDefs sets t.def to the leaf's definition level for each entry of b.
func (t *Translator) translateDefs(b *column.Batch) {
	defs := t.binding.defs
	t.def = slices.Grow(t.def[:0], b.Len)[:b.Len]
	if b.Def != nil {
		for i, d := range b.Def {
			t.def[i] = defs[d]
		}
		return
	}

	// All entries are at the highest level.
	level := t.binding.fillDef
	if defs != nil {
		level = defs[b.MaxDef]
	}
	for i := range t.def {
		t.def[i] = level
	}
}

// dropDeeperEntries gives b the repetition levels of an absent leaf. The neighbour may lie in lists of its own, and
// the entries for their further elements have no counterpart in the leaf.
func (t *Translator) dropDeeperEntries(b *column.Batch) {
	bd := t.binding
	t.rep = t.rep[:0]
	for i, r := range b.Rep {
		if r <= bd.fillRep {
			t.def[len(t.rep)] = t.def[i]
			t.rep = append(t.rep, r)
		}
	}

	if b.Rep != nil {
		b.Len = len(t.rep)
		t.def = t.def[:len(t.rep)]
	} else if bd.Leaf.Rep > 0 {
		// The leaf lies in a list that is itself absent, so every entry begins a row.
		t.rep = append(t.rep, make([]byte, b.Len)...)
	}

	b.Rep = nil
	if bd.Leaf.Rep > 0 {
		b.Rep = t.rep
	}
}
