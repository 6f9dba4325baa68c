package rewrite

import (
	"context"

	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A mapping knows where a rewrite put each row. A rewrite that keeps the rows in order uses
// a concatenation, and a sort uses a permutation.
type mapping interface {
	// add records the next stream, once its outputs are written.
	add(*stream)
	// locate calls found with the new place of each row that has a late delete.
	locate(ctx context.Context, found func(out *snapshot.File, pos uint64)) error
	// release frees the mapping's temporary files.
	release()
}

// A concatenation is the mapping of a rewrite that keeps the rows in the order of the inputs.
// It stores nothing for each row, because a row's new place follows from counting those before it.
type concatenation struct{ streams []*stream }

func (c *concatenation) add(s *stream) { c.streams = append(c.streams, s) }

func (c *concatenation) release() {}

func (c *concatenation) locate(_ context.Context, found func(out *snapshot.File, pos uint64)) error {
	for _, s := range c.streams {
		outputs := s.outputs
		var first uint64 // how many rows of the stream come before outputs[0]
		for _, p := range s.pieces {
			for it := p.late().Iterator(); it.HasNext(); {
				row := p.rowInStream(it.Next())
				for row-first >= uint64(outputs[0].Rows) {
					first += uint64(outputs[0].Rows)
					outputs = outputs[1:]
				}
				found(outputs[0], row-first)
			}
		}
	}
	return nil
}
