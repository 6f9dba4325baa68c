package column

import (
	"fmt"
	"slices"

	"github.com/sinter/sinter/storage/internal/kernel/codec"
	"github.com/sinter/sinter/storage/internal/kernel/meta"
)

// On its way through an encoder, a value is copied several times: into the dictionary, the open page and the bounds.
// This file spares those copies for a value so large that they would count.

const (
	// hugeBytes is the size from which a value gets a page of its own.
	hugeBytes = 8 << 20
	// keptBoundLength is the length up to which a chunk keeps its bounds whole in any case.
	keptBoundLength = 64 << 10
)

// limitBounds cuts bounds that are longer than the file or its manifest will need.
func (e *Encoder) limitBounds(s Stats) Stats {
	n := max(e.settings.BoundLength, keptBoundLength)
	if max(len(s.Min), len(s.Max)) <= n {
		return s
	}
	return s.shorten(e.typ, n)
}

// isHuge reports whether an entry of b is a row with a huge value. value is the index that its value would have.
func (b *Batch) isHuge(entry, value int) bool {
	defined := b.Def == nil || b.Def[entry] == b.MaxDef
	return b.Rep == nil && defined && len(b.Value(value)) >= hugeBytes
}

// writeHuge writes one entry of b as a PLAIN page, straight from the memory of b. The encoder stays plain.
func (e *Encoder) writeHuge(b *Batch, entry, value int) error {
	if err := e.flush(); err != nil {
		return err
	}
	values := &b.Values
	if b.Dictionary != nil {
		values = &b.Dictionary.values
		value = int(b.Indexes[value])
	}

	own := e.values
	defer func() { e.values = own }()
	data := values.data[values.offsets[value]:values.offsets[value+1]]
	e.values = Values{data: data, offsets: []uint32{0, uint32(len(data))}}
	e.plain = true
	e.rows = 1
	e.appendLevels(b, entry, entry+1)
	return e.flush()
}

// compressHuge is compress for a page whose values follow its levels without being in the same memory.
func (e *Encoder) compressHuge(h *meta.PageHeader, levels []byte, verbatim int, values []byte) ([][]byte, error) {
	body, err := codec.EncodeHuge(e.settings.Compressor, levels[verbatim:], values)
	if err != nil {
		return nil, fmt.Errorf("compress page: %w", err)
	}
	body = slices.Insert(body, 0, slices.Clone(levels[:verbatim]))
	return sealBody(h, len(levels)+len(values), body)
}
