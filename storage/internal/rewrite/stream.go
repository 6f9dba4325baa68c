package rewrite

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A stream is the rows bound for one partition, in the order of their pieces.
type stream struct {
	part   partition.Tuple
	pieces []*piece
	// regrouped, if set, has those rows too, at places, and is quicker to take them from.
	regrouped *kernel.Source
	places    *roaring64.Bitmap
	outputs   []*snapshot.File
	paths     kernel.Paths
}

// A piece is the rows that one input gives to a stream.
type piece struct {
	in    *input
	part  partition.Tuple
	kept  *roaring64.Bitmap
	start int64 // the rows of the stream before it
}

// split assigns the surviving rows of inputs to the partitions of spec.
func split(ctx context.Context, s *State, inputs []*input, spec *partition.Spec) ([]*stream, error) {
	ctx, stop := s.ReadAhead(ctx, s.Budget, dataFilesOf(inputs), kernel.ReadWholeBytes)
	defer stop()
	pieces := make([][]*piece, len(inputs))
	err := snapshot.Each(ctx, inputs, func(ctx context.Context, i int, in *input) (err error) {
		if spec == nil || spec.ID == in.dataFile.Partition.Spec.ID {
			pieces[i] = []*piece{{in: in, part: in.dataFile.Partition, kept: survivors(in)}}
			return nil
		}
		return s.Budget.Compute(ctx, func() error {
			pieces[i], err = repartition(ctx, s, in, spec)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	var streams []*stream
	byKey := map[string]*stream{}
	for _, p := range slices.Concat(pieces...) {
		if byKey[p.part.Key] == nil {
			byKey[p.part.Key] = &stream{part: p.part}
			streams = append(streams, byKey[p.part.Key])
		}
		st := byKey[p.part.Key]
		if n := len(st.pieces); n > 0 {
			last := st.pieces[n-1]
			p.start = last.start + int64(last.kept.GetCardinality())
		}
		st.pieces = append(st.pieces, p)
	}
	if spec == nil && len(streams) > 1 {
		return nil, fmt.Errorf("a group that is to keep its partition spans %d", len(streams))
	}
	return streams, nil
}

func survivors(in *input) *roaring64.Bitmap {
	return roaring64.AndNot(deletes.All(in.dataFile), in.deleted)
}

// repartition reads just the columns that spec needs. The kernel then takes the
// input once for each partition, which keeps it on the column path and holds
// few outputs open. See regroup for when that is too often.
func repartition(ctx context.Context, s *State, in *input, spec *partition.Spec) ([]*piece, error) {
	schema := spec.Sources(s.Schema)
	partitioner, err := spec.Partitioner(schema)
	if err != nil {
		return nil, err
	}
	pieces := map[string]*piece{}
	err = s.Rows(ctx, in.dataFile, schema, in.deleted, func(pos int64, row []any) error {
		part, err := partitioner.Of(row)
		if err != nil {
			return err
		}
		if pieces[part.Key] == nil {
			pieces[part.Key] = &piece{in: in, part: part, kept: roaring64.New()}
		}
		pieces[part.Key].kept.Add(uint64(pos))
		return nil
	})
	return slices.Collect(maps.Values(pieces)), err
}

// A concatenation is the mapping of a rewrite that keeps rows in input order.
type concatenation struct{ streams []*stream }

func (c *concatenation) add(s *stream) { c.streams = append(c.streams, s) }

func (c *concatenation) release() {}

func (c *concatenation) locate(_ context.Context, found func(out *snapshot.File, pos uint64)) error {
	for _, s := range c.streams {
		// first counts the rows of the stream that lie before outputs[0].
		outputs := s.outputs
		first := uint64(0)
		for _, p := range s.pieces {
			for it := roaring64.And(p.in.late, p.kept).Iterator(); it.HasNext(); {
				row := uint64(p.start) + p.kept.Rank(it.Next()) - 1
				for row-first >= uint64(outputs[0].Rows) {
					outputs, first = outputs[1:], first+uint64(outputs[0].Rows)
				}
				found(outputs[0], row-first)
			}
		}
	}
	return nil
}
