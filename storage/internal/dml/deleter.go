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

// A Deleter collects rows to delete from the snapshot that was scanned.
type Deleter struct {
	scanned    *rewrite.State
	method     Method
	wants      []deletes.Want
	byDataFile map[*snapshot.File]*roaring64.Bitmap
	rowIDs     map[*snapshot.File][]run

	// These three spare each attempt to commit from repeating earlier work.
	earlier earlierDeletes
	writer  *deletes.Writer
	copier  *rewrite.Copier
}

// A run is consecutive row ids from a position on. A NULL id is negative.
type run struct{ pos, id int64 }

// NewDeleter returns a deleter with no rows. It writes delete files through namer,
// and copies of data files to fs.
func NewDeleter(scanned *rewrite.State, fs fileio.FS, namer *naming.Namer) *Deleter {
	return &Deleter{
		scanned:    scanned,
		byDataFile: map[*snapshot.File]*roaring64.Bitmap{},
		rowIDs:     map[*snapshot.File][]run{},
		writer:     deletes.NewWriter(scanned.Metadata, namer),
		copier:     rewrite.NewCopier(fs),
	}
}

// Require makes the deleter use the given method, unless it uses a greater one.
func (d *Deleter) Require(method Method) { d.method = max(d.method, method) }

// Delete marks a row, and reports whether it was not yet marked.
func (d *Deleter) Delete(dataFile *snapshot.File, pos int64) (bool, error) {
	marked, err := d.marked(dataFile)
	if err != nil {
		return false, err
	}
	return marked.CheckedAdd(uint64(pos)), nil
}

// DeleteAll marks the live rows of data files that have no marks yet, and returns
// their number. It reads rows of a data file only if equality deletes apply to it,
// since nothing else tells how many those have left.
func (d *Deleter) DeleteAll(ctx context.Context, dataFiles []*snapshot.File) (rows int64, _ error) {
	deleted := make([]*roaring64.Bitmap, len(dataFiles))
	err := snapshot.Each(ctx, dataFiles, func(ctx context.Context, i int, dataFile *snapshot.File) (err error) {
		deleted[i], err = d.earlier.of(ctx, d.scanned, dataFile)
		return err
	})
	if err != nil {
		return 0, err
	}
	for i, dataFile := range dataFiles {
		marked, err := d.marked(dataFile)
		if err != nil {
			return 0, err
		}
		marked.Or(roaring64.AndNot(deletes.All(dataFile), deleted[i]))
		rows += int64(marked.GetCardinality())
	}
	return rows, nil
}

// marked returns the marked rows of a data file, for the caller to add to.
func (d *Deleter) marked(dataFile *snapshot.File) (*roaring64.Bitmap, error) {
	if d.byDataFile[dataFile] == nil {
		if d.scanned.DataFile(dataFile.Path) != dataFile {
			return nil, fault.Errorf(fault.ErrDamaged, "the snapshot lists %s more than once, so a delete from it would take more than one row", dataFile.Path)
		}
		d.byDataFile[dataFile] = roaring64.New()
		d.wants = append(d.wants, deletes.Want{DataFile: dataFile, Positions: d.byDataFile[dataFile]})
	}
	return d.byDataFile[dataFile], nil
}

// Adopt makes rows of another snapshot the marked ones, in a deleter that is given
// no rows otherwise. A transaction calls it for each version that it tries to commit onto.
func (d *Deleter) Adopt(scanned *rewrite.State, marks Marks) {
	d.scanned = scanned
	d.wants = nil
	for _, path := range slices.Sorted(maps.Keys(marks)) {
		d.wants = append(d.wants, deletes.Want{DataFile: scanned.DataFile(path), Positions: marks[path]})
	}
}

// RowID returns a row's _row_id, which its updated version keeps, or nil.
func (d *Deleter) RowID(ctx context.Context, dataFile *snapshot.File, pos int64) (any, error) {
	runs, ok := d.rowIDs[dataFile]
	if !ok {
		err := d.scanned.Rows(ctx, dataFile, iceberg.NewSchema(0, iceberg.RowID()), nil, func(pos int64, row []any) error {
			id, ok := row[0].(int64)
			if !ok {
				id = pos - dataFile.Rows
			}
			if n := len(runs); n == 0 || id-runs[n-1].id != pos-runs[n-1].pos {
				runs = append(runs, run{pos, id})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		d.rowIDs[dataFile] = runs
	}
	r := runs[sort.Search(len(runs), func(i int) bool { return runs[i].pos > pos })-1]
	if id := r.id + pos - r.pos; id >= 0 {
		return id, nil
	}
	return nil, nil
}
