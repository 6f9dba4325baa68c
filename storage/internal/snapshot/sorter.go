package snapshot

import (
	"cmp"
	"container/heap"
	"context"
	"slices"

	"github.com/sinter/sinter/internal/progress"
	"github.com/sinter/sinter/storage/internal/avro"
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/partition"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// spillBytes is about how much of a run is written to the disk, and read back, at a time.
const spillBytes = 16 << 10

// An entrySorter orders the entries of manifests by partition. It is an external merge sort of
// segments, so entries are encoded once and from then on only copied.
type entrySorter struct {
	spec   *partition.Spec
	sortBy []int // indexes of the spec's fields
	// runBytes is how much a runBuilder holds before it spills.
	runBytes int
	spill    sorting.Spill
}

// compare orders partitions by the values of the fields to sort by.
func (s *entrySorter) compare(a, b partition.Tuple) int {
	for _, i := range s.sortBy {
		if c := primitive.CompareNullsFirst(a.Values[i], b.Values[i]); c != 0 {
			return c
		}
	}
	return 0
}

// read makes runs of the live files of manifests, and counts the files.
func (s *entrySorter) read(ctx context.Context, w *writer, manifests []Manifest) (runs []*run, files int, err error) {
	parts := divideEvenly(manifests, workers(ctx))
	advance := progress.Start(ctx, progress.Sort, len(manifests))
	builders := make([]runBuilder, len(parts))
	err = inParallel(ctx, len(parts), workers(ctx), func(ctx context.Context, i int) error {
		builders[i].sorter = s
		return builders[i].read(ctx, w, parts[i], advance)
	})
	for _, b := range builders {
		runs = append(runs, b.runs...)
		files += b.files
	}
	return runs, files, err
}

// divideEvenly cuts manifests into up to n parts that have about the same number of files.
func divideEvenly(manifests []Manifest, n int) [][]Manifest {
	var total int64
	for _, m := range manifests {
		total += m.LiveFiles()
	}

	var parts [][]Manifest
	var files int64
	start := 0
	for i, m := range manifests {
		files += m.LiveFiles()
		isFull := len(parts) < n-1 && files > total/int64(n)*int64(len(parts)+1)
		if isFull || i == len(manifests)-1 {
			parts = append(parts, manifests[start:i+1])
			start = i + 1
		}
	}
	return parts
}

// A segment is some existing entries of one partition.
type segment struct {
	partition partition.Tuple
	entries   []byte // for each, its rows, its sequence number and its data
}

// each calls visit for each entry.
func (g segment) each(visit func(manifest.Encoded) error) error {
	for d := avro.NewDecoder(g.entries); d.More(); {
		e := manifest.Encoded{Status: manifest.Existing, Rows: d.Varint(), Sequence: d.Varint(), Data: d.Blob()}
		if err := d.Err(); err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// A run is a sorted sequence of segments.
type run struct {
	held    []segment        // the first ones
	spilled []sorting.Extent // the others
	rank    int              // among the runs that are merged; it keeps the sort stable
}

// A runBuilder makes runs of the entries that one goroutine reads.
type runBuilder struct {
	sorter *entrySorter
	runs   []*run
	files  int // in all

	segments []*openSegment          // in the order in which they began
	latest   map[string]*openSegment // by partition key
	bytes    int                     // that the segments take
}

type openSegment struct {
	partition partition.Tuple
	entries   avro.Encoder
}

// read makes runs of the live files of manifests, of which there is at least one. The last run stays in memory.
func (b *runBuilder) read(ctx context.Context, w *writer, manifests []Manifest, advance func()) error {
	encoder, err := w.newEncoder(kindOf(manifests[0].Manifest))
	if err != nil {
		return err
	}
	add := func(f *File) error {
		e, err := encoder.encode(f, manifest.Existing)
		if err != nil {
			return err
		}
		return b.add(e, f.Partition)
	}

	err = w.scanInOrder(ctx, manifests, func(_ int, scan scanFunc) error {
		defer advance()
		return scan(add)
	})
	b.endRun()
	return err
}

func (b *runBuilder) add(e manifest.Encoded, part partition.Tuple) error {
	g := b.latest[part.Key]
	if g == nil || len(g.entries.Encoded()) >= spillBytes {
		g = &openSegment{partition: part}
		if b.latest == nil {
			b.latest = map[string]*openSegment{}
		}
		b.latest[part.Key] = g
		b.segments = append(b.segments, g)
		const segmentBytes = 256 // with its partition
		b.bytes += segmentBytes + 2*len(part.Key)
	}

	before := cap(g.entries.Encoded())
	g.entries.Long(e.Rows)
	g.entries.Long(e.Sequence)
	g.entries.Bytes(e.Data)
	b.bytes += cap(g.entries.Encoded()) - before
	b.files++
	if b.bytes < b.sorter.runBytes {
		return nil
	}
	return b.sorter.moveToDisk(b.endRun())
}

// endRun makes a run, in memory, of the entries since the last.
func (b *runBuilder) endRun() *run {
	slices.SortStableFunc(b.segments, func(x, y *openSegment) int { return b.sorter.compare(x.partition, y.partition) })
	r := &run{held: make([]segment, len(b.segments))}
	for i, g := range b.segments {
		r.held[i] = segment{partition: g.partition, entries: g.entries.Encoded()}
	}
	b.runs = append(b.runs, r)
	b.segments = nil
	b.latest = nil
	b.bytes = 0
	return r
}

// moveToDisk spills the segments of a new run.
func (s *entrySorter) moveToDisk(r *run) error {
	var block avro.Encoder
	for i, g := range r.held {
		if err := encodePartition(&block, g.partition); err != nil {
			return err
		}
		block.Bytes(g.entries)
		if len(block.Encoded()) < spillBytes && i < len(r.held)-1 {
			continue
		}
		extent, err := s.spill.Write(block.Encoded())
		if err != nil {
			return err
		}
		r.spilled = append(r.spilled, extent)
		block.Reset()
	}
	r.held = nil
	return nil
}

func encodePartition(out *avro.Encoder, part partition.Tuple) error {
	for _, v := range part.Values {
		if !out.Present(v != nil) {
			continue
		}
		encoded, err := primitive.Encode(v)
		if err != nil {
			return err
		}
		out.Bytes(encoded)
	}
	return nil
}

// refill reads the next segments of a run back, if it holds none and has more.
func (s *entrySorter) refill(r *run) error {
	if len(r.held) > 0 || len(r.spilled) == 0 {
		return nil
	}
	block, err := s.spill.Read(r.spilled[0])
	if err != nil {
		return err
	}
	r.spilled = r.spilled[1:]

	d := avro.NewDecoder(block)
	for d.More() {
		part, err := s.decodePartition(d)
		if err != nil {
			return err
		}
		r.held = append(r.held, segment{partition: part, entries: d.Blob()})
	}
	return d.Err()
}

func (s *entrySorter) decodePartition(d *avro.Decoder) (partition.Tuple, error) {
	byID := make(map[int]any, len(s.spec.Fields))
	for _, f := range s.spec.Fields {
		if !d.Present() {
			byID[f.FieldID] = nil
		} else if v := primitive.Decode(f.Type, d.Blob()); v != nil {
			// A value that cannot be decoded stays out, so that Tuple fails and does not take it for NULL.
			byID[f.FieldID] = v
		}
	}
	return s.spec.Tuple(byID)
}

// merge calls visit for the segments of all runs, in order. It uses the runs up.
func (s *entrySorter) merge(ctx context.Context, runs []*run, visit func(segment) error) error {
	heads := &runHeap{sorter: s}
	for i, r := range runs {
		r.rank = i
		if err := s.refill(r); err != nil {
			return err
		}
		if len(r.held) > 0 {
			heap.Push(heads, r)
		}
	}

	for heads.Len() > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		least := heads.runs[0]
		if err := visit(least.held[0]); err != nil {
			return err
		}
		least.held = least.held[1:]
		if err := s.refill(least); err != nil {
			return err
		}
		if len(least.held) > 0 {
			heap.Fix(heads, 0)
		} else {
			least.held = nil
			heap.Pop(heads)
		}
	}
	return nil
}

// A runHeap implements heap.Interface, with the run that has the least first segment on top.
type runHeap struct {
	sorter *entrySorter
	runs   []*run
}

func (h *runHeap) Len() int      { return len(h.runs) }
func (h *runHeap) Swap(i, j int) { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }
func (h *runHeap) Push(r any)    { h.runs = append(h.runs, r.(*run)) }

func (h *runHeap) Less(i, j int) bool {
	a, b := h.runs[i], h.runs[j]
	return cmp.Or(h.sorter.compare(a.held[0].partition, b.held[0].partition), a.rank-b.rank) < 0
}

func (h *runHeap) Pop() any {
	last := h.runs[len(h.runs)-1]
	h.runs = h.runs[:len(h.runs)-1]
	return last
}
