package safety

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/test/testkit"
)

// moveBehindLink moves a table's folder to another place, and leaves a link, so that every location stays valid.
func moveBehindLink(tbl *testkit.Table, folder string) error {
	target := filepath.Join(tbl.Dir, "other-disk")
	if err := os.Rename(folder, target); err != nil {
		return err
	}
	return os.Symlink(target, folder)
}

// onlyManifest returns the path of the one manifest of a table's current snapshot.
func onlyManifest(t *testing.T, tbl *testkit.Table) string {
	other := tbl.Other()
	files, err := other.FS(t.Context())
	require.NoError(t, err)
	manifests, err := other.CurrentSnapshot().Manifests(files)
	require.NoError(t, err)
	require.Len(t, manifests, 1)
	return manifests[0].FilePath()
}

func TestExpiryKeepsFilesWhoseFolderMovesBehindALink(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Insert("a", 2)
	tbl.Call("rewrite_manifests", nil)
	folder := tbl.Metadata().Location()
	heir := onlyManifest(t, tbl)

	// The candidates are known by the time that the retained manifest is read.
	move := sync.OnceValue(func() error { return moveBehindLink(tbl, folder) })
	ctx := testkit.Before(intercept.Open, func(name string) error {
		if !strings.HasSuffix(heir, name) {
			return nil
		}
		return move()
	})
	_, err := expire.run(ctx, tbl)
	require.NoError(t, err)
	require.DirExists(t, filepath.Join(tbl.Dir, "other-disk"))
	require.Len(t, snapshotIDs(tbl), 1)
	tbl.RequireIDs(1, 2)
}

func TestOrphanRemovalKeepsFilesWhoseFolderMovesBehindALink(t *testing.T) {
	tbl := testkit.New(t).Create("t", 2)
	tbl.Insert("a", 1)
	tbl.Age()
	folder := tbl.Metadata().Location()
	manifest := onlyManifest(t, tbl)

	// The listing waits for the move, which comes once the table's metadata files are known to be needed.
	moved := make(chan struct{})
	move := sync.OnceValue(func() error {
		defer close(moved)
		return moveBehindLink(tbl, folder)
	})
	ctx := intercept.With(t.Context(), func(op intercept.Op, name string, do func() error) error {
		if op == intercept.List && name == folder {
			<-moved
		}
		if op == intercept.Open && strings.HasSuffix(manifest, name) {
			if err := move(); err != nil {
				return err
			}
		}
		return do()
	})
	result, err := orphans.run(ctx, tbl)
	require.NoError(t, err)
	require.Empty(t, tbl.AllRows(result))
	tbl.RequireIDs(1)
}
