// Package scan reads a table's live rows on all cores, and delivers them in the table's order.
//
// A scan goes through the table's files a piece at a time, and skips those whose metadata rules out
// a match. It splits the others into parts, usually one for each Parquet row group. Worker threads
// decode the parts and apply the delete files, and package prefetch puts their results back in order.
package scan

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/manifest"
	"github.com/sinter/sinter/storage/internal/prefetch"
	"github.com/sinter/sinter/storage/internal/prune"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A Func computes results from a batch of a data file's rows, which it must not change or keep.
// It must stop if emit fails.
type Func[T any] func(dataFile *snapshot.File, rows *kernel.Batch, emit Emit[T]) error

// An Emit passes on a result, which accounts for the batch's rows before end. size is roughly
// the result's bytes, which limit how far the scan runs ahead of its reader.
type Emit[T any] func(result T, size int, end int32) error

// A Request says what to read of a table.
type Request struct {
	// Fields are the ids of top-level fields.
	Fields []int
	// Filter is unbound, and may be nil. It only skips files and row groups.
	Filter iceberg.BooleanExpression
	// Repeatable says that the functions may be given rows again whose results were not read. The
	// scan can then give up its memory while its reader is away.
	Repeatable bool
	// Threads limits how many read at once. With 0, there is one for each core.
	Threads int
}

// Run calls newFunc for each thread, and yields what those functions compute.
func Run[T any](ctx context.Context, t *loaded.Table, r Request, newFunc func() Func[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := run(ctx, t, r, newFunc, yield); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// run yields the results of each piece of the table, and returns the first error.
func run[T any](
	ctx context.Context, t *loaded.Table, r Request, newFunc func() Func[T], yield func(T, error) bool,
) error {
	schema, err := project(t, r.Fields)
	if err != nil {
		return err
	}
	mayMatch, err := prune.New(t.Schema, r.Filter)
	if err != nil {
		return err
	}

	threads := &threadFuncs[T]{newFunc: newFunc}
	for piece, err := range t.Pieces(ctx, r.Filter) {
		if err != nil {
			return err
		}
		s := &scan{state: piece, schema: schema, mayMatch: mayMatch, parts: partsOf(piece.DataFiles, mayMatch)}
		s.threads = cmp.Or(r.Threads, runtime.GOMAXPROCS(0))
		var results iter.Seq2[T, error]
		if r.Repeatable {
			results = prefetch.Pausable(t.Budget.Buffers(), unread(ctx, s, newFunc))
		} else {
			results = unread(ctx, s, threads.handOut())
		}
		for result, err := range results {
			if err != nil {
				return err
			}
			if !yield(result, nil) {
				return nil
			}
		}
	}
	return nil
}

// threadFuncs are the functions of a scan's threads. They may gather state, so all pieces share them.
type threadFuncs[T any] struct {
	newFunc func() Func[T]
	made    []Func[T]
}

// handOut returns a function that gives each thread of one piece a Func of its own.
func (f *threadFuncs[T]) handOut() func() Func[T] {
	given := 0
	return func() Func[T] {
		if given == len(f.made) {
			f.made = append(f.made, f.newFunc())
		}
		given++
		return f.made[given-1]
	}
}

// A place is a row of a scan.
type place struct {
	part int   // the index of its part
	row  int64 // its position in that part's file
}

// A placed result accounts for all the rows before end.
type placed[T any] struct {
	result T
	end    place
}

// unread returns the results of a scan. Each iteration goes on where the one before has ended.
func unread[T any](ctx context.Context, s *scan, newFunc func() Func[T]) iter.Seq2[T, error] {
	var reached place
	return func(yield func(T, error) bool) {
		from := reached
		parts := s.parts[from.part:]
		ctx, stop := s.state.ReadAhead(ctx, s.state.Budget, s.files(parts), kernel.ReadWholeBytes)
		defer stop()
		defer closeFiles(parts)

		tasks := prefetch.Tasks[placed[T]]{
			Count:     len(parts),
			Threads:   s.threads,
			NewWorker: func() prefetch.Worker[placed[T]] { return worker(s, from, newFunc()) },
			Memory:    s.state.Budget.Buffers(),
			Need: func(task int) prefetch.Need {
				file := parts[task].file
				return need(file.dataFile, file.parts, s.schema.NumFields())
			},
		}
		for r, err := range prefetch.Run(ctx, tasks) {
			reached = r.end
			if !yield(r.result, err) {
				return
			}
		}
	}
}

// worker returns what one thread does with each part that it is given. Task 0 is the part of from.
func worker[T any](s *scan, from place, compute Func[T]) prefetch.Worker[placed[T]] {
	return func(ctx context.Context, task int, out *prefetch.Output[placed[T]]) error {
		start := from
		if task > 0 {
			start = place{part: from.part + task}
		}
		p := s.parts[start.part]
		return s.read(ctx, p, start.row, func(rows *kernel.Batch) error {
			out.Hold(rows.Memory)
			return compute(p.file.dataFile, rows, func(result T, size int, end int32) error {
				after := place{part: start.part, row: rows.First + int64(end)}
				return out.Emit(ctx, placed[T]{result: result, end: after}, size)
			})
		})
	}
}

// A scan is the reading of one piece.
type scan struct {
	state    *rewrite.LiveFiles
	schema   *iceberg.Schema // of the fields to read
	mayMatch prune.Filter
	parts    []part
	threads  int
}

// A part is one thread's share of a data file's row groups.
type part struct {
	file  *sharedFile
	index int // among the parts of that file
}

// A sharedFile is a data file that the first of its parts opens, and the last closes.
type sharedFile struct {
	dataFile *snapshot.File
	parts    int

	mu      sync.Mutex
	reader  *kernel.Scan // nil unless the file is open
	reading int          // counts the parts that use the reader
	ended   bool         // the last part has been read
}

// partsOf returns the parts of those data files that may match, in the order to read them.
func partsOf(dataFiles []*snapshot.File, mayMatch prune.Filter) []part {
	var parts []part
	for _, dataFile := range dataFiles {
		if !mayMatch(dataFile) {
			continue
		}
		// A manifest's split offsets are usually those of the file's row groups.
		file := &sharedFile{dataFile: dataFile, parts: max(len(dataFile.Entry.SplitOffsets), 1)}
		for index := range file.parts {
			parts = append(parts, part{file: file, index: index})
		}
	}
	// Manifests list the newest files first, but people expect the order of insertion.
	slices.SortStableFunc(parts, func(a, b part) int { return snapshot.BySequence(a.file.dataFile, b.file.dataFile) })
	return parts
}

// project returns a schema of the table's top-level fields with the given ids, in that order.
func project(t *loaded.Table, ids []int) (*iceberg.Schema, error) {
	all := iceberg.SchemaWithRowLineage(t.Schema).Fields()
	fields := make([]iceberg.NestedField, len(ids))
	for i, id := range ids {
		at := slices.IndexFunc(all, func(f iceberg.NestedField) bool { return f.ID == id })
		if at < 0 {
			return nil, fault.Errorf(fault.ErrNoColumn, "%s has no column with id %d", t.Name(), id)
		}
		fields[i] = all[at]
	}
	return iceberg.NewSchema(t.Schema.ID, fields...), nil
}

// files returns the data files and delete files that reading some parts opens, in order.
func (s *scan) files(parts []part) []*snapshot.File {
	var dataFiles []*snapshot.File
	for i, p := range parts {
		if p.index == 0 || i == 0 {
			dataFiles = append(dataFiles, p.file.dataFile)
		}
	}
	return s.state.WithDeleteFiles(dataFiles)
}

// read calls yield for each batch of a part's rows, from a position in its file on.
func (s *scan) read(ctx context.Context, p part, from int64, yield func(*kernel.Batch) error) error {
	file := p.file
	reader, err := file.acquire(func() (*kernel.Scan, error) { return s.open(ctx, file.dataFile) })
	if err != nil {
		return err
	}
	defer file.release(p.index)

	groups := reader.Groups()
	first := groups * p.index / file.parts
	end := groups * (p.index + 1) / file.parts
	for group := first; group < end; group++ {
		if err := reader.Read(ctx, group, from, yield); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) open(ctx context.Context, dataFile *snapshot.File) (*kernel.Scan, error) {
	src, err := s.state.Source(dataFile)
	if err != nil {
		return nil, err
	}
	src.Deleted = func(ctx context.Context) (*roaring64.Bitmap, error) {
		return s.state.Loader.Deleted(ctx, dataFile)
	}

	// The filter judges a row group as it would a file that had the group's metrics.
	groupMayMatch := func(metrics func() kernel.Metrics) bool {
		return s.mayMatch(dataFile.WithMetrics(manifest.Metrics(metrics())))
	}
	return kernel.OpenScan(ctx, src, s.schema, groupMayMatch)
}

// acquire returns the file's reader, and calls open if it has none.
func (f *sharedFile) acquire(open func() (*kernel.Scan, error)) (*kernel.Scan, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil {
		reader, err := open()
		if err != nil {
			return nil, err
		}
		f.reader = reader
	}
	f.reading++
	return f.reader, nil
}

// release says that the part with an index is done with the reader.
func (f *sharedFile) release(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reading--
	f.ended = f.ended || index == f.parts-1
	if f.ended && f.reading == 0 {
		f.close()
	}
}

// closeFiles closes the files that are still open because the scan has ended early.
func closeFiles(parts []part) {
	for _, p := range parts {
		p.file.close()
		p.file.ended = false
	}
}

func (f *sharedFile) close() {
	if f.reader != nil {
		_ = f.reader.Close() // The file was only read.
		f.reader = nil
	}
}
