package hadoop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/catalog"
	"github.com/sinter/sinter/storage/internal/fileio"
)

// Dropped implements catalog.Folders.
func (c *folders) Dropped() string { return filepath.Join(c.root, ".sinter-dropped") }

// Drop implements catalog.Directory. Java would delete the table's folder, but this only moves it away.
func (c *folders) Drop(ctx context.Context, name catalog.Name) error {
	dir, err := c.existingFolder(ctx, name)
	if err != nil {
		return err
	}
	_, err = c.move(ctx, name, dir)
	return err
}

// DropAt implements catalog.Directory.
func (c *folders) DropAt(ctx context.Context, state catalog.State) error {
	_, err := c.MoveAway(ctx, state)
	return err
}

// MoveAway implements catalog.Folders.
func (c *folders) MoveAway(ctx context.Context, state catalog.State) (string, error) {
	dir := filepath.Dir(filepath.Dir(state.Location))
	if err := checkAt(dir, state); err != nil {
		return "", err
	}
	to, err := c.move(ctx, state.Name, dir)
	if err != nil {
		return "", err
	}

	// A commit may have come between the check and the move. If so, the folder goes back.
	checkErr := checkAt(to, state)
	if checkErr == nil {
		return to, nil
	}
	if err := os.Rename(to, dir); err != nil {
		return "", fault.Errorf(fault.ErrConflict,
			"%s changed as it was dropped, so nothing was deleted; its folder is now %s: %w", state.Name, to, err)
	}
	syncErr := fileio.SyncDir(context.WithoutCancel(ctx), filepath.Dir(dir))
	return "", errors.Join(checkErr, syncErr)
}

// checkAt returns catalog.ErrStale unless the newest version in a table's folder is state.
func checkAt(dir string, state catalog.State) error {
	l, err := list(dir)
	if err != nil {
		return err
	}
	if l.stamp != state.Stamp {
		return catalog.ErrStale
	}
	return nil
}

// move takes a table out of the catalog by one rename, and returns where its folder now is.
func (c *folders) move(ctx context.Context, name catalog.Name, dir string) (string, error) {
	// 50 characters are at most 200 bytes, and the name of a file may have 255.
	now := time.Now().UTC().Format("20060102T150405Z")
	to := filepath.Join(c.Dropped(), fmt.Sprintf("%.50s-%s-%.8s", name, now, uuid.NewString()))

	err := fileio.MakeDir(ctx, c.Dropped())
	if err == nil {
		err = os.Rename(dir, to)
	}
	if err != nil {
		return "", fmt.Errorf("%s was not dropped, since its folder could not be moved away: %w", name, err)
	}

	ctx = context.WithoutCancel(ctx)
	errNewParent := fileio.SyncDir(ctx, c.Dropped())
	errOldParent := fileio.SyncDir(ctx, filepath.Dir(dir))
	if err := errors.Join(errNewParent, errOldParent); err != nil {
		return "", fault.Errorf(fault.ErrUnknownOutcome,
			"%s was moved to %s, but a loss of power may bring it back: %w", name, to, err)
	}
	return to, nil
}
