package fileio

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// smallBytes is the size up to which a file's sync costs more than its bytes, and is left to a Syncer.
	smallBytes = 256 << 10
	// batchFiles is how many files a Syncer gathers before it syncs them.
	batchFiles = 32
	// maxBatches is how many batches may be syncing at once, which limits the files that are open.
	maxBatches = 4
)

// A Syncer makes the small local files of some staging areas durable, a batch at a time. The
// files of a batch share their waits for the disk, and the writes of their directories.
//
// A file stays open until it is synced, because the kernel may forget that it failed to
// write a file which nobody has open.
type Syncer struct {
	// batches has a unit held for each batch that has left waiting and is not yet synced.
	batches *semaphore.Weighted

	mu      sync.Mutex
	waiting []unsynced
}

// An unsynced is a complete file that may not be durable yet.
type unsynced struct {
	file    *localWriter
	staging *Staging
}

// NewSyncer returns a syncer without files.
func NewSyncer() *Syncer { return &Syncer{batches: semaphore.NewWeighted(maxBatches)} }

// NewStaging returns an empty staging area on fs, whose files are durable only after [Sync].
func (y *Syncer) NewStaging(fs FS) *Staging {
	s := NewStaging(fs)
	s.syncer = y
	return s
}

// Sync makes all complete files of some staging areas durable, with their names. From then
// on, each of their files is synced by its own Close. After an error, they must not be committed.
func Sync(ctx context.Context, areas []*Staging) error {
	syncers := map[*Syncer]bool{}
	for _, s := range areas {
		if y := s.leaveSyncer(); y != nil {
			syncers[y] = true
		}
	}
	for y := range syncers {
		if err := y.syncAll(ctx); err != nil {
			return err
		}
	}
	for _, s := range areas {
		if err := s.syncError(); err != nil {
			return err
		}
	}
	return nil
}

// add takes over a file, and reports whether that has filled a batch.
func (y *Syncer) add(f unsynced) (full bool) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.waiting = append(y.waiting, f)
	return len(y.waiting) >= batchFiles
}

// drop closes the waiting files of a staging area without syncing them.
func (y *Syncer) drop(s *Staging) {
	y.mu.Lock()
	defer y.mu.Unlock()
	for _, f := range y.waiting {
		if f.staging == s {
			f.file.Abort()
		}
	}
	y.waiting = slices.DeleteFunc(y.waiting, func(f unsynced) bool { return f.staging == s })
}

// take returns the waiting files, unless there are fewer than least.
func (y *Syncer) take(least int) []unsynced {
	y.mu.Lock()
	defer y.mu.Unlock()
	if len(y.waiting) < least {
		return nil
	}
	batch := y.waiting
	y.waiting = nil
	return batch
}

// syncFull syncs the waiting files if they still are a full batch.
func (y *Syncer) syncFull(ctx context.Context) error {
	if err := y.batches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer y.batches.Release(1)
	return syncBatch(ctx, y.take(batchFiles))
}

// syncAll waits for the batches that are under way, and syncs the waiting files.
func (y *Syncer) syncAll(ctx context.Context) error {
	if err := y.batches.Acquire(ctx, maxBatches); err != nil {
		return err
	}
	defer y.batches.Release(maxBatches)
	return syncBatch(ctx, y.take(1))
}

// syncBatch syncs and closes files, and syncs their directories. It tells all their staging areas
// of a failure. It goes on if ctx ends, because work that has finished may still be committed.
func syncBatch(ctx context.Context, batch []unsynced) error {
	ctx = context.WithoutCancel(ctx)
	dirs := make([]string, len(batch))
	for i, f := range batch {
		startWriteback(f.file.f, 0, f.file.written)
		dirs[i] = filepath.Dir(f.file.f.Name())
	}
	slices.Sort(dirs)

	var err error
	for _, f := range batch {
		if err == nil {
			err = f.file.syncAndClose(ctx)
		} else {
			f.file.Abort()
		}
	}
	for _, dir := range slices.Compact(dirs) {
		if err == nil {
			err = SyncDir(ctx, dir)
		}
	}
	if err != nil {
		for _, f := range batch {
			f.staging.failSync(err)
		}
	}
	return err
}
