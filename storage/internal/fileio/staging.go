package fileio

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"
)

// Staging is an FS that remembers the files created through it. A writer keeps
// those that a commit may have come to use, and sweeps the rest away.
type Staging struct {
	FS
	mu      sync.Mutex
	created map[string]Writer // nil once the file is complete, or if it was never opened
	// syncer, if set, takes over the small local files until left is set.
	syncer  *Syncer
	left    bool
	syncErr error // the syncer's first failure with one of those files
}

// NewStaging returns an empty staging area on fs.
func NewStaging(fs FS) *Staging {
	return &Staging{FS: fs, created: map[string]Writer{}}
}

// Create implements FS. Locations must be unique, since even a Create that
// fails may leave a file, which Sweep then removes.
func (s *Staging) Create(ctx context.Context, location string) (Writer, error) {
	w, err := s.FS.Create(ctx, location)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.created[location] = w
	if err != nil {
		return nil, err
	}
	return &stagedWriter{Writer: w, staging: s, location: location}, nil
}

// A stagedWriter has its staging area let go of it once the file is complete. A writer holds
// the context of the work that made it, and a file may wait a long time for its commit.
type stagedWriter struct {
	Writer
	staging  *Staging
	location string
	// handedOver says that a syncer has the file, and will close it.
	handedOver bool
}

func (w *stagedWriter) Close() error {
	if err := w.finish(); err != nil {
		return err
	}
	s := w.staging
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, staged := s.created[w.location]; staged {
		s.created[w.location] = nil
	}
	return nil
}

func (w *stagedWriter) Abort() {
	if !w.handedOver {
		w.Writer.Abort()
	}
}

// finish closes the file, or hands it over to the staging area's syncer.
func (w *stagedWriter) finish() error {
	if w.handedOver {
		return os.ErrClosed
	}
	file, isLocal := w.Writer.(*localWriter)
	if !isLocal || file.written > smallBytes || !readableWhileOpen(file.f) {
		return w.Writer.Close()
	}
	syncer, full := w.staging.handOver(file)
	if syncer == nil {
		return file.Close()
	}
	w.handedOver = true
	if full {
		return syncer.syncFull(file.ctx)
	}
	return nil
}

// handOver gives a file to the syncer, if there is one. It reports whether that has filled a batch.
func (s *Staging) handOver(file *localWriter) (_ *Syncer, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.syncer == nil || s.left {
		return nil, false
	}
	return s.syncer, s.syncer.add(unsynced{file: file, staging: s})
}

// leaveSyncer returns the syncer, if there is one, and hands no more files over to it.
func (s *Staging) leaveSyncer() *Syncer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = true
	return s.syncer
}

func (s *Staging) failSync(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.syncErr = cmp.Or(s.syncErr, err)
}

func (s *Staging) syncError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.syncErr
}

// Keep exempts a file from Sweep.
func (s *Staging) Keep(location string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.created, location)
}

// KeepAmong exempts from Sweep those of its files that are in a set. Its cost does not
// grow with the set, which a commit shares among the staging areas of all its groups.
func (s *Staging) KeepAmong(locations map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.created, func(location string, _ Writer) bool { return locations[location] })
}

// KeepAll exempts every file created so far from Sweep.
func (s *Staging) KeepAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.created)
}

// Sweep removes the files that were not kept, even if ctx is cancelled. A file
// that cannot be removed harms nothing: it is left to orphan removal.
func (s *Staging) Sweep(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.syncer != nil {
		s.syncer.drop(s)
	}
	for _, w := range s.created {
		if w != nil {
			w.Abort()
		}
	}
	s.RemoveMany(context.WithoutCancel(ctx), slices.Collect(maps.Keys(s.created)), 0, func() {})
	clear(s.created)
}
