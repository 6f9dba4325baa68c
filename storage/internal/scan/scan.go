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

// A Func computes a result from Columns, which it must not change or keep.
// size is roughly the result's bytes, which limit how far the scan runs ahead of
// its reader. A size of 0 means that there is no result.
type Func[T any] func(dataFile int, b *kernel.Batch) (result T, size int, err error)

// Run reads what Table.Scan would, by column and on all threads. It calls
// newFunc once for each thread, on the caller's goroutine. A thread gives its
// function some of the rows, in the table's order, and the results of all come in
// that order too. No function is running once the iteration has ended.
func Run[T any](ctx context.Context, t *loaded.Table, fields []int, filter iceberg.BooleanExpression, newFunc func() Func[T],
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		s, err := planScan(ctx, t, fields, filter)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		ctx, stop := s.ReadAhead(ctx, s.Budget, s.files(), kernel.ReadWholeBytes)
		defer stop()
		defer s.close()
		prefetch.Run(ctx, len(s.parts), runtime.GOMAXPROCS(0), func() prefetch.Worker[T] {
			f := newFunc()
			return func(ctx context.Context, part int, emit func(T, int) error) error {
				return s.read(ctx, s.parts[part], func(b *kernel.Batch) error {
					result, size, err := f(s.parts[part].dataFile, b)
					if err != nil || size == 0 {
						return err
					}
					return emit(result, size)
				})
			}
		})(yield)
	}
}

type scan struct {
	*rewrite.State
	schema   *iceberg.Schema
	mayMatch prune.Filter
	parts    []part
}

// A part is the work of one thread: a share of a file's row groups, usually one.
type part struct {
	*scanFile
	index int
}

// A scanFile is opened by the first of its parts, and closed by the last.
type scanFile struct {
	dataFile, parts int
	finished        atomic.Int64
	once            sync.Once
	open            *kernel.Scan
	err             error
}

func planScan(ctx context.Context, t *loaded.Table, fields []int, filter iceberg.BooleanExpression) (_ *scan, err error) {
	s := &scan{}
	if s.schema, err = project(t, fields); err != nil {
		return nil, err
	}
	if s.mayMatch, err = prune.New(t.Schema, filter); err != nil {
		return nil, err
	}
	if s.State, err = t.Files(ctx); err != nil {
		return nil, err
	}
	for i, dataFile := range s.DataFiles {
		if s.mayMatch(dataFile) {
			file := &scanFile{dataFile: i, parts: max(len(dataFile.Entry.SplitOffsets), 1)}
			for index := range file.parts {
				s.parts = append(s.parts, part{file, index})
			}
		}
	}
	// Manifests list the newest files first; people expect the order of insertion.
	slices.SortStableFunc(s.parts, func(a, b part) int {
		return cmp.Compare(s.DataFiles[a.dataFile].Sequence, s.DataFiles[b.dataFile].Sequence)
	})
	return s, nil
}

// files returns what the scan opens, in order.
func (s *scan) files() []*snapshot.File {
	var dataFiles []*snapshot.File
	for _, p := range s.parts {
		if p.index == 0 {
			dataFiles = append(dataFiles, s.DataFiles[p.dataFile])
		}
	}
	return s.WithDeleteFiles(dataFiles)
}

func (s *scan) read(ctx context.Context, p part, yield func(*kernel.Batch) error) error {
	p.once.Do(func() { p.open, p.err = s.openFile(ctx, p.dataFile) })
	if p.err != nil {
		return p.err
	}
	groups := p.open.Groups()
	for g := groups * p.index / p.parts; g < groups*(p.index+1)/p.parts; g++ {
		err := p.open.Read(ctx, g, yield)
		if err != nil {
			return err
		}
	}
	if p.finished.Add(1) == int64(p.parts) {
		p.close()
	}
	return nil
}

func (s *scan) openFile(ctx context.Context, i int) (*kernel.Scan, error) {
	dataFile := s.DataFiles[i]
	src, err := s.Source(dataFile)
	if err != nil {
		return nil, err
	}
	src.Deleted = func(ctx context.Context) (*roaring64.Bitmap, error) { return s.Loader.Deleted(ctx, dataFile) }
	return kernel.OpenScan(ctx, src, s.schema, func(metrics func() kernel.Metrics) bool {
		group := *dataFile
		group.Metrics = sync.OnceValue(func() manifest.Metrics { return manifest.Metrics(metrics()) })
		return s.mayMatch(&group)
	})
}

func (f *scanFile) close() {
	if f.open != nil {
		_ = f.open.Close() // It was only read.
		f.open = nil
	}
}

func (s *scan) close() {
	for _, p := range s.parts {
		p.close()
	}
}

// RowCount returns the rows of the current snapshot's data files, from its
// manifests. That is exact unless deletes apply to some of them, or a count is not plausible.
func RowCount(ctx context.Context, t *loaded.Table) (rows int64, exact bool, _ error) {
	s, err := t.Files(ctx)
	if err != nil {
		return 0, false, err
	}
	const mostRows = 1 << 36 // of one file
	exact = true
	for _, dataFile := range s.DataFiles {
		rows += dataFile.Rows
		exact = exact && len(s.DeleteFiles(dataFile)) == 0 && dataFile.Rows > 0 && dataFile.Rows <= mostRows
	}
	return rows, exact, nil
}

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
