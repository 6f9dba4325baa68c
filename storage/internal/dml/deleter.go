package dml

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/loaded"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A deleter collects the rows to delete from the snapshot that was scanned.
type deleter struct {
	table  *loaded.Table
	method method

	// marks are the rows, and files their data files as the scans found them, both by path.
	marks  marks
	files  map[string]*snapshot.File
	rowIDs map[string][]idRun

	// locate sets these for the commit. wants are the marks, with the data files of scanned.
	scanned *rewrite.LiveFiles
	wants   []deletes.Want

	// These three spare each attempt to commit from repeating earlier work.
	earlier earlierDeletes
	writer  *deletes.Writer
	copier  *rewrite.Copier
}

// newDeleter returns a deleter of no rows of t. It writes delete files through namer,
// and copies of data files to staging.
func newDeleter(t *loaded.Table, staging fileio.FS, namer *naming.Namer) *deleter {
	return &deleter{
		table:  t,
		marks:  marks{},
		files:  map[string]*snapshot.File{},
		rowIDs: map[string][]idRun{},
		writer: deletes.NewWriter(t.Metadata(), namer),
		copier: rewrite.NewCopier(staging),
	}
}

// require makes the deleter use the given method, unless it uses a greater one.
func (d *deleter) require(m method) { d.method = max(d.method, m) }

// marksOf returns the marked rows of a data file, for the caller to add to.
func (d *deleter) marksOf(dataFile *snapshot.File) *roaring64.Bitmap {
	marked := d.marks[dataFile.Path]
	if marked == nil {
		marked = roaring64.New()
		d.marks[dataFile.Path] = marked
		d.files[dataFile.Path] = dataFile
	}
	return marked
}

// dataFiles returns the data files that have marks.
func (d *deleter) dataFiles() []*snapshot.File { return slices.Collect(maps.Values(d.files)) }

// hold returns a view, for a change, with data files that a scan of t has found.
// It refuses a file that is listed twice, which no single piece of a scan need show.
func hold(ctx context.Context, t *loaded.Table, dataFiles []*snapshot.File) (*rewrite.LiveFiles, error) {
	held, err := t.Holding(ctx, dataFiles)
	if errors.Is(err, fs.ErrNotExist) && hasExpired(ctx, t) {
		return nil, errMoved
	}
	if err != nil {
		return nil, err
	}
	for _, f := range dataFiles {
		if held.DataFile(f.Path) == nil {
			return nil, fault.Errorf(fault.ErrDamaged,
				"the snapshot lists %s more than once, so a delete from it would take more than one row", f.Path)
		}
	}
	return held, nil
}

// hasExpired reports whether the snapshot that t stands for is known to be gone from the table.
func hasExpired(ctx context.Context, t *loaded.Table) bool {
	scanned := t.Metadata().SnapshotByName(t.Branch)
	newest, err := t.Newest(ctx)
	return err == nil && scanned != nil && newest.Metadata.SnapshotByID(scanned.SnapshotID) == nil
}

// markAll marks the live rows of data files that have no marks yet, and returns
// their number. It reads the rows of a data file only if equality deletes apply to it,
// since nothing else tells how many rows those have left.
func (d *deleter) markAll(ctx context.Context, piece *rewrite.LiveFiles, dataFiles []*snapshot.File) (int64, error) {
	deleted := make([]*roaring64.Bitmap, len(dataFiles))
	err := snapshot.Each(ctx, dataFiles, func(ctx context.Context, i int, dataFile *snapshot.File) (err error) {
		deleted[i], err = d.earlier.of(ctx, piece, dataFile)
		return err
	})
	if err != nil {
		return 0, err
	}

	var rows int64
	for i, dataFile := range dataFiles {
		marked := d.marksOf(dataFile)
		live := roaring64.AndNot(deletes.All(dataFile), deleted[i])
		marked.Or(live)
		rows += int64(marked.GetCardinality())
	}
	return rows, nil
}

// locate gives the deleter the rows to commit, and a view with their data files.
// A transaction calls it for each version that it tries to commit onto.
func (d *deleter) locate(scanned *rewrite.LiveFiles, m marks) {
	d.scanned = scanned
	d.wants = nil
	for _, path := range slices.Sorted(maps.Keys(m)) {
		d.wants = append(d.wants, deletes.Want{DataFile: scanned.DataFile(path), Positions: m[path]})
	}
}

// An idRun says that from a position in a data file on, the rows have consecutive row
// ids. Most files are one run. A negative id stands for NULL.
type idRun struct {
	pos int64
	id  int64
}

func (r idRun) idAt(pos int64) int64 { return r.id + pos - r.pos }

// rowID returns a row's _row_id, which its updated version keeps, or nil if it has none.
func (d *deleter) rowID(ctx context.Context, dataFile *snapshot.File, pos int64) (any, error) {
	runs, ok := d.rowIDs[dataFile.Path]
	if !ok {
		var err error
		runs, err = readIDRuns(ctx, d.table, dataFile)
		if err != nil {
			return nil, err
		}
		d.rowIDs[dataFile.Path] = runs
	}

	next := sort.Search(len(runs), func(i int) bool { return runs[i].pos > pos })
	id := runs[next-1].idAt(pos)
	if id < 0 {
		return nil, nil
	}
	return id, nil
}

func readIDRuns(ctx context.Context, t *loaded.Table, dataFile *snapshot.File) ([]idRun, error) {
	view, err := snapshot.NewView(t.State.Files, t.Metadata())
	if err != nil {
		return nil, err
	}
	var runs []idRun
	schema := iceberg.NewSchema(0, iceberg.RowID())
	err = view.Rows(ctx, dataFile, schema, nil, func(pos int64, row []any) error {
		id, ok := row[0].(int64)
		if !ok {
			id = pos - dataFile.Rows // This is negative, and makes consecutive NULLs one run.
		}
		if len(runs) == 0 || runs[len(runs)-1].idAt(pos) != id {
			runs = append(runs, idRun{pos: pos, id: id})
		}
		return nil
	})
	return runs, err
}
