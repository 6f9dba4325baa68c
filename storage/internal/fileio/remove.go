package fileio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sinter/sinter/internal/intercept"
)

// Remove implements FS.
func (Local) Remove(ctx context.Context, location string) error {
	return remove(ctx, location, nil)
}

// RemoveMany implements FS.
func (Local) RemoveMany(ctx context.Context, locations []string, parallel int, done func()) map[string]error {
	known := findSidecars(locations)
	removeOne := func(ctx context.Context, location string) error { return remove(ctx, location, known) }
	return ForEach(ctx, removeOne, locations, parallel, done)
}

// KeepsDeleted implements FS.
func (Local) KeepsDeleted(string) bool { return false }

// remove removes a file and its sidecar. known may be nil.
func remove(ctx context.Context, location string, known sidecars) error {
	name, err := localPath(location)
	if err != nil {
		return err
	}
	return call(ctx, intercept.Remove, name, func() error {
		sidecar := Sidecar(name)
		if known.mayHave(sidecar) {
			if err := unlink(sidecar); err != nil {
				return err
			}
		}
		return unlink(name)
	})
}

// sidecars holds, for some directories, the names of all the sidecars in them.
type sidecars map[string]map[string]bool

// mayHave reports false only if a listing has shown that a sidecar is not there.
func (s sidecars) mayHave(sidecar string) bool {
	names, listed := s[filepath.Dir(sidecar)]
	return !listed || names[filepath.Base(sidecar)]
}

// findSidecars lists the directories that are about to lose many of their files. The
// kernel runs the removals in one directory one at a time, so trying to remove
// sidecars that are not there would slow all of them.
func findSidecars(locations []string) sidecars {
	const (
		minRemovals = 64
		// A failed removal costs about as much as reading this many names.
		namesPerRemoval = 8
	)
	removals := map[string]int{}
	for _, location := range locations {
		if name, err := localPath(location); err == nil {
			removals[filepath.Dir(name)]++
		}
	}

	known := sidecars{}
	for dir, n := range removals {
		if n >= minRemovals {
			known.list(dir, n*namesPerRemoval)
		}
	}
	return known
}

// list adds a directory, unless it cannot be read or has more than limit names.
func (s sidecars) list(dir string, limit int) {
	d, err := os.Open(dir)
	if err != nil {
		return
	}
	defer d.Close()
	names, err := d.Readdirnames(limit)
	if err != nil {
		return
	}
	if _, err := d.Readdirnames(1); !errors.Is(err, io.EOF) {
		return
	}

	s[dir] = map[string]bool{}
	for _, name := range names {
		if IsSidecar(name) {
			s[dir][name] = true
		}
	}
}

// unlink removes a file if it exists. A missing file costs it one system call, where os.Remove makes two.
func unlink(name string) error {
	for {
		err := syscall.Unlink(name)
		switch {
		case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENAMETOOLONG):
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &fs.PathError{Op: "remove", Path: name, Err: err}
		}
	}
}

const defaultRemovers = 8

// ForEach calls remove, which may also move a file, for each location. Its other
// parameters and its result are those of FS.RemoveMany.
func ForEach(
	ctx context.Context, remove func(context.Context, string) error, locations []string, parallel int, done func(),
) map[string]error {
	if parallel == 0 {
		parallel = defaultRemovers
	}
	var (
		workers sync.WaitGroup
		taken   atomic.Int64 // how many locations the workers have taken
		mu      sync.Mutex
		failed  = map[string]error{}
	)
	for range min(parallel, len(locations)) {
		workers.Go(func() {
			for {
				i := int(taken.Add(1)) - 1
				if i >= len(locations) {
					return
				}
				if err := remove(ctx, locations[i]); err != nil {
					mu.Lock()
					failed[locations[i]] = err
					mu.Unlock()
				}
				done()
			}
		})
	}
	workers.Wait()
	return failed
}
