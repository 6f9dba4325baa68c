package fileio

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Staging is an FS that remembers the files created through it, so that those
// which no commit came to use can be removed.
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
	RemoveAll(context.WithoutCancel(ctx), s.Remove, slices.Collect(maps.Keys(s.created)), 0)
	clear(s.created)
}

const defaultRemovers = 8

// RemoveAll applies remove to each location, parallel at a time (0 for the
// default), and returns the errors by location.
func RemoveAll(ctx context.Context, remove func(context.Context, string) error, locations []string, parallel int) map[string]error {
	if parallel == 0 {
		parallel = defaultRemovers
	}
	var (
		g      errgroup.Group
		mu     sync.Mutex
		failed = map[string]error{}
	)
	g.SetLimit(parallel)
	for _, location := range locations {
		g.Go(func() error {
			if err := remove(ctx, location); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed[location] = err
			}
			return nil
		})
	}
	_ = g.Wait() // Failures are in the map.
	return failed
}
