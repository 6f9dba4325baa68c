package fileio

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sinter/sinter/internal/intercept"
)

// List returns the files that FS.Walk visits, each once, in order of location.
func List(ctx context.Context, files FS, dir string, skip func(name string) bool) ([]Info, error) {
	var listed []Info
	err := files.Walk(ctx, dir, skip, func(f Info) error {
		listed = append(listed, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b Info) int { return cmp.Compare(a.Location, b.Location) })
	return slices.CompactFunc(listed, func(a, b Info) bool { return a.Location == b.Location }), nil
}

// HoldsFiles reports whether FS.Walk visits any file. It stops at the first.
func HoldsFiles(ctx context.Context, files FS, dir string, skip func(name string) bool) (bool, error) {
	errFound := errors.New("found a file")
	err := files.Walk(ctx, dir, skip, func(Info) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// Walk implements FS. It spells locations as Hadoop does, and neither follows
// nor visits the symbolic links below dir.
func (Local) Walk(ctx context.Context, dir string, skip func(string) bool, visit func(Info) error) error {
	name, err := localPath(dir)
	if err != nil {
		return err
	}
	name, err = filepath.Abs(name)
	if err != nil {
		return err
	}
	return localWalk{skip: skip, visit: visit}.dir(ctx, name)
}

// A localWalk is one call of Local.Walk.
type localWalk struct {
	skip  func(name string) bool
	visit func(Info) error
}

// namesPerRead is how many names of a directory are in memory at once.
const namesPerRead = 1024

func (w localWalk) dir(ctx context.Context, dir string) error {
	// Without O_DIRECTORY, opening a named pipe would wait for a writer.
	d, err := open(ctx, intercept.List, dir, os.O_RDONLY|syscall.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer d.Close()

	for ctx.Err() == nil {
		entries, err := d.ReadDir(namesPerRead)
		// A directory may be removed while it is being read.
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := w.entry(ctx, dir, e); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (w localWalk) entry(ctx context.Context, dir string, e fs.DirEntry) error {
	if w.skip(e.Name()) {
		return nil
	}
	name := filepath.Join(dir, e.Name())
	if e.IsDir() {
		return w.dir(ctx, name)
	}
	if !e.Type().IsRegular() {
		return nil
	}

	info, err := e.Info()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.visit(Info{Location: URI{Path: name}.String(), Size: info.Size(), Modified: info.ModTime()})
}
