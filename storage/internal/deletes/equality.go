package deletes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A keySetID is what the equality-delete files of one keySet have in common.
type keySetID struct {
	scope  string // see snapshot.File.Scope
	fields string // the ids of the key columns, as text
}

// A keySet is the equality-delete files that have the same scope and the same key columns.
//
// A small set becomes a keyTable in the budget's cache, and each data file is looked up in it when
// that file is asked for. A large set is joined with all of its data files at once, because going
// through its keys again for each of them would take quadratic time.
type keySet struct {
	id        keySetID
	fieldIDs  []int
	files     []*snapshot.File
	end       int              // the position among the view's delete files that follows the last
	dataFiles []*snapshot.File // those that any of the files applies to
	// schema returns that of the key columns, which it works out on first use.
	schema func() (*iceberg.Schema, error)

	// triedTable is set once the keys have been loaded for the cache, whether or not they fitted.
	// A cache that has dropped the table is likely to do so again, so it is not built twice.
	triedTable atomic.Bool
	// broken holds the permanent error of one of the files. Without it, every data file
	// would read all the keys up to that file again, only to fail in the same way.
	broken atomic.Pointer[error]

	mu     sync.Mutex
	joined map[*snapshot.File]*matches // by data file; nil until a join has run
}

// newKeySet returns a set of a view that has no files yet.
func newKeySet(view *snapshot.View, fieldIDs []int) *keySet {
	schema := func() (*iceberg.Schema, error) { return keySchema(view.Metadata, fieldIDs) }
	return &keySet{fieldIDs: fieldIDs, schema: sync.OnceValues(schema)}
}

// matches is what a join found in one data file.
type matches struct {
	mu        sync.Mutex // guards positions while the join runs
	positions *roaring64.Bitmap
	err       error // set if the data file cannot be read
}

// keySets are all equality deletes of a view, in sets.
type keySets struct {
	byDataFile map[*snapshot.File][]*keySet
	// unreadable has the positions of the files that are in no set because Sinter cannot read them.
	// Leaving them out makes them fail only the data files that they apply to.
	unreadable runs.Set
}

// buildKeySets groups a view's equality-delete files.
func buildKeySets(view *snapshot.View) keySets {
	sets := keySets{byDataFile: map[*snapshot.File][]*keySet{}}
	byID := map[keySetID]*keySet{}
	byPosition := make([]*keySet, len(view.Deletes))
	for i, d := range view.Deletes {
		if d.Kind != snapshot.Equality {
			continue
		}
		fieldIDs := d.KeyFields()
		id := keySetID{scope: d.Scope(), fields: fmt.Sprint(fieldIDs)}
		set := byID[id]
		if set == nil {
			set = newKeySet(view, fieldIDs)
			set.id = id
			byID[id] = set
		}
		byPosition[i] = set
		set.end = i + 1
		if d.Unreadable() != "" {
			sets.unreadable = sets.unreadable.With(runs.One(i))
		} else if view.Users(d) > 0 {
			set.files = append(set.files, d)
		}
	}

	// The view keeps the files of a set together, so a run can be passed through a set at a time.
	for _, dataFile := range view.DataFiles {
		for _, r := range view.EqualityDeletes(dataFile) {
			for i := r.Start; i < r.End; i = byPosition[i].end {
				if set := byPosition[i]; !slices.Contains(sets.byDataFile[dataFile], set) {
					sets.byDataFile[dataFile] = append(sets.byDataFile[dataFile], set)
					set.dataFiles = append(set.dataFiles, dataFile)
				}
			}
		}
	}
	return sets
}

// addEquality adds to deleted the positions of a data file that its equality deletes match.
func (l *Loader) addEquality(ctx context.Context, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	applying := l.view.EqualityDeletes(dataFile)
	if len(applying) == 0 {
		return nil
	}
	sets := l.keySets()
	if i, found := applying.FirstIn(sets.unreadable); found {
		d := l.view.Deletes[i]
		return fault.Errorf(fault.ErrUnsupported, "%s is %s", d.Path, d.Unreadable())
	}

	for _, set := range sets.byDataFile[dataFile] {
		if err := l.addMatches(ctx, set, dataFile, deleted); err != nil {
			return err
		}
	}
	return nil
}

// addMatches adds to deleted the positions of a data file that one set deletes.
func (l *Loader) addMatches(
	ctx context.Context, set *keySet, dataFile *snapshot.File, deleted *roaring64.Bitmap,
) error {
	table, err := l.cachedTable(ctx, set)
	if err != nil {
		return err
	}
	if table != nil {
		return l.readKeys(ctx, set, dataFile, func(pos int64, key []byte) error {
			// An equality delete applies only to rows that are older than it.
			if table.newest(key) > dataFile.Sequence {
				deleted.Add(uint64(pos))
			}
			return nil
		})
	}

	set.mu.Lock()
	defer set.mu.Unlock()
	if set.joined == nil {
		if err := l.budget.Borrow(ctx, func() error { return l.join(ctx, set) }); err != nil {
			return err
		}
	}
	found := set.joined[dataFile]
	if found.err != nil {
		return found.err
	}
	deleted.Or(found.positions)
	return nil
}

// cachedTable returns the table of a small set, or nil if the set is to be joined.
func (l *Loader) cachedTable(ctx context.Context, set *keySet) (*keyTable, error) {
	return budget.Cached(l.budget, cacheKey{loader: l.id, of: set.id}, func() (*keyTable, int64, error) {
		if set.triedTable.Load() {
			return nil, 0, nil
		}

		// Every thread may be at work on a table of its own, so each gets a share of the cache.
		limit := l.budget.Spare() / int64(max(l.budget.Threads(), 2))
		ctx, stop := l.readAhead(ctx, set)
		defer stop()
		table, finished, err := loadTable(ctx, l.deletedKeys(set), limit)
		if err != nil {
			return nil, 0, err
		}
		set.triedTable.Store(true)
		if finished < len(set.files) {
			return nil, 0, nil
		}
		return table, table.size, nil
	})
}

// readAhead fetches ahead the files of a set, and then some data files, unless the set is
// so small that the caller's own reading ahead has it.
func (l *Loader) readAhead(ctx context.Context, set *keySet, dataFiles ...*snapshot.File) (context.Context, func()) {
	if len(set.files) <= snapshot.LongRun {
		return ctx, func() {}
	}
	return l.view.ReadAhead(ctx, l.budget, slices.Concat(set.files, dataFiles), kernel.ReadWholeBytes)
}

// deletedKeys returns a source for each file of a set, which yields its keys with its sequence number.
func (l *Loader) deletedKeys(set *keySet) []source {
	var sources []source
	for _, d := range set.files {
		sources = append(sources, func(ctx context.Context, yield func([]byte, int64) error) error {
			if err := set.broken.Load(); err != nil {
				return *err
			}
			err := l.readKeys(ctx, set, d, func(_ int64, key []byte) error { return yield(key, d.Sequence) })
			if isPermanent(err) {
				set.broken.Store(&err)
			}
			return err
		})
	}
	return sources
}

// join matches a set against all of its data files, and fills in set.joined. To the join,
// a row is one number, which counts through the data files one after another.
func (l *Loader) join(ctx context.Context, set *keySet) error {
	joined := make(map[*snapshot.File]*matches, len(set.dataFiles))
	firstRows := []int64{0} // the number of each data file's first row, and then the total
	var rows []source
	for i, dataFile := range set.dataFiles {
		first := firstRows[i]
		end := first + dataFile.Rows
		if end < first { // The sum has overflowed.
			return fault.Errorf(fault.ErrDamaged, "the manifest counts %d rows in %s", dataFile.Rows, dataFile.Path)
		}
		firstRows = append(firstRows, end)

		m := &matches{positions: roaring64.New()}
		joined[dataFile] = m
		rows = append(rows, func(ctx context.Context, yield func([]byte, int64) error) error {
			err := l.readKeys(ctx, set, dataFile, func(pos int64, key []byte) error { return yield(key, first+pos) })
			if isPermanent(err) {
				// The join goes on, and only a caller that asks for this data file gets the error.
				m.err = err
				return nil
			}
			return err
		})
	}

	found := func(row, sequence int64) {
		i := sort.Search(len(firstRows), func(i int) bool { return firstRows[i] > row }) - 1
		if dataFile := set.dataFiles[i]; sequence > dataFile.Sequence {
			m := joined[dataFile]
			m.mu.Lock()
			defer m.mu.Unlock()
			m.positions.Add(uint64(row - firstRows[i]))
		}
	}
	j := newJoin(l.budget.Spare(), l.budget.Threads(), found)
	defer j.spill.Close()
	ctx, stop := l.readAhead(ctx, set, set.dataFiles...)
	defer stop()
	if err := j.run(ctx, l.deletedKeys(set), rows); err != nil {
		return err
	}
	set.joined = joined
	return nil
}

// isPermanent reports whether reading a file again would end in the same error.
func isPermanent(err error) bool {
	return errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fs.ErrNotExist)
}

// readKeys calls yield with the key of each row of f, which is a delete file or a data file of the set.
func (l *Loader) readKeys(
	ctx context.Context, set *keySet, f *snapshot.File, yield func(pos int64, key []byte) error,
) error {
	schema, err := set.schema()
	if err != nil {
		return fault.Errorf(fault.ErrUnsupported, "equality deletes in %s: %w", set.files[0].Path, err)
	}
	src, err := l.view.Source(f)
	if err != nil {
		return err
	}
	if f.Kind == snapshot.Equality {
		return kernel.ReadDeletedKeys(ctx, src, schema, set.fieldIDs, yield)
	}
	return kernel.ReadKeys(ctx, src, schema, set.fieldIDs, yield)
}
