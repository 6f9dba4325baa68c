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
	fill     *column.Dictionary // the values of an absent leaf's fill, if it has any
	rep, def []byte
	indexes  []int32 // into fill
}

// Reset starts on a chunk.
func (t *Translator) Reset(b *Binding) {
	t.binding = b
	t.fill = nil
	t.indexes = t.indexes[:0]
	if b.Absent && b.fill.values.Len() > 0 {
		t.fill = column.NewDictionary(b.fill.values)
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
		t.completeFills(b)
	}
	if bytes.IndexByte(t.def, forbidden) >= 0 {
		return fault.Errorf(fault.ErrDamaged, "a required field has no value")
	}

	b.Def = t.def
	b.MaxDef = bd.Leaf.Def
	if bd.Absent {
		n := b.Defined(0, b.Len)
		for i := len(t.indexes); i < n; i++ {
			t.indexes = append(t.indexes, int32(i%bd.fill.values.Len()))
		}
		b.Values = column.Values{}
		b.Dictionary = t.fill
		b.Indexes = t.indexes[:n]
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
	var level byte
	if defs != nil {
		level = defs[b.MaxDef]
	} else {
		level = t.binding.fill.def[0]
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

// completeFills adds the further entries of an absent leaf's fill after each first one.
func (t *Translator) completeFills(b *column.Batch) {
	f := t.binding.fill
	if len(f.def) == 1 {
		return
	}

	var rep, def []byte
	for i, d := range t.def {
		rep = append(rep, t.rep[i])
		def = append(def, d)
		if d == f.def[0] {
			rep = append(rep, f.rep[1:]...)
			def = append(def, f.def[1:]...)
		}
	}
	t.rep = rep
	t.def = def
	b.Rep = rep
	b.Len = len(def)
}
