package rewrite

import (
	"context"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

const (
	// originBytes is enough for any origin.
	originBytes = 5
	// tailRows is how many origins a permutation collects in memory before it spills them.
	tailRows = 4096
)

// A permutation is the mapping of a sort. It lists the origin of every row, in the order of the
// outputs. An origin is the row's position in its stream's inputs laid end to end, deleted rows
// included. The list is needed only if deletes arrive late, so it is kept on disk.
type permutation struct {
	streams  []*stream
	spill    *sharedSpill     // nil until there are extents
	extents  []sorting.Extent // the spilled origins, tailRows in each
	tail     []byte           // the origins after those
	released bool
}

// record appends the origins of the next rows. The kernel calls it, as kernel.Order.Placed.
func (p *permutation) record(origins []uint64) error {
	for _, origin := range origins {
		p.tail = append(binary.LittleEndian.AppendUint32(p.tail, uint32(origin)), byte(origin>>32))
		if len(p.tail) < tailRows*originBytes {
			continue
		}

		if p.spill == nil {
			p.spill = acquireSharedSpill()
		}
		extent, err := p.spill.write(p.tail)
		if err != nil {
			return err
		}
		p.extents = append(p.extents, extent)
		p.tail = p.tail[:0]
	}
	return nil
}

func (p *permutation) add(s *stream) { p.streams = append(p.streams, s) }

func (p *permutation) release() {
	if p.spill != nil && !p.released {
		p.spill.release()
	}
	p.released = true
}

func (p *permutation) locate(ctx context.Context, found func(out *snapshot.File, pos uint64)) error {
	var end int64 // counts the rows of all outputs so far
	for _, s := range p.streams {
		late, err := s.lateOrigins()
		if err != nil {
			return err
		}
		for _, out := range s.outputs {
			start := end
			end += out.Rows
			if late.IsEmpty() {
				continue
			}
			err := p.read(ctx, start, end, func(row int64, origin uint64) {
				if late.Contains(origin) {
					found(out, uint64(row-start))
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// read calls yield with the origin of each row in [from, to). Rows are counted through all outputs.
func (p *permutation) read(ctx context.Context, from, to int64, yield func(row int64, origin uint64)) error {
	row := from
	for row < to && ctx.Err() == nil {
		i := row / tailRows
		block, err := p.block(i)
		if err != nil {
			return err
		}
		for end := min(to, (i+1)*tailRows); row < end; row++ {
			origin := block[row%tailRows*originBytes:]
			yield(row, uint64(binary.LittleEndian.Uint32(origin))|uint64(origin[4])<<32)
		}
	}
	return ctx.Err()
}

// block returns the encoded origins from row i*tailRows on.
func (p *permutation) block(i int64) ([]byte, error) {
	if i < int64(len(p.extents)) {
		return p.spill.file.Read(p.extents[i])
	}
	return p.tail, nil
}

// lateOrigins returns the origins of the stream's rows that have late deletes.
func (s *stream) lateOrigins() (*roaring64.Bitmap, error) {
	origins := roaring64.New()
	var first uint64 // the origin of the first row of the piece's input
	for _, p := range s.pieces {
		for it := p.late().Iterator(); it.HasNext(); {
			pos := it.Next()
			if s.presorted == nil {
				origins.Add(first + pos)
				continue
			}
			// The sort's only input was the scratch file, so the origin is a position there.
			origin, err := s.presortedRows.Select(p.rowInStream(pos))
			if err != nil {
				return nil, err
			}
			origins.Add(origin)
		}
		first += uint64(p.in.dataFile.Rows)
	}
	return origins, nil
}
