// Package scan reads a table's live rows on all cores, and delivers them in the table's order.
//
// A scan first skips the data files whose metadata rules out a match. It splits the others
// into parts, usually one for each Parquet row group. Worker threads decode the parts
// and apply the delete files, and package prefetch puts their results back in order.
package scan

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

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

// A Func computes a result from a batch of rows, which it must not change or keep. dataFile is
// the index of their file among the table's. size is roughly the result's bytes, which
// limit how far the scan runs ahead of its reader. A size of 0 means that there is no result.
type Func[T any] func(dataFile int, rows *kernel.Batch) (result T, size int, err error)

// Run reads the top-level fields with the given ids. It calls newFunc once for each thread,
// and yields what those functions compute. The unbound filter, which may be nil, only
// skips files and row groups.
func Run[T any](
	ctx context.Context, t *loaded.Table, fields []int, filter iceberg.BooleanExpression, newFunc func() Func[T],
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		s, err := plan(ctx, t, fields, filter)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		ctx, stop := s.state.ReadAhead(ctx, s.state.Budget, s.files(), kernel.ReadWholeBytes)
		defer stop()
		defer s.close()

		newWorker := func() prefetch.Worker[T] { return worker(s, newFunc()) }
		results := prefetch.Run(ctx, len(s.parts), runtime.GOMAXPROCS(0), newWorker)
		results(yield)
	}
}

// worker returns what one thread does with each part that it is given.
func worker[T any](s *scan, compute Func[T]) prefetch.Worker[T] {
	return func(ctx context.Context, i int, emit func(T, int) error) error {
		p := s.parts[i]
		return s.read(ctx, p, func(rows *kernel.Batch) error {
			result, size, err := compute(p.file.index, rows)
			if err != nil || size == 0 {
				return err
			}
			return emit(result, size)
		})
	}
}

type scan struct {
	state    *rewrite.LiveFiles
	schema   *iceberg.Schema // of the fields to read
	mayMatch prune.Filter
	parts    []part
}

// A part is one thread's share of a data file's row groups.
type part struct {
	file  *sharedFile
	index int // among the parts of that file
}

// A sharedFile is a data file that the first of its parts opens, and the last closes.
type sharedFile struct {
	index    int // among the table's data files
	parts    int
	finished atomic.Int64 // counts parts

	once    sync.Once
	reader  *kernel.Scan
	openErr error
}

func plan(ctx context.Context, t *loaded.Table, fields []int, filter iceberg.BooleanExpression) (*scan, error) {
	schema, err := project(t, fields)
	if err != nil {
		return nil, err
	}
	mayMatch, err := prune.New(t.Schema, filter)
	if err != nil {
		return nil, err
	}
	state, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}

	var parts []part
	for i, dataFile := range state.DataFiles {
		if !mayMatch(dataFile) {
			continue
		}
		// A manifest's split offsets are usually those of the file's row groups.
		file := &sharedFile{index: i, parts: max(len(dataFile.Entry.SplitOffsets), 1)}
		for index := range file.parts {
			parts = append(parts, part{file: file, index: index})
		}
	}
	// Manifests list the newest files first, but people expect the order of insertion.
	slices.SortStableFunc(parts, func(a, b part) int {
		return cmp.Compare(state.DataFiles[a.file.index].Sequence, state.DataFiles[b.file.index].Sequence)
	})
	return &scan{state: state, schema: schema, mayMatch: mayMatch, parts: parts}, nil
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

// files returns the data files and delete files that the scan opens, in order.
func (s *scan) files() []*snapshot.File {
	var dataFiles []*snapshot.File
	for _, p := range s.parts {
		if p.index == 0 {
			dataFiles = append(dataFiles, s.state.DataFiles[p.file.index])
		}
	}
	return s.state.WithDeleteFiles(dataFiles)
}

// read calls yield for each batch of a part's rows.
func (s *scan) read(ctx context.Context, p part, yield func(*kernel.Batch) error) error {
	file := p.file
	file.once.Do(func() {
		file.reader, file.openErr = s.open(ctx, s.state.DataFiles[file.index])
	})
	if file.openErr != nil {
		return file.openErr
	}

	groups := file.reader.Groups()
	first := groups * p.index / file.parts
	end := groups * (p.index + 1) / file.parts
	for group := first; group < end; group++ {
		if err := file.reader.Read(ctx, group, yield); err != nil {
			return err
		}
	}

	if file.finished.Add(1) == int64(file.parts) {
		file.close()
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
		group := *dataFile
		group.Metrics = sync.OnceValue(func() manifest.Metrics { return manifest.Metrics(metrics()) })
		return s.mayMatch(&group)
	}
	return kernel.OpenScan(ctx, src, s.schema, groupMayMatch)
}

// close closes the files that are still open because the scan has ended early.
func (s *scan) close() {
	for _, p := range s.parts {
		p.file.close()
	}
}

func (f *sharedFile) close() {
	if f.reader != nil {
		_ = f.reader.Close() // The file was only read.
		f.reader = nil
	}
}
