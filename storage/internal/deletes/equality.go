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
	"github.com/sinter/sinter/storage/internal/kernel/sorting"
	"github.com/sinter/sinter/storage/internal/snapshot"
)

// An equalityKey names the equality deletes that can share one keySet.
type equalityKey struct{ scope, fields string }

func fieldsOf(d *snapshot.File) []int {
	return slices.Compact(slices.Sorted(slices.Values(d.Entry.EqualityIDs)))
}

func keyOf(d *snapshot.File) equalityKey {
	return equalityKey{scope: d.Scope(), fields: fmt.Sprint(fieldsOf(d))}
}

// A keySet is the equality deletes of one scope and one list of fields.
//
// A small one becomes a table in the budget's cache, which each base probes when
// it is asked for. Any other is joined with all of its bases at once, since to go
// through it again for each of them would take quadratic time.
type keySet struct {
	key       equalityKey
	ids       []int
	files     []*snapshot.File
	dataFiles []*snapshot.File // that any of the files applies to
	// cached says that its table has been built. If the cache has lost that since,
	// it may well do so again.
	cached atomic.Bool
	// broken is the lasting error of one of its files. Without it, every base
	// would read all the keys up to there again.
	broken atomic.Pointer[error]

	mu     sync.Mutex
	joined map[*snapshot.File]*matches
}

// matches is what a join found in one base.
type matches struct {
	mu        sync.Mutex
	positions *roaring64.Bitmap
	err       error
}

// keySets returns the sets that apply to each base.
func keySets(view *snapshot.View) map[*snapshot.File][]*keySet {
	byKey := map[equalityKey]*keySet{}
	byFile := map[*snapshot.File]*keySet{}
	for _, d := range view.Deletes {
		if d.Kind != snapshot.Equality || view.Users(d) == 0 || d.Unreadable() != "" {
			continue
		}
		key := keyOf(d)
		if byKey[key] == nil {
			byKey[key] = &keySet{key: key, ids: fieldsOf(d)}
		}
		byKey[key].files, byFile[d] = append(byKey[key].files, d), byKey[key]
	}
	byDataFile := map[*snapshot.File][]*keySet{}
	for _, dataFile := range view.DataFiles {
		for _, d := range view.DeleteFiles(dataFile) {
			if set := byFile[d]; set != nil && !slices.Contains(byDataFile[dataFile], set) {
				byDataFile[dataFile] = append(byDataFile[dataFile], set)
				set.dataFiles = append(set.dataFiles, dataFile)
			}
		}
	}
	return byDataFile
}

func (l *Loader) addEquality(ctx context.Context, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	keyed := false
	for _, d := range l.view.DeleteFiles(dataFile) {
		if d.Kind != snapshot.Equality {
			continue
		}
		keyed = true
		if d.Unreadable() != "" {
			return fault.Errorf(fault.ErrUnsupported, "%s is %s", d.Path, d.Unreadable())
		}
	}
	if !keyed {
		return nil
	}
	for _, set := range l.sets()[dataFile] {
		if err := l.probe(ctx, set, dataFile, deleted); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loader) probe(ctx context.Context, set *keySet, dataFile *snapshot.File, deleted *roaring64.Bitmap) error {
	t, err := l.table(ctx, set)
	if err != nil {
		return err
	}
	if t != nil {
		return l.readKeys(ctx, set, dataFile, func(pos int64, key []byte) error {
			if t.newest(key) > dataFile.Sequence {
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
	deleted.Or(set.joined[dataFile].positions)
	return set.joined[dataFile].err
}

// table returns the table of a small set, and nil for one that is to be joined.
func (l *Loader) table(ctx context.Context, set *keySet) (*keyTable, error) {
	return budget.Cached(l.budget, cacheKey{l.id, set.key}, func() (*keyTable, int64, error) {
		if set.cached.Load() {
			return nil, 0, nil
		}
		// Every thread may be at work on a table of its own.
		t, err := load(ctx, l.deletesOf(set), l.budget.Spare()/int64(max(l.budget.Threads(), 2)))
		if err != nil && !errors.Is(err, errFull) {
			return nil, 0, err
		}
		set.cached.Store(true)
		if t == nil {
			return nil, 0, nil
		}
		return t, t.size, nil
	})
}

func (l *Loader) deletesOf(set *keySet) (deletes []source) {
	for _, d := range set.files {
		deletes = append(deletes, func(ctx context.Context, yield func([]byte, int64) error) error {
			if err := set.broken.Load(); err != nil {
				return *err
			}
			err := l.readKeys(ctx, set, d, func(_ int64, key []byte) error { return yield(key, d.Sequence) })
			if lasting(err) {
				set.broken.Store(&err)
			}
			return err
		})
	}
	return deletes
}

// join fills in set.joined. It numbers the rows of the bases one after another.
func (l *Loader) join(ctx context.Context, set *keySet) error {
	var (
		joined = make(map[*snapshot.File]*matches, len(set.dataFiles))
		rows   []source
		firsts = []int64{0}
	)
	for i, dataFile := range set.dataFiles {
		m := &matches{positions: roaring64.New()}
		first := firsts[i]
		if first+dataFile.Rows < first {
			return fault.Errorf(fault.ErrDamaged, "the manifest counts %d rows in %s", dataFile.Rows, dataFile.Path)
		}
		joined[dataFile] = m
		firsts = append(firsts, first+dataFile.Rows)
		rows = append(rows, func(ctx context.Context, yield func([]byte, int64) error) error {
			err := l.readKeys(ctx, set, dataFile, func(pos int64, key []byte) error { return yield(key, first+pos) })
			if lasting(err) {
				m.err = err
				err = nil // It concerns only those who ask for this base.
			}
			return err
		})
	}
	// What a thread holds to read a file.
	const readerBytes = 4 << 20
	j := join{memory: l.budget.Spare(), spill: new(sorting.Spill)}
	defer j.spill.Close()
	j.threads = int(max(min(int64(l.budget.Threads()), j.memory/2/readerBytes), 1))
	j.found = func(row, sequence int64) {
		i := sort.Search(len(firsts), func(i int) bool { return firsts[i] > row }) - 1
		if dataFile := set.dataFiles[i]; sequence > dataFile.Sequence {
			m := joined[dataFile]
			m.mu.Lock()
			defer m.mu.Unlock()
			m.positions.Add(uint64(row - firsts[i]))
		}
	}
	err := j.run(ctx, l.deletesOf(set), rows)
	if err == nil {
		set.joined = joined
	}
	return err
}

// lasting reports whether reading a file again would end in the same error.
func lasting(err error) bool {
	return errors.Is(err, fault.ErrDamaged) || errors.Is(err, fault.ErrUnsupported) || errors.Is(err, fs.ErrNotExist)
}

// readKeys reads the fields of a set from one of its files or bases.
func (l *Loader) readKeys(ctx context.Context, set *keySet, f *snapshot.File, yield func(pos int64, key []byte) error) error {
	schema, err := l.keySchema(set.ids)
	if err != nil {
		return fault.Errorf(fault.ErrUnsupported, "equality deletes in %s: %w", set.files[0].Path, err)
	}
	src, err := l.view.Source(f)
	if err != nil {
		return err
	}
	if f.Kind == snapshot.Equality {
		return kernel.ReadDeletedKeys(ctx, src, schema, set.ids, yield)
	}
	return kernel.ReadKeys(ctx, src, schema, set.ids, yield)
}
