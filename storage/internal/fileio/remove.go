package fileio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	return ForEach(ctx, func(ctx context.Context, location string) error { return remove(ctx, location, known) }, locations, parallel, done)
}

// KeepsDeleted implements FS.
func (Local) KeepsDeleted(string) bool { return false }

func remove(ctx context.Context, location string, known sidecars) error {
	name, err := localPath(location)
	if err != nil {
		return err
	}
	return call(ctx, intercept.Remove, name, func() error {
		sidecar := Sidecar(name)
		if names, listed := known[filepath.Dir(name)]; !listed || names[filepath.Base(sidecar)] {
			if err := unlink(sidecar); err != nil {
				return err
			}
		}
		return unlink(name)
	})
}

// sidecars are the names of all the checksum files in some directories.
type sidecars map[string]map[string]bool

// findSidecars lists the directories that lose many of their files. Removals in one
// directory take turns, and to try a sidecar that is not there takes a turn too.
func findSidecars(locations []string) sidecars {
	// A failed removal costs about as much as reading this many names.
	const fewest, namesPerRemoval = 64, 8
	removals := map[string]int{}
	known := sidecars{}
	for _, location := range locations {
		if name, err := localPath(location); err == nil {
			removals[filepath.Dir(name)]++
		}
	}
	for dir, n := range removals {
		if n >= fewest {
			known.list(dir, n*namesPerRemoval)
		}
	}
	return known
}

// list adds a directory, unless it cannot be read, or has more names than most.
func (s sidecars) list(dir string, most int) {
	d, err := os.Open(dir)
	if err != nil {
		return
	}
	defer d.Close()
	names, err := d.Readdirnames(most)
	if _, end := d.Readdirnames(1); err != nil || !errors.Is(end, io.EOF) {
		return
	}
	s[dir] = map[string]bool{}
	for _, name := range names {
		if IsSidecar(name) {
			s[dir][name] = true
		}
	}
}

// unlink takes one system call for a missing file, where os.Remove takes two.
func unlink(name string) error {
	for {
		switch err := syscall.Unlink(name); {
		case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENAMETOOLONG):
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &fs.PathError{Op: "remove", Path: name, Err: err}
		}
	}
}
