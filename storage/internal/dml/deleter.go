package dml

import (
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/deletes"
	"github.com/sinter/sinter/storage/internal/fileio"
	"github.com/sinter/sinter/storage/internal/naming"
	"github.com/sinter/sinter/storage/internal/rewrite"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A deleter collects the rows to delete from the snapshot that was scanned.
type deleter struct {
	scanned *rewrite.LiveFiles
	method  method

	// wants has the marked rows of each data file in order, and byDataFile finds the same bitmaps.
	wants      []deletes.Want
	byDataFile map[*snapshot.File]*roaring64.Bitmap
	rowIDs     map[*snapshot.File][]idRun

	// These three spare each attempt to commit from repeating earlier work.
	earlier earlierDeletes
	writer  *deletes.Writer
	copier  *rewrite.Copier
}

// newDeleter returns a deleter with no rows. It writes delete files through namer,
// and copies of data files to fs.
func newDeleter(scanned *rewrite.LiveFiles, fs fileio.FS, namer *naming.Namer) *deleter {
	return &deleter{
		scanned:    scanned,
		byDataFile: map[*snapshot.File]*roaring64.Bitmap{},
		rowIDs:     map[*snapshot.File][]idRun{},
		writer:     deletes.NewWriter(scanned.Metadata, namer),
		copier:     rewrite.NewCopier(fs),
	}
}

// require makes the deleter use the given method, unless it uses a greater one.
func (d *deleter) require(m method) { d.method = max(d.method, m) }

// marksOf returns the marked rows of a data file, for the caller to add to.
func (d *deleter) marksOf(dataFile *snapshot.File) (*roaring64.Bitmap, error) {
	if marked := d.byDataFile[dataFile]; marked != nil {
		return marked, nil
	}
	if d.scanned.DataFile(dataFile.Path) != dataFile {
		return nil, fault.Errorf(fault.ErrDamaged,
			"the snapshot lists %s more than once, so a delete from it would take more than one row", dataFile.Path)
	}
	marked := roaring64.New()
	d.byDataFile[dataFile] = marked
	d.wants = append(d.wants, deletes.Want{DataFile: dataFile, Positions: marked})
	return marked, nil
}

// markAll marks the live rows of data files that have no marks yet, and returns
// their number. It reads the rows of a data file only if equality deletes apply to it,
// since nothing else tells how many rows those have left.
func (d *deleter) markAll(ctx context.Context, dataFiles []*snapshot.File) (int64, error) {
	deleted := make([]*roaring64.Bitmap, len(dataFiles))
	err := snapshot.Each(ctx, dataFiles, func(ctx context.Context, i int, dataFile *snapshot.File) (err error) {
		deleted[i], err = d.earlier.of(ctx, d.scanned, dataFile)
		return err
	})
	if err != nil {
		return 0, err
	}

	var rows int64
	for i, dataFile := range dataFiles {
		marked, err := d.marksOf(dataFile)
		if err != nil {
			return 0, err
		}
		live := roaring64.AndNot(deletes.All(dataFile), deleted[i])
		marked.Or(live)
		rows += int64(marked.GetCardinality())
	}
	return rows, nil
}

// replaceMarks makes rows of another snapshot the marked ones, in a deleter that is given
// no rows otherwise. A transaction calls it for each version that it tries to commit onto.
func (d *deleter) replaceMarks(scanned *rewrite.LiveFiles, m marks) {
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
	runs, ok := d.rowIDs[dataFile]
	if !ok {
		var err error
		runs, err = readIDRuns(ctx, d.scanned, dataFile)
		if err != nil {
			return nil, err
		}
		d.rowIDs[dataFile] = runs
	}

	next := sort.Search(len(runs), func(i int) bool { return runs[i].pos > pos })
	id := runs[next-1].idAt(pos)
	if id < 0 {
		return nil, nil
	}
	return id, nil
}

func readIDRuns(ctx context.Context, s *rewrite.LiveFiles, dataFile *snapshot.File) ([]idRun, error) {
	var runs []idRun
	schema := iceberg.NewSchema(0, iceberg.RowID())
	err := s.Rows(ctx, dataFile, schema, nil, func(pos int64, row []any) error {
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
