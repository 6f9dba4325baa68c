package fileio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sinter/sinter/internal/intercept"
)

// Move implements FS.
func (Local) Move(ctx context.Context, from, to string) error {
	source, err := localPath(from)
	if err != nil {
		return err
	}
	target, err := localPath(to)
	if err != nil {
		return err
	}
	if err := MakeDir(ctx, filepath.Dir(target)); err != nil {
		return err
	}

	return call(ctx, intercept.Move, source, func() error {
		if err := rename(ctx, source, target); err != nil {
			return err
		}
		// A stale sidecar would make Hadoop reject the file; a missing one is harmless.
		if err := os.Rename(Sidecar(source), Sidecar(target)); err != nil {
			_ = unlink(Sidecar(target))
		}
		return nil
	})
}

// rename moves a file, and never replaces another. It links and then unlinks,
// because a plain rename would replace its target.
func rename(ctx context.Context, source, target string) error {
	if _, err := os.Lstat(target); err == nil {
		return &fs.PathError{Op: "move", Path: target, Err: fs.ErrExist}
	}
	// The time is set first, so that orphan removal never finds an old file in the new place.
	if err := unix.Utimes(source, nil); err != nil {
		return &fs.PathError{Op: "touch", Path: source, Err: err}
	}

	err := os.Link(source, target)
	switch {
	case errors.Is(err, unix.EXDEV):
		if err := copyAcross(ctx, source, target); err != nil {
			return err
		}
	case errors.Is(err, fs.ErrExist):
		return err
	case err != nil:
		return os.Rename(source, target) // Not every file system has links.
	}

	// The new name must be durable before the old one goes.
	if err := SyncDir(ctx, filepath.Dir(target)); err != nil {
		return errors.Join(err, os.Remove(target))
	}
	return os.Remove(source)
}

// copyAcross copies a file to another file system. The target appears whole or not at all.
func copyAcross(ctx context.Context, source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}

	to, err := os.CreateTemp(filepath.Dir(target), "moving-")
	if err != nil {
		return err
	}
	err = fillAndClose(to, from, info.Mode().Perm())
	if err == nil {
		err = rename(ctx, to.Name(), target)
	}
	if err != nil {
		_ = os.Remove(to.Name()) // If it stays, it is an orphan file like any other.
	}
	return err
}

// fillAndClose gives a new file its contents and permissions, durably. It always closes the file.
func fillAndClose(f *os.File, contents io.Reader, perm os.FileMode) (err error) {
	defer func() { err = errors.Join(err, f.Close()) }()
	if _, err := io.Copy(f, contents); err != nil {
		return err
	}
	if err := f.Chmod(perm); err != nil {
		return err
	}
	return f.Sync()
}
