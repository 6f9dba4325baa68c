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

	"github.com/sinter/sinter/internal/budget"
	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/kernel"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// A keySetID is what the equality-delete files of one keySet have in common.
type keySetID struct {
	scope  string // see snapshot.File.Scope
	fields string // the ids of the key columns, as text
}

// keyFields returns the ids of an equality-delete file's key columns, sorted and without repeats.
func keyFields(d *snapshot.File) []int {
	return slices.Compact(slices.Sorted(slices.Values(d.Entry.EqualityIDs)))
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
	dataFiles []*snapshot.File // those that any of the files applies to

	// triedTable is set once the keys have been loaded for the cache, whether or not they fitted.
	// A cache that has dropped the table is likely to do so again, so it is not built twice.
	triedTable atomic.Bool
	// broken holds the permanent error of one of the files. Without it, every data file
	// would read all the keys up to that file again, only to fail in the same way.
	broken atomic.Pointer[error]

	mu     sync.Mutex
	joined map[*snapshot.File]*matches // by data file; nil until a join has run
}

// matches is what a join found in one data file.
type matches struct {
	mu        sync.Mutex // guards positions while the join runs
	positions *roaring64.Bitmap
	err       error // set if the data file cannot be read
}

// buildKeySets groups a view's equality-delete files, and returns the sets that apply to each data file.
func buildKeySets(view *snapshot.View) map[*snapshot.File][]*keySet {
	byID := map[keySetID]*keySet{}
	byDeleteFile := map[*snapshot.File]*keySet{}
	for _, d := range view.Deletes {
		// An unreadable file is left out so that it fails only the data files that it applies to.
		if d.Kind != snapshot.Equality || view.Users(d) == 0 || d.Unreadable() != "" {
			continue
		}
		fieldIDs := keyFields(d)
		id := keySetID{scope: d.Scope(), fields: fmt.Sprint(fieldIDs)}
		set := byID[id]
		if set == nil {
			set = &keySet{id: id, fieldIDs: fieldIDs}
			byID[id] = set
		}
		set.files = append(set.files, d)
		byDeleteFile[d] = set
	}

	byDataFile := map[*snapshot.File][]*keySet{}
	for _, dataFile := range view.DataFiles {
		for _, d := range view.DeleteFiles(dataFile) {
			if set := byDeleteFile[d]; set != nil && !slices.Contains(byDataFile[dataFile], set) {
				byDataFile[dataFile] = append(byDataFile[dataFile], set)
				set.dataFiles = append(set.dataFiles, dataFile)
			}
		}
	}
	return byDataFile
}

// addEquality adds to deleted the positions of a data file that its equality deletes match.
func (l *Loader) addEquality(ctx context.Context, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	hasEquality := false
	for _, d := range l.view.DeleteFiles(dataFile) {
		if d.Kind != snapshot.Equality {
			continue
		}
		if why := d.Unreadable(); why != "" {
			return fault.Errorf(fault.ErrUnsupported, "%s is %s", d.Path, why)
		}
		hasEquality = true
	}
	if !hasEquality {
		return nil
	}

	for _, set := range l.keySets()[dataFile] {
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
		table, err := loadTable(ctx, l.deletedKeys(set), limit)
		if errors.Is(err, errFull) {
			set.triedTable.Store(true)
			return nil, 0, nil
		}
		if err != nil {
			return nil, 0, err
		}
		set.triedTable.Store(true)
		return table, table.size, nil
	})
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
	schema, err := l.keySchema(set.fieldIDs)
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
