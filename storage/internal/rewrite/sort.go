package rewrite

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An Order is the order of a sort. Without fields it is that of the inputs.
type Order struct {
	Fields []table.SortField
	// Curve, Hilbert and Growth are those of kernel.Order.
	Curve, Hilbert bool
	Growth         float64
}

// id returns the id of the table's sort order that is the same as o, or else
// that of no order.
func (o Order) id(m table.Metadata) int64 {
	for _, known := range m.SortOrders() {
		var fields []table.SortField
		for _, f := range known.Fields() {
			fields = append(fields, f)
		}
		if !o.Curve && slices.EqualFunc(fields, o.Fields, table.SortField.Equals) {
			return int64(known.OrderID())
		}
	}
	return table.UnsortedSortOrderID
}

func (o Order) forKernel(schema *iceberg.Schema) (kernel.Order, error) {
	order := kernel.Order{Curve: o.Curve, Hilbert: o.Hilbert, Growth: o.Growth}
	for _, f := range o.Fields {
		source, ok := schema.FindFieldByID(f.SourceID())
		if !ok {
			return order, fault.Errorf(fault.ErrUnsupported, "the sort order uses column %d, which has been dropped; set another with WRITE ORDERED BY", f.SourceID())
		}
		field := sorting.Field{ID: source.ID, Descending: f.Direction == table.SortDESC, NullsLast: f.NullOrder == table.NullsLast}
		switch f.Transform.(type) {
		case iceberg.IdentityTransform:
		case iceberg.VoidTransform:
			continue
		case iceberg.UnknownTransform:
			return order, fault.Errorf(fault.ErrUnsupported, "the sort order uses the unknown transform %s; set another with WRITE ORDERED BY", f.Transform)
		default:
			field.Transform = transformer(f, source).Apply
		}
		order.Fields = append(order.Fields, field)
	}
	return order, nil
}

func transformer(f table.SortField, source iceberg.NestedField) partition.Field {
	return partition.Field{PartitionField: iceberg.PartitionField{Transform: f.Transform}, Source: source, Type: f.Transform.ResultType(source.Type)}
}

const (
	// originBytes hold any origin, and tailRows is how many stay in memory.
	originBytes = 5
	tailRows    = 4096
)

// A permutation is the mapping of a sort: the origin of every row, in the order
// of the outputs. It is spilled, and read through once when deletes arrive late.
type permutation struct {
	streams  []*stream
	ledger   *ledger // nil until there are extents
	extents  []sorting.Extent
	tail     []byte
	released bool
}

// record is kernel.Order.Placed.
func (p *permutation) record(origins []uint64) error {
	for _, origin := range origins {
		p.tail = append(binary.LittleEndian.AppendUint32(p.tail, uint32(origin)), byte(origin>>32))
		if len(p.tail) < tailRows*originBytes {
			continue
		}
		if p.ledger == nil {
			p.ledger = joinLedger()
		}
		extent, err := p.ledger.write(p.tail)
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
	if p.ledger != nil && !p.released {
		p.ledger.leave()
	}
	p.released = true
}

func (p *permutation) locate(ctx context.Context, found func(out *snapshot.File, pos uint64)) error {
	var row int64
	for _, s := range p.streams {
		late, err := s.lateOrigins()
		if err != nil {
			return err
		}
		for _, out := range s.outputs {
			first := row
			row += out.Rows
			if late.IsEmpty() {
				continue
			}
			err := p.read(ctx, first, row, func(row int64, origin uint64) {
				if late.Contains(origin) {
					found(out, uint64(row-first))
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// read calls yield with the origins of the rows [from, to) of all outputs.
func (p *permutation) read(ctx context.Context, from, to int64, yield func(row int64, origin uint64)) (err error) {
	for row := from; row < to && ctx.Err() == nil; {
		i := row / tailRows
		data := p.tail
		if i < int64(len(p.extents)) {
			if data, err = p.ledger.spill.Read(p.extents[i]); err != nil {
				return err
			}
		}
		for ; row < min(to, (i+1)*tailRows); row++ {
			origin := data[row%tailRows*originBytes:]
			yield(row, uint64(binary.LittleEndian.Uint32(origin))|uint64(origin[4])<<32)
		}
	}
	return ctx.Err()
}

// lateOrigins returns the origins of the rows that were deleted since they were read.
func (s *stream) lateOrigins() (_ *roaring64.Bitmap, err error) {
	origins := roaring64.New()
	first := uint64(0)
	for _, p := range s.pieces {
		for it := roaring64.And(p.in.late, p.kept).Iterator(); it.HasNext(); {
			pos := it.Next()
			origin := first + pos
			if s.regrouped != nil {
				if origin, err = s.places.Select(uint64(p.start) + p.kept.Rank(pos) - 1); err != nil {
					return nil, err
				}
			}
			origins.Add(origin)
		}
		first += uint64(p.in.dataFile.Rows)
	}
	return origins, nil
}
