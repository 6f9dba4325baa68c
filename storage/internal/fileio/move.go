package fileio

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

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
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Chmod(info.Mode().Perm()), to.Sync(), to.Close()); err == nil {
		err = rename(ctx, to.Name(), target)
	}
	if err != nil {
		_ = os.Remove(to.Name()) // What stays is an orphan like any other.
	}
	return err
}
