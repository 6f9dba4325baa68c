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

// A stream is the rows that go to one partition: those of its first piece, then its second, and so on.
type stream struct {
	part   partition.Tuple
	pieces []*piece

	// If presorted is set, it is a scratch file that has the same rows at the positions
	// presortedRows, and is quicker to read them from. See dataWriter.presort.
	presorted     *kernel.Source
	presortedRows *roaring64.Bitmap

	// These are filled in when the stream is written.
	outputs []*snapshot.File
	paths   kernel.Paths
}

// add appends a piece to the stream.
func (s *stream) add(p *piece) {
	if n := len(s.pieces); n > 0 {
		last := s.pieces[n-1]
		p.start = last.start + last.rows()
	}
	s.pieces = append(s.pieces, p)
}

// changesPartition reports whether any rows of the stream come from another partition.
func (s *stream) changesPartition() bool {
	return slices.ContainsFunc(s.pieces, func(p *piece) bool { return p.in.dataFile.Partition.Key != s.part.Key })
}

// A piece is the rows that one input gives to a stream.
type piece struct {
	in    *input
	part  partition.Tuple // where the rows go
	start int64           // how many rows of the stream come before them
	// subset has their positions in the input. It is nil if they are all of its surviving rows.
	subset *roaring64.Bitmap
}

// kept returns the positions of the piece's rows in the input.
func (p *piece) kept() *roaring64.Bitmap {
	if p.subset == nil {
		return p.in.survivors()
	}
	return p.subset
}

// omitted returns the positions of the input's other rows. The bitmap must not be changed.
func (p *piece) omitted() *roaring64.Bitmap {
	if p.subset == nil {
		return p.in.deleted
	}
	return roaring64.AndNot(deletes.All(p.in.dataFile), p.subset)
}

// rows counts the piece's rows.
func (p *piece) rows() int64 {
	if p.subset == nil {
		return p.in.dataFile.Rows - int64(p.in.deleted.GetCardinality())
	}
	return int64(p.subset.GetCardinality())
}

// wholePiece returns all surviving rows of an input, to stay in its partition.
func wholePiece(in *input) *piece {
	return &piece{in: in, part: in.dataFile.Partition}
}

// late returns the positions of the piece's rows that have late deletes.
func (p *piece) late() *roaring64.Bitmap {
	if p.subset == nil {
		return p.in.late // No late position is among the deleted ones.
	}
	return roaring64.And(p.in.late, p.subset)
}

// rowInStream returns the index in the stream of the piece's row at a position of the input.
func (p *piece) rowInStream(pos uint64) uint64 {
	if p.subset == nil {
		return uint64(p.start) + pos - p.in.deleted.Rank(pos)
	}
	return uint64(p.start) + p.subset.Rank(pos) - 1 // Rank counts pos itself.
}

// split assigns the surviving rows of inputs to the partitions of spec, and returns a stream
// for each partition. With a nil spec, the inputs must share a partition and stay in it.
func split(ctx context.Context, s *LiveFiles, inputs []*input, spec *partition.Spec) ([]*stream, error) {
	ctx, stop := s.ReadAhead(ctx, s.Budget, dataFilesOf(inputs), kernel.ReadWholeBytes)
	defer stop()

	pieces := make([][]*piece, len(inputs))
	var moving []int // the inputs that have another spec
	for i, in := range inputs {
		if spec == nil || spec.ID == in.dataFile.Partition.Spec.ID {
			pieces[i] = []*piece{wholePiece(in)}
		} else {
			moving = append(moving, i)
		}
	}
	err := snapshot.Each(ctx, moving, func(ctx context.Context, _, i int) error {
		return s.Budget.Compute(ctx, func() error {
			var err error
			pieces[i], err = repartition(ctx, s, inputs[i], spec)
			return err
		})
	})
	if err != nil {
		return nil, err
	}

	var streams []*stream
	byPartition := map[string]*stream{}
	for _, p := range slices.Concat(pieces...) {
		st := byPartition[p.part.Key]
		if st == nil {
			st = &stream{part: p.part}
			byPartition[p.part.Key] = st
			streams = append(streams, st)
		}
		st.add(p)
	}
	if spec == nil && len(streams) > 1 {
		return nil, fmt.Errorf("a group that is to keep its partition spans %d", len(streams))
	}
	return streams, nil
}

// repartition divides the surviving rows of an input among the partitions of spec. It reads only
// the columns that spec needs. The kernel later reads the input once for each partition, which
// lets it work on whole columns and keep few outputs open. If that would be too often, the
// writer calls presort.
func repartition(ctx context.Context, s *LiveFiles, in *input, spec *partition.Spec) ([]*piece, error) {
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
		p := pieces[part.Key]
		if p == nil {
			p = &piece{in: in, part: part, subset: roaring64.New()}
			pieces[part.Key] = p
		}
		p.subset.Add(uint64(pos))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(pieces)), nil
}
