package fileio

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Staging is an FS that remembers the files created through it. A writer keeps
// those that a commit may have come to use, and sweeps the rest away.
type Staging struct {
	FS
	mu      sync.Mutex
	created map[string]Writer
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
	return w, err
}

// Keep exempts files from Sweep. Locations that it does not know are ignored.
func (s *Staging) Keep(locations ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, location := range locations {
		delete(s.created, location)
	}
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
	for _, w := range s.created {
		if w != nil {
			w.Abort()
		}
	}
	s.RemoveMany(context.WithoutCancel(ctx), slices.Collect(maps.Keys(s.created)), 0, func() {})
	clear(s.created)
}
